"""`rvhd compare`: what a program, or a machine, gains over another."""

import sys
from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, group, option
from rvhd.cli.options.hardware import FOR_COMPARING, HardwareOptions


@options.command(
    "compare baseline.s program.s --ext extension.py",
    "compare kernels/matvec.s --core single --core pipeline",
)
def command(
    first: str = argument(metavar="A"),
    second: str | None = argument(metavar="[B]", required=False),
    sides: tuple[HardwareOptions, HardwareOptions] = FOR_COMPARING,
    max_instructions: int | None = options.max_instructions(help="Stop each after N."),
    measure: tuple[str, ...] = options.measure(),
    guest: options.Guest = group(without=["seed"]),
    show_all: bool = option("--all", help="Show every function."),
    json_file: Path | None = options.json_file,
    source: options.Source = group(),
) -> None:
    """Run two programs, or one on two machines, and set their costs side by side.

    Give --measure, or an option of the hardware such as --system, twice for A and B to differ. Both
    get the same input, arguments and folder, A first. The status is 0 if both finish with the same
    output and the same exit status, and 1 if not.
    """
    from rvhd.compare import Setup, compare
    from rvhd.experiments.comparison.summary import summarise

    if len(measure) > 2:
        raise click.UsageError("give --measure once, or twice: for A and for B")
    functions = (measure[0], measure[-1]) if measure else (None, None)
    if second is None and vars(sides[0]) == vars(sides[1]) and functions[0] == functions[1]:
        raise click.UsageError("give a second program, or a machine's option twice")
    paths = first, second or first
    systems = [side.system(source.isa) for side in sides]
    programs = [source.load(first, system=systems[0])]
    builds = [(system.fixed_march, system.ram_start) for system in systems]
    is_same_build = paths[0] == paths[1] and builds[0] == builds[1]
    programs.append(programs[0] if is_same_build else source.load(paths[1], system=systems[1]))
    a, b = (
        Setup(program, system=system, energy=side.energy, measure=function)
        for program, system, side, function in zip(programs, systems, sides, functions, strict=True)
    )
    with outputs.opened(*a.program.inputs, *b.program.inputs) as files:
        comparison = compare(
            a, b, arguments=guest.arguments, folder=guest.folder, max_instructions=max_instructions
        )
        if json_file:
            files[json_file].write(outputs.json_bytes(comparison.to_json()))
    outputs.report(summarise(comparison, 0 if show_all else options.TOP_ROWS))
    sys.exit(0 if comparison.matches else 1)
