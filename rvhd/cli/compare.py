"""`rvhd compare`: what a program, or a machine, gains over another."""

import sys
from typing import Any

import click

from rvhd.cli import options, outputs

_MACHINE, _COSTS = ("core", "lanes"), ("clock_mhz", "memory_bytes", "table")


@click.command(
    epilog=options.examples(
        "compare baseline.s program.s --ext extension.py",
        "compare kernels/matvec.s --core single --core pipeline",
    )
)
@click.argument("first", metavar="A")
@click.argument("second", metavar="[B]", required=False)
@options.together(*options.machine_options(options.for_each_side))
@options.energy
@options.max_instructions(help="Stop each after N.")
@options.arguments
@options.folder
@click.option("--all", "show_all", is_flag=True, help="Show every function.")
@options.json_file
@options.source
def command(
    first: str, second: str | None, show_all: bool, source: options.Source, **chosen: Any
) -> None:
    """Run two programs, or one on two machines, and set their costs side by side.

    Give --core, --lanes, --clock, --memory or --cost-table twice for A and B to differ. Both get
    the same input, arguments and folder, A first. The status is 0 if both finish with the same
    output and the same exit status, and 1 if not.
    """
    from rvhd.compare import Setup, compare
    from rvhd.experiments.comparison.summary import summarise
    from rvhd.simulator import CostOptions

    def side(index: int, *names: str) -> dict[str, Any]:
        return {name: chosen[name][index] for name in names if chosen[name]}

    if second is None and side(0, *_MACHINE, *_COSTS) == side(1, *_MACHINE, *_COSTS):
        raise click.UsageError("give a second program, or a machine's option twice")
    paths = first, second or first
    programs = {path: source.load(path) for path in dict.fromkeys(paths)}
    costs = [CostOptions(chosen["energy"], **side(index, *_COSTS)) for index in (0, 1)]
    a, b = (
        Setup(programs[path], isa=source.isa, costs=costs[index], **side(index, *_MACHINE))
        for index, path in enumerate(paths)
    )
    with outputs.opened(*a.program.inputs, *b.program.inputs) as files:
        run = {name: chosen[name] for name in ("arguments", "folder", "max_instructions")}
        comparison = compare(a, b, **run)
        if "json_file" in files:
            files["json_file"].write(outputs.json_bytes(comparison.to_json()))
    outputs.report(summarise(comparison, 0 if show_all else options.TOP_ROWS))
    sys.exit(0 if comparison.matches else 1)
