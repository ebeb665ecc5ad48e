"""Zbs: single-bit instructions."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import OP, OP_IMM, encoding

ZBS = BuiltIn(
    "Zbs", "These act on one bit of rs1. The low five bits of the second operand say which."
)


@ZBS.instruction("bclr rd, rs1, rs2", encoding(OP, 0b001, 0x24))
def bclr(x: Hart) -> None:
    """Clear the bit that a register names."""
    x.rd = x.rs1 & ~(1 << x.rs2[:5])


@ZBS.instruction("bclri rd, rs1, shamt", encoding(OP_IMM, 0b001, 0x24))
def bclri(x: Hart) -> None:
    """Clear the bit that an immediate names."""
    x.rd = x.rs1 & ~(1 << x.imm[:5])


@ZBS.instruction("bext rd, rs1, rs2", encoding(OP, 0b101, 0x24))
def bext(x: Hart) -> None:
    """Extract the bit that a register names."""
    x.rd = x.rs1 >> x.rs2[:5] & 1


@ZBS.instruction("bexti rd, rs1, shamt", encoding(OP_IMM, 0b101, 0x24))
def bexti(x: Hart) -> None:
    """Extract the bit that an immediate names."""
    x.rd = x.rs1 >> x.imm[:5] & 1


@ZBS.instruction("binv rd, rs1, rs2", encoding(OP, 0b001, 0x34))
def binv(x: Hart) -> None:
    """Invert the bit that a register names."""
    x.rd = x.rs1 ^ 1 << x.rs2[:5]


@ZBS.instruction("binvi rd, rs1, shamt", encoding(OP_IMM, 0b001, 0x34))
def binvi(x: Hart) -> None:
    """Invert the bit that an immediate names."""
    x.rd = x.rs1 ^ 1 << x.imm[:5]


@ZBS.instruction("bset rd, rs1, rs2", encoding(OP, 0b001, 0x14))
def bset(x: Hart) -> None:
    """Set the bit that a register names."""
    x.rd = x.rs1 | 1 << x.rs2[:5]


@ZBS.instruction("bseti rd, rs1, shamt", encoding(OP_IMM, 0b001, 0x14))
def bseti(x: Hart) -> None:
    """Set the bit that an immediate names."""
    x.rd = x.rs1 | 1 << x.imm[:5]
