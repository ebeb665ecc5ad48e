"""Recovers the call stack from the code itself, with no debug information and at no cost to a run.

For each frame it walks the function from its start to pc, following what each register and stack
slot holds in terms of the registers at entry. That says where the return address is now.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rvhd.flow.shapes import direct_target, flow_of
from rvhd.isa import Decoded, InstructionSet
from rvhd.simulator.memory import Memory

MAX_FRAMES = 1000
_MAX_STEPS = 20_000
#: How many function starts at or before pc are tried, since some are only labels.
_CANDIDATES = 4
_RA, _SP, _T0 = 1, 2, 5
_LONGEST_HELPER = 32
_PRESERVED = frozenset((0, _SP, 3, 4, 8, 9, *range(18, 28)))
_WORD = 0xFFFFFFFF

#: The value that a register had at entry, plus an offset. With x0, that is a constant.
_Symbolic = tuple[int, int]


class _Frame(NamedTuple):
    registers: dict[int, _Symbolic]
    #: By offset from the stack pointer at entry.
    stack: dict[int, _Symbolic]


class Unwinder:
    def __init__(
        self,
        memory: Memory,
        isa: InstructionSet,
        starts: Iterable[int],
        jumps: Iterable[tuple[int, int]],
    ) -> None:
        """`jumps` are the sources and targets of indirect jumps and calls, as far as known."""
        self._memory = memory
        self._isa = isa
        self._targets: dict[int, list[int]] = {}
        entries = set(starts)
        for source, target in jumps:
            self._targets.setdefault(source, []).append(target)
            if (decoded := self._decode(source)) and flow_of(decoded) == "call":
                entries.add(target)
        self._starts = sorted(entries)
        self._frames: dict[int, _Frame | None] = {}

    def call_stack(self, pc: int, registers: Iterable[int]) -> list[int]:
        """pc, then the address of each call that is under way, as far as they can be found."""
        stack, known = [pc], dict(enumerate(registers))
        while len(stack) < MAX_FRAMES and (frame := self._frame_at(pc)):
            stack_pointer, known = known.get(_SP), self._at_entry(frame, known)
            caller = self._decode(known.get(_RA, 0) - 4)
            if not caller or flow_of(caller) != "call":
                break
            if known[_RA] == pc and known.get(_SP) == stack_pointer:
                break
            pc = known[_RA]
            stack.append(pc - 4)
            known = {number: value for number, value in known.items() if number in _PRESERVED}
        return stack

    def _decode(self, pc: int) -> Decoded | None:
        is_code = pc % 4 == 0 and self._memory.contains(pc, 4)
        return self._isa.decode(self._memory.words[pc >> 2]) if is_code else None

    def _at_entry(self, frame: _Frame, known: dict[int, int]) -> dict[int, int]:
        # The walk's path may not be the run's, so trust what any path would leave the same.
        copies_first = sorted(frame.registers.items(), key=lambda item: item[0] == item[1][0])
        entry = {
            origin: known[number] - offset & _WORD
            for number, (origin, offset) in copies_first
            if number in known
        }
        for position, (origin, offset) in frame.stack.items() if _SP in entry else ():
            address = entry[_SP] + position & _WORD
            is_saved_ra = origin == _RA and address >= known.get(_SP, 0)
            if (is_saved_ra or origin not in entry) and self._memory.contains(address, 4):
                saved = int.from_bytes(self._memory.read(address, 4), "little")
                entry[origin] = saved - offset & _WORD
        return entry

    def _frame_at(self, pc: int) -> _Frame | None:
        if pc not in self._frames:
            end = bisect_right(self._starts, pc)
            walks = (
                self._walk(s, pc) for s in reversed(self._starts[max(end - _CANDIDATES, 0) : end])
            )
            self._frames[pc] = next(filter(None, walks), None)
        return self._frames[pc]

    def _walk(self, start: int, goal: int) -> _Frame | None:
        waiting = [(start, _Frame({number: (number, 0) for number in range(32)}, {}))]
        seen: set[int] = set()
        while waiting and len(seen) < _MAX_STEPS:
            pc, frame = waiting.pop()
            if pc == goal:
                return frame
            if pc not in seen and (decoded := self._decode(pc)):
                seen.add(pc)
                helper = direct_target(decoded, pc) if decoded.writes == 1 << _T0 else None
                after = self._through(helper, frame) if helper else _step(frame, decoded)
                waiting += [(following, after) for following in self._successors(decoded, pc)]
        return None

    def _through(self, pc: int, frame: _Frame) -> _Frame:
        """A helper called with t0, as with -msave-restore, builds its caller's frame."""
        for _ in range(_LONGEST_HELPER):
            decoded = self._decode(pc)
            if not decoded or flow_of(decoded) not in ("next", "jump"):
                break
            frame, pc = _step(frame, decoded), direct_target(decoded, pc) or pc + 4
        return frame

    def _successors(self, decoded: Decoded, pc: int) -> Iterator[int]:
        flow = flow_of(decoded)
        if flow == "indirect":
            yield from self._targets.get(pc, ())
        if flow in ("jump", "branch"):
            yield direct_target(decoded, pc) or 0
        if flow not in ("jump", "indirect", "return"):
            yield pc + 4


def _step(frame: _Frame, decoded: Decoded) -> _Frame:
    fields, mnemonic = decoded.fields, decoded.instruction.mnemonic
    a, b = (frame.registers.get(fields.get(name, -1)) for name in ("rs1", "rs2"))
    stack, result = frame.stack, None
    if mnemonic == "lui":
        result = 0, fields["imm20"] << 12
    elif a and mnemonic == "addi":
        result = a[0], a[1] + fields["imm12"] & _WORD
    elif a and b and b[0] == 0 and mnemonic in ("add", "sub"):
        result = a[0], a[1] + (b[1] if mnemonic == "add" else -b[1]) & _WORD
    elif a and a[0] == _SP and mnemonic == "lw":
        result = stack.get(a[1] + fields["imm12"] & _WORD)
    elif a and a[0] == _SP and mnemonic == "sw":
        position = a[1] + fields["offset12"] & _WORD
        stack = {p: v for p, v in stack.items() if p != position} | ({position: b} if b else {})
    kept = _PRESERVED if flow_of(decoded) == "call" else range(32)
    registers = {
        n: v for n, v in frame.registers.items() if n in kept and not decoded.writes >> n & 1
    }
    if result and decoded.writes:
        registers[fields["rd"]] = result
    return _Frame(registers, stack)
