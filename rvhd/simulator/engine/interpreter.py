"""Generates the native interpreter: a handler for each instruction, each tail-calling the next.

A handler takes its operands from a decoded slot, counts itself there, and takes one from the fuel,
so a run stops on an exact instruction. The tracing variant also writes a record of each, and the
tracking variants also count it for its calling context. Any of them may also check it.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from rvhd.flow import LINKS, RA_BIT, shape_of
from rvhd.isa import STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.behaviour import VECTOR_LENGTH, Access
from rvhd.isa.registers import SP
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout, records, wait_layout
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine import (
    check_helpers,
    convention,
    csr_access,
    device_code,
    runtime,
    wait_code,
)
from rvhd.simulator.engine.check_code import CheckCode
from rvhd.simulator.engine.handlers import Sized, pairs, singles
from rvhd.simulator.engine.path_code import PathCode, row_of
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered, read_state
from rvhd.simulator.layout import CLOCK_BITS, NATIVE_MARGIN, Exit, Slot, control
from rvhd.system.timing import Timing

#: Outside a measured call, translated code gets at least this budget, however few are left.
_LEAST_BUDGET = 1 << 16


def interpreter_module(
    isa: InstructionSet,
    latencies: dict[str, str],
    tracing: bool,
    tracking: bool = False,
    timed: bool = False,
    paths: Timing | None = None,
    stored: tuple[tuple[int, str], ...] = (),
    has_waits: bool = False,
    checking: bool = False,
) -> str:
    """Exports `run(base, fuel)`, which returns an `Exit`, and the table of `handlers`.

    `paths` gives the stalls that depend on the path, and `stored` is `Architecture.stored`.
    """
    undecoded = _Handler("undecoded", isa, tracing)
    undecoded.stop(Exit.UNDECODED)
    next_page = _Handler("next_page", isa, tracing)
    next_page.go_to(next_page.pc())
    kind = _TrackingHandler if tracking else _Handler
    handlers = [undecoded, _enter(kind("enter", isa, tracing, timed, has_waits)), next_page]
    for (mnemonic, size), number in singles(isa).items():
        handlers.append(kind(f"do.{number}", isa, tracing, timed, has_waits))
        handlers[-1].paths = paths
        handlers[-1].is_checking = checking
        handlers[-1].execute(isa[mnemonic], size, latencies)
    start = _Handler("start", isa, tracing)
    start.dispatch("%slot")
    helpers = runtime.helpers(isa.alignment, has_waits)
    helpers += csr_access.helpers(stored) + device_code.helpers()
    if tracking:
        helpers += call_code.helpers()
    if checking:
        helpers += check_helpers.helpers()
    return _module(handlers) + start.f.text() + _run(isa.alignment) + helpers


def pairs_module(isa: InstructionSet) -> str:
    """Exports the `handlers` of the pairs. They suit any instruction set of the same alignment."""
    handlers = []
    for ((first, size), second), number in pairs(isa).items():
        handlers.append(_PairHandler(f"do.{number}", isa, tracing=False))
        handlers[-1].execute(STANDARD_ISA[first], size, {}, then=second)
    return _module(handlers)


def _module(handlers: Sequence["_Handler"]) -> str:
    table = ", ".join(f"ptr @{handler.name}" for handler in handlers)
    functions = "".join(handler.f.text() for handler in handlers)
    return (
        f"@handlers = protected constant [{len(handlers)} x ptr] [{table}]\n{functions}{_leave()}"
    )


def _header(name: str) -> str:
    return f"internal preserve_nonecc i32 @{name}(ptr %base, ptr %slot, i64 %fuel, i64 %cycles)"


class _Handler(InstructionLowering):
    def __init__(
        self,
        name: str,
        isa: InstructionSet,
        tracing: bool,
        timed: bool = False,
        has_waits: bool = False,
    ) -> None:
        super().__init__(Function(_header(name)), isa)
        self.has_waits = self.slows_data = has_waits
        #: It stops at the deadline.
        self.is_timed = timed
        self.paths: Timing | None = None
        self.is_checking = False
        self.name = name
        self.slot = "%slot"
        self.fuel: Term = "%fuel"
        self.cycles: Term = "%cycles"
        self._tracing = tracing
        self._immediate: str | None = None

    def pc(self) -> Term:
        pc = self.f.get(Slot.PC, self.slot)
        return self.f.let(f"and i32 {pc}, {-self.isa.alignment}")  # tells LLVM it is aligned

    def field(self, name: str) -> Term:
        if name == self._immediate:
            return self.f.get(Slot.IMMEDIATE, self.slot)
        if name not in layout.REGISTER_OPERANDS:
            return runtime.extract(self.f, self._instruction, name, self.pc())
        number = Field(Slot.REGISTERS + layout.REGISTER_OPERANDS.index(name), "i8")
        return self.f.let(f"zext i8 {self.f.get(number, self.slot)} to i32")

    def read(self, name: str) -> Term:
        return self.f.load("i32", self._register(name))

    def write(self, name: str, value: Term) -> None:
        self.f.store("i32", value, self._register(name))
        self.f.set(Field(layout.REGISTERS, "i32"), 0)  # cheaper than testing for x0

    def read_csr(self, is_written: Term) -> Term:
        number = self.field("csr")
        with self.f.when(csr_access.is_illegal(self.f, number, is_written)):
            self.stop(Exit.ILLEGAL)
        return csr_access.read(self.f, number, self.fuel, self.cycles)

    def write_csr(self, value: Term) -> None:
        csr_access.write(self.f, self.field("csr"), value, self.fuel, self.cycles)
        if self.is_timed:
            device_code.notice_enabling(self.f)

    def stop_at_self_jump(self) -> None:
        if not self.is_timed:
            self.stop(Exit.SELF_JUMP)
            return
        with self.f.when(self.f.let(f"xor i1 {device_code.will_tick(self.f)}, true")):
            self.stop(Exit.SELF_JUMP)

    def end_slow_access(self, reason: str, address: Term) -> None:
        f = self.f
        with f.when(f.let(f"icmp ne i32 {reason}, 0")):
            self._stop_on(device_code.use_pass(f, reason, self.pc(), address, self.cycles))
            if self._tracing:
                self._record("flags", records.DEVICE)

    def serve(self, access: Access, address: Term) -> None:
        f, bits = self.f, self.f.get(wait_layout.field("data_line_bits"))
        state = wait_code.data_state(f, access, address, bits, is_aligned=False)
        served, row = wait_layout.FREE, wait_code.row_of(f, self.slot)
        counts_here = not (self._tracing or isinstance(self, _TrackingHandler))
        if counts_here and access.stored is None:
            wait_code.count_hit(f, state, row)
            served |= wait_layout.CACHED
        elif counts_here:
            cycles, looks_up = (f.get(wait_layout.field(n)) for n in ("store_cycles", "looks_up"))
            wait_code.count_usual(f, state, row, cycles, looks_up)
            served |= wait_layout.USUAL
        with f.when(f.lacks_bits("i8", state, served), None):
            wait_code.serve(f, self.pc(), self.slot, access, address)

    def stop(self, reason: Term) -> None:
        self.leave(self.pc(), reason)

    def leave(self, pc: Term, reason: Term) -> None:
        self.f.set(control("pc"), self.f.wide(pc))
        self._tail_call("@leave", self.f.let(f"inttoptr i32 {reason} to ptr"))

    def execute(
        self,
        instruction: Instruction,
        size: int,
        latencies: dict[str, str],
        then: Sized | None = None,
    ) -> None:
        f, effects, shape = self.f, instruction.effects, shape_of(instruction)
        if self.has_waits:
            self._fetch(size)
        if effects.system or shape.sleeps:
            self.stop(Exit.SYSTEM)
            return
        self._instruction, self.size, self._immediate = instruction, size, shape.immediate
        if self._tracing:
            self._record_start(instruction)
        checks = CheckCode(self, self.slot, instruction, size) if self.is_checking else None
        if checks:
            checks.before()
        lowered = self.lower(instruction, size, latencies)
        if checks:
            checks.after(lowered)
        if self.has_waits:
            self._note_for_next_fetch(lowered)
        if self._tracing:
            self._record_effects(instruction, lowered)
        if self.paths and self.paths.widest_path(instruction):
            self._follow_path(self.paths, lowered)
        self._count(Slot.COUNT)
        self.fuel = f.let(f"sub i64 {self.fuel}, 1")
        cycles = self.cycles = f.let(f"add i64 {self.cycles}, {self._own_cycles()}")
        if lowered.target is not None:
            with f.when("true" if lowered.condition is None else lowered.condition, None):
                self._jump(lowered.target, is_direct=shape.distance is not None)
            self.cycles = cycles
        following = f.at(size * layout.slot_scale(self.isa.alignment), self.slot)
        if self._tracing:
            crossed: Term = 0
            if effects.access and lowered.address is not None:
                crosses = runtime.crosses(f, lowered.address, effects.access.size)
                crossed = f.let(f"select i1 {crosses}, i16 {records.CROSSED}, i16 0")
            self._record_end(crossed)
            if effects.access and effects.access.condition is not None:
                with f.when(f.has_bits("i32", lowered.results["rd"], 1), None):
                    self._record("flags", records.REFUSED)
            if effects.stream and effects.stream.destination:  # Python copies what it wrote
                with f.when(f.lacks_bits("i64", f.get(control("unwatched_records")), 1), None):
                    self.leave(f.get(Slot.PC, following), Exit.PAUSE)
        if then:
            self._check_fuel(following)
            self.slot = following
            self.execute(STANDARD_ISA[then[0]], then[1], latencies)
        else:
            self._continue(following)

    def go_to(self, pc: Term, handler: Field | None = None) -> None:
        slot, page = runtime.find_slot(self.f, pc, self.isa.alignment)
        with self.f.when(self.f.let(f"icmp eq i32 {page}, 0")):
            self.leave(pc, Exit.PAUSE)
        self._continue(slot, handler)

    def dispatch(self, slot: str, handler: Field | None = None) -> None:
        f = self.f
        handler = handler or (Slot.OWN_HANDLER if self._tracing else Slot.HANDLER)
        index = f.wide(f.get(handler, slot), "i16")
        if self._tracing:
            entry = f.let(f"getelementptr ptr, ptr @handlers, i64 {index}")
        else:  # the engine has put this module's table and that of the pairs together
            entry = f.element(layout.HANDLERS, index, 8)
        self._tail_call(f.load("ptr", entry), slot)

    def pause_if_asked(self, pc: Term) -> None:
        asked = self.f.let(f"load volatile i64, ptr {self.f.at(control('pause_requested').offset)}")
        with self.f.when(self.f.let(f"icmp ne i64 {asked}, 0")):
            self.leave(pc, Exit.PAUSE)

    def take_budget(self, budget: str) -> str:
        """How many instructions translated code may run, given that the fuel allows so many."""
        return budget

    def return_budget(self, left: str) -> None:
        """Translated code has stopped, with so much of its budget left."""

    def _follow_path(self, timing: Timing, lowered: Lowered) -> None:
        f, instruction = self.f, self._instruction
        code = PathCode(self, instruction, timing.path_rules, timing.widest_path(instruction))
        path = f.get(layout.PathRow.PATH, row_of(f, self.slot))
        with f.when(f.let(f"icmp ne i32 {path}, 0"), None):
            flip = partial(self._record, "stalls") if self._tracing else None
            code.follow(path, self.size, lowered, flip)

    def _fetch(self, size: int) -> None:
        f, bits = self.f, self.f.get(wait_layout.field("fetch_line_bits"))
        with f.when(wait_code.is_missing(f, self.pc(), size, self.isa.alignment, bits), None):
            wait_code.fetch(f, self.pc(), size, wait_code.row_of(f, self.slot), self.cycles)
            if self.is_timed:  # an interrupt that has come meanwhile takes its place
                with f.when(device_code.is_due(f, self.cycles)):
                    self.stop(Exit.PAUSE)

    def _note_for_next_fetch(self, lowered: Lowered) -> None:
        f, leaves_bubble = self.f, "false"
        if lowered.target is None:
            stalls = f.wide(f.get(Slot.STALLS, self.slot), "i16")
            leaves_bubble = f.has_bits("i64", stalls, f.get(wait_layout.field("bubbles")))
        else:
            wait_code.note_jump(f, lowered.condition)
        f.set(wait_layout.field("overlap"), f.wide(leaves_bubble, "i1"))
        effects = self._instruction.effects
        written = f.let(f"and i32 {self.registers_named(effects.writes)}, -2")
        rereads = f.has_bits("i32", self.registers_named(effects.reads), written)
        wait_code.describe_previous(f, self._instruction, rereads, leaves_bubble)

    def _count(self, counter: Field) -> None:
        self.f.add_to(counter, 1, self.slot)

    def _jump(self, target: Term, is_direct: bool) -> None:
        f = self.f
        self._count(Slot.TAKEN)
        self.cycles = f.let(f"add i64 {self.cycles}, {runtime.event_cycles(f, self.slot)}")
        if self._tracing:
            following = f.let(f"add i32 {self.pc()}, {self.size}")
            self._record("data", runtime.load_word(f, following, BASE_SIZE))
            self._record_end(records.TAKEN)
        if not is_direct:
            self._log_jump(target)
        self.pause_if_asked(target)
        if is_direct:
            self._continue(f.at(f.let(f"sext i32 {f.get(Slot.TARGET, self.slot)} to i64")))
        else:
            self.go_to(target)

    def _log_jump(self, target: Term) -> None:
        """Note source and target in a lossy hash table, for the translator to find."""
        f = self.f
        f.set(control("last_jump"), f.wide(self.pc()))
        pair = f.let(f"or i64 {f.let(f'shl i64 {f.wide(self.pc())}, 32')}, {f.wide(target)}")
        hashed = f.let(f"lshr i64 {f.let(f'mul i64 {pair}, -7046029254386353131')}, 50")
        index = f.let(f"and i64 {hashed}, {f.wide(f.get(Slot.SITE, self.slot), 'i16')}")
        f.store("i64", pair, f.element(layout.JUMP_LOG, index, 8))

    def _continue(self, slot: str, handler: Field | None = None) -> None:
        self._check_fuel(slot)
        self.dispatch(slot, handler)

    def _check_fuel(self, slot: str) -> None:
        with self.f.when(self.f.let(f"icmp eq i64 {self.fuel}, 0")):
            self._tail_call("@out_of_fuel", slot)
        if self.is_timed:
            with self.f.when(device_code.is_due(self.f, self.cycles)):
                self.leave(self.f.get(Slot.PC, slot), Exit.PAUSE)

    def _tail_call(self, function: str, slot: str) -> None:
        arguments = f"ptr %base, ptr {slot}, i64 {self.fuel}, i64 {self.cycles}"
        reason = self.f.let(f"musttail call preserve_nonecc i32 {function}({arguments})")
        self.f.end(f"ret i32 {reason}")

    def _register(self, name: str) -> str:
        return self.f.element(layout.REGISTERS, self.f.wide(self.field(name)), 4)

    def _own_cycles(self) -> Term:
        return self.f.wide(self.f.get(Slot.CYCLES, self.slot), "i16")

    def _now(self) -> str:
        return self.f.let(f"add i64 {self.cycles}, {self.f.get(control('event_cycles'))}")

    def _record(self, name: str, value: Term) -> None:
        self.f.set(records.FIELDS[name], value, self._record_pointer)

    def _record_start(self, instruction: Instruction) -> None:
        f = self.f
        self._record_pointer = f.load("ptr", f.at(control("record").offset))
        f.store(f"[{records.SIZE} x i8]", "zeroinitializer", self._record_pointer)
        self._started = self._now()
        if self.has_waits:
            waited = f.get(wait_layout.field("fetch_wait"))
            self._started = f.let(f"sub i64 {self._started}, {waited}")
            self._record("fetch_wait", f.let(f"trunc i64 {waited} to i16"))
        self._record("cycle", self._started)
        self._record("pc", self.pc())
        self._record("word", runtime.load_word(f, self.pc(), self.size))
        if self.size == SHORT_SIZE:
            self._record("expanded", self._expanded(instruction))
        self._record("instruction", self.isa.index(instruction))
        for name in instruction.effects.reads:
            self._record(name, self.read(name))
        if instruction.effects.stream or instruction.effects.access:
            f.set(control("places"), 0)
            f.set(control("bursts"), 0)
        if instruction.effects.stream:
            self._record("data", f.let(f"zext i24 {read_state(f, self.isa, VECTOR_LENGTH)} to i32"))

    def _expanded(self, instruction: Instruction) -> Term:
        """The base instruction's word, from the operands in the slot."""
        word: Term = instruction.match
        for operand in instruction.operands:
            word = runtime.insert(self.f, word, operand, self.field(operand.name))
        return word

    def _record_effects(self, instruction: Instruction, lowered: Lowered) -> None:
        for name, result in zip(("result", "result2"), lowered.results.values(), strict=False):
            self._record(name, result)
        if lowered.target is not None:
            self._record("address", lowered.target)
        if instruction.effects.stream or instruction.effects.access:
            for name in ("places", "bursts"):
                self._record(name, self.f.let(f"trunc i64 {self.f.get(control(name))} to i8"))
        if instruction.effects.access and lowered.address is not None and lowered.data is not None:
            self._record("address", lowered.address)
            data = self.f.wide(lowered.data, f"i{8 * instruction.effects.access.size}")
            self._record("data", self.f.let(f"trunc i64 {data} to i32"))
        if instruction.effects.csr_write:
            after = self.f.let(f"add i64 %cycles, {self._own_cycles()}")
            fuel = self.f.let("sub i64 %fuel, 1")
            self._record("data", csr_access.read(self.f, self.field("csr"), fuel, after))

    def _record_end(self, event: Term) -> None:
        """`event` is the flag of a jump or of a word crossing, or zero."""
        f = self.f
        choices = [f"i16 {f.get(field, self.slot)}" for field in (Slot.STALLS, Slot.EVENT_STALLS)]
        stalls = f.let(f"select i1 {f.let(f'icmp eq i16 {event}, 0')}, {', '.join(choices)}")
        flipped = f.get(records.FIELDS["stalls"], self._record_pointer)
        self._record("stalls", f.let(f"xor i16 {stalls}, {flipped}"))
        spent = f.let(f"sub i64 {self._now()}, {self._started}")
        self._record("cycles", f.let(f"trunc i64 {spent} to i32"))
        if self._instruction.effects.access:
            event = f.let(f"or i16 {event}, {f.get(records.FIELDS['flags'], self._record_pointer)}")
        if self.has_waits:
            served = f.let(f"trunc i64 {f.get(wait_layout.field('served'))} to i16")
            event = f.let(f"or i16 {event}, {served}")
            for name in ("served", "fetch_wait"):
                f.set(wait_layout.field(name), 0)
        self._record("flags", event)
        f.add_to(control("record"), records.SIZE)


