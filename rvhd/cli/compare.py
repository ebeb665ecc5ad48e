"""`rvhd compare`: what a program, or a machine, gains over another; or a table of many."""

import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, group, option
from rvhd.cli.options.columns import baseline_among, columns_of
from rvhd.cli.options.declaring import Varied
from rvhd.cli.options.experiments import Parallelism
from rvhd.cli.options.hardware import FOR_COMPARING, HardwareOptions
from rvhd.cli.options.lists import axis, names
from rvhd.cli.progress import sample_bars
from rvhd.errors import RvhdError
from rvhd.text import counted


class TableOptions(options.Group):
    """Any of these asks for a table."""

    is_table: bool = option("--table", help="Make a table even of one or two programs.")
    files: tuple[Path, ...] = options.output(
        type=options.INPUT,
        help="Write the table as .csv, .md, .tex or .txt, or its chart as .png, .svg or .pdf; "
        "may be repeated.",
    )
    show: tuple[str, ...] = axis(
        "--show",
        names,
        "",
        "The figures: cycles, instructions, time, energy, edp or area.",
        shown="cycles",
    )
    absolute: bool = option("--absolute", help="Show every column's figures, in place of ratios.")
    baseline_column: str | None = option(
        "--over",
        metavar="COLUMN",
        help="The baseline of the ratios, by name or number; or own, for each --suggested "
        "column over its system.  [default: the first]",
    )
    one_at_a_time: bool = option(
        "--one-at-a-time",
        help="Change one option at a time from its first value, in place of every combination.",
    )
    suggested: tuple[Path, ...] = option(
        "--suggested",
        type=options.FOLDER,
        help="Add columns with what `rvhd suggest -o` wrote there; may be repeated.",
    )
    ignore_output: bool = option(
        "--ignore-output", help="Compare only exit statuses, for programs that print their timing."
    )
    runs: Path | None = option(
        "--runs",
        type=options.FOLDER,
        help="Keep a table's runs here, and repeat none found here.  [default: compare-runs]",
    )


@options.command(
    "compare baseline.s program.s --ext extension.py",
    "compare kernels/matvec.s --core single --core pipeline",
    "compare sha.c aes.c sort.c --core pipeline,ibex --flash none,2 -o table.tex -o chart.pdf",
    "compare sha.c aes.c --suggested faster --show cycles,energy,area",
)
def command(
    paths: tuple[str, ...] = argument(required=True, metavar="PROGRAM..."),
    hardware: Varied[HardwareOptions] = FOR_COMPARING,
    max_instructions: int | None = options.max_instructions(
        help="Stop each run after N instructions."
    ),
    measure: tuple[str, ...] = options.measure(),
    guest: options.Guest = group(without=["seed", "cwd"]),
    show_all: bool = option("--all", help="Show every function."),
    json_file: Path | None = options.json_file,
    table: TableOptions = group(),
    parallelism: Parallelism = group(),
    source: options.Source = group(),
) -> None:
    """Compare the costs of programs and systems: two of them, or a table of many.

    Two programs, or an option such as --system or --measure given twice, are compared as A and B,
    function by function.

    A third program or value, a list such as --core pipeline,ibex, or -o makes a table of every
    program on every system, with geometric means. Its runs are parallel, and kept for next time.

    All runs get the same input, arguments and folder. The status is 1 unless all finish, with the
    same output and exit status as those that they are compared with.
    """
    values = [given for each in hardware.given.values() for given in each]
    is_table = (
        len(paths) > 2
        or hardware.has_list
        or any(len(given) > 2 for given in hardware.given.values())
        or any(vars(table).values())
        or any(value is not None for value in vars(parallelism).values())
    )
    if not is_table:
        _two_sides(paths, hardware, max_instructions, measure, guest, show_all, json_file, source)
    if len(measure) > 1 or show_all:
        raise click.UsageError("--all and a second --measure are for two sides, not for a table")

    from rvhd.compare import tabulate
    from rvhd.experiments.comparison.formats import writer_for
    from rvhd.experiments.comparison.layout import key_of
    from rvhd.files import refuse_replacing

    show = table.show or ["cycles"]
    for name in show:
        key_of(name)
    for path in table.files:
        writer_for(path)
        if not path.parent.is_dir():
            raise RvhdError(f"{path}: cannot write: there is no folder {path.parent}")
    if json_file in table.files:
        raise click.UsageError("-o and --json name the same file")
    refuse_replacing(table.files, [given.text for given in values])
    columns = columns_of(hardware, table.suggested, table.one_at_a_time)
    reading: dict[str, Any] = dict(source.options)
    with parallelism.workers() as workers, sample_bars() as progress:
        results = tabulate(
            paths,
            columns,
            baseline=baseline_among(columns, table.baseline_column),
            measure=measure[0] if measure else None,
            arguments=guest.arguments,
            folder=guest.folder,
            max_instructions=max_instructions,
            energy=hardware.one({}).energy,
            ignore_output=table.ignore_output,
            runs=table.runs or "compare-runs",
            workers=workers,
            progress=progress,
            **reading,
            compiler=source.compiler,
            cflags=source.cflags,
        )
    with outputs.opened(*results.inputs, *(given.text for given in values)) as files:
        results.save(*table.files, show=show, absolute=table.absolute)
        if json_file:
            outputs.write_json(files[json_file], results.to_json())
    outputs.report(results.text(show, table.absolute))
    click.echo(f"\n{counted(len(results.cells), 'cell')}, {results.simulated:,} new", err=True)
    outputs.show_failures(
        (f"{program} on {system}", cause) for (program, system), cause in results.problems.items()
    )
    sys.exit(1 if results.problems else 0)


