"""Finds branches that only choose between two short calculations.

RV32IM has no conditional move, so compilers branch for these, and on data the host mispredicts
such branches. The translator computes both arms and selects.
"""

from itertools import product
from typing import NamedTuple

from rvhd.flow import shape_of, written_by
from rvhd.simulator.engine.loops import Scope
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.system.timing import Timing

_MAX_INSTRUCTIONS = 7
#: Each needs both of its values in host registers.
_MAX_SELECTS = 4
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
    diamonds: dict[Block, Diamond] = {}
    if timing.hierarchy.slows_fetch:  # only the arm that runs may be fetched
        return diamonds
    for block in region.blocks:
        edges = block.outgoing
        if block.flow != "branch" or max(edge.weight for edge in edges) > _MAX_BIAS * block.count:
            continue
        for arms in product(_arms(edges[0], timing), _arms(edges[1], timing)):
            join = arms[0].edges[-1].target
            if join is None or scopes[join] is not scopes[block]:
                continue
            meet = all(arm.edges[-1].target is join and not arm.edges[-1].is_back for arm in arms)
            size = sum(len(arm.block.instructions) for arm in arms if arm.block)
            diamond = Diamond(*arms, join)
            if meet and size <= _MAX_INSTRUCTIONS and diamond.writes.bit_count() <= _MAX_SELECTS:
                diamonds[block] = diamond
    return diamonds


def _arms(edge: Edge, timing: Timing) -> list[Arm]:
    arms, block = [Arm([edge], None)], edge.target
    if block is None or len(block.incoming) != 1:
        return arms
    if block.flow in ("next", "jump") and _is_pure(block, timing):
        arms.append(Arm([edge, block.outgoing[0]], block))
    return arms


def _is_pure(block: Block, timing: Timing) -> bool:
    """It only computes registers, cheaply."""
    for instruction in (decoded.instruction for decoded in block.instructions):
        effects = instruction.effects
        if effects.access or effects.stream or effects.requirements or effects.state_writes:
            return False
        if shape_of(instruction).flow == "indirect":
            return False
        if instruction.cost not in ("alu", "mul", "jump") or timing.varies(instruction):
            return False
    return not any(charge.path for charge in block.charges)
