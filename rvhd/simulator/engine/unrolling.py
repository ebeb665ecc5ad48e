"""Doubles the body of a short, busy loop, so that one round's bookkeeping serves two turns.

The copy is an ordinary block without entries. Both halves keep the loop's test, so the number of
turns need not be known, or even.
"""

from collections.abc import Collection
from dataclasses import replace

from rvhd.simulator.engine.regions import Block, Profile
from rvhd.simulator.layout import MAX_REGION_SIZE

#: In instructions. A longer body has little bookkeeping beside its work.
_MAX_BODY = 12
#: A loop that usually ends sooner gains less than its second way out costs.
_MIN_TURNS = 12
#: The copy repays compiling if the loop runs one in so many of all instructions.
_RARITY = 200


def unroll_loops(blocks: Collection[Block], profile: Profile) -> list[Block]:
    """Gives the copies, to which the edges of the loops now lead."""
    if profile.tracks_calls:
        return []
    room = MAX_REGION_SIZE - sum(len(block.addresses) for block in blocks)
    loops = [block for block in blocks if _is_worth_unrolling(block, profile)]
    return [_unroll(loop) for loop in loops[: room // _MAX_BODY]]


def _is_worth_unrolling(block: Block, profile: Profile) -> bool:
    size = len(block.addresses)
    if block.flow != "branch" or block.takes_slow_path or size > _MAX_BODY:
        return False
    back, out = block.outgoing
    is_busy = block.count * size * _RARITY > profile.total
    return back.target is block and is_busy and block.count >= _MIN_TURNS * max(out.weight, 1)


def _unroll(header: Block) -> Block:
    header.count //= 2
    back, out = (replace(edge, weight=(edge.weight + 1) // 2) for edge in header.outgoing)
    copy = replace(header, incoming=[], follows_nested_call=False)
    header.outgoing = [replace(back, target=copy), out]
    copy.outgoing = [replace(back, source=copy), replace(out, source=copy)]
    return copy
