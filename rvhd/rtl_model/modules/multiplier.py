"""The multiplier: one unsigned array, whose high half is then corrected for negative operands."""

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.generated.operators import Loan
from rvhd.rtl_model.modules.logic import gate, wire


class Multiplier(Elaboratable):
    def __init__(self, operation: Operation, loan: Loan) -> None:
        self._operation = operation
        self._loan = loan
        self.result = Signal(32, name="multiplied")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, (rs1, rs2, *_) = self._operation.controls, self._operation.sources
        left, right, wants_high, left_is_signed, right_is_signed = self._loan.joined(
            gate(controls["multiply"], rs1),
            gate(controls["multiply"], rs2),
            controls["high"],
            controls["signed"],
            controls["signed_right"],
        )
        left, right = wire(m, "multiplicand", left), wire(m, "multiplier", right)
        product = wire(m, "product", left * right)
        high = (
            gate(wants_high, product[32:])
            - gate(left_is_signed & left[31], right)
            - gate(right_is_signed & right[31], left)
        )
        if self._loan.uses:
            high = wire(m, "high_half", high[:32])
            self._loan.answer(m, Cat(product[:32], high))
        low = self._loan.withheld(product[:32])
        m.d.comb += self.result.eq(Mux(controls["high"], high[:32], low))
        return m
