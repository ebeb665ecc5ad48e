"""Cuts the code that has run into regions, and builds the flow graph of each.

A region is the executed code from one call target up to the next, so it is usually a function; no
symbols are needed. Code that has never run is left out, and a jump to it leaves the region.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import TypeVar

from rvhd.flow import basic_blocks, direct_target, flow_of, is_self_jump, shape_of
from rvhd.isa import Decoded, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE, size_of
from rvhd.simulator.engine.inlining import Inliner
from rvhd.simulator.engine.regions import Block, Edge, Profile, Region
from rvhd.simulator.engine.unrolling import unroll_loops
from rvhd.simulator.engine.windows import window_of
from rvhd.simulator.layout import MAX_REGION_SIZE
from rvhd.system.formulas import FEEDS
from rvhd.system.stalls import ALL_STALLS, EITHER_WAY, Charge, Surroundings
from rvhd.system.timing import Timing

_Node = TypeVar("_Node")


class CodeMap:
    def __init__(
        self, profile: Profile, word_at: Callable[[int], int], isa: InstructionSet, timing: Timing
    ) -> None:
        self._profile = profile
        # The guest runs on meanwhile, and may rewrite its code. So each word is read only once, and
        # a region is installed only if memory still holds the words that it was made from.
        self._word_at = cache(word_at)
        self._isa = isa
        self._timing = timing
        self._code: dict[int, Decoded] = {}
        #: The addresses after instructions that only the interpreter runs.
        self._resumptions: set[int] = set()
        for pc in sorted(profile.counts):
            word = self._word_at(pc)
            decoded = isa.decode(word)
            if decoded and self._is_translatable(decoded, pc):
                self._code[pc] = decoded
            else:
                self._resumptions.add(pc + size_of(word, isa.alignment))
        self._indirect: dict[int, list[int]] = defaultdict(list)
        for source, target in sorted(profile.jumps):
            self._indirect[source].append(target)

        self._roots = set(profile.cuts)
        self._leaders = profile.entries | profile.cuts
        calls: dict[int, list[int]] = {}
        self._sources: dict[int, list[int]] = defaultdict(list)
        for pc, decoded in self._code.items():
            if shape_of(decoded.instruction).flow != "next":
                targets = self._targets(pc)
                self._leaders.update(targets)
                if flow_of(decoded) == "call":
                    self._roots.update(targets)
                    calls[pc] = targets
                for target in targets:
                    self._sources[target].append(pc)
        self._inliner = Inliner(profile, self._code, {} if profile.tracks_calls else calls)

    def groups(self) -> Iterator[list[int]]:
        """The addresses of each region."""
        group: list[int] = []
        for pc in self._code:
            if pc in self._roots and group:
                yield from self._split(group)
                group = []
            group.append(pc)
        if group:
            yield from self._split(group)

    def region(self, addresses: list[int]) -> Region:
        own = self._graph(addresses)
        blocks = [*own.values(), *self._inliner.inline_calls(own.values(), self._graph)]
        blocks += unroll_loops(blocks, self._profile)
        for block in blocks:
            for edge in block.outgoing:
                if edge.target:
                    edge.target.incoming.append(edge)
        ordered, starts = _order(blocks)
        members = set(addresses)
        entries = []
        for block in ordered:
            is_own = own.get(block.start) is block
            if block in starts or (is_own and self._is_entry(block, members)):
                inflow = sum(edge.weight for edge in block.incoming)
                entries.append(Edge(None, block, block.start, max(block.count - inflow, 0)))
                block.incoming.append(entries[-1])
        code = {pc: self._code[pc].word for block in blocks for pc in block.addresses}
        jumps = [(pc, target) for pc in code for target in self._indirect.get(pc, ())]
        for pc in list(code):
            code.update((address, self._word_at(address)) for address in self._looked_at(pc))
        return Region(addresses[0], ordered, entries, jumps, code, self._profile.is_roomy)

    def inlined_in(self, addresses: list[int]) -> list[list[int]]:
        """The addresses of each callee that a region is likely to contain."""
        return self._inliner.callees_in(addresses)

    def _graph(self, addresses: list[int]) -> dict[int, Block]:
        """New blocks by their starts, with their outgoing edges."""
        code = {pc: self._code[pc] for pc in addresses}
        blocks = {block[0]: self._block(block) for block in basic_blocks(code, self._leaders)}
        for block in blocks.values():
            block.outgoing = list(self._edges(block, blocks))
        return blocks

    def _looked_at(self, pc: int) -> Iterator[int]:
        """The other instructions that the charge at `pc` may depend on."""
        decoded, timing = self._code[pc], self._timing
        address = following = pc + decoded.size
        for _ in range(0, timing.reach(decoded.instruction), BASE_SIZE):
            yield address
            address += size_of(self._word_at(address), self._isa.alignment)
        if timing.widest_path(decoded.instruction):
            target = direct_target(decoded, pc)
            onward = [] if target is None else [target]
            if flow_of(decoded) in ("next", "branch"):
                onward.append(following)
            yield from (address for address in onward if address % BASE_SIZE)

    def _is_translatable(self, decoded: Decoded, pc: int) -> bool:
        """What has run at `pc` may since have been overwritten by any other instruction."""
        instruction = decoded.instruction
        # Nothing bounds a stream's cycles, so only the interpreter can stop in time after one.
        if instruction.effects.stream and self._timing.is_interruptible:
            return False
        if instruction.mnemonic in self._profile.lacks:
            return False
        flow = shape_of(instruction).flow
        return flow == "next" or not (flow == "special" or is_self_jump(decoded, pc))

    def _targets(self, pc: int) -> list[int]:
        target = direct_target(self._code[pc], pc)
        return self._indirect.get(pc, []) if target is None else [target]

    def _split(self, group: list[int]) -> Iterator[list[int]]:
        """Cut an oversized function where the fewest jumps pass.

        It is cut in the order in which it runs, since compilers put many branch arms at its end.
        """
        if len(group) <= MAX_REGION_SIZE:
            yield group
            return
        members = set(group)
        hops = {pc: [hop for hop in self._hops(pc) if hop[1] in members] for pc in group}
        ordered, _ = _reverse_postorder(group, lambda pc: (target for _, target in hops[pc]))
        index_of = {pc: index for index, pc in enumerate(ordered)}
        changes = [0] * (len(ordered) + 1)
        for index, pc in enumerate(ordered):
            for weight, target in hops[pc]:
                changes[min(index, index_of[target]) + 1] += weight
                changes[max(index, index_of[target]) + 1] -= weight
        traffic, first = list(accumulate(changes)), 0
        while len(ordered) - first > MAX_REGION_SIZE:
            choices = range(first + MAX_REGION_SIZE, first + MAX_REGION_SIZE // 2, -1)
            cut = min(choices, key=traffic.__getitem__)
            yield sorted(ordered[first:cut])
            first = cut
        yield sorted(ordered[first:])

    def _hops(self, pc: int) -> list[tuple[int, int]]:
        """How often control went on to each next address in the function, the busiest last."""
        decoded, (count, taken) = self._code[pc], self._profile.counts[pc]
        flow, following = flow_of(decoded), pc + decoded.size
        if flow in ("next", "call"):
            return [(count, following)]
        hops = [(taken, target) for target in self._targets(pc)]
        if flow == "branch":
            hops.append((count - taken, following))
        return sorted(hops)

    def _block(self, addresses: list[int]) -> Block:
        start, profile = addresses[0], self._profile
        instructions = [self._code[pc] for pc in addresses]
        charges, notes = self._charges(addresses)
        flow, count = flow_of(instructions[-1]), profile.counts[start][0]
        return Block(
            addresses, instructions, charges, flow, count, start in profile.slow_path_blocks, notes
        )

    def _charges(self, addresses: list[int]) -> tuple[list[Charge], dict[int, int]]:
        """Within a block, what the previous instruction leaves is mostly known."""
        code, rules = Surroundings(self._isa, self._word_at), self._timing.path_rules
        takes_slow_path = addresses[0] in self._profile.slow_path_blocks

        def may_cross(decoded: Decoded) -> bool:
            """The slot then adds the event's cycles, so the charge may know no more than it."""
            is_aligned = not takes_slow_path and window_of(decoded)  # or left to the interpreter
            return bool(decoded.instruction.effects.access and not is_aligned)

        def charge_at(pc: int, previous: int | None) -> Charge:
            decoded = self._code[pc]
            is_open = may_cross(decoded)
            charge = self._timing.charge(decoded, pc, code, not is_open, previous)
            if charge.path and decoded.instruction.effects.access and not is_open:
                return charge._replace(path=(charge.path & ALL_STALLS) * EITHER_WAY)
            return charge

        charges: list[Charge] = []
        notes = {}
        # Waits for fetches look at a charge's stalls, which must then be the same in both engines.
        can_fold = not self._timing.hierarchy.slows_fetch
        for position, pc in enumerate(addresses):
            decoded, path = self._code[pc], charges[-1].path if charges else None
            if can_fold and path and (note := rules.sure_note(path)) and not may_cross(decoded):
                feeds = FEEDS if self._code[addresses[position - 1]].writes & decoded.reads else 0
                charge = charge_at(pc, note | feeds)
                if not charge.path:
                    charges[-1:] = charges[-1]._replace(path=0), charge
                    notes[position] = note
                    continue
            previous = None if path is None or path & rules.noted * EITHER_WAY else 0
            charges.append(charge_at(pc, previous))
        return charges, notes

    def _edges(self, block: Block, blocks: dict[int, Block]) -> Iterator[Edge]:
        """A jump's edges come first. An indirect jump's last edge takes all other targets."""
        last, following = block.addresses[-1], block.end & 0xFFFFFFFF
        count, taken = self._profile.counts[last]

        def edge(address: int, weight: int, is_taken: bool) -> Edge:
            weight = max(weight, 1) if address in self._code else 0
            return Edge(block, blocks.get(address), address, weight, is_taken)

        if block.flow in ("branch", "jump"):
            yield edge(self._targets(last)[0], taken, True)
        if block.flow in ("branch", "next"):
            yield edge(following, count - taken, False)
        if block.flow == "call":
            yield edge(following, count, True)
        if block.flow == "indirect":
            for target in self._targets(last):
                if target in blocks:
                    arrivals = min(count, blocks[target].count)
                    count -= arrivals
                    yield edge(target, arrivals, True)
        if block.flow in ("indirect", "return"):
            yield Edge(block, None, None, count, True)

    def _is_entry(self, block: Block, members: set[int]) -> bool:
        # An entry after an inlined call would be a second way into the loop around it. It is
        # needed only where deep recursion can come back after the native stack was given up.
        follows_inlined = any(e.source and e.source.flow == "return" for e in block.incoming)
        return (
            (block.start in self._profile.entries and not follows_inlined)
            or block.follows_nested_call
            or block.start in self._roots
            or self._is_run_into(block.start, members)
            or block.start in self._resumptions
            or any(source not in members for source in self._sources.get(block.start, ()))
            or any(e.is_back or (e.source and e.source.flow == "call") for e in block.incoming)
        )

    def _is_run_into(self, address: int, members: set[int]) -> bool:
        """Whether the instruction before it is in another region, and can go on to it."""
        before = (address - size for size in (SHORT_SIZE, BASE_SIZE))
        outside = (pc for pc in before if pc in self._code and pc not in members)
        return any(target == address for pc in outside for _, target in self._hops(pc))


def _order(blocks: list[Block]) -> tuple[list[Block], set[Block]]:
    """Ranks the blocks in reverse postorder, and marks the back edges."""
    ordered, starts = _reverse_postorder(
        blocks, lambda block: (edge.target for edge in block.outgoing if edge.target)
    )
    for rank, block in enumerate(ordered):
        block.rank = rank
    for block in ordered:
        for edge in block.outgoing:
            edge.is_back = edge.target is not None and edge.target.rank <= block.rank
    return ordered, starts


def _reverse_postorder(
    nodes: list[_Node], successors: Callable[[_Node], Iterator[_Node]]
) -> tuple[list[_Node], set[_Node]]:
    """The nodes in that order, and those from which the search had to start."""
    finished: list[_Node] = []
    starts: set[_Node] = set()
    seen: set[_Node] = set()
    for root in nodes:
        if root in seen:
            continue
        starts.add(root)
        seen.add(root)
        stack = [(root, successors(root))]
        while stack:
            node = next(stack[-1][1], None)
            if node is None:
                finished.append(stack.pop()[0])
            elif node not in seen:
                seen.add(node)
                stack.append((node, successors(node)))
    return finished[::-1], starts
