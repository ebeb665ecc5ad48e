"""The 32 integer registers: combinational read ports and one write port, or two."""

from collections.abc import Sequence

from amaranth.hdl import Const, Elaboratable, Module, Signal, Value
from amaranth.lib.memory import Memory

from rvhd.rtl_model.modules.logic import gate, is_zero


class RegisterFile(Elaboratable):
    def __init__(self, numbers: Sequence[Value]) -> None:
        self._numbers = numbers
        #: The number and the value for a second port, which wins over the first.
        self.second_write: tuple[Value, Value] | None = None
        self.values = [
            Const(0, 32) if is_zero(number) else Signal(32, name=f"read_value_{port}")
            for port, number in enumerate(numbers)
        ]
        #: Zero writes nothing.
        self.write_number = Signal(5)
        self.write_value = Signal(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = Memory(shape=32, depth=32, init=[])
        writes = [(self.write_number.any(), self.write_number, self.write_value)]
        if self.second_write:
            number, value = self.second_write
            is_kept = self.write_number.any() & (self.write_number != number)
            writes = [(is_kept, self.write_number, self.write_value), (number.any(), number, value)]
        for enable, number, value in writes:
            write = registers.write_port()
            m.d.comb += [write.en.eq(enable), write.addr.eq(number), write.data.eq(value)]
        for number, value in zip(self._numbers, self.values, strict=True):
            if not is_zero(number):
                read = registers.read_port(domain="comb")
                m.d.comb += [read.addr.eq(number), value.eq(gate(number.any(), read.data))]
        return m
