"""`rvhd characterize`: a cost table from a cell library."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from rvhd.cli import options
from rvhd.files import replacing

_FILE = click.Path(dir_okay=False, path_type=Path)
JSON_FORMAT = 1


@click.command(
    epilog="\b\nExamples:\n"
    "  rvhd characterize --liberty sky130hd_tt.lib -o mine.toml --validate\n"
    "  rvhd characterize --liberty cells.lib --node 65 --tailor kernels/matvec.s -o small.toml"
)
@click.option("--liberty", type=_FILE, required=True, help="The cell library; it may be gzipped.")
@click.option("-o", "--output", type=_FILE, help="Write the table here, for --cost-table.")
@click.option(
    "--core", type=click.Choice(["single", "pipeline"]), default="pipeline", show_default=True
)
@options.lanes
@click.option("--scalar", is_flag=True, help="Leave out the hypervector unit.")
@click.option(
    "--tailor",
    "tailored",
    multiple=True,
    metavar="PROGRAM",
    help="Build only the instructions that this program has. Repeat it for more source files.",
)
@click.option(
    "--node",
    type=click.FloatRange(1, 1000),
    metavar="NM",
    help="The library's node, to which memory is scaled.  [default: known for open libraries]",
)
@click.option(
    "--effort",
    type=click.FloatRange(0.05, 10),
    default=1.0,
    show_default=True,
    help="How much of the usual amount of code to fit on.",
)
@click.option("--validate", is_flag=True, help="Compare table and gates on the bundled kernels.")
@click.option(
    "--validate-on",
    "programs",
    multiple=True,
    metavar="PROGRAM",
    help="Compare them on a stretch of this program; may be repeated.",
)
@click.option("--netlist", type=_FILE, help="Write the gates here, as Verilog.")
@options.json_file
@options.extensions
@options.source_options
def command(tailored: tuple[str, ...], programs: tuple[str, ...], **chosen: Any) -> None:
    """Synthesise a core, simulate its gates, and fit a table of energy, delay and area.

    It needs Yosys, from the system or from `pip install 'rvhd[synth]'`. Finished steps are kept,
    so a second run is quick.
    """
    from rvhd.rtl_model import Design, tailor
    from rvhd.rtl_model.design import TOP_MODULE
    from rvhd.rtl_model.gates import characterization, summary
    from rvhd.rtl_model.gates.circuit import Circuit
    from rvhd.rtl_model.gates.library import Library
    from rvhd.rtl_model.gates.programs import bundled_cases, program_case
    from rvhd.rtl_model.gates.shipping import without_unit
    from rvhd.rtl_model.gates.validation import validate
    from rvhd.rtl_model.units.generated import with_hardware
    from rvhd.simulator import load_program

    if tailored and chosen["validate"]:
        raise click.UsageError("a tailored core cannot run the bundled kernels; use --validate-on")
    outputs = {name: chosen[name] for name in ("output", "netlist", "json_file") if chosen[name]}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise click.UsageError("-o, --netlist and --json need a file each")
    source = {name: chosen[name] for name in ("include_dirs", "defines", "dialect", "isa")}
    loaded = [load_program(*paths, **source) for paths in (tailored, *zip(programs)) if paths]
    isa = with_hardware(without_unit(source["isa"]) if chosen["scalar"] else source["isa"])
    design = Design(chosen["core"], chosen["lanes"], tailor(loaded[0], isa) if tailored else isa)
    cases = [*bundled_cases(design)] if chosen["validate"] else []
    cases += [program_case(design, program, source["isa"]) for program in loaded[bool(tailored) :]]
    inputs = [chosen["liberty"], *source["isa"].inputs, *(f for p in loaded for f in p.inputs)]

    with ExitStack() as stack:
        files = {n: stack.enter_context(replacing(path, inputs)) for n, path in outputs.items()}
        with progress_bars() as progress:
            circuit = Circuit(design, Library(chosen["liberty"]), progress)
            table = characterization.characterize(circuit, chosen["node"], chosen["effort"])
            checks = validate(circuit, table, cases)
        if "output" in files:
            files["output"].write(characterization.table_text(table).encode())
        if "netlist" in files:
            files["netlist"].write(circuit.netlist.verilog(TOP_MODULE).encode())
        if "json_file" in files:
            results = {"table": table.entries, "validation": [check._asdict() for check in checks]}
            files["json_file"].write(options.json_bytes({"format": JSON_FORMAT, **results}))
    click.echo(summary.summarise_table(table))
    if checks:
        click.echo("\n" + summary.summarise_checks(checks))


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each task on a terminal, and elsewhere a line as each starts."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console, tasks = Console(stderr=True), dict[str, TaskID]()

    def show(task: str, done: int, total: int) -> None:
        if task not in tasks and total:
            tasks[task] = bars.add_task(task, total=total)
            if not console.is_terminal:
                click.echo(f"{task}: {total} step{'s' * (total > 1)}", err=True)
        if total:
            bars.update(tasks[task], completed=done)

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield show