def _two_sides(
    paths: tuple[str, ...],
    hardware: Varied[HardwareOptions],
    max_instructions: int | None,
    measure: tuple[str, ...],
    guest: options.Guest,
    show_all: bool,
    json_file: Path | None,
    source: options.Source,
) -> NoReturn:
    from rvhd.compare import Setup, compare
    from rvhd.experiments.comparison.building import joined
    from rvhd.experiments.comparison.summary import summarise

    if len(measure) > 2:
        raise click.UsageError("give --measure once, or twice: for A and for B")
    functions = (measure[0], measure[-1]) if measure else (None, None)
    sides = [
        hardware.one({name: given[end].value for name, given in hardware.given.items() if given})
        for end in (0, -1)
    ]
    are_alike = vars(sides[0]) == vars(sides[1])
    if len(paths) == 1 and are_alike and functions[0] == functions[1]:
        raise click.UsageError("give a second program, or a machine's option twice")
    source.isa = joined(source.isa, *(side.base.isa for side in sides if side.base))
    systems = [side.system(source.isa) for side in sides]
    programs = [source.load(paths[0], system=systems[0])]
    builds = [(system.fixed_march, system.ram_start) for system in systems]
    is_same_build = paths[0] == paths[-1] and builds[0] == builds[1]
    programs.append(programs[0] if is_same_build else source.load(paths[-1], system=systems[1]))
    a, b = (
        Setup(program, system=system, energy=side.energy, measure=function)
        for program, system, side, function in zip(programs, systems, sides, functions, strict=True)
    )
    inputs = [*a.program.inputs, *b.program.inputs, *systems[0].inputs, *systems[1].inputs]
    with outputs.opened(*inputs) as files:
        comparison = compare(
            a, b, arguments=guest.arguments, folder=guest.folder, max_instructions=max_instructions
        )
        if json_file:
            outputs.write_json(files[json_file], comparison.to_json())
    outputs.report(summarise(comparison, 0 if show_all else options.TOP_ROWS))
    if not comparison.matches and paths[0] != paths[-1] and not are_alike:
        click.echo("To run both programs on both systems, add --table.", err=True)
    sys.exit(0 if comparison.matches else 1)
