"""Guest memory that is used again once its Python owner is gone. A machine itself never frees."""

from dataclasses import dataclass
from weakref import WeakSet

from rvhd.isa import VECTOR_ALIGNMENT
from rvhd.simulator import Machine


@dataclass(frozen=True, eq=False)
class Block:
    """Taken for as long as this object lives. It may hold what an earlier block left."""

    start: int
    end: int


def aligned(size: int) -> int:
    return -(-size // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT


class Pool:
    def __init__(self, machine: Machine, off_chip: bool) -> None:
        self._machine = machine
        self._off_chip = off_chip
        self._start = self._end = 0
        self._taken: WeakSet[Block] = WeakSet()

    def take(self, size: int) -> Block:
        """The first gap that fits, or else room at the end."""
        size, start = aligned(max(size, 1)), self._start
        for block in sorted(self._taken, key=lambda block: block.start):
            if block.start - start >= size:
                break
            start = block.end
        if (missing := start + size - self._end) > 0:
            more = self._machine.allocate(missing, self._off_chip)
            if more != self._end:  # someone else has allocated since, so the pool starts anew
                if size > missing:
                    rest = self._machine.allocate(size - missing, self._off_chip)
                    if rest != more + missing:  # the SRAM had room for only one of the parts
                        more = self._machine.allocate(size, self._off_chip)
                self._start = start = more
                self._taken.clear()
            self._end = start + size
        block = Block(start, start + size)
        self._taken.add(block)
        return block
