"""`rvhd run`: a program on the simulator, and what it cost."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, group, option
from rvhd.cli.options.flipping import Flipping
from rvhd.cli.options.hardware import FOR_RUNNING, HardwareOptions
from rvhd.cli.options.viewing import Viewing, Views
from rvhd.text import counted

if TYPE_CHECKING:
    from rvhd.costs.report import Report
    from rvhd.costs.summary import Breakdown
    from rvhd.simulator import Machine, Outcome

_SOURCE_SUFFIXES = (".s", ".asm", ".c")


class _RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """What follows `--` belongs to the guest, even if it looks like a source file."""
        end = args.index("--") if "--" in args[1:] else len(args)
        ctx.obj = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def _invite_gdb(port: int) -> None:
    click.echo(f"waiting for GDB: gdb-multiarch -ex 'target remote 127.0.0.1:{port}'", err=True)


@options.command(
    "run kernels/matvec.s --by function",
    "run --trace kernels/matvec.s --json costs.json",
    cls=_RunCommand,
)
def command(
    words: tuple[str, ...] = argument(
        required=True, metavar="PROGRAM [MORE.s]... [[--] ARGUMENT]..."
    ),
    hardware: HardwareOptions = FOR_RUNNING,
    max_instructions: int | None = options.max_instructions(
        help="Stop after N instructions, with status 124."
    ),
    measure: str | None = options.measure(),
    check: bool = option(
        "--check", help="Report mistakes with registers, calls and memory; any gives status 1."
    ),
    viewing: Viewing = group(),
    by: tuple[Literal["instruction", "function", "line"], ...] = option(
        "--by",
        help="Show this breakdown in full; may be repeated. By default, the top instructions.",
    ),
    quiet: bool = option("-q", "--quiet", help="Leave out the report."),
    json_file: Path | None = options.json_file,
    guest: options.Guest = group(),
    signature: Path | None = option(
        "--signature",
        type=outputs.Output("text", "hex"),
        help="Write the memory from begin_signature to end_signature here, as Spike does.",
    ),
    signature_granularity: int = option(
        "--signature-granularity",
        type=click.IntRange(1, 4096),
        default=16,
        metavar="BYTES",
        help="The bytes in each line of the signature.",
    ),
    engine: Literal["auto", "interpreter", "translator"] = option(
        "--engine",
        default="auto",
        show_default=False,
        help="How the simulator runs code; only its speed differs. auto translates hot code.",
    ),
    gdb: int | None = option(
        "--gdb",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="Wait for GDB on 127.0.0.1:PORT.",
    ),
    flipping: Flipping = group(),
    source: options.Source = group(),
) -> None:
    """Run assembly source, C or an ELF file, and report its cycles, delay and energy.

    The program's output goes to stdout and the report to stderr. The status is the program's own,
    124 at the instruction limit, or 125 after a fault.
    """
    from rvhd.simulator.host import signature_range, signature_text

    sources = takewhile(lambda word: word.lower().endswith(_SOURCE_SUFFIXES), words)
    paths = tuple(sources) or words[:1]
    program = source.load(*paths, system=hardware.system(source.isa))
    host = guest.host(*words[len(paths) :], *click.get_current_context().obj)
    machine = hardware.machine(program, source.isa, host, engine, measure, check)

    with outputs.opened(*paths, *program.inputs) as files, ExitStack() as stack:
        if signature:
            signature_range(program)  # refuses a program without one
        views = Views(viewing, files, stack)
        views.attach(machine)
        flipping.apply(machine, max_instructions, guest.seed, quiet)
        if max_instructions is not None:
            max_instructions -= machine.instructions
        if gdb is not None:
            from rvhd.simulator.debug import serve_gdb

            if viewing.needs_records:
                raise click.UsageError("--gdb cannot be combined with a trace, diagram or timeline")
            outcome = serve_gdb(machine, gdb, max_instructions, _invite_gdb)
        else:
            views.follow()
            outcome = machine.run(max_instructions)
        report = machine.report()
        views.write_files(report=report)
        if json_file:
            _write_json(files[json_file], machine, outcome, report, views, check)
        if signature:
            text = signature_text(machine, signature_granularity)
            files[signature].write(text.encode())
    views.show()
    is_never_called = report.measurement is not None and not report.measurement.calls
    if report.measurement and is_never_called:
        click.echo("\n" + report.measurement.describe(), err=True)
    elif not quiet:
        _show_report(machine, report, by)
    if outcome.message:
        click.echo("\n" + outcome.message, err=True)
    findings = machine.findings if check else []
    if findings:
        heading = f"--check found {counted(len(findings), 'mistake')}:"
        click.echo("\n" + "\n\n".join([heading, *map(str, findings)]), err=True)
    elif check and not quiet:
        click.echo("\n--check found no mistakes.", err=True)
    status = outcome.exit_code & 0xFF
    if status == 0 and (is_never_called or findings):
        status = 1
    sys.exit(status)


def _show_report(machine: "Machine", report: "Report", by: Sequence["Breakdown"]) -> None:
    from rvhd.costs.summary import summary_pieces
    from rvhd.simulator.endings import describe_run

    click.echo("\n" + describe_run(machine.program, machine.ending) + "\n", err=True)
    rows = 0 if by else options.TOP_ROWS
    for piece in summary_pieces(report, by or ["instruction"], rows):
        click.echo(piece, err=True, nl=False)
    click.echo(err=True)


def _write_json(
    stream: BinaryIO,
    machine: "Machine",
    outcome: "Outcome",
    report: "Report",
    views: Views,
    is_checked: bool,
) -> None:
    from rvhd.costs.json_text import json_pieces
    from rvhd.simulator.endings import run_to_json

    stop: dict[str, object] = {"exit_code": outcome.exit_code, "stop": outcome.reason}
    stop |= run_to_json(machine.program, machine.ending)
    if is_checked:
        stop["findings"] = [finding.to_json() for finding in machine.findings]
    for piece in json_pieces(stop, report, views.to_json()):
        stream.write(piece.encode())
