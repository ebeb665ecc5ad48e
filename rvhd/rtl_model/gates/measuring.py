"""Runs microbenchmarks on the gates, and tells the energy of each of their addresses."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from rvhd.isa.csrs import Interrupt
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import Program, Segment
from rvhd.rtl_model.gates import steps
from rvhd.rtl_model.gates.circuit import Circuit, Gates
from rvhd.rtl_model.gates.fitting import dedicated_component
from rvhd.rtl_model.gates.harness import GateHarness, Measured
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.maker_harness import MakerHarness
from rvhd.rtl_model.gates.microbenchmarks import Microbenchmarks
from rvhd.rtl_model.gates.netlist import HYPERVECTOR
from rvhd.rtl_model.modules.generated.units import SHARED, module_names
from rvhd.simulator import Machine, Report
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.records import NO_INSTRUCTION, TRAPPED
from rvhd.system.toggles import multiplies

_SLEEPER = 0x10000
#: Falling asleep and waking cost the same in both.
_SLEEPS = (64, 1088)


class Measurements(NamedTuple):
    report: Report
    #: By address, in pJ beyond the quietest cycle's: that of its dedicated logic, and the rest.
    energies: dict[int, list[float]]
    #: The quietest cycle of core and unit, and the extra for waiting off chip.
    idle: dict[str, float]
    #: For each taken jump, the words that the gates fetched beyond what the core's rules count.
    wasted_fetches: float


def harness_of(circuit: Gates) -> GateHarness | MakerHarness:
    if isinstance(circuit, MakerCircuit):
        return MakerHarness(circuit)
    assert isinstance(circuit, Circuit)
    return GateHarness(circuit)


def measure(circuit: Gates, microbenchmarks: Microbenchmarks) -> Measurements:
    """It runs them to their end."""
    key = "measured", circuit.identity, microbenchmarks.recipe
    measured = steps.remembered(key, _measure, circuit, microbenchmarks)
    for limit in microbenchmarks:  # any that the gates have not just run
        microbenchmarks.machine.run(limit)
    energies = {int(pc): pair for pc, pair in measured["energies"].items()}
    report, wasted = microbenchmarks.machine.report(), 0.0
    if fetches := measured.get("fetches"):
        taken = sum(events.taken for events in report.tally.values())
        counted = sum(map(report.pricing.timing.fetches, report.tally.values()))
        wasted = max(fetches - counted, 0) / taken
    return Measurements(report, energies, measured["idle"], wasted)


def sleeping_cycle(circuit: Gates) -> float:
    """What a cycle more of waiting for the timer takes, in pJ. Zero if the core never does."""
    wfi = circuit.system.isa.by_mnemonic.get("wfi")
    if not (wfi and circuit.system.timing.is_interruptible):
        return 0.0
    code = Segment(_SLEEPER, wfi.match.to_bytes(BASE_SIZE, "little"), PAGE_SIZE, True)
    harness, energies = harness_of(circuit), []
    for cycles in _SLEEPS:
        machine = Machine(Program("a wfi", [code], _SLEEPER), system=circuit.system)
        machine.csrs["mie"] = 1 << Interrupt.TIMER.number
        machine.bus.timer.mtimecmp = cycles
        energies.append(sum(run.energies.sum() for run in harness.follow(machine, 1)))
    return float((energies[1] - energies[0]) / (_SLEEPS[1] - _SLEEPS[0]))


def _measure(circuit: Gates, microbenchmarks: Microbenchmarks) -> dict[str, Any]:
    harness, components = harness_of(circuit), circuit.netlist.components
    runs: list[Measured] = []
    for done, limit in enumerate(microbenchmarks):
        circuit.progress("microbenchmarks", min(done, len(microbenchmarks)), len(microbenchmarks))
        runs += harness.follow(microbenchmarks.machine, limit)
    circuit.progress("microbenchmarks", len(microbenchmarks), len(microbenchmarks))

    least = np.min([run.idle for run in runs], axis=0)
    in_unit = np.isin(components, circuit.hypervector_components)
    serving = dict(
        enumerate(dedicated_component(i, components) for i in microbenchmarks.machine.isa)
    )
    # The unit's private registers count with it: some accumulate in every beat.
    parts = {name: np.array(components) == name for name in components} | {HYPERVECTOR: in_unit}
    isa = microbenchmarks.machine.isa
    parts[SHARED] = np.isin(components, [SHARED, *module_names(isa).values()])
    if "multiplier" in parts and any(
        multiplies(i) for n, i in enumerate(isa) if serving[n] == SHARED
    ):
        # They may borrow it, so the two count as one.
        parts[SHARED] |= parts["multiplier"]
        serving = {
            index: SHARED if name == "multiplier" else name for index, name in serving.items()
        }
    energies: dict[int, Any] = defaultdict(lambda: np.zeros(2))
    for records, by_component, *_ in runs:
        by_component = by_component - records["cycles"][:, None] * least
        indices = np.where(records["flags"] & TRAPPED, NO_INSTRUCTION, records["instruction"])
        names, pcs = [serving.get(index) for index in indices.tolist()], records["pc"].tolist()
        for index, name in enumerate(names):
            if name:
                # Its operands fall back to zero during the next instruction.
                stop = index + 1 + (names[index + 1 : index + 2] != [name])
                energies[pcs[index]][0] += by_component[index:stop, parts[name]].sum()
                by_component[index:stop, parts[name]] = 0
        for pc, rest in zip(pcs, by_component.sum(axis=1), strict=True):
            energies[pc][1] += rest
    idle = {"cycle": least[~in_unit].sum(), "unit_cycle": least[in_unit].sum()}
    for name, is_stream in (("wait", False), ("stream_wait", True)):
        still = [energy for run in runs for streams, energy in run.waits if streams == is_stream]
        idle[name] = max(np.mean(still) - least.sum(), 0.0) if still else 0.0
    return {
        "idle": idle,
        "energies": {pc: pair.tolist() for pc, pair in energies.items()},
        # rvhd's own cores fetch just what their rules count.
        "fetches": harness.fetches if isinstance(harness, MakerHarness) else None,
    }
