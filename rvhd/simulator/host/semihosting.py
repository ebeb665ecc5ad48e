"""RISC-V semihosting, which borrows Arm's operations.

The operation is in a0. a1 is its one argument or points at a block of words; the result goes to a0.
"""

import errno
import os
import struct

from rvhd.isa import STANDARD_ISA
from rvhd.isa.registers import A0, A1, RA
from rvhd.isa.sizes import BASE_SIZE, size_of
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.files import MAX_PATH, OPEN_MODES, STREAMS
from rvhd.simulator.host.guest import CallError, call, numbered_methods
from rvhd.simulator.host.services import NANOSECONDS, Services
from rvhd.simulator.stops import GuestFault, ProgramExit

#: The reason that an exit gives if the program has ended normally.
_APPLICATION_EXIT = 0x20026
#: Each has two numbers, of which the odd one is for binary files.
_MODES = ("r", "r+", "w", "w+", "a", "a+")
#: Announces an exit that carries a status, and a stderr apart from stdout.
_FEATURES = b"SHFB\x03"
_FEATURES_HANDLE = 0x7FFF
#: picolibc's `clock` returns ticks as they are, and its CLOCKS_PER_SEC is this.
_TICKS_PER_SECOND = 10**6
MAX_READS_PAST_END = 1000
_PICOLIBC_EOF = -2
_RETURN = STANDARD_ISA["jalr"].encode(rd=0, rs1=RA, imm12=0)
_KEEP_LOW_BYTE = STANDARD_ISA["andi"].encode(rd=A0, rs1=A0, imm12=0xFF)
#: What `heap_info` promises.
_HEAP_SIZE = 256 << 20
_STACK_SIZE = 8 << 20


