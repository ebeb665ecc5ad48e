"""Serves a machine's host calls, and decides what each call number means in its dialect."""

import os
import weakref
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from rvhd.dialects import GNU, RARS, TABLES, advice
from rvhd.errors import RvhdError
from rvhd.isa import REGISTER_NAMES
from rvhd.isa.registers import A0, A7, SP
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import Files
from rvhd.simulator.host.guest import (
    Call,
    CallError,
    Guest,
    call_table,
    needed_count,
    needs,
    numbered_methods,
)
from rvhd.simulator.host.linux_calls import AT_FDCWD, LinuxCalls
from rvhd.simulator.host.rars_calls import UNSERVED, CourseFileCalls, RarsCalls
from rvhd.simulator.host.semihosting import Semihosting
from rvhd.simulator.host.services import Services
from rvhd.simulator.host.startup import boot_like_spike, pass_arguments
from rvhd.simulator.stops import GuestFault

if TYPE_CHECKING:
    from rvhd.assembler.host_calls import HostCalls

_ENOSYS = 38
#: RARS's sleep and two of its dialogs are Linux's `flock`, `fchown` and `pipe2`.
_RARS_OR_UNKNOWN = (32, 55, 59)


class Host:
    """Serves one machine.

    The streams are binary; None means the process's own. `arguments` follow the program's name.
    The guest sees the files in `folder`, or none. Its names start from there, or from `cwd`, which
    lies inside. `seed` starts its random numbers.
    """

    def __init__(
        self,
        stdin: BinaryIO | None = None,
        stdout: BinaryIO | None = None,
        stderr: BinaryIO | None = None,
        arguments: Iterable[str | bytes] = (),
        folder: str | Path | None = None,
        seed: int = 0,
        cwd: str | Path | None = None,
    ) -> None:
        self.console = Console(stdin, stdout, stderr)
        self._files = Files(self.console, folder, cwd)
        self._arguments = [os.fsencode(argument) for argument in arguments]
        self._seed = seed
        self._is_attached = False
        self._has_noted_unknown = False
        #: The address of the 8-byte word after whose stores `tohost` must be called.
        self.tohost_address: int | None = None

    def attach(self, guest: Guest) -> None:
        """Start serving a machine whose image is loaded and whose stack pointer is set."""
        if self._is_attached:
            raise RvhdError("a Host serves one machine; make a new one for each")
        self._is_attached = True
        program = guest.program
        argv = [os.fsencode(os.path.basename(program.name)), *self._arguments]
        pass_arguments(guest, argv)
        services = Services(weakref.proxy(guest), self.console, self._files, argv, self._seed)
        self._program = program
        self._registers = guest.registers.values
        self._services = services
        self._choose_calls(services)
        self._semihosting = Semihosting(services, self._registers[SP])
        words = {s.name: s.address for s in program.symbols if s.name in ("tohost", "fromhost")}
        if "tohost" in words:
            from rvhd.simulator.host.mailbox import Mailbox

            self.tohost_address = words["tohost"]
            self._mailbox = Mailbox(services, words["tohost"], words.get("fromhost"))
            if program.foreign:
                boot_like_spike(guest)
        self._guest = weakref.ref(guest, self._detach)

    def ecall(self) -> bool:
        """Returns whether the call has put a result in a0."""
        registers = self._registers
        try:
            handler, arguments = self._calls[registers[self._number_register]]
        except KeyError:
            handler, arguments = self._unknown_call, registers[:0]
        try:
            result = handler(*arguments)
        except CallError as error:
            result = -1 if self._fails_with_minus_one() else -error.number
        if result is not None:
            registers[A0] = result & WORD
        return result is not None

    def ecall_reads(self) -> list[int]:
        """The registers that an `ecall` would take now, its number's first."""
        number = self._number_register
        if self._registers[number] not in self._calls:
            return [number]
        handler, arguments = self._calls[self._registers[number]]
        first = self._program.dialect.calls.first_argument
        return [number, *range(first, first + min(len(arguments), needed_count(handler)))]

    def semihost(self) -> None:
        self._semihosting.serve()

    def tohost(self) -> None:
        """The instruction at pc has just stored to the word at `tohost_address`."""
        self._mailbox.stored()

    def flush(self) -> None:
        """Pass on the output that is waiting."""
        self.console.flush()

    def _detach(self, _guest: object) -> None:
        """The machine has gone. Let go of its memory, since the Host may be kept for longer."""
        del self._registers, self._calls, self._linux, self._semihosting, self._services
        if self.tohost_address is not None:
            del self._mailbox

    def _choose_calls(self, services: Services) -> None:
        calls = self._program.dialect.calls
        self._linux = LinuxCalls(services)
        rars, linux = call_table(RarsCalls(services)), call_table(self._linux)
        table = linux | rars
        if calls.numbers is None:
            for number in rars.keys() & linux.keys():
                table[number] = self._either(linux[number], rars[number])
            if self._program.foreign:
                table |= {n: self._if_course(rars[n]) for n in _RARS_OR_UNKNOWN}
        else:
            if calls.number_register == A7:
                table |= call_table(CourseFileCalls(services))
            else:
                from rvhd.simulator.host.venus_calls import VenusCalls

                table |= call_table(VenusCalls(services))
            table = {number: table[number] for number in calls.numbers}
        self._number_register = calls.number_register
        # A live view of each call's argument registers saves picking them out every time.
        first = calls.first_argument
        self._calls = {
            number: (handler, self._registers[first : first + count])
            for number, (handler, count) in table.items()
        }

    @cached_property
    def _found_calls(self) -> "HostCalls":
        """What the code shows, for the few numbers that mean two things in GNU's dialect."""
        from rvhd.assembler.host_calls import find_host_calls

        return find_host_calls(self._program.segments, self._services.guest.code)

    def _fails_with_minus_one(self) -> bool:
        """Course tools give no reasons. Nor does RARS to GNU source that opens files its way."""
        if not self._program.dialect.calls.is_linux:
            return True
        return self._linux.opens_without_at and not self._program.foreign

    def _unknown_call(self) -> int:
        dialect = self._program.dialect
        number = signed(self._registers[self._number_register])
        is_for_rars = dialect == RARS or (
            dialect.calls.is_linux and number in UNSERVED and self._found_calls.has_course_calls
        )
        if dialect.calls.is_linux and not is_for_rars:
            if not self._has_noted_unknown:
                self._has_noted_unknown = True
                note = f"rvhd: there is no host call {number}; such calls give -ENOSYS\n"
                self.console.write_error(note.encode())
            return -_ENOSYS
        having = [
            other
            for other in TABLES
            if self._registers[other.calls.number_register] in (other.calls.numbers or ())
        ]
        if self._number_register == A7 and number in numbered_methods(LinuxCalls):
            having.append(GNU)
        hint = advice(having, "has such a call")
        if is_for_rars and number in UNSERVED:
            raise GuestFault(f"host call {number} {UNSERVED[number]}, which rvhd lacks{hint}")
        register = REGISTER_NAMES[self._number_register]
        if not hint and self._number_register == A7:
            hint = advice([GNU], "gives -ENOSYS instead")
        raise GuestFault(
            f"there is no host call {number} (the number in {register}) in the {dialect.name} "
            f"dialect{hint}"
        )

    def _either(self, linux: Call, rars: Call) -> Call:
        """Where the two share a number, Linux's call starts with AT_FDCWD and a name."""
        host = weakref.proxy(self)

        def choose(*arguments: int) -> int | None:
            is_linux = arguments[0] == AT_FDCWD and host._names_file(arguments[1])
            handler, count = linux if is_linux else rars
            return handler(*arguments[:count])

        fewest, most = sorted((linux.argument_count, rars.argument_count))
        return Call(needs(fewest)(choose), most)

    def _names_file(self, address: int) -> bool:
        guest, found = self._services.guest, self._found_calls
        if guest.pc in found.with_folder or (self._program.foreign and not found.has_course_calls):
            return True
        if found.has_course_calls or not guest.memory.contains(address):
            return False
        return os.fsdecode(guest.memory.string(address)).isprintable()

    def _if_course(self, rars: Call) -> Call:
        """In an ELF file, the number is RARS's only if the program makes other calls of RARS."""
        host = weakref.proxy(self)

        def choose(*arguments: int) -> int | None:
            if host._found_calls.has_course_calls:
                return rars.handler(*arguments)
            return int(host._unknown_call())

        return Call(choose, rars.argument_count)


def argument_count(number: int) -> int:
    """How many registers, from a0 on, the call with this number in a7 may read."""
    methods = (numbered_methods(calls).get(number) for calls in (LinuxCalls, RarsCalls))
    return max((method.__code__.co_argcount - 1 for method in methods if method), default=0)
