"""Decides, before the program runs, which registers carry its host calls.

RARS, Ripes and Linux take the call's number from a7; Venus takes it from a0. A program is Venus's
if no number set in a7 reaches an `ecall`. Most programs show theirs just before an `ecall`. For the
rest, every write to a7 is followed through the code. A Venus program may well use a7 for sums of
its own, so where a0 holds a Venus number, only a constant that nothing else read counts for a7.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rvhd.assembler.dialects import DialectName
from rvhd.flow import Code
from rvhd.isa import REGISTER_NUMBERS, STANDARD_ISA, Decoded, InstructionSet
from rvhd.isa.sizes import placed_words, size_of, word_bytes
from rvhd.program import Segment

_A0 = REGISTER_NUMBERS["a0"]
_A7 = REGISTER_NUMBERS["a7"]
_ECALL = word_bytes(STANDARD_ISA["ecall"].match)
_VENUS_NUMBERS = {1, 4, 5, 8, 9, 10, 11, *range(13, 21), 34, 0x3CC}
#: Linux has other uses for these numbers, and small programs make none of those calls.
_COURSE_NUMBERS = {*range(1, 13), *range(30, 45)}
_LOOK_BACK = 63
_LOOK_AHEAD = 3


class HostCalls(NamedTuple):
    registers: Literal["a7", "venus"]
    #: The course simulator that the calls point to.
    tool: DialectName | None = None


def find_host_calls(segments: Sequence[Segment], isa: InstructionSet) -> HostCalls:
    search = _Search([segment for segment in segments if segment.executable], isa)
    found = list(search.ecalls())
    # Code that follows a string is out of line until the file is known to be a course's.
    ecalls = [address for address in found if address % isa.alignment == 0] or found
    if not ecalls:
        return HostCalls("a7")
    numbers = {search.set_before(ecall, _A7) for ecall in ecalls} - {None}
    if numbers - {"computed"}:
        return HostCalls("a7", "rars" if numbers & _COURSE_NUMBERS else None)
    like_venus = {ecall for ecall in ecalls if search.set_before(ecall, _A0) in _VENUS_NUMBERS}
    for address, is_unread_number in search.reached_by_a7():
        if search.is_ecall(address) and (is_unread_number or address not in like_venus):
            return HostCalls("a7")
    return HostCalls("venus", "venus" if like_venus else None)


class _Search:
    def __init__(self, segments: Sequence[Segment], isa: InstructionSet) -> None:
        self.segments = segments
        self.code = Code.of(segments, isa)

    def is_ecall(self, address: int) -> bool:
        decoded = self.code.at(address)
        return decoded is not None and decoded.instruction.mnemonic == "ecall"

    def ecalls(self) -> Iterator[int]:
        for segment in self.segments:
            offset = -1
            while (offset := segment.data.find(_ECALL, offset + 1)) >= 0:
                yield segment.address + offset

    def set_before(self, ecall: int, register: int) -> int | Literal["computed"] | None:
        """What the straight run of code before an `ecall` puts in a register for it alone."""
        address = ecall
        for _ in range(_LOOK_BACK):
            decoded = self.code.before(address)
            if not decoded or decoded.instruction.cost in ("jump", "system"):
                break
            if decoded.writes >> register & 1:
                return decoded.fields["imm12"] if _sets_number(decoded) else "computed"
            if register == _A7 and decoded.reads >> register & 1:
                break
            address -= decoded.size
        return None

    def reached_by_a7(self) -> Iterator[tuple[int, bool]]:
        """Each address that a value in a7 reaches, and whether as a number that is still unread."""
        code = {
            address: decoded
            for segment in self.segments
            for address, word in placed_words(
                segment.data, segment.address, self.code.isa.alignment
            )
            if (decoded := self.code.isa.decode(word))
        }
        after_calls = [
            address + decoded.size
            for address, decoded in code.items()
            if decoded.instruction.cost == "jump" and decoded.writes
        ]
        waiting = [
            (address + decoded.size, _sets_number(decoded) or self._leads_to_ecall(address))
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
            callee = self.code.callee(address)
            successors = self.code.successors(address) if callee is None else [callee]
            if not successors and unread not in returned:  # a return may lead back to any call
                returned.add(unread)
                successors = after_calls
            waiting += [(successor, unread) for successor in successors]

    def _leads_to_ecall(self, address: int) -> bool:
        for _ in range(_LOOK_AHEAD):
            address += size_of(self.code.fetch(address) or 0, self.code.isa.alignment)
            if self.is_ecall(address):
                return True
        return False


def _sets_number(decoded: Decoded) -> bool:
    return decoded.instruction.mnemonic in ("addi", "ori", "xori") and not decoded.reads
