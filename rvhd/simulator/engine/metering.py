"""Has the interpreter note the values that the meter counts toggles in. See `meter_layout`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rvhd.isa import Instruction
from rvhd.isa.sizes import BASE_SIZE
from rvhd.native import Term
from rvhd.simulator import layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered
from rvhd.simulator.layout import control
from rvhd.simulator.meter import meter_layout as at
from rvhd.system.toggles import Traits, traits_of


class MeterCode:
    """Making one reads what the instruction may change. It is noted once the instruction has run.

    If `may_be_off`, this interpreter also runs while nothing is counted.
    """

    def __init__(
        self, handler: InstructionLowering, instruction: Instruction, size: int, may_be_off: bool
    ) -> None:
        f = self._f = handler.f
        self._instruction = instruction
        self._index = handler.isa.index(instruction)
        self._size = size
        self._traits = traits_of(instruction)
        self._may_be_off = may_be_off
        self._pc = handler.pc()
        word: Term = runtime.load_word(f, self._pc, BASE_SIZE)
        if size != BASE_SIZE:
            word = handler.expanded_word(instruction)
        self._before = {"word": word, "kind": self._traits}
        for port, bit in at.PORT_BITS.items():
            is_read = f"rs{port}" in instruction.effects.reads
            value = handler.read(f"rs{port}") if is_read else self._named(word, bit)
            self._before[f"read_port{port}"] = value
        if self._traits & Traits.WRITES:
            self._before["replaced"] = handler.read("rd")

    def note(self, lowered: Lowered, context: Term) -> None:
        f, access = self._f, self._instruction.effects.access
        self._meter = f.load("ptr", f.at(control("meter").offset))
        self._place = f.let(f"sub i64 {at.PLACES}, %fuel")
        with self._if_on():
            key = f.let(f"or i64 {f.wide(self._pc)}, {self._index << 32 | at.SCALAR_KEY}")
            key = f.let(f"or i64 {key}, {f.let(f'shl i64 {context}, {at.CONTEXT_SHIFT}')}")
            self._put("i64", key, at.SITES, self._place)
            noted = self._before | {"result": next(iter(lowered.results.values()), 0)}
            if access and lowered.address is not None and lowered.data is not None:
                noted["address"] = lowered.address
                if self._traits & Traits.LOADS:
                    data = f.wide(lowered.data, f"i{8 * access.size}")
                    noted["data"] = f.let(f"trunc i64 {data} to i32")
            self._fill(noted)
            if self._traits & Traits.DEDICATED_LOGIC:
                count = f.get(at.DEDICATED_COUNT, self._meter)
                self._put("i64", self._place, at.DEDICATED_PLACES, count)
                f.set(at.DEDICATED_COUNT, f.let(f"add i64 {count}, 1"), self._meter)

    def note_taken(self) -> None:
        f = self._f
        with self._if_on():
            word = runtime.load_word(f, f.let(f"add i32 {self._pc}, {self._size}"), BASE_SIZE)
            first, second = (self._named(word, bit) for bit in at.PORT_BITS.values())
            flushed = f.let(f"or i32 {first}, {second}")
            self._fill({"kind": self._traits | at.TAKEN, "data": word, "flushed": flushed})

    @contextmanager
    def _if_on(self) -> Iterator[None]:
        is_on = self._f.let(f"icmp ne ptr {self._meter}, null")
        with self._f.when(is_on) if self._may_be_off else nullcontext():
            yield

    def _named(self, word: Term, bit: int) -> str:
        """The register whose number is at this bit of a word."""
        f = self._f
        number = f.let(f"and i32 {f.let(f'lshr i32 {word}, {bit}')}, 31")
        return f.load("i32", f.element(layout.REGISTERS, f.wide(number), 4))

    def _fill(self, values: dict[str, Term]) -> None:
        for column, value in values.items():
            self._put("i32", value, at.COLUMN_STARTS[column], self._place)

    def _put(self, type: str, value: Term, table: int, index: str) -> None:
        f = self._f
        entry = f.let(f"getelementptr {type}, ptr {self._meter}, i64 {index}")
        f.store(type, value, f.at(table, entry))