class _PairHandler(_Handler):
    def end_slow_access(self, reason: str, address: Term) -> None:
        """A machine drops its pairs when it first meets a device."""
        self._stop_on(reason)


class _TrackingHandler(_Handler):
    def execute(
        self,
        instruction: Instruction,
        size: int,
        latencies: dict[str, str],
        then: Sized | None = None,
    ) -> None:
        f, pc = self.f, self.pc()
        with f.when(call_code.is_marked(f, pc)):
            following = call_code.next_context(f, pc, lambda: self.stop_at(Exit.NEW_CONTEXT, pc))
            call_code.arrive(f, following, lambda: None)
        self._context = f.get(call_code.CONTEXT)
        self._measured = call_code.is_measured(f, self._context)
        with f.when(f.let(f"icmp slt i64 {f.get(call_code.MEASURED_LEFT)}, {self._measured}")):
            self.stop(Exit.PAUSE)
        super().execute(instruction, size, latencies, then)

    def check_callee(self, instruction: Instruction, target: Term) -> None:
        with self.f.when(self._names_any(instruction.effects.writes, LINKS), None):
            call_code.check_callee(self.f, target, lambda: self.stop_at(Exit.NEW_CONTEXT, target))

    def take_budget(self, budget: str) -> str:
        """Translated code cannot stop exactly, so it must stay clear of the measured limit.

        Outside a measured call it checks that on entering one, which half of what is left passes.
        """
        f = self.f
        measured = call_code.is_measured(f, f.get(call_code.CONTEXT))
        spare = f.let(f"sub i64 {f.get(call_code.MEASURED_LEFT)}, {NATIVE_MARGIN}")
        half = f.let(
            f"call i64 @llvm.smax(i64 {f.let(f'ashr i64 {spare}, 1')}, i64 {_LEAST_BUDGET})"
        )
        most = f.let(f"select i1 {f.has_bits('i64', measured, 1)}, i64 {spare}, i64 {half}")
        with f.when(f.let(f"icmp sle i64 {most}, 0")):
            self.dispatch("%slot", Slot.OWN_HANDLER)
        budget = f.let(f"call i64 @llvm.umin(i64 {budget}, i64 {most})")
        self.return_budget(f.let(f"sub i64 0, {budget}"))
        return budget

    def return_budget(self, left: str) -> None:
        measured = call_code.is_measured(self.f, self.f.get(call_code.CONTEXT))
        self.f.add_to(call_code.MEASURED_LEFT, self.f.let(f"mul i64 {measured}, {left}"))

    def _count(self, counter: Field) -> None:
        super()._count(counter)
        f = self.f
        if counter is Slot.COUNT:
            self._row = call_code.row_at(f, self.pc(), call_layout.INSTRUCTION, Slot.SIZE)
            with f.when(f.has_bits("i64", self._measured, 1), None):
                f.add_to(call_code.MEASURED_LEFT, -1)
                before = f.let(f"sub i64 {f.get(control('instructions'))}, {self.fuel}")
                f.set(control("last_measured"), f.let(f"add i64 {before}, 1"))
        f.add_to(counter, 1, self._row)

    def _jump(self, target: Term, is_direct: bool) -> None:
        f, effects = self.f, self._instruction.effects
        if effects.jump and effects.jump.condition is None:
            is_call = self._names_any(effects.writes, LINKS)
            with f.when(is_call, None):
                stack_pointer = f.get(Field(layout.REGISTERS + 4 * SP, "i32"))
                following = f.let(f"add i32 {self.pc()}, {self.size}")
                call_code.push(f, following, stack_pointer)
                call_code.enter_callee(f, target)
            if not is_direct:
                with f.when(f.let(f"xor i1 {is_call}, true"), None):
                    call_code.pop(f, target, self._names_any(effects.reads, RA_BIT))
        super()._jump(target, is_direct)

    def _record_start(self, instruction: Instruction) -> None:
        super()._record_start(instruction)
        self._record("context", self.f.let(f"trunc i64 {self._context} to i16"))

    def _names_any(self, operands: Iterable[str], registers: int) -> str:
        """Whether any of these operands is in a mask of registers."""
        return self.f.has_bits("i32", self.registers_named(operands), registers)


