"""Wait states, flash and caches: what makes a fetch or an access take longer than one cycle.

A memory with W wait states serves a word, or a stream's line, every 1 + W cycles. A cache replaces
the oldest line of a set. The data cache writes through, and a store never brings a line in.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from rvhd.errors import RvhdError
from rvhd.program import SCRATCH
from rvhd.text import memory_size

MAX_WAIT_STATES = 255
MAX_REGIONS = 64
WORD_BYTES = 4
SHORTEST_LINE = 8
LONGEST_LINE = 256
DEFAULT_LINE = 32
MAX_WAYS = 16
LARGEST_CACHE = 1 << 20
_ADDRESS_BITS = 32
_ADDRESS_SPACE = 1 << _ADDRESS_BITS


@dataclass(frozen=True)
class Cache:
    """A cache's geometry. Its size and its line are in bytes."""

    size: int
    line: int = DEFAULT_LINE
    ways: int = 1

    def __post_init__(self) -> None:
        for name, least, most in (
            ("line", SHORTEST_LINE, LONGEST_LINE),
            ("ways", 1, MAX_WAYS),
            ("size", 2 * SHORTEST_LINE, LARGEST_CACHE),
        ):
            value = getattr(self, name)
            if type(value) is not int or value.bit_count() != 1 or not least <= value <= most:
                raise RvhdError(
                    f"a cache's {name} must be a power of two from {least} to {most:,}, not {value}"
                )
        if self.sets < 2:
            raise RvhdError(
                f"a cache needs two sets or more: with {self.line}-byte lines and ways = "
                f"{self.ways}, its size must be at least {2 * self.line * self.ways:,}"
            )

    @property
    def sets(self) -> int:
        return self.size // (self.line * self.ways)

    @property
    def line_bits(self) -> int:
        return self.line.bit_length() - 1

    @property
    def line_words(self) -> int:
        return self.line // WORD_BYTES

    @property
    def tag_bits(self) -> int:
        return _ADDRESS_BITS - (self.size // self.ways).bit_length() + 1

    def miss_cycles(self, word_wait: int) -> int:
        """The line comes a word at a time, and storing the last word takes one more cycle."""
        return self.line_words * (1 + word_wait) + 1

    def __str__(self) -> str:
        size = memory_size(self.size) if self.size >= 1024 else f"{self.size} bytes"
        ways = "direct-mapped" if self.ways == 1 else f"{self.ways} ways"
        return f"{size} ({self.line}-byte lines, {ways})"


class Region(NamedTuple):
    """Addresses with wait states of their own, for fetches and for data."""

    start: int
    size: int
    wait_states: int

    @property
    def span(self) -> range:
        return range(self.start, self.start + self.size)


class Span(NamedTuple):
    """Part of an address map. It starts where the one before it stops."""

    stop: int
    wait_states: int
    is_flash: bool


@dataclass(frozen=True)
class Hierarchy:
    """The memories' wait states and caches.

    It is false if every memory on chip answers at once, and there is neither flash nor a cache.
    """

    code_wait_states: int = 0
    data_wait_states: int = 0
    #: The wait states of the flash that holds code and constants, if there is one.
    flash: int | None = None
    regions: tuple[Region, ...] = ()
    instruction_cache: Cache | None = None
    data_cache: Cache | None = None

    def __post_init__(self) -> None:
        every = self.code_wait_states, self.data_wait_states, self.flash or 0
        for waits in (*every, *(region.wait_states for region in self.regions)):
            if type(waits) is not int or not 0 <= waits <= MAX_WAIT_STATES:
                raise RvhdError(
                    f"wait states must be a whole number from 0 to {MAX_WAIT_STATES}, not {waits}"
                )
        if len(self.regions) > MAX_REGIONS:
            raise RvhdError(f"a system may have at most {MAX_REGIONS} regions")
        for start, size, _ in self.regions:
            if (start | size) % LONGEST_LINE or not 0 <= start < start + size <= _ADDRESS_SPACE:
                raise RvhdError(
                    f"the region at {start:#x} of {size:,} bytes must start and end at multiples "
                    f"of {LONGEST_LINE}, within the 4 GiB of addresses"
                )
            if any(start < area.stop and area.start < start + size for area in SCRATCH):
                raise RvhdError(f"the region at {start:#x} covers scratch, which never waits")
        for lower, upper in pairwise(sorted(self.regions)):
            if upper.start in lower.span:
                raise RvhdError(f"the regions at {lower.start:#x} and {upper.start:#x} overlap")

    def __bool__(self) -> bool:
        return self.slows_fetch or self.slows_data or self.flash is not None

    @property
    def usual_fetch_wait(self) -> int:
        """The wait states of a fetch outside the regions."""
        return self.code_wait_states if self.flash is None else self.flash

    @property
    def longest_fetch_wait(self) -> int:
        return max([self.usual_fetch_wait, *(region.wait_states for region in self.regions)])

    @property
    def longest_fetch(self) -> int:
        """The most that an instruction can wait: for two words, after one of the wrong path."""
        cache, waits = self.instruction_cache, self.longest_fetch_wait
        return 3 * (cache.miss_cycles(waits) if cache else waits)

    @property
    def longest_data_wait(self) -> int:
        in_regions = (region.wait_states for region in self.regions)
        return max([self.data_wait_states, self.flash or 0, *in_regions])

    @cached_property
    def slows_fetch(self) -> bool:
        return bool(self.instruction_cache or self.longest_fetch_wait)

    @cached_property
    def slows_data(self) -> bool:
        return bool(self.data_cache or self.longest_data_wait)

    @cached_property
    def fetch_map(self) -> list[Span]:
        return _address_map(self.usual_fetch_wait, self._region_waits(), ())

    def data_map(self, in_flash: Iterable[range]) -> list[Span]:
        """The wait states of data by address, apart from scratch, devices and off-chip memory.

        A word or a cache's line that is only partly in flash counts as main memory.
        """
        unit = self.data_cache.line if self.data_cache else WORD_BYTES
        flash = [range((area.start + unit - 1) & -unit, area.stop & -unit) for area in in_flash]
        waits = [(area, self.flash or 0) for area in flash] + self._region_waits()
        return _address_map(self.data_wait_states, waits, flash)

    def to_json(self) -> dict[str, Any]:
        caches = {"instruction_cache": self.instruction_cache, "data_cache": self.data_cache}
        return {
            "code_wait_states": self.usual_fetch_wait,
            "data_wait_states": self.data_wait_states,
            "has_flash": self.flash is not None,
            "regions": [region._asdict() for region in self.regions],
            **{name: cache and dict(vars(cache)) for name, cache in caches.items()},
        }

    def _region_waits(self) -> list[tuple[range, int]]:
        return [(region.span, region.wait_states) for region in self.regions]


def wait_states_at(address_map: Iterable[Span], address: int) -> int:
    return next(span.wait_states for span in address_map if address < span.stop)


def _address_map(usual: int, waits: list[tuple[range, int]], flash: Sequence[range]) -> list[Span]:
    """Cut the address space into spans. Where two areas overlap, the later one applies."""
    edges = {edge for area, _ in waits if area for edge in (area.start, area.stop)}
    return [
        Span(
            stop,
            next((cycles for area, cycles in reversed(waits) if start in area), usual),
            any(start in area for area in flash),
        )
        for start, stop in pairwise(sorted({0, _ADDRESS_SPACE, *edges}))
    ]
