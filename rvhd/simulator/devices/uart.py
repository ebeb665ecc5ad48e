"""The console UART. A store waits while a character is being sent, so none is ever lost.

Input has no rate: a character arrives just after a read that leaves the receiver empty.
"""

from rvhd.simulator.devices.model import Reading, Receiver, Unmodelled
from rvhd.simulator.host import Console
from rvhd.system import uart


class Uart(Receiver):
    width = 1

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.divisor = uart.DIVISOR_RESET
        #: The registers that only keep what is written.
        self.settings = {
            uart.IER: 0,
            uart.FCR: 0,
            uart.LCR: 0,
            uart.MCR: uart.MCR_RESET,
            uart.SCR: 0,
        }
        #: The latest character sent, and the first cycle after its stop bit.
        self.sent = 0
        self.idle_from = 0
        #: The carrier drops at the end of the input. The RTL has no modem lines, so it cannot.
        self.hangs_up = True

    @property
    def bit_cycles(self) -> int:
        return uart.CYCLES_PER_BIT * (self.divisor or 1)

    def read(self, offset: int, size: int, now: int) -> Reading:
        _check(offset)
        if self._is_divisor(offset):
            return Reading(self.divisor >> 8 * offset & 0xFF)
        until = self.unchanged_until(now)
        match offset:
            case uart.DATA:
                return Reading(self.received, now + 1)
            case uart.IIR:
                return Reading(self._identification(), until)
            case uart.LSR if now < self.idle_from:
                return Reading(int(self.is_ready), min(until, self.idle_from))
            case uart.LSR:
                return Reading(uart.LSR_EMPTY | int(self.is_ready), until)
            case uart.MSR:
                has_ended = self.hangs_up and self.has_ended
                return Reading(uart.MSR_VALUE - (uart.MSR_CARRIER if has_ended else 0), until)
        return Reading(self.settings[offset])

    def after_read(self, offset: int) -> bool:
        return offset == uart.DATA and not self._is_divisor(offset) and self.take_received()

    def admit(self, offset: int, size: int, value: int, now: int) -> int:
        _check(offset)
        if offset in (uart.LSR, uart.MSR):
            raise Unmodelled("does not let its line status or modem status be written")
        if offset == uart.MCR and value & uart.MCR_LOOPBACK:
            raise Unmodelled("has no loopback mode, which is bit 4 of MCR")
        return max(self.idle_from - now, 0)

    def write(self, offset: int, value: int, now: int) -> None:
        value &= 0xFF
        if self._is_divisor(offset):
            self.divisor = self.divisor & ~(0xFF << 8 * offset) | value << 8 * offset
        elif offset == uart.DATA:
            self.sent = value
            self.idle_from = now + 1 + uart.FRAME_BITS * self.bit_cycles
            self._console.write(bytes([value]))
        else:
            self.settings[offset] = value & uart.WRITABLE[offset]

    def _is_divisor(self, offset: int) -> bool:
        return offset <= uart.IER and bool(self.settings[uart.LCR] & uart.LCR_DLAB)

    def _identification(self) -> int:
        enabled = self.settings[uart.IER]
        if enabled & uart.IER_EMPTY:
            raise Unmodelled("does not model the transmitter's interrupt; poll the line status")
        cause = uart.IIR_NOTHING
        if self.is_ready and enabled & uart.IER_RECEIVED:
            cause = uart.IIR_RECEIVED
        return uart.IIR_FIFOS | cause if self.settings[uart.FCR] else cause


def _check(offset: int) -> None:
    if offset >= uart.REGISTER_COUNT:
        raise Unmodelled("has no register there: its eight registers are one byte apart")
