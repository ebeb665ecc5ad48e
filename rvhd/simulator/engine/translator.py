"""Translates a region into one native function.

The function takes base, the clock and the pc to start at, and returns the next pc and the clock. A
guest call is a native call, after which the returned pc is compared with the expected one; on any
difference the function returns it in turn, so `longjmp` and a changed return address need nothing
special. Anything unusual is left to the interpreter, by returning that instruction's pc plus one.
"""

from __future__ import annotations

from collections.abc import Iterator

from rvhd.isa import Decoded, InstructionSet
from rvhd.isa.behaviour import Access
from rvhd.simulator.engine import counting, runtime
from rvhd.simulator.engine.emitter import RARELY, USUALLY, Function, Term, weights
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.engine.guest_state import GuestState, define_homes, type_of
from rvhd.simulator.engine.interpreter import NATIVE_RESULT
from rvhd.simulator.engine.layout import CLOCK_BITS, Exit, Slot, control
from rvhd.simulator.engine.loops import Window, merge, plan_scopes, window_of
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered
from rvhd.simulator.engine.shapes import shape_of
from rvhd.simulator.timing import Timing

_MAX_COMPARED_TARGETS = 3


def function_name(start: int) -> str:
    return f"region_{start:08x}"


class RegionTranslator(InstructionLowering):
    def __init__(
        self, region: Region, isa: InstructionSet, timing: Timing, counters: Iterator[int]
    ) -> None:
        self._name = function_name(region.start)
        header = f"preserve_nonecc {NATIVE_RESULT} @{self._name}(ptr %base, i64 %clock, i32 %pc)"
        super().__init__(Function(header), isa)
        self._region = region
        self._timing = timing
        self._counters = counters
        counting.choose_tree(region, counters)
        self._scopes = plan_scopes(region)
        self._pending = self._plan_clock()
        self._arrivals: dict[Block, list[tuple[str, GuestState]]] = {b: [] for b in region.blocks}
        self._departures: list[tuple[str, Term, str, int]] = []
        self._tables: list[str] = []
        #: The ways out that are not edges of the flow graph.
        self.exits: list[Edge] = []
        #: For each exit after a failed memory check: its counter, and the block to be careful in.
        self.failed_checks: list[tuple[int, int]] = []

    def translate(self) -> str:
        self._prologue()
        headers = [self._translate_block(block) for block in self._region.blocks]
        self._epilogue()
        for fill_in_phis in headers:
            next(fill_in_phis, None)
        return "".join(self._tables) + self.f.text()

    # Operands and checks of the instruction in hand

    def pc(self) -> int:
        return self._block.start + 4 * self._position

    def field(self, name: str) -> Term:
        return self._decoded.fields[name] & 0xFFFFFFFF

    def read(self, name: str) -> Term:
        return self._state.read(self._decoded.fields[name])

    def write(self, name: str, value: Term) -> None:
        register = self._decoded.fields[name]
        is_final = not self._written_later[self._position] >> register & 1
        is_carried = register in self._scopes[self._block].dirty
        self._state.write(register, value, store_now=is_final and not is_carried)

    def stop(self, reason: Term) -> None:
        self._exit(self._state.copy(), self.pc() | 1, position=self._position)

    def stop_at(self, reason: Exit, address: Term) -> None:
        self.stop(reason)

    def locate(self, access: Access, lower: Expressions) -> str:
        f, state, needed = self.f, self._state, window_of(self._decoded)
        if needed is None or (self._block.careful and not state.is_checked(*needed)):
            return super().locate(access, lower)
        register, window = needed
        if not state.is_checked(register, window):
            with f.when(state.check(register, merge(self._windows_ahead(register)))):
                self.stop(Exit.NONE)
                self._note_failed_check(self._block)
        return f.at(window.low, f.at(f.wide(state.read(register))))

    def _windows_ahead(self, register: int) -> Iterator[Window]:
        for decoded in self._block.instructions[self._position :]:
            if (needed := window_of(decoded)) and needed[0] == register:
                yield needed[1]
            if decoded.writes >> register & 1:
                return

    # The clock

    def _cost(self, decoded: Decoded, stalls: bool) -> int:
        return self._timing.cycles_of(decoded.instruction, stalls) - (1 << CLOCK_BITS)

    def _plan_clock(self) -> dict[Block, int]:
        """What is pending at each block's start, such that its busiest way in adds nothing."""
        pending: dict[Block, int] = {}
        for block in self._region.blocks:
            edge = max((e for e in block.incoming if not e.is_back), key=lambda e: e.weight)
            source = edge.source
            pending[block] = 0
            if source and source.flow != "call":
                own = sum(map(self._cost, source.instructions, source.stalls))
                pending[block] = pending[source] + own + edge.taken * self._timing.taken
        return pending

    # Blocks

    def _prologue(self) -> None:
        f, blocks = self.f, self._region.blocks
        define_homes(f)
        makes_calls = any(block.flow == "call" for block in blocks)
        if makes_calls or any(self._is_transfer(e) for block in blocks for e in block.outgoing):
            with f.when(f.let("icmp slt i64 %clock, 0")):
                self._return("%pc", "%clock")
        if makes_calls:
            depth = f.let(f"ptrtoint ptr {f.let('call ptr @llvm.stacksave()')} to i64")
            with f.when(f.let(f"icmp ult i64 {depth}, {f.get(control('stack_limit'))}")):
                self._return("%pc", "%clock")
        usual, *others = sorted(self._region.entries, key=lambda edge: -edge.weight)
        if others:
            with f.when(f.let(f"icmp ne i32 %pc, {usual.address}")):
                cases = [(edge.address or 0, edge) for edge in others]
                self._switch("i32 %pc", cases[1:], others[0], GuestState(f, "%clock"))
        self._follow(usual, GuestState(f, "%clock"))

    def _translate_block(self, block: Block) -> Iterator[None]:
        """Translates it now. Advance the result once all blocks are, to finish its phis."""
        self.f.start(f"g{block.rank}")
        self._block = block
        phis = self._join(block)
        next(phis, None)
        state = self._state
        state.flush(keep=self._scopes[block].dirty)
        self._written_later = [0]
        for decoded in block.instructions[:0:-1]:
            self._written_later.append(self._written_later[-1] | decoded.writes)
        self._written_later.reverse()
        for self._position, self._decoded in enumerate(block.instructions):
            lowered = self.lower(self._decoded.instruction)
            state.pending += self._cost(self._decoded, block.stalls[self._position])
        self._finish_block(block, lowered, state)
        return phis

    def _join(self, block: Block) -> Iterator[None]:
        """Sets the state at a block's start, then waits for its back edges to be known."""
        f, arrivals, scope = self.f, self._arrivals[block], self._scopes[block]
        if len(block.incoming) == 1:
            self._state = arrivals[0][1]
            return
        state = self._state = GuestState(f, f.name(), self._pending[block])
        state.dirty, state.windows = set(scope.dirty), dict(scope.windows)
        registers = list(scope.carried)
        if len(arrivals) == len(block.incoming):  # no back edge: keep what all paths agree on
            first, *rest = (arrival for _, arrival in arrivals)
            for register, value in first.values.items():
                if register not in registers and all(s.values.get(register) == value for s in rest):
                    state.values[register] = value
            for register, window in first.windows.items():
                if all(s.is_checked(register, window) for s in rest):
                    state.windows.setdefault(register, window)
        names = {register: f.name() for register in registers}
        state.values.update(names)
        clock, line = state.clock, len(f.lines)
        f.do("")
        yield
        phis = [_phi(clock, "i64", [(arrival.clock, label) for label, arrival in arrivals])]
        for register, name in names.items():
            values = [(arrival.values[register], label) for label, arrival in arrivals]
            phis.append(_phi(name, type_of(register), values))
        f.lines[line] = "\n".join(phis)

    def _finish_block(self, block: Block, lowered: Lowered, state: GuestState) -> None:
        f, edges = self.f, block.outgoing
        if block.flow == "branch":
            assert lowered.condition is not None
            with f.when(lowered.condition, (edges[0].weight, edges[1].weight)):
                jumping = state.copy()
                jumping.pending += self._timing.taken
                self._follow(edges[0], jumping)
            self._follow(edges[1], state)
        elif lowered.target is None:
            self._follow(edges[0], state)
        else:
            state.pending += self._timing.taken
            if not shape_of(self._decoded.instruction).distance:
                f.set(control("last_jump"), self.pc())
            if block.flow == "call":
                state = self._call(block, lowered.target, state)
            self._jump_target = lowered.target
            self._select_edge(lowered.target, edges, state)

    def _select_edge(self, target: Term, edges: list[Edge], state: GuestState) -> None:
        f, (*known, other) = self.f, edges
        cases = [(edge.address or 0, edge) for edge in known]
        if not cases:
            self._follow(other, state)
        elif len(cases) <= _MAX_COMPARED_TARGETS:
            self._switch(f"i32 {target}", cases, other, state)
        else:
            # Numbering the targets lets LLVM make a jump table, not a tree of comparisons.
            numbers = {address: number for number, (address, _) in enumerate(cases, 1)}
            addresses = range(min(numbers), min(max(numbers), min(numbers) + 0x10000) + 8, 4)
            entries = ", ".join(f"i16 {numbers.get(address, 0)}" for address in addresses[:-1])
            table = f"@{self._name}.{len(self._tables)}"
            self._tables.append(
                f"{table} = private constant [{len(addresses)} x i16] [{entries}, i16 0]\n"
            )
            index = f.let(f"lshr i32 {f.let(f'sub i32 {target}, {addresses[0]}')}, 2")
            index = f.let(f"call i32 @llvm.umin(i32 {index}, i32 {len(addresses) - 1})")
            number = f.load("i16", f.let(f"getelementptr i16, ptr {table}, i64 {f.wide(index)}"))
            self._switch(f"i16 {number}", list(enumerate(known, 1)), other, state)

    def _switch(
        self, typed: str, cases: list[tuple[int, Edge]], default: Edge, state: GuestState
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
            self._follow(edge, state.copy())

    # Edges

    def _follow(self, edge: Edge, state: GuestState) -> None:
        f, target = self.f, edge.target
        if target is None:
            self._leave(edge, state)
            return
        scope, joins = self._scopes[target], len(target.incoming) > 1
        if joins:
            clock = state.settle_clock(self._pending[target])
            if edge.is_back:
                with f.when(f.let(f"icmp slt i64 {clock}, 0")):
                    self._exit(state.copy(), target.start, edge.taken)
            for register, window in scope.windows.items():
                if not state.is_checked(register, window):
                    with f.when(state.check(register, window)):
                        self._give_up_at(edge, target, state.copy())
        if edge.counter is not None:
            state.count(edge.counter, scope.carried)
        if joins:
            state.flush(keep=scope.dirty)
            for register in scope.carried:
                state.read(register)
        self._arrivals[target].append((f.block, state))
        f.jump(f"g{target.rank}")

    def _give_up_at(self, edge: Edge, target: Block, state: GuestState) -> None:
        if edge.source:
            self._exit(state, target.start | 1, edge.taken)
            self._note_failed_check(target)
        else:  # nothing has run, so the counter is only for the profile
            counter = next(self._counters)
            self._depart(state, target.start | 1, counter)
            self.failed_checks.append((counter, target.start))

    def _is_transfer(self, edge: Edge) -> bool:
        """It goes on in another region, rather than back to the caller or the interpreter."""
        returns = edge.source is not None and edge.source.flow == "return"
        return edge.target is None and not returns and not counting.is_cold_exit(edge)

    def _leave(self, edge: Edge, state: GuestState) -> None:
        f, pc = self.f, self._jump_target if edge.address is None else edge.address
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
                f.end(f"ret {NATIVE_RESULT} {self._call_native(native, clock, pc, 'musttail ')}")
        self._return(pc, clock)

    def _call(self, block: Block, target: Term, state: GuestState) -> GuestState:
        f = self.f
        state.flush()
        clock, native = state.settle_clock(), self._native_at(target)
        counter = self._add_exit(taken=True)
        with f.when(f.let(f"icmp eq ptr {native}, null")):
            self._depart(state, target, counter)
        result = self._call_native(native, clock, target)
        pc = f.let(f"extractvalue {NATIVE_RESULT} {result}, 0")
        after = GuestState(f, f.let(f"extractvalue {NATIVE_RESULT} {result}, 1"))
        astray, in_time, back = f.label(), f.label(), f.label()
        f.branch(f.let(f"icmp ne i32 {pc}, {block.end & 0xFFFFFFFF}"), astray, in_time, RARELY)
        f.start(in_time)
        f.branch(f.let(f"icmp slt i64 {after.clock}, 0"), astray, back, RARELY)
        f.start(astray)
        self._depart(after, pc, counter)
        f.start(back)
        return after

    def _native_at(self, pc: Term) -> str:
        return self.f.get(Slot.NATIVE, runtime.find_slot(self.f, pc)[0])

    def _call_native(self, native: str, clock: str, pc: Term, kind: str = "") -> str:
        arguments = f"ptr %base, i64 {clock}, i32 {pc}"
        return self.f.let(f"{kind}call preserve_nonecc {NATIVE_RESULT} {native}({arguments})")

    # Ways out

    def _add_exit(self, taken: bool, position: int | None = None) -> int:
        counter = next(self._counters)
        self.exits.append(Edge(self._block, None, None, 0, taken, False, counter, position))
        return counter

    def _note_failed_check(self, block: Block) -> None:
        self.failed_checks.append((self._departures[-1][3], block.start))

    def _exit(
        self, state: GuestState, pc: int, taken: bool = False, position: int | None = None
    ) -> None:
        self._depart(state, pc, self._add_exit(taken, position))

    def _depart(self, state: GuestState, pc: Term, counter: int) -> None:
        state.flush()
        self._departures.append((self.f.block, pc, state.settle_clock(), counter))
        self.f.jump("depart")

    def _epilogue(self) -> None:
        """The rare ways out share the code that counts them."""
        if not self._departures:
            return
        f = self.f
        f.start("depart")
        labels, *columns = zip(*self._departures, strict=True)
        for name, type, column in zip(
            ("%to", "%time", "%exit"), ("i32", "i64", "i32"), columns, strict=True
        ):
            f.do(_phi(name, type, list(zip(column, labels, strict=True))))
        cell = f.let(f"getelementptr i64, ptr @counters, i64 {f.wide('%exit')}")
        f.store("i64", f.let(f"add i64 {f.load('i64', cell)}, 1"), cell)
        self._return("%to", "%time")

    def _return(self, pc: Term, clock: str) -> None:
        half = self.f.let(f"insertvalue {NATIVE_RESULT} poison, i32 {pc}, 0")
        whole = self.f.let(f"insertvalue {NATIVE_RESULT} {half}, i64 {clock}, 1")
        self.f.end(f"ret {NATIVE_RESULT} {whole}")


def _phi(name: str, type: str, incoming: list[tuple[Term, str]]) -> str:
    return f"{name} = phi {type} " + ", ".join(f"[{value}, %{label}]" for value, label in incoming)
