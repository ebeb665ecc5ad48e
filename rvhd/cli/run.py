"""`rvhd run`: a program on the simulator, and what it cost."""

import sys
from contextlib import ExitStack
from typing import Any

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import flipping, viewing

_SOURCE_SUFFIXES = (".s", ".asm")


class _RunCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """What follows `--` belongs to the guest, even if it looks like a source file."""
        end = args.index("--") if "--" in args[1:] else len(args)
        ctx.obj = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def _invite_gdb(port: int) -> None:
    click.echo(f"waiting for GDB: gdb-multiarch -ex 'target remote 127.0.0.1:{port}'", err=True)


@click.command(
    cls=_RunCommand,
    epilog=options.examples(
        "run kernels/matvec.s --by function", "run --trace kernels/matvec.s --json costs.json"
    ),
)
@click.argument("words", nargs=-1, required=True, metavar="PROGRAM [MORE.s]... [[--] ARGUMENT]...")
@options.core
@options.lanes
@options.costs
@options.max_instructions(help="Stop after N, with status 124.")
@viewing.run_options
@click.option(
    "--by",
    type=options.choice("instruction", "function", "line"),
    multiple=True,
    help="Show this breakdown in full; may be repeated. By default, the top instructions.",
)
@click.option("-q", "--quiet", is_flag=True, help="Leave out the report.")
@options.json_file
@options.arguments
@options.folder
@options.guest_seed
@click.option(
    "--signature",
    type=options.OUTPUT,
    help="Write begin_signature to end_signature, as Spike does.",
)
@click.option(
    "--signature-granularity",
    type=click.IntRange(1, 4096),
    default=16,
    show_default=True,
    metavar="BYTES",
    help="Bytes in a line of it.",
)
@click.option(
    "--engine",
    type=options.choice("auto", "interpreter", "translator"),
    default="auto",
    help="Only the speed differs. By default, hot code is translated.",
)
@click.option(
    "--gdb", type=click.IntRange(0, 65535), metavar="PORT", help="Wait for GDB on 127.0.0.1:PORT."
)
@flipping.options
@options.source
@click.pass_obj
def command(
    guest_arguments: list[str], /, words: tuple[str, ...], source: options.Source, **chosen: Any
) -> None:
    """Run assembly source or an ELF file, and report its cycles, delay and energy.

    The program's output goes to stdout and the report to stderr. The status is the program's own,
    124 at the instruction limit, or 125 after a fault.
    """
    from rvhd.costs.summary import summarise
    from rvhd.simulator import Host, Machine
    from rvhd.simulator.host.signature import signature_range, signature_text

    count = 0
    while count < len(words) and words[count].lower().endswith(_SOURCE_SUFFIXES):
        count += 1
    paths, arguments = (
        words[: count or 1],
        [*chosen["arguments"], *words[count or 1 :], *guest_arguments],
    )
    program = source.load(*paths)
    host = Host(arguments=arguments, folder=chosen["folder"], seed=chosen["seed"])
    hardware = {name: chosen[name] for name in ("core", "lanes", "engine", "costs")}
    machine = Machine(program, isa=source.isa, host=host, **hardware)

    with outputs.opened(*paths, *program.inputs) as files, ExitStack() as stack:
        if "signature" in files:
            signature_range(program)  # refuses a program without one
        views = viewing.Views(machine, chosen, files)
        flipping.apply(machine, chosen)
        if chosen["gdb"] is not None:
            from rvhd.simulator.debug.gdb_server import serve_gdb

            if viewing.needs_records(chosen):
                raise click.UsageError("--gdb cannot be combined with a trace, diagram or timeline")
            outcome = serve_gdb(machine, chosen["gdb"], chosen["max_instructions"], _invite_gdb)
        else:
            views.follow(stack)
            outcome = machine.run(chosen["max_instructions"])
        views.write_files()

        report = machine.report()
        if "json_file" in files:
            stop = {"exit_code": outcome.exit_code, "stop": outcome.reason}
            files["json_file"].write(outputs.json_bytes(stop | report.to_json() | views.to_json()))
        if "signature" in files:
            text = signature_text(machine, chosen["signature_granularity"])
            files["signature"].write(text.encode())
    views.show()
    if not chosen["quiet"]:
        by: Any = chosen["by"] or ["instruction"]
        click.echo("\n" + summarise(report, by, 0 if chosen["by"] else options.TOP_ROWS), err=True)
    if outcome.message:
        click.echo("\n" + outcome.message, err=True)
    sys.exit(outcome.exit_code & 0xFF)
