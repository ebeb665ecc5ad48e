"""Cuts the code that has run into regions, and builds the flow graph of each.

A region is the executed code from one call target up to the next, so it is usually a function; no
symbols are needed. Code that has never run is left out, and a jump to it leaves the region.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate

from rvhd.flow import basic_blocks, direct_target, flow_of, is_self_jump, shape_of
from rvhd.isa import Decoded, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, size_of
from rvhd.simulator.engine.inlining import Inliner
from rvhd.simulator.engine.regions import Block, Edge, Profile, Region
from rvhd.simulator.engine.unrolling import unroll_loops
from rvhd.simulator.engine.windows import window_of
from rvhd.simulator.layout import MAX_REGION_SIZE
from rvhd.system.formulas import FEEDS
from rvhd.system.stalls import ALL_STALLS, EITHER_WAY, Charge, Surroundings
from rvhd.system.timing import Timing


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
        span = range(addresses[0], addresses[-1] + 1)
        entries = []
        for block in ordered:
            if block in starts or (own.get(block.start) is block and self._is_entry(block, span)):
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
        """Cut an oversized function where the fewest jumps pass."""
        if len(group) <= MAX_REGION_SIZE:
            yield group
            return
        index_of = {pc: index for index, pc in enumerate(group)}
        changes = [0] * (len(group) + 1)
        for index, pc in enumerate(group):
            count, taken = self._profile.counts[pc]
            is_call = flow_of(self._code[pc]) == "call"
            hops = [] if is_call else [(target, taken) for target in self._targets(pc)]
            hops.append((pc + self._code[pc].size, count if is_call else count - taken))
            for target, weight in hops:
                other = index_of.get(target, index)
                changes[min(index, other) + 1] += weight
                changes[max(index, other) + 1] -= weight
        traffic, first = list(accumulate(changes)), 0
        while len(group) - first > MAX_REGION_SIZE:
            choices = range(first + MAX_REGION_SIZE, first + MAX_REGION_SIZE // 2, -1)
            cut = min(choices, key=traffic.__getitem__)
            yield group[first:cut]
            first = cut
        yield group[first:]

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

    def _is_entry(self, block: Block, span: range) -> bool:
        # An entry after an inlined call would be a second way into the loop around it. It is
        # needed only where deep recursion can come back after the native stack was given up.
        follows_inlined = any(e.source and e.source.flow == "return" for e in block.incoming)
        return (
            (block.start in self._profile.entries and not follows_inlined)
            or block.follows_nested_call
            or block.start in self._roots
            or block.start == span.start
            or block.start in self._resumptions
            or any(source not in span for source in self._sources.get(block.start, ()))
            or any(e.is_back or (e.source and e.source.flow == "call") for e in block.incoming)
        )


def _order(blocks: list[Block]) -> tuple[list[Block], set[Block]]:
    """Reverse postorder, and the blocks from which the search had to start. Marks back edges."""
    finished: list[Block] = []
    starts: set[Block] = set()
    is_active: dict[Block, bool] = {}
    for root in blocks:
        if root in is_active:
            continue
        starts.add(root)
        is_active[root] = True
        stack = [(root, iter(root.outgoing))]
        while stack:
            block, edges = stack[-1]
            edge = next(edges, None)
            if edge is None:
                is_active[block] = False
                finished.append(stack.pop()[0])
            elif edge.target in is_active:
                edge.is_back = edge.target is not None and is_active[edge.target]
            elif edge.target:
                is_active[edge.target] = True
                stack.append((edge.target, iter(edge.target.outgoing)))
    finished.reverse()
    for rank, block in enumerate(finished):
        block.rank = rank
    return finished, starts
