"""Tells an access to a well-known device that the system lacks from an access to memory.

Another toolchain's program may use any address as RAM. So the first access near a device decides:
one that goes straight to a register is meant for the device, while a heap or a stack that grows
into the area comes from next door, or touches it elsewhere first.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from rvhd.dialects import RARS, MemoryMap
from rvhd.flow import Code, values
from rvhd.program import Program
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.memory import Memory
from rvhd.system import devices, uart
from rvhd.system.devices import CONSOLE, TITLES, Device

_ON_VIRT = "--system virt has it"
_NOT_MODELLED = "rvhd does not model it"
UART_REGISTERS = devices.VIRT_UART.span[: uart.REGISTER_COUNT]
LINE_STATUS = UART_REGISTERS[uart.LSR]
HIDDEN_UART = (
    "which is the UART of QEMU's virt board, but also the start of this program's code; link it "
    "at 0x80000000, where --system virt has its memory"
)
#: A loop that polls is no longer than so many instructions.
_POLLING_LOOP = 12


class KnownDevice(NamedTuple):
    title: str
    span: range
    registers: Container[int]
    advice: str


def _of_virt(device: Device, registers: Container[int]) -> KnownDevice:
    return KnownDevice(
        f"the {TITLES[device.kind]} of QEMU's virt board", device.span, registers, _ON_VIRT
    )


def _unmodelled(title: str, address: int, size: int = PAGE_SIZE) -> KnownDevice:
    return KnownDevice(title, range(address, address + size), range(size), _NOT_MODELLED)


_CONSOLE = Device(CONSOLE, RARS.memory.console or 0)
_FINISHER = _of_virt(devices.VIRT_FINISHER, [0])
_ANYWHERE = (
    _FINISHER,
    _of_virt(devices.VIRT_TIMER, devices.TIMER_WORDS),
    _of_virt(devices.VIRT_UART, range(uart.REGISTER_COUNT)),
    KnownDevice(f"the {TITLES[CONSOLE]}", _CONSOLE.span, range(16), "--dialect rars has it"),
)
#: Other programs have their heaps and their data at these addresses.
_ONLY_ON_VIRT = (
    _unmodelled("the real-time clock of QEMU's virt board", 0x00101000),
    _unmodelled("the interrupt controller (PLIC) of QEMU's virt board", 0x0C000000, 0x600000),
    _unmodelled("a virtio device of QEMU's virt board", 0x10001000, 0x8000),
    _unmodelled("the firmware interface of QEMU's virt board", 0x10100000),
)


def known_devices(program: Program, memory: MemoryMap) -> list[KnownDevice]:
    """The well-known devices at addresses where the program's dialect has no memory."""
    known = (*_ANYWHERE, *_ONLY_ON_VIRT) if devices.is_linked_for_virt(program) else _ANYWHERE
    return [each for each in known if not any(each.span.start in area for area in memory.ram)]


def is_meant_for(known: KnownDevice, memory: Memory, address: int, stored: int | None) -> bool:
    if address - known.span.start not in known.registers or memory.is_declared(address):
        return False
    if known is _FINISHER:  # any heap of a megabyte covers it
        return (stored or 0) & 0xFFFF in (devices.FINISH_PASS, devices.FINISH_FAIL)
    if known in _ONLY_ON_VIRT or not memory.contains(address):
        return True
    return not any(known.span.start - 1 in area for area in memory.touched)


def hides_uart(program: Program) -> bool:
    """picolibc's default script puts the entry point there."""
    return program.foreign and program.entry == UART_REGISTERS.start


def polls_uart(code: Code, pc: int, registers: Sequence[int]) -> bool:
    """Whether a short loop from pc, with its backward branches taken, loads the line status."""
    known = dict(enumerate(map(values.ZERO.plus, registers)))
    for _ in range(_POLLING_LOOP):
        if (decoded := code.at(pc)) is None:
            return False
        if values.address_of(known, decoded) == values.ZERO.plus(LINE_STATUS):
            return True
        target = values.target_of(known, decoded, pc)
        known = values.after(known, decoded, pc)
        pc = target if target is not None and target < pc else pc + decoded.size
    return False
