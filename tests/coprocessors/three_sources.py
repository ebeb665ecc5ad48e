"""What only CV-X-IF can carry."""

from rvhd.isa import Extension, select

three = Extension("Xthree")


@three.instruction("pick rd, rs1, rs2, rs3", opcode=0x43)
def pick(x):
    x.rd = select(x.rs1[0], x.rs2, x.rs3)
