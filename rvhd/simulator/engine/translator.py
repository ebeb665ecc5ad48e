"""Translates a region into one native function.

The function takes base, the clock and the pc to start at, and returns the next pc and the clock. A
guest call is a native call, after which the returned pc is compared with the expected one; on any
difference the function returns it in turn, so `longjmp` and a changed return address need nothing
special. Anything unusual is left to the interpreter, by returning that instruction's pc plus one.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from rvhd.flow import RA_BIT, registers_in, shape_of
from rvhd.isa import Instruction, InstructionSet
from rvhd.isa.behaviour import Access
from rvhd.isa.registers import A0, SP
from rvhd.isa.sizes import straddles
from rvhd.native import USUALLY, Function, Term, weights
from rvhd.simulator.calls import Tracking, call_code, call_layout
from rvhd.simulator.engine import convention, counting, device_code, runtime
from rvhd.simulator.engine.block_waits import BlockWaits
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.guest_state import GuestState, counter_homes, define_homes
from rvhd.simulator.engine.joins import Arrival, Join
from rvhd.simulator.engine.loops import Scope
from rvhd.simulator.engine.path_code import PathCode, leave_note
from rvhd.simulator.engine.plan import Plan, tick
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered
from rvhd.simulator.engine.windows import Window, merge, window_of
from rvhd.simulator.layout import CLOCK_BITS, NATIVE_MARGIN, Exit, Slot, control
from rvhd.system.timing import Timing

_MAX_COMPARED_TARGETS = 3
#: The most bytes of guest code that a jump table covers.
_MAX_TABLE_SPAN = 0x10000


def function_name(start: int) -> str:
    return f"region_{start:08x}"


class _PlacedInstruction(InstructionLowering):
    """The operands and checks of the instruction at one position in a block."""

    def __init__(
        self,
        translator: RegionTranslator,
        block: Block,
        position: int,
        state: GuestState,
        waits: BlockWaits,
    ) -> None:
        super().__init__(translator.f, translator.isa)
        self.slows_data = bool(translator.timing.hierarchy)
        self._waits = waits
        self._translator = translator
        self._block = block
        self._position = position
        self._decoded = block.instructions[position]
        self._state = state

    def pc(self) -> int:
        return self._block.addresses[self._position]

    def field(self, name: str) -> Term:
        return self._decoded.fields[name] & 0xFFFFFFFF

    def read(self, name: str) -> Term:
        return self._state.read(self._decoded.fields[name])

    def write(self, name: str, value: Term) -> None:
        register = self._decoded.fields[name]
        can_wait = self._translator.plan.can_delay_store(register, self._block, self._position + 1)
        self._state.write(register, value, store_now=not can_wait)

    def stop(self, reason: Term) -> None:
        self._translator.bail_out(self._block, self._position, self._state.copy())

    def stop_at(self, reason: Exit, address: Term) -> None:
        self.stop(reason)

    def may_jump_to_itself(self, instruction: Instruction) -> bool:
        """Checking every return would slow calls, and one that is stuck directly follows a call.

        That call is in this region, or just before it.
        """
        block = self._block
        if block.flow == "return":
            follows_call = any(e.source and e.source.flow == "call" for e in block.incoming)
            is_first = block.start == self._translator.region.start
            if self._position > 0 or not (follows_call or is_first):
                return False
        return super().may_jump_to_itself(instruction)

    def check_callee(self, instruction: Instruction, target: Term) -> None:
        if self._translator.may_call_unmarked(self._block, target):
            call_code.check_callee(self.f, target, lambda: self.stop(Exit.NEW_CONTEXT))

    def serve(self, access: Access, address: Term) -> None:
        needed = window_of(self._decoded)
        is_aligned = needed is not None and self._state.is_checked(*needed)
        self._waits.serve(self.pc(), access, address, is_aligned)

    def check_access(self, access: Access, lower: Expressions) -> str:
        f, block, state, needed = self.f, self._block, self._state, window_of(self._decoded)
        if needed is None or (block.takes_slow_path and not state.is_checked(*needed)):
            return super().check_access(access, lower)
        register, window = needed
        offset = self._decoded.fields[access.address.args[1].detail]
        if not state.is_checked(register, window):
            with f.when(state.check(self._windows_ahead(register))):
                counter = self._translator.bail_out(block, self._position, state.copy())
                self._translator.failed_checks.append((counter, block.start))
        return f.at(offset, f.at(f.wide(state.read(register))))

    def _windows_ahead(self, register: int) -> dict[int, Window]:
        """What one check can cover for the rest of the block, starting with this register's."""
        wanted: dict[int, list[Window]] = {}
        written = 0
        for decoded in self._block.instructions[self._position :]:
            needed = window_of(decoded)
            if needed and not written >> needed[0] & 1 and not self._state.is_checked(*needed):
                wanted.setdefault(needed[0], []).append(needed[1])
            written |= decoded.writes
        merged = {base: merge(windows) for base, windows in wanted.items()}
        return {b: w for b, w in merged.items() if w.permission == merged[register].permission}


