"""The machine timer, laid out as a CLINT. `mtime` counts cycles."""

from rvhd.isa.csrs import Interrupt
from rvhd.isa.words import WORD
from rvhd.simulator.devices.model import Model, Reading, Unmodelled
from rvhd.simulator.layout import NO_DEADLINE, Control
from rvhd.system.devices import MSIP, MTIME, MTIMECMP, TIMER_WORDS

_PERIOD = 1 << 64
_SOFTWARE = Interrupt.SOFTWARE.bit
_TIMER = Interrupt.TIMER.bit


class Timer(Model):
    def __init__(self, control: Control) -> None:
        self._control = control  # the CSR `time` needs the offset too
        self.msip = 0
        #: As in QEMU, so the interrupt is pending until a program moves it.
        self.mtimecmp = 0

    def mtime(self, now: int) -> int:
        return int(now + self._control.time_offset) % _PERIOD

    def lines(self, now: int) -> tuple[int, int]:
        """What is pending, as bits of `mip`, and the cycle at which that next changes by itself."""
        mtime = self.mtime(now)
        pending = _SOFTWARE if self.msip else 0
        if mtime < self.mtimecmp:
            change = now + self.mtimecmp - mtime
        else:
            pending |= _TIMER
            change = now + _PERIOD - mtime
        return pending, change if change < NO_DEADLINE else NO_DEADLINE

    def read(self, offset: int, size: int, now: int) -> Reading:
        _check(offset, size)
        shift = 8 * (offset & 4)
        if offset >= MTIME:
            return Reading(self._control.time_offset, rate=1, shift=shift)
        return Reading(self.msip if offset == MSIP else self.mtimecmp >> shift & WORD)

    def admit(self, offset: int, size: int, value: int, now: int) -> int:
        _check(offset, size)
        return 0

    def write(self, offset: int, value: int, now: int) -> None:
        shift = 8 * (offset & 4)
        kept = ~(WORD << shift)
        if offset >= MTIME:  # the next cycle reads exactly what was written
            self._control.time_offset = (self.mtime(now) & kept | value << shift) - (now + 1)
        elif offset >= MTIMECMP:
            self.mtimecmp = self.mtimecmp & kept | value << shift
        else:
            self.msip = value & 1

    def affects(self, written: int, read: int) -> bool:
        return written & ~4 == read & ~4


def _check(offset: int, size: int) -> None:
    if offset & ~3 not in TIMER_WORDS:
        raise Unmodelled(
            f"has no register there: msip is at offset {MSIP}, mtimecmp at {MTIMECMP:#x} and "
            f"mtime at {MTIME:#x}, for the only hart"
        )
    if size != 4:
        raise Unmodelled("takes whole words only")
