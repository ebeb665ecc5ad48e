"""Generated code for the stalls that depend on the path: see `rvhd.system.stalls`.

An instruction's charge assumes the quiet situation. This code finds out whether the situation is
another, corrects the counts and the clock if so, and leaves a note for the next instruction.
"""

from collections.abc import Callable, Iterable, Iterator

from rvhd.isa import Instruction
from rvhd.isa.sizes import SHORT_SIZE
from rvhd.native import RARELY, Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code, call_layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.semantics import InstructionLowering, Lowered
from rvhd.simulator.layout import PathRow, control
from rvhd.system.formulas import FEEDS, RELAYS, STRADDLES, Gate
from rvhd.system.stalls import ALL_STALLS, EITHER_WAY, MAX_GATED, MAX_STALLS, PathRules

_NOTED_PC = Field(control("noted_pc").offset, "i32")
_NOTED_STALLS = Field(control("noted_stalls").offset, "i32")
_NOTED_WRITES = Field(control("noted_writes").offset, "i32")
_RELAYED_WRITES = Field(control("relayed_writes").offset, "i32")


def row_of(f: Function, slot: str) -> str:
    return f.at(layout.PATH_ROWS - layout.SLOTS, slot)


def leave_note(f: Function, noted_pc: Term, stalls: Term, writes: Term, relayed: Term = 0) -> None:
    """`noted_pc` is one more than the next instruction's address, or zero for no note."""
    f.set(_NOTED_PC, noted_pc)
    f.set(_NOTED_STALLS, stalls)
    f.set(_NOTED_WRITES, writes)
    f.set(_RELAYED_WRITES, relayed)


