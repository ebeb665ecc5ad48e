"""Spike's `tohost` and `fromhost`: two 64-bit words through which bare-metal programs call out.

A command is `device << 56 | operation << 48 | payload`. RV32 stores it in halves, in either order,
or stores only the low half. Spike looks at the word now and then; we are told of each store, and
so must decide whether the other half is still to come. The code just ahead answers that.
"""

import errno
import struct
from collections.abc import Iterator

from rvhd.flow import shape_of, values
from rvhd.isa.words import WORD
from rvhd.simulator.host.guest import CallError, Guest, call_table
from rvhd.simulator.host.linux_calls import LinuxCalls
from rvhd.simulator.host.services import Services
from rvhd.simulator.host.startup import argument_block
from rvhd.simulator.stops import GuestFault, ProgramExit

#: A device and its operation, as the top 16 bits of a command.
_PROXY = 0x0000
_CONSOLE_READ = 0x0100
_CONSOLE_WRITE = 0x0101
_PAYLOAD = (1 << 48) - 1
#: The two halves of the word.
_LOW = 0
_HIGH = 1
#: The proxy kernel's `getmainvars`.
_GET_ARGUMENTS = 2011
#: How many instructions are searched for the store of the other half.
_LOOK_AHEAD = 24
#: In a proxied call a length follows each name. These are the positions of the other arguments.
_WITHOUT_LENGTHS = {
    34: (0, 1),  # mkdirat
    35: (0, 1, 3),  # unlinkat
    38: (0, 1, 3, 4),  # renameat
    48: (0, 1),  # faccessat
    56: (0, 1, 3),  # openat
    79: (0, 1, 3),  # fstatat
}
#: The other calls that Spike proxies, which take no names.
_PLAIN_CALLS = (17, 25, 46, 57, 62, 63, 64, 67, 68, 80, 93)


class Mailbox:
    def __init__(self, services: Services, tohost: int, fromhost: int | None) -> None:
        self._services = services
        self._guest, self._memory = services.guest, services.memory
        self._tohost, self._fromhost = tohost, fromhost
        linux = LinuxCalls(services)
        linux.opens_without_at = True  # the proxy's seek is the plain one
        self._calls = call_table(linux)
        #: The half that was stored last, while its other half is awaited.
        self._first_half: int | None = None

    def stored(self) -> None:
        """The instruction at pc has just stored to the word."""
        offsets = (address - self._tohost for address in _stores_ahead(self._guest))
        halves = (offset // 4 for offset in offsets if 0 <= offset < 8)
        half = next(halves, _LOW)
        if self._first_half in (None, half) and (half == _HIGH or next(halves, _LOW) == _HIGH):
            self._first_half = half
            return
        self._first_half = None
        command = int.from_bytes(self._memory.read(self._tohost, 8), "little")
        if command:
            self._memory.write(self._tohost, bytes(8))
            answer = self._serve(command >> 48, command & _PAYLOAD)
            if answer is not None and self._fromhost is not None:
                self._memory.write(self._fromhost, struct.pack("<Q", command & ~_PAYLOAD | answer))

    def _serve(self, operation: int, payload: int) -> int | None:
        if operation == _CONSOLE_WRITE:
            self._services.console.write(bytes([payload & 0xFF]))
            return 0x100 | payload & 0xFF
        if operation == _CONSOLE_READ:
            data = self._services.console.read(1)
            return 0x100 | data[0] if data else None
        if operation != _PROXY:
            device, command = divmod(operation, 256)
            raise GuestFault(f"tohost has no device {device} with a command {command}")
        if payload & 1:
            raise ProgramExit(payload >> 1)
        self._proxy(payload & WORD)
        return 1

    def _proxy(self, block: int) -> None:
        """A Linux call, given as eight 64-bit words. The result replaces its number."""
        number, *arguments = struct.unpack("<" + "I4x" * 8, self._memory.read(block, 64))
        try:
            if number == _GET_ARGUMENTS:
                result = self._get_arguments(*arguments[:2])
            elif number in _PLAIN_CALLS or number in _WITHOUT_LENGTHS:
                handler, count = self._calls[number]
                chosen = _WITHOUT_LENGTHS.get(number, range(count))
                result = handler(*(arguments[index] for index in chosen)) or 0
            else:
                raise GuestFault(f"tohost has no system call {number}")
        except CallError as error:
            result = -error.number
        self._memory.write(block, struct.pack("<q", result))

    def _get_arguments(self, address: int, size: int) -> int:
        """argc, argv and an empty environment as 64-bit words, and then the strings."""
        block = argument_block(self._services.argv, address, "Q", [0])
        if len(block) > size:
            raise CallError(errno.ENOMEM)
        self._memory.write(address, block)
        return 0


def _stores_ahead(guest: Guest) -> Iterator[int]:
    """The address of each store from pc up to the next branch, where the registers settle it."""
    code, pc = guest.code, guest.pc
    known = dict(enumerate(map(values.ZERO.plus, guest.registers.values)))
    for _ in range(_LOOK_AHEAD):
        decoded = code.at(pc)
        if decoded is None or (shape := shape_of(decoded.instruction)).flow == "branch":
            return
        if not shape.is_load and (address := values.address_of(known, decoded)):
            yield address.offset
        following = pc + decoded.size
        if shape.flow in ("jump", "indirect"):
            if (target := values.target_of(known, decoded, pc)) is None:
                return
            following = target
        known, pc = values.after(known, decoded, pc), following
