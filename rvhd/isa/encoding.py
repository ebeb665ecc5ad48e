"""The layout of an instruction word: its major opcodes, fixed fields and operand fields."""

from typing import Literal, NamedTuple

LOAD = 0x03
MISC_MEM = 0x0F
OP_IMM = 0x13
AUIPC = 0x17
STORE = 0x23
AMO = 0x2F
OP = 0x33
LUI = 0x37
BRANCH = 0x63
JALR = 0x67
JAL = 0x6F
SYSTEM = 0x73
CUSTOM_0 = 0x0B
CUSTOM_1 = 0x2B
CUSTOM_2 = 0x5B
CUSTOM_3 = 0x7B
#: The endings of an atomic instruction's mnemonic, and the bits that they set.
ORDERINGS = {"": 0, ".rl": 1 << 25, ".aq": 1 << 26, ".aqrl": 3 << 25}


def encoding(opcode: int, funct3: int = 0, funct7: int = 0, *, funct12: int = 0) -> int:
    """The fixed bits of an instruction. Bits that are neither here nor in an operand are zero."""
    return opcode | funct3 << 12 | funct7 << 25 | funct12 << 20


class Piece(NamedTuple):
    """`length` bits that start at `word_bit` in the word and at `value_bit` in the operand."""

    word_bit: int
    value_bit: int
    length: int


class Operand(NamedTuple):
    """An operand field. A `target` is written as an address and encoded as a distance from pc."""

    name: str
    kind: Literal["register", "immediate", "target", "csr", "ordering"]
    pieces: tuple[Piece, ...]
    is_signed: bool = False

    @property
    def mask(self) -> int:
        return self.insert(-1)

    @property
    def width(self) -> int:
        return max(piece.value_bit + piece.length for piece in self.pieces)

    @property
    def values(self) -> range:
        """Every number that the field can hold."""
        lowest = -(1 << (self.width - 1)) if self.is_signed else 0
        step = 1 << min(piece.value_bit for piece in self.pieces)
        return range(lowest, lowest + (1 << self.width), step)

    def insert(self, value: int) -> int:
        word = 0
        for word_bit, value_bit, length in self.pieces:
            word |= (value >> value_bit & ((1 << length) - 1)) << word_bit
        return word

    def extract(self, word: int) -> int:
        value = top = 0
        for word_bit, value_bit, length in self.pieces:
            value |= (word >> word_bit & ((1 << length) - 1)) << value_bit
            top = value_bit + length
        return value - (value >> (top - 1) << top) if self.is_signed else value


def _pieces(*pieces: tuple[int, int, int]) -> tuple[Piece, ...]:
    return tuple(sorted((Piece(*piece) for piece in pieces), key=lambda piece: piece.value_bit))


#: The names that an instruction's syntax may use.
OPERANDS = {
    operand.name: operand
    for operand in (
        Operand("rd", "register", _pieces((7, 0, 5))),
        Operand("rs1", "register", _pieces((15, 0, 5))),
        Operand("rs2", "register", _pieces((20, 0, 5))),
        Operand("rs3", "register", _pieces((27, 0, 5))),
        Operand("imm12", "immediate", _pieces((20, 0, 12)), is_signed=True),
        Operand("offset12", "immediate", _pieces((7, 0, 5), (25, 5, 7)), is_signed=True),
        Operand("imm20", "immediate", _pieces((12, 0, 20))),
        Operand("shamt", "immediate", _pieces((20, 0, 5))),
        Operand("uimm", "immediate", _pieces((15, 0, 5))),
        Operand("near", "target", _pieces((8, 1, 4), (25, 5, 6), (7, 11, 1), (31, 12, 1)), True),
        Operand("far", "target", _pieces((21, 1, 10), (20, 11, 1), (12, 12, 8), (31, 20, 1)), True),
        Operand("csr", "csr", _pieces((20, 0, 12))),
        Operand("pred", "ordering", _pieces((24, 0, 4))),
        Operand("succ", "ordering", _pieces((20, 0, 4))),
    )
}
