"""A serial UART with the registers of a 16550. Frames are 8N1, whatever the line control says."""

from typing import NamedTuple

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value
from amaranth.lib.fifo import SyncFIFOBuffered

from rvhd.rtl_model.modules.logic import delayed, gate, one_hot, wire
from rvhd.system import uart

_COUNT_BITS = 20
MAX_BIT_CYCLES = 1 << _COUNT_BITS
#: Through `load`, a host sets the state by words. `rvhd.rtl_model.handover` makes them.
STATE_WORDS = 5


class SerialLine(NamedTuple):
    """What the UART of a whole chip has in addition: a rate of its own, and a receive FIFO."""

    #: This holds whatever the divisor says, whose steps are too coarse for the usual clocks.
    bit_cycles: int
    buffer_bytes: int


class Uart(Elaboratable):
    """A read is answered within the cycle. A write must be held for as long as `busy` is high."""

    def __init__(self, serial: SerialLine | None = None) -> None:
        self._serial = serial
        self.tx = Signal()
        self.rx = Signal()
        #: The transmitter moves on in the cycles in which this is high.
        self.tick = Signal()
        self.address = Signal(3)
        self.read = Signal()
        self.read_data = Signal(8)
        self.write = Signal()
        self.write_data = Signal(8)
        self.busy = Signal()
        #: A bit for each word of state.
        self.load = Signal(STATE_WORDS)
        self.load_data = Signal(32)
        self._settings = {
            uart.IER: Signal(4, name="ier"),
            uart.FCR: Signal(1, name="fcr"),
            uart.LCR: Signal(8, name="lcr"),
            uart.MCR: Signal(4, name="mcr", init=uart.MCR_RESET),
            uart.SCR: Signal(8, name="scr"),
        }
        self._divisor = Signal(16, name="divisor", init=uart.DIVISOR_RESET)
        #: What is left to send, lowest bit first. Ones follow, for the stop bit and the idle line.
        self._frame = Signal(9, name="frame", init=0x1FF)
        self._bits_to_send = Signal(4, name="bits_to_send")
        self._send_count = Signal(_COUNT_BITS, name="send_count")
        self._received = Signal(8, name="received")
        self._ready = Signal(name="ready")
        #: With a FIFO: bytes were lost just before the one that is ready.
        self._overrun = Signal(name="overrun")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        divisor, settings = self._divisor, self._settings
        at_divisor = wire(m, "at_divisor", settings[uart.LCR][7] & (self.address <= uart.IER))
        at = [
            wire(m, f"at_{number}", (self.address == number) & ~at_divisor)
            for number in range(uart.REGISTER_COUNT)
        ]
        writing = wire(m, "writing", self.write & ~self.busy)
        with m.If(writing & at_divisor):
            m.d.sync += divisor.word_select(self.address[0], 8).eq(self.write_data)
        for number, setting in settings.items():
            with m.If(writing & at[number]):
                m.d.sync += setting.eq(self.write_data)
        with m.If(self.read & at[uart.DATA]):
            m.d.sync += self._ready.eq(0)

        cause = Mux(self._ready & settings[uart.IER][0], uart.IIR_RECEIVED, uart.IIR_NOTHING)
        readable: dict[int, Value | int] = {
            **settings,
            uart.DATA: self._received,
            uart.IIR: gate(settings[uart.FCR], uart.IIR_FIFOS) | cause,
            uart.LSR: gate(~self.busy, uart.LSR_EMPTY) | self._ready,
            uart.MSR: uart.MSR_VALUE,
        }
        if self._serial:
            readable[uart.LSR] |= gate(self._ready & self._overrun, uart.LSR_OVERRUN)
        choices = [(at[number], value) for number, value in readable.items()]
        m.d.comb += self.read_data.eq(
            one_hot((at_divisor, divisor.word_select(self.address[0], 8)), *choices)
        )

        bit_cycles = Mux(divisor.any(), divisor, 1) * uart.CYCLES_PER_BIT
        if self._serial:
            last_count: Value = Const(self._serial.bit_cycles - 1, _COUNT_BITS)
        else:
            last_count = wire(m, "last_count", (bit_cycles - 1)[:_COUNT_BITS])
        self._transmit(m, writing & at[uart.DATA], last_count)
        self._receive(m, last_count)
        self._load_state(m)
        return m

    def _transmit(self, m: Module, starting: Value, last_count: Value) -> None:
        frame, bits, count = self._frame, self._bits_to_send, self._send_count
        m.d.comb += [self.tx.eq(frame[0]), self.busy.eq(bits.any())]
        with m.If(starting):
            m.d.sync += [
                frame.eq(Cat(Const(0, 1), self.write_data)),
                bits.eq(uart.FRAME_BITS),
                count.eq(last_count),
            ]
        with m.Elif(self.busy & self.tick & count.any()):
            m.d.sync += count.eq(count - 1)
        with m.Elif(self.busy & self.tick):
            m.d.sync += [frame.eq(Cat(frame[1:], 1)), bits.eq(bits - 1), count.eq(last_count)]

    def _receive(self, m: Module, last_count: Value) -> None:
        """A bit is sampled in its middle. Glitches and frames without a stop bit are dropped."""
        line = delayed(m, "line", self.rx, 2)  # the pin is asynchronous
        falling = delayed(m, "line_was", line) & ~line
        shifted, bits = Signal(8), Signal(4, name="bits_to_receive")
        count = Signal(_COUNT_BITS, name="receive_count")
        with m.If(~bits.any()), m.If(falling):
            m.d.sync += [bits.eq(uart.FRAME_BITS), count.eq(last_count[1:])]
        with m.Elif(count.any()):
            m.d.sync += count.eq(count - 1)
        with m.Else():
            is_glitch = (bits == uart.FRAME_BITS) & line
            m.d.sync += [
                shifted.eq(Cat(shifted[1:], line)),
                bits.eq(Mux(is_glitch, 0, bits - 1)),
                count.eq(last_count),
            ]
            if not self._serial:
                with m.If((bits == 1) & line):
                    m.d.sync += [self._received.eq(shifted), self._ready.eq(1)]
        if self._serial:
            self._buffer(m, self._serial.buffer_bytes, shifted, (bits == 1) & ~count.any(), line)

    def _buffer(self, m: Module, size: int, byte: Value, frame_ends: Value, stop: Value) -> None:
        """A frame is lost if the FIFO is full or its stop bit is low. The next byte says so."""
        m.submodules.fifo = fifo = SyncFIFOBuffered(width=9, depth=size + 1)
        has_lost = Signal()
        m.d.comb += [
            fifo.w_data.eq(Cat(byte, has_lost)),
            fifo.w_en.eq(frame_ends & stop),
            fifo.r_en.eq(~self._ready),
        ]
        with m.If(frame_ends):
            m.d.sync += has_lost.eq(~(stop & fifo.w_rdy))
        with m.If(fifo.r_en & fifo.r_rdy):
            m.d.sync += [Cat(self._received, self._overrun).eq(fifo.r_data), self._ready.eq(1)]

    def _load_state(self, m: Module) -> None:
        words = [
            Cat(self._settings.values()),
            self._divisor,
            Cat(self._frame, self._bits_to_send),
            self._send_count,
            Cat(self._received, self._ready),
        ]
        for strobe, word in zip(self.load, words, strict=True):
            with m.If(strobe):
                m.d.sync += word.eq(self.load_data)
