"""The fetch aligner: finds instructions of two and four bytes in a stream of 32-bit words.

Each word is read once. Its upper half is kept as the `spare`, for the instruction that starts
there. So straight code never waits, and a 16-bit instruction in an upper half needs no read. Only
a jump to a 32-bit instruction in an upper half loses a cycle, which goes on filling the spare.
"""

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.expander import Expander
from rvhd.rtl_model.modules.logic import gate, register, wire


class Aligner(Elaboratable):
    """`data` is the word that was read last, and `absent` says that there is no memory there."""

    def __init__(self, pc: Value, data: Value, absent: Value) -> None:
        self._in_upper_half = pc[1]
        self._data = data
        self._absent = absent
        #: Go on: to the next instruction or, unless `complete`, to the rest of this one.
        self.step = Signal()
        #: pc jumps, so the spare is of no use.
        self.flush = Signal()

        #: The instruction starts in the spare, so `data` is to be the word after that of pc.
        self.has_spare = Signal()
        self.complete = Signal()
        self.compressed = Signal()
        #: The instruction as it lies in memory, and as the decoder takes it.
        self.encoding = Signal(32)
        self.word = Signal(32, name="aligned_word")
        #: Some of the instruction is missing from memory, and that is only its second half.
        self.fault = Signal()
        self.cut_short = Signal()
        #: Whether a word must be read: for this step, and for the one after it.
        self.needs_word = Signal()
        self.next_needs_word = Signal()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lower, upper = self._data[:16], self._data[16:]
        keeps_upper = Signal()
        spare = register(m, "spare", upper, self.step & keeps_upper)
        first = Mux(self._in_upper_half, Mux(self.has_spare, spare, upper), lower)
        first = wire(m, "first_half", first)
        second = Mux(self._in_upper_half, lower, upper)
        m.submodules.expander = expander = Expander(first)
        m.d.comb += [
            self.compressed.eq(_is_compressed(first)),
            self.complete.eq(~self._in_upper_half | self.has_spare | self.compressed | self.fault),
            self.encoding.eq(Cat(first, gate(~self.compressed, second))),
            self.word.eq(Mux(self.compressed, expander.word, Cat(first, second))),
            self.needs_word.eq(~(self.has_spare & _is_compressed(spare))),
            self.fault.eq(self._absent & self.needs_word),
            self.cut_short.eq(self.fault & self.has_spare),
            keeps_upper.eq(self._in_upper_half ^ self.compressed),
            self.next_needs_word.eq(~(keeps_upper & _is_compressed(upper))),
        ]
        with m.If(self.flush):
            m.d.sync += self.has_spare.eq(0)
        with m.Elif(self.step):
            m.d.sync += self.has_spare.eq(keeps_upper)
        return m


def _is_compressed(halfword: Value) -> Value:
    return ~halfword[:2].all()
