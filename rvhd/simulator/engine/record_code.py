"""Generates the code with which a handler of the tracing interpreter writes its record."""

from rvhd.isa import Instruction
from rvhd.isa.behaviour import VECTOR_LENGTH
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.native import Term
from rvhd.simulator import records, wait_layout
from rvhd.simulator.engine import csr_access, runtime
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered, read_state
from rvhd.simulator.layout import Slot, control


class RecordCode:
    """Making one starts the record, before the instruction has changed anything."""

    def __init__(
        self, handler: InstructionLowering, instruction: Instruction, size: int, has_waits: bool
    ) -> None:
        f = self.f = handler.f
        self._handler = handler
        self._instruction = instruction
        self._size = size
        self._has_waits = has_waits
        self._pointer = f.load("ptr", f.at(control("record").offset))
        f.store(f"[{records.SIZE} x i8]", "zeroinitializer", self._pointer)
        self._started = self._now("%cycles")
        if has_waits:
            waited = f.get(wait_layout.field("fetch_wait"))
            self._started = f.let(f"sub i64 {self._started}, {waited}")
            self.set("fetch_wait", f.let(f"trunc i64 {waited} to i16"))
        self.set("cycle", self._started)
        self.set("pc", handler.pc())
        self.set("word", runtime.load_word(f, handler.pc(), size))
        if size == SHORT_SIZE:
            self.set("expanded", handler.expanded_word(instruction))
        self.set("instruction", handler.isa.index(instruction))
        for name in instruction.effects.reads:
            self.set(name, handler.read(name))
        if instruction.effects.stream or instruction.effects.access:
            f.set(control("places"), 0)
            f.set(control("bursts"), 0)
        if instruction.effects.stream:
            length = read_state(f, handler.isa, VECTOR_LENGTH)
            self.set("data", f.let(f"zext i24 {length} to i32"))

    def set(self, name: str, value: Term) -> None:
        self.f.set(records.FIELDS[name], value, self._pointer)

    def note_effects(self, lowered: Lowered) -> None:
        f, effects = self.f, self._instruction.effects
        for name, result in zip(("result", "result2"), lowered.results.values(), strict=False):
            self.set(name, result)
        if lowered.target is not None:
            self.set("address", lowered.target)
        if effects.stream or effects.access:
            for name in ("places", "bursts"):
                self.set(name, f.let(f"trunc i64 {f.get(control(name))} to i8"))
        if effects.access and lowered.address is not None and lowered.data is not None:
            self.set("address", lowered.address)
            data = f.wide(lowered.data, f"i{8 * effects.access.size}")
            self.set("data", f.let(f"trunc i64 {data} to i32"))
        if effects.csr_write:
            after = f.let(f"add i64 %cycles, {f.wide(f.get(Slot.CYCLES, '%slot'), 'i16')}")
            fuel = f.let("sub i64 %fuel, 1")
            self.set("data", csr_access.read(f, self._handler.field("csr"), fuel, after))

    def end_in_jump(self, cycles: Term) -> None:
        following = self.f.let(f"add i32 {self._handler.pc()}, {self._size}")
        self.set("data", runtime.load_word(self.f, following, BASE_SIZE))
        self._end(records.TAKEN, cycles)

    def end_in_sequence(self, lowered: Lowered, cycles: Term) -> None:
        f, access = self.f, self._instruction.effects.access
        crossed: Term = 0
        if access and lowered.address is not None:
            crosses = runtime.crosses(f, lowered.address, access.size)
            crossed = f.let(f"select i1 {crosses}, i16 {records.CROSSED}, i16 0")
        self._end(crossed, cycles)
        if access and access.condition is not None:
            with f.when(f.has_bits("i32", lowered.results["rd"], 1), None):
                self.set("flags", records.REFUSED)

    def _now(self, cycles: Term) -> str:
        return self.f.let(f"add i64 {cycles}, {self.f.get(control('event_cycles'))}")

    def _end(self, event: Term, cycles: Term) -> None:
        """`event` is the flag of a jump or of a word crossing, or zero."""
        f = self.f
        choices = [f"i16 {f.get(field, '%slot')}" for field in (Slot.STALLS, Slot.EVENT_STALLS)]
        stalls = f.let(f"select i1 {f.let(f'icmp eq i16 {event}, 0')}, {', '.join(choices)}")
        flipped = f.get(records.FIELDS["stalls"], self._pointer)
        self.set("stalls", f.let(f"xor i16 {stalls}, {flipped}"))
        spent = f.let(f"sub i64 {self._now(cycles)}, {self._started}")
        self.set("cycles", f.let(f"trunc i64 {spent} to i32"))
        if self._instruction.effects.access:
            event = f.let(f"or i16 {event}, {f.get(records.FIELDS['flags'], self._pointer)}")
        if self._has_waits:
            served = f.let(f"trunc i64 {f.get(wait_layout.field('served'))} to i16")
            event = f.let(f"or i16 {event}, {served}")
            for name in ("served", "fetch_wait"):
                f.set(wait_layout.field(name), 0)
        self.set("flags", event)
        f.add_to(control("record"), records.SIZE)
