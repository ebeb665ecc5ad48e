"""The ports of a core: the one table behind its signals, its Verilog header and its harnesses."""

from typing import Literal, NamedTuple

#: What `host_address` names. Below `HOST_REGISTERS` it is a CSR's number. Each private register
#: of an extension takes two words, in the order of `InstructionSet.states`.
HOST_REGISTERS = 0x1000
HOST_PC = 0x1020
HOST_STATES = 0x1040


class Port(NamedTuple):
    name: str
    direction: Literal["input", "output"]
    width: int
    meaning: str


CLOCKING = (
    Port("clk", "input", 1, "everything happens on the rising edge"),
    Port("rst", "input", 1, "synchronous reset; the core wakes halted"),
)

HOST = (
    Port("running", "output", 1, "this cycle is the program's, and counts"),
    Port("halted", "output", 1, "stopped and drained: the host may read, write and resume"),
    Port("trapped", "output", 1, "what halted it was a trap with mtvec zero, not a host call"),
    Port("host_address", "input", 13, "CSR number, 0x1000 + register, 0x1020 pc, 0x1040 + state"),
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

#: One for each thing that an instruction is about to touch, asked before it writes anything.
SCALAR_PROBE = "data"
VECTOR_PROBES = ("vector_a", "vector_b", "vector_out")


def _probe(name: str) -> tuple[Port, ...]:
    return (
        Port(f"{name}_probe", "output", 1, "ask whether a run of 4 KiB pages exists"),
        Port(f"{name}_first_page", "output", 20, ""),
        Port(f"{name}_last_page", "output", 20, ""),
        Port(f"{name}_absent", "input", 1, "same cycle: one of those pages does not"),
    )


DATA = (
    Port("data_read", "output", 1, "read a word"),
    Port("data_address", "output", 32, "a multiple of 4"),
    Port("data_read_data", "input", 32, ""),
    Port("data_write_mask", "output", 4, "the bytes to write at this clock edge"),
    Port("data_write_data", "output", 32, ""),
    *_probe(SCALAR_PROBE),
)


def vector_ports(lanes: int) -> tuple[Port, ...]:
    line = f"a multiple of {lanes // 8}"
    ports: list[Port] = []
    for name in VECTOR_PROBES[:2]:
        ports += [
            Port(f"{name}_read", "output", 1, "read a line of a source vector"),
            Port(f"{name}_address", "output", 32, line),
            Port(f"{name}_read_data", "input", lanes, ""),
            *_probe(name),
        ]
    return (
        *ports,
        Port("vector_out_address", "output", 32, line),
        Port("vector_out_write_mask", "output", lanes // 8, "the bytes to write at this edge"),
        Port("vector_out_write_data", "output", lanes, ""),
        *_probe("vector_out"),
    )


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
    Port("rvfi_mem_addr", "output", 32, "of a load or store; masks and data start at this byte"),
    Port("rvfi_mem_rmask", "output", 4, ""),
    Port("rvfi_mem_rdata", "output", 32, ""),
    Port("rvfi_mem_wmask", "output", 4, ""),
    Port("rvfi_mem_wdata", "output", 32, ""),
)
