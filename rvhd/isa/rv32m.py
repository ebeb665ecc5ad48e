"""Multiplication and division."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import OP, encoding
from rvhd.isa.values import quotient, remainder

RV32M = BuiltIn(
    "M",
    "Multiplication and division. A quotient rounds towards zero. Dividing by zero gives all ones "
    "and leaves the dividend as remainder; -2^31 / -1 gives -2^31, remainder zero.",
)


@RV32M.instruction("mul rd, rs1, rs2", encoding(OP, 0b000, 0x01), "mul")
def mul(x: Hart) -> None:
    """Low half of the product."""
    x.rd = x.rs1 * x.rs2


@RV32M.instruction("mulh rd, rs1, rs2", encoding(OP, 0b001, 0x01), "mul")
def mulh(x: Hart) -> None:
    """High half of signed times signed."""
    x.rd = (x.rs1.sext(64) * x.rs2.sext(64))[32:]


@RV32M.instruction("mulhsu rd, rs1, rs2", encoding(OP, 0b010, 0x01), "mul")
def mulhsu(x: Hart) -> None:
    """High half of signed times unsigned."""
    x.rd = (x.rs1.sext(64) * x.rs2.zext(64))[32:]


@RV32M.instruction("mulhu rd, rs1, rs2", encoding(OP, 0b011, 0x01), "mul")
def mulhu(x: Hart) -> None:
    """High half of unsigned times unsigned."""
    x.rd = (x.rs1.zext(64) * x.rs2.zext(64))[32:]


@RV32M.instruction("div rd, rs1, rs2", encoding(OP, 0b100, 0x01), "div")
def div(x: Hart) -> None:
    """Signed quotient."""
    x.rd = quotient(x.rs1.signed, x.rs2.signed)


@RV32M.instruction("divu rd, rs1, rs2", encoding(OP, 0b101, 0x01), "div")
def divu(x: Hart) -> None:
    """Unsigned quotient."""
    x.rd = quotient(x.rs1, x.rs2)


@RV32M.instruction("rem rd, rs1, rs2", encoding(OP, 0b110, 0x01), "div")
def rem(x: Hart) -> None:
    """Signed remainder."""
    x.rd = remainder(x.rs1.signed, x.rs2.signed)


@RV32M.instruction("remu rd, rs1, rs2", encoding(OP, 0b111, 0x01), "div")
def remu(x: Hart) -> None:
    """Unsigned remainder."""
    x.rd = remainder(x.rs1, x.rs2)


ZMMUL = RV32M.part([mul, mulh, mulhsu, mulhu], "Zmmul")
