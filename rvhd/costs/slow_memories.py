"""The energy, area and leakage of flash and of the caches' SRAM."""

from __future__ import annotations

import math
from typing import NamedTuple

from rvhd.system.hierarchy import WORD_BYTES, Cache, Hierarchy
from rvhd.system.sram import WORD_BITS, MacroLibrary, Sram, build_sram
from rvhd.system.tally import Events, Wait

# Flash's figures are assumed, not measured, since neither technology has a flash macro.
FLASH_PJ_PER_WORD = 80.0
FLASH_MM2_PER_KIB = 0.005
#: The area of the charge pumps and sense amplifiers.
FLASH_FIXED_MM2 = 0.1
#: Flash comes in whole sectors.
FLASH_SECTOR = 4 << 10


class Flash(NamedTuple):
    size: int

    @classmethod
    def holding(cls, size: int) -> Flash:
        return cls(max(math.ceil(size / FLASH_SECTOR), 1) * FLASH_SECTOR)

    @property
    def area_mm2(self) -> float:
        return FLASH_FIXED_MM2 + FLASH_MM2_PER_KIB * self.size / 1024


class CacheSrams:
    """Each way has an SRAM of tags and one of words. A read looks at every way at once."""

    def __init__(self, cache: Cache, library: MacroLibrary) -> None:
        tag_bits = math.ceil((cache.tag_bits + 1) / 8) * 8  # whole bytes, with a valid bit
        tags = build_sram(library, cache.sets * tag_bits // 8, _narrowest(library, tag_bits))
        words = build_sram(library, cache.size // cache.ways, WORD_BITS)
        self.srams: list[Sram] = [tags, words] * cache.ways
        self.line_words = cache.line // WORD_BYTES
        self.look_up_pj = cache.ways * tags.access_pj(tag_bits, writes=False)
        self.read_pj = self.look_up_pj + cache.ways * words.access_pj(WORD_BITS, writes=False)
        self.write_pj = words.access_pj(WORD_BITS, writes=True)
        #: Storing a line, without reading it from its memory.
        self.fill_pj = self.line_words * self.write_pj + tags.access_pj(tag_bits, writes=True)


def _narrowest(library: MacroLibrary, bits: int) -> int:
    """The least width from `bits` up that macros side by side can have."""
    return min(math.ceil(bits / macro.bits) * macro.bits for macro in library.macros)


def waiting_events(events: Events, hierarchy: Hierarchy) -> dict[str, float]:
    """What wait states and caches make the logic do, by the names of a cost table's events."""
    fetch_cycles = events.waited(Wait.FETCH_CYCLES)
    late_words = fetch_cycles / max(hierarchy.usual_fetch_wait, 1)  # only the cycles are counted
    if cache := hierarchy.instruction_cache:
        late_words = events.waited(Wait.FETCH_MISSES) * cache.line_words
    data_line = hierarchy.data_cache.line_words if hierarchy.data_cache else 0
    return {
        "wait": fetch_cycles + events.waited(Wait.MISS_CYCLES) + events.waited(Wait.DATA_CYCLES),
        "late_fetch": late_words,
        "data_fill": events.waited(Wait.DATA_MISSES) * data_line,
    }
