"""Notices where a core, faithfully simulated, does not do what a program meant.

Its `mtvec` may not keep a handler's address or mode, and its counters may be stopped after reset.
The program runs on as it would on the hardware. The outcome then gives the reason, and a program
that can make no more progress is stopped.
"""

from rvhd.flow import Code, is_always_taken
from rvhd.isa.csrs import IS_INTERRUPT, MTVEC_VECTORED, cause_text
from rvhd.program import Program
from rvhd.simulator.hart import ASKED, MTVEC, CsrFile, Registers, trap_target
from rvhd.simulator.layout import Arena
from rvhd.simulator.stops import EndlessLoop
from rvhd.text import printable

#: A trap that has missed its handler has so many instructions in which to return.
_MAX_INSTRUCTIONS_AFTER_MISS = 20_000
#: So many such traps in a row, with nothing changed between them, will never end.
_MAX_REPEATED_MISSES = 1000
#: A loop that waits for a counter reads it at least once in so many instructions.
_LONGEST_POLLING_LOOP = 200
#: Such a loop is looked for after so many instructions, or at the end of a longer slice.
_POLLING_STRETCH = 100_000


class Pitfalls:
    def __init__(self, arena: Arena, csrs: CsrFile, code: Code) -> None:
        self._control, self._registers = arena.control, Registers(arena)
        self._csrs, self._code = csrs, code
        #: The first trap that missed its handler: its cause, where it went, and `mtvec` as written.
        self._first_miss: tuple[int, int, int] | None = None
        #: The instruction count at the first such trap since the latest `mret`.
        self._missed_at: int | None = None
        self._state_at_miss: tuple[int, ...] = ()
        self._repeated_misses = 0
        #: The counts of instructions and of reads of a stopped counter, at the latest check.
        self._checked_instructions = 0
        self._checked_reads = 0
        self._polling_states: set[tuple[int, ...]] = set()

    @property
    def have_been_met(self) -> bool:
        return bool(self._first_miss or self._control.stopped_reads)

    def forget_progress(self) -> None:
        """A call has ended, and the next may well go through the same states."""
        self._missed_at = None
        self._state_at_miss = ()
        self._polling_states.clear()

    def note_trap(self, cause: int) -> None:
        """Check that a trap which is about to be entered goes where the program meant it to."""
        kept, asked = self._csrs.table[MTVEC], self._csrs.table[MTVEC + ASKED]
        target = trap_target(kept, cause)
        if not asked or target == trap_target(asked, cause) or self._is_vector(asked, target):
            return
        self._first_miss = self._first_miss or (cause, target, asked)
        if self._missed_at is None:
            self._missed_at = self._control.instructions
        state = self._state()
        self._repeated_misses = self._repeated_misses + 1 if state == self._state_at_miss else 0
        self._state_at_miss = state
        if self._repeated_misses >= _MAX_REPEATED_MISSES:
            raise EndlessLoop("endless loop: the same trap misses its handler again and again")
        self.refuse_hanging()

    def note_return(self) -> None:
        self._missed_at = None

    def refuse_hanging(self) -> None:
        """Raise if the program is stuck in one of these pitfalls. It is called now and then."""
        done, reads = self._control.instructions, self._control.stopped_reads
        if self._missed_at is not None and done - self._missed_at > _MAX_INSTRUCTIONS_AFTER_MISS:
            raise EndlessLoop("a trap has missed its handler, and has not returned")
        stretch = done - self._checked_instructions
        if stretch < _POLLING_STRETCH:
            return
        is_polling = (reads - self._checked_reads) * _LONGEST_POLLING_LOOP >= stretch
        self._checked_instructions = done
        self._checked_reads = reads
        if not is_polling:
            self._polling_states.clear()
        elif self._state() in self._polling_states:
            raise EndlessLoop("endless loop: it waits for a counter that stands still")
        else:
            self._polling_states.add(self._state())

    def remarks(self, core: str, program: Program) -> list[str]:
        """A sentence for each pitfall that the program has met so far."""
        found = []
        if self._first_miss:
            cause, target, asked = self._first_miss
            found.append(
                f"a trap ({cause_text(cause)}) went to {program.describe_address(target)}, and not "
                f"to {program.describe_address(trap_target(asked, cause))}: "
                f"{self._why_missed(core, cause, asked)}"
            )
        if self._control.stopped_reads:
            found.append(
                f"the program read a counter that stood still: the {core} core counts cycles and "
                "instructions only after `csrwi mcountinhibit, 0`"
            )
        return [printable(remark) for remark in found]

    def _why_missed(self, core: str, cause: int, asked: int) -> str:
        mtvec = self._csrs.present["mtvec"]
        address_bits = mtvec.writable & ~MTVEC_VECTORED
        alignment = address_bits & -address_bits
        reasons = []
        if not alignment:
            reasons.append("has its handler at a fixed address")
        elif (asked & ~3) % alignment:
            reasons.append(f"needs `.balign {alignment}` before the handler that mtvec names")
        if mtvec.reset & ~mtvec.writable & ~asked & MTVEC_VECTORED and cause & IS_INTERRUPT:
            reasons.append("always takes interrupt n at mtvec + 4n, so put a table of jumps there")
        return f"the {core} core {', and '.join(reasons) or 'does not keep all bits of mtvec'}"

    def _is_vector(self, asked: int, target: int) -> bool:
        """A program for a core that is always vectored has a table, but need not ask for one."""
        entry = self._code.at(target)
        return asked == self._csrs.handler and entry is not None and is_always_taken(entry)

    def _state(self) -> tuple[int, ...]:
        return self._control.pc, *self._registers.without_stack()
