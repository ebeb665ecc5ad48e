"""What the engines count. Cycles, delay and energy are these counts times tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from rvhd.isa import UNIT_WIDTHS, Instruction

#: A stream site adds ceil(length / 2^k) to counter k, which gives its beats on a unit of any width.
EXTENT_COUNT = 11


class Place(IntEnum):
    """The memories that hold data."""

    MAIN = 0
    SCRATCH_0 = 1
    SCRATCH_1 = 2
    OFF_CHIP = 3


#: After its extents, a stream site has these counters, each once for every width of the unit. The
#: first two are followed by those of the other places.
LINES_READ = 0
LINES_WRITTEN = LINES_READ + len(Place)
CONFLICTS = LINES_WRITTEN + len(Place)
BURSTS = CONFLICTS + 1
#: Beats after the last line is read, while results that waited for their partners come out.
LAG = BURSTS + 1
STREAM_ROW = EXTENT_COUNT + (LAG + 1) * len(UNIT_WIDTHS)
#: A load or store counts its bursts, and then its words in each place but main memory.
WORD_BURSTS = 0
WORD_ROW = len(Place)


class Wait(IntEnum):
    """What a site counts on a system with wait states or caches. Accesses are words or lines."""

    FETCH_MISSES = 0
    #: Lost to those misses or, without an instruction cache, to wait states.
    FETCH_CYCLES = 1
    LOAD_HITS = 2
    CACHED_STORES = 3
    STORE_HITS = 4
    #: The wait states of the accesses that went to memory themselves.
    DATA_CYCLES = 5
    DATA_MISSES = 6
    MISS_CYCLES = 7
    #: Of those misses, the ones whose line did not come from main memory.
    FLASH_FILLS = 8
    OFF_CHIP_FILLS = 9
    FLASH_ACCESSES = 10


_NOT_IN_MAIN = (Wait.LOAD_HITS, Wait.DATA_MISSES, Wait.FLASH_ACCESSES)


def counter_start(counter: int) -> int:
    """The index in a stream's row of this counter for the narrowest unit."""
    return EXTENT_COUNT + counter * len(UNIT_WIDTHS)


@dataclass(slots=True)
class Events:
    """How often things happened at one instruction."""

    count: int = 0
    taken: int = 0
    crossings: int = 0
    #: Interrupts included.
    traps: int = 0
    #: Cycles beyond the first, of an instruction whose latency depends on its operands.
    latency: int = 0
    #: How often each of the core's stalls applied.
    stalls: tuple[int, ...] = ()
    #: A load's or store's `WORD_ROW`, unless it has only used main memory.
    elsewhere: tuple[int, ...] = ()
    #: A stream's `STREAM_ROW`.
    stream: tuple[int, ...] = ()
    #: What is known of its data: see `rvhd.system.toggles`.
    activity: tuple[float, ...] = ()
    interrupts: int = 0
    #: The cycles for which a `wfi` slept.
    sleep: int = 0
    #: Loads and stores that went to a device, and the cycles for which it kept them waiting.
    device_accesses: int = 0
    device_wait: int = 0
    #: What its traps took beyond the core's usual cost of one, which may be negative.
    trap_excess: int = 0
    #: A count for each `Wait`.
    waits: tuple[int, ...] = ()
    #: With C, how many fewer words were read than one an instruction: of those that ran, and of
    #: those behind a jump, if the core fetches them. The first can be negative.
    spared_fetches: tuple[int, ...] = ()

    def add(self, other: Events, times: int = 1) -> None:
        self.count += times * other.count
        self.taken += times * other.taken
        self.crossings += times * other.crossings
        if other.traps:
            self.traps += times * other.traps
            self.trap_excess += times * other.trap_excess
        self.latency += times * other.latency
        if other.interrupts or other.sleep or other.device_accesses or other.device_wait:
            self.interrupts += times * other.interrupts
            self.sleep += times * other.sleep
            self.device_accesses += times * other.device_accesses
            self.device_wait += times * other.device_wait
        if other.stalls:
            self.stalls = _added(self.stalls, other.stalls, times)
        if other.elsewhere:
            self.elsewhere = _added(self.elsewhere, other.elsewhere, times)
        if other.waits:
            self.waits = _added(self.waits, other.waits, times)
        if other.stream:
            self.stream = _added(self.stream, other.stream, times)
        if other.spared_fetches:
            self.spared_fetches = _added(self.spared_fetches, other.spared_fetches, times)
        if other.activity:
            self.activity = _added(self.activity, other.activity, times)

    def lines(self, element_width: int, lanes: int) -> int:
        """How many lines of the unit's width the vectors with such elements spanned."""
        return self.stream[(lanes // element_width).bit_length() - 1] if self.stream else 0

    def words(self, place: Place, each: int = 1) -> int:
        """The accesses to one memory of a load or store that makes `each`, or more in crossing."""
        if place == Place.MAIN:
            others = sum(self.elsewhere[Place.SCRATCH_0 :]) + self.device_accesses
            if self.waits:
                others += sum(self.waits[wait] for wait in _NOT_IN_MAIN)
            return self.count * each + self.crossings - others
        return self.elsewhere[place] if self.elsewhere else 0

    def waited(self, wait: Wait) -> int:
        return self.waits[wait] if self.waits else 0

    def lines_read(self, place: Place, lanes: int) -> int:
        return self.stream_counter(LINES_READ + place, lanes)

    def lines_written(self, place: Place, lanes: int) -> int:
        return self.stream_counter(LINES_WRITTEN + place, lanes)

    def stream_counter(self, counter: int, lanes: int) -> int:
        return self.stream[counter_start(counter) + UNIT_WIDTHS.index(lanes)] if self.stream else 0


def _added(row: tuple[Any, ...], other: tuple[Any, ...], times: int) -> tuple[Any, ...]:
    if not other or (not row and times == 1):
        return row or other
    return tuple([mine + times * theirs for mine, theirs in zip_longest(row, other, fillvalue=0)])


def merged(group: Sequence[Events]) -> Events:
    """Sum the events, more quickly than by adding one at a time. A single one is not copied."""
    if len(group) == 1:
        return group[0]
    columns = zip(*map(_FIELDS, group), strict=True)
    totals: list[Any] = [column_sums(c) if isinstance(c[0], tuple) else sum(c) for c in columns]
    return Events(*totals)


def column_sums(rows: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Sum each column. The rows must be equally long, or empty."""
    return tuple(map(sum, zip(*filter(None, rows), strict=True)))


_FIELDS = attrgetter(*(field.name for field in fields(Events)))

#: An address and the instruction that was there, which is None for a trap on an illegal word.
Site = tuple[int, Instruction | None]
Tally = defaultdict[Site, Events]


def new_tally() -> Tally:
    return defaultdict(Events)