class PathCode:
    """For one instruction, which has been lowered. `widest` holds all that its `path` can."""

    def __init__(
        self,
        engine: InstructionLowering,
        instruction: Instruction,
        rules: PathRules,
        widest: int,
        may_track: bool = True,
    ) -> None:
        self._engine, self._effects = engine, instruction.effects
        self._rules, self._widest = rules, widest
        self._may_track = may_track
        self.f = engine.f

    def follow(
        self,
        path: Term,
        size: int,
        lowered: Lowered,
        flip: Callable[[str], None] | None = None,
        straddling: bool | None = None,
    ) -> None:
        """`flip` is given the stalls for which the charge has turned out to be wrong.

        `straddling` says whether the next instruction lies in two words, if that is known.
        """
        f, rules, pc = self.f, self._rules, self._engine.pc()
        onward, event = self._outcome(f.let(f"add i32 {pc}, {size}"), lowered)
        candidates = f.let(f"lshr i32 {path}, {self._select(event, MAX_STALLS, 0)}")
        assumed = f.let(f"and i32 {candidates}, {rules.applying(ALL_STALLS, 0)}")
        tested = rules.tested(self._widest)
        if straddling is False:
            tested &= ~STRADDLES
        is_noted = is_midword = "false"
        previous: Term = 0
        if tested & ~STRADDLES:
            is_noted = f.let(f"icmp eq i32 {f.get(_NOTED_PC)}, {f.let(f'or i32 {pc}, 1')}")
        if tested & STRADDLES:
            is_midword = "true" if straddling else f.has_bits("i32", onward, SHORT_SIZE)
        leaves_note = self._widest & rules.noted * EITHER_WAY
        relayed: Term = 0
        if leaves_note:
            previous = self._previous(is_noted, tested)
            relayed = self._select(is_noted, f.get(_NOTED_WRITES), 0)
        if leaves_note & rules.applying(ALL_STALLS, 0) * EITHER_WAY:
            self._leave_note(assumed, onward, relayed)
        if not tested:
            return
        odds = None if tested & STRADDLES and self._engine.isa.compressed else RARELY
        with f.when(f.let(f"or i1 {is_noted}, {is_midword}"), odds):
            situation = previous if leaves_note else self._previous(is_noted, tested)
            if tested & STRADDLES:
                is_long = "true" if straddling else self._is_long(onward)
                straddles = self._select(f.let(f"and i1 {is_midword}, {is_long}"), STRADDLES, 0)
                situation = f.let(f"or i32 {situation}, {straddles}")
            applied = self._correct(candidates, assumed, situation)
            if leaves_note:
                self._leave_note(applied, onward, relayed)
            elif tested & ~STRADDLES:
                f.set(_NOTED_PC, 0)
            if flip:
                flip(f.let(f"trunc i32 {f.let(f'xor i32 {applied}, {assumed}')} to i16"))

    def _outcome(self, following: Term, lowered: Lowered) -> tuple[Term, Term]:
        """The next instruction's address, and whether this one had its event."""
        if lowered.target is not None:
            taken = "true" if lowered.condition is None else lowered.condition
            return self._select(taken, lowered.target, following), taken
        if self._effects.access and lowered.address is not None:
            return following, runtime.crosses(self.f, lowered.address, self._effects.access.size)
        return following, "false"

    def _previous(self, is_noted: str, tested: int) -> Term:
        """The part of the situation that the note gives."""
        if not tested & ~STRADDLES:
            return 0
        f = self.f
        facts = f.get(_NOTED_STALLS)
        for fact, written in ((FEEDS, _NOTED_WRITES), (RELAYS, _RELAYED_WRITES)):
            if tested & fact:
                holds = f.has_bits("i32", f.get(written), self._registers(self._effects.reads))
                facts = f.let(f"or i32 {facts}, {self._select(holds, fact, 0)}")
        return self._select(is_noted, facts, 0)

    def _correct(self, candidates: str, assumed: str, situation: Term) -> str:
        """Gives the stalls that apply."""
        f, applied = self.f, assumed
        cycles: Term = 0
        changes = []
        for index, (number, gate, its_cycles) in enumerate(self._rules.gated):
            if self._widest >> number & EITHER_WAY:
                is_candidate = f.has_bits("i32", candidates, 1 << number)
                is_usual = "true" if gate.is_open(0) else "false"
                is_unusual = f.let(f"xor i1 {self._is_open(gate, situation)}, {is_usual}")
                differs = f.let(f"and i1 {is_candidate}, {is_unusual}")
                applied = f.let(f"xor i32 {applied}, {self._select(differs, 1 << number, 0)}")
                change = f.let(f"{'sext' if gate.is_open(0) else 'zext'} i1 {differs} to i64")
                cycles = f.let(f"add i64 {cycles}, {f.let(f'mul i64 {change}, {its_cycles}')}")
                if index < MAX_GATED:
                    changes.append((Field(8 * index, "i64"), change))
        f.add_to(control("event_cycles"), cycles)
        for row in self._rows():
            for counter, change in changes:
                f.add_to(counter, change, row)
        return applied

    def _rows(self) -> Iterator[str]:
        f, pc = self.f, self._engine.pc()
        yield row_of(f, runtime.find_slot(f, pc, self._engine.isa.alignment)[0])
        if not self._may_track:
            return
        with f.when(call_code.is_tracking(f)):
            size = call_layout.ROW_HEADER + PathRow.COUNTERS.size
            yield f.at(call_layout.ROW_HEADER, call_code.row_at(f, pc, call_layout.PATH, size))

    def _leave_note(self, applied: str, onward: Term, relayed: Term) -> None:
        f = self.f
        is_wanted = f.has_bits("i32", applied, self._rules.noted)
        noted_pc = self._select(is_wanted, f.let(f"or i32 {onward}, 1"), 0)
        stalls = f.let(f"and i32 {applied}, {self._rules.noted}")
        relayed = self._select(f.has_bits("i32", applied, self._rules.relaying), relayed, 0)
        leave_note(f, noted_pc, stalls, self._registers(self._effects.writes), relayed)

    def _is_open(self, gate: Gate, situation: Term) -> str:
        f, is_open = self.f, "false"
        bits = f.let(f"and i32 {situation}, {gate.mask}")
        for value in gate.values:
            is_open = f.let(f"or i1 {is_open}, {f.let(f'icmp eq i32 {bits}, {value}')}")
        return is_open

    def _is_long(self, address: Term) -> str:
        f = self.f
        low_bits = f.let(f"and i8 {f.load('i8', f.at(f.wide(address)))}, 3")
        return f.let(f"icmp eq i8 {low_bits}, 3")

    def _registers(self, operands: Iterable[str]) -> str:
        """A bit for each, but for x0."""
        return self.f.let(f"and i32 {self._engine.registers_named(operands)}, -2")

    def _select(self, test: Term, yes: Term, no: Term) -> str:
        return self.f.let(f"select i1 {test}, i32 {yes}, i32 {no}")
