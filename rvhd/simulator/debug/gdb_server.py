"""Serves one machine to GDB on the loopback interface.

GDB is also handed the program as an ELF file, so `target remote :PORT` alone gives it symbols and
lines, even for assembly source. It can read no other host file.
"""

import re
import socket
import time
from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from pathlib import Path

from rvhd.costs.summary import summarise
from rvhd.errors import RvhdError
from rvhd.isa.csrs import Cause
from rvhd.isa.sizes import size_of
from rvhd.simulator.debug.breakpoints import Kind
from rvhd.simulator.debug.gdb_packets import MAX_PACKET, Connection, accept_own_user, escape
from rvhd.simulator.debug.gdb_target import FIRST_STATE, PC, describe_target, shown_csrs, state_bits
from rvhd.simulator.machine import Machine
from rvhd.simulator.stops import INTERRUPT_STATUS, Outcome
from rvhd.text import delay, energy

_WATCH_KINDS: dict[str, Kind] = {"2": "write", "3": "read", "4": "access"}
_WATCH_NAMES = {"write": "watch", "read": "rwatch", "access": "awatch"}


class _Signal(IntEnum):
    """GDB's own numbers, which are the same on every host."""

    INT = 2
    ILL = 4
    TRAP = 5
    BUS = 10
    SEGV = 11
    SYS = 12
    XCPU = 24


#: By `mcause`.
_SIGNALS: dict[int, _Signal] = {
    Cause.ILLEGAL_INSTRUCTION: _Signal.ILL,
    Cause.BREAKPOINT: _Signal.TRAP,
    Cause.FETCH_FAULT: _Signal.SEGV,
    Cause.LOAD_FAULT: _Signal.SEGV,
    Cause.STORE_FAULT: _Signal.SEGV,
    Cause.MISALIGNED_FETCH: _Signal.BUS,
    Cause.MISALIGNED_LOAD: _Signal.BUS,
    Cause.MISALIGNED_STORE: _Signal.BUS,
}
#: Instructions between checks for a Ctrl-C. Host calls are slow, so the time taken decides.
_SHORTEST_SLICE = 1 << 10
_LONGEST_SLICE = 1 << 22
_SLICE_SECONDS = 0.05
#: The most cycles that streams may take in one slice.
_SLICE_BEATS = 1 << 24
_FEATURES = (
    f"PacketSize={MAX_PACKET:x};QStartNoAckMode+;swbreak+;vContSupported+;"
    "qXfer:features:read+;qXfer:exec-file:read+"
)
_MONITOR_HELP = """\
monitor cycles              instructions, cycles and delay so far
monitor energy              energy so far
monitor report [BREAKDOWN]  costs by instruction, function or line
"""


#: For each pattern of packet, what answers it, given the pattern's groups.
_Handlers = list[tuple[str, Callable[..., str | bytes]]]


class _Finished(Exception):
    """The program has ended, or the debugger has left."""