def _enter(handler: _Handler) -> _Handler:
    """Runs translated code on a budget, and carries on wherever it leaves off."""
    f = handler.f
    with f.when(f.let(f"icmp sle i64 %fuel, {NATIVE_MARGIN}")):
        handler.dispatch("%slot", Slot.OWN_HANDLER)
    spare = f.let(f"sub i64 %fuel, {NATIVE_MARGIN}")
    budget = f.let(f"call i64 @llvm.umin(i64 {spare}, i64 {f.get(control('native_budget'))})")
    budget = handler.take_budget(budget)
    clock = f.let(f"shl i64 {budget}, {CLOCK_BITS}")
    if handler.is_timed or handler.has_waits:
        f.set(control("cycles"), "%cycles")
    pc, clock, _ = convention.call(
        f,
        f.get(Slot.NATIVE, "%slot"),
        clock,
        handler.pc(),
        lambda register: f.get(Field(layout.REGISTERS + 4 * register, "i32")),
    )
    left = f.let(f"ashr i64 {clock}, {CLOCK_BITS}")
    handler.return_budget(left)
    used = f.let(f"sub i64 {budget}, {left}")
    f.add_to(control("translated"), used)
    handler.fuel = f.let(f"sub i64 %fuel, {used}")
    handler.cycles = f.let(f"add i64 %cycles, {f.let(f'and i64 {clock}, {(1 << CLOCK_BITS) - 1}')}")
    with f.when(f.has_bits("i32", pc, 1)):
        handler.go_to(f.let(f"and i32 {pc}, -2"), Slot.OWN_HANDLER)
    handler.pause_if_asked(pc)
    handler.go_to(pc)
    return handler


