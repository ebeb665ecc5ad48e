"""Zicond: conditional operations on integers."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import OP, encoding
from rvhd.isa.values import select

ZICOND = BuiltIn("Zicond", "These zero a value on a condition, so that a choice needs no branch.")


@ZICOND.instruction("czero.eqz rd, rs1, rs2", encoding(OP, 0b101, 0x07))
def czero_eqz(x: Hart) -> None:
    """Zero if rs2 is zero, and otherwise rs1."""
    x.rd = select(x.rs2 == 0, 0, x.rs1)


@ZICOND.instruction("czero.nez rd, rs1, rs2", encoding(OP, 0b111, 0x07))
def czero_nez(x: Hart) -> None:
    """Zero if rs2 is not zero, and otherwise rs1."""
    x.rd = select(x.rs2 != 0, 0, x.rs1)
