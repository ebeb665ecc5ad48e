"""The machine's one door to the outside, and the choice of what a call number means."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from rvhd.errors import RvhdError
from rvhd.isa.words import WORD, signed
from rvhd.simulator.host.console import Console
from rvhd.simulator.host.files import Files
from rvhd.simulator.host.guest import (
    A0,
    A1,
    A7,
    SP,
    CallError,
    Guest,
    Handler,
    call_table,
    needed_count,
    needs,
    numbered_methods,
)
from rvhd.simulator.host.linux_calls import AT_FDCWD, LinuxCalls
from rvhd.simulator.host.rars_calls import UNSERVED, RarsCalls
from rvhd.simulator.host.semihosting import Semihosting
from rvhd.simulator.host.services import Services
from rvhd.simulator.host.startup import boot_like_spike, pass_arguments
from rvhd.simulator.stops import GuestFault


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
        #: The 8-byte word whose stores `tohost` wants to hear of.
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
        self._program, self._registers = program, guest.registers.values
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
            raise self._unknown_call() from None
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
        first = A1 if number == A0 else A0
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
        del self._registers, self._calls, self._linux, self._semihosting
        if self.tohost_address is not None:
            del self._mailbox

    def _choose_calls(self, services: Services) -> None:
        self._linux = LinuxCalls(services)
        rars, linux = call_table(RarsCalls(services)), call_table(self._linux)
        if self._program.calls == "venus":
            from rvhd.simulator.host.venus_calls import LIKE_RARS, VenusCalls

            self._number_register, first = A0, A1
            table = {number: rars[number] for number in LIKE_RARS}
            table.update(call_table(VenusCalls(services)))
        else:
            self._number_register, first = A7, A0
            table = rars | linux
            for number in rars.keys() & linux.keys():
                table[number] = _either(linux[number], rars[number])
        # A live view of each call's argument registers saves picking them out every time.
        self._calls = {
            number: (handler, self._registers[first : first + count])
            for number, (handler, count) in table.items()
        }

    def _fails_with_minus_one(self) -> bool:
        """Venus and RARS give no reasons. A RARS program shows itself by how it opens files."""
        if self._program.calls == "venus":
            return True
        return self._linux.opens_without_at and not self._program.foreign

    def _unknown_call(self) -> GuestFault:
        number = signed(self._registers[self._number_register])
        if self._program.calls == "venus":
            return GuestFault(
                f"there is no host call {number}. No number in a7 reaches an ecall in this "
                "program, so it is taken from a0, as Venus does"
            )
        if number in UNSERVED:
            return GuestFault(f"host call {number} {UNSERVED[number]}, which rvhd lacks")
        return GuestFault(f"there is no host call {number} (the number in a7)")


def argument_count(number: int) -> int:
    """How many registers, from a0 on, the call with this number in a7 may read."""
    methods = (numbered_methods(calls).get(number) for calls in (LinuxCalls, RarsCalls))
    return max((method.__code__.co_argcount - 1 for method in methods if method), default=0)


def _either(linux: tuple[Handler, int], rars: tuple[Handler, int]) -> tuple[Handler, int]:
    """Where the two share a number, Linux's call is one whose first argument is AT_FDCWD."""

    def choose(*arguments: int) -> int | None:
        handler, count = linux if arguments[0] == AT_FDCWD else rars
        return handler(*arguments[:count])

    return needs(min(linux[1], rars[1]))(choose), max(linux[1], rars[1])
