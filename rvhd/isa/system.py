"""CSR access, the instruction fence and the machine-mode instructions."""

from rvhd.isa.behaviour import Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import MISC_MEM, SYSTEM, encoding

ZICSR = BuiltIn(
    "Zicsr",
    "These read and write the control and status registers. Naming an absent CSR, or writing a "
    "read-only one, is an illegal instruction. A counter reads as the total of all earlier "
    "instructions.",
)
ZIFENCEI = BuiltIn(
    "Zifencei", "A program that writes code runs this fence before it runs that code."
)
MACHINE_MODE = BuiltIn("Machine mode", "rvhd's own cores always run in machine mode.")


@ZICSR.instruction("csrrw rd, csr, rs1", encoding(SYSTEM, 0b001), "csr")
def csrrw(x: Hart) -> None:
    """Swap a CSR with a register."""
    x.rd = x.csr
    x.write_csr(x.rs1)


@ZICSR.instruction("csrrs rd, csr, rs1", encoding(SYSTEM, 0b010), "csr")
def csrrs(x: Hart) -> None:
    """Read a CSR and set bits; with x0, only read."""
    x.rd = x.csr
    x.write_csr(x.csr | x.rs1, when=x.field("rs1") != 0)


@ZICSR.instruction("csrrc rd, csr, rs1", encoding(SYSTEM, 0b011), "csr")
def csrrc(x: Hart) -> None:
    """Read a CSR and clear bits; with x0, only read."""
    x.rd = x.csr
    x.write_csr(x.csr & ~x.rs1, when=x.field("rs1") != 0)


@ZICSR.instruction("csrrwi rd, csr, uimm", encoding(SYSTEM, 0b101), "csr")
def csrrwi(x: Hart) -> None:
    """Swap a CSR with an immediate."""
    x.rd = x.csr
    x.write_csr(x.imm)


@ZICSR.instruction("csrrsi rd, csr, uimm", encoding(SYSTEM, 0b110), "csr")
def csrrsi(x: Hart) -> None:
    """Read a CSR and set an immediate's bits; with 0, only read."""
    x.rd = x.csr
    x.write_csr(x.csr | x.imm, when=x.imm != 0)


@ZICSR.instruction("csrrci rd, csr, uimm", encoding(SYSTEM, 0b111), "csr")
def csrrci(x: Hart) -> None:
    """Read a CSR and clear an immediate's bits; with 0, only read."""
    x.rd = x.csr
    x.write_csr(x.csr & ~x.imm, when=x.imm != 0)


@ZIFENCEI.instruction("fence.i", encoding(MISC_MEM, 0b001), "system", ignored=0xFFFF8F80)
def fence_i(x: Hart) -> None:
    """Make earlier stores visible to instruction fetch."""
    x.system("fence.i")


@MACHINE_MODE.instruction("mret", encoding(SYSTEM, funct12=0x302), "system")
def mret(x: Hart) -> None:
    """Return from a trap: go to `mepc`, move MPIE to MIE, and set MPIE."""
    x.system("mret")


@MACHINE_MODE.instruction("wfi", encoding(SYSTEM, funct12=0x105))
def wfi(x: Hart) -> None:
    """Sleep until an enabled interrupt is pending. On a system without a timer, do nothing."""
