"""Recovers from one trace record what it would count on a system with wait states or caches."""

from typing import Protocol

from rvhd.costs.pricing import Pricing
from rvhd.isa import Instruction
from rvhd.isa.behaviour import Access
from rvhd.simulator import records
from rvhd.system.tally import Events, Place, Wait


class Record(Protocol):
    @property
    def flags(self) -> int: ...
    @property
    def cycles(self) -> int: ...
    @property
    def places(self) -> int: ...
    @property
    def fetch_wait(self) -> int: ...


def add_waits(
    events: Events, instruction: Instruction | None, record: Record, pricing: Pricing
) -> None:
    """`events` has all else. The record does not tell its data's cycles, but they are the rest."""
    counts = dict.fromkeys(Wait, 0)
    counts[Wait.FETCH_MISSES] = _count(record, records.FETCH_MISSES)
    counts[Wait.FETCH_CYCLES] = record.fetch_wait
    effects = instruction.effects if instruction and not record.flags & records.DEVICE else None
    if effects and (effects.access or effects.stream):
        if effects.access:
            _count_words(counts, events, effects.access, record)
        elif effects.stream and record.flags & records.FLASH:  # one source, or which is unknown
            lines = events.lines_read(Place.MAIN, pricing.lanes)
            counts[Wait.FLASH_ACCESSES] = lines // len(effects.stream.sources)
        events.waits = tuple(counts.values())
        left = record.cycles - pricing.cycles(instruction, events)
        if counts[Wait.DATA_MISSES]:  # only an atomic instruction has a store as well
            usual = pricing.timing.hierarchy.data_wait_states if record.places == Place.MAIN else 0
            storing = counts[Wait.CACHED_STORES] * max(usual, 1)
            counts[Wait.MISS_CYCLES], left = left - storing, storing
        counts[Wait.DATA_CYCLES] = left
    events.waits = tuple(counts.values())


def _count_words(counts: dict[Wait, int], events: Events, access: Access, record: Record) -> None:
    hits, misses = _count(record, records.HITS), _count(record, records.DATA_MISSES)
    stores = 1 + events.crossings if record.flags & records.CACHED_STORE else 0
    counts[Wait.CACHED_STORES], counts[Wait.STORE_HITS] = stores, min(hits, stores)
    counts[Wait.LOAD_HITS], counts[Wait.DATA_MISSES] = max(hits - stores, 0), misses
    direct = access.words + events.crossings - counts[Wait.LOAD_HITS] - misses
    if record.flags & records.FLASH:
        counts[Wait.FLASH_FILLS], counts[Wait.FLASH_ACCESSES] = misses, direct
    elif record.places == Place.OFF_CHIP:
        counts[Wait.OFF_CHIP_FILLS] = misses
    if events.elsewhere:
        row = list(events.elsewhere)
        row[record.places] = direct
        events.elsewhere = tuple(row)


def _count(record: Record, unit: int) -> int:
    return record.flags // unit % 4
