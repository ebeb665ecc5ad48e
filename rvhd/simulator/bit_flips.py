"""Seeded errors in simulated memory: each bit of a range flips by itself, with one probability.

A seed gives every bit a uniform number, and the bit flips where that is below the rate. So with
one seed, a higher rate flips the same bits and more. Flipping costs no cycles and no energy.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.program import Program
from rvhd.simulator.machine import Machine

MAX_BYTES = 1 << 28
_BITS_AT_ONCE = 1 << 18

Seed = int | Sequence[int]


def error_mask(bits: int, rate: float, seed: Seed = 0) -> NDArray[np.uint8]:
    """Bytes whose first `bits` bits, lowest first, are each set with the probability `rate`."""
    if not 0 <= rate <= 1:
        raise RvhdError(f"a bit error rate must be from 0 to 1, not {rate}")
    random = np.random.default_rng([int(word) % 2**64 for word in np.array(seed, object).flat])
    mask = np.empty(-(-bits // 8), np.uint8)
    for start in range(0, bits, _BITS_AT_ONCE):
        flips = random.random(min(_BITS_AT_ONCE, bits - start)) < rate
        mask[start // 8 : (start + _BITS_AT_ONCE) // 8] = np.packbits(flips, bitorder="little")
    return mask


def flip_bits(
    machine: Machine, where: str | int, rate: float, seed: Seed = 0, *, bits: int | None = None
) -> int:
    """Flip bits of a symbol, or of the first `bits` bits at a symbol or address; say how many."""
    if bits is None:
        if not isinstance(where, str):
            raise RvhdError("an address has no size; say how many bits may flip")
        bits = 8 * symbol_size(machine.program, where)
    if not 0 <= bits <= 8 * MAX_BYTES:
        raise RvhdError(
            f"from 0 to {MAX_BYTES >> 20} MiB can be flipped at once, not {bits:,} bits"
        )
    address = machine.address_of(where)
    before = machine.read(address, np.uint8, -(-bits // 8))
    mask = error_mask(bits, rate, seed)
    machine.write(address, before ^ mask)
    return int.from_bytes(mask.tobytes()).bit_count()


def symbol_size(program: Program, name: str) -> int:
    """In bytes. A label without `.size` reaches to the next label, or to the end of its segment."""
    symbol = program.symbol(name)
    if symbol.size:
        return symbol.size
    start = symbol.address
    ends = [s.address + s.size for s in program.segments if 0 <= start - s.address < s.size]
    if symbol.kind == "constant" or not ends:
        raise RvhdError(f"'{name}' in {program.name} names no bytes of memory")
    ends += [s.address for s in program.symbols if s.kind != "constant" and s.address > start]
    return min(ends) - start
