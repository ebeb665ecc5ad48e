"""`rvhd cosim`: the simulator against the RTL, and predicted energy against gates."""

import sys
from pathlib import Path
from typing import Literal

import click

from rvhd.cli import options, outputs, progress
from rvhd.cli.options import group, option
from rvhd.cli.options.hardware import FOR_RUNNING, HardwareOptions


@options.command("cosim kernels/matvec.s --core single --vcd waves.vcd")
def command(
    paths: tuple[str, ...] = options.programs,
    hardware: HardwareOptions = FOR_RUNNING,
    is_tailored: bool = option(
        "--tailor", help="Check a core that has only the program's instructions."
    ),
    limit: int | None = options.max_instructions(help="Compare only the first N instructions."),
    measure: str | None = options.measure(),
    vcd: Path | None = option(
        "--vcd", type=outputs.Output("vcd"), help="Write the waveforms here."
    ),
    backend: Literal["auto", "verilator", "amaranth"] = option(
        "--backend",
        default="auto",
        show_default=False,
        help="What simulates the RTL. By default Verilator if it is installed, else Amaranth.",
    ),
    guest: options.Guest = group(),
    liberty: tuple[Path, ...] = option(
        "--liberty",
        type=options.INPUT,
        help="Also run the gates of this cell library, and compare their energy with the "
        "prediction. Repeat this for a library in several files.",
    ),
    json_file: Path | None = options.json_file,
    source: options.Source = group(),
) -> None:
    """Run a program on the simulator and on the RTL, and compare every instruction.

    The program's output goes to stdout and the verdict to stderr. The status is 0 if the two agree,
    however the program ends, and 1 if they differ.
    """
    from rvhd.rtl_model import Design, cosimulate
    from rvhd.rtl_model.design import design_of
    from rvhd.rtl_model.harness.verilator_build import missing_tools
    from rvhd.simulator.stops import INTERRUPT_STATUS

    program = source.load(*paths, system=hardware.system(source.isa))
    machine = hardware.machine(program, source.isa, guest.host(), measure=measure)
    design = design_of(machine.system, program if is_tailored else None)

    if isinstance(design, Design) and backend == "auto" and (missing := missing_tools()):
        note = f"Without {' and '.join(missing)}, the RTL runs at a few thousand cycles a second."
        click.echo(note, err=True)

    if vcd == outputs.STDOUT:
        raise click.UsageError("--vcd needs a file")
    with outputs.opened(*program.inputs) as files:
        waves = files[vcd].name if vcd else None  # the RTL simulator opens it
        if liberty:
            from rvhd.rtl_model.gates.cosim import cosimulate_gates, table_for
            from rvhd.rtl_model.gates.library import Library, Wires
            from rvhd.rtl_model.gates.maker_circuit import gates_of

            own = machine.system.table.entries if machine.system.cost_table else {}
            wires = {name: own.get("wires", {}).get(name) for name in Wires._fields}
            with progress.step_bars() as bars:  # they are gone before the program prints
                circuit = gates_of(design, Library(*liberty, **wires), bars)
                _ = circuit.netlist  # synthesises it now
                table = machine.system.cost_table or table_for(circuit)
            energies = cosimulate_gates(
                machine, circuit, table, max_instructions=limit, backend=backend, vcd=waves
            )
            comparison = energies.comparison
        else:
            comparison = cosimulate(
                machine, design, max_instructions=limit, backend=backend, vcd=waves
            )
        result = energies if liberty else comparison
        if json_file:
            outputs.write_json(files[json_file], result.to_json())
    click.echo("\n" + result.summary(), err=True)
    if comparison.outcome and comparison.outcome.reason == "interrupt":
        sys.exit(INTERRUPT_STATUS)
    sys.exit(0 if comparison.matches else 1)
