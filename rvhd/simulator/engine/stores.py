"""Decides which results need not be stored in their guest registers, being overwritten in time.

Such a value stays in a host register, and each way out of the region stores it. So holding it is
free up to the first way out, and worth a host register for a little longer. A wrong guess here
costs only time.
"""

from collections.abc import Container, Mapping

from rvhd.flow import registers_in
from rvhd.simulator.engine.diamonds import Diamond
from rvhd.simulator.engine.regions import Block, Region
from rvhd.simulator.engine.windows import Window

#: The most instructions for which a value is held only for the sake of a way out.
_MAX_HOLD = 48
#: For a value that no way out will need.
_UNNEEDED = -1

#: For each register that is going to be overwritten: how far ahead the last way out before that is.
_Holds = dict[int, int]


class DelayedStores:
    def __init__(
        self,
        region: Region,
        diamonds: Mapping[Block, Diamond],
        unhoisted: Mapping[Block, Mapping[int, tuple[int, Window]]],
    ) -> None:
        #: The registers that may be unstored at the start of each block.
        self.at_start: dict[Block, _Holds] = {}
        #: For each instruction of a block: those of its results that need no store, as a mask.
        self.results: dict[Block, list[int]] = {}
        for block in reversed(region.blocks):
            if diamond := diamonds.get(block):
                selected = dict.fromkeys(registers_in(diamond.writes), _UNNEEDED)
                after = self.on_arrival(diamond.join) | selected
            else:
                after = self._after(block)
            self._plan(block, after, _first_accesses(block, unhoisted[block]))

    def on_arrival(self, block: Block) -> _Holds:
        """A loop's header takes only the registers that the loop carries."""
        return {} if block.is_header else self.at_start[block]

    def _after(self, block: Block) -> _Holds:
        """Where only one way overwrites a register, the other stores it."""
        holds: _Holds = {}
        for edge in block.usual_edges():
            if edge.target:
                for register, distance in self.on_arrival(edge.target).items():
                    holds[register] = max(distance, holds.get(register, distance))
        if len(block.outgoing) > 1:
            return {register: max(distance, 0) for register, distance in holds.items()}
        return holds

    def _plan(self, block: Block, after: _Holds, exits: Container[int]) -> None:
        size = len(block.instructions)
        unneeded = {register for register, distance in after.items() if distance == _UNNEEDED}
        last_exit = {r: size + distance for r, distance in after.items() if r not in unneeded}
        results = self.results[block] = [0] * size
        for position in reversed(range(size)):
            for register in registers_in(block.instructions[position].writes):
                is_near = register in last_exit and last_exit[register] - position <= _MAX_HOLD
                if is_near or register in unneeded:
                    results[position] |= 1 << register
                unneeded.add(register)
            if position in exits:
                last_exit |= dict.fromkeys(unneeded, position)
                unneeded.clear()
        near = {r: position for r, position in last_exit.items() if position <= _MAX_HOLD}
        self.at_start[block] = near | dict.fromkeys(unneeded, _UNNEEDED)


def _first_accesses(block: Block, accesses: Mapping[int, tuple[int, Window]]) -> set[int]:
    """The positions at which a check is likely: each base's first use since it was written."""
    positions, checked = set(), 0
    for position, decoded in enumerate(block.instructions if accesses else ()):
        if position in accesses and not checked >> accesses[position][0] & 1:
            positions.add(position)
            checked |= 1 << accesses[position][0]
        checked &= ~decoded.writes
    return positions
