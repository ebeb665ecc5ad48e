"""Instructions by address, and where control goes after each."""

from __future__ import annotations

import struct
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from rvhd.flow.shapes import direct_target, flow_of, shape_of
from rvhd.isa import Decoded, InstructionSet
from rvhd.isa.encoding import AUIPC
from rvhd.isa.sizes import BASE_SIZE, sizes_for, word_at
from rvhd.isa.words import WORD
from rvhd.program import Segment

_OPCODE_AND_RD = 0xFFF
_RD_SHIFT = 7
_BASE_WORD = struct.Struct("<I")


class Code:
    """The code of a program's image, or of a machine's memory as it is now."""

    def __init__(self, fetch: Callable[[int], int | None], isa: InstructionSet) -> None:
        #: Gives the instruction word at an address, or None where there is no memory.
        self.fetch = fetch
        self.isa = isa

    @classmethod
    def of(cls, segments: Iterable[Segment], isa: InstructionSet) -> Code:
        images = [(s.address, s.address + len(s.data), s.data) for s in segments]
        is_uniform = isa.alignment == BASE_SIZE

        def fetch(pc: int) -> int | None:
            for start, stop, data in images:
                if is_uniform and start <= pc <= stop - BASE_SIZE:
                    return int(_BASE_WORD.unpack_from(data, pc - start)[0])
                if start <= pc < stop:
                    return word_at(data, pc - start, isa.alignment)
            return None

        return cls(fetch, isa)

    def at(self, pc: int) -> Decoded | None:
        word = self.fetch(pc)
        return None if word is None else self.isa.decode(word)

    def before(self, pc: int) -> Decoded | None:
        """The instruction that ends at `pc`. In compressed code, that is a guess."""
        return next(self.ending_at(pc), None)

    def call_before(self, pc: int) -> Decoded | None:
        """The call that returns to `pc`."""
        return next((d for d in self.ending_at(pc) if flow_of(d) == "call"), None)

    def ending_at(self, pc: int) -> Iterator[Decoded]:
        """Read backwards, compressed code can be taken in two ways. The longer comes first."""
        for size in sizes_for(self.isa.alignment):
            decoded = self.at(pc - size)
            if decoded and decoded.size == size:
                yield decoded

    def target(self, pc: int) -> int | None:
        """Where a branch or jump leads, if the code says: alone, or with an `auipc` before it."""
        jump = self.at(pc)
        return None if jump is None else self._target(jump, pc)

    def callee(self, pc: int) -> int | None:
        """The target of a call, if the code says."""
        call = self.at(pc)
        return self._target(call, pc) if call and flow_of(call) == "call" else None

    def _target(self, jump: Decoded, pc: int) -> int | None:
        if jump.instruction.mnemonic != "jalr":
            return direct_target(jump, pc)
        # This reads the word itself, since a huge program has many thousands of calls to follow.
        base, upper = jump.fields["rs1"], self.fetch(pc - BASE_SIZE) or 0
        if not base or upper & _OPCODE_AND_RD != AUIPC | base << _RD_SHIFT:
            return None
        address = pc - BASE_SIZE + (upper & ~_OPCODE_AND_RD) + jump.fields["imm12"]
        return address & WORD & ~1

    def successors(self, pc: int) -> list[int]:
        """Where control can go from `pc`, as far as the code says; a jump's target comes first.

        A call leads to the instruction after it, not to its callee.
        """
        decoded = self.at(pc)
        if decoded is None:
            return []
        following = [pc + decoded.size] if falls_through(decoded) else []
        target = None if flow_of(decoded) == "call" else self.target(pc)
        return following if target is None else [target, *following]

    def reachable(self, start: int, is_last: Callable[[int], bool]) -> set[int]:
        """The addresses that `successors` leads to from `start`, going past none that `is_last`."""
        found = {start}
        waiting = [start]
        while waiting:
            pc = waiting.pop()
            new = set() if is_last(pc) else set(self.successors(pc)) - found
            found |= new
            waiting += new
        return found


def falls_through(decoded: Decoded) -> bool:
    """Whether the instruction after this one can run next, or once a call has returned."""
    leaves = flow_of(decoded) in ("jump", "indirect", "return")
    return not leaves and decoded.instruction.effects.system != "mret"


def basic_blocks(code: Mapping[int, Decoded], entries: Container[int]) -> list[list[int]]:
    """The addresses in each block. `code` is in address order; jumps lead only to `entries`."""
    blocks: list[list[int]] = []
    end = 0
    goes_on = False
    # A jump into the middle of an instruction makes two sequences, which may meet again.
    meetings: set[int] = set()
    for pc, decoded in code.items():
        if pc < end:
            meetings.add(end)
        if pc != end or not goes_on or pc in entries or pc in meetings:
            blocks.append([])
        blocks[-1].append(pc)
        end = pc + decoded.size
        goes_on = shape_of(decoded.instruction).flow == "next"
    return blocks
