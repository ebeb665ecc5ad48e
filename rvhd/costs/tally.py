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
    #: Loads whose result the next instruction reads.
    stalls: int = 0
    crossings: int = 0
    #: Scalar accesses to off-chip memory.
    off_chip: int = 0
    traps: int = 0
    #: A stream's row of `layout.EXTENTS`.
    stream: tuple[int, ...] = ()
    #: What is known of its data: see `energy.toggles`.
    activity: tuple[float, ...] = ()

    def add(self, other: Events, times: int = 1) -> None:
        self.count += times * other.count
        self.taken += times * other.taken
        self.stalls += times * other.stalls
        self.crossings += times * other.crossings
        self.off_chip += times * other.off_chip
        self.traps += times * other.traps
        if other.stream:
            pairs = zip_longest(self.stream, other.stream, fillvalue=0)
            self.stream = tuple(mine + times * theirs for mine, theirs in pairs)
        if other.activity and times == 1 and not self.activity:
            self.activity = other.activity
        elif other.activity:
            both = zip_longest(self.activity, other.activity, fillvalue=0.0)
            self.activity = tuple([mine + times * theirs for mine, theirs in both])

    def lines(self, element_width: int, lanes: int) -> int:
        """How many lane-wide lines the streams' vectors of that element width spanned."""
        return self.stream[(lanes // element_width).bit_length() - 1] if self.stream else 0

    def off_chip_bytes(self, vector_index: int) -> int:
        """Of the streams' vector at that index in `Stream.vectors`."""
        return self.stream[EXTENT_COUNT + vector_index] if self.stream else 0


def merged(group: Sequence[Events]) -> Events:
    """Their sum, which may be the only one of them. Quicker than adding one by one."""
    if len(group) == 1:
        return group[0]
    *counts, streams, activities = zip(*map(_FIELDS, group), strict=True)
    total = Events(*map(sum, counts))  # type: ignore[arg-type]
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
