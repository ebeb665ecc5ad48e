"""A packed multiply-accumulate: four int8 products in one instruction."""

from rvhd.isa import Extension

xmac = Extension("Xmac", "Packed int8 arithmetic for filters and neural networks.")


@xmac.instruction("mac4 rd, rs1, rs2")
def mac4(x):
    """Add to rd the four products of the signed bytes of rs1 and rs2."""
    pairs = zip(x.rs1.split(8), x.rs2.split(8), strict=True)
    x.rd = x.rd + sum((a.sext(16) * b.sext(16)).sext(32) for a, b in pairs)
