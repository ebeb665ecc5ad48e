"""Generates one of the interpreter's handlers.

A handler takes its operands from a decoded slot, counts itself there, and takes one from the fuel,
so a run stops on an exact instruction. It ends by tail-calling the next slot's handler.
"""

from functools import partial

from rvhd.flow import shape_of
from rvhd.isa import STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.behaviour import Access
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout, records, wait_layout
from rvhd.simulator.engine import (
    csr_access,
    device_code,
    runtime,
    wait_code,
)
from rvhd.simulator.engine.check_code import CheckCode
from rvhd.simulator.engine.handlers import Sized, Variant
from rvhd.simulator.engine.metering import MeterCode
from rvhd.simulator.engine.path_code import PathCode, row_of
from rvhd.simulator.engine.record_code import RecordCode
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered
from rvhd.simulator.layout import Exit, Slot, control
from rvhd.system.timing import Timing


def header(name: str) -> str:
    return f"internal preserve_nonecc i32 @{name}(ptr %base, ptr %slot, i64 %fuel, i64 %cycles)"


class Handler(InstructionLowering):
    def __init__(self, name: str, isa: InstructionSet, variant: Variant) -> None:
        super().__init__(Function(header(name)), isa)
        self.name = name
        self.variant = variant
        self.slows_data = variant.has_waits
        self.slot = "%slot"
        self.fuel: Term = "%fuel"
        self.cycles: Term = "%cycles"
        self._immediate: str | None = None
        self._record: RecordCode | None = None
        self._meter: MeterCode | None = None
        self._context: Term = 0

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
        if self.variant.timed:
            device_code.notice_enabling(self.f)

    def stop_at_self_jump(self) -> None:
        if not self.variant.timed:
            self.stop(Exit.SELF_JUMP)
            return
        with self.f.when(self.f.let(f"xor i1 {device_code.will_tick(self.f)}, true")):
            self.stop(Exit.SELF_JUMP)

    def end_slow_access(self, reason: str, address: Term) -> None:
        f = self.f
        with f.when(f.let(f"icmp ne i32 {reason}, 0")):
            self._stop_on(device_code.use_pass(f, reason, self.pc(), address, self.cycles))
            if self._record:
                self._record.set("flags", records.DEVICE)

    def serve(self, access: Access, address: Term) -> None:
        f, bits = self.f, self.f.get(wait_layout.field("data_line_bits"))
        state = wait_code.data_state(f, access, address, bits, is_aligned=False)
        served, row = wait_layout.FREE, wait_code.row_of(f, self.slot)
        counts_here = not (self.variant.tracing or self.variant.tracking)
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
        if self.variant.has_waits:
            self._fetch(size)
        if effects.system or shape.sleeps:
            self.stop(Exit.SYSTEM)
            return
        self._instruction, self.size, self._immediate = instruction, size, shape.immediate
        if self.variant.tracing:
            self._start_record(instruction)
        if self.variant.tracing or self.variant.metering:
            self._meter = MeterCode(self, instruction, size, may_be_off=self.variant.tracing)
        checks = CheckCode(self, self.slot, instruction, size) if self.variant.checking else None
        if checks:
            checks.before()
        lowered = self.lower(instruction, size, latencies)
        if checks:
            checks.after(lowered)
        if self.variant.has_waits:
            self._note_for_next_fetch(lowered)
        if self._record:
            self._record.note_effects(lowered)
        if self._meter:
            self._meter.note(lowered, self._context)
        if (paths := self.variant.paths) and paths.widest_path(instruction):
            self._follow_path(paths, lowered)
        self._count(Slot.COUNT)
        self.fuel = f.let(f"sub i64 {self.fuel}, 1")
        cycles = self.cycles = f.let(f"add i64 {self.cycles}, {self._own_cycles()}")
        if lowered.target is not None:
            with f.when("true" if lowered.condition is None else lowered.condition, None):
                self._jump(lowered.target, is_direct=shape.distance is not None)
            self.cycles = cycles
        following = f.at(size * layout.slot_scale(self.isa.alignment), self.slot)
        if self._record:
            self._record.end_in_sequence(lowered, self.cycles)
            if effects.stream and effects.stream.destination:  # Python copies what it wrote
                self.leave(f.get(Slot.PC, following), Exit.PAUSE)
                return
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
        sees_each = self.variant.tracing or self.variant.metering
        handler = handler or (Slot.OWN_HANDLER if sees_each else Slot.HANDLER)
        index = f.wide(f.get(handler, slot), "i16")
        if sees_each:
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

    def _start_record(self, instruction: Instruction) -> None:
        self._record = RecordCode(self, instruction, self.size, self.variant.has_waits)

    def _follow_path(self, timing: Timing, lowered: Lowered) -> None:
        f, instruction = self.f, self._instruction
        code = PathCode(self, instruction, timing.path_rules, timing.widest_path(instruction))
        path = f.get(layout.PathRow.PATH, row_of(f, self.slot))
        with f.when(f.let(f"icmp ne i32 {path}, 0"), None):
            flip = partial(self._record.set, "stalls") if self._record else None
            code.follow(path, self.size, lowered, flip)

    def _fetch(self, size: int) -> None:
        f, bits = self.f, self.f.get(wait_layout.field("fetch_line_bits"))
        with f.when(wait_code.is_missing(f, self.pc(), size, self.isa.alignment, bits), None):
            wait_code.fetch(f, self.pc(), size, wait_code.row_of(f, self.slot), self.cycles)
            if self.variant.timed:  # an interrupt that has come meanwhile takes its place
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
        if self._record:
            self._record.end_in_jump(self.cycles)
        if self._meter:
            self._meter.note_taken()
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
        if self.variant.timed:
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


class PairHandler(Handler):
    def end_slow_access(self, reason: str, address: Term) -> None:
        """A machine drops its pairs when it first meets a device."""
        self._stop_on(reason)
