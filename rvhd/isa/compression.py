"""Maps a 16-bit encoding to its base instruction. One mapping both expands and compresses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from rvhd.isa.encoding import Operand, Piece
from rvhd.isa.registers import REGISTER_NUMBERS

if TYPE_CHECKING:
    from rvhd.isa.declaration import Instruction

#: What a register field of three bits, written `rd'`, can name.
POPULAR_REGISTERS = range(8, 16)


class Layout:
    """The fields of a halfword. The texts are parsed only when needed, to keep start-up short.

    `bits` runs from bit 15 down, as the specification draws it: `010 uimm[5:3] rs1' uimm[2|6] rd'
    00`. `imm` and `offset` are signed. `never` gives the operands' values that are reserved, or
    that make it another instruction.
    """

    def __init__(self, written: str, bits: str, never: Mapping[str, int]) -> None:
        self.written = written
        self.mnemonic, _, self.syntax = written.partition(" ")
        self.bits = bits
        self.never = never

    @cached_property
    def operands(self) -> dict[str, Operand]:
        pieces: dict[str, list[Piece]] = {}
        for name, piece in self._runs():
            if not name.isdigit():
                pieces.setdefault(name, []).append(piece)
        return {name: _operand(name, found) for name, found in pieces.items()}

    @cached_property
    def match(self) -> int:
        return sum(int(bits, 2) << at.word_bit for bits, at in self._runs() if bits.isdigit())

    @cached_property
    def mask(self) -> int:
        return 0xFFFF & ~sum(operand.mask for operand in self.operands.values())

    @cached_property
    def values(self) -> dict[str, range]:
        """The numbers that each operand's field can hold."""
        return {
            name: POPULAR_REGISTERS if _is_popular(operand) else operand.values
            for name, operand in self.operands.items()
        }

    def allows(self, name: str, value: int) -> bool:
        return value in self.values[name] and value != self.never.get(name)

    def matches(self, halfword: int) -> bool:
        if halfword & self.mask != self.match:
            return False
        return all(self.operands[name].extract(halfword) != n for name, n in self.never.items())

    def fields(self, halfword: int) -> dict[str, int]:
        return {
            name: operand.extract(halfword) + (POPULAR_REGISTERS[0] if _is_popular(operand) else 0)
            for name, operand in self.operands.items()
        }

    def encode(self, fields: Mapping[str, int]) -> int:
        """The halfword for operands that it `allows`."""
        return self.match | sum(self.operands[name].insert(n) for name, n in fields.items())

    def _runs(self) -> Iterator[tuple[str, Piece]]:
        """Each run of bits, with its operand's name or else its fixed digits."""
        position = 16
        for token in self.bits.split():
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
        assert position == 0, self.bits


class Compressed(Layout):
    """`expansion` has the operands of `base` in its order: this one's, registers and numbers."""

    extension = "C"

    def __init__(
        self, written: str, bits: str, base: Instruction, expansion: str, never: Mapping[str, int]
    ) -> None:
        super().__init__(written, bits, never)
        self.base = base
        self.expansion = expansion

    def expand(self, halfword: int) -> int:
        """The base instruction's word."""
        word, fields = self.base.match, self.fields(halfword)
        for operand, source in self.sources:
            word |= operand.insert(fields[source] if isinstance(source, str) else source)
        return word

    def compress(self, word: int) -> int | None:
        """The halfword in this layout that expands to `word`, if there is one."""
        named = ((source, operand) for operand, source in self.sources if isinstance(source, str))
        halfword = self.encode({name: operand.extract(word) for name, operand in named})
        return halfword if self.matches(halfword) and self.expand(halfword) == word else None

    @cached_property
    def sources(self) -> list[tuple[Operand, str | int]]:
        """For each operand of the base instruction: one of this one's, or a fixed number."""
        tokens = re.findall(r"\w+", self.expansion)
        sources = (t if t in self.operands else int(REGISTER_NUMBERS.get(t, t)) for t in tokens)
        return list(zip(self.base.operands, sources, strict=True))


def _operand(name: str, pieces: list[Piece]) -> Operand:
    ordered = tuple(sorted(pieces, key=lambda piece: piece.value_bit))
    if name == "offset":
        return Operand(name, "target", ordered, is_signed=True)
    if name in ("rd", "rs1", "rs2"):
        return Operand(name, "register", ordered)
    return Operand(name, "immediate", ordered, is_signed=name == "imm")


def _is_popular(operand: Operand) -> bool:
    return operand.kind == "register" and operand.width == 3
