"""Measures what an optional part adds to a core's cost table.

The same loops run on the gates of the core with the part and without it. The table's own errors are
then the same in both, so the difference is fitted with few prices and little noise. Further loops,
dense in each new instruction, give what that takes beyond a similar one.
"""

from bisect import bisect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rvhd.costs.pricing import Pricing
from rvhd.costs.slow_memories import waiting_events
from rvhd.isa import Instruction
from rvhd.isa.march import parse_march
from rvhd.rtl_model.design import CORES, Design
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.lookup_tables import Floats
from rvhd.rtl_model.gates.measuring import measure, sleeping_cycle
from rvhd.rtl_model.gates.microbenchmarks import Loops
from rvhd.system import load_system
from rvhd.system.additions import MEASURED_CACHES, Addition, added, cache_part
from rvhd.system.cost_table import PATHS, CostTable
from rvhd.system.devices import VIRT_FINISHER, VIRT_TIMER, VIRT_UART
from rvhd.system.hierarchy import Hierarchy
from rvhd.system.toggles import FIRST_SIGNAL, SIGNALS


class Part(NamedTuple):
    #: The fields of a `System` that has this part.
    fields: dict[str, Any]
    #: The part that it is measured on top of, because it never comes without that one.
    upon: str | None = None


_EXTENSIONS = ("a", "c", "zicond", "zba", "zbb", "zbs")
#: By the name that `System.parts` has for each.
PARTS = {
    "no-m": Part({"march": parse_march("rv32i")}),
    "no-divider": Part({"march": parse_march("rv32i_zmmul")}),
    **{name: Part({"march": parse_march(f"rv32im_{name}")}) for name in _EXTENSIONS},
    "fetch-waits": Part({"hierarchy": Hierarchy(code_wait_states=1)}),
    "data-waits": Part({"hierarchy": Hierarchy(data_wait_states=1)}),
    **{
        cache_part("icache", cache): Part({"hierarchy": Hierarchy(1, instruction_cache=cache)})
        for cache in MEASURED_CACHES
    },
    **{
        cache_part("dcache", cache): Part({"hierarchy": Hierarchy(0, 1, data_cache=cache)})
        for cache in MEASURED_CACHES
    },
    # The bus from the load-store unit to any device. The finisher itself is negligible.
    "devices": Part({"devices": (VIRT_FINISHER,)}),
    "timer": Part({"devices": (VIRT_FINISHER, VIRT_TIMER)}, upon="devices"),
    "uart": Part({"devices": (VIRT_FINISHER, VIRT_UART)}, upon="devices"),
}
_PAIRED_LOOPS = 80
_LOOPS_FOR_AN_INSTRUCTION = 6
#: The nets that feed a part's logic, or that it lengthens.
_SIGNALS = ("word", "operand1", "operand2", "read_port1", "read_port2", "result", "address")
_EVENTS = ("taken", "spared_fetch", "late_fetch", "data_fill")
#: It keeps correlated columns from cancelling each other.
_RIDGE = 0.05


class _Residuals(NamedTuple):
    """How the gates differ from a table. Each array has a row for each loop."""

    #: What the gates took beyond the table's prediction, in pJ.
    energies: Floats
    cycles: Floats
    #: The cycles that went on wait states and misses.
    waits: Floats
    #: The columns count instructions, then `_EVENTS`, then the toggles of `_SIGNALS`.
    counts: Floats
    #: How often each instruction ran.
    executions: dict[str, Floats]
    idle: Mapping[str, float]


def parts_of(core: str) -> dict[str, Part]:
    """The parts that a core can have. The single-cycle core cannot wait for memory."""
    can_wait = CORES[core].MEMORY_LATENCY
    return {name: p for name, p in PARTS.items() if can_wait or "hierarchy" not in p.fields}


def design_with(core: str, part: str | None) -> Design:
    """The core with this part, and without the hypervector unit."""
    fields = PARTS[part].fields if part else {}
    return Design.of(replace(load_system(core=core, lanes="none"), **fields))


def origin_of(plain: Circuit, extended: Circuit) -> list[str]:
    """An addition is stale once any of this has changed."""
    return [plain.fingerprint, extended.fingerprint, plain.library.digest[:16]]


