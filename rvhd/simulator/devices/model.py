"""What the bus asks of a device. Times are cycles, and offsets count from the device's address."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from rvhd.simulator.layout import NO_DEADLINE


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
