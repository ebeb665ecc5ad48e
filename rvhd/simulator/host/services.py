"""What every calling convention builds on: the guest's memory, files, clock and heap."""

from collections.abc import Sequence
from random import Random

from rvhd.isa.words import signed
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import Files
from rvhd.simulator.host.guest import CHUNK, Guest
from rvhd.simulator.stops import GuestFault

#: Every run starts at 2026-01-01 00:00:00 UTC, so that it can be repeated.
START_DATE = 1_767_225_600
NANOSECONDS = 10**9


class Services:
    def __init__(
        self, guest: Guest, console: Console, files: Files, argv: Sequence[bytes], seed: int
    ) -> None:
        self.guest = guest
        self.memory = guest.memory
        self.console = console
        self.files = files
        self.argv = argv
        self.random = Random(seed)
        #: Sleeping moves the guest's clock on, and takes neither cycles nor real time.
        self.slept_ns = 0
        self.calls = guest.program.dialect.calls

    def uptime_ns(self) -> int:
        return round(self.guest.seconds * NANOSECONDS) + self.slept_ns

    def date_ns(self) -> int:
        return START_DATE * NANOSECONDS + self.uptime_ns()

    def read_into(self, descriptor: int, address: int, size: int) -> int:
        """Files are read in full, and the console as far as it goes without waiting."""
        done = 0
        while True:
            data = self.files.read(descriptor, min(size - done, CHUNK))
            self.memory.write(address + done, data)
            done += len(data)
            if len(data) < CHUNK or self.files.is_console(descriptor):
                return done

    def write_from(self, descriptor: int, address: int, size: int) -> int:
        if size <= CHUNK:
            return self.files.write(descriptor, self.memory.read(address, size))
        if size >> 31:
            raise GuestFault(f"cannot write a negative number of bytes, {signed(size)}")
        self.memory.read(address + size - 1, 1)  # a wild length faults before it floods
        return sum(
            self.write_from(descriptor, address + done, min(size - done, CHUNK))
            for done in range(0, size, CHUNK)
        )

    def grow_heap(self, size: int, alignment: int) -> int | None:
        """The address of `size` new bytes, if there is room."""
        start = self.memory.brk + -self.memory.brk % alignment
        return start if self.memory.set_brk(start + size + -size % alignment) else None

    def sbrk(self, size: int) -> int:
        """As in the course simulators, a failure ends the run."""
        if size >> 31:
            raise GuestFault(f"sbrk cannot allocate a negative size, {signed(size)}")
        start = self.grow_heap(size, self.calls.sbrk_alignment)
        if start is None:
            raise GuestFault(f"sbrk has no room for {size:,} more bytes")
        if self.memory.witness:
            self.memory.witness.note_sbrk(start, size)
        return start