def measure_addition(plain: Circuit, extended: Circuit, table: CostTable) -> Addition:
    """What `extended` costs more than `plain`. `table` is that of the core without any part."""
    old, new = plain.system.isa.by_mnemonic, extended.system.isa.by_mnemonic
    # A single-cycle divider's glitches would drown any difference.
    common = [name for name in old if name in new and old[name].cost != "div"]
    is_compact = bool(extended.system.isa.compressed)
    before, after = (
        _residuals(circuit, Loops(circuit.system, common, _PAIRED_LOOPS, is_compact), table)
        for circuit in (plain, extended)
    )
    events = {name: after.idle[name] - before.idle[name] for name in ("cycle", "wait")}
    differences = after.energies - before.energies - events["cycle"] * after.cycles
    differences -= events["wait"] * after.waits
    each, *prices = _regress(after.counts, differences)
    events |= zip(_EVENTS, prices, strict=False)
    toggles = prices[len(_EVENTS) :]
    if extended.system.devices or extended.system.hierarchy:
        # These stay clocked, and only the timer lets the core sleep.
        events["sleep"] = sleeping_cycle(extended) or events["cycle"]
    paths = np.subtract(extended.longest_paths(), plain.longest_paths())
    likes = {name: _like(new[name]) for name in new if name not in old}
    toggled = (after.counts[:, -len(toggles) :] @ toggles).sum()
    addition = Addition(
        origin=origin_of(plain, extended),
        area_um2=sum(extended.areas_um2.values()) - sum(plain.areas_um2.values()),
        leakage_uw=extended.leakage_uw - plain.leakage_uw,
        paths_ns=dict(zip(PATHS, paths.tolist(), strict=True)),
        event_pj={name: price for name, price in events.items() if price},
        toggle_pj=dict(zip(_SIGNALS, toggles, strict=True)),
        each=each,
        typical=float(toggled / after.counts[:, 0].sum()),
        instructions={name: {"like": like, "each": 0.0} for name, like in likes.items()},
    )
    if plain.design.core_class.MEMORY_LATENCY:
        before_ns, after_ns = (c.longest_paths("load_store")[0] for c in (plain, extended))
        addition = addition._replace(address_path_ns=after_ns - before_ns)
    if likes:
        extras = _extras(extended, common, list(likes), added(table, [(addition, 1)]))
        for row, extra in zip(addition.instructions.values(), extras, strict=True):
            row["each"] = extra
    return addition


def _like(instruction: Instruction) -> str:
    if access := instruction.effects.access:
        return "lw" if access.stored is None else "sw"
    return "xor"


def _extras(circuit: Circuit, common: list[str], new: list[str], table: CostTable) -> list[float]:
    """What each new instruction takes beyond its price in the table."""
    loops = Loops(circuit.system, common, _LOOPS_FOR_AN_INSTRUCTION, is_compact=False, dense_in=new)
    residuals = _residuals(circuit, loops, table)
    return _regress(np.column_stack([residuals.executions[n] for n in new]), residuals.energies)


def _residuals(circuit: Circuit, loops: Loops, table: CostTable) -> _Residuals:
    report, energies, idle, _ = measure(circuit, loops)
    pricing = Pricing(replace(report.system, cost_table=table), report.pricing.footprint)
    sums = np.zeros((len(loops.starts), 4 + len(_EVENTS) + len(_SIGNALS)))
    executions = {mnemonic: np.zeros(len(sums)) for mnemonic in report.isa.by_mnemonic}
    for (pc, instruction), events in report.tally.items():
        loop = bisect(loops.starts, pc) - 1
        cycles = pricing.cycles(instruction, events)
        gates = sum(energies.get(pc, ())) + cycles * idle["cycle"]
        toggled = dict(zip(SIGNALS, events.activity[FIRST_SIGNAL:], strict=False))
        residual = gates - pricing.energy(instruction, events).core
        happened = waiting_events(events, report.system.hierarchy)
        happened |= {"taken": events.taken, "spared_fetch": -sum(events.spared_fetches[:1])}
        counts = *map(happened.get, _EVENTS), *(toggled.get(name, 0) for name in _SIGNALS)
        sums[loop] += residual, cycles, happened["wait"], events.count, *counts
        if instruction:
            executions[instruction.mnemonic][loop] += events.count
    return _Residuals(sums[:, 0], sums[:, 1], sums[:, 2], sums[:, 3:], executions, idle)


def _regress(columns: Floats, energies: Floats) -> list[float]:
    """Ridge regression. A column of zeros gets a price of zero."""
    scales = np.linalg.norm(columns, axis=0).clip(1)
    system = np.vstack([columns / scales, _RIDGE * np.eye(len(scales))])
    solved = np.linalg.lstsq(system, np.append(energies, np.zeros_like(scales)))[0]
    return [float(price) for price in solved / scales * columns.any(axis=0)]
