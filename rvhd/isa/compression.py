"""A 16-bit encoding of a base instruction: one mapping, which both expands and compresses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rvhd.isa.encoding import Operand, Piece
from rvhd.isa.registers import REGISTER_NUMBERS

if TYPE_CHECKING:
    from rvhd.isa.declaration import Instruction

#: A register field of three bits, written `rd'`, names one of the eight registers from this on.
_FIRST_POPULAR = 8


@dataclass(frozen=True, eq=False)
class Compressed:
    """The texts are parsed only when they are needed, which keeps start-up short."""

    #: As in `c.lw rd, uimm(rs1)`.
    written: str
    #: From bit 15 down, as the specification draws it: `010 uimm[5:3] rs1' uimm[2|6] rd' 00`.
    #: `imm` and `offset` are signed.
    layout: str
    base: Instruction
    #: The base instruction's operands, in its order: those above, registers and numbers.
    expansion: str
    #: The encoding is reserved, or another instruction's, where this operand is zero.
    nonzero: str = ""

    @property
    def mnemonic(self) -> str:
        return self.written.partition(" ")[0]

    @property
    def syntax(self) -> str:
        return self.written.partition(" ")[2]

    @cached_property
    def operands(self) -> dict[str, Operand]:
        pieces: dict[str, list[Piece]] = {}
        for name, piece in self._fields():
            if not name.isdigit():
                pieces.setdefault(name, []).append(piece)
        return {name: _operand(name, found) for name, found in pieces.items()}

    @cached_property
    def match(self) -> int:
        return sum(int(bits, 2) << at.word_bit for bits, at in self._fields() if bits.isdigit())

    @cached_property
    def mask(self) -> int:
        return 0xFFFF & ~sum(operand.mask for operand in self.operands.values())

    def fields(self, halfword: int) -> dict[str, int]:
        """The operands' numbers, with registers counted from x0."""
        return {name: o.extract(halfword) + _bias(o) for name, o in self.operands.items()}

    def matches(self, halfword: int) -> bool:
        if halfword & self.mask != self.match:
            return False
        return not self.nonzero or halfword & self.operands[self.nonzero].mask != 0

    def expand(self, halfword: int) -> int:
        """The base instruction's word."""
        word, fields = self.base.match, self.fields(halfword)
        for operand, source in self._sources:
            word |= operand.insert(fields[source] if isinstance(source, str) else source)
        return word

    def compress(self, word: int) -> int | None:
        """The halfword in this layout that expands to `word`, if there is one."""
        halfword = self.match
        for operand, source in self._sources:
            if isinstance(source, str):
                halfword |= self.operands[source].insert(operand.extract(word))
        return halfword if self.matches(halfword) and self.expand(halfword) == word else None

    @cached_property
    def _sources(self) -> list[tuple[Operand, str | int]]:
        """For each operand of the base instruction: one of this one's, or a fixed number."""
        tokens = re.findall(r"\w+", self.expansion)
        sources = (t if t in self.operands else int(REGISTER_NUMBERS.get(t, t)) for t in tokens)
        return list(zip(self.base.operands, sources, strict=True))

    def _fields(self) -> Iterator[tuple[str, Piece]]:
        """Each run of bits, with its operand's name or else its fixed digits."""
        position = 16
        for token in self.layout.split():
            name, _, ranges = token.rstrip("]'").partition("[")
            if name.isdigit():
                ranges = f"{len(name) - 1}:0"
            elif not ranges:
                ranges = "2:0" if token.endswith("'") else "4:0"
            for bits in ranges.split("|"):
                high, _, low = bits.partition(":")
                lowest = int(low or high)
                length = int(high) - lowest + 1
                position -= length
                yield name, Piece(position, lowest, length)
        assert position == 0, self.layout


def _operand(name: str, pieces: list[Piece]) -> Operand:
    ordered = tuple(sorted(pieces, key=lambda piece: piece.value_bit))
    if name == "offset":
        return Operand(name, "target", ordered, is_signed=True)
    if name in ("imm", "uimm"):
        return Operand(name, "immediate", ordered, is_signed=name == "imm")
    return Operand(name, "register", ordered)


def _bias(operand: Operand) -> int:
    return _FIRST_POPULAR if operand.kind == "register" and operand.width == 3 else 0
