"""The interrupt lines: what is pending, when to look again, and how long a `wfi` sleeps."""

from rvhd.flow import Code, direct_target, is_always_taken
from rvhd.isa.csrs import MSTATUS_MIE, Interrupt
from rvhd.isa.sizes import BASE_SIZE
from rvhd.simulator.devices.bus import Bus
from rvhd.simulator.hart import MIE, MIP, MSTATUS, CsrFile, Registers
from rvhd.simulator.layout import NO_DEADLINE, Arena
from rvhd.simulator.stops import EndlessLoop, Parked

#: A program that comes back to a `wfi` so often with the same registers will wait for ever.
_MAX_REPEATED_WAITS = 1000
_TIMER = Interrupt.TIMER.bit
_SOFTWARE = Interrupt.SOFTWARE.bit
#: The interrupt to take, by the bits that are pending and enabled.
_MOST_URGENT = {
    due: next(interrupt for interrupt in Interrupt if due & interrupt.bit)
    for due in (_TIMER, _SOFTWARE, _TIMER | _SOFTWARE)
}


class InterruptLines:
    def __init__(self, arena: Arena, csrs: CsrFile, code: Code, bus: Bus) -> None:
        self._control = arena.control
        self._registers = Registers(arena).values
        self._csr_file = csrs
        self._csrs = csrs.table
        self._code = code
        self._bus = bus
        #: rvhd's own cores are built without interrupts or sleep if there is no timer.
        self._always_sleeps = csrs.architecture.csrs is not None
        #: Where no interrupt can come: the pc and registers at the latest `wfi`, and how often.
        self._waiting_state: tuple[int, bytes] | None = None
        self._repeated_waits = 0

    def look(self) -> Interrupt | None:
        """Bring `mip` and the deadline up to date. Gives the interrupt to take now."""
        control, csrs, timer = self._control, self._csrs, self._bus.timer
        now = control.cycles + control.event_cycles
        csrs[MIP], control.deadline = timer.lines(now)
        due = csrs[MIP] & csrs[MIE]
        if not (due and self._is_enabled()):
            return None
        self._bus.note_timer_use()
        return _MOST_URGENT[due]

    def will_interrupt(self) -> bool:
        """Whether an interrupt comes if the program does nothing more."""
        return self._is_enabled() and self._cycles_to_wake() is not None

    def sleep(self, is_interruptible: bool) -> int:
        """The cycles that the `wfi` at pc sleeps. Raises if the program would never continue."""
        if is_interruptible and (cycles := self._cycles_to_wake()) is not None:
            self._bus.note_timer_use()
            return cycles
        enabled = self._csrs[MIE]
        if not enabled and self._is_looped():
            raise Parked(0)
        if not is_interruptible and self._always_sleeps:
            raise EndlessLoop("nothing can wake this wfi: this system has no timer")
        if not is_interruptible:
            self._count_repeated_wait()
            return 0
        if enabled & _TIMER:
            reason = f"mtimecmp is {self._bus.timer.mtimecmp:#x}, which mtime will never reach"
        else:
            reason = f"mie is {enabled:#x}, so the timer's interrupt ({_TIMER:#x}) is not enabled"
        raise EndlessLoop(f"nothing can wake this wfi: {reason}")

    def _is_enabled(self) -> bool:
        return bool(self._csrs[MSTATUS] & MSTATUS_MIE) or self._csr_file.is_user_mode

    def _cycles_to_wake(self) -> int | None:
        timer, enabled = self._bus.timer, self._csrs[MIE]
        now = int(self._control.cycles + self._control.event_cycles)
        pending, then = timer.lines(now)
        if pending & enabled:
            return 0
        if enabled & _TIMER and then < NO_DEADLINE:
            return then - now
        return None

    def _is_looped(self) -> bool:
        """The next instruction jumps back to it, which is a usual way to halt."""
        pc = self._control.pc
        jump = self._code.at(pc + BASE_SIZE)
        return bool(jump and direct_target(jump, pc + BASE_SIZE) == pc and is_always_taken(jump))

    def _count_repeated_wait(self) -> None:
        state = self._control.pc, bytes(self._registers)
        self._repeated_waits = self._repeated_waits + 1 if state == self._waiting_state else 0
        self._waiting_state = state
        if self._repeated_waits >= _MAX_REPEATED_WAITS:
            raise EndlessLoop(
                "endless loop round a wfi that nothing can wake: this system has no timer, and "
                "so no interrupts; --system virt has them"
            )
