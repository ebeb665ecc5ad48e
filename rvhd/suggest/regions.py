"""Cuts the hot code into regions, and gives each as a data-flow graph.

A region is a basic block, or several that are joined by *diamonds*: branches whose two arms only
compute, and meet again. A diamond is if-converted into a selection between values, so that one
instruction can replace it. Values are numbered: 0 to 31 are the registers at the start, and each
node adds one.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rvhd.flow import direct_target, flow_of, registers_in
from rvhd.isa import Decoded
from rvhd.suggest import terms
from rvhd.suggest.absolute import make_absolute
from rvhd.suggest.control import ControlFlow
from rvhd.suggest.liveness import ALWAYS_LIVE, Liveness
from rvhd.suggest.terms import Term

REGISTERS = 32
#: The most instructions in one arm of a diamond.
_MAX_ARM = 4
#: The most live registers that a diamond may write.
_MAX_SELECTED = 2
#: Longer blocks are cut, which bounds the time that scheduling takes.
_MAX_REGION_NODES = 800


class Prices(NamedTuple):
    """What the profiled run cost, in cycles or in energy."""

    #: How often the instruction at each address ran, and what that cost in all.
    counts: Mapping[int, int]
    spent: Mapping[int, float]
    #: What one execution costs, without stalls.
    each: Callable[[Decoded], float]
    #: How often the instruction at each address was followed by the next in memory.
    fall_throughs: Mapping[int, int]
    #: What one `jal` costs.
    jump: float


class Diamond(NamedTuple):
    """The addresses of the instructions in each arm, and where the arms meet."""

    taken: list[int]
    skipped: list[int]
    join: int


class Node(NamedTuple):
    #: The instruction's address. For a selection, it is that of the diamond's branch.
    pc: int
    #: None for a selection.
    decoded: Decoded | None
    #: The value that each register operand reads.
    operands: dict[str, int]
    #: What it computes from those values, or None if no pattern may hold it.
    term: Term | None
    #: Where the program put the result, or zero.
    register: int
    cost: float

    @property
    def accesses(self) -> bool:
        return bool(self.decoded and self.decoded.instruction.effects.access)


@dataclass(eq=False)
class Region:
    start: int
    end: int
    runs: int
    #: The nodes by the value that each gives, in program order. A closing branch is last.
    nodes: dict[int, Node] = field(default_factory=dict)
    #: The diamonds that it runs through, by the address of their branch.
    diamonds: dict[int, Diamond] = field(default_factory=dict)
    #: The value that each register must hold at the end.
    results: dict[int, int] = field(default_factory=dict)
    #: The registers that are known to hold a constant at the start.
    constants: dict[int, int] = field(default_factory=dict)
    #: The registers that the program's own instructions write here.
    written: int = 0
    #: If it is a whole loop, what a jump at each entry would add to the cost of one round.
    entry_jump: float | None = None

    def register_of(self, value: int) -> int:
        """The register in which the original program has this value."""
        return self.nodes[value].register if value in self.nodes else value

    def uses(self) -> Counter[int]:
        """How many nodes and results need each value."""
        read = (value for node in self.nodes.values() for value in set(node.operands.values()))
        return Counter([*read, *self.results.values()])


class Regions:
    def __init__(self, flow: ControlFlow, liveness: Liveness, prices: Prices) -> None:
        self.flow = flow
        self.liveness = liveness
        self._prices = prices
        self.code, self.pins = make_absolute(flow, liveness)
        #: An interrupt may use the stack at any time, so nothing may then move past a change of sp.
        self._guarded = ALWAYS_LIVE if flow.uses_csr("mie") else 0

    def within(self, start: int, end: int, kept_branches: Container[int] = ()) -> Iterator[Region]:
        """The regions that ran. The diamonds at `kept_branches` are left as they are."""
        pc = start
        while pc < end:
            if self._prices.counts.get(pc) and self._is_schedulable(pc):
                region = self._region(pc, end, kept_branches)
                yield region
                pc = region.end
            else:
                pc += self.code[pc].size if pc in self.code else self.flow.isa.alignment

    def hottest(self, share: float, max_nodes: int) -> list[Region]:
        """The regions that make up this share of the run, up to `max_nodes` nodes in all."""
        counts = self._prices.counts
        executions_left = share * sum(counts.values())
        nodes_left = max_nodes
        regions = []
        starts = [1 << 32]  # each region ends, at the latest, where the next starts
        covered: set[int] = set()
        # A region's first instruction runs as often as any other, and so is met first.
        for pc in sorted(counts, key=lambda pc: (-counts[pc], pc)):
            if executions_left <= 0 or nodes_left <= 0:
                break
            executions_left -= counts[pc]
            if pc not in covered and self._is_schedulable(pc):
                region = self._region(pc, starts[bisect_right(starts, pc)], ())
                insort(starts, pc)
                covered.update(range(pc, region.end))
                if len(region.nodes) > 1:
                    regions.append(region)
                    nodes_left -= len(region.nodes)
        diamonds = [diamond for region in regions for diamond in region.diamonds.values()]
        in_arms = {pc for diamond in diamonds for pc in diamond.taken + diamond.skipped}
        return [region for region in regions if region.start not in in_arms]

    def _is_schedulable(self, pc: int) -> bool:
        """Whether it only sets a register, or is a standard load, store or branch."""
        decoded = self.code.get(pc)
        if decoded is None or decoded.writes & self._guarded:
            return False
        cost = decoded.instruction.cost
        if cost not in ("branch", "store") and not decoded.writes:
            return False
        if cost in ("branch", "store", "load"):
            return terms.meaning(decoded, {}) is not None
        effects = decoded.instruction.effects
        if effects.access or effects.stream or effects.requirements or any(effects.states()):
            return False
        only_sets_rd = [*effects.writes] == ["rd"] and "rd" not in effects.reads
        return only_sets_rd and flow_of(decoded) == "next"

    def _follows_only(self, pc: int, *earlier: int) -> bool:
        """Whether control reaches `pc` from these addresses, and from nowhere else."""
        return pc not in self.pins and sorted(self.flow.predecessors[pc]) == sorted(earlier)

    def _region(self, start: int, limit: int, kept_branches: Container[int]) -> Region:
        region = Region(start, start, self._prices.counts[start])
        values = list(range(REGISTERS))
        pc = start
        exits = []
        while True:
            decoded = self.code[pc]
            earlier = [pc]
            following = pc + decoded.size
            is_branch = flow_of(decoded) == "branch"
            diamond = self._diamond(pc) if is_branch and pc not in kept_branches else None
            if diamond and diamond.join <= limit:
                self._add_diamond(region, values, pc, diamond)
                earlier = [arm[-1] if arm else pc for arm in (diamond.taken, diamond.skipped)]
                following = diamond.join
            else:
                self._add(region, values, pc)
                exits = self.flow.successors(pc) if is_branch else []
            pc = region.end = following
            goes_on = self._is_schedulable(pc) and self._follows_only(pc, *earlier)
            if exits or not goes_on or pc >= limit or len(region.nodes) >= _MAX_REGION_NODES:
                break
        if start in exits:
            entries = self._prices.fall_throughs.get(earlier[0], 0)
            region.entry_jump = self._prices.jump * entries / region.runs
        self._add_context(region, values, exits or [pc])
        return region

    def _add_context(self, region: Region, values: list[int], exits: list[int]) -> None:
        """Note what the code after the region needs, and which constants that before it gives."""
        live = 0
        for address in exits:
            live |= self.liveness.before(address)
        region.results = {register: values[register] for register in registers_in(live)}
        read = {value for node in region.nodes.values() for value in node.operands.values()}
        for register in sorted(read.intersection(range(1, REGISTERS))):
            if (number := self.liveness.constant(region.start, register)) is not None:
                region.constants[register] = number

    def _add(self, region: Region, values: list[int], pc: int) -> None:
        decoded = self.code[pc]
        operands = {
            name: values[decoded.fields[name]] for name in decoded.instruction.effects.reads
        }
        term = terms.meaning(decoded, {name: _term_of(value) for name, value in operands.items()})
        register = decoded.fields["rd"] if decoded.writes else 0
        node = Node(pc, decoded, operands, term, register, self._prices.each(decoded))
        _append(region, values, node)

    def _add_diamond(self, region: Region, values: list[int], pc: int, diamond: Diamond) -> None:
        branch = self.code[pc]
        prices = self._prices
        compared = {name: values[branch.fields[name]] for name in ("rs1", "rs2")}
        test = terms.meaning(branch, {name: _term_of(value) for name, value in compared.items()})
        assert test
        # The selections take what the whole diamond has cost, beyond the nodes of its arms.
        cost = (
            sum(prices.spent.get(p, 0) for p in (pc, *diamond.taken, *diamond.skipped))
            / region.runs
        )
        ends = []
        for arm in (diamond.taken, diamond.skipped):
            ends.append(list(values))
            for address in filter(self._is_schedulable, arm):
                self._add(region, ends[-1], address)
                cost -= prices.each(self.code[address])
        selected = registers_in(self._live_outputs(diamond))
        for register in selected:
            taken, skipped = (end[register] for end in ends)
            operands = compared | {"taken": taken, "skipped": skipped}
            term = terms.make("select", test.args[0], _term_of(taken), _term_of(skipped))
            _append(region, values, Node(pc, None, operands, term, register, cost / len(selected)))
        region.diamonds[pc] = diamond

    def _live_outputs(self, diamond: Diamond) -> int:
        written = 0
        for address in diamond.taken + diamond.skipped:
            written |= self.code[address].writes
        return written & self.liveness.before(diamond.join)

    def _diamond(self, pc: int) -> Diamond | None:
        following = pc + self.code[pc].size
        taken, join = self._arm(pc, direct_target(self.code[pc], pc) or 0)
        skipped, other_join = self._arm(pc, following)
        # One arm may lie anywhere, if it jumps back. Only the arms may lie before the join.
        between = [p for p in taken + skipped if following <= p < join]
        is_adjacent = following + sum(self.code[p].size for p in between) == join
        if join != other_join or not is_adjacent:
            return None
        diamond = Diamond(taken, skipped, join)
        return diamond if 0 < self._live_outputs(diamond).bit_count() <= _MAX_SELECTED else None

    def _arm(self, earlier: int, pc: int) -> tuple[list[int], int]:
        """The instructions that only this side of a branch runs, and where they lead."""
        arm: list[int] = []
        while pc in self.code and self._follows_only(pc, earlier) and len(arm) <= _MAX_ARM:
            decoded = self.code[pc]
            if flow_of(decoded) == "jump" and not decoded.writes:
                return [*arm, pc], direct_target(decoded, pc) or 0
            is_cheap = decoded.instruction.cost == "alu" and self._is_schedulable(pc)
            if not is_cheap or terms.meaning(decoded, {}) is None:
                break
            arm.append(pc)
            earlier = pc
            pc += decoded.size
        return arm, pc


def _term_of(value: int) -> Term:
    return terms.source(value) if value else terms.ZERO


def _append(region: Region, values: list[int], node: Node) -> None:
    value = REGISTERS + len(region.nodes)
    region.nodes[value] = node
    if node.register:
        values[node.register] = value
        region.written |= 1 << node.register
