"""The base integer instructions."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import (
    AUIPC,
    BRANCH,
    JAL,
    JALR,
    LOAD,
    LUI,
    MISC_MEM,
    OP,
    OP_IMM,
    STORE,
    SYSTEM,
    encoding,
)

RV32I = BuiltIn(
    "RV32I",
    "These are the base integer instructions. A misaligned load or store is carried out. Without "
    "the C extension, a taken jump to an address that is not a multiple of four traps.",
)


@RV32I.instruction("lui rd, imm20", encoding(LUI))
def lui(x: Hart) -> None:
    """Load an upper immediate."""
    x.rd = x.imm << 12


@RV32I.instruction("auipc rd, imm20", encoding(AUIPC))
def auipc(x: Hart) -> None:
    """Add an upper immediate to pc."""
    x.rd = x.pc + (x.imm << 12)


@RV32I.instruction("jal rd, far", encoding(JAL), "jump")
def jal(x: Hart) -> None:
    """Jump and link."""
    x.rd = x.next_pc
    x.jump(x.pc + x.imm)


@RV32I.instruction("jalr rd, imm12(rs1)", encoding(JALR), "jump")
def jalr(x: Hart) -> None:
    """Jump through a register and link."""
    x.rd = x.next_pc
    x.jump((x.rs1 + x.imm) & ~1)


@RV32I.instruction("beq rs1, rs2, near", encoding(BRANCH, 0b000), "branch")
def beq(x: Hart) -> None:
    """Branch if equal."""
    x.jump(x.pc + x.imm, when=x.rs1 == x.rs2)


@RV32I.instruction("bne rs1, rs2, near", encoding(BRANCH, 0b001), "branch")
def bne(x: Hart) -> None:
    """Branch if not equal."""
    x.jump(x.pc + x.imm, when=x.rs1 != x.rs2)


@RV32I.instruction("blt rs1, rs2, near", encoding(BRANCH, 0b100), "branch")
def blt(x: Hart) -> None:
    """Branch if less, signed."""
    x.jump(x.pc + x.imm, when=x.rs1.signed < x.rs2.signed)


@RV32I.instruction("bge rs1, rs2, near", encoding(BRANCH, 0b101), "branch")
def bge(x: Hart) -> None:
    """Branch if greater or equal, signed."""
    x.jump(x.pc + x.imm, when=x.rs1.signed >= x.rs2.signed)


@RV32I.instruction("bltu rs1, rs2, near", encoding(BRANCH, 0b110), "branch")
def bltu(x: Hart) -> None:
    """Branch if less, unsigned."""
    x.jump(x.pc + x.imm, when=x.rs1 < x.rs2)


@RV32I.instruction("bgeu rs1, rs2, near", encoding(BRANCH, 0b111), "branch")
def bgeu(x: Hart) -> None:
    """Branch if greater or equal, unsigned."""
    x.jump(x.pc + x.imm, when=x.rs1 >= x.rs2)


@RV32I.instruction("lb rd, imm12(rs1)", encoding(LOAD, 0b000), "load")
def lb(x: Hart) -> None:
    """Load a signed byte."""
    x.rd = x.load(x.rs1 + x.imm, 8).sext(32)


@RV32I.instruction("lh rd, imm12(rs1)", encoding(LOAD, 0b001), "load")
def lh(x: Hart) -> None:
    """Load a signed halfword."""
    x.rd = x.load(x.rs1 + x.imm, 16).sext(32)


@RV32I.instruction("lw rd, imm12(rs1)", encoding(LOAD, 0b010), "load")
def lw(x: Hart) -> None:
    """Load a word."""
    x.rd = x.load(x.rs1 + x.imm, 32)


@RV32I.instruction("lbu rd, imm12(rs1)", encoding(LOAD, 0b100), "load")
def lbu(x: Hart) -> None:
    """Load an unsigned byte."""
    x.rd = x.load(x.rs1 + x.imm, 8).zext(32)


@RV32I.instruction("lhu rd, imm12(rs1)", encoding(LOAD, 0b101), "load")
def lhu(x: Hart) -> None:
    """Load an unsigned halfword."""
    x.rd = x.load(x.rs1 + x.imm, 16).zext(32)


@RV32I.instruction("sb rs2, offset12(rs1)", encoding(STORE, 0b000), "store")
def sb(x: Hart) -> None:
    """Store a byte."""
    x.store(x.rs1 + x.imm, x.rs2[:8])


@RV32I.instruction("sh rs2, offset12(rs1)", encoding(STORE, 0b001), "store")
def sh(x: Hart) -> None:
    """Store a halfword."""
    x.store(x.rs1 + x.imm, x.rs2[:16])


@RV32I.instruction("sw rs2, offset12(rs1)", encoding(STORE, 0b010), "store")
def sw(x: Hart) -> None:
    """Store a word."""
    x.store(x.rs1 + x.imm, x.rs2)


@RV32I.instruction("addi rd, rs1, imm12", encoding(OP_IMM, 0b000))
def addi(x: Hart) -> None:
    """Add an immediate."""
    x.rd = x.rs1 + x.imm


@RV32I.instruction("slti rd, rs1, imm12", encoding(OP_IMM, 0b010))
def slti(x: Hart) -> None:
    """Set if less than an immediate, signed."""
    x.rd = (x.rs1.signed < x.imm.signed).zext(32)


@RV32I.instruction("sltiu rd, rs1, imm12", encoding(OP_IMM, 0b011))
def sltiu(x: Hart) -> None:
    """Set if less than a sign-extended immediate, unsigned."""
    x.rd = (x.rs1 < x.imm).zext(32)


@RV32I.instruction("xori rd, rs1, imm12", encoding(OP_IMM, 0b100))
def xori(x: Hart) -> None:
    """Exclusive or with an immediate."""
    x.rd = x.rs1 ^ x.imm


@RV32I.instruction("ori rd, rs1, imm12", encoding(OP_IMM, 0b110))
def ori(x: Hart) -> None:
    """Or with an immediate."""
    x.rd = x.rs1 | x.imm


@RV32I.instruction("andi rd, rs1, imm12", encoding(OP_IMM, 0b111))
def andi(x: Hart) -> None:
    """And with an immediate."""
    x.rd = x.rs1 & x.imm


@RV32I.instruction("slli rd, rs1, shamt", encoding(OP_IMM, 0b001, 0x00))
def slli(x: Hart) -> None:
    """Shift left by an immediate."""
    x.rd = x.rs1 << x.imm[:5]


@RV32I.instruction("srli rd, rs1, shamt", encoding(OP_IMM, 0b101, 0x00))
def srli(x: Hart) -> None:
    """Shift right by an immediate, filling with zeros."""
    x.rd = x.rs1 >> x.imm[:5]


@RV32I.instruction("srai rd, rs1, shamt", encoding(OP_IMM, 0b101, 0x20))
def srai(x: Hart) -> None:
    """Shift right by an immediate, filling with the sign."""
    x.rd = x.rs1.signed >> x.imm[:5]


@RV32I.instruction("add rd, rs1, rs2", encoding(OP, 0b000, 0x00))
def add(x: Hart) -> None:
    """Add."""
    x.rd = x.rs1 + x.rs2


@RV32I.instruction("sub rd, rs1, rs2", encoding(OP, 0b000, 0x20))
def sub(x: Hart) -> None:
    """Subtract."""
    x.rd = x.rs1 - x.rs2


@RV32I.instruction("sll rd, rs1, rs2", encoding(OP, 0b001, 0x00))
def sll(x: Hart) -> None:
    """Shift left."""
    x.rd = x.rs1 << x.rs2[:5]


@RV32I.instruction("slt rd, rs1, rs2", encoding(OP, 0b010, 0x00))
def slt(x: Hart) -> None:
    """Set if less, signed."""
    x.rd = (x.rs1.signed < x.rs2.signed).zext(32)


@RV32I.instruction("sltu rd, rs1, rs2", encoding(OP, 0b011, 0x00))
def sltu(x: Hart) -> None:
    """Set if less, unsigned."""
    x.rd = (x.rs1 < x.rs2).zext(32)


@RV32I.instruction("xor rd, rs1, rs2", encoding(OP, 0b100, 0x00))
def xor(x: Hart) -> None:
    """Exclusive or."""
    x.rd = x.rs1 ^ x.rs2


@RV32I.instruction("srl rd, rs1, rs2", encoding(OP, 0b101, 0x00))
def srl(x: Hart) -> None:
    """Shift right, filling with zeros."""
    x.rd = x.rs1 >> x.rs2[:5]


@RV32I.instruction("sra rd, rs1, rs2", encoding(OP, 0b101, 0x20))
def sra(x: Hart) -> None:
    """Shift right, filling with the sign."""
    x.rd = x.rs1.signed >> x.rs2[:5]


@RV32I.instruction("or rd, rs1, rs2", encoding(OP, 0b110, 0x00))
def or_(x: Hart) -> None:
    """Or."""
    x.rd = x.rs1 | x.rs2


@RV32I.instruction("and rd, rs1, rs2", encoding(OP, 0b111, 0x00))
def and_(x: Hart) -> None:
    """And."""
    x.rd = x.rs1 & x.rs2


@RV32I.instruction("fence pred, succ", encoding(MISC_MEM, 0b000), ignored=0xF00F8F80)
def fence(x: Hart) -> None:
    """Order memory accesses. They are always in order here, so it does nothing."""


@RV32I.instruction("ecall", encoding(SYSTEM, funct12=0x000), "system")
def ecall(x: Hart) -> None:
    """Call the host, or trap once the program has set `mtvec`."""
    x.system("ecall")


@RV32I.instruction("ebreak", encoding(SYSTEM, funct12=0x001), "system")
def ebreak(x: Hart) -> None:
    """Trap as a breakpoint, or call the host inside the semihosting sequence."""
    x.system("ebreak")