def serve_gdb(
    machine: Machine,
    port: int,
    max_instructions: int | None = None,
    on_listening: Callable[[int], None] = lambda port: None,
) -> Outcome:
    """Wait for GDB, and run as it directs. Port 0 takes any free one. After a detach, run on."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise RvhdError(f"cannot listen on port {port}: {reason}") from error
    try:
        with listener:
            on_listening(listener.getsockname()[1])
            connected = accept_own_user(listener)
        with connected:
            return _Session(machine, Connection(connected), max_instructions).serve()
    except KeyboardInterrupt:
        return Outcome("interrupt", INTERRUPT_STATUS, "interrupted")


class _Session:
    def __init__(self, machine: Machine, connection: Connection, max_instructions: int | None):
        self._machine = machine
        self._connection = connection
        self._limit = None if max_instructions is None else machine.instructions + max_instructions
        self._status = f"T{_Signal.TRAP:02x}thread:1;"
        self._is_detached = False
        machine.stop_at_ebreak()
        #: Where the run has stopped at an `ebreak`, or has just returned from a watched host call.
        self._ebreak: int | None = None
        self._past_watched_call: int | None = None
        self._csrs = shown_csrs(machine)
        self._file_name = f"/{Path(machine.program.name).stem}.elf".encode()

    def _handlers(self) -> _Handlers:
        return [
            (r"\?", lambda: self._status),
            (r"g", lambda: "".join(self._register(f"{n:x}") for n in range(PC + 1))),
            (r"G(\w+)", self._set_registers),
            (r"p(\w+)", self._register),
            (r"P(\w+)=(\w{8}|\w{16})", self._set_register),
            (r"m(\w+),(\w+)", self._read),
            (r"M(\w+),(\w+):(\w*)", self._write),
            (r"([Zz])([0-4]),(\w+),(\w+)", self._change_point),
            (r"vCont\?", lambda: "vCont;c;C;s;S"),
            (r"vCont;([cCsS]).*", self._resume),
            (r"([cs])(\w*)", self._resume),
            (r"([CS])\w\w;?(\w*)", self._resume),
            (r"(k|vKill.*|D.*)", self._leave),
            (r"qSupported.*", lambda: _FEATURES),
            (r"QStartNoAckMode", self._stop_acknowledging),
            (r"qXfer:(features|exec-file):read:.*:(\w+),(\w+)", self._transfer),
            (r"qRcmd,(\w*)", self._monitor),
            (r"vFile:open:(\w*),(\w+),\w+", self._open),
            (r"vFile:pread:1,(\w+),(\w+)", self._read_file),
            (r"vFile:fstat:1", self._file_status),
            (r"vFile:(?:setfs|close):.*", lambda: "F0"),
            (r"[HT].*|qSymbol::", lambda: "OK"),
            (r"qC", lambda: "QC1"),
            (r"qfThreadInfo", lambda: "m1"),
            (r"qsThreadInfo", lambda: "l"),
            (r"qAttached.*", lambda: "0"),
        ]

    def serve(self) -> Outcome:
        machine, handlers = self._machine, self._handlers()
        try:
            while True:
                reply = self._answer(self._connection.receive().decode("latin-1"), handlers)
                self._connection.send(reply.encode() if isinstance(reply, str) else reply)
        except (_Finished, ConnectionError):
            pass
        if self._is_detached:
            machine.breakpoints.clear()
            for point in machine.watchpoints:
                machine.watchpoints.discard(*point)
            self._pass_ebreak()
            return machine.run(self._instructions_left())
        outcome = machine.outcome
        if outcome and (outcome.reason in ("exit", "fault") or self._instructions_left() == 0):
            return outcome
        return Outcome("interrupt", INTERRUPT_STATUS, "the debugger ended the run")

    def _answer(self, packet: str, handlers: _Handlers) -> str | bytes:
        for pattern, handler in handlers:
            if found := re.fullmatch(pattern, packet, re.DOTALL):
                try:
                    return handler(*found.groups())
                except (RvhdError, ValueError, LookupError, OverflowError):
                    return "E01"
        return ""

    def _instructions_left(self) -> int | None:
        return None if self._limit is None else self._limit - self._machine.instructions

    def _print(self, text: str) -> None:
        data = text.encode(errors="replace")
        for start in range(0, len(data), 1024):
            self._connection.send(b"O" + data[start : start + 1024].hex().encode())

    # State

    def _register(self, number: str) -> str:
        machine, index = self._machine, int(number, 16)
        if index >= FIRST_STATE:
            state = machine.isa.states[index - FIRST_STATE]
            return machine.state[state.name].to_bytes(state_bits(state.width) // 8, "little").hex()
        if index > PC:
            value = machine.csrs[self._csrs[index]]
        else:
            value = machine.pc if index == PC else machine.registers[index]
        return value.to_bytes(4, "little").hex()

    def _set_register(self, number: str, digits: str) -> str:
        machine, index = self._machine, int(number, 16)
        value = int.from_bytes(bytes.fromhex(digits), "little")
        if index >= FIRST_STATE:
            machine.state[machine.isa.states[index - FIRST_STATE].name] = value
        elif index > PC:
            machine.csrs[self._csrs[index]] = value
        elif index == PC:
            machine.pc = value
        else:
            machine.registers[index] = value
        return "OK"

    def _set_registers(self, digits: str) -> str:
        for index in range(min(PC + 1, len(digits) // 8)):
            self._set_register(f"{index:x}", digits[8 * index : 8 * index + 8])
        return "OK"

    def _read(self, address: str, size: str) -> str:
        """Read as much as exists. In a device, that is one register, which stays as it is."""
        memory, start = self._machine.memory, int(address, 16)
        if self._machine.bus.holds(start):
            return self._machine.bus.peek(start, int(size, 16)).hex()
        room = next((area.stop - start for area in memory.ranges if start in area), 1)
        return memory.read(start, min(int(size, 16), room, MAX_PACKET // 2)).hex()

    def _write(self, address: str, size: str, digits: str) -> str:
        if len(digits) != 2 * int(size, 16):
            return "E01"
        self._machine.memory.write(int(address, 16), bytes.fromhex(digits))
        return "OK"

    def _change_point(self, action: str, type: str, address: str, size: str) -> str:
        if type in _WATCH_KINDS:
            points = self._machine.watchpoints
            change = points.add if action == "Z" else points.discard
            change(int(address, 16), int(size, 16), _WATCH_KINDS[type])
        elif action == "Z":
            self._machine.breakpoints.add(int(address, 16))
        else:
            self._machine.breakpoints.discard(int(address, 16))
        return "OK"

    # Running

    def _resume(self, action: str, address: str = "") -> str:
        machine = self._machine
        if address:
            machine.pc = int(address, 16)
        # GDB passes on the signal of a fault or of the limit, and that ends the program.
        last = machine.outcome
        has_failed = last and (last.reason == "fault" or self._instructions_left() == 0)
        if action in "CS" and has_failed:
            self._connection.send(f"X{self._status[1:3]}".encode())
            raise _Finished
        # GDB takes a watchpoint to stop before the access, and steps once to have it made.
        is_stepped = self._pass_ebreak() or self._past_watched_call == machine.pc
        self._past_watched_call = None
        if action in "cC":
            outcome = self._continue()
        elif is_stepped or self._instructions_left() == 0:
            outcome = machine.run(0)
        else:
            outcome = self._step()
        if outcome.reason == "exit":
            self._connection.send(b"W%02x" % (outcome.exit_code & 0xFF))
            raise _Finished
        self._status = self._stop_reply(outcome, was_continued=action in "cC")
        return self._status

    def _stop_reply(self, outcome: Outcome, was_continued: bool) -> str:
        machine = self._machine
        signal, details = _Signal.TRAP, ""
        if outcome.reason == "fault":
            if machine.fault_trap:
                signal = _SIGNALS.get(machine.fault_trap[0], _Signal.SYS)
            else:
                signal = _Signal.XCPU if machine.is_stuck else _Signal.SYS
            if signal == _Signal.TRAP:
                self._ebreak = machine.pc
                machine.outcome = None
            else:
                self._print(outcome.message + "\n")
        elif self._instructions_left() == 0:
            self._print(outcome.message + "\n")
            signal = _Signal.XCPU
        elif outcome.reason == "watchpoint" and machine.watchpoints.hit:
            point, where = machine.watchpoints.hit
            details = f"{_WATCH_NAMES[point.kind]}:{where:x};"
            if machine.watchpoints.hit is machine.watchpoints.written:
                self._past_watched_call = machine.pc
        elif outcome.reason == "breakpoint":
            details = "swbreak:;"
        elif was_continued:
            signal = _Signal.INT
        return f"T{signal:02x}thread:1;{details}"

    def _pass_ebreak(self) -> bool:
        """The program's own `ebreak` is a breakpoint. It is skipped at no cost."""
        if self._ebreak != self._machine.pc:
            return False
        self._machine.pc += size_of(self._machine.memory.word_at(self._machine.pc))
        self._ebreak = None
        return True

    def _step(self) -> Outcome:
        """An interrupt's handler is run through. Otherwise every `next` might end in it."""
        machine = self._machine
        pc, sp = machine.pc, machine.registers["sp"]
        while True:
            taken = machine.interrupts
            outcome = machine.step(watching=True)
            if machine.interrupts == taken or outcome.reason != "limit":
                return outcome
            outcome = self._continue_to(pc, sp)
            if outcome.reason != "breakpoint" or (machine.pc, machine.registers["sp"]) != (pc, sp):
                return outcome

    def _continue_to(self, pc: int, sp: int) -> Outcome:
        """Another task may come by the same code, on a stack of its own."""
        machine = self._machine
        if pc in machine.breakpoints:
            return self._continue()
        machine.breakpoints.add(pc)
        try:
            while True:
                outcome = self._continue()
                is_there = outcome.reason == "breakpoint" and machine.pc == pc
                if not is_there or machine.registers["sp"] == sp:
                    return outcome
                if self._connection.is_interrupted():
                    return outcome
        finally:
            machine.breakpoints.discard(pc)

    def _continue(self) -> Outcome:
        count = _SHORTEST_SLICE
        while True:
            left = self._instructions_left()
            done = self._machine.instructions
            start = time.monotonic()
            with self._machine.limiting_beats(_SLICE_BEATS):
                outcome = self._machine.run(count if left is None else min(count, left))
            if outcome.reason == "limit" and self._machine.instructions == done and left != 0:
                outcome = self._machine.run(1)  # a stream that is longer than a slice
            is_quick = time.monotonic() - start < _SLICE_SECONDS
            count = min(2 * count, _LONGEST_SLICE) if is_quick else max(count // 8, _SHORTEST_SLICE)
            has_stopped = outcome.reason != "limit" or self._instructions_left() == 0
            if has_stopped or self._connection.is_interrupted():
                return outcome

    def _leave(self, packet: str) -> str:
        self._is_detached = packet.startswith("D")
        if packet != "k":
            self._connection.send(b"OK")
        raise _Finished

    def _stop_acknowledging(self) -> str:
        self._connection.acknowledges = False
        return "OK"

    def _monitor(self, digits: str) -> str:
        report = self._machine.report()
        match bytes.fromhex(digits).decode().split():
            case ["cycles"]:
                counts = f"{report.instructions:,} instructions, {report.cycles:,} cycles"
                self._print(f"{counts}, {delay(report.delay_ns)}\n")
            case ["energy"]:
                self._print(f"{energy(report.energy_pj)} ({report.energy_pj:,.1f} pJ)\n")
            case ["report"]:
                self._print(summarise(report) + "\n")
            case ["report", "instruction" | "function" | "line" as breakdown]:
                self._print(summarise(report, [breakdown]) + "\n")
            case _:
                self._print(_MONITOR_HELP)
        return "OK"

    # The program and the target's description

    @cached_property
    def _elf(self) -> bytes:
        program = self._machine.program
        if program.foreign:
            return program.elf
        from rvhd.assembler import elf_bytes

        return elf_bytes(program)

    def _transfer(self, kind: str, offset: str, size: str) -> bytes:
        whole = self._file_name
        if kind == "features":
            whole = describe_target(self._machine.isa, self._csrs)
        start, end = int(offset, 16), int(offset, 16) + int(size, 16)
        return (b"m" if end < len(whole) else b"l") + escape(whole[start:end])

    def _open(self, name: str, flags: str) -> str:
        return "F1" if bytes.fromhex(name) == self._file_name and int(flags, 16) == 0 else "F-1,2"

    def _file_status(self) -> bytes:
        """The protocol's `struct stat` of 0x40 bytes, in which only the size is filled in."""
        return b"F40;" + escape(bytes(28) + len(self._elf).to_bytes(8) + bytes(28))

    def _read_file(self, size: str, offset: str) -> bytes:
        start = int(offset, 16)
        data = self._elf[start : start + min(int(size, 16), MAX_PACKET // 2 - 16)]
        return b"F%x;" % len(data) + escape(data)
