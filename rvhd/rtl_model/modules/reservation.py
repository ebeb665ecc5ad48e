"""The reservation that `lr.w` makes and `sc.w` needs: a word's address, and whether it is valid."""

from collections.abc import Mapping

from amaranth.hdl import Elaboratable, Module, Signal

from rvhd.rtl_model.modules.decoder import Operation
from rvhd.rtl_model.modules.logic import gate, host_writes_to, wire
from rvhd.rtl_model.ports import HOST_STATES


class Reservation(Elaboratable):
    """`index` is its place among the private registers, where the host can write it."""

    def __init__(self, operation: Operation, ports: Mapping[str, Signal], index: int) -> None:
        self._operation = operation
        self._ports = ports
        self._index = index
        self.retiring = Signal()
        #: This is an `sc.w`, and its word is not reserved.
        self.refusing = Signal(name="refusing")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, ports = self._operation.controls, self._ports
        enable = controls.any("reserve", "conditional")
        word = wire(m, "word", gate(enable, self._operation.source("rs1")[2:]))
        reserved, is_valid = Signal(30, reset_less=True), Signal()
        with m.If(host_writes_to(ports, HOST_STATES + 2 * self._index)):
            data = ports["host_write_data"]
            m.d.sync += [reserved.eq(data[2:]), is_valid.eq(data[0])]
        with m.Elif(self.retiring & controls["reserve"]):
            m.d.sync += [reserved.eq(word), is_valid.eq(1)]
        with m.Elif(self.retiring & controls.any("conditional", "mret")):
            m.d.sync += is_valid.eq(0)
        m.d.comb += self.refusing.eq(controls["conditional"] & ~(is_valid & (reserved == word)))
        return m
