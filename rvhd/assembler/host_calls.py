"""Decides, before the program runs, which registers carry its host calls.

RARS, Ripes and Linux take the call's number from a7; Venus takes it from a0. A program is Venus's
if no number set in a7 reaches an `ecall`. Most programs show theirs just before an `ecall`. For the
rest, every write to a7 is followed through the code. A Venus program may well use a7 for sums of
its own, so where a0 holds a Venus number, only a constant that nothing else read counts for a7.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rvhd.assembler.dialects import DialectName
from rvhd.isa import REGISTER_NUMBERS, STANDARD_ISA, Decoded, InstructionSet
from rvhd.isa.words import signed
from rvhd.program import Segment

_A0, _A7 = REGISTER_NUMBERS["a0"], REGISTER_NUMBERS["a7"]
_ECALL = STANDARD_ISA["ecall"].match.to_bytes(4, "little")
_VENUS_NUMBERS = {1, 4, 5, 8, 9, 10, 11, *range(13, 21), 34, 0x3CC}
#: Linux has other uses for these numbers, and small programs make none of those calls.
_COURSE_NUMBERS = {*range(1, 13), *range(30, 45)}
_LOOK_BACK = 64


class HostCalls(NamedTuple):
    registers: Literal["a7", "venus"]
    #: The course simulator that the calls point to.
    tool: DialectName | None = None


def find_host_calls(segments: Sequence[Segment], isa: InstructionSet) -> HostCalls:
    code = _Code([segment for segment in segments if segment.executable], isa)
    found = list(code.ecalls())
    # Code that follows a string is out of line until the file is known to be a course's.
    ecalls = [address for address in found if address % 4 == 0] or found
    if not ecalls:
        return HostCalls("a7")
    numbers = {code.set_before(ecall, _A7) for ecall in ecalls} - {None}
    if numbers - {"computed"}:
        return HostCalls("a7", "rars" if numbers & _COURSE_NUMBERS else None)
    like_venus = {ecall for ecall in ecalls if code.set_before(ecall, _A0) in _VENUS_NUMBERS}
    for address, is_unread_number in code.reached_by_a7():
        if code.is_ecall(address) and (is_unread_number or address not in like_venus):
            return HostCalls("a7")
    return HostCalls("venus", "venus" if like_venus else None)


class _Code:
    def __init__(self, segments: Sequence[Segment], isa: InstructionSet) -> None:
        self.segments = segments
        self.isa = isa

    def at(self, address: int) -> Decoded | None:
        for segment in self.segments:
            offset = address - segment.address
            if 0 <= offset <= len(segment.data) - 4:
                return self.isa.decode(int.from_bytes(segment.data[offset : offset + 4], "little"))
        return None

    def is_ecall(self, address: int) -> bool:
        decoded = self.at(address)
        return decoded is not None and decoded.instruction.mnemonic == "ecall"

    def ecalls(self) -> Iterator[int]:
        for segment in self.segments:
            offset = -1
            while (offset := segment.data.find(_ECALL, offset + 1)) >= 0:
                yield segment.address + offset

    def set_before(self, ecall: int, register: int) -> int | Literal["computed"] | None:
        """What the straight run of code before an `ecall` puts in a register for it alone."""
        for address in range(ecall - 4, ecall - 4 * _LOOK_BACK, -4):
            decoded = self.at(address)
            if not decoded or decoded.instruction.cost in ("jump", "system"):
                break
            if decoded.writes >> register & 1:
                return decoded.fields["imm12"] if _sets_number(decoded) else "computed"
            if register == _A7 and decoded.reads >> register & 1:
                break
        return None

    def reached_by_a7(self) -> Iterator[tuple[int, bool]]:
        """Each address that a value in a7 reaches, and whether as a number that is still unread."""
        code = {
            address: decoded
            for segment in self.segments
            for address in range(segment.address, segment.address + len(segment.data), 4)
            if (decoded := self.at(address))
        }
        after_calls = [a + 4 for a, d in code.items() if d.instruction.cost == "jump" and d.writes]
        waiting = [
            (address + 4, _sets_number(decoded) or self._leads_to_ecall(address))
            for address, decoded in code.items()
            if decoded.writes >> _A7 & 1
        ]
        seen: set[tuple[int, bool]] = set()
        returned: set[bool] = set()
        while waiting:
            address, unread = state = waiting.pop()
            if state in seen or address not in code:
                continue
            seen.add(state)
            yield state
            decoded = code[address]
            if decoded.writes >> _A7 & 1:
                continue
            unread &= not decoded.reads >> _A7 & 1
            successors = _successors(address, decoded, code.get(address - 4))
            if not successors and unread not in returned:  # a return may lead back to any call
                returned.add(unread)
                successors = after_calls
            waiting += [(successor, unread) for successor in successors]

    def _leads_to_ecall(self, address: int) -> bool:
        return any(self.is_ecall(address + 4 * step) for step in (1, 2, 3))


def _sets_number(decoded: Decoded) -> bool:
    return decoded.instruction.mnemonic in ("addi", "ori", "xori") and not decoded.reads


def _successors(address: int, decoded: Decoded, before: Decoded | None) -> list[int]:
    instruction, fields = decoded.instruction, decoded.fields
    targets = [address + fields[o.name] for o in instruction.operands if o.kind == "target"]
    if instruction.cost != "jump":
        return [address + 4, *targets]
    is_far = instruction.mnemonic == "jalr" and before and before.instruction.mnemonic == "auipc"
    if is_far and before and before.writes == decoded.reads:
        return [address - 4 + signed(before.fields["imm20"] << 12, 32) + fields["imm12"]]
    return targets or ([address + 4] if decoded.writes else [])
