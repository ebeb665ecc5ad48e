"""Cuts the hot code into regions, and gives each as a data-flow graph.

A region is a basic block, or several that are joined by *forks*: branches whose two arms only
compute, and meet again. A fork becomes a selection between values, so one instruction can replace
it. Values are numbered: 0 to 31 are the registers at the start, and each node adds one.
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
from rvhd.suggest.liveness import POINTERS, Liveness
from rvhd.suggest.terms import Term

REGISTERS = 32
#: The most instructions in an arm of a fork, and the most registers that it may decide.
_LONGEST_ARM = 4
_MOST_SELECTED = 2
#: Longer blocks are cut, which bounds the time that scheduling takes.
_LONGEST_REGION = 800


class Prices(NamedTuple):
    """In cycles or in energy."""

    #: How often the instruction at each address ran, and what that cost in all.
    counts: Mapping[int, int]
    spent: Mapping[int, float]
    #: What one execution costs, without stalls.
    each: Callable[[Decoded], float]
    #: How often the instruction at each address was followed by the next in memory.
    falls: Mapping[int, int]
    jump: float


class Fork(NamedTuple):
    """The addresses of the instructions in each arm, and where the arms meet."""

    taken: list[int]
    skipped: list[int]
    join: int


class Node(NamedTuple):
    #: Of the instruction; for a selection, of the fork's branch.
    pc: int
    #: None for a selection.
    decoded: Decoded | None
    #: The value that each register operand reads.
    operands: dict[str, int]
    #: Over those values; None for an instruction that no pattern may hold.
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
    #: By the value that each gives, in the program's order. A closing branch comes last.
    nodes: dict[int, Node] = field(default_factory=dict)
    #: The forks that it runs through, by the address of their branch.
    forks: dict[int, Fork] = field(default_factory=dict)
    #: The value that each register must hold at the end.
    results: dict[int, int] = field(default_factory=dict)
    #: The registers that are known to hold a constant at the start.
    constants: dict[int, int] = field(default_factory=dict)
    #: The registers that the program's own instructions write here.
    written: int = 0
    #: If it is a whole loop, what a jump at each entry would add to the cost of one round.
    entry_jump: float | None = None

    def uses(self) -> Counter[int]:
        """How many nodes and results need each value."""
        read = (value for node in self.nodes.values() for value in set(node.operands.values()))
        return Counter([*read, *self.results.values()])


class Regions:
    def __init__(self, flow: ControlFlow, liveness: Liveness, prices: Prices) -> None:
        self.flow, self.liveness, self._prices = flow, liveness, prices
        self.code, self.pins = make_absolute(flow, liveness)
        #: An interrupt may use the stack at any time, so nothing may then move past a change of sp.
        self._guarded = POINTERS if flow.uses_csr("mie") else 0

    def within(self, start: int, end: int, kept_branches: Container[int] = ()) -> Iterator[Region]:
        """The regions that ran. The forks at `kept_branches` are left as they are."""
        pc = start
        while pc < end:
            if self._prices.counts.get(pc) and self._is_schedulable(pc):
                region = self._region(pc, end, kept_branches)
                yield region
                pc = region.end
            else:
                pc += self.code[pc].size if pc in self.code else self.flow.isa.alignment

    def hottest(self, share: float, most_nodes: int) -> list[Region]:
        """Those that make up this share of the run, as far as so many nodes allow."""
        counts, regions = self._prices.counts, list[Region]()
        left = share * sum(counts.values())
        # A region's first instruction runs as often as any other, and so is met first.
        starts, covered = [1 << 32], set[int]()
        for pc in sorted(counts, key=lambda pc: (-counts[pc], pc)):
            if left <= 0 or most_nodes <= 0:
                break
            left -= counts[pc]
            if pc not in covered and self._is_schedulable(pc):
                region = self._region(pc, starts[bisect_right(starts, pc)], ())
                insort(starts, pc)
                covered.update(range(pc, region.end))
                if len(region.nodes) > 1:
                    regions.append(region)
                    most_nodes -= len(region.nodes)
        in_arms = {pc for r in regions for f in r.forks.values() for pc in f.taken + f.skipped}
        return [region for region in regions if region.start not in in_arms]

    def _is_schedulable(self, pc: int) -> bool:
        """It only sets a register, or accesses memory, or is one of the standard branches."""
        if pc not in self.code or self.code[pc].writes & self._guarded:
            return False
        decoded = self.code[pc]
        instruction, effects = decoded.instruction, decoded.instruction.effects
        if instruction.cost in ("branch", "store", "load"):
            return terms.meaning(decoded, {}) is not None and (
                instruction.cost != "load" or decoded.writes > 0
            )
        has_effects = effects.access or effects.stream or effects.requirements
        is_plain = flow_of(decoded) == "next" and not has_effects and not any(effects.states())
        return (
            is_plain and [*effects.writes] == ["rd"] and "rd" not in effects.reads
        ) and decoded.writes > 0

    def _follows_only(self, pc: int, *earlier: int) -> bool:
        return pc not in self.pins and sorted(self.flow.predecessors[pc]) == sorted(earlier)

    def _region(self, start: int, limit: int, kept_branches: Container[int]) -> Region:
        region = Region(start, start, self._prices.counts[start])
        held = list(range(REGISTERS))
        pc, exits = start, []
        while True:
            decoded, earlier = self.code[pc], [pc]
            following = pc + decoded.size
            is_branch = flow_of(decoded) == "branch"
            fork = self._fork(pc) if is_branch and pc not in kept_branches else None
            if fork and fork.join <= limit:
                self._add_fork(region, held, pc, fork)
                earlier = [arm[-1] if arm else pc for arm in (fork.taken, fork.skipped)]
                following = fork.join
            else:
                self._add(region, held, pc)
                exits = self.flow.successors(pc) if is_branch else []
            pc = region.end = following
            goes_on = self._is_schedulable(pc) and self._follows_only(pc, *earlier)
            if exits or not goes_on or pc >= limit or len(region.nodes) >= _LONGEST_REGION:
                break
        if start in exits:
            entries = self._prices.falls.get(earlier[0], 0)
            region.entry_jump = self._prices.jump * entries / region.runs
        live = 0
        for address in exits or [pc]:
            live |= self.liveness.before(address)
        region.results = {register: held[register] for register in registers_in(live)}
        read = {value for node in region.nodes.values() for value in node.operands.values()}
        for register in sorted(read.intersection(range(1, REGISTERS))):
            if (number := self.liveness.constant(start, register)) is not None:
                region.constants[register] = number
        return region

    def _add(self, region: Region, held: list[int], pc: int) -> None:
        decoded = self.code[pc]
        operands = {name: held[decoded.fields[name]] for name in decoded.instruction.effects.reads}
        term = terms.meaning(decoded, {name: _term_of(value) for name, value in operands.items()})
        register = decoded.fields["rd"] if decoded.writes else 0
        node = Node(pc, decoded, operands, term, register, self._prices.each(decoded))
        _append(region, held, node)

    def _add_fork(self, region: Region, held: list[int], pc: int, fork: Fork) -> None:
        branch, prices = self.code[pc], self._prices
        compared = {name: held[branch.fields[name]] for name in ("rs1", "rs2")}
        test = terms.meaning(branch, {name: _term_of(value) for name, value in compared.items()})
        assert test
        # The selections take what the whole fork has cost, beyond the nodes of its arms.
        cost = sum(prices.spent.get(p, 0) for p in (pc, *fork.taken, *fork.skipped)) / region.runs
        ends = []
        for arm in (fork.taken, fork.skipped):
            ends.append(list(held))
            for address in filter(self._is_schedulable, arm):
                self._add(region, ends[-1], address)
                cost -= prices.each(self.code[address])
        selected = registers_in(self._decided_by(fork))
        for register in selected:
            taken, skipped = (end[register] for end in ends)
            operands = compared | {"taken": taken, "skipped": skipped}
            term = terms.make("select", test.args[0], _term_of(taken), _term_of(skipped))
            _append(region, held, Node(pc, None, operands, term, register, cost / len(selected)))
        region.forks[pc] = fork

    def _decided_by(self, fork: Fork) -> int:
        written = 0
        for address in fork.taken + fork.skipped:
            written |= self.code[address].writes
        return written & self.liveness.before(fork.join)

    def _fork(self, pc: int) -> Fork | None:
        following = pc + self.code[pc].size
        taken, join = self._arm(pc, direct_target(self.code[pc], pc) or 0)
        skipped, other_join = self._arm(pc, following)
        # One arm may lie anywhere, if it jumps back. Only the arms may lie before the join.
        between = [p for p in taken + skipped if following <= p < join]
        is_adjacent = following + sum(self.code[p].size for p in between) == join
        if join != other_join or not is_adjacent:
            return None
        fork = Fork(taken, skipped, join)
        return fork if 0 < self._decided_by(fork).bit_count() <= _MOST_SELECTED else None

    def _arm(self, earlier: int, pc: int) -> tuple[list[int], int]:
        """The instructions that only this side of a branch runs, and where they lead."""
        arm: list[int] = []
        while pc in self.code and self._follows_only(pc, earlier) and len(arm) <= _LONGEST_ARM:
            decoded = self.code[pc]
            if flow_of(decoded) == "jump" and not decoded.writes:
                return [*arm, pc], direct_target(decoded, pc) or 0
            is_cheap = decoded.instruction.cost == "alu" and self._is_schedulable(pc)
            if not is_cheap or terms.meaning(decoded, {}) is None:
                break
            arm.append(pc)
            earlier, pc = pc, pc + decoded.size
        return arm, pc


def _term_of(value: int) -> Term:
    return terms.source(value) if value else terms.ZERO


def _append(region: Region, held: list[int], node: Node) -> None:
    value = REGISTERS + len(region.nodes)
    region.nodes[value] = node
    if node.register:
        held[node.register] = value
        region.written |= 1 << node.register
