"""Compares the logic energy that a cost table predicts with what the gates take."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rvhd.costs.calls import Measurement
from rvhd.costs.sampling import EnergyLevel
from rvhd.errors import RvhdError
from rvhd.isa.csrs import CSRS
from rvhd.isa.march import march_of
from rvhd.rtl_model.gates import steps
from rvhd.rtl_model.gates.circuit import Gates
from rvhd.rtl_model.gates.measuring import harness_of
from rvhd.rtl_model.handover import memory_pages
from rvhd.simulator import Machine, Report
from rvhd.simulator.trace import Stretches, counted_rows
from rvhd.system import System, load_system
from rvhd.system.cost_table import CostTable

LEVELS: tuple[EnergyLevel, ...] = ("counts", "sampled", "data")
#: If more instructions than this lie between measured calls, the gates skip them and restart.
WORTH_SKIPPING = 256


class Case(NamedTuple):
    name: str
    #: It returns a machine that has run up to the start of the comparison.
    prepare: Callable[[System, EnergyLevel], Machine]
    max_instructions: int | None


class Checked(NamedTuple):
    """The result of one `Case`."""

    name: str
    instructions: int
    cycles: int
    gates_pj: float
    #: The prediction at each of `LEVELS`.
    model_pj: dict[str, float]
    #: How often each instruction ran in what was compared, and the user's that never did.
    covered: dict[str, int]
    not_covered: list[str]
    measurement: Measurement | None

    def error(self, level: str) -> float:
        return self.model_pj[level] / self.gates_pj - 1

    def to_json(self) -> dict[str, object]:
        figures = self._asdict()
        del figures["measurement"]
        if self.measurement:
            figures["measured"] = self.measurement.to_json()
        return figures


def logic_energy(report: Report) -> float:
    """The switching energy of core and unit. Leakage needs no check: it is a sum over the cells."""
    return report.energy_split.core + report.energy_split.unit


def gate_energy(circuit: Gates, machine: Machine, max_instructions: int | None = None) -> float:
    """Run the machine on, and the gates beside it. Gives their switching energy in pJ."""
    with Stretches(machine, WORTH_SKIPPING) as stretches:
        return energy_of(stretches.limits(max_instructions), circuit, machine)


def energy_of(limits: Iterable[int | None], circuit: Gates, machine: Machine) -> float:
    """As `gate_energy`, for the stretches of `Stretches.limits`."""
    harness = harness_of(circuit)
    runs = (run for limit in limits for run in harness.follow(machine, limit))
    return sum(float(run.energies[counted_rows(machine, run.records)].sum()) for run in runs)


def validate(circuit: Gates, table: CostTable, cases: Sequence[Case]) -> list[Checked]:
    system = load_system(circuit.system, march=march_of(circuit.system.isa), cost_table=table)
    checked = []
    for done, case in enumerate(cases):
        circuit.progress("validation", done, len(cases))
        checked.append(_check(circuit, system, case))
    circuit.progress("validation", len(cases), len(cases))
    return checked


def _check(circuit: Gates, system: System, case: Case) -> Checked:
    reports = {level: _simulate(system, case, level) for level in LEVELS}
    report = reports["data"]
    covered = {name: cost.count for name, cost in report.by_instruction.items() if cost.count}
    users = (instruction.mnemonic for instruction in system.isa if instruction.is_user_defined)
    return Checked(
        name=case.name,
        instructions=report.instructions,
        cycles=report.cycles,
        gates_pj=_cached_gate_energy(circuit, system, case),
        model_pj={level: logic_energy(each) for level, each in reports.items()},
        covered=covered,
        not_covered=[mnemonic for mnemonic in users if mnemonic not in covered],
        measurement=report.measurement,
    )


def _simulate(system: System, case: Case, level: EnergyLevel) -> Report:
    machine = case.prepare(system, level)
    before, start = machine.report(), machine.instructions
    outcome = machine.run(case.max_instructions)
    if outcome.reason == "interrupt":
        raise KeyboardInterrupt
    if outcome.reason == "fault" or machine.instructions == start:
        raise RvhdError(outcome.message or f"{case.name}: it ends before it is measured")
    return machine.report() - before


def _cached_gate_energy(circuit: Gates, system: System, case: Case) -> float:
    machine = case.prepare(system, "counts")
    state = hashlib.sha256(repr(_state_of(machine)).encode())
    for address, page in memory_pages(machine):
        state.update(address.to_bytes(4) + page)
    key = "validated", circuit.identity, state.digest(), case.max_instructions, machine.measured
    return float(steps.cached(key, gate_energy, circuit, machine, case.max_instructions))


def _state_of(machine: Machine) -> tuple[object, ...]:
    private = [machine.state[state.name] for state in machine.isa.states]
    csrs = [machine.csrs[name] for name in CSRS]
    return machine.pc, list(machine.registers.values), csrs, private, machine.burst
