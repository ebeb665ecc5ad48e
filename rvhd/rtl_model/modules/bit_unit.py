"""What Zbb has beyond the ALU and the shifter: one counter of bits, and some wiring of bytes."""

from amaranth.hdl import Cat, Elaboratable, Module, Signal, Value

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.logic import count_ones, extend, is_zero, one_hot, wire

BIT_UNIT_LINES = ("count_ones", "count_leading", "count_trailing", "narrow", "smear", "swap_bytes")


class BitUnit(Elaboratable):
    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self.result = Signal(32, name="bit_result")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, value = self._operation.controls, self._operation.source("rs1")
        parts = [value.word_select(number, 8) for number in range(4)]
        signed = controls["signed"]
        narrowed = one_hot(
            (controls["half"], extend(value[:16], 32, signed)),
            (~controls["half"], extend(value[:8], 32, signed)),
        )
        chosen = one_hot(
            (controls["narrow"], narrowed),
            (controls["smear"], Cat(part.any().replicate(8) for part in parts)),
            (controls["swap_bytes"], Cat(reversed(parts))),
        )
        m.d.comb += self.result.eq(chosen | self._count(m, value))
        return m

    def _count(self, m: Module, value: Value) -> Value:
        """Leading or trailing zeros become a run of ones, so that one adder tree counts all."""
        controls = self._operation.controls
        scanning = controls.any("count_leading", "count_trailing")
        seen = one_hot(
            (controls["count_leading"], value[::-1]), (controls["count_trailing"], value)
        )
        for step in range(5):
            seen = wire(m, f"seen_{step}", seen)
            seen |= seen.shift_left(1 << step)[:32]
        counted = one_hot((scanning, ~seen), (controls["count_ones"], value))
        return counted if is_zero(counted) else count_ones(m, wire(m, "counted", counted))
