"""Recovers from one trace record what it would count on a system with wait states or caches."""

from typing import NamedTuple

from rvhd.costs.pricing import Pricing
from rvhd.isa import Instruction
from rvhd.isa.behaviour import Access
from rvhd.simulator import records
from rvhd.system.tally import Events, Place, Wait


class LineKey(NamedTuple):
    """The fields of a record that decide its events and its template."""

    pc: int
    word: int
    flags: int
    cycles: int
    data: int
    stalls: int
    places: int
    bursts: int
    fetch_wait: int


def add_waits(
    events: Events, instruction: Instruction | None, record: LineKey, pricing: Pricing
) -> None:
    """Complete `events`. The record lacks its data's cycles, so they are whatever is left over."""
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
            counts[Wait.MISS_CYCLES] = left - storing
            left = storing
        counts[Wait.DATA_CYCLES] = left
    events.waits = tuple(counts.values())


def _count_words(counts: dict[Wait, int], events: Events, access: Access, record: LineKey) -> None:
    hits, misses = _count(record, records.HITS), _count(record, records.DATA_MISSES)
    stores = 1 + events.crossings if record.flags & records.CACHED_STORE else 0
    counts[Wait.CACHED_STORES] = stores
    counts[Wait.STORE_HITS] = min(hits, stores)
    counts[Wait.LOAD_HITS] = max(hits - stores, 0)
    counts[Wait.DATA_MISSES] = misses
    direct = access.words + events.crossings - counts[Wait.LOAD_HITS] - misses
    if record.flags & records.FLASH:
        counts[Wait.FLASH_FILLS] = misses
        counts[Wait.FLASH_ACCESSES] = direct
    elif record.places == Place.OFF_CHIP:
        counts[Wait.OFF_CHIP_FILLS] = misses
    if events.elsewhere:
        row = list(events.elsewhere)
        row[record.places] = direct
        events.elsewhere = tuple(row)


def _count(record: LineKey, unit: int) -> int:
    """One of the two-bit counts in the flags."""
    return record.flags // unit % 4
