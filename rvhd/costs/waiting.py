"""What a run, or a part of it, lost to wait states and caches."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rvhd.system.hierarchy import Hierarchy
from rvhd.system.tally import Events, Wait, column_sums
from rvhd.text import counted


class Waiting(NamedTuple):
    """Hits and misses of the data cache are those of loads, for each word."""

    fetch_misses: int = 0
    #: The cycles lost to those misses or, without an instruction cache, to wait states.
    fetch_cycles: int = 0
    data_hits: int = 0
    data_misses: int = 0
    data_miss_cycles: int = 0
    data_wait_cycles: int = 0


_COUNTERS = (
    Wait.FETCH_MISSES,
    Wait.FETCH_CYCLES,
    Wait.LOAD_HITS,
    Wait.DATA_MISSES,
    Wait.MISS_CYCLES,
    Wait.DATA_CYCLES,
)


def waiting_of(group: Iterable[Events]) -> Waiting:
    sums = column_sums(events.waits for events in group)
    return Waiting(*(sums[counter] for counter in _COUNTERS)) if sums else Waiting()


def total_waiting(parts: Iterable[Waiting]) -> Waiting:
    return Waiting(*column_sums(parts))


def headings(hierarchy: Hierarchy) -> dict[str, str]:
    """The heading of each field of `Waiting` that tables show for this system."""
    shown: dict[str, str] = {}
    if hierarchy.instruction_cache:
        shown |= {"fetch_misses": "fetch misses", "fetch_cycles": "their cycles"}
    elif hierarchy.slows_fetch:
        shown["fetch_cycles"] = "fetch wait"
    if hierarchy.data_cache:
        shown |= {"data_misses": "data misses", "data_miss_cycles": "their cycles"}
    if hierarchy.slows_data:
        shown["data_wait_cycles"] = "data wait"
    return shown


def describe_waiting(waiting: Waiting, hierarchy: Hierarchy, instructions: int) -> str:
    parts = []
    if hierarchy.instruction_cache:
        misses = _misses(waiting.fetch_misses, instructions, "instruction")
        parts.append(f"instruction cache: {misses}, {counted(waiting.fetch_cycles, 'cycle')}")
    elif hierarchy.slows_fetch:
        parts.append(f"fetches waited {counted(waiting.fetch_cycles, 'cycle')}")
    if hierarchy.data_cache:
        misses = _misses(waiting.data_misses, waiting.data_hits + waiting.data_misses, "load")
        parts.append(f"data cache: {misses}, {counted(waiting.data_miss_cycles, 'cycle')}")
    if hierarchy.slows_data:
        parts.append(f"data waited {counted(waiting.data_wait_cycles, 'cycle')}")
    return "; ".join(parts)


def _misses(misses: int, total: int, noun: str) -> str:
    share = f" ({misses / total:.2%})" if total else ""
    return f"{misses:,} {'miss' if misses == 1 else 'misses'} in {counted(total, noun)}{share}"
