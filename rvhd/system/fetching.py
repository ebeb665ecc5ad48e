"""Code memory is read a word at a time, so compressed code takes fewer reads than instructions.

A word is read once as execution passes through it, and is charged to the instruction that uses
its last half, or jumps out of it.
"""

from collections.abc import Callable

from rvhd.isa import Instruction
from rvhd.isa.sizes import BASE_SIZE, is_compressed, size_of, straddles
from rvhd.system.tally import Events


def spared_fetches(
    pc: int, instruction: Instruction | None, events: Events, word_at: Callable[[int], int]
) -> tuple[int, int]:
    """`Events.spared_fetches`, on a system with C."""
    size = size_of(word_at(pc))
    spared = in_vain = 0
    if straddles(pc, size):
        spared -= events.count + events.traps
    if (pc + size) % BASE_SIZE:  # the next instruction starts in a word that has been read
        if instruction and not instruction.effects.system:  # those have it read again
            spared += events.count - events.taken
        if events.taken and is_compressed(word_at(pc + size)):
            in_vain = events.taken
    return spared, in_vain
