"""The multiplier: one unsigned array, whose high half is then corrected for negative operands."""

from amaranth.hdl import Elaboratable, Module, Mux, Signal

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.logic import gate, wire


class Multiplier(Elaboratable):
    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        self.result = Signal(32, name="multiplied")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, (rs1, rs2, _) = self._operation.controls, self._operation.sources
        left = wire(m, "multiplicand", gate(controls["multiply"], rs1))
        right = wire(m, "multiplier", gate(controls["multiply"], rs2))
        product = wire(m, "product", left * right)
        high = (
            gate(controls["high"], product[32:])
            - gate(controls["signed"] & left[31], right)
            - gate(controls["signed_right"] & right[31], left)
        )
        m.d.comb += self.result.eq(Mux(controls["high"], high[:32], product[:32]))
        return m
