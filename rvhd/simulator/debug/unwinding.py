"""Recovers the call stack from the code itself, with no debug information and at no cost to a run.

For each frame it walks the function from its start to pc, following what each register and stack
slot holds in terms of the registers at entry. That says where the return address is now.
"""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from rvhd.flow import Code, Symbolic, flow_of, values
from rvhd.isa import Decoded
from rvhd.isa.registers import RA, SP, T0
from rvhd.isa.words import WORD
from rvhd.simulator.memory import Memory

#: Call stacks are cut at this depth, so that no recursion can fill the host's memory.
MAX_FRAMES = 1000
#: The most instructions that one walk through a function looks at.
_MAX_STEPS = 20_000
#: How many function starts at or before pc are tried, since some are only labels.
_CANDIDATES = 4
#: The most instructions in a routine that saves registers for its caller.
_LONGEST_HELPER = 32
#: A call leaves zero, sp, gp, tp and s0 to s11 as they were.
_PRESERVED = frozenset((0, SP, 3, 4, 8, 9, *range(18, 28)))


class _Frame(NamedTuple):
    registers: dict[int, Symbolic]
    #: By offset from the stack pointer at entry.
    stack: dict[int, Symbolic]


class Unwinder:
    def __init__(
        self,
        memory: Memory,
        code: Code,
        starts: Iterable[int],
        jumps: Iterable[tuple[int, int]],
    ) -> None:
        """`jumps` are the sources and targets of indirect jumps and calls, as far as known."""
        self._memory = memory
        self._code = code
        self._targets: dict[int, list[int]] = {}
        entries = set(starts)
        for source, target in jumps:
            self._targets.setdefault(source, []).append(target)
            if (decoded := code.at(source)) and flow_of(decoded) == "call":
                entries.add(target)
        self._starts = sorted(entries)
        self._frames: dict[int, _Frame | None] = {}

    def call_stack(self, pc: int, registers: Iterable[int]) -> list[int]:
        """pc, then the address of each call that is under way, as far as they can be found."""
        stack, known = [pc], dict(enumerate(registers))
        while len(stack) < MAX_FRAMES and (frame := self._frame_at(pc)):
            stack_pointer = known.get(SP)
            known = self._at_entry(frame, known)
            caller = self._code.call_before(known.get(RA, 0))
            if not caller:
                break
            if known[RA] == pc and known.get(SP) == stack_pointer:
                break
            pc = known[RA]
            stack.append(pc - caller.size)
            known = {number: value for number, value in known.items() if number in _PRESERVED}
        return stack

    def _at_entry(self, frame: _Frame, known: dict[int, int]) -> dict[int, int]:
        # The walk's path may not be the run's, so trust what any path would leave the same.
        copies_first = sorted(frame.registers.items(), key=lambda item: item[0] == item[1][0])
        entry = {
            origin: known[number] - offset & WORD
            for number, (origin, offset) in copies_first
            if number in known
        }
        if SP not in entry:
            return entry
        for position, (origin, offset) in frame.stack.items():
            address = entry[SP] + position & WORD
            is_saved_ra = origin == RA and address >= known.get(SP, 0)
            if (is_saved_ra or origin not in entry) and self._memory.contains(address, 4):
                saved = int.from_bytes(self._memory.read(address, 4), "little")
                entry[origin] = saved - offset & WORD
        return entry

    def _frame_at(self, pc: int) -> _Frame | None:
        if pc not in self._frames:
            end = bisect_right(self._starts, pc)
            candidates = self._starts[max(end - _CANDIDATES, 0) : end]
            walks = (self._walk(start, pc) for start in reversed(candidates))
            self._frames[pc] = next(filter(None, walks), None)
        return self._frames[pc]

    def _walk(self, start: int, goal: int) -> _Frame | None:
        waiting = [(start, _Frame({number: Symbolic(number, 0) for number in range(32)}, {}))]
        seen: set[int] = set()
        while waiting and len(seen) < _MAX_STEPS:
            pc, frame = waiting.pop()
            if pc == goal:
                return frame
            if pc not in seen and (decoded := self._code.at(pc)):
                seen.add(pc)
                helper = self._code.callee(pc) if decoded.writes == 1 << T0 else None
                after = self._through(helper, frame) if helper else _step(frame, decoded, pc)
                seen_targets = self._targets.get(pc, ()) if flow_of(decoded) == "indirect" else ()
                waiting += [(to, after) for to in (*seen_targets, *self._code.successors(pc))]
        return None

    def _through(self, pc: int, frame: _Frame) -> _Frame:
        """A helper called with t0, as with -msave-restore, builds its caller's frame."""
        for _ in range(_LONGEST_HELPER):
            decoded = self._code.at(pc)
            if not decoded or flow_of(decoded) not in ("next", "jump"):
                break
            frame = _step(frame, decoded, pc)
            (pc,) = self._code.successors(pc)
        return frame


def _step(frame: _Frame, decoded: Decoded, pc: int) -> _Frame:
    registers, stack = values.after(frame.registers, decoded, pc), frame.stack
    address = values.address_of(frame.registers, decoded)
    if address and address.origin == SP:
        mnemonic, position = decoded.instruction.mnemonic, address.offset
        if mnemonic == "lw" and decoded.writes and position in stack:
            registers[decoded.fields["rd"]] = stack[position]
        elif mnemonic == "sw":
            stack = {other: value for other, value in stack.items() if other != position}
            if stored := frame.registers.get(decoded.fields["rs2"]):
                stack[position] = stored
    if flow_of(decoded) == "call":
        registers = {number: value for number, value in registers.items() if number in _PRESERVED}
    return _Frame(registers, stack)
