"""What the bus asks of a device. Times are cycles, and offsets count from the device's address."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from rvhd.simulator.host import Console
from rvhd.simulator.layout import NO_DEADLINE

#: While a terminal or a pipe has no input yet, it is asked again after so many cycles.
_RETRY_CYCLES = 100_000


class Unmodelled(Exception):
    """The device has no such register, or does not take that width or value. It says which."""


class Reading(NamedTuple):
    """A register holds `value + rate * cycle >> shift`, before `until` and the next change."""

    value: int
    until: int = NO_DEADLINE
    rate: int = 0
    shift: int = 0


class Model(ABC):
    #: The bytes in one of its registers.
    width = 4

    @abstractmethod
    def read(self, offset: int, size: int, now: int) -> Reading:
        """Changes nothing. If the read itself has an effect, the reading must last one cycle."""

    def after_read(self, offset: int) -> bool:
        """The read has retired. Gives whether that changed the device."""
        return False

    def admit(self, offset: int, size: int, value: int, now: int) -> int:
        """Check a store, and give the cycles that it must wait."""
        return 0

    @abstractmethod
    def write(self, offset: int, value: int, now: int) -> None:
        """The store has retired. It reached the device in the cycle `now`."""

    def affects(self, written: int, read: int) -> bool:
        """Whether a store to one offset may change what another reads as. It does for its own."""
        return True

    def take_input(self, now: int) -> bool:
        """After a read: give whether something has just arrived from outside."""
        return False


class Receiver(Model):
    """A device that holds one character of stdin until the program takes it."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.received = 0
        self.is_ready = False
        self._next_look = 0

    @property
    def has_ended(self) -> bool:
        """The program has taken the last character."""
        return self._next_look == NO_DEADLINE

    def unchanged_until(self, now: int) -> int:
        return NO_DEADLINE if self.is_ready else max(self._next_look, now + 1)

    def take_received(self) -> bool:
        """Gives whether there was a character."""
        was_ready, self.is_ready = self.is_ready, False
        if was_ready:
            self._console.read(1)
        return was_ready

    def take_input(self, now: int) -> bool:
        if self.is_ready or now < self._next_look:
            return False
        waiting = self._console.peek()
        if waiting:
            self.received, self.is_ready = waiting[0], True
        else:
            self._next_look = now + _RETRY_CYCLES if waiting is None else NO_DEADLINE
        return self.is_ready