class Semihosting:
    def __init__(self, services: Services, stack_top: int) -> None:
        self._services = services
        self._console, self._files, self._memory = services.console, services.files, services.memory
        self._registers = services.guest.registers.values
        self._stack_top = stack_top
        self._errno = 0
        self._reads_past_end = 0
        self._features_read = 0

    def serve(self) -> None:
        registers = self._registers
        try:
            handler = _OPERATIONS[registers[A0]]
        except KeyError:
            raise GuestFault(f"there is no semihosting operation {registers[A0]:#x}") from None
        try:
            result = handler(self, registers[A1])
        except CallError as error:
            self._errno = error.number
            result = -1
        if result is not None:
            registers[A0] = result & WORD

    @call(0x03)
    def write_character(self, address: int) -> None:
        self._console.write(self._memory.read(address, 1))

    @call(0x04)
    def write_string(self, address: int) -> None:
        self._console.write(self._memory.string(address))

    @call(0x07)
    def read_character(self, _: int) -> int:
        """The specification has no end of input, so each library has its own way."""
        if data := self._console.read(1):
            self._reads_past_end = 0
            return data[0]
        if self._returns_to(_KEEP_LOW_BYTE):
            # picolibc would turn any answer into a character, and loops up to EOF would never end.
            self._registers[RA] += size_of(_KEEP_LOW_BYTE)
            return _PICOLIBC_EOF
        self._reads_past_end += 1
        if self._reads_past_end > MAX_READS_PAST_END:
            raise GuestFault("the program keeps reading after the end of its input")
        return -1

    @call(0x01)
    def open(self, block: int) -> int:
        address, mode, length = self._words(block, 3)
        name = self._name(address, length)
        if mode >= 2 * len(_MODES):
            raise CallError(errno.EINVAL)
        if name == b":tt":
            return self._files.open_stream(STREAMS[mode // 4])
        if name == b":semihosting-features":
            self._features_read = 0
            return _FEATURES_HANDLE
        return self._files.open(name, OPEN_MODES[_MODES[mode // 2]])

    @call(0x02)
    def close(self, block: int) -> int:
        (handle,) = self._words(block, 1)
        if handle != _FEATURES_HANDLE:
            self._files.close(handle)
        return 0

    @call(0x05)
    def write(self, block: int) -> int:
        """Returns how many bytes were not written."""
        handle, address, size = self._words(block, 3)
        try:
            return size - self._services.write_from(handle, address, size)
        except CallError as error:
            self._errno = error.number
            return size

    @call(0x06)
    def read(self, block: int) -> int:
        """Returns how many bytes were not read."""
        handle, address, size = self._words(block, 3)
        if handle == _FEATURES_HANDLE:
            data = _FEATURES[self._features_read :][:size]
            self._memory.write(address, data)
            self._features_read += len(data)
            return size - len(data)
        try:
            return size - self._services.read_into(handle, address, size)
        except CallError as error:
            self._errno = error.number
            return size

    @call(0x08)
    def is_error(self, block: int) -> int:
        return self._words(block, 1)[0] >> 31

    @call(0x09)
    def is_terminal(self, block: int) -> int:
        return int(self._files.is_console(*self._words(block, 1)))

    @call(0x0A)
    def seek(self, block: int) -> int:
        handle, position = self._words(block, 2)
        if handle == _FEATURES_HANDLE:
            self._features_read = position
        else:
            self._files.seek(handle, position, os.SEEK_SET)
        return 0

    @call(0x0C)
    def length(self, block: int) -> int:
        (handle,) = self._words(block, 1)
        return len(_FEATURES) if handle == _FEATURES_HANDLE else self._files.status(handle).size

    @call(0x0D)
    def temporary_name(self, block: int) -> int:
        address, number, size = self._words(block, 3)
        self._store_string(address, size, b"rvhd-%d.tmp" % number)
        return 0

    @call(0x0E)
    def remove(self, block: int) -> int:
        self._files.remove(self._name(*self._words(block, 2)))
        return 0

    @call(0x0F)
    def rename(self, block: int) -> int:
        words = self._words(block, 4)
        self._files.rename(self._name(*words[:2]), self._name(*words[2:]))
        return 0

    @call(0x12)
    def run_command(self, _: int) -> int:
        raise CallError(errno.EPERM)

    @call(0x13)
    def last_error(self, _: int) -> int:
        return self._errno

    @call(0x10)
    def centiseconds(self, _: int) -> int:
        return self._services.uptime_ns() * 100 // NANOSECONDS

    @call(0x11)
    def time(self, _: int) -> int:
        return self._services.date_ns() // NANOSECONDS

    @call(0x30)
    def elapsed_ticks(self, block: int) -> int:
        ticks = self._services.uptime_ns() * _TICKS_PER_SECOND // NANOSECONDS
        self._memory.write(block, struct.pack("<Q", ticks))
        return 0

    @call(0x31)
    def tick_frequency(self, _: int) -> int:
        return _TICKS_PER_SECOND

    @call(0x15)
    def command_line(self, block: int) -> int:
        address, size = self._words(block, 2)
        argv = self._services.argv
        # picolibc supplies this stand-in for argv[0] itself; other libraries expect it from us.
        if any(b"program-name\0" in s.data for s in self._services.guest.program.segments):
            argv = argv[1:]
        line = b" ".join(argv)
        if len(line) >= size:  # start-up code would carry on as if there were no arguments
            raise GuestFault(f"the arguments need {len(line) + 1} bytes; the program takes {size}")
        if any(not word or b" " in word for word in self._services.argv[1:]):
            raise GuestFault("semihosting cannot pass an argument that is empty or holds a space")
        self._store_string(address, size, line)
        self._memory.write(block + 4, struct.pack("<I", len(line)))
        return 0

    @call(0x16)
    def heap_info(self, address: int) -> None:
        """`address` should hold a pointer to the block, but picolibc passes the block itself."""
        block = self._words(address, 1)[0] or address
        heap, stack = self._memory.brk, self._stack_top
        limits = (heap, min(heap + _HEAP_SIZE, WORD), stack, stack - _STACK_SIZE & WORD)
        self._memory.write(block, struct.pack("<4I", *limits))

    @call(0x18)
    def exit(self, reason: int) -> None:
        raise ProgramExit(int(reason != _APPLICATION_EXIT))

    @call(0x20)
    def exit_with_status(self, block: int) -> None:
        reason, status = self._words(block, 2)
        raise ProgramExit(signed(status) if reason == _APPLICATION_EXIT else 1)

    def _returns_to(self, word: int) -> bool:
        """Whether the calling sequence is followed by a return to this instruction."""
        guest = self._services.guest
        following = self._memory.fetch(guest.pc + 2 * BASE_SIZE)
        if following is None or guest.code.isa.expand(following) != _RETURN:
            return False
        return self._memory.fetch(self._registers[RA]) == word

    def _words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self._memory.read(address, 4 * count))

    def _name(self, address: int, length: int) -> bytes:
        return self._memory.read(address, min(length, MAX_PATH)).partition(b"\0")[0]

    def _store_string(self, address: int, size: int, text: bytes) -> None:
        if len(text) >= size:
            raise CallError(errno.EINVAL)
        self._memory.write(address, text + b"\0")


_OPERATIONS = numbered_methods(Semihosting)
