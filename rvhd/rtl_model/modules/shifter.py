"""The shifter: one funnel, moving right, serves both directions, and rotations."""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.generated.operators import Loan
from rvhd.rtl_model.modules.logic import any_of, extend, gate, one_hot, wire


class Shifter(Elaboratable):
    def __init__(self, operation: Operation, amount: Value, loan: Loan) -> None:
        self._operation = operation
        self._amount = amount
        self._loan = loan
        self.result = Signal(32, name="shifted")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, value = self._operation.controls, self._operation.source("rs1")
        left = controls["left"]
        # What moves in: zeros or the sign, or in a rotation, what moves out at the other end.
        to_left = Cat(gate(controls["rotate"], value[1:]), value)
        wrapped = gate(controls["rotate"], Cat(Const(0, 32), value[:31]))
        to_right = any_of([extend(value, 63, controls["signed"]), wrapped])
        funnel = one_hot((left, to_left), (controls["shift"] & ~left, to_right))
        # Left by n is right by 31 - n, from 31 places higher.
        amount = gate(controls["shift"], Mux(left, ~self._amount, self._amount))
        funnel, amount = self._loan.joined(funnel, amount)
        amount = wire(m, "amount", amount)
        for step in reversed(range(5)):
            width = 31 + (1 << step)
            funnel = wire(m, f"funnel_{step}", funnel)
            funnel = Mux(amount[step], funnel[1 << step :], funnel[:width])
        m.d.comb += self.result.eq(self._loan.withheld(self._loan.answer(m, funnel)))
        return m
