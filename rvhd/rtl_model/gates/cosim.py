"""Co-simulates a program on the RTL and on its gates, and compares the predicted energy."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rvhd.isa import STANDARD_ISA
from rvhd.isa.march import march_of, with_march
from rvhd.rtl_model.cosim import Cosimulation
from rvhd.rtl_model.cosim_result import Comparison, Mismatch
from rvhd.rtl_model.design import Design, without_unit
from rvhd.rtl_model.gates.characterization import characterize, describes
from rvhd.rtl_model.gates.circuit import Gates
from rvhd.rtl_model.gates.validation import WORTH_SKIPPING, energy_of, logic_energy
from rvhd.rtl_model.harness import Backend
from rvhd.simulator import Machine
from rvhd.simulator.trace import Stretches
from rvhd.system import load_system
from rvhd.system.cost_table import SHIPPED_LIBRARIES, TECHNOLOGIES, CostTable
from rvhd.text import energy


class EnergyComparison(NamedTuple):
    comparison: Comparison
    #: Both energies are None after a mismatch.
    model_pj: float | None
    gates_pj: float | None
    #: The table, if it was fitted to another circuit or another library than these gates.
    borrowed_from: str | None = None

    def summary(self) -> str:
        lines = [self.comparison.summary()]
        if self.gates_pj and self.model_pj is not None:
            lines.append(
                f"logic energy: predicted {energy(self.model_pj)}, "
                f"gates {energy(self.gates_pj)} ({self.model_pj / self.gates_pj - 1:+.1%})"
            )
            if origin := self.borrowed_from:
                lines.append(f"The prediction is borrowed from {origin}, a table of other gates.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        energies = {"logic_energy_pj_model": self.model_pj, "logic_energy_pj_gates": self.gates_pj}
        return self.comparison.to_json() | energies | {"borrowed_from": self.borrowed_from}


def table_for(circuit: Gates) -> CostTable:
    """The shipped table if it describes this hardware in this library, or else a new one."""
    technology = SHIPPED_LIBRARIES.get(circuit.library.name, TECHNOLOGIES[0])
    shipped = load_system(circuit.system, technology=technology).table
    if _was_made_from(shipped, circuit):
        return shipped
    # The node only scales memory, which is not compared.
    return characterize(circuit, circuit.library.node_nm or shipped.entries["node_nm"])


def _was_made_from(table: CostTable, circuit: Gates) -> bool:
    """Whether the table was fitted to these gates, either whole or as a sum of their parts."""
    system = circuit.system
    whole = with_march(STANDARD_ISA if system.unit_bits else without_unit(), march_of(system.isa))
    fitted_parts = tuple(table.entries.get("parts", ()))
    is_sum = table.parts == system.parts and table.parts != fitted_parts
    is_same_library = table.entries.get("library_sha256") == circuit.library.digest
    is_whole = whole.by_mnemonic.keys() == system.isa.by_mnemonic.keys()
    return describes(table, circuit) or (is_sum and is_same_library and is_whole)


def cosimulate_gates(
    machine: Machine,
    circuit: Gates,
    table: CostTable | str | Path,
    *,
    max_instructions: int | None = None,
    backend: Backend = "auto",
    vcd: str | Path | None = None,
) -> EnergyComparison:
    """Run as `cosimulate` does, and compare the gates' energy with what `table` predicts."""
    design, logic = circuit.design, circuit.system
    if isinstance(design, Design):
        design = replace(design, retirement_port=True)
    system = load_system(machine.system, core=logic.core, lanes=logic.lanes, cost_table=table)
    borrowed_from = None if _was_made_from(system.table, circuit) else system.table.name
    before = machine.report()
    model = gates = None
    with (
        Stretches(machine, WORTH_SKIPPING) as stretches,
        Cosimulation(machine, design, backend=backend, vcd=vcd) as cosimulation,
    ):
        with suppress(Mismatch):
            gates = energy_of(stretches.limits(max_instructions), circuit, machine)
            model = logic_energy((machine.report() - before).repriced(system))
        return EnergyComparison(cosimulation.comparison, model, gates, borrowed_from)
