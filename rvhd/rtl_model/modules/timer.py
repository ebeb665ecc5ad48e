"""The machine timer, laid out as a CLINT for one hart."""

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal

from rvhd.rtl_model.modules.logic import one_hot, wire
from rvhd.system.devices import TIMER_WORDS


class Timer(Elaboratable):
    """A write takes effect at the clock edge, and a read is answered within the cycle."""

    def __init__(self) -> None:
        #: `mtime` counts the cycles in which this is high.
        self.tick = Signal()
        #: A bit for each of `TIMER_WORDS`.
        self.select = Signal(len(TIMER_WORDS))
        self.write = Signal()
        self.write_data = Signal(32)
        self.read_data = Signal(32)
        self.mtime = Signal(64)
        self.software_interrupt = Signal()
        self.timer_interrupt = Signal(init=1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mtimecmp = Signal(64)
        words = [
            self.software_interrupt,
            mtimecmp[:32],
            mtimecmp[32:],
            self.mtime[:32],
            self.mtime[32:],
        ]
        m.d.comb += self.read_data.eq(one_hot(*zip(self.select, words, strict=True)))

        strobes = wire(m, "strobes", Mux(self.write, self.select, 0))
        msip, *halves = (
            Mux(strobe, self.write_data, word) for strobe, word in zip(strobes, words, strict=True)
        )
        next_compare = wire(m, "next_compare", Cat(halves[:2]))
        counted = (self.mtime + self.tick)[:64]
        next_time = wire(m, "next_time", Mux(strobes[3:].any(), Cat(halves[2:]), counted))
        with m.If(strobes[0]):
            m.d.sync += self.software_interrupt.eq(msip)
        with m.If(strobes[1:3].any()):
            m.d.sync += mtimecmp.eq(next_compare)
        # Comparing the next values keeps the comparator out of the path into the core.
        m.d.sync += [self.mtime.eq(next_time), self.timer_interrupt.eq(next_time >= next_compare)]
        return m
