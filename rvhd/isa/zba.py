"""Zba: address generation."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import OP, encoding

ZBA = BuiltIn("Zba", "These find an array's element: they scale an index and add it to a base.")


@ZBA.instruction("sh1add rd, rs1, rs2", encoding(OP, 0b010, 0x10))
def sh1add(x: Hart) -> None:
    """Shift left by one, and add."""
    x.rd = (x.rs1 << 1) + x.rs2


@ZBA.instruction("sh2add rd, rs1, rs2", encoding(OP, 0b100, 0x10))
def sh2add(x: Hart) -> None:
    """Shift left by two, and add."""
    x.rd = (x.rs1 << 2) + x.rs2


@ZBA.instruction("sh3add rd, rs1, rs2", encoding(OP, 0b110, 0x10))
def sh3add(x: Hart) -> None:
    """Shift left by three, and add."""
    x.rd = (x.rs1 << 3) + x.rs2
