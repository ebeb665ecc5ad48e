"""Copies small callees into the flow graph of a region that calls them often.

The call becomes a jump, and each return an edge that is taken if it leads to the expected address.
The copy has no entries: whatever leaves it goes on in the callee's own translation, or in the
interpreter. A call through a pointer is inlined while it has only ever had one target.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from rvhd.flow import direct_target, flow_of
from rvhd.isa import Decoded
from rvhd.simulator.engine.regions import Block, Edge, Profile
from rvhd.simulator.layout import MAX_REGION_SIZE

#: The size of the largest callee that is inlined. Only instructions that have run count.
_MAX_CALLEE = 160
#: The most instructions that inlining may add to one region.
_MAX_GROWTH = 500
#: A callee of n instructions is worth copying if it is called n times in this many instructions.
_RARITY = 50_000
_MAX_DEPTH = 3


class _Callee(NamedTuple):
    entry: int
    #: In order: all that has run between its entry and its returns, tail calls included.
    addresses: list[int]


class Inliner:
    def __init__(
        self, profile: Profile, code: Mapping[int, Decoded], calls: Mapping[int, list[int]]
    ) -> None:
        """`calls` has the targets of each call."""
        self._counts = profile.counts
        self._code = code
        self._total = profile.total
        #: By the address of the call.
        self._callees: dict[int, _Callee] = {}
        for pc, targets in calls.items():
            limit = self._size_limit(self._counts[pc][0])
            if len(targets) == 1 and (addresses := self._reached_from(targets[0], limit)):
                self._callees[pc] = _Callee(targets[0], addresses)

    def callees_in(self, addresses: list[int]) -> list[list[int]]:
        """The addresses of each callee that this code could inline, at any depth."""
        found = []
        for _ in range(_MAX_DEPTH):
            callees = [self._callees[pc].addresses for pc in self._callees.keys() & addresses]
            found += callees
            addresses = [pc for callee in callees for pc in callee]
        return found

    def inline_calls(
        self, own: Collection[Block], graph_of: Callable[[list[int]], dict[int, Block]]
    ) -> list[Block]:
        """Gives the copied blocks, to which the edges of the others now lead."""
        room = min(_MAX_GROWTH, MAX_REGION_SIZE - sum(len(block.addresses) for block in own))
        depths = {block: 1 for block in own if self._can_inline(block)}
        #: For each copy, the region's own block to which it finally returns.
        returns_to: dict[Block, Block | None] = {}
        while depths:
            site = max(depths, key=lambda site: site.count / len(self._callee(site).addresses))
            depth, callee = depths.pop(site), self._callee(site)
            if len(callee.addresses) > min(room, self._size_limit(site.count)):
                continue
            room -= len(callee.addresses)
            blocks = graph_of(callee.addresses)
            outermost = returns_to.get(site, site.outgoing[0].target)
            returns_to |= dict.fromkeys(blocks.values(), outermost)
            _splice(site, blocks[callee.entry], blocks.values())
            if depth < _MAX_DEPTH:
                depths |= {block: depth + 1 for block in blocks.values() if self._can_inline(block)}
        for copy, resumption in returns_to.items():
            if resumption and copy.flow == "call":
                resumption.follows_nested_call = True
        return list(returns_to)

    def _callee(self, site: Block) -> _Callee:
        return self._callees[site.addresses[-1]]

    def _can_inline(self, block: Block) -> bool:
        return block.addresses[-1] in self._callees and block.outgoing[0].target is not None

    def _size_limit(self, calls: int) -> int:
        return min(_MAX_CALLEE, calls * _RARITY // (self._total + 1))

    def _reached_from(self, entry: int, limit: int) -> list[int] | None:
        """The addresses of a callee that can be inlined.

        It cannot be if it is too large, has never returned, or has an indirect jump or an
        instruction that only the interpreter runs.
        """
        reached: set[int] = set()
        waiting = [entry]
        while waiting:
            pc = waiting.pop()
            if pc in reached or pc not in self._counts:
                continue
            decoded = self._code.get(pc)
            if decoded is None or len(reached) == limit:
                return None
            flow = flow_of(decoded)
            if flow == "indirect":
                return None
            reached.add(pc)
            if flow in ("next", "branch", "call"):
                waiting.append(pc + decoded.size)
            if flow in ("branch", "jump") and (target := direct_target(decoded, pc)) is not None:
                waiting.append(target)
        has_returned = any(flow_of(self._code[pc]) == "return" for pc in reached)
        return sorted(reached) if has_returned else None


def _splice(site: Block, entry: Block, copy: Collection[Block]) -> None:
    """Join a callee's copy to its call, and scale its profile to this call's share of the runs."""
    (back,) = site.outgoing
    rounds = sum(edge.weight for block in copy for edge in block.outgoing if edge.target is entry)
    share = site.count / max(entry.count - rounds, site.count, 1)
    for block in copy:
        block.count = round(block.count * share)
        for edge in block.outgoing:
            edge.weight = max(round(edge.weight * share), min(edge.weight, 1))
        if block.flow == "return":
            expected = Edge(block, back.target, back.address, max(block.count, 1), taken=True)
            block.outgoing = [expected, Edge(block, None, None, 0, taken=True)]
    site.flow = "jump"
    site.outgoing = [Edge(site, entry, entry.start, back.weight, taken=True)]
