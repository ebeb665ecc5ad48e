"""The C extension: 16-bit encodings of base instructions.

Hints, such as `c.li zero, 1`, run as the instructions that they expand to, which change nothing.
binutils name the hints that shift by zero after RV128's shifts by 64. Whatever fits no layout is
illegal: the all-zero halfword, shifts by 32 or more, and the loads and stores of floating point.
"""

from rvhd.isa.compression import Compressed
from rvhd.isa.declaration import BuiltIn, Instruction
from rvhd.isa.registers import SP
from rvhd.isa.rv32i import (
    add,
    addi,
    and_,
    andi,
    beq,
    bne,
    ebreak,
    jal,
    jalr,
    lui,
    lw,
    or_,
    slli,
    srai,
    srli,
    sub,
    sw,
    xor,
)

RV32C = BuiltIn(
    "C",
    "Compressed instructions. Each takes two bytes, and does what the base instruction that it "
    "expands to does. With them, any instruction may start at any even address.",
)

JUMP_BITS = "offset[11|4|9:8|10|6|7|3:1|5]"
BRANCH_BITS = "offset[8|4:3] rs1' offset[7:6|2:1|5]"


def _declare(written: str, bits: str, base: Instruction, expansion: str, **never: int) -> None:
    """The keywords are values that those operands never have."""
    RV32C.compressed.append(Compressed(written, bits, base, expansion, never))


_declare("c.addi4spn rd, sp, uimm", "000 uimm[5:4|9:6|2|3] rd' 00", addi, "rd, sp, uimm", uimm=0)
_declare("c.lw rd, uimm(rs1)", "010 uimm[5:3] rs1' uimm[2|6] rd' 00", lw, "rd, uimm(rs1)")
_declare("c.sw rs2, uimm(rs1)", "110 uimm[5:3] rs1' uimm[2|6] rs2' 00", sw, "rs2, uimm(rs1)")

_declare("c.addi rd, imm", "000 imm[5] rd imm[4:0] 01", addi, "rd, rd, imm")
_declare("c.jal offset", f"001 {JUMP_BITS} 01", jal, "ra, offset")
_declare("c.li rd, imm", "010 imm[5] rd imm[4:0] 01", addi, "rd, zero, imm")
_declare("c.addi16sp sp, imm", "011 imm[9] 00010 imm[4|6|8:7|5] 01", addi, "sp, sp, imm", imm=0)
_declare("c.lui rd, imm", "011 imm[5] rd imm[4:0] 01", lui, "rd, imm", imm=0, rd=SP)
_declare("c.srli rd, uimm", "100 0 00 rd' uimm[4:0] 01", srli, "rd, rd, uimm", uimm=0)
_declare("c.srli64 rd", "100 0 00 rd' 00000 01", srli, "rd, rd, 0")
_declare("c.srai rd, uimm", "100 0 01 rd' uimm[4:0] 01", srai, "rd, rd, uimm", uimm=0)
_declare("c.srai64 rd", "100 0 01 rd' 00000 01", srai, "rd, rd, 0")
_declare("c.andi rd, imm", "100 imm[5] 10 rd' imm[4:0] 01", andi, "rd, rd, imm")
_declare("c.sub rd, rs2", "100 0 11 rd' 00 rs2' 01", sub, "rd, rd, rs2")
_declare("c.xor rd, rs2", "100 0 11 rd' 01 rs2' 01", xor, "rd, rd, rs2")
_declare("c.or rd, rs2", "100 0 11 rd' 10 rs2' 01", or_, "rd, rd, rs2")
_declare("c.and rd, rs2", "100 0 11 rd' 11 rs2' 01", and_, "rd, rd, rs2")
_declare("c.j offset", f"101 {JUMP_BITS} 01", jal, "zero, offset")
_declare("c.beqz rs1, offset", f"110 {BRANCH_BITS} 01", beq, "rs1, zero, offset")
_declare("c.bnez rs1, offset", f"111 {BRANCH_BITS} 01", bne, "rs1, zero, offset")

_declare("c.slli rd, uimm", "000 0 rd uimm[4:0] 10", slli, "rd, rd, uimm", uimm=0)
_declare("c.slli64 rd", "000 0 rd 00000 10", slli, "rd, rd, 0")
_declare("c.lwsp rd, uimm(sp)", "010 uimm[5] rd uimm[4:2|7:6] 10", lw, "rd, uimm(sp)", rd=0)
_declare("c.jr rs1", "100 0 rs1 00000 10", jalr, "zero, 0(rs1)", rs1=0)
_declare("c.mv rd, rs2", "100 0 rd rs2 10", add, "rd, zero, rs2", rs2=0)
_declare("c.ebreak", "100 1 00000 00000 10", ebreak, "")
_declare("c.jalr rs1", "100 1 rs1 00000 10", jalr, "ra, 0(rs1)", rs1=0)
_declare("c.add rd, rs2", "100 1 rd rs2 10", add, "rd, rd, rs2", rs2=0)
_declare("c.swsp rs2, uimm(sp)", "110 uimm[5:2|7:6] rs2 10", sw, "rs2, uimm(sp)")