def _leave() -> str:
    leave = Function(f"{_header('leave')} noinline")  # the reason travels in place of the slot
    leave.add_to(control("instructions"), leave.let("sub i64 0, %fuel"))
    leave.set(control("cycles"), "%cycles")
    leave.end(f"ret i32 {leave.let('ptrtoint ptr %slot to i32')}")
    f = Function(f"{_header('out_of_fuel')} noinline")
    f.set(control("pc"), f.wide(f.get(Slot.PC, "%slot")))
    f.set(control("cycles"), "%cycles")
    f.end(f"ret i32 {Exit.PAUSE}")
    return leave.text() + f.text()


def _run(alignment: int) -> str:
    f = Function("i32 @run(ptr %base, i64 %fuel)")
    pc = f.let(f"trunc i64 {f.get(control('pc'))} to i32")
    slot, page = runtime.find_slot(f, pc, alignment)
    with f.when(f.let(f"icmp eq i32 {page}, 0")):
        f.end(f"ret i32 {Exit.UNDECODED}")
    f.store("ptr", f.at(layout.STACK_LIMIT), f.at(control("stack_limit").offset))
    f.set(control("streamed"), 0)
    f.add_to(control("instructions"), "%fuel")  # while running, `fuel` of these are still to come
    arguments = f"ptr %base, ptr {slot}, i64 %fuel, i64 {f.get(control('cycles'))}"
    with f.on_stack(f.at(layout.STACK_BOTTOM), f.at(layout.STACK_TOP)):
        reason = f.let(f"call preserve_nonecc i32 @start({arguments})")
    f.end(f"ret i32 {reason}")
    return f.text()
