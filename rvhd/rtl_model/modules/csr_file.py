"""The control and status registers, built from the table in `rvhd.isa.csrs`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.isa import InstructionSet
from rvhd.isa.csrs import CSRS, INTERRUPT_CSRS, MSTATUS_MIE, MSTATUS_MPIE, Csr, Interrupt
from rvhd.isa.march import misa_of
from rvhd.isa.words import WORD
from rvhd.rtl_model.modules.decoder import Operation, field
from rvhd.rtl_model.modules.logic import any_of, gate, is_zero, one_hot, unless, wire
from rvhd.rtl_model.modules.peripherals import ALWAYS_ON, Peripherals

_MIE = exact_log2(MSTATUS_MIE)
_MPIE = exact_log2(MSTATUS_MPIE)


class CsrFile(Elaboratable):
    def __init__(
        self,
        isa: InstructionSet,
        operation: Operation,
        ports: Mapping[str, Signal],
        peripherals: Peripherals | None,
        stalled: Value,
    ) -> None:
        self._operation = operation
        self._ports = ports
        self._misa = misa_of(isa)
        self._mepc_bits = WORD & -isa.alignment
        #: Where the interrupts come from, if there are any.
        self._timer = peripherals if peripherals and peripherals.has_interrupts else None
        self._csrs = CSRS | INTERRUPT_CSRS if self._timer else CSRS
        self._stored = {
            csr.name: Signal(32, name=f"{csr.name}_bits", init=csr.reset)
            for csr in self._csrs.values()
            if csr.writable
        }
        #: The core's clock enable is off for a cache miss, which `mcycle` goes on counting.
        self._stalled = stalled
        self.retiring = Signal()
        self.entering_trap = Signal()
        self.cause = Signal(4)
        self.trap_value = Signal(32)
        self.result = Signal(32, name="csr_value")
        self.illegal = Signal(name="illegal_csr")
        self.mtvec = Signal(32)
        self.mepc = Signal(32)
        #: With interrupts: the most urgent of those that are due, and where a trap leads.
        self.interrupt_number = Signal(4)
        self.handler = Signal(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        _, word, controls, (rs1, *_) = self._operation
        ports, enable = self._ports, controls["csr"]
        by_host = wire(m, "by_host", ports["host_write"] & ~ports["host_address"][12])
        number = one_hot((enable, field(word, "csr")), (by_host, ports["host_address"][:12]))
        number = wire(m, "number", number)
        named = {
            csr: wire(m, f"is_{csr.name}", number == csr.number)
            for csr in self._csrs.values()
            if csr.writable or csr.reset or csr.counter or (self._timer and csr.name == "mip")
        }
        exists = any_of(
            number == low if low == high else (number >= low) & (number <= high)
            for low, high in _runs(csr.number for csr in self._csrs.values())
        )

        uimm = field(word, "uimm")
        operand = wire(m, "operand", gate(enable, Mux(controls["immediate"], uimm, rs1)))
        modifies = controls.any("set", "clear")
        writes = wire(m, "writes", enable & (~modifies | uimm.any()))
        kept = gate(modifies, self.result)
        written = Mux(controls["clear"], kept & ~operand, kept | operand)
        written = wire(m, "written", written | gate(by_host, ports["host_write_data"]))
        m.d.comb += [
            self.result.eq(one_hot(*((is_it, self._read(csr)) for csr, is_it in named.items()))),
            self.illegal.eq(enable & ~exists | writes & number[10:].all()),
            self.mtvec.eq(self._read(self._csrs["mtvec"])),
            self.mepc.eq(self._read(CSRS["mepc"])),
        ]

        strobes = {
            name: wire(
                m,
                f"write_{name}",
                (unless(self._stalled, writes) | by_host) & named[self._csrs[name]],
            )
            for name in self._stored
        }
        self._count(m, "mcycle", ports["running"], strobes)
        self._count(m, "minstret", self.retiring, strobes)
        for name, stored in self._stored.items():
            with m.If(strobes[name]):
                m.d[self._domain(name)] += stored.eq(written)
        self._enter_and_leave_traps(m)
        if self._timer:
            self._raise_interrupts(m, self._timer)
        return m

    def _read(self, csr: Csr) -> Value:
        if csr.name == "misa":
            return Const(self._misa, 32)
        if self._timer and csr.name == "mip":
            return self._timer.mip
        if self._timer and csr.counter == "time":
            return self._timer.mtime[csr.shift : csr.shift + 32]
        if csr.counter:
            return self._stored[f"m{csr.counter}{'h' if csr.shift else ''}"]
        writable = self._mepc_bits if csr.name == "mepc" else csr.writable
        fixed = Const(csr.reset & ~writable, 32)
        return self._stored[csr.name] & writable | fixed if writable else fixed

    def _domain(self, name: str) -> str:
        has_clock_enable = self._timer or not is_zero(self._stalled)
        return ALWAYS_ON if has_clock_enable and name in ("mcycle", "mcycleh") else "sync"

    def _count(self, m: Module, name: str, event: Value, strobes: Mapping[str, Value]) -> None:
        low, high = self._stored[name], self._stored[f"{name}h"]
        with m.If(event & ~strobes[name] & ~strobes[f"{name}h"]):
            m.d[self._domain(name)] += low.eq(low + 1)
            with m.If(low.all()):
                m.d[self._domain(name)] += high.eq(high + 1)

    def _enter_and_leave_traps(self, m: Module) -> None:
        stored, status = self._stored, self._stored["mstatus"]
        enables = Cat(status[_MIE], status[_MPIE])
        with m.If(self.entering_trap):
            m.d.sync += [
                stored["mepc"].eq(self._operation.pc),
                stored["mcause"].eq(self.cause),
                stored["mtval"].eq(self.trap_value),
                enables.eq(Cat(0, status[_MIE])),
            ]
        with m.If(self._operation.controls["mret"]):
            m.d.sync += enables.eq(Cat(status[_MPIE], 1))

    def _raise_interrupts(self, m: Module, timer: Peripherals) -> None:
        due = wire(m, "due", timer.mip & self._stored["mie"])
        software, time = Interrupt.SOFTWARE.number, Interrupt.TIMER.number
        taken = self._operation.controls["interrupt"]
        vector = gate(taken & self.mtvec[0], self.interrupt_number)
        m.d.comb += [
            timer.wake.eq(due.any()),
            timer.interrupting.eq(timer.wake & self._stored["mstatus"][_MIE]),
            self.interrupt_number.eq(Mux(due[software], software, time)),
            self.handler.eq(Cat(Const(0, 2), self.mtvec[2:] + vector)),
        ]
        with m.If(self.entering_trap):
            m.d.sync += self._stored["mcause"][31].eq(taken)


def _runs(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        members = [number for _, number in run]
        yield members[0], members[-1]
