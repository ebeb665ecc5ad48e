"""One instruction of every shape that a user can declare."""

from rvhd.isa import Extension, concat, lookup, maximum, minimum, select

zoo = Extension("Xzoo")
total = zoo.state("total", 40)


@zoo.instruction("mac rd, rs1, rs2", latency=3)
def mac(x):
    """Adds a product to rd, */ and tries to end a comment."""
    x.rd = x.rd + x.rs1 * x.rs2


@zoo.instruction("pick rd, rs1, rs2, rs3")
def pick(x):
    x.rd = select(x.rs1 != 0, x.rs2, x.rs3)


@zoo.instruction("field rd, rs1, uimm5a, uimm5b")
def field(x):
    x.rd = x.rs1 >> x.uimm5a & (1 << x.uimm5b) - 1


@zoo.instruction("add.shifted rd, rs1, rs2, imm4")
def add_shifted(x):
    x.rd = x.rs1.signed + x.rs2.rotate_left(x.imm)


@zoo.instruction("rsubi rd, rs1, imm12")
def reverse_subtract(x):
    x.rd = x.imm - x.rs1


@zoo.instruction("lw.post rd, imm12(rs1)")
def load_and_advance(x):
    x.rd = x.load(x.rs1, 32)
    x.rs1 = x.rs1 + x.imm


@zoo.instruction("sw.post rs2, imm12(rs1)")
def store_and_advance(x):
    x.store(x.rs1, x.rs2)
    x.rs1 = x.rs1 + x.imm


@zoo.instruction("lbu.next rd, (rs1)+")
def next_byte(x):
    x.rd = x.load(x.rs1, 8).zext(32)
    x.rs1 = x.rs1 + 1


@zoo.instruction("lw.indexed rd, rs2(rs1)")
def load_indexed(x):
    x.rd = x.load(x.rs1 + (x.rs2 << 2), 32)


@zoo.instruction("tally rs1")
def tally(x):
    x.require(x.rs1 != 13)
    x[total] = x[total] + x.rs1.zext(40)


@zoo.instruction("tallied rd")
def tallied(x):
    x.rd = x[total][:32]


@zoo.instruction("squares rd, rs1")
def squares(x):
    x.rd = concat(*(lookup(part, [n * n % 16 for n in range(16)], 4) for part in x.rs1.split(4)))


@zoo.instruction("loop rs1, near")
def loop(x):
    left = x.rs1 - 1
    x.jump(x.pc + x.imm, when=left != 0)
    x.rs1 = left


@zoo.instruction("beqi rs1, imm5, near")
def branch_if_equal(x):
    x.jump(x.near + x.pc, when=x.rs1 == x.imm5)


@zoo.instruction("v.distance rd, rs1, rs2", energy_pj=0.5, delay_ns=4, area_um2=9000)
def distance(x):
    a, b = x.vector(x.rs1, 8), x.vector(x.rs2, 8)
    x.rd = x.sum(maximum(a, b) - minimum(a, b))[:32]


@zoo.instruction("v.offset rd, rs1, uimm8")
def offset(x):
    x.write_vector(x.rd, x.vector(x.rs1, 8) + x.imm[:8])
