"""The control and status registers of a machine-mode core, and trap causes."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, NamedTuple

from rvhd.isa.words import WORD

#: The top bit of `mcause`.
IS_INTERRUPT = 1 << 31


class Cause(IntEnum):
    """Values of `mcause`."""

    MISALIGNED_FETCH = 0
    FETCH_FAULT = 1
    ILLEGAL_INSTRUCTION = 2
    BREAKPOINT = 3
    MISALIGNED_LOAD = 4
    LOAD_FAULT = 5
    MISALIGNED_STORE = 6
    STORE_FAULT = 7
    USER_ECALL = 8
    ECALL = 11


class Interrupt(IntEnum):
    """The other values of `mcause`, the most urgent first."""

    SOFTWARE = 0x80000003
    TIMER = 0x80000007

    @property
    def number(self) -> int:
        return self & ~IS_INTERRUPT

    @property
    def bit(self) -> int:
        """Its bit in `mie` and `mip`."""
        return 1 << self.number


def cause_text(mcause: int) -> str:
    if mcause & IS_INTERRUPT:
        return f"{Interrupt(mcause).name.lower()} interrupt"
    return Cause(mcause).name.lower().replace("_", " ")


class Csr(NamedTuple):
    """A write changes only the `writable` bits. Numbers from 0xC00 up refuse writes.

    A counter CSR shows the low or (from bit `shift`) the high half of a 64-bit counter. The
    instruction after a write to it reads exactly what was written.
    """

    name: str
    number: int
    writable: int = 0
    reset: int = 0
    counter: Literal["cycle", "instret", "time"] | None = None
    shift: int = 0


MSTATUS_MIE = 1 << 3
MSTATUS_MPIE = 1 << 7
MSTATUS_MPP = 3 << 11
MSTATUS_MPRV = 1 << 17
MTVEC_VECTORED = 1
#: The bit of `mcountinhibit` that stops each counter.
INHIBITED_BY = {"cycle": 1 << 0, "instret": 1 << 2}
#: The bits of a CSR's number that are zero if user mode may access it.
CSR_PRIVILEGE = 0x300
#: It can be set, as start-up code often does, though no device raises that interrupt.
_MIE_EXTERNAL = 1 << 11
_MISA_32_BITS = 1 << 30


def misa_bits(letters: Iterable[str]) -> int:
    return sum(1 << (ord(letter) - ord("a")) for letter in letters)


CSRS = {
    csr.name: csr
    for csr in (
        Csr("mstatus", 0x300, MSTATUS_MIE | MSTATUS_MPIE, MSTATUS_MPP),
        Csr("misa", 0x301, reset=_MISA_32_BITS | misa_bits("imx")),  # see `march.misa_of`
        Csr("mtvec", 0x305, WORD & ~3),
        Csr("mscratch", 0x340, WORD),
        Csr("mepc", 0x341, WORD & ~3),  # compressed instructions make bit 1 writable too
        Csr("mcause", 0x342, WORD),
        Csr("mtval", 0x343, WORD),
        Csr("mcycle", 0xB00, WORD, counter="cycle"),
        Csr("minstret", 0xB02, WORD, counter="instret"),
        Csr("mcycleh", 0xB80, WORD, counter="cycle", shift=32),
        Csr("minstreth", 0xB82, WORD, counter="instret", shift=32),
        Csr("cycle", 0xC00, counter="cycle"),
        Csr("time", 0xC01, counter="cycle"),
        Csr("instret", 0xC02, counter="instret"),
        Csr("cycleh", 0xC80, counter="cycle", shift=32),
        Csr("timeh", 0xC81, counter="cycle", shift=32),
        Csr("instreth", 0xC82, counter="instret", shift=32),
        # The rest read as zero: the features that they control are absent.
        Csr("mie", 0x304),
        Csr("mstatush", 0x310),
        Csr("mcountinhibit", 0x320),
        Csr("mip", 0x344),
        Csr("tselect", 0x7A0),
        Csr("tdata1", 0x7A1),
        Csr("tdata2", 0x7A2),
        Csr("tdata3", 0x7A3),
        Csr("mvendorid", 0xF11),
        Csr("marchid", 0xF12),
        Csr("mimpid", 0xF13),
        Csr("mhartid", 0xF14),
        Csr("mconfigptr", 0xF15),
        *(Csr(f"pmpcfg{n}", 0x3A0 + n) for n in range(16)),
        *(Csr(f"pmpaddr{n}", 0x3B0 + n) for n in range(64)),
        *(Csr(f"mhpmevent{n}", 0x320 + n) for n in range(3, 32)),
        *(Csr(f"mhpmcounter{n}", 0xB00 + n) for n in range(3, 32)),
        *(Csr(f"mhpmcounter{n}h", 0xB80 + n) for n in range(3, 32)),
    )
}
#: What differs in a core with interrupts. Its timer drives `mip` and `time`.
INTERRUPT_CSRS = {
    csr.name: csr
    for csr in (
        Csr("mie", 0x304, Interrupt.SOFTWARE.bit | Interrupt.TIMER.bit | _MIE_EXTERNAL),
        Csr("mtvec", 0x305, WORD & ~3 | MTVEC_VECTORED),
        Csr("time", 0xC01, counter="time"),
        Csr("timeh", 0xC81, counter="time", shift=32),
    )
}
