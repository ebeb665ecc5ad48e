"""A simulated machine's state, in the form in which a core's host port and memory take it."""

from collections.abc import Iterator, Mapping

import numpy as np

from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import size_of, straddles
from rvhd.isa.words import WORD
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.ports import HOST_BURST, HOST_PC, HOST_REGISTERS, HOST_STATES
from rvhd.simulator import Machine
from rvhd.simulator.layout import PAGE_SIZE


def register_writes(registers: Mapping[int, int]) -> list[tuple[int, int]]:
    return [(HOST_REGISTERS + number, value) for number, value in registers.items() if number]


def fill_cycles(machine: Machine, design: Design) -> int:
    """From resuming at the machine's pc until the instruction there starts."""
    pc, word = machine.pc, machine.memory.word_at(machine.pc)
    return design.core_class.FILL_CYCLES + int(straddles(pc, size_of(word)))


def state_writes(machine: Machine, design: Design) -> list[tuple[int, int]]:
    """The host-port addresses and values that bring a core from reset to the machine's state."""
    csrs = {name: machine.csrs[name] for name, csr in CSRS.items() if csr.writable}
    # The counter also runs while the pipeline fills.
    cycle = (csrs["mcycleh"] << 32 | csrs["mcycle"]) - fill_cycles(machine, design)
    csrs["mcycle"], csrs["mcycleh"] = cycle & WORD, cycle >> 32 & WORD
    writes = [(CSRS[n].number, value) for n, value in csrs.items() if value != CSRS[n].reset]
    for index, state in enumerate(design.isa.states):
        halves = (machine.state[state.name] >> shift & WORD for shift in (0, 32))
        writes += [(HOST_STATES + 2 * index + h, value) for h, value in enumerate(halves) if value]
    if machine.burst:
        writes.append((HOST_BURST, machine.burst))
    registers = register_writes(dict(enumerate(machine.registers.values)))
    return [*writes, *registers, (HOST_PC, machine.pc)]


def memory_pages(machine: Machine) -> Iterator[tuple[int, memoryview]]:
    """Every page that is not all zeros, by address."""
    for area in machine.memory.touched:
        contents = machine.memory.raw[area.start : area.stop]
        pages = np.frombuffer(contents, np.uint64).reshape(-1, PAGE_SIZE // 8)
        for offset in (np.flatnonzero(pages.any(axis=1)) * PAGE_SIZE).tolist():
            yield area.start + offset, contents[offset : offset + PAGE_SIZE]
