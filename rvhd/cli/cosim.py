"""`rvhd cosim`: the simulator against the RTL, and predicted energy against gates."""

import sys
from pathlib import Path
from typing import Any

import click

from rvhd.cli import options, outputs, progress

MISMATCH_STATUS = 1


@click.command(epilog=options.examples("cosim kernels/matvec.s --core single --vcd waves.vcd"))
@options.programs
@options.core
@options.lanes
@click.option(
    "--tailor", is_flag=True, help="Check a core that has only the program's instructions."
)
@options.max_instructions(help="Compare only the first N.")
@click.option("--vcd", type=options.OUTPUT, help="Write waves here.")
@click.option(
    "--backend",
    type=options.choice("auto", "verilator", "amaranth"),
    default="auto",
    help="What simulates the RTL. By default Verilator if it is installed, else Amaranth.",
)
@options.arguments
@options.folder
@options.guest_seed
@click.option(
    "--liberty",
    type=options.INPUT,
    help="Also run the gates of this cell library, and compare their energy with the prediction.",
)
@options.costs
@options.json_file
@options.source
def command(paths: tuple[str, ...], source: options.Source, **chosen: Any) -> None:
    """Run a program on the simulator and on the RTL, and compare every instruction.

    The program's output goes to stdout and the verdict to stderr. The status is 0 if the two agree,
    however the program ends, and 1 if they differ.
    """
    from rvhd.rtl_model import Design, cosimulate, tailor
    from rvhd.rtl_model.harness.verilator_build import missing_tools
    from rvhd.simulator import Host, Machine
    from rvhd.simulator.stops import INTERRUPT_STATUS

    program = source.load(*paths)
    host = Host(arguments=chosen["arguments"], folder=chosen["folder"], seed=chosen["seed"])
    machine = Machine(
        program,
        core=chosen["core"],
        lanes=chosen["lanes"],
        isa=source.isa,
        host=host,
        costs=chosen["costs"],
    )
    isa = tailor(program, machine.isa) if chosen["tailor"] else machine.isa
    design = Design(machine.timing.name, machine.lanes, isa)

    if chosen["backend"] == "auto" and (missing := missing_tools()):
        note = f"Without {' and '.join(missing)}, the RTL runs at a few thousand cycles a second."
        click.echo(note, err=True)

    if chosen["vcd"] == outputs.STDOUT:
        raise click.UsageError("--vcd needs a file")
    with outputs.opened(*program.inputs) as files:
        run = {name: chosen[name] for name in ("max_instructions", "backend")}
        run["vcd"] = files["vcd"].name if "vcd" in files else None  # the RTL simulator opens it
        result: Any
        if chosen["liberty"]:
            result = _with_gates(machine, design, chosen["liberty"], run)
            comparison = result.comparison
        else:
            result = comparison = cosimulate(machine, design, **run)
        if "json_file" in files:
            files["json_file"].write(outputs.json_bytes(result.to_json()))
    click.echo("\n" + result.summary(), err=True)
    if comparison.outcome and comparison.outcome.reason == "interrupt":
        sys.exit(INTERRUPT_STATUS)
    sys.exit(0 if comparison.matches else MISMATCH_STATUS)


def _with_gates(machine: Any, design: Any, liberty: Path, run: dict[str, Any]) -> Any:
    from rvhd.rtl_model.gates.circuit import Circuit
    from rvhd.rtl_model.gates.cosim import cosimulate_gates, table_for
    from rvhd.rtl_model.gates.library import Library

    with progress.step_bars() as bars:  # they are gone before the program prints
        circuit = Circuit(design, Library(liberty), bars)
        _ = circuit.netlist
        table = machine.pricing.options.table or table_for(circuit)
    return cosimulate_gates(machine, circuit, table, **run)
