"""Finds, before a program runs, which host calls it makes and which registers carry them.

RARS, Ripes and Linux take the call's number from a7; Venus takes it from a0. Most programs set
theirs just before each `ecall`. For the rest, what is written to a7 is followed through the code.
A Venus program may well use a7 as a variable, so a value that any instruction reads is no number
of a call.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from rvhd.dialects import LINUX_CALLS, RARS, RIPES, VENUS
from rvhd.flow import Code
from rvhd.isa import STANDARD_ISA, Decoded
from rvhd.isa.csrs import CSRS
from rvhd.isa.registers import A0, A1, A2, A7
from rvhd.isa.sizes import placed_words, size_of, word_bytes
from rvhd.program import Segment

_ECALL = word_bytes(STANDARD_ISA["ecall"].match)
_VENUS_NUMBERS = VENUS.calls.numbers or frozenset()
VENUS_EXITS = (10, 17)
EXITS = (10, 93, 94)
#: Linux has other uses for these numbers, and small programs make none of those calls.
_COURSE_NUMBERS = {*range(1, 13), 30, 31, 33, 36, *range(40, 45)}
#: Linux's calls with these numbers start with a folder, which is AT_FDCWD, and then a name.
_SHARED_NUMBERS = (34, 35, 56)
#: In RARS these two print a0, which may well be -100.
_PRINTS_NUMBER = (34, 35)
_AT_FDCWD = -100
#: Every number that some dialect serves in a7.
SERVED = frozenset[int]().union(
    *LINUX_CALLS.values(), RARS.calls.numbers or (), RIPES.calls.numbers or ()
)
_LOOK_BACK = 63
_LOOK_AHEAD = 3
#: Stands for an address between every return and the instruction after every call.
_RETURNED = -1

_Value = int | Literal["computed"] | None


class HostCalls(NamedTuple):
    is_venus: bool = False
    #: The numbers that the code puts in a7, or for Venus in a0.
    numbers: frozenset[int] = frozenset()
    #: The address of each `ecall`, with its number if the code just before it tells.
    sites: Mapping[int, _Value] = {}
    #: Those that are plainly Linux's, although RARS has the same number.
    with_folder: frozenset[int] = frozenset()

    @property
    def has_course_calls(self) -> bool:
        return not self.numbers.isdisjoint(_COURSE_NUMBERS)

    @property
    def exits(self) -> set[int]:
        numbers = VENUS_EXITS if self.is_venus else EXITS
        return {address for address, number in self.sites.items() if number in numbers}


def find_host_calls(segments: Sequence[Segment], code: Code) -> HostCalls:
    search = _Search([segment for segment in segments if segment.executable], code)
    found = list(search.ecalls())
    # Code that follows a string is out of line until the file is known to be a course's.
    ecalls = [address for address in found if address % code.isa.alignment == 0] or found
    if not ecalls:
        return HostCalls()
    in_a0, in_a1, in_a7 = ({e: search.set_before(e, r) for e in ecalls} for r in (A0, A1, A7))
    like_venus = {ecall for ecall in ecalls if in_a0[ecall] in _VENUS_NUMBERS}
    venus = HostCalls(True, _constants(in_a0.values()), in_a0)
    numbers = _constants(in_a7.values())
    ends_like_venus = any(in_a7[ecall] is None for ecall in venus.exits)
    passes_a1 = any(value is not None for value in in_a1.values())
    if len(like_venus) == len(ecalls) and ends_like_venus and passes_a1:
        numbers = frozenset()  # whatever a7 holds, every call is spelt out as Venus wants it
    elif not numbers:
        reaching = list(search.writes_that_reach_calls())
        numbers = _constants(value for value, is_number in reaching if is_number)
        if any(is_number or not like_venus for _, is_number in reaching):
            return HostCalls(False, numbers, in_a7)
    if not numbers and any(value is not None for value in in_a0.values()):
        return HostCalls(sites=in_a7) if search.sets_handler() else venus
    with_folder = frozenset(
        ecall
        for ecall in ecalls
        if in_a7[ecall] in _SHARED_NUMBERS
        and in_a0[ecall] == _AT_FDCWD
        and in_a1[ecall] == "computed"
        and (in_a7[ecall] not in _PRINTS_NUMBER or search.passes_name(ecall))
    )
    return HostCalls(False, numbers, in_a7, with_folder)


def _constants(values: Iterable[_Value]) -> frozenset[int]:
    return frozenset(value for value in values if isinstance(value, int))


class _Search:
    def __init__(self, segments: Sequence[Segment], code: Code) -> None:
        self.segments = segments
        self.code = code

    def is_ecall(self, address: int) -> bool:
        decoded = self.code.at(address)
        return decoded is not None and decoded.instruction.mnemonic == "ecall"

    def ecalls(self) -> Iterator[int]:
        for segment in self.segments:
            offset = -1
            while (offset := segment.data.find(_ECALL, offset + 1)) >= 0:
                yield segment.address + offset

    def set_before(self, ecall: int, register: int) -> _Value:
        """What the straight run of code before an `ecall` puts in a register for it alone."""
        writer = self._writer_before(ecall, register)
        decoded = None if writer is None else self.code.at(writer)
        return _value(decoded) if decoded else None

    def passes_name(self, ecall: int) -> bool:
        """`la` has set a1, or the call has the third argument that Linux's takes."""
        if self.set_before(ecall, A2) is not None:
            return True
        writer = self._writer_before(ecall, A1)
        pair = () if writer is None else (self.code.before(writer), self.code.at(writer))
        return [decoded.instruction.mnemonic for decoded in pair if decoded] == ["auipc", "addi"]

    def sets_handler(self) -> bool:
        """Then `ecall` goes to the program's own handler, with numbers of its own."""
        csrs = (d.fields.get("csr") for d in self._instructions().values())
        return CSRS["mtvec"].number in csrs

    def writes_that_reach_calls(self) -> Iterator[tuple[_Value, bool]]:
        """Each value that an `ecall` may find in a7, and whether it is there for that alone."""
        code = self._instructions()
        earlier: dict[int, list[int]] = defaultdict(list)
        for address, decoded in code.items():
            callee = self.code.callee(address)
            successors = self.code.successors(address) if callee is None else [callee]
            if decoded.instruction.cost == "jump" and decoded.writes:
                earlier[address + decoded.size].append(_RETURNED)
            for successor in successors or [_RETURNED]:
                earlier[successor].append(address)

        def writes_before(uses: Iterable[int]) -> set[int]:
            waiting = list(uses)
            seen, writes = set(waiting), set()
            while waiting:
                for address in earlier[waiting.pop()]:
                    if address in code and code[address].writes >> A7 & 1:
                        writes.add(address)
                    elif address not in seen:
                        seen.add(address)
                        waiting.append(address)
            return writes

        variables = writes_before(a for a, decoded in code.items() if decoded.reads >> A7 & 1)
        for address in writes_before(filter(self.is_ecall, code)):
            decoded = code[address]
            value, is_update = _value(decoded), decoded.reads >> A7 & 1
            is_likely = value in SERVED or (not is_update and self._leads_to_ecall(address))
            yield value, is_likely and address not in variables

    def _writer_before(self, ecall: int, register: int) -> int | None:
        address = ecall
        for _ in range(_LOOK_BACK):
            decoded = self.code.before(address)
            if not decoded or decoded.instruction.cost in ("jump", "system"):
                break
            address -= decoded.size
            if decoded.writes >> register & 1:
                return address
            if register == A7 and decoded.reads >> register & 1:
                break
        return None

    def _instructions(self) -> dict[int, Decoded]:
        isa = self.code.isa
        return {
            address: decoded
            for segment in self.segments
            for address, word in placed_words(segment.data, segment.address, isa.alignment)
            if (decoded := isa.decode(word))
        }

    def _leads_to_ecall(self, address: int) -> bool:
        for _ in range(_LOOK_AHEAD):
            address += size_of(self.code.fetch(address) or 0, self.code.isa.alignment)
            if self.is_ecall(address):
                return True
        return False


def _value(decoded: Decoded) -> _Value:
    """What an instruction writes."""
    if decoded.reads or decoded.instruction.mnemonic not in ("addi", "ori", "xori"):
        return "computed"
    return decoded.fields["imm12"]
