"""Finds branches that only choose between two short calculations.

RV32IM has no conditional move, so compilers branch for these, and on data the host mispredicts
such branches. The translator computes both arms and selects.
"""

from typing import NamedTuple

from rvhd.flow import written_by
from rvhd.simulator.engine.loops import Scope
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.system.timing import Timing

_MAX_INSTRUCTIONS = 7
#: A branch that goes the same way more often than this predicts well enough.
_MAX_BIAS = 0.92


class Arm(NamedTuple):
    """One way from the branch to where the ways meet: a single edge, or two around a block."""

    edges: list[Edge]
    block: Block | None


class Diamond(NamedTuple):
    taken: Arm
    not_taken: Arm
    join: Block

    @property
    def writes(self) -> int:
        """The registers that either arm writes, as a mask."""
        blocks = [arm.block for arm in (self.taken, self.not_taken) if arm.block]
        return written_by(decoded for block in blocks for decoded in block.instructions)


def find_diamonds(
    region: Region, scopes: dict[Block, Scope], timing: Timing
) -> dict[Block, Diamond]:
    """By the block that branches."""
    diamonds = {}
    for block in region.blocks:
        if (
            block.flow == "branch"
            and max(e.weight for e in block.outgoing) <= _MAX_BIAS * block.count
        ):
            for taken in _arms(block.outgoing[0], timing):
                for not_taken in _arms(block.outgoing[1], timing):
                    join = taken.edges[-1].target
                    size = sum(
                        len(arm.block.instructions) for arm in (taken, not_taken) if arm.block
                    )
                    if (
                        join
                        and join is not_taken.edges[-1].target
                        and scopes[join] is scopes[block]
                        and not (taken.edges[-1].is_back or not_taken.edges[-1].is_back)
                        and size <= _MAX_INSTRUCTIONS
                    ):
                        diamonds[block] = Diamond(taken, not_taken, join)
    return diamonds


def _arms(edge: Edge, timing: Timing) -> list[Arm]:
    arms, block = [Arm([edge], None)], edge.target
    if (
        block
        and len(block.incoming) == 1
        and block.flow in ("next", "jump")
        and _is_pure(block, timing)
    ):
        arms.append(Arm([edge, block.outgoing[0]], block))
    return arms


def _is_pure(block: Block, timing: Timing) -> bool:
    """It only computes registers, cheaply."""
    for decoded in block.instructions:
        effects = decoded.instruction.effects
        if effects.access or effects.stream or effects.requirements or effects.state_writes:
            return False
        if decoded.instruction.cost not in ("alu", "mul", "jump") or timing.varies(
            decoded.instruction
        ):
            return False
    return True
