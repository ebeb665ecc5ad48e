"""Translates a region into one native function.

The function takes base, the clock and the pc to start at, and returns the next pc and the clock. A
guest call is a native call, after which the returned pc is compared with the expected one; on any
difference the function returns it in turn, so `longjmp` and a changed return address need nothing
special. Anything unusual is left to the interpreter, by returning that instruction's pc plus one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from rvhd.flow import registers_in, shape_of
from rvhd.isa import InstructionSet
from rvhd.isa.registers import A0
from rvhd.isa.sizes import straddles
from rvhd.native import USUALLY, Function, Term
from rvhd.simulator.engine import convention, counting, device_code, dispatch, runtime
from rvhd.simulator.engine.block_waits import BlockWaits
from rvhd.simulator.engine.guards import Guard
from rvhd.simulator.engine.guest_state import GuestState, counter_homes, define_homes
from rvhd.simulator.engine.joins import Arrival, Join
from rvhd.simulator.engine.path_code import PathCode, leave_note
from rvhd.simulator.engine.placed import PlacedInstruction
from rvhd.simulator.engine.plan import Plan, tick
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.simulator.engine.semantics import Lowered
from rvhd.simulator.layout import Slot, control
from rvhd.system.timing import Timing

#: Edges by their addresses, and under None the one for any other address.
_Choices = dict[int | None, Edge]


def function_name(start: int) -> str:
    return f"region_{start:08x}"


def _odds(edges: _Choices) -> dict[int | None, int]:
    return {address: edge.weight for address, edge in edges.items()}


class RegionTranslator:
    is_tracking = False

    def __init__(
        self, region: Region, isa: InstructionSet, timing: Timing, counters: Iterator[int]
    ) -> None:
        self.f = Function(convention.header(function_name(region.start)))
        self.isa = isa
        self.region = region
        self.timing = timing
        self._latencies = timing.latencies
        self._path_rules = timing.path_rules
        self._counters = counters
        self._first_counter, _ = islice(counters, 2)  # two cells for `call_code.either_row`
        self.plan = Plan(region, timing, counters)
        self._checkpoints = device_code.checkpoints(region, timing)
        self._arrivals: dict[Block, list[Arrival]] = {block: [] for block in region.blocks}
        self._joins: list[Join] = []
        #: Jump tables, whose path rules cost least on each edge, where the target is a constant.
        self._path_on_edges: dict[Block, tuple[PathCode, Lowered]] = {}
        #: The ways out that are not edges of the flow graph.
        self.exits: list[Edge] = []
        #: For each exit after a failed memory check: its counter, and the block that failed.
        self.failed_checks: list[tuple[int, int]] = []

    def translate(self) -> str:
        self._prologue()
        for block in self.region.blocks:
            if block not in self.plan.arms:
                self._translate_block(block)
        for join in self._joins:
            join.finish()
        #: The numbers of its counters.
        self.counters = range(self._first_counter, next(self._counters))
        self._define_counters()
        return self.f.text()

    # Blocks

    def _prologue(self) -> None:
        f, blocks = self.f, self.region.blocks
        define_homes(f)
        entered = GuestState(f, "%clock", values=convention.passed())
        makes_calls = any(block.flow == "call" for block in blocks)
        if makes_calls or any(self._is_transfer(e) for block in blocks for e in block.outgoing):
            with f.when(f.let("icmp slt i64 %clock, 0")):
                convention.return_from_region(f, "%pc", "%clock", entered.read)
        if makes_calls:
            depth = f.let(f"ptrtoint ptr {f.let('call ptr @llvm.stacksave()')} to i64")
            with f.when(f.let(f"icmp ult i64 {depth}, {f.get(control('stack_limit'))}")):
                convention.return_from_region(f, "%pc", "%clock", entered.read)
        self._enter(entered)
        self._homes_line = f.reserve_line()
        usual, *others = sorted(self.region.entries, key=lambda edge: -edge.weight)
        if others:
            with f.when(f.let(f"icmp ne i32 %pc, {usual.address}")):
                edges = {None: others[0]} | {edge.address: edge for edge in others[1:]}
                labels = dispatch.by_comparing(f, "%pc", _odds(edges))
                self._follow_each(labels, edges, entered, "%pc")
        self._follow(usual, entered)

    def _enter(self, state: GuestState) -> None:
        """The region is sure to run."""

    def _define_counters(self) -> None:
        self.f.lines[self._homes_line] = counter_homes(self.counters, "@counters")

    def _translate_block(self, block: Block) -> None:
        plan, scope, arrivals = self.plan, self.plan.scopes[block], self._arrivals[block]
        self.f.start(f"g{block.rank}")
        state = arrivals[0].state
        if plan.joins(block):
            read_soon = None if block.is_header else plan.read_soon(block)
            self._joins.append(Join(self.f, arrivals, scope, plan.arriving[block], read_soon))
            state = self._joins[-1].state
            for register, window in plan.hoisting.windows_in(scope):
                if not state.is_checked(register, window):
                    state.note_checked(register, window)
        if block in plan.header_counters:
            state.count(plan.header_counters[block], scope.carried)
        if block.is_header:
            if state.lease:
                left: Term = state.start_round(plan.pending[block])
            else:
                left = state.settle_clock(plan.pending[block])
            with self.f.when(self.f.let(f"icmp slt i64 {left}, 0")):
                self._end_rounds(block, state.copy())
        if block in self._checkpoints:
            ahead = self._checkpoints[block]
            with self.f.when(device_code.may_come_due(self.f, state.now(), ahead)):
                self.bail_out(block, 0, state.copy())
        state.flush(keep=scope.dirty.union(plan.stores.at_start[block]))
        self._finish_block(block, self._lower_block(block, state), state)

    def _lower_block(self, block: Block, state: GuestState) -> Lowered:
        waits = BlockWaits(self.f, block, self.timing, self.isa.alignment, self.is_tracking)
        for position, decoded in enumerate(block.instructions):
            waits.before(position, state)
            placed = PlacedInstruction(self, block, position, state, waits)
            lowered = placed.lower(decoded.instruction, decoded.size, self._latencies)
            waits.after(position, lowered)
            charge = block.charges[position]
            if charge.path:
                rules = self._path_rules
                code = PathCode(placed, decoded.instruction, rules, charge.path, self.is_tracking)
                is_jump = lowered.target is not None
                if is_jump and block.flow == "indirect" and not self.is_tracking:
                    self._path_on_edges[block] = code, lowered
                else:
                    code.follow(charge.path, decoded.size, lowered)
            state.pending += tick(charge)
        return lowered

    def _finish_block(self, block: Block, lowered: Lowered, state: GuestState) -> None:
        f, edges = self.f, block.outgoing
        if block in self.plan.diamonds:
            assert lowered.condition is not None
            self._select_arm(block, lowered.condition, state)
        elif block.flow == "branch":
            assert lowered.condition is not None
            with f.when(lowered.condition, (edges[0].weight, edges[1].weight)):
                jumping = state.copy()
                jumping.pending += edges[0].cycles
                self._follow(edges[0], jumping)
            self._follow(edges[1], state)
        elif lowered.target is None:
            self._follow(edges[0], state)
        else:
            state.pending += block.charges[-1].event_cycles
            if not shape_of(block.instructions[-1].instruction).distance:
                f.set(control("last_jump"), block.addresses[-1])
            if block.flow == "call":
                state = self._call(block, lowered.target, state)
            self._select_edge(block, lowered.target, state)

    def _select_arm(self, block: Block, is_taken: Term, state: GuestState) -> None:
        f, diamond, scope = self.f, self.plan.diamonds[block], self.plan.scopes[block]
        arms = diamond.taken, diamond.not_taken
        ends = [state.copy(), state.copy()]
        for arm, end in zip(arms, ends, strict=True):
            end.pending += sum(edge.cycles for edge in arm.edges)
            if arm.block:
                self._lower_block(arm.block, end)

        def select(type: str, taken: Term, not_taken: Term) -> str:
            choice = f"select i1 {is_taken}, {type} {taken}, {type} {not_taken}"
            return f.let(choice + ", !unpredictable !{}")

        unstored = self.plan.unstored_on_arrival(diamond.join)
        for register in registers_in(diamond.writes):
            value = select("i32", *(end.read(register) for end in ends))
            state.write(register, value, store_now=register not in unstored)
        for arm, amounts in zip(arms, ((1, 0), (0, 1)), strict=True):
            for edge in arm.edges:
                if edge.counter is not None:
                    state.count(edge.counter, scope.carried, select("i64", *amounts))
        state.pending = self.plan.pending[diamond.join]
        spent = select("i64", *(end.pending - state.pending for end in ends))
        state.clock = f.let(f"add i64 {state.clock}, {spent}")
        self._follow(Edge(block, diamond.join, diamond.join.start, block.count), state)

    def _select_edge(self, block: Block, target: Term, state: GuestState) -> None:
        *known, other = block.outgoing
        if not known:
            self._follow(other, state, target)
        elif [edge.address for edge in known] == [target]:  # as for most inlined returns
            self._follow(known[0], state)
        else:
            edges = {None: other} | {edge.address: edge for edge in known}
            labels = dispatch.quickest(self.f, target, _odds(edges), self.isa.alignment)
            self._follow_each(labels, edges, state, target)

    def _follow_each(
        self, labels: dict[int | None, str], edges: _Choices, state: GuestState, pc: Term
    ) -> None:
        for address, edge in edges.items():
            self.f.start(labels[address])
            self._follow(edge, state.copy(), pc)

    # Edges

    def _follow(self, edge: Edge, state: GuestState, computed: Term = 0) -> None:
        """`computed` is where an edge without an address leads."""
        target = edge.target
        if edge.source and edge.source in self._path_on_edges:
            self._follow_path_rules(edge.source, edge, computed)
        if target is None:
            self._leave(edge, state, computed if edge.address is None else edge.address)
            return
        scope = self.plan.scopes[target]
        if edge.source is None or self.plan.scopes[edge.source] is not scope:
            state.end_lease()
            self._enter_loops(edge, target, state)
            if scope in self.plan.leased:
                self._start_lease(edge, target, state)
        self._arrive(edge, target, state)

    def _arrive(self, edge: Edge, target: Block, state: GuestState) -> None:
        f, scope = self.f, self.plan.scopes[target]
        in_header = self.plan.header_counters.get(target)
        if in_header is not None and not edge.is_back:
            state.count(in_header, scope.carried, -1)
        if state.lease and edge.is_back:
            in_header = state.lease.counter
        elif state.lease and target is scope.header and state.lease.counter is not None:
            # The first round of a lease is not reached by the back edge.
            state.count(state.lease.counter, (), f.let(f"sub i64 {state.lease.rounds}, 1"))
        if edge.counter is not None and edge.counter != in_header:
            state.count(edge.counter, scope.carried)
        if self.plan.joins(target):
            state.settle_clock(self.plan.arriving[target])
            state.flush(keep=self.plan.unstored_on_arrival(target))
        self._arrivals[target].append(Arrival(f.block, f.reserve_line(), edge.weight, state))
        f.jump(f"g{target.rank}")

    def _enter_loops(self, edge: Edge, target: Block, state: GuestState) -> None:
        """Make the checks that were hoisted out of the loops that the edge leads into."""
        f, plan, source = self.f, self.plan, edge.source
        for loop in plan.loops_entered(edge):
            guard = Guard(f, state, self.region.is_roomy)
            for terms, window, _ in plan.hoisting.fixed[loop]:
                guard.add_range(terms, window)
            if guard and loop.header:
                with f.when(guard.fails()):
                    # On the way in nothing has run, so the counter is only for the profile.
                    counter = self._add_exit(source, edge.taken) if source else next(self._counters)
                    self._depart(state.copy(), target.start | 1, counter)
                    self.failed_checks.append((counter, loop.header.start))

    def _start_lease(self, edge: Edge, header: Block, state: GuestState) -> None:
        """A way in that cannot have the quick lease gets an empty one, which is renewed at once."""
        loop = self.plan.leased[self.plan.scopes[header]]
        if edge.source is None and header.start != self.region.start:
            state.take_lease(loop.lease(0))
            return
        state.settle_clock(self.plan.arriving[header])
        refused = state.copy()
        with self.f.when(loop.first_lease(self.f, state)):
            refused.take_lease(loop.lease(0))
            self._arrive(replace(edge, weight=0), header, refused)

    def _end_rounds(self, header: Block, state: GuestState) -> None:
        """The clock or the lease has run out at a loop's header."""
        f, loop = self.f, self.plan.leased.get(self.plan.scopes[header])
        counter = self._add_exit(header, False, position=0)
        if loop is None:
            self._depart(state, header.start, counter)
            return
        state.end_lease()
        with f.when(f.let(f"icmp slt i64 {state.clock}, 0")):
            self._depart(state.copy(), header.start, counter)
        guard = Guard(f, state)
        for terms, window, _ in loop.moving:
            guard.add_range(terms, window)
        if guard:
            with f.when(guard.fails()):
                self.fail_check(header, 0, state.copy())
        loop.renew(f, state)
        self._arrive(Edge(header, header, header.start, 0), header, state)

    def _follow_path_rules(self, source: Block, edge: Edge, computed: Term) -> None:
        code, lowered = self._path_on_edges[source]
        known = None
        if edge.target:
            known = straddles(edge.target.start, edge.target.instructions[0].size)
        lowered = lowered._replace(target=computed if edge.address is None else edge.address)
        code.follow(
            source.charges[-1].path, source.instructions[-1].size, lowered, straddling=known
        )

    def _is_transfer(self, edge: Edge) -> bool:
        """It goes on in another region, rather than back to the caller or the interpreter."""
        returns = edge.source is not None and edge.source.flow == "return"
        return edge.target is None and not returns and not counting.is_cold_exit(edge)

    def _leave(self, edge: Edge, state: GuestState, pc: Term) -> None:
        f = self.f
        state.end_lease()
        if edge.counter is not None:
            if counting.is_cold_exit(edge):
                self._depart(state, pc, edge.counter)
                return
            state.count(edge.counter, ())
        state.flush()
        clock = state.settle_clock()
        if self._is_transfer(edge):
            native = self._native_at(pc)
            with f.when(f.let(f"icmp ne ptr {native}, null"), USUALLY):
                convention.transfer(f, native, clock, pc, state.copy().read)
        convention.return_from_region(f, pc, clock, state.read)

    def _call(self, block: Block, target: Term, state: GuestState) -> GuestState:
        f = self.f
        state.flush()
        clock, native = state.settle_clock(), self._native_at(target)
        counter = self._add_exit(block, taken=True)
        with f.when(f.let(f"icmp eq ptr {native}, null")):
            self._depart(state.copy(), target, counter)
        pc, clock, result = convention.call(f, native, clock, target, state.read)
        after = GuestState(f, clock, values={A0: result})
        unexpected = f.label()

        def expect(holds: str) -> None:
            label = f.label()
            f.branch(f.let(holds), label, unexpected, USUALLY)
            f.start(label)

        expect(f"icmp eq i32 {pc}, {block.end & 0xFFFFFFFF}")
        expect(f"icmp sge i64 {clock}, 0")
        for holds in self._unchanged_by_calls():
            expect(holds)
        back = f.label()
        f.jump(back)
        f.start(unexpected)
        self._depart(GuestState(f, clock, values={A0: result}), pc, counter)
        f.start(back)
        return after

    def may_call_unmarked(self, block: Block, target: Term) -> bool:
        """Whether the block ends in a call whose context only the call itself can tell."""
        return False

    def _unchanged_by_calls(self) -> list[str]:
        """What else must hold after a call, for the region to go on."""
        return []

    def _native_at(self, pc: Term) -> str:
        return self.f.get(Slot.NATIVE, runtime.find_slot(self.f, pc, self.isa.alignment)[0])

    # Ways out

    def bail_out(self, block: Block, position: int, state: GuestState) -> int:
        """Leave an instruction to the interpreter. Gives the counter of this exit."""
        if note := block.notes.get(position):
            written = block.instructions[position - 1].writes
            leave_note(self.f, block.addresses[position] | 1, note, written)
        counter = self._add_exit(block, False, position)
        self._depart(state, block.addresses[position] | 1, counter)
        return counter

    def fail_check(self, block: Block, position: int, state: GuestState) -> None:
        self.failed_checks.append((self.bail_out(block, position, state), block.start))

    def _add_exit(self, block: Block, taken: bool, position: int | None = None) -> int:
        counter = next(self._counters)
        self.exits.append(Edge(block, None, None, 0, taken, counter=counter, position=position))
        return counter

    def _depart(self, state: GuestState, pc: Term, counter: int) -> None:
        state.end_lease()
        state.flush()
        state.count(counter, ())
        convention.return_from_region(self.f, pc, state.settle_clock(), state.read)
