"""Enters and leaves the program's trap handler, for exceptions and interrupts, and counts that."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from rvhd.isa.csrs import Cause, Interrupt
from rvhd.isa.encoding import SYSTEM
from rvhd.isa.march import ALL_EXTENSIONS, widened
from rvhd.isa.sizes import BASE_SIZE, size_of, straddles
from rvhd.simulator import records
from rvhd.simulator.engine import Engine
from rvhd.simulator.hart import CsrFile, Registers
from rvhd.simulator.layout import Arena, Exit
from rvhd.simulator.memory import Memory
from rvhd.simulator.pitfalls import Pitfalls
from rvhd.simulator.stops import EndlessLoop
from rvhd.system.tally import Site
from rvhd.system.timing import ILLEGAL_CSR, INTERRUPT, SPLIT_FAULT, Timing

#: A handler that comes back to one trap so often, with nothing changed, will never get past it.
_MAX_REPEATED_TRAPS = 1000


class UnhandledTrap(Exception):
    def __init__(
        self, cause: Cause | Interrupt, value: int, reason: Exit, in_handler: bool
    ) -> None:
        self.cause = cause
        self.value = value
        self.reason = reason
        self.in_handler = in_handler


class Observer(Protocol):
    """Hears of the instructions that Python, not native code, carries out."""

    def record(
        self, cycles: int, flags: int, address: int = 0, data: int = 0, stalls: int = 0
    ) -> None: ...
    def call_host(self, service: Callable[[], object]) -> None: ...
    def note_input(self) -> None: ...


class Traps:
    def __init__(
        self, arena: Arena, memory: Memory, engine: Engine, csrs: CsrFile, timing: Timing
    ) -> None:
        self._control, self._registers = arena.control, Registers(arena)
        self._memory = memory
        self._engine = engine
        self._csrs = csrs
        self._timing = timing
        self._waits = engine.waits
        self._last_trap = -1
        #: How often each pc and set of registers has trapped since a handler last returned.
        self._open_traps = Counter[tuple[int, ...]]()
        #: The pc and word of an illegal instruction whose handler has not returned.
        self.pending_illegal: tuple[int, int] | None = None
        self.interrupts = 0
        self.pitfalls = Pitfalls(arena, csrs, engine.code)

    def take_exception(
        self, cause: Cause, value: int, reason: Exit, observer: Observer | None
    ) -> None:
        control, tracker = self._control, self._engine.tracker
        if tracker:
            tracker.arrive(control.pc)
        in_handler = self._last_trap == control.instructions
        is_fatal = cause in self._csrs.architecture.fatal
        if not is_fatal:
            self.pitfalls.note_trap(cause)
        if in_handler or is_fatal or not self._csrs.handler:
            raise UnhandledTrap(cause, value, reason, in_handler)
        self._refuse_endless_traps(cause)
        self.wait_for_fetch()
        site, size = self._site(), self._size()
        cycles = self._timing.trap_cycles(site[1], self._kind_of_trap(cause, value))
        if observer:
            observer.record(cycles, records.TRAPPED, self._csrs.trap_value(cause, value), cause)
        excess = cycles - self._timing.trap_cycles(site[1])
        for account in self._engine.accounts(site, control.context):
            account.traps += 1
            account.trap_excess += excess
        if cause == Cause.ILLEGAL_INSTRUCTION:
            self.pending_illegal = control.pc, value
        self._go_to(self._csrs.enter_trap(control.pc, cause, value), cycles)
        if tracker:
            tracker.enter_trap(site, size, control.pc)

    def take_interrupt(self, cause: Interrupt, observer: Observer | None) -> None:
        control, engine = self._control, self._engine
        self.pitfalls.note_trap(cause)
        if not self._csrs.handler:
            raise UnhandledTrap(cause, 0, Exit.NONE, in_handler=False)
        handler = self._csrs.enter_trap(control.pc, cause, 0)
        cycles = self._timing.trap_cycles(None, INTERRUPT)
        if engine.tracker:
            engine.tracker.enter_interrupt(control.pc, handler)
        if observer:
            observer.record(cycles, records.TRAPPED, 0, cause)
        for account in engine.accounts((handler, None), control.context):
            account.traps += 1
            account.interrupts += 1
        self.interrupts += 1
        self._go_to(handler, cycles)

    def leave(self) -> int:
        """Carry out an `mret`, and give the address to go back to."""
        following = self._csrs.leave_trap()
        self.pitfalls.note_return()
        if not self._has_given_up(following):
            self.pending_illegal = None
            self._open_traps.clear()
        return following

    def wait_for_fetch(self) -> None:
        """Even a word that traps, or that an interrupt displaces, has to arrive first."""
        if self._waits and (events := self._waits.fetch(self._control.pc, self._size())):
            for account in self._engine.accounts(self._site(), self._control.context):
                account.add(events)

    def _go_to(self, handler: int, cycles: int) -> None:
        control = self._control
        self._last_trap = control.instructions
        control.cycles += cycles
        control.pc = handler
        if self._waits:
            self._waits.redirect()

    def _site(self) -> Site:
        decoded = self._engine.code.at(self._control.pc)
        return self._control.pc, decoded.instruction if decoded else None

    def _size(self) -> int:
        return size_of(self._memory.word_at(self._control.pc), self._engine.isa.alignment)

    def _kind_of_trap(self, cause: Cause, value: int) -> str:
        """The most specific kind for which the core declares cycles."""
        kind = cause.name.lower()
        if cause in (Cause.LOAD_FAULT, Cause.STORE_FAULT) and straddles(value, self._control.size):
            kind = SPLIT_FAULT
        elif cause == Cause.ILLEGAL_INSTRUCTION and value & 0x7F == SYSTEM and value >> 12 & 7:
            kind = ILLEGAL_CSR
        return kind if kind in self._timing.traps else cause.name.lower()

    def _has_given_up(self, resumed_at: int) -> bool:
        """Whether a handler goes elsewhere than past a standard instruction that the core lacks.

        Start-up code that is entered as a handler does, and would come to it again for ever.
        """
        if self.pending_illegal is None:
            return False
        pc, word = self.pending_illegal
        isa = self._engine.isa
        if 0 < resumed_at - pc <= BASE_SIZE or isa.find(word):
            return False
        return widened(isa, ALL_EXTENSIONS - {"c"}).find(word) is not None

    def _refuse_endless_traps(self, cause: Cause) -> None:
        """A handler that traps starts again, and each time may push another frame on the stack."""
        state = self._control.pc, *self._registers.without_stack()
        if len(self._open_traps) > _MAX_REPEATED_TRAPS:
            self._open_traps.clear()
        self._open_traps[state] += 1
        if self._open_traps[state] > _MAX_REPEATED_TRAPS:
            trap = cause.name.lower().replace("_", " ")
            raise EndlessLoop(f"endless loop: the trap handler leads to this {trap} every time")
