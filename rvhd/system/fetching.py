"""Code memory is read a word at a time, so compressed code takes fewer reads than instructions.

A word is read once as execution passes through it, and is charged to the instruction that uses
its last half, or jumps out of it.
"""

from collections.abc import Callable

from rvhd.isa import Instruction
from rvhd.isa.sizes import BASE_SIZE, is_compressed, size_of, straddles
from rvhd.system.tally import Events

#: Whether an instruction lies in two words, ends within a word, and has a compressed one behind it.
FetchShape = tuple[bool, bool, bool]


def fetch_shape(pc: int, word_at: Callable[[int], int]) -> FetchShape:
    size = size_of(word_at(pc))
    return straddles(pc, size), bool((pc + size) % BASE_SIZE), is_compressed(word_at(pc + size))


def spared_fetches(
    shape: FetchShape, instruction: Instruction | None, events: Events
) -> tuple[int, int]:
    """`Events.spared_fetches`, on a system with C."""
    is_split, ends_within_word, precedes_compressed = shape
    spared = in_vain = 0
    if is_split:
        spared -= events.count + events.traps
    if ends_within_word:  # the next instruction starts in a word that has been read
        if instruction and not instruction.effects.system:  # those have it read again
            spared += events.count - events.taken
        if precedes_compressed:
            in_vain = events.taken
    return spared, in_vain
