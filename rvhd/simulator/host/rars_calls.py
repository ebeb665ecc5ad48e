"""The calls of RARS and Ripes: the number in a7, arguments from a0, results in a0 and a1."""

import errno
import os
import re
import struct
from codecs import BOM_UTF8
from contextlib import suppress

from rvhd.dialects import Calls
from rvhd.isa.registers import A1
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.files import OPEN_MODES
from rvhd.simulator.host.guest import CallError, call, needs
from rvhd.simulator.host.java_random import JavaRandom
from rvhd.simulator.host.linux_calls import host_flags, open_flags
from rvhd.simulator.host.services import Services
from rvhd.simulator.stops import GuestFault, ProgramExit

MAX_GENERATORS = 4096
_CHARACTERS = [bytes([code]) for code in range(256)]
#: Calls that RARS has and rvhd cannot have, with the reason.
UNSERVED = {
    **dict.fromkeys((3, 6, 7, 43, 44), "needs floating-point registers"),
    **dict.fromkeys((50, 51, 52, 53, 54, 58, 60), "is a RARS dialog window"),
    **dict.fromkeys((31, 33), "plays MIDI sound"),
}


class RarsCalls:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._console, self._memory = services.console, services.memory
        self._registers = services.guest.registers.values
        self._generators: dict[int, JavaRandom] = {}

    @call(1)
    def print_int(self, value: int) -> None:
        self._console.write(b"%d" % signed(value))

    @call(2)
    def print_float(self, bits: int) -> None:
        """Ripes keeps the bits of the float in a0."""
        self._console.write(b"%g" % struct.unpack("<f", struct.pack("<I", bits))[0])

    @call(4)
    def print_string(self, address: int) -> None:
        self._console.write(self._memory.string(address))

    @call(11)
    def print_character(self, code: int) -> None:
        self._console.write(_CHARACTERS[code & 0xFF])

    @call(34)
    def print_hex(self, value: int) -> None:
        self._console.write(self._services.calls.hex_format % value)

    @call(35)
    def print_binary(self, value: int) -> None:
        self._console.write(self._services.calls.binary_prefix + f"{value:032b}".encode())

    @call(36)
    def print_unsigned(self, value: int) -> None:
        self._console.write(b"%d" % value)

    @call(55)
    def message_dialog(self, text: int) -> None:
        self._console.write(self._memory.string(text) + b"\n")

    @call(56)
    def message_dialog_int(self, text: int, value: int) -> None:
        self._console.write(b"%s%d\n" % (self._memory.string(text), signed(value)))

    @call(59)
    def message_dialog_string(self, text: int, more: int) -> None:
        self._console.write(self._memory.string(text) + self._memory.string(more) + b"\n")

    @call(5)
    def read_int(self) -> int:
        """The next number. Its line is used up, unless more follows on it."""
        word = self._console.read_word().removeprefix(BOM_UTF8)
        if not word:
            raise GuestFault("the program asked for an integer, but its input has ended")
        if not re.fullmatch(rb"[-+]?\d{1,100}", word) or int(word) != signed(int(word) & WORD):
            shown = word[:40].decode(errors="replace")
            raise GuestFault(f"the program asked for a 32-bit integer, but its input is {shown!r}")
        return int(word)

    @call(8)
    def read_string(self, address: int, size: int) -> None:
        """One line, cut to fit with its zero. It ends in a newline if there is room."""
        line = self._console.read_line().removeprefix(BOM_UTF8)
        if line or not self._services.calls.is_linux:  # to RARS, the end is an empty line
            line = line.removesuffix(b"\n").removesuffix(b"\r") + b"\n"
        if signed(size) > 0:
            self._memory.write(address, line[: size - 1] + b"\0")

    @call(12)
    def read_character(self) -> int:
        data = self._console.read(1)
        return data[0] if data else -1

    @call(9)
    def sbrk(self, size: int) -> int:
        return self._services.sbrk(size)

    @call(10)
    def exit(self) -> None:
        raise ProgramExit(0)

    @call(30)
    def time(self) -> int:
        return self._wide(self._services.date_ns() // 10**6)

    @call(31)
    def cycles(self) -> int:
        return self._wide(self._services.guest.cycles)

    @call(32)
    def sleep(self, milliseconds: int) -> None:
        self._services.slept_ns += max(signed(milliseconds), 0) * 10**6

    @call(40)
    def seed_random(self, generator: int, seed: int) -> None:
        self._generator(generator).seed(signed(seed))

    @call(41)
    @needs(0)
    def random_int(self, generator: int) -> int:
        return self._generator(generator).bits(32)

    @call(42)
    @needs(0)
    def random_below(self, generator: int, bound: int) -> int:
        if signed(bound) <= 0:
            raise GuestFault(f"a random number needs a positive bound in a1, not {signed(bound)}")
        return self._generator(generator).below(bound)

    def _generator(self, number: int) -> JavaRandom:
        if number not in self._generators:
            # Programs often leave their last result in a0, so each new number must start afresh
            # without the table growing for ever.
            if len(self._generators) >= MAX_GENERATORS:
                self._generators.popitem()
            self._generators[number] = JavaRandom(self._services.random.getrandbits(48))
        return self._generators[number]

    def _wide(self, value: int) -> int:
        """A 64-bit result has its high half in a1."""
        self._registers[A1] = value >> 32 & WORD
        return value


class CourseFileCalls:
    """The calls that have Linux's numbers in RARS and Ripes, and other results."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._files, self._memory = services.files, services.memory

    @call(1024)
    def open(self, name: int, flags: int) -> int:
        return self._files.open(
            self._memory.string(name), course_open_flags(self._services.calls, flags)
        )

    @call(57)
    def close(self, descriptor: int) -> None:
        with suppress(CallError):
            self._files.close(descriptor)

    @call(62)
    def seek(self, descriptor: int, offset: int, whence: int) -> int:
        return self._files.seek(descriptor, signed(offset), whence)

    @call(17)
    def getcwd(self, address: int, size: int) -> None:
        if signed(size) < 2:
            raise CallError(errno.ERANGE)
        self._memory.write(address, b".\0")

    @call(214)
    def brk(self) -> int:
        """Ripes has memory everywhere already."""
        return 0


def course_open_flags(calls: Calls, mode: int) -> int:
    """The host's flags for what a course tool's `open` was given."""
    if modes := dict(calls.open_modes):
        if mode not in modes:
            raise CallError(errno.EINVAL)
        return OPEN_MODES[modes[mode]]
    flags = host_flags(mode, open_flags(calls))
    return flags | os.O_CREAT if mode & 3 else flags  # Ripes creates any file that it is to write