class RegionTranslator:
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
                cases = [(edge.address or 0, edge) for edge in others]
                self._switch("i32 %pc", cases[1:], others[0], entered, "%pc")
        self._follow(usual, entered)

    def _enter(self, state: GuestState) -> None:
        """The region is sure to run."""

    def _define_counters(self) -> None:
        self.f.lines[self._homes_line] = counter_homes(self.counters, "@counters")

    def _translate_block(self, block: Block) -> None:
        plan, scope, arrivals = self.plan, self.plan.scopes[block], self._arrivals[block]
        self.f.start(f"g{block.rank}")
        state = arrivals[0].state
        is_header = any(edge.is_back for edge in block.incoming)
        if plan.joins(block):
            read_soon = None if is_header else plan.read_soon(block)
            self._joins.append(Join(self.f, arrivals, scope, plan.arriving[block], read_soon))
            state = self._joins[-1].state
        if block in plan.header_counters:
            state.count(plan.header_counters[block], scope.carried)
        if is_header:
            clock = state.settle_clock(plan.pending[block])
            with self.f.when(self.f.let(f"icmp slt i64 {clock}, 0")):
                self._depart(state.copy(), block.start, self._add_exit(block, False, position=0))
        if block in self._checkpoints:
            clock = self.f.let(f"add i64 {state.clock}, {state.pending}")
            with self.f.when(device_code.may_come_due(self.f, clock, self._checkpoints[block])):
                self.bail_out(block, 0, state.copy())
        if block in plan.diamonds:  # there is no way out between its arms and their join
            for failed in self._missing_windows(scope, state):
                self.failed_checks.append((self.bail_out(block, 0, failed), block.start))
        state.flush(keep={*scope.dirty, *registers_in(plan.overwritten_soon(block, 0))})
        self._finish_block(block, self._lower_block(block, state), state)

    def _lower_block(self, block: Block, state: GuestState) -> Lowered:
        is_tracking = isinstance(self, TrackingTranslator)
        waits = BlockWaits(self.f, block, self.timing, self.isa.alignment, is_tracking)
        for position, decoded in enumerate(block.instructions):
            waits.before(position, state)
            placed = _PlacedInstruction(self, block, position, state, waits)
            lowered = placed.lower(decoded.instruction, decoded.size, self._latencies)
            waits.after(position, lowered)
            charge = block.charges[position]
            if charge.path:
                rules = self._path_rules
                code = PathCode(placed, decoded.instruction, rules, charge.path, is_tracking)
                is_jump = lowered.target is not None
                if is_jump and block.flow == "indirect" and not is_tracking:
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

        for register in registers_in(diamond.writes):
            value = select("i32", *(end.read(register) for end in ends))
            can_wait = self.plan.can_delay_store(register, block, len(block.instructions) + 1)
            state.write(register, value, store_now=not can_wait)
        for arm, amounts in zip(arms, ((1, 0), (0, 1)), strict=True):
            for edge in arm.edges:
                if edge.counter is not None:
                    state.count(edge.counter, scope.carried, select("i64", *amounts))
        state.pending = self.plan.pending[diamond.join]
        spent = select("i64", *(end.pending - state.pending for end in ends))
        state.clock = f.let(f"add i64 {state.clock}, {spent}")
        self._follow(Edge(block, diamond.join, diamond.join.start, block.count), state)

    def _select_edge(self, block: Block, target: Term, state: GuestState) -> None:
        f, (*known, other) = self.f, block.outgoing
        cases = [(edge.address or 0, edge) for edge in known]
        if not cases:
            self._follow(other, state, target)
        elif len(cases) <= _MAX_COMPARED_TARGETS:
            self._switch(f"i32 {target}", cases, other, state, target)
        else:
            # Numbering the targets lets LLVM make a jump table, not a tree of comparisons.
            numbers = {address: number for number, (address, _) in enumerate(cases, 1)}
            last = min(max(numbers), min(numbers) + _MAX_TABLE_SPAN)
            step = self.isa.alignment
            addresses = range(min(numbers), last + 2 * step, step)
            table = f.table("i16", [*(numbers.get(address, 0) for address in addresses[:-1]), 0])
            distance = f.let(f"sub i32 {target}, {addresses[0]}")
            index = f.let(f"lshr i32 {distance}, {step.bit_length() - 1}")
            index = f.let(f"call i32 @llvm.umin(i32 {index}, i32 {len(addresses) - 1})")
            number = f.load("i16", f.let(f"getelementptr i16, ptr {table}, i64 {f.wide(index)}"))
            self._switch(f"i16 {number}", list(enumerate(known, 1)), other, state, target)

    def _switch(
        self, typed: str, cases: list[tuple[int, Edge]], default: Edge, state: GuestState, pc: Term
    ) -> None:
        f, type = self.f, typed.split()[0]
        edges = [default, *(edge for _, edge in cases)]
        labels = [f.label() for _ in edges]
        listed = " ".join(
            f"{type} {n}, label %{to}" for (n, _), to in zip(cases, labels[1:], strict=True)
        )
        odds = weights(*(edge.weight for edge in edges))
        f.end(f"switch {typed}, label %{labels[0]} [{listed}]{odds}")
        for label, edge in zip(labels, edges, strict=True):
            f.start(label)
            self._follow(edge, state.copy(), pc)

    # Edges

    def _follow(self, edge: Edge, state: GuestState, computed: Term = 0) -> None:
        """`computed` is where an edge without an address leads."""
        f, target = self.f, edge.target
        if edge.source and edge.source in self._path_on_edges:
            self._follow_path_rules(edge.source, edge, computed)
        if target is None:
            self._leave(edge, state, computed if edge.address is None else edge.address)
            return
        scope, joins = self.plan.scopes[target], self.plan.joins(target)
        if joins:
            state.settle_clock(self.plan.arriving[target])
            for failed in self._missing_windows(scope, state):
                # On the way in nothing has run, so the counter is only for the profile.
                source = edge.source
                counter = self._add_exit(source, edge.taken) if source else next(self._counters)
                self._depart(failed, target.start | 1, counter)
                self.failed_checks.append((counter, target.start))
        in_header = self.plan.header_counters.get(target)
        if in_header is not None and not edge.is_back:
            state.count(in_header, scope.carried, -1)
        if edge.counter is not None and edge.counter != in_header:
            state.count(edge.counter, scope.carried)
        if joins:
            state.flush(keep=scope.dirty)
        self._arrivals[target].append(Arrival(f.block, f.reserve_line(), edge.weight, state))
        f.jump(f"g{target.rank}")

    def _follow_path_rules(self, source: Block, edge: Edge, computed: Term) -> None:
        code, lowered = self._path_on_edges[source]
        known = None
        if edge.target:
            known = straddles(edge.target.start, edge.target.instructions[0].size)
        lowered = lowered._replace(target=computed if edge.address is None else edge.address)
        code.follow(
            source.charges[-1].path, source.instructions[-1].size, lowered, straddling=known
        )

    def _missing_windows(self, scope: Scope, state: GuestState) -> Iterator[GuestState]:
        """Check what the scope relies on. Yields once on each path where a check has failed."""
        for register, window in scope.windows.items():
            if not state.is_checked(register, window):
                with self.f.when(state.check({register: window})):
                    yield state.copy()

    def _is_transfer(self, edge: Edge) -> bool:
        """It goes on in another region, rather than back to the caller or the interpreter."""
        returns = edge.source is not None and edge.source.flow == "return"
        return edge.target is None and not returns and not counting.is_cold_exit(edge)

    def _leave(self, edge: Edge, state: GuestState, pc: Term) -> None:
        f = self.f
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

    def _add_exit(self, block: Block, taken: bool, position: int | None = None) -> int:
        counter = next(self._counters)
        self.exits.append(Edge(block, None, None, 0, taken, counter=counter, position=position))
        return counter

    def _depart(self, state: GuestState, pc: Term, counter: int) -> None:
        state.flush()
        state.count(counter, ())
        convention.return_from_region(self.f, pc, state.settle_clock(), state.read)


