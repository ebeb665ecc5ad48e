"""The divider: restoring division of the magnitudes, a bit a step, and then the sign.

The pipeline takes a cycle to load, 32 to step and one to fix the sign, whatever the operands. The
single-cycle core has all 32 steps in a row.
"""

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.logic import gate, wire

ITERATIVE_CYCLES = 34


class Divider(Elaboratable):
    def __init__(self, operation: Operation, iterative: bool) -> None:
        self._operation = operation
        self._iterative = iterative
        self.result = Signal(32, name="divided")
        self.busy = Signal(name="dividing")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, (rs1, rs2, *_) = self._operation.controls, self._operation.sources
        enable = controls["divide"]
        dividend = wire(m, "dividend", gate(enable, rs1))
        divisor = wire(m, "divisor", gate(enable, rs2))
        dividend_negative = wire(m, "dividend_negative", controls["signed"] & dividend[31])
        divisor_negative = wire(m, "divisor_negative", controls["signed"] & divisor[31])
        magnitude = wire(m, "magnitude", _negated(divisor, divisor_negative))

        # The remainder grows in the high half as the quotient pushes the dividend out of the low.
        work = Cat(_negated(dividend, dividend_negative), Const(0, 32))
        if self._iterative:
            loaded = work
            work = Signal(64, name="work", reset_less=True)
            cycle = Signal(range(ITERATIVE_CYCLES))
            m.d.comb += self.busy.eq(enable & (cycle != ITERATIVE_CYCLES - 1))
            stepped = _step(m, work, magnitude)
            with m.If(enable):
                m.d.sync += cycle.eq(gate(self.busy, cycle + 1))
            with m.If(self.busy):
                m.d.sync += work.eq(Mux(cycle == 0, loaded, stepped))
        else:
            work = wire(m, "work", work)
            for _ in range(32):
                work = _step(m, work, magnitude)

        finished = enable & ~self.busy
        answer = gate(finished, Mux(controls["remainder"], work[32:], work[:32]))
        # Dividing by zero leaves all ones, which must stay so.
        quotient_negative = (dividend_negative ^ divisor_negative) & divisor.any()
        negative = finished & Mux(controls["remainder"], dividend_negative, quotient_negative)
        m.d.comb += self.result.eq(_negated(wire(m, "answer", answer), wire(m, "minus", negative)))
        return m


def _negated(value: Value, when: Value) -> Value:
    return (Mux(when, ~value, value) + when)[:32]


def _step(m: Module, work: Value, divisor: Value) -> Value:
    difference = wire(m, "difference", (work[31:] - divisor)[:33])
    fits = ~difference[32]
    return wire(m, "stepped", Cat(fits, work[:31], Mux(fits, difference[:32], work[31:63])))
