"""A simulated machine's state, in the form in which a core's host port and memory take it."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from rvhd.errors import RvhdError
from rvhd.isa.csrs import CSRS
from rvhd.isa.sizes import size_of, straddles
from rvhd.rtl_model.design import Design
from rvhd.rtl_model.modules.uart import STATE_WORDS
from rvhd.rtl_model.ports import (
    HOST_BURST,
    HOST_EMPTY_DATA,
    HOST_FILL_DATA,
    HOST_FILL_FETCH,
    HOST_PC,
    HOST_REGISTERS,
    HOST_STATES,
    HOST_TIMER,
    HOST_UART,
    halves,
)
from rvhd.simulator import Machine
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.system import uart
from rvhd.system.devices import CONSOLE, TITLES


def register_writes(registers: Mapping[int, int]) -> list[tuple[int, int]]:
    return [(HOST_REGISTERS + number, value) for number, value in registers.items() if number]


def fill_cycles(machine: Machine, design: Design) -> int:
    """The cycles that a core takes from resuming at pc to reach the machine's present cycle.

    The core reads words again that the machine may have fetched already, and waits for them.
    """
    pc, word = machine.pc, machine.memory.word_at(machine.pc)
    repeated = upcoming_wait(machine, is_target=True) - upcoming_wait(machine)
    return design.core_class.FILL_CYCLES + int(straddles(pc, size_of(word))) + repeated


def upcoming_wait(machine: Machine, is_target: bool = False) -> int:
    """The cycles for which the instruction at pc has yet to wait for its words."""
    if not machine.waits:
        return 0
    size = size_of(machine.memory.word_at(machine.pc), machine.isa.alignment)
    return machine.waits.upcoming_wait(machine.pc, size, is_target)


def cache_writes(machine: Machine, side: str) -> list[tuple[int, int]]:
    """The writes that fill a core's empty cache with the machine's cached lines, oldest first."""
    state = machine.waits.caches.get(side) if machine.waits else None
    command = HOST_FILL_DATA if side == "data" else HOST_FILL_FETCH
    return [(command, address) for address in state.addresses()] if state else []


def refreshing_writes(
    machine: Machine, changed: Iterable[tuple[int, bytes]]
) -> list[tuple[int, int]]:
    """The writes that refill the data cache, if the host has changed memory that it holds."""
    state = machine.waits.caches.get("data") if machine.waits else None
    if not (state and any(state.holds_any(address, len(data)) for address, data in changed)):
        return []
    return [(HOST_EMPTY_DATA, 0), *cache_writes(machine, "data"), (HOST_BURST, machine.burst)]


def state_writes(machine: Machine, design: Design) -> list[tuple[int, int]]:
    """The host-port addresses and values that bring a core from reset to the machine's state."""
    csrs = {name: machine.csrs[name] for name, csr in CSRS.items() if csr.writable}
    # The counter also runs while the pipeline fills.
    cycle = (csrs["mcycleh"] << 32 | csrs["mcycle"]) - fill_cycles(machine, design)
    csrs["mcycle"], csrs["mcycleh"] = halves(cycle)
    writes = [(CSRS[n].number, value) for n, value in csrs.items() if value != CSRS[n].reset]
    for index, state in enumerate(design.isa.states):
        words = enumerate(halves(machine.state[state.name]), HOST_STATES + 2 * index)
        writes += [(address, value) for address, value in words if value]
    kinds = {device.kind for device in design.devices}
    if "timer" in kinds:
        writes.append((CSRS["mie"].number, machine.csrs["mie"]))
        writes += enumerate(_timer_words(machine), HOST_TIMER)
    if "uart" in kinds:
        writes += [*enumerate(_uart_words(machine), HOST_UART), received_write(machine)]
    fills = [*cache_writes(machine, "fetch"), *cache_writes(machine, "data")]
    writes += fills
    if machine.burst or fills:
        writes.append((HOST_BURST, machine.burst))
    registers = register_writes(dict(enumerate(machine.registers.values)))
    return [*writes, *registers, (HOST_PC, machine.pc)]


def received_write(machine: Machine) -> tuple[int, int]:
    """Input reaches the UART's receiver through the host port, as the last word of its state."""
    model = machine.bus.uart
    return HOST_UART + STATE_WORDS - 1, model.is_ready << 8 | model.received


def _timer_words(machine: Machine) -> list[int]:
    timer = machine.bus.timer
    mtime = timer.mtime(machine.cycles + upcoming_wait(machine))
    return [timer.msip, *halves(timer.mtimecmp), *halves(mtime)]


def _uart_words(machine: Machine) -> list[int]:
    model = machine.bus.uart
    settings = position = 0
    for number, mask in uart.WRITABLE.items():
        settings |= model.settings[number] << position
        position += mask.bit_length()
    cycles_left = max(model.idle_from - machine.cycles - upcoming_wait(machine), 0)
    bits_left = -(-cycles_left // model.bit_cycles)
    frame = (-1 << 9 | model.sent << 1) >> uart.FRAME_BITS - bits_left & 0x1FF
    return [settings, model.divisor, bits_left << 9 | frame, (cycles_left - 1) % model.bit_cycles]


def refuse_other_devices(machine: Machine, design: Design) -> None:
    if missing := machine.bus.used - set(design.devices):
        device = min(missing)
        lack = "no RTL has" if device.kind == CONSOLE else "this RTL lacks; give --system virt"
        raise RvhdError(
            f"the program has used the {TITLES[device.kind]} at {device.address:#010x}, "
            f"which {lack}"
        )


def memory_pages(machine: Machine) -> Iterator[tuple[int, memoryview]]:
    """Every page that is not all zeros, by address."""
    for area in machine.memory.touched:
        contents = machine.memory.raw[area.start : area.stop]
        pages = np.frombuffer(contents, np.uint64).reshape(-1, PAGE_SIZE // 8)
        for offset in (np.flatnonzero(pages.any(axis=1)) * PAGE_SIZE).tolist():
            yield area.start + offset, contents[offset : offset + PAGE_SIZE]
