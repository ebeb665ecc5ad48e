import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from rvhd.cli import options
from rvhd.files import replacing

MISMATCH_STATUS = 1


@click.command(epilog="Example: rvhd cosim kernels/matvec.s --core single --vcd waves.vcd")
@click.argument("paths", nargs=-1, required=True, metavar="PROGRAM [MORE.s]...")
@options.core
@options.lanes
@click.option(
    "--tailor", is_flag=True, help="Check a core that has only the program's instructions."
)
@click.option(
    "--max-instructions",
    type=click.IntRange(0, 1 << 61),
    metavar="N",
    help="Compare only the first N.",
)
@click.option("--vcd", type=click.Path(dir_okay=False, path_type=Path), help="Write waves here.")
@click.option(
    "--backend",
    type=click.Choice(["auto", "verilator", "amaranth"]),
    default="auto",
    help="What simulates the RTL. By default Verilator if it is installed, else Amaranth.",
)
@click.option("--argument", "arguments", multiple=True, help="Pass this on to the program.")
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Let the program use the files in this folder. Otherwise it sees none.",
)
@click.option("--seed", type=int, default=0, help="Seed for the program's random numbers.")
@click.option(
    "--liberty",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also run the gates of this cell library, and compare their energy with the prediction.",
)
@options.costs
@options.json_file
@options.extensions
@options.source_options
def command(paths: tuple[str, ...], **chosen: Any) -> None:
    """Run a program on the simulator and on the RTL, and compare every instruction.

    The program's output goes to stdout and the verdict to stderr. The status is 0 if the two agree,
    however the program ends, and 1 if they differ.
    """
    from rvhd.rtl_model import Design, cosimulate, tailor
    from rvhd.rtl_model.harness.verilator_build import missing_tools
    from rvhd.simulator import Host, Machine, load_program
    from rvhd.simulator.stops import INTERRUPT_STATUS

    source = {name: chosen[name] for name in ("include_dirs", "defines", "dialect", "isa")}
    program = load_program(*paths, **source)
    host = Host(arguments=chosen["arguments"], folder=chosen["folder"], seed=chosen["seed"])
    machine = Machine(
        program,
        core=chosen["core"],
        lanes=chosen["lanes"],
        isa=source["isa"],
        host=host,
        costs=chosen["costs"],
    )
    isa = tailor(program, machine.isa) if chosen["tailor"] else machine.isa
    design = Design(machine.timing.name, machine.lanes, isa)

    if chosen["backend"] == "auto" and (missing := missing_tools()):
        note = f"Without {' and '.join(missing)}, the RTL runs at a few thousand cycles a second."
        click.echo(note, err=True)

    inputs = *paths, *program.inputs, *chosen["costs"].inputs, chosen["liberty"] or paths[0]
    with ExitStack() as stack:
        # Opened first, so that a bad path does not waste a long run.
        json_file = chosen["json_file"] and stack.enter_context(
            replacing(chosen["json_file"], inputs)
        )
        run = {name: chosen[name] for name in ("max_instructions", "backend", "vcd")}
        result: Any
        if chosen["liberty"]:
            result = _with_gates(machine, design, chosen["liberty"], run)
            comparison = result.comparison
        else:
            result = comparison = cosimulate(machine, design, **run)
        if json_file:
            json_file.write(options.json_bytes(result.to_json()))
    click.echo("\n" + result.summary(), err=True)
    if comparison.outcome and comparison.outcome.reason == "interrupt":
        sys.exit(INTERRUPT_STATUS)
    sys.exit(0 if comparison.matches else MISMATCH_STATUS)


def _with_gates(machine: Any, design: Any, liberty: Path, run: dict[str, Any]) -> Any:
    from rvhd.cli.characterize import progress_bars
    from rvhd.rtl_model.gates.circuit import Circuit
    from rvhd.rtl_model.gates.cosim import cosimulate_gates, table_for
    from rvhd.rtl_model.gates.library import Library

    with progress_bars() as progress:  # they are gone before the program prints
        circuit = Circuit(design, Library(liberty), progress)
        _ = circuit.netlist
        table = machine.pricing.options.table or table_for(circuit)
    return cosimulate_gates(machine, circuit, table, **run)
