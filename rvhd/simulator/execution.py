"""Runs native code a slice at a time, and deals with whatever it hands back.

Native code stops before an instruction that it cannot finish: one not yet decoded, a host call, a
trap, or an access to memory that is untouched or watched. All state is in the arena, so a run can
stop and resume between any two slices.
"""

from collections.abc import Callable, Container
from functools import partial
from typing import TYPE_CHECKING

from rvhd.errors import RvhdError
from rvhd.flow import is_always_taken, is_self_jump, shape_of
from rvhd.isa import STANDARD_ISA, VECTOR_LENGTH, Decoded
from rvhd.isa.behaviour import RESERVATION
from rvhd.isa.csrs import Cause
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.isa.words import WORD
from rvhd.simulator import ctrl_c, layout, records
from rvhd.simulator.debug import Watchpoints
from rvhd.simulator.devices import Access, Bus, InterruptLines
from rvhd.simulator.engine import Engine, Runner
from rvhd.simulator.hart import CsrFile, ExtensionState, Registers
from rvhd.simulator.host import Host
from rvhd.simulator.layout import Arena, Exit
from rvhd.simulator.memory import Memory
from rvhd.simulator.meter import Meter
from rvhd.simulator.paths import follow_path
from rvhd.simulator.stops import EndlessLoop, Halt, ProgramExit
from rvhd.simulator.traps import Observer, Traps
from rvhd.system.stalls import Surroundings
from rvhd.system.timing import Timing

if TYPE_CHECKING:
    from rvhd.simulator.check import Checker

#: Instructions in a slice: few at first, and never so many that Ctrl-C is kept waiting.
_SHORTEST_SLICE = 2_000_000
_LONGEST_SLICE = 32_000_000

#: None of the three may be compressed.
_SEMIHOSTING = (
    STANDARD_ISA["slli"].encode(rd=0, rs1=0, shamt=0x1F),
    STANDARD_ISA["ebreak"].match,
    STANDARD_ISA["srai"].encode(rd=0, rs1=0, shamt=7),
)
_MISALIGNED = {
    Exit.MISALIGNED_FETCH: Cause.MISALIGNED_FETCH,
    Exit.MISALIGNED_LOAD: Cause.MISALIGNED_LOAD,
    Exit.MISALIGNED_STORE: Cause.MISALIGNED_STORE,
}
#: Python crosses to the guest and back by these, and an enum's members are slow to look up.
_SYSTEM = int(Exit.SYSTEM)
_UNDECODED = int(Exit.UNDECODED)
_PAUSE = int(Exit.PAUSE)
_ABSENT_STORE = int(Exit.ABSENT_STORE)
_ABSENT = {int(Exit.ABSENT_LOAD), _ABSENT_STORE}


class Reached(Exception):
    """Execution has arrived at one of `Engine.stops`."""


class Watched(Exception):
    """The next instruction would touch a watchpoint, or a host call has just written to one."""


class StreamTooLong(Exception):
    """The next instruction would reach the control block's `event_limit`."""


