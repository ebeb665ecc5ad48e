"""The ports of a core: the one table behind its signals, its Verilog header and its harnesses."""

from typing import Literal, NamedTuple

from rvhd.isa.words import WORD
from rvhd.program import SCRATCH

#: What `host_address` names. Below `HOST_REGISTERS` it is a CSR's number. Each private register
#: of an extension takes two words, in the order of `InstructionSet.states`.
HOST_REGISTERS = 0x1000
HOST_PC = 0x1020
HOST_BURST = 0x1021
#: With caches: an address whose line is to be brought in, and a command that empties one.
HOST_FILL_FETCH = 0x1022
HOST_FILL_DATA = 0x1023
HOST_EMPTY_DATA = 0x1024
#: Five words each, on a system that has the device.
HOST_TIMER = 0x1030
HOST_UART = 0x1038
HOST_STATES = 0x1040


def halves(value: int) -> tuple[int, int]:
    """The low and the high word of a 64-bit value, as the host port takes it."""
    return value & WORD, value >> 32 & WORD


class Port(NamedTuple):
    name: str
    direction: Literal["input", "output"]
    width: int
    meaning: str

    @property
    def words(self) -> int:
        """The 32-bit words that it takes in a harness's log."""
        return (self.width + 31) // 32


CLOCKING = (
    Port("clk", "input", 1, "everything happens on the rising edge"),
    Port("rst", "input", 1, "synchronous reset; the core wakes halted"),
)

HOST = (
    Port("running", "output", 1, "this cycle is the program's, and counts"),
    Port("halted", "output", 1, "stopped and drained: the host may read, write and resume"),
    Port("trapped", "output", 1, "what halted it was a trap with mtvec zero, not a host call"),
    Port("host_address", "input", 13, "a CSR; from 0x1000: 32 registers, pc, burst; 0x1040: state"),
    Port("host_write", "input", 1, "write host_write_data there; only while halted"),
    Port("host_write_data", "input", 32, ""),
    Port("host_read_data", "output", 32, "while halted, the integer register named"),
    Port("host_resume", "input", 1, "run from pc"),
    Port("ebreak", "output", 1, "an ebreak is executing"),
    Port("ebreak_address", "output", 32, ""),
    Port("ebreak_is_call", "input", 1, "same cycle: it stands in a semihosting sequence"),
)

FETCH = (
    Port("fetch_read", "output", 1, "read an instruction"),
    Port("fetch_address", "output", 32, ""),
    Port("fetch_data", "input", 32, ""),
    Port("fetch_absent", "input", 1, "with fetch_data: there is no memory at that address"),
)

FETCH_WAITS = (Port("fetch_wait_states", "input", 8, "same cycle: those of fetch_address"),)
DATA_WAITS = (
    Port("data_map_address", "output", 32, "of the word or line that is to be accessed next"),
    Port("data_wait_states", "input", 8, "same cycle: those of main memory or flash there"),
    Port("data_map_off_chip", "input", 1, "same cycle: it lies off chip"),
)

#: One for each thing that an instruction is about to touch, asked before it writes anything.
SCALAR_PROBE = "data"
VECTOR_PROBES = ("vector_a", "vector_b", "vector_out")


def _probe(name: str) -> tuple[Port, ...]:
    return (
        Port(f"{name}_probe", "output", 1, "ask whether a run of 4 KiB pages exists"),
        Port(f"{name}_first_page", "output", 20, ""),
        Port(f"{name}_last_page", "output", 20, ""),
        Port(f"{name}_absent", "input", 1, "same cycle: one of those pages does not"),
        Port(f"{name}_off_chip", "input", 1, "same cycle: one of them lies off chip"),
    )


#: The data memories, and the address at which each one's port starts counting.
BASES = {"data": 0, "scratch0": SCRATCH[0].start, "scratch1": SCRATCH[1].start, "off_chip": 0}
MEMORIES = tuple(BASES)
SCRATCH_BITS = len(SCRATCH[0]).bit_length() - 1


def memory_port(name: str, width: int, address_bits: int) -> tuple[Port, ...]:
    """A single port: in one cycle it reads or writes, never both."""
    return (
        Port(f"{name}_address", "output", address_bits, f"of a word in a line of {width} bits"),
        Port(f"{name}_read", "output", width // 32, "the words of that line to read"),
        Port(f"{name}_read_data", "input", width, ""),
        Port(f"{name}_write_mask", "output", width // 8, "its bytes to write at this clock edge"),
    )


def data_ports(width: int, probes: tuple[str, ...]) -> tuple[Port, ...]:
    ports = [port for name in probes for port in _probe(name)]
    for name, base in BASES.items():
        ports += memory_port(name, width, SCRATCH_BITS if base else 32)
    return (
        *ports,
        Port("write_data", "output", width, "for whichever memory is written"),
        Port("streaming", "output", 1, "accesses move whole lines, and not single words"),
        Port("off_chip_continues", "output", 1, "this access goes on with the last one's burst"),
        Port("off_chip_ready", "input", 1, "same cycle: the access is done; until then it is held"),
    )


DEVICES = {
    "finisher": (
        Port("finished", "output", 1, "the program has written to the test finisher"),
        Port("exit_status", "output", 16, "with finished"),
    ),
    "timer": (Port("sleeping", "output", 1, "only mcycle and the devices need this clock edge"),),
    "uart": (
        Port("uart_tx", "output", 1, "8N1; a bit lasts 16 cycles times the divisor"),
        Port("uart_rx", "input", 1, "likewise; may be asynchronous"),
    ),
}

RETIREMENT = (
    Port("issue", "output", 1, "an instruction is in its first cycle of execution"),
    Port("rvfi_valid", "output", 1, "an instruction retires or traps; the rest describe it"),
    Port("rvfi_order", "output", 64, "how many came before it"),
    Port("rvfi_insn", "output", 32, ""),
    Port("rvfi_trap", "output", 1, ""),
    Port("rvfi_cause", "output", 4, "with rvfi_trap: mcause"),
    Port("rvfi_tval", "output", 32, "with rvfi_trap: mtval"),
    Port("rvfi_halt", "output", 1, "the core halts after it"),
    Port("rvfi_pc_rdata", "output", 32, "its address"),
    Port("rvfi_pc_wdata", "output", 32, "the next instruction's address"),
    Port("rvfi_rs1_addr", "output", 5, "zero, as is the value, for an operand that it lacks"),
    Port("rvfi_rs1_rdata", "output", 32, ""),
    Port("rvfi_rs2_addr", "output", 5, ""),
    Port("rvfi_rs2_rdata", "output", 32, ""),
    Port("rvfi_rd_addr", "output", 5, ""),
    Port("rvfi_rd_wdata", "output", 32, ""),
    Port(
        "rvfi_rd2_addr", "output", 5, "a user's second result; if both go to one register, only it"
    ),
    Port("rvfi_rd2_wdata", "output", 32, ""),
    Port("rvfi_mem_addr", "output", 32, "of a load or store; masks and data start at this byte"),
    Port("rvfi_mem_rmask", "output", 4, ""),
    Port("rvfi_mem_rdata", "output", 32, ""),
    Port("rvfi_mem_wmask", "output", 4, ""),
    Port("rvfi_mem_wdata", "output", 32, ""),
)
