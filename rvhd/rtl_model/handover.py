"""A simulated machine's state, in the form in which a core's host port and memory take it."""

from collections.abc import Iterator, Mapping

import numpy as np

from rvhd.errors import RvhdError
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import size_of, straddles
from rvhd.isa.words import WORD
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.modules.uart import STATE_WORDS
from rvhd.rtl_model.ports import (
    HOST_BURST,
    HOST_PC,
    HOST_REGISTERS,
    HOST_STATES,
    HOST_TIMER,
    HOST_UART,
)
from rvhd.simulator import Machine
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.system import uart
from rvhd.system.devices import TITLES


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
    kinds = {device.kind for device in design.devices}
    if "timer" in kinds:
        writes.append((CSRS["mie"].number, machine.csrs["mie"]))
        writes += enumerate(_timer_words(machine), HOST_TIMER)
    if "uart" in kinds:
        writes += [*enumerate(_uart_words(machine), HOST_UART), received_write(machine)]
    if machine.burst:
        writes.append((HOST_BURST, machine.burst))
    registers = register_writes(dict(enumerate(machine.registers.values)))
    return [*writes, *registers, (HOST_PC, machine.pc)]


def received_write(machine: Machine) -> tuple[int, int]:
    """Input reaches the UART's receiver through the host port, as the last word of its state."""
    model = machine.bus.uart
    return HOST_UART + STATE_WORDS - 1, model.is_ready << 8 | model.received


def _timer_words(machine: Machine) -> list[int]:
    timer = machine.bus.timer
    mtime = timer.mtime(machine.cycles)
    return [timer.msip, timer.mtimecmp & WORD, timer.mtimecmp >> 32, mtime & WORD, mtime >> 32]


def _uart_words(machine: Machine) -> list[int]:
    model, settings, position = machine.bus.uart, 0, 0
    for number, mask in uart.WRITABLE.items():
        settings |= model.settings[number] << position
        position += mask.bit_length()
    cycles_left = max(model.idle_from - machine.cycles, 0)
    bits_left = -(-cycles_left // model.bit_cycles)
    frame = (-1 << 9 | model.sent << 1) >> uart.FRAME_BITS - bits_left & 0x1FF
    return [settings, model.divisor, bits_left << 9 | frame, (cycles_left - 1) % model.bit_cycles]


def refuse_other_devices(machine: Machine, design: Design) -> None:
    for device in sorted(machine.bus.used - set(design.devices)):
        raise RvhdError(
            f"the program has used the {TITLES[device.kind]} at {device.address:#010x}, which "
            "this RTL lacks; give --system virt"
        )


def memory_pages(machine: Machine) -> Iterator[tuple[int, memoryview]]:
    """Every page that is not all zeros, by address."""
    for area in machine.memory.touched:
        contents = machine.memory.raw[area.start : area.stop]
        pages = np.frombuffer(contents, np.uint64).reshape(-1, PAGE_SIZE // 8)
        for offset in (np.flatnonzero(pages.any(axis=1)) * PAGE_SIZE).tolist():
            yield area.start + offset, contents[offset : offset + PAGE_SIZE]
