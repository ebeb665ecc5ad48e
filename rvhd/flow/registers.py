"""Which registers some instructions use. A set of registers is a mask, as in `Decoded`."""

from collections.abc import Iterable

from rvhd.isa import Decoded


def registers_in(mask: int) -> list[int]:
    registers = []
    mask = mask & 0xFFFFFFFE
    while mask:
        lowest = mask & -mask
        registers.append(lowest.bit_length() - 1)
        mask ^= lowest
    return registers


def written_by(instructions: Iterable[Decoded]) -> int:
    written = 0
    for decoded in instructions:
        written |= decoded.writes
    return written


def inputs_of(instructions: Iterable[Decoded]) -> int:
    """The registers that consecutive instructions read before they write them."""
    inputs = written = 0
    for decoded in instructions:
        inputs |= decoded.reads & ~written
        written |= decoded.writes
    return inputs
