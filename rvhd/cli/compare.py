"""`rvhd compare`: what a program, or a machine, gains over another."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from rvhd.cli import options
from rvhd.files import replacing
from rvhd.isa import LANE_WIDTHS

_TOP_ROWS = 12
_TWICE = " Give it twice for A and B to differ."


def _for_each_side(ctx: click.Context, param: click.Parameter, given: tuple[Any, ...]) -> Any:
    if len(given) > 2:
        raise click.BadParameter("give it once, or once for A and once for B")
    return (given * 2)[:2]


@click.command(
    epilog="\b\nExamples:\n"
    "  rvhd compare baseline.s program.s --ext extension.py\n"
    "  rvhd compare kernels/matvec.s --core single --core pipeline"
)
@click.argument("first", metavar="A")
@click.argument("second", metavar="[B]", required=False)
@click.option(
    "--core",
    multiple=True,
    callback=_for_each_side,
    metavar="single|pipeline|FILE",
    help=f"The core's timing.{_TWICE}  [default: pipeline]",
)
@click.option(
    "--lanes",
    type=click.Choice(LANE_WIDTHS),
    multiple=True,
    callback=_for_each_side,
    help=f"Bits that the hypervector unit moves in a beat.{_TWICE}  [default: 256]",
)
@click.option(
    "--max-instructions", type=click.IntRange(0, 1 << 61), metavar="N", help="Stop each after N."
)
@click.option("--argument", "arguments", multiple=True, help="Pass this on to both programs.")
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Let both use the files in this folder, A first. Otherwise they see none.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every function.")
@options.json_file
@options.extensions
@options.source_options
def command(first: str, second: str | None, show_all: bool, **chosen: Any) -> None:
    """Run two programs, or one on two machines, and set their costs side by side.

    Both get the same input. The status is 0 if both finish with the same output and the same exit
    status, and 1 if not.
    """
    from rvhd.compare import Setup, compare
    from rvhd.compare.summary import summarise
    from rvhd.simulator import load_program

    pairs = {name: chosen[name] for name in ("core", "lanes") if chosen[name]}
    if second is None and all(a == b for a, b in pairs.values()):
        raise click.UsageError("give a second program, or a machine's option twice")
    source = {name: chosen[name] for name in ("include_dirs", "defines", "dialect", "isa")}
    paths = first, second or first
    programs = {path: load_program(path, **source) for path in dict.fromkeys(paths)}
    a, b = (
        Setup(programs[path], isa=source["isa"], **{n: pair[side] for n, pair in pairs.items()})
        for side, path in enumerate(paths)
    )
    with ExitStack() as stack:
        # Opened first, so that a bad path does not waste a long run.
        inputs = (*a.program.inputs, *b.program.inputs, *chosen["core"])
        stream = chosen["json_file"] and stack.enter_context(replacing(chosen["json_file"], inputs))
        run = {name: chosen[name] for name in ("arguments", "folder", "max_instructions")}
        comparison = compare(a, b, **run)
        if stream:
            stream.write(options.json_bytes(comparison.to_json()))
    click.echo(summarise(comparison, 0 if show_all else _TOP_ROWS))
    sys.exit(0 if comparison.matches else 1)
