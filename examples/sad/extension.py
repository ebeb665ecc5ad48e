"""A streaming sum of absolute differences, the core of motion search in video coding."""

from rvhd.isa import Extension, maximum, minimum

xsad = Extension("Xsad", "Block matching on the hypervector unit's memory ports.")


@xsad.instruction("sad.b rd, rs1, rs2")
def sad(x):
    """Sum |a - b| over the unsigned bytes at rs1 and rs2. `hv.length` sets how many."""
    a, b = x.vector(x.rs1, 8), x.vector(x.rs2, 8)
    x.rd = x.sum(maximum(a, b) - minimum(a, b))[:32]
