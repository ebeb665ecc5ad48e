"""The part of the arena that only a system with wait states or caches has.

Replacement is by age, so a hit changes nothing. That lets one byte for each line of the address
space say whether an access may go on, whatever the number of ways.
"""

import ctypes
import struct

from rvhd.native import Field
from rvhd.simulator import layout
from rvhd.system.hierarchy import LARGEST_CACHE, SHORTEST_LINE, Hierarchy
from rvhd.system.tally import Wait

_UNCACHED_LINE_BITS = 6
_ALL_ADDRESS_BITS = 32
#: The routines of `wait_helpers`, which both engines call.
HELPERS = ("fetch", "fetch_line", "serve")
_CACHE_FIELDS = (
    "line_bits",
    "set_mask",
    "ways",  # zero without the cache
)


class WaitControl(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *(f"fetch_{name}" for name in _CACHE_FIELDS),
            *(f"data_{name}" for name in _CACHE_FIELDS),
            "caches_main",  # the data cache also serves main memory without wait states
            "usual_data_wait",
            "store_cycles",  # what a store to a USUAL line adds
            "looks_up",  # 1 with a data cache
            "prefetch",
            "stages",
            "bubbles",  # the core's stalls that leave a bubble, as a mask
            "held_word",  # without an instruction cache: the latest word fetched, or REDIRECTED
            # The next seven are for `prefetch_code`.
            "arrival",  # the first cycle in which the latest word that was fetched can start
            "next_word",  # the first that has not been fetched, and the first still in the queue
            "oldest_word",
            "previous",  # the latest instruction: its facts, and the address after it
            "following",
            "started",  # the cycles in which it started, and in which it could jump
            "decided",
            "overlap",  # 1 if the previous instruction left a bubble, which hides a cycle
            "fetch_wait",  # these two are for the next trace record
            "served",
            *HELPERS,  # their host addresses
        )
    )


def line_bits(hierarchy: Hierarchy, side: str) -> int:
    """Each byte of LINES covers 2^bits addresses. Without a cache, only speed depends on that."""
    if side == "data":
        return hierarchy.data_cache.line_bits if hierarchy.data_cache else _UNCACHED_LINE_BITS
    cache = hierarchy.instruction_cache
    return cache.line_bits if cache else _ALL_ADDRESS_BITS


def field(name: str) -> Field:
    return Field(layout.WAIT_CONTROL + getattr(WaitControl, name).offset, "i64")


#: `held_word` after a jump.
REDIRECTED = -2
#: The facts in `previous`. A load chases a pointer if it overwrites its own base register.
BRANCHES = 1
JUMPS = 2
ACCESSES = 4
CHASES = 8
BUBBLE = 16
#: Bits of a line's byte. Zero leads to the helper, which learns the first and the last: the line
#: is in memory that never waits, or in main memory with its usual wait states.
FREE = 1
CACHED = 2
USUAL = 4
#: A set has the way that is replaced next, and then each way's line number plus one.
ENTRY_SIZE = 4
#: Each `Wait` has a column, with a counter for each slot. Large programs miss all the time, and
#: then walk along a few dense columns, which the host's own caches can follow.
COUNTER_SIZE = 8
SLOTS_SCALE = layout.Slot.SIZE // COUNTER_SIZE
COLUMN_SIZE = layout.SLOTS_SIZE // SLOTS_SCALE

#: An entry of an address map is a `Span`.
SPAN = struct.Struct("=3q")
SPAN_STOP = Field(0, "i64")
SPAN_WAIT_STATES = Field(8, "i64")
SPAN_IS_FLASH = Field(16, "i64")

#: Room for two spans for each section that an ELF file can have.
_MAP_SIZE = 4 << 20
_SETS_SIZE = 2 * ENTRY_SIZE * LARGEST_CACHE // SHORTEST_LINE
LINES_SIZE = (1 << 32) // SHORTEST_LINE + layout.PAGE_SIZE

MAPS = {"fetch": layout.WATCHES - _MAP_SIZE, "data": layout.WATCHES - 2 * _MAP_SIZE}
#: For the words ahead, by their numbers' low bits: the cycle from which the queue has room.
ROOMS = MAPS["data"] - layout.PAGE_SIZE
ROOM_COUNT = 128
SETS = {"fetch": ROOMS - _SETS_SIZE, "data": ROOMS - 2 * _SETS_SIZE}
LINES = {"fetch": SETS["data"] - LINES_SIZE, "data": SETS["data"] - 2 * LINES_SIZE}
ROWS_SIZE = len(Wait) * COLUMN_SIZE
#: The first slot never runs, so its row takes the counts of a fetch that Python asks for.
ROWS = LINES["data"] - ROWS_SIZE
LOWEST = ROWS
