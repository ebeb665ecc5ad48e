"""The tables of a page: costs by unit, instruction and function, and stalls by cause."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from rvhd.costs.breakdowns import NOT_AN_INSTRUCTION
from rvhd.costs.totals import total_of
from rvhd.isa import Instruction
from rvhd.simulator import Cost, Report
from rvhd.system.tally import Events

#: Rows past this many are added up in one.
MAX_ROWS = 500

_UNITS = {
    "alu": "ALU and shifter",
    "mul": "Multiplier",
    "div": "Divider",
    "load": "Load and store",
    "store": "Load and store",
    "atomic": "Load and store",
    "branch": "Branch and jump",
    "jump": "Branch and jump",
    "csr": "CSRs and traps",
    "system": "CSRs and traps",
    "stream": "Hypervector unit",
}
_CAUSES = {
    "load-use": ("Load-use stalls", "the next instruction waits for a loaded value"),
    "taken": ("Taken branches and jumps", "what was fetched behind them is flushed"),
    "crossing": ("Misaligned accesses", "a load or store spans two words"),
    "straddle": ("Split targets", "a jump leads to an instruction that lies in two words"),
    "trap": ("Traps", "the core turns to the handler"),
    "interrupt": ("Interrupts", "the core turns to the handler"),
    "sleep": ("Sleep", "wfi waits for an interrupt, with the core's clock stopped"),
    "device": ("Device waits", "a store waits until the UART has sent its character"),
    "conflict": ("Memory conflicts", "two of a stream's vectors take turns at one memory"),
    "off-chip": ("Off-chip waits", "for a burst to start, and for its bytes"),
    "fetch-wait": ("Fetch waits", "the wait states of the memory that holds the code"),
    "fetch-miss": ("Instruction cache misses", "a line of code is read from its memory"),
    "data-wait": ("Data waits", "wait states, and a store's look at the cache's tags"),
    "data-miss": ("Data cache misses", "a load waits for a whole line"),
    "div": ("Divides", "the divider holds the execute stage"),
    "system": ("Host calls, mret, fence.i", "the pipeline is filled again"),
    "stream": ("Hypervector streams", "the core waits while the unit moves its beats"),
}
_PARTS = {
    "core": ("Core", "its logic, and its clock"),
    "unit": ("Hypervector unit", "its lanes, and its clock even while it is idle"),
    "fetch": ("Instruction fetch", "reading the code memory"),
    "memory": ("Data memory", "loads, stores and streams on chip"),
    "off_chip": ("Off-chip memory", "data that lies there, or does not fit on chip"),
    "leakage": ("Leakage", "of logic and memory, for as long as the run takes"),
}


class Slice(NamedTuple):
    """Part of a total. `key` chooses its colour."""

    key: str
    name: str
    remark: str
    amount: float


def stalls(report: Report) -> dict[str, int]:
    """Every cycle beyond one an instruction, by cause, most first."""
    causes: Counter[str] = Counter()
    for instruction, events in report.events_by_instruction.items():
        causes.update(stalls_of(report, instruction, events))
    return dict(causes.most_common())


def stalls_of(report: Report, instruction: Instruction | None, events: Events) -> Counter[str]:
    """A trap retires nothing, so its first cycle is lost too."""
    lost = Counter(report.pricing.cycles_by_cause(instruction, events))
    if not events.traps:
        return lost
    return lost + Counter(trap=events.traps - events.interrupts, interrupt=events.interrupts)


def cycle_slices(report: Report) -> list[Slice]:
    slices = [Slice("work", "Instructions", "one cycle each", report.instructions)]
    conditions = {stall.cause: stall.when for stall in report.pricing.timing.stalls}
    for cause, cycles in stalls(report).items():
        other = f"Long {cause} instructions", "they hold the execute stage"
        if cause in conditions:
            other = f"{cause} stalls", f"when {conditions[cause]}"
        slices.append(Slice(cause, *_CAUSES.get(cause, other), cycles))
    return slices


def energy_slices(report: Report) -> list[Slice]:
    memory = report.memory_split
    parts = report.energy_split._asdict() | {"fetch": memory["fetch"], "memory": memory["data"]}
    return [Slice(part, *words, parts[part]) for part, words in _PARTS.items() if parts[part]]


def by_unit(report: Report) -> dict[str, Cost]:
    """What the instructions that each unit carries out cost in all."""
    parts = defaultdict(list)
    for mnemonic, cost in report.by_instruction.items():
        kind = "system" if mnemonic == NOT_AN_INSTRUCTION else report.isa[mnemonic].cost
        parts[_UNITS[kind]].append(cost)
    totals = {unit: total_of(costs) for unit, costs in parts.items()}
    return dict(sorted(totals.items(), key=lambda row: -row[1].cycles))