class TrackingTranslator(RegionTranslator):
    """Counts in the row of the context that the region is entered in, and leaves if that changes.

    Regions are cut at marked addresses, so only a region's first block can be marked.
    """

    def __init__(
        self,
        region: Region,
        isa: InstructionSet,
        timing: Timing,
        counters: Iterator[int],
        tracking: Tracking,
    ) -> None:
        super().__init__(region, isa, timing, counters)
        self._tracking = tracking

    def may_call_unmarked(self, block: Block, target: Term) -> bool:
        is_seen = block.flow == "call" and self._tracking.sees_every_call
        return is_seen and target not in self._tracking.marks

    def _enter(self, state: GuestState) -> None:
        f, start = self.f, self.region.start

        def interpret() -> None:
            convention.return_from_region(f, start | 1, "%clock", state.read)

        def start_measuring() -> None:
            left = f.let(f"ashr i64 %clock, {CLOCK_BITS}")
            spare = f.let(f"sub i64 {f.get(call_code.MEASURED_LEFT)}, {left}")
            with f.when(f.let(f"icmp sle i64 {spare}, {NATIVE_MARGIN}")):
                interpret()
            f.set(call_code.MEASURED_LEFT, spare)

        if start in self._tracking.marks:
            with f.when(f.let(f"icmp eq i32 %pc, {start}"), USUALLY):
                if self._tracking.sees_every_call:
                    following = call_code.next_context(f, start, interpret)
                else:
                    following = f.let(f"or i64 {f.get(call_code.CONTEXT)}, {call_layout.MEASURED}")
                call_code.arrive(f, following, start_measuring)
        self._context = f.get(call_code.CONTEXT)
        self._size_line = f.reserve_line()
        cells = f.at(8 * self._first_counter, "@counters")
        find_row = call_code.region_row if self._tracking.sees_every_call else call_code.either_row
        row = find_row(f, cells, "%row_size")
        self._counter_array = f.at(call_layout.ROW_HEADER - 8 * self._first_counter, row)

    def _define_counters(self) -> None:
        size = call_layout.ROW_HEADER + 8 * len(self.counters)
        self.f.lines[self._size_line] = f"%row_size = add i64 {size}, 0"
        self.f.lines[self._homes_line] = counter_homes(self.counters, self._counter_array)

    def _lower_block(self, block: Block, state: GuestState) -> Lowered:
        f = self.f
        if block.start in self._tracking.marks and len(block.incoming) > 1:
            # A jump within the region must pass the mark, unless the way in did.
            with f.when(f.let(f"icmp ne i32 %pc, {block.start}")):
                counter = self._add_exit(block, taken=False, position=0)
                way_out = Edge(None, None, block.start, 1, counter=counter)
                self._leave(way_out, state.copy(), block.start)
        return super()._lower_block(block, state)

    def _call(self, block: Block, target: Term, state: GuestState) -> GuestState:
        call_code.push(self.f, block.end & 0xFFFFFFFF, state.read(SP))
        if self.may_call_unmarked(block, target):
            call_code.enter_callee(self.f, target)
        return super()._call(block, target, state)

    def _unchanged_by_calls(self) -> list[str]:
        return [f"icmp eq i64 {self.f.get(call_code.CONTEXT)}, {self._context}"]

    def _select_edge(self, block: Block, target: Term, state: GuestState) -> None:
        f, edges = self.f, block.outgoing
        if block.flow in ("indirect", "return"):
            is_ret = bool(block.instructions[-1].reads & RA_BIT)
            if is_ret:
                state.flush()
            call_code.pop(f, target, "true" if is_ret else "false")
            context = f.get(call_code.CONTEXT)
            with f.when(call_code.differ_in_measuring(f, context, self._context), None):
                clock = f.let(f"add i64 {state.clock}, {state.pending}")
                f.add_to(call_code.MEASURED_LEFT, f.let(f"ashr i64 {clock}, {CLOCK_BITS}"))
            if len(edges) > 1:
                with f.when(f.let(f"icmp ne i64 {context}, {self._context}")):
                    self._follow(edges[-1], state.copy(), target)
        super()._select_edge(block, target, state)
