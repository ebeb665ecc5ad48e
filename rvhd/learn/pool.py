"""Guest memory that is used again once its Python owner is gone. A machine itself never frees."""

from bisect import bisect_left
from dataclasses import dataclass
from weakref import ref

from rvhd.isa import VECTOR_ALIGNMENT
from rvhd.simulator import Machine
from rvhd.system.tally import Place


@dataclass(frozen=True, eq=False)
class Block:
    """Taken for as long as this object lives. It may hold what an earlier block left."""

    start: int
    end: int


def aligned(size: int) -> int:
    return -(-size // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT


class Pool:
    def __init__(self, machine: Machine, off_chip: bool) -> None:
        # Not `Machine.allocate`, whose arrays have bounds of their own under `--check`.
        self._memory = machine.memory
        self._place = Place.OFF_CHIP if off_chip else Place.MAIN
        #: The start and end of each free stretch, in order. No two touch.
        self._gaps: list[tuple[int, int]] = []
        #: Where the machine's latest allocation for this pool ended.
        self._end = 0
        self._taken: dict[ref[Block], tuple[int, int]] = {}
        #: A block can die at any moment, even inside `take`, so its gap waits here.
        self._dropped: list[ref[Block]] = []

    def take(self, size: int) -> Block:
        """The first gap that fits, or else room at the end."""
        size = aligned(max(size, 1))
        while self._dropped:
            self._free(*self._taken.pop(self._dropped.pop()))
        while (index := self._first_fit(size)) is None:
            self._grow(size)
        start, end = self._gaps[index]
        if end - start > size:
            self._gaps[index] = start + size, end
        else:
            del self._gaps[index]
        block = Block(start, start + size)
        self._taken[ref(block, self._dropped.append)] = start, start + size
        return block

    def _first_fit(self, size: int) -> int | None:
        return next((i for i, (start, end) in enumerate(self._gaps) if end - start >= size), None)

    def _grow(self, size: int) -> None:
        """It may take another try: others may have allocated since, or the SRAM may be full."""
        missing = size - sum(end - start for start, end in self._gaps if end == self._end)
        start = self._memory.allocate(missing, self._place)
        self._end = start + missing
        self._free(start, self._end)

    def _free(self, start: int, end: int) -> None:
        gaps = self._gaps
        index = bisect_left(gaps, (start, end))
        if index < len(gaps) and gaps[index][0] == end:
            end = gaps.pop(index)[1]
        if index and gaps[index - 1][1] == start:
            gaps[index - 1] = gaps[index - 1][0], end
        else:
            gaps.insert(index, (start, end))
