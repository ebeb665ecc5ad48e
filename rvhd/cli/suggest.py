"""`rvhd suggest`: the instructions that some programs would gain most from."""

from pathlib import Path
from typing import Literal

import click

from rvhd.cli import options, outputs, progress
from rvhd.cli.options import argument, group, option
from rvhd.cli.options.hardware import HardwareOptions
from rvhd.files import refuse_replacing


def _as_percentage(text: str | float) -> float:
    return float(click.FloatRange(0, 10_000)(str(text).removesuffix("%")))


@options.command(
    "suggest program.elf -o faster",
    "suggest sha.c aes.c --core ibex --area 10 --measure benchmark -o crypto",
)
def command(
    paths: tuple[str, ...] = argument(required=True, metavar="PROGRAM..."),
    output: Path = options.output(
        type=outputs.OutputFolder(),
        required=True,
        help="The folder for extension.py, the C header, the rewritten programs and the report.",
    ),
    area: float = option(
        "--area",
        type=_as_percentage,
        default=25,
        metavar="PERCENT",
        help="The most logic to add, in percent of the core's.",
    ),
    objective: Literal["cycles", "energy"] = option(
        "--objective", default="cycles", help="What the instructions should save."
    ),
    liberty: tuple[Path, ...] = option(
        "--liberty",
        type=options.INPUT,
        envvar="RVHD_LIBERTY",
        help="Measure area and clock in gates, with this cell library and Yosys; may be repeated.  "
        "[default: $RVHD_LIBERTY, or else a model]",
    ),
    ignore_timing: bool = option(
        "--ignore-timing",
        help="Accept a program that prints its own timing, by checking it with its clock stopped.",
    ),
    measure: str | None = options.measure(),
    hardware: HardwareOptions = group(without=["scalar", "energy"]),
    max_instructions: int | None = options.max_instructions(
        help="Give up on a program that runs more than N instructions."
    ),
    guest: options.Guest = group(without=["seed", "cwd"]),
    source: options.Source = group(),
) -> None:
    """Find the new instructions that speed programs up most, and put them to use.

    Each PROGRAM is an ELF file or a source file. All get the same input and arguments, and are
    rewritten to use one set of instructions. Every replacement is proved, and if a rewritten
    program still behaves differently, nothing is written.
    """
    from rvhd.suggest import suggest
    from rvhd.suggest.results import OWN_FILES

    system = hardware.system(source.isa)
    programs = [source.load(path, system=system) for path in paths]
    names = [*OWN_FILES, *(Path(program.name).name for program in programs)]
    inputs = [*system.inputs, "/dev/stdin", *(path for each in programs for path in each.inputs)]
    refuse_replacing([output / name for name in names], inputs)
    with progress.step_bars() as bars:
        suggestion = suggest(
            *programs,
            system=system,
            area=area / 100,
            objective=objective,
            measure=measure,
            liberty=liberty,
            arguments=guest.arguments,
            folder=guest.folder,
            max_instructions=max_instructions,
            ignore_timing=ignore_timing,
            progress=bars,
        )
    suggestion.save(output)
    click.echo(suggestion)
