"""Which handlers the interpreter has, in the order of its tables.

A handler knows the size of its instruction, so that finding the next slot takes no load. So an
instruction that can be compressed has two.
"""

from itertools import product
from typing import NamedTuple

from rvhd.isa import Instruction, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.simulator import layout
from rvhd.system.timing import Timing

#: An instruction's mnemonic and size.
Sized = tuple[str, int]


class Variant(NamedTuple):
    """What an interpreter does besides running and counting each instruction."""

    #: It writes a record of each.
    tracing: bool = False
    #: It notes the values that the meter counts toggles in. So does a tracing one, when asked.
    metering: bool = False
    #: It also counts each for its calling context.
    tracking: bool = False
    checking: bool = False
    #: It stops at the deadline.
    timed: bool = False
    #: Fetches, loads and stores may meet wait states or a cache.
    has_waits: bool = False
    #: The timing, if it has stalls that depend on the path.
    paths: Timing | None = None


def singles(isa: InstructionSet) -> dict[Sized, int]:
    """The number of each instruction's own handler."""
    sized = [(instruction.mnemonic, BASE_SIZE) for instruction in isa]
    sized += [(i.mnemonic, SHORT_SIZE) for i in _compressible(isa) if i.mnemonic in isa.by_mnemonic]
    return {handled: number for number, handled in enumerate(sized, layout.FIRST_INSTRUCTION)}


def pairs(isa: InstructionSet) -> dict[tuple[Sized, Sized], int]:
    """The number of each pair's handler. Only `isa.alignment` decides which there are."""
    compressible = {instruction.mnemonic for instruction in _compressible(isa)}

    def sized(mnemonics: tuple[str, ...]) -> list[Sized]:
        short = [(mnemonic, SHORT_SIZE) for mnemonic in mnemonics if mnemonic in compressible]
        return [*((mnemonic, BASE_SIZE) for mnemonic in mnemonics), *short]

    every_pair = product(sized(layout.LEADING), sized(layout.FOLLOWING))
    return {pair: number for number, pair in enumerate(every_pair, layout.FIRST_PAIR)}


def _compressible(isa: InstructionSet) -> list[Instruction]:
    return list(dict.fromkeys(short.base for short in isa.compressed))
