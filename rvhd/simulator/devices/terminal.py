"""RARS's memory-mapped keyboard and display. The rest of their page is memory, as it is there.

The display is always ready. A key arrives just after a read that leaves the receiver empty.
"""

from rvhd.simulator.devices.model import Reading, Receiver, Unmodelled
from rvhd.simulator.host import Console

_RECEIVER_CONTROL = 0
_RECEIVER_DATA = 4
_TRANSMITTER_CONTROL = 8
_TRANSMITTER_DATA = 12
_INTERRUPT_ENABLE = 2
_SIZE = 0x1000


class Terminal(Receiver):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._bytes = bytearray(_SIZE)
        self._store_size = 0

    def read(self, offset: int, size: int, now: int) -> Reading:
        if offset == _RECEIVER_CONTROL:
            return Reading(int(self.is_ready), self.unchanged_until(now))
        if offset == _RECEIVER_DATA:
            return Reading(self.received, now + 1)
        if offset == _TRANSMITTER_CONTROL:
            return Reading(1)
        return Reading(int.from_bytes(self._bytes[offset : offset + size], "little"))

    def after_read(self, offset: int) -> bool:
        return offset == _RECEIVER_DATA and self.take_received()

    def admit(self, offset: int, size: int, value: int, now: int) -> int:
        if offset in (_RECEIVER_CONTROL, _TRANSMITTER_CONTROL) and value & _INTERRUPT_ENABLE:
            raise Unmodelled("has no interrupts here; poll bit 0 of its control registers")
        self._store_size = size
        return 0

    def write(self, offset: int, value: int, now: int) -> None:
        self._bytes[offset : offset + self._store_size] = value.to_bytes(self._store_size, "little")
        if offset == _TRANSMITTER_DATA:
            self._console.write(bytes([value & 0xFF]))
