"""Zbb: basic bit manipulation."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import OP, OP_IMM, encoding
from rvhd.isa.values import Value, concat, maximum, minimum

ZBB = BuiltIn("Zbb", "Basic bit manipulation. A rotation's amount is taken modulo 32.")


@ZBB.instruction("andn rd, rs1, rs2", encoding(OP, 0b111, 0x20))
def andn(x: Hart) -> None:
    """And with the inverse."""
    x.rd = x.rs1 & ~x.rs2


@ZBB.instruction("orn rd, rs1, rs2", encoding(OP, 0b110, 0x20))
def orn(x: Hart) -> None:
    """Or with the inverse."""
    x.rd = x.rs1 | ~x.rs2


@ZBB.instruction("xnor rd, rs1, rs2", encoding(OP, 0b100, 0x20))
def xnor(x: Hart) -> None:
    """Inverse of exclusive or."""
    x.rd = ~(x.rs1 ^ x.rs2)


@ZBB.instruction("clz rd, rs1", encoding(OP_IMM, 0b001, funct12=0x600))
def clz(x: Hart) -> None:
    """Count leading zeros; 32 for zero."""
    x.rd = Value("ctlz", 32, (x.rs1,))


@ZBB.instruction("ctz rd, rs1", encoding(OP_IMM, 0b001, funct12=0x601))
def ctz(x: Hart) -> None:
    """Count trailing zeros; 32 for zero."""
    x.rd = Value("cttz", 32, (x.rs1,))


@ZBB.instruction("cpop rd, rs1", encoding(OP_IMM, 0b001, funct12=0x602))
def cpop(x: Hart) -> None:
    """Count the bits that are set."""
    x.rd = x.rs1.popcount()


@ZBB.instruction("max rd, rs1, rs2", encoding(OP, 0b110, 0x05))
def max_(x: Hart) -> None:
    """Signed maximum."""
    x.rd = maximum(x.rs1.signed, x.rs2.signed)


@ZBB.instruction("maxu rd, rs1, rs2", encoding(OP, 0b111, 0x05))
def maxu(x: Hart) -> None:
    """Unsigned maximum."""
    x.rd = maximum(x.rs1, x.rs2)


@ZBB.instruction("min rd, rs1, rs2", encoding(OP, 0b100, 0x05))
def min_(x: Hart) -> None:
    """Signed minimum."""
    x.rd = minimum(x.rs1.signed, x.rs2.signed)


@ZBB.instruction("minu rd, rs1, rs2", encoding(OP, 0b101, 0x05))
def minu(x: Hart) -> None:
    """Unsigned minimum."""
    x.rd = minimum(x.rs1, x.rs2)


@ZBB.instruction("sext.b rd, rs1", encoding(OP_IMM, 0b001, funct12=0x604))
def sext_b(x: Hart) -> None:
    """Sign-extend the low byte."""
    x.rd = x.rs1[:8].sext(32)


@ZBB.instruction("sext.h rd, rs1", encoding(OP_IMM, 0b001, funct12=0x605))
def sext_h(x: Hart) -> None:
    """Sign-extend the low half."""
    x.rd = x.rs1[:16].sext(32)


@ZBB.instruction("zext.h rd, rs1", encoding(OP, 0b100, funct12=0x080))
def zext_h(x: Hart) -> None:
    """Zero-extend the low half."""
    x.rd = x.rs1[:16].zext(32)


@ZBB.instruction("rol rd, rs1, rs2", encoding(OP, 0b001, 0x30))
def rol(x: Hart) -> None:
    """Rotate left."""
    x.rd = Value("rotl", 32, (x.rs1, x.rs2))


@ZBB.instruction("ror rd, rs1, rs2", encoding(OP, 0b101, 0x30))
def ror(x: Hart) -> None:
    """Rotate right."""
    x.rd = Value("rotr", 32, (x.rs1, x.rs2))


@ZBB.instruction("rori rd, rs1, shamt", encoding(OP_IMM, 0b101, 0x30))
def rori(x: Hart) -> None:
    """Rotate right by an immediate."""
    x.rd = Value("rotr", 32, (x.rs1, x.imm))


@ZBB.instruction("orc.b rd, rs1", encoding(OP_IMM, 0b101, funct12=0x287))
def orc_b(x: Hart) -> None:
    """Set every bit of each byte that is not zero."""
    x.rd = concat(*((byte != 0).sext(8) for byte in x.rs1.split(8)))


@ZBB.instruction("rev8 rd, rs1", encoding(OP_IMM, 0b101, funct12=0x698))
def rev8(x: Hart) -> None:
    """Reverse the order of the bytes."""
    x.rd = Value("bswap", 32, (x.rs1,))
