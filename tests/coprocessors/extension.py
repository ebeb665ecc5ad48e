"""One instruction of every shape that both ports can carry."""

from rvhd.isa import Extension, maximum, quotient

port = Extension("Xport")
total = port.state("total", 40)


@port.instruction("mix rd, rs1, rs2, uimm5")
def mix(x):
    x.rd = x.rs1.rotate_left(x.imm) + x.rs2


@port.instruction("larger rd, rs1, rs2")
def larger(x):
    x.rd = maximum(x.rs1.signed, x.rs2.signed)


@port.instruction("scale rd, rs1, rs2", latency=20)
def scale(x):
    x.rd = (x.rs1.sext(64) * x.rs2.sext(64))[16:48]


@port.instruction("ratio rd, rs1, rs2")
def ratio(x):
    x.rd = quotient(x.rs1[:12], x.rs2[:5].zext(12)).zext(32)


@port.instruction("tally rs1")
def tally(x):
    x[total] = x[total] + x.rs1.zext(40)


@port.instruction("tallied rd", latency=2)
def tallied(x):
    x.rd = x[total][8:]
    x[total] = x[total] + 1