class Executor:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        engine: Engine,
        csrs: CsrFile,
        host: Host,
        timing: Timing,
        watchpoints: Watchpoints,
        meter: Meter,
        bus: Bus,
        ends: Container[int],
    ) -> None:
        self._base, self._control = arena.base, arena.control
        self._memory = memory
        self._engine = engine
        self._csrs = csrs
        self._host = host
        self._timing = timing
        self._slice_end = 0
        self.traps = Traps(arena, memory, engine, csrs, timing)
        self._registers, self._state = Registers(arena), ExtensionState(arena, engine.isa)
        self._watchpoints = watchpoints
        self._meter = meter
        self._bus = bus
        self._waits = engine.waits
        self._lines = InterruptLines(arena, csrs, engine.code, bus)
        self._is_interruptible = timing.is_interruptible
        #: The addresses at which the run is over.
        self._ends = ends
        #: A jump to itself that has been decoded, because an interrupt will end it.
        self._idle_loop: int | None = None
        #: The pc and instruction count at which such a stop has been reported, and is now passed.
        self.passing_breakpoint = self.passing_watchpoint = (-1, -1)
        self.passes_ebreak = False
        self.runner: Runner = engine.run
        self.observer: Observer | None = None
        self.checker: Checker | None = None
        self.is_running = False

    def check_idle(self) -> None:
        """Two runs at once would share one native stack, and crash the process."""
        if self.is_running:
            raise RvhdError("this machine is already running; give each thread its own")

    def run_until(self, instructions: int) -> None:
        """Run until this many instructions have retired in all, or something raises."""
        self.check_idle()
        try:
            self.is_running = True
            self._run_slices(instructions)
        except ProgramExit:
            ctrl_c.release()  # there is nothing left to interrupt
            raise
        finally:
            self.is_running = False
            if ctrl_c.release():
                raise KeyboardInterrupt

    def _run_slices(self, instructions: int) -> None:
        control, keyboard = self._control, ctrl_c.state
        while (done := control.instructions) < instructions and not keyboard.is_waiting:
            if done >= self._slice_end:
                self._slice_end = done + min(max(done, _SHORTEST_SLICE), _LONGEST_SLICE)
                self._host.flush()
                if done:
                    self._bus.refuse_polling()
                    self.traps.pitfalls.refuse_hanging()
                self._poll()
            if self._is_interruptible and self._interrupt():
                continue
            end = self._slice_end
            reason = self._run(done, (end if end < instructions else instructions) - done)
            if reason == _SYSTEM:
                self._system()
            elif reason == _UNDECODED:
                self._decode(control.pc)
            elif reason != _PAUSE or control.pause_requested:
                self._handle(reason)

    def advance(self, fuel: int) -> None:
        """Run at most `fuel` instructions, but stop after the first that needs Python."""
        if not (self._is_interruptible and self._interrupt()):
            self._handle(self._run(self._control.instructions, fuel))

    def _interrupt(self) -> bool:
        """At the deadline, take the interrupt that is due, if one is."""
        control, engine = self._control, self._engine
        if control.cycles + control.event_cycles < control.deadline or control.pc in self._ends:
            return False
        ctrl_c.hold()
        if self._idle_loop is not None:
            engine.slots.forget(self._idle_loop)
            self._idle_loop = None
        self.traps.wait_for_fetch()
        if (cause := self._lines.look()) is None:
            return False
        self.traps.take_interrupt(cause, self.observer)
        if self.checker:
            self.checker.enter_trap(control.pc)
        return True

    def _run(self, done: int, fuel: int) -> int:
        meter = self._meter
        if meter.is_measuring:
            ctrl_c.hold()
            return meter.run_measuring(self.runner, fuel, self.observer is not None)
        if done >= meter.until:
            ctrl_c.hold()
            meter.next_stretch(done)
        if done + fuel > meter.until:
            fuel = meter.until - done
        if meter.is_counting:
            return meter.run(fuel, self.observer is not None)
        return self.runner(self._base, fuel)

    def _step_undecoded(self) -> None:
        """Run the one instruction at pc, and leave it undecoded."""
        control, slots = self._control, self._engine.slots
        pc, done = control.pc, control.instructions
        try:
            while (control.pc, control.instructions) == (pc, done):
                if self._fetch(pc):
                    slots.decode(pc)
                    self.advance(1)
        finally:
            slots.forget(pc)

    def _poll(self) -> None:
        ctrl_c.hold()
        if self.observer or self._meter.is_exhaustive:  # neither has any use for translations
            self._control.pause_requested = 0
        else:
            self._engine.poll()

    def _handle(self, reason: int) -> None:
        control = self._control
        if reason > _SYSTEM:
            ctrl_c.hold()
        if reason in _ABSENT:
            self._absent_access(reason == _ABSENT_STORE)
            return
        match reason:
            case Exit.UNDECODED:
                self._decode(control.pc)
            case Exit.PAUSE:
                if control.pause_requested:
                    self._poll()
            case Exit.SYSTEM:
                self._system()
            case Exit.ILLEGAL | Exit.OVERLAP:
                word = self._memory.word_at(control.pc)
                self._trap(Cause.ILLEGAL_INSTRUCTION, word, Exit(reason))
            case Exit.NEW_CONTEXT:
                assert self._engine.tracker is not None
                self._engine.tracker.choose_context(control.address)
            case Exit.DOUBT:
                assert self.checker is not None
                self.checker.judge()
            case Exit.EVENT_LIMIT:
                raise StreamTooLong
            case Exit.SELF_JUMP:
                raise EndlessLoop("endless loop: this jump leads back to itself")
            case Exit.WATCHED_LOAD | Exit.WATCHED_STORE:
                self._watched_access(reason == Exit.WATCHED_STORE)
            case _:
                self._trap(_MISALIGNED[Exit(reason)], control.address)

    def _decode(self, pc: int) -> None:
        engine = self._engine
        is_stop = pc in engine.stops
        if is_stop and self.passing_breakpoint != (pc, self._control.instructions):
            raise Reached
        ctrl_c.hold()
        decoded = self._fetch(pc)
        if decoded is None:
            return
        is_final = is_self_jump(decoded, pc)
        if is_stop or is_final:
            engine.untranslated.add(pc)
            self._step_undecoded()
            if is_final and self._control.pc == pc:
                self._idle(decoded, pc)
        else:
            engine.prepare(pc)
            self._poll()

    def _idle(self, jump: Decoded, pc: int) -> None:
        """An instruction has jumped to itself. It goes on doing so only to await an interrupt."""
        if not (self._is_interruptible and self._lines.will_interrupt()):
            if is_always_taken(jump):
                raise Halt(0)
            raise EndlessLoop("endless loop: this branch leads to itself, so it stays taken")
        if pc not in self._engine.stops:
            self._engine.slots.decode(pc)
            self._idle_loop = pc

    def _absent_access(self, is_store: bool) -> None:
        control, bus = self._control, self._bus
        decoded = self._engine.slots.decoded[control.pc][0]
        if route := bus.route(decoded, is_store):
            bus.serve(route, self._retire_one, self._note_input)
            return
        access = Access(decoded, control.address, control.size, is_store)
        bus.refuse_missing(access)
        if self._memory.contains(access.address, access.size):
            self._memory.touch(access.address, access.size)
        else:
            self._trap(Cause.STORE_FAULT if is_store else Cause.LOAD_FAULT, access.address)

    def _retire_one(self) -> bool:
        done = self._control.instructions
        self._run(done, 1)
        return bool(self._control.instructions > done)

    def _note_input(self) -> None:
        if self.observer:
            self.observer.note_input()

    def _fetch(self, pc: int) -> Decoded | None:
        """Traps if there is no instruction."""
        word = self._memory.fetch(pc)
        if word is None:
            is_cut_short = self._memory.contains(pc)  # only its second half is missing
            self._trap(Cause.FETCH_FAULT, pc + SHORT_SIZE & WORD if is_cut_short else pc)
            return None
        decoded = self._engine.isa.decode(word)
        if decoded is None or decoded.instruction.mnemonic in self._engine.slots.lacks:
            self._trap(Cause.ILLEGAL_INSTRUCTION, word)
            return None
        return decoded

    def _system(self) -> None:
        if not ctrl_c.state.is_held:
            ctrl_c.hold()
        control, slots = self._control, self._engine.slots
        pc = control.pc
        decoded, charge, slot = slots.decoded[pc]
        action, following = decoded.instruction.effects.system, pc + decoded.size & WORD
        service: Callable[[], bool | None] | None = None
        sleep = 0
        if action == "ecall":
            if self._csrs.handler:
                self._trap(Cause.USER_ECALL if self._csrs.is_user_mode else Cause.ECALL, 0)
                return
            service = self._host.ecall
        elif action == "ebreak":
            word_at = self._memory.word_at
            if (word_at(pc - BASE_SIZE & WORD), decoded.word, word_at(following)) == _SEMIHOSTING:
                service = self._host.semihost
            elif self._csrs.handler or not self.passes_ebreak:
                self._trap(Cause.BREAKPOINT, pc)
                return
        elif action == "mret" and self._csrs.is_user_mode:
            self._trap(Cause.ILLEGAL_INSTRUCTION, decoded.word)
            return
        elif action == "mret":
            following = self.traps.leave()
            if self.checker:
                self.checker.leave_trap(following)
            if RESERVATION in self._engine.isa.states:  # the handler may have changed the word
                self._state[RESERVATION.name] = 0
        elif shape_of(decoded.instruction).sleeps:
            until_pending = self._lines.sleep(self._is_interruptible)
            sleep = self._timing.sleep_cycles(decoded.instruction, until_pending)
            for account in self._engine.accounts((pc, decoded.instruction), control.context):
                account.sleep += sleep

        if self.checker and service:
            reads = self._host.ecall_reads() if action == "ecall" else ()
            service = partial(self.checker.call_host, service, reads)
        exit_code = self._watchpoints.written = None
        try:
            if service and self.observer:
                self.observer.call_host(service)
            elif service:
                service()
        except ProgramExit as exit:
            exit_code = exit.code
        if charge.path:
            code = Surroundings(self._engine.isa, self._memory.word_at)
            rules = self._timing.path_rules
            charge = follow_path(control, rules, decoded, charge, following, code)
        cycles = charge.cycles + sleep
        if self.observer:
            flags, status = (records.HOST_CALL, 0) if service else (0, self._csrs["mstatus"])
            data = status if action == "mret" else 0
            self.observer.record(cycles, flags, data=data, stalls=charge.stalls)
        slots.count(pc, decoded.instruction, charge, slot)
        if tracker := self._engine.tracker:
            stalls = self._timing.stall_counts(charge.stalls, 0, 1, 0)
            tracker.count_system_instruction((pc, decoded.instruction), stalls)
            if action == "mret":
                tracker.leave_trap(following)
        control.instructions += 1
        control.cycles += cycles
        control.pc = following
        if self._waits:
            self._waits.after_system(action)
        if exit_code is not None:
            raise ProgramExit(exit_code)
        if written := self._watchpoints.written:
            self._watchpoints.hit = written
            raise Watched

    def _watched_access(self, is_store: bool) -> None:
        """Stop for a watchpoint, or let the instruction through and act on what it wrote."""
        control = self._control
        pc = control.pc
        accesses = self._stream_accesses(pc) or [(control.address, control.size, is_store)]
        if self._engine.slots.decoded[pc][0].instruction.cost == "atomic":
            accesses = [(control.address, control.size, stores) for stores in (False, True)]
        if self.passing_watchpoint != (pc, control.instructions) and any(
            self._watchpoints.stops(*access) for access in accesses
        ):
            self.passing_watchpoint = self.passing_breakpoint = pc, control.instructions
            raise Watched
        if is_store:
            self._bus.refuse_overwriting(control.address)
        control.ignore_watches = 1
        try:
            reason = self._run(control.instructions, 1)
        finally:
            control.ignore_watches = 0
        address, size, is_store = accesses[-1]
        if control.pc == pc:  # it has more trouble than that
            self._handle(reason)
        elif is_store:
            self._engine.invalidate(address, size)
            self._tell_host(pc, address, size)

    def _stream_accesses(self, pc: int) -> list[tuple[int, int, bool]]:
        decoded = self._engine.slots.decoded[pc][0]
        if not (stream := decoded.instruction.effects.stream):
            return []
        length, accesses = self._state[VECTOR_LENGTH.name], []
        for index, vector in enumerate(stream.vectors):
            start = self._registers[decoded.fields[vector.pointer]]
            stride = self._registers[decoded.fields[vector.stride]] if vector.stride else 0
            size, is_store = vector.size(length) // vector.rows, index == len(stream.sources)
            accesses += [(start + row * stride, size, is_store) for row in range(vector.rows)]
        return accesses

    def _tell_host(self, pc: int, address: int, size: int) -> None:
        control = self._control
        if self._memory.watched(address, size, layout.WATCH_HOST):
            following, control.pc = control.pc, pc
            try:
                if self.observer:
                    self.observer.call_host(self._host.tohost)
                else:
                    self._host.tohost()
            finally:
                control.pc = following

    def _trap(self, cause: Cause, value: int, reason: Exit = Exit.NONE) -> None:
        self.traps.take_exception(cause, value, reason, self.observer)
        if self.checker:
            self.checker.enter_trap(self._control.pc)
