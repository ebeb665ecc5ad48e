"""What a traced run hands out: a fixed-size record for every instruction, in batches.

| Field | Holds |
|---|---|
| `cycle`, `cycles` | the cycle in which it starts, and how many it costs, stalls included |
| `pc`, `word` | its address and encoding |
| `instruction` | its index in the instruction set, or `NO_INSTRUCTION` |
| `flags` | `TAKEN`, `CROSSED` (it spans two words), `TRAPPED` (it did not retire), `HOST_CALL` |
| `stalls` | a bit for each of the core's stalls that applied, in the order of its file |
| `places` | the `Place` of a load or store, or of each of a stream's vectors: two bits each |
| `bursts` | 1 if a load or store starts a burst off chip |
| `fetch_wait` | how many of its cycles it waited for its own words, before it entered execute |
| `context` | where calls are tracked, a number for its chain of calls: odd inside a measured call |
| `rd`, `rs1`, `rs2`, `rs3` | the contents of the register operands that it reads |
| `result`, `result2` | what it writes to registers, in the order of `Effects.writes`, even to x0 |
| `address` | the address of a load or store, a jump's target, or a trap's `mtval` |
| `data` | what is loaded or stored, a stream's length, a CSR's new value, or a trap's `mcause` |

A load or store that goes to a device has the flag `DEVICE`. An interrupt is a trap of the
instruction that it displaces. `cycles` stops at 2^32 - 1, which only a `wfi` can reach.

With wait states or caches, the upper byte of `flags` tells how memory served it: three counts of
two bits, in units of `FETCH_MISSES`, `DATA_MISSES` and `HITS`, then `FLASH` and `CACHED_STORE`.

A host call has a0 afterwards in `result`. In `data`, `mret` has `mstatus`, and a taken jump has the
four bytes after it, which a pipeline fetches in vain. A compressed instruction has the word that it
expands to in `result2`. Fields that do not apply are zero.
"""

from __future__ import annotations

import struct
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from rvhd.native import Field
from rvhd.system.tally import Place

if TYPE_CHECKING:
    from numpy.typing import NDArray

TAKEN = 1
TRAPPED = 2
HOST_CALL = 4
CROSSED = 8
#: An `sc.w` that has not stored.
REFUSED = 16
DEVICE = 64
FETCH_MISSES = 1 << 8
DATA_MISSES = 1 << 10
HITS = 1 << 12
FLASH = 1 << 14
CACHED_STORE = 1 << 15
NO_INSTRUCTION = 0xFFFF
PLACE_BITS = 2

_BYTES = {
    "cycle": 8,
    **dict.fromkeys(("cycles", "pc", "word"), 4),
    **dict.fromkeys(("instruction", "flags"), 2),
    **dict.fromkeys(("rd", "rs1", "rs2", "rs3", "result", "result2", "address", "data"), 4),
    "stalls": 2,
    "context": 2,
    "places": 1,
    "bursts": 1,
    "fetch_wait": 2,
}
SIZE = sum(_BYTES.values())
FIELDS = {
    name: Field(end - size, f"i{8 * size}")
    for (name, size), end in zip(_BYTES.items(), accumulate(_BYTES.values()), strict=True)
}
FIELDS["expanded"] = FIELDS["result2"]
DTYPE = [(name, f"<u{size}") for name, size in _BYTES.items()]
_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_PACKED = struct.Struct("<" + "".join(_CODES[size] for size in _BYTES.values()))


class Batch(NamedTuple):
    """Consecutive records. A batch ends after an instruction at which the host changed anything."""

    records: NDArray[Any]
    #: For each stream that wrote memory, by the index of its record: the bytes it left there.
    written: dict[int, bytes]
    #: What the host changed after the last record: registers by number, and memory by address.
    host_registers: dict[int, int]
    host_memory: list[tuple[int, bytes]]


def placement(places: int, count: int) -> list[Place]:
    """Unpacks the field `places`."""
    return [Place((places >> PLACE_BITS * index) % len(Place)) for index in range(count)]


def pack(**fields: int) -> bytes:
    return _PACKED.pack(*(fields.get(name, 0) for name in _BYTES))
