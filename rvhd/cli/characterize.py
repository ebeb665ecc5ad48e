"""`rvhd characterize`: a cost table from a cell library."""

from pathlib import Path

import click

from rvhd.cli import options, outputs, progress
from rvhd.cli.options import group, option
from rvhd.cli.options.hardware import FOR_GATES, HardwareOptions
from rvhd.errors import RvhdError
from rvhd.system.cost_table import SHIPPED_LIBRARIES

JSON_FORMAT = 1


@options.command(
    "characterize --liberty sky130hd_tt.lib -o mine.toml --validate",
    "characterize --liberty sky130hd_tt.lib --core ibex --validate",
    "characterize --liberty cells.lib --node 65 --tailor kernels/matvec.s -o small.toml",
)
def command(
    liberty: tuple[Path, ...] = option(
        "--liberty",
        type=options.INPUT,
        required=True,
        help="The cell library; it may be gzipped. Repeat this for a library in several files.",
    ),
    output: Path | None = options.output(
        type=outputs.Output("toml"), help="Write the table here, for --cost-table."
    ),
    hardware: HardwareOptions = FOR_GATES,
    tailored: tuple[str, ...] = options.tailored,
    macros: tuple[Path, ...] = option(
        "--macros",
        type=options.PATH,
        help="The Liberty file of a single-port SRAM macro, or a folder of them; may be repeated.  "
        "[default: the shipped ones for this library, or else CACTI's]",
    ),
    node: float | None = option(
        "--node",
        type=click.FloatRange(1, 1000),
        metavar="NM",
        help="The library's node, to scale CACTI's SRAM to.  [default: known for open libraries]",
    ),
    ff_per_um: float | None = option(
        "--wire-capacitance",
        type=click.FloatRange(0, 10),
        metavar="FF",
        help="Signal wires' fF/µm.  [default: known for open libraries, or else 0.17]",
    ),
    ohm_per_um: float | None = option(
        "--wire-resistance",
        type=click.FloatRange(0, 1000),
        metavar="OHMS",
        help="Signal wires' Ω/µm.  [default: known for open libraries, or else 2]",
    ),
    effort: float = option(
        "--effort",
        type=click.FloatRange(0.05, 10),
        default=1.0,
        help="Scales the amount of code that the table is fitted on.",
    ),
    on_kernels: bool = option("--validate", help="Compare table and gates on the bundled kernels."),
    programs: tuple[str, ...] = option(
        "--validate-on",
        metavar="PROGRAM",
        help="Compare table and gates on part of this program; may be repeated.",
    ),
    measure: str | None = options.measure(),
    netlist: Path | None = option(
        "--netlist", type=outputs.Output("verilog"), help="Write the gates here, as Verilog."
    ),
    json_file: Path | None = options.json_file,
    source: options.Source = group(),
) -> None:
    """Synthesise a core, simulate its gates, and fit a table of energy, delay and area.

    It needs Yosys, from the system or from `pip install 'rvhd[synth]'`. Finished steps are kept,
    so a second run is quick. --measure applies to the program that --validate-on gives.
    """
    from rvhd.rtl_model.design import TOP_MODULE, design_of
    from rvhd.rtl_model.gates import characterization, summary, toml_writer
    from rvhd.rtl_model.gates.library import Library
    from rvhd.rtl_model.gates.maker_circuit import gates_of
    from rvhd.rtl_model.gates.programs import bundled_cases, measured_case, program_case
    from rvhd.rtl_model.gates.validation import validate

    if tailored and on_kernels:
        raise click.UsageError("a tailored core cannot run the bundled kernels; use --validate-on")
    if measure and not programs:
        raise click.UsageError("--measure names a function of the program that --validate-on gives")
    system = hardware.to_build(source.isa)
    program = source.load(*tailored, system=system) if tailored else None
    validated = [source.load(path, system=system) for path in programs]
    design = design_of(system, program)
    cases = [*bundled_cases(design.has_streams)] if on_kernels else []
    if measure:
        cases += [measured_case(each, measure, source.isa) for each in validated]
    else:
        cases += [program_case(each, source.isa) for each in validated]

    inputs = [path for each in (program, *validated) if each for path in each.inputs]
    with outputs.opened(*inputs) as files:
        with progress.step_bars() as bars:
            library = Library(*liberty, ff_per_um=ff_per_um, ohm_per_um=ohm_per_um)
            if hardware.technology not in (None, SHIPPED_LIBRARIES.get(library.name)):
                raise RvhdError(
                    f"{library.name!a} is not the cell library of {hardware.technology}"
                )
            circuit = gates_of(design, library, bars, system.isa)
            table = characterization.characterize(circuit, node, effort, macros)
            checks = validate(circuit, table, cases)
        if output:
            files[output].write(toml_writer.table_text(table).encode())
        if netlist:
            files[netlist].write(circuit.netlist.verilog(TOP_MODULE).encode())
        if json_file:
            results = {"table": table.entries, "validation": [check.to_json() for check in checks]}
            outputs.write_json(files[json_file], {"format": JSON_FORMAT, **results})
    outputs.report(summary.summarise_table(table))
    if checks:
        outputs.report("\n" + summary.summarise_checks(checks))
