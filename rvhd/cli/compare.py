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
_MACHINE, _COSTS = ("core", "lanes"), ("clock_mhz", "memory_bytes", "table")
_TWICE = " Give it twice for A and B to differ."


def _for_each_side(ctx: click.Context, param: click.Parameter, given: tuple[Any, ...]) -> Any:
    if len(given) > 2:
        raise click.BadParameter("give it once, or once for A and once for B")
    return (given * 2)[:2]


def _sizes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Any:
    return [options.as_bytes(ctx, param, text) for text in _for_each_side(ctx, param, given)]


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
    "--clock",
    "clock_mhz",
    type=float,
    multiple=True,
    callback=_for_each_side,
    metavar="MHZ",
    help=f"The clock.{_TWICE}  [default: the fastest that each allows]",
)
@click.option(
    "--memory",
    "memory_bytes",
    multiple=True,
    callback=_sizes,
    metavar="SIZE",
    help=f"Data SRAM, such as 64K.{_TWICE}  [default: enough for each]",
)
@click.option(
    "--cost-table",
    "table",
    type=click.Path(path_type=Path),
    multiple=True,
    callback=_for_each_side,
    help=f"Your own table from `rvhd characterize`, or a folder of them.{_TWICE}",
)
@click.option(
    "--energy",
    type=click.Choice(["sampled", "data", "counts"]),
    default="sampled",
    show_default=True,
    help="How closely toggling bits are counted, as in `rvhd run`.",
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
    from rvhd.simulator import CostOptions, load_program

    def side(index: int, *names: str) -> dict[str, Any]:
        return {name: chosen[name][index] for name in names if chosen[name]}

    if second is None and side(0, *_MACHINE, *_COSTS) == side(1, *_MACHINE, *_COSTS):
        raise click.UsageError("give a second program, or a machine's option twice")
    source = {name: chosen[name] for name in ("include_dirs", "defines", "dialect", "isa")}
    paths = first, second or first
    programs = {path: load_program(path, **source) for path in dict.fromkeys(paths)}
    costs = [CostOptions(chosen["energy"], **side(index, *_COSTS)) for index in (0, 1)]
    a, b = (
        Setup(programs[path], isa=source["isa"], costs=costs[index], **side(index, *_MACHINE))
        for index, path in enumerate(paths)
    )
    with ExitStack() as stack:
        # Opened first, so that a bad path does not waste a long run.
        inputs = [*a.program.inputs, *b.program.inputs, *chosen["core"]]
        inputs += [*costs[0].inputs, *costs[1].inputs]
        stream = chosen["json_file"] and stack.enter_context(replacing(chosen["json_file"], inputs))
        run = {name: chosen[name] for name in ("arguments", "folder", "max_instructions")}
        comparison = compare(a, b, **run)
        if stream:
            stream.write(options.json_bytes(comparison.to_json()))
    click.echo(summarise(comparison, 0 if show_all else _TOP_ROWS))
    sys.exit(0 if comparison.matches else 1)
