"""Runs microbenchmarks on the gates, and measures the energy at each of their addresses."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.isa import InstructionSet
from rvhd.isa.csrs import Interrupt
from rvhd.isa.sizes import BASE_SIZE
from rvhd.program import Program, Segment
from rvhd.rtl_model.gates import steps
from rvhd.rtl_model.gates.circuit import Circuit, Gates
from rvhd.rtl_model.gates.fitting import Measurements, dedicated_component
from rvhd.rtl_model.gates.harness import GateHarness, Measured
from rvhd.rtl_model.gates.lookup_tables import Floats
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit
from rvhd.rtl_model.gates.maker_harness import MakerHarness
from rvhd.rtl_model.gates.microbenchmarks import Microbenchmarks
from rvhd.rtl_model.gates.netlist import HYPERVECTOR
from rvhd.rtl_model.modules.generated.units import SHARED, module_names
from rvhd.simulator import Machine
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.records import NO_INSTRUCTION, TRAPPED
from rvhd.system.toggles import multiplies

_SLEEP_CODE = 0x10000
#: The cycles of two sleeps. Falling asleep and waking cancel out in their difference.
_SHORT_SLEEP = 64
_LONG_SLEEP = 1088


def harness_of(circuit: Gates) -> GateHarness | MakerHarness:
    if isinstance(circuit, MakerCircuit):
        return MakerHarness(circuit)
    assert isinstance(circuit, Circuit)
    return GateHarness(circuit)


def measure(circuit: Gates, microbenchmarks: Microbenchmarks) -> Measurements:
    """Run all the benchmarks. If the gates' energies are cached, only the simulator runs."""
    key = "measured", circuit.identity, microbenchmarks.recipe
    measured = steps.cached(key, _measure, circuit, microbenchmarks)
    for limit in microbenchmarks:  # none are left if the gates have just run them
        microbenchmarks.machine.run(limit)
    report = microbenchmarks.machine.report()
    energies = {int(pc): pair for pc, pair in measured["energies"].items()}
    wasted = 0.0
    if fetches := measured["fetches"]:
        taken = sum(events.taken for events in report.tally.values())
        counted = sum(map(report.pricing.timing.fetches, report.tally.values()))
        wasted = max(fetches - counted, 0) / taken
    return Measurements(report, energies, measured["idle"], wasted)


def sleeping_cycle(circuit: Gates) -> float:
    """The energy of one cycle of waiting for the timer, in pJ. Zero if the core never sleeps."""
    wfi = circuit.system.isa.by_mnemonic.get("wfi")
    if not (wfi and circuit.system.timing.is_interruptible):
        return 0.0
    code = Segment(_SLEEP_CODE, wfi.match.to_bytes(BASE_SIZE, "little"), PAGE_SIZE, True)
    harness = harness_of(circuit)

    def energy_of_sleep(cycles: int) -> float:
        machine = Machine(Program("a wfi", [code], _SLEEP_CODE), system=circuit.system)
        machine.csrs["mie"] = 1 << Interrupt.TIMER.number
        machine.bus.timer.mtimecmp = cycles
        return float(sum(run.energies.sum() for run in harness.follow(machine, 1)))

    short = energy_of_sleep(_SHORT_SLEEP)
    return (energy_of_sleep(_LONG_SLEEP) - short) / (_LONG_SLEEP - _SHORT_SLEEP)


def _measure(circuit: Gates, microbenchmarks: Microbenchmarks) -> dict[str, Any]:
    harness = harness_of(circuit)
    runs: list[Measured] = []
    for done, limit in enumerate(microbenchmarks):
        circuit.progress("microbenchmarks", min(done, len(microbenchmarks)), len(microbenchmarks))
        runs += harness.follow(microbenchmarks.machine, limit)
    circuit.progress("microbenchmarks", len(microbenchmarks), len(microbenchmarks))

    quietest = np.min([run.idle for run in runs], axis=0)
    in_unit = np.isin(circuit.netlist.components, circuit.hypervector_components)
    idle = {"cycle": quietest[~in_unit].sum(), "unit_cycle": quietest[in_unit].sum()}
    for name, in_stream in (("wait", False), ("stream_wait", True)):
        waits = [wait.energy for run in runs for wait in run.waits if wait.in_stream == in_stream]
        idle[name] = max(np.mean(waits) - quietest.sum(), 0.0) if waits else 0.0
    return {
        "idle": idle,
        "energies": _by_address(circuit, microbenchmarks.machine.isa, runs, quietest),
        # rvhd's own cores fetch just what their rules count.
        "fetches": harness.fetches if isinstance(harness, MakerHarness) else None,
    }


def _by_address(
    circuit: Gates, isa: InstructionSet, runs: Sequence[Measured], quietest: Floats
) -> dict[int, list[float]]:
    """Sum the runs' energies as `Measurements.energies` has them."""
    logic_of, masks = _dedicated_logic(circuit, isa)
    dedicated: dict[int, float] = defaultdict(float)
    rest: dict[int, float] = defaultdict(float)
    for run in runs:
        records = run.records
        by_component = run.energies - records["cycles"][:, None] * quietest
        indices = np.where(records["flags"] & TRAPPED, NO_INSTRUCTION, records["instruction"])
        names = [logic_of.get(index) for index in indices.tolist()]
        pcs = records["pc"].tolist()
        for row, name in enumerate(names):
            if name:
                # Its operands fall back to zero during the next instruction, unless that uses it.
                is_used_again = names[row + 1 : row + 2] == [name]
                rows = slice(row, row + 1 if is_used_again else row + 2)
                dedicated[pcs[row]] += by_component[rows, masks[name]].sum()
                by_component[rows, masks[name]] = 0
        for pc, energy in zip(pcs, by_component.sum(axis=1), strict=True):
            rest[pc] += energy
    return {pc: [dedicated[pc], rest[pc]] for pc in rest}


def _dedicated_logic(
    circuit: Gates, isa: InstructionSet
) -> tuple[dict[int, str | None], dict[str, NDArray[np.bool_]]]:
    """The name of each instruction's dedicated logic, and a mask of the components in each."""
    components = circuit.netlist.components
    names = {index: dedicated_component(i, components) for index, i in enumerate(isa)}
    masks = {name: np.array(components) == name for name in components}
    # The unit's private registers count with it: some accumulate in every beat.
    masks[HYPERVECTOR] = np.isin(components, circuit.hypervector_components)
    masks[SHARED] = np.isin(components, [SHARED, *module_names(isa).values()])
    users = (i for index, i in enumerate(isa) if names[index] == SHARED)
    if "multiplier" in masks and any(map(multiplies, users)):
        # Users' instructions may borrow the multiplier, so their logic and it count as one.
        masks[SHARED] |= masks["multiplier"]
        names = {index: SHARED if name == "multiplier" else name for index, name in names.items()}
    return names, masks
