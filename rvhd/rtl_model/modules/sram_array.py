"""A synchronous single-port SRAM, alone in its module so that a macro can take its place."""

from amaranth.hdl import Elaboratable, Module, Signal
from amaranth.lib.memory import Memory


class SramArray(Elaboratable):
    """It reads or writes in a cycle, and its output stays until the next read.

    `write_mask` has a bit for each of its equal `parts`.
    """

    def __init__(self, width: int, depth: int, parts: int = 1) -> None:
        self._depth = depth
        self.address = Signal(range(depth), name="address")
        self.read = Signal(name="read")
        self.read_data = Signal(width, name="read_data")
        self.write_mask = Signal(parts, name="write_mask")
        self.write_data = Signal(width, name="write_data")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width = len(self.read_data)
        m.submodules.cells = cells = Memory(shape=width, depth=self._depth, init=[])
        reader = cells.read_port()
        writer = cells.write_port(granularity=width // len(self.write_mask))
        m.d.comb += [
            reader.addr.eq(self.address),
            reader.en.eq(self.read),
            self.read_data.eq(reader.data),
            writer.addr.eq(self.address),
            writer.en.eq(self.write_mask),
            writer.data.eq(self.write_data),
        ]
        return m
