"""What the engines count. Cycles, delay and energy are these counts times tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from rvhd.isa import Instruction

#: A stream site adds ceil(length / 2^k) to counter k, which gives its beats at any lane width.
EXTENT_COUNT = 11


@dataclass(slots=True)
class Events:
    count: int = 0
    taken: int = 0
    crossings: int = 0
    #: Scalar accesses to off-chip memory.
    off_chip: int = 0
    traps: int = 0
    #: Cycles beyond the first, of an instruction whose latency depends on its operands.
    latency: int = 0
    #: How often each of the core's stalls applied.
    stalls: tuple[int, ...] = ()
    #: A stream's row of `layout.EXTENTS`.
    stream: tuple[int, ...] = ()
    #: What is known of its data: see `rvhd.system.toggles`.
    activity: tuple[float, ...] = ()

    def add(self, other: Events, times: int = 1) -> None:
        self.count += times * other.count
        self.taken += times * other.taken
        self.crossings += times * other.crossings
        self.off_chip += times * other.off_chip
        self.traps += times * other.traps
        self.latency += times * other.latency
        self.stalls = _added(self.stalls, other.stalls, times)
        self.stream = _added(self.stream, other.stream, times)
        self.activity = _added(self.activity, other.activity, times)

    def lines(self, element_width: int, lanes: int) -> int:
        """How many lane-wide lines the streams' vectors of that element width spanned."""
        return self.stream[(lanes // element_width).bit_length() - 1] if self.stream else 0

    def off_chip_bytes(self, vector_index: int) -> int:
        """Of the streams' vector at that index in `Stream.vectors`."""
        return self.stream[EXTENT_COUNT + vector_index] if self.stream else 0


def _added(row: tuple[Any, ...], other: tuple[Any, ...], times: int) -> tuple[Any, ...]:
    if not other or (not row and times == 1):
        return row or other
    return tuple([mine + times * theirs for mine, theirs in zip_longest(row, other, fillvalue=0)])


def merged(group: Sequence[Events]) -> Events:
    """Their sum, which may be the only one of them. Quicker than adding one by one."""
    if len(group) == 1:
        return group[0]
    *counts, stalls, streams, activities = zip(*map(_FIELDS, group), strict=True)
    total = Events(*map(sum, counts))  # type: ignore[arg-type]
    total.stalls = column_sums(stalls)
    total.stream, total.activity = column_sums(streams), column_sums(activities)
    return total


def column_sums(rows: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Rows are equally long, or empty."""
    return tuple(map(sum, zip(*filter(None, rows), strict=True)))


_FIELDS = attrgetter(*(field.name for field in fields(Events)))

#: An address and the instruction that stood there; None for a trap on something that is not one.
Site = tuple[int, Instruction | None]
Tally = defaultdict[Site, Events]


def new_tally() -> Tally:
    return defaultdict(Events)


def summed(tallies: Iterable[Tally]) -> Tally:
    total = new_tally()
    for tally in tallies:
        for site, events in tally.items():
            total[site].add(events)
    return total
