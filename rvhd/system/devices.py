"""The devices that a system can have, and those that a program for QEMU's `virt` board expects."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA
from rvhd.isa.csrs import CSRS
from rvhd.isa.encoding import LUI, SYSTEM
from rvhd.program import SCRATCH, Program

#: For each kind of device, the bytes of address space that it takes.
SIZES = {"finisher": 0x1000, "timer": 0x10000, "uart": 0x1000}
#: RARS's keyboard and display come with that dialect. They are not hardware, so no system has them.
CONSOLE = "console"
_CONSOLE_SIZE = 0x1000
#: What messages call each kind.
TITLES = {
    "finisher": "test finisher",
    "timer": "machine timer",
    "uart": "UART",
    CONSOLE: "memory-mapped console of RARS",
}
#: The stack, the scratch memories and what the host allocates lie here.
RESERVED = range(0x70000000, 0x80000000)

#: The timer's registers. The last two have 64 bits.
MSIP = 0x0000
MTIMECMP = 0x4000
MTIME = 0xBFF8
TIMER_WORDS = (MSIP, MTIMECMP, MTIMECMP + 4, MTIME, MTIME + 4)

#: The low half of a value for the finisher. The high half of a failure is the exit status.
FINISH_FAIL = 0x3333
FINISH_PASS = 0x5555


class Device(NamedTuple):
    kind: str
    address: int

    @property
    def span(self) -> range:
        size = _CONSOLE_SIZE if self.kind == CONSOLE else SIZES[self.kind]
        return range(self.address, self.address + size)


VIRT_RAM = 0x80000000
VIRT_FINISHER = Device("finisher", 0x00100000)
VIRT_TIMER = Device("timer", 0x02000000)
VIRT_UART = Device("uart", 0x10000000)
VIRT = (VIRT_FINISHER, VIRT_TIMER, VIRT_UART)


def has_timer(devices: Iterable[Device] | None) -> bool:
    """A core has interrupts exactly if there is a timer to raise them."""
    return any(device.kind == "timer" for device in devices or ())


def check_devices(devices: Sequence[Device]) -> None:
    for kind, address in devices:
        if kind not in SIZES:
            raise RvhdError(f"unknown device '{kind}'; use {', '.join(SIZES)}")
        if address % SIZES[kind] or not 0 < address < 1 << 32:
            wanted = f"a multiple of {SIZES[kind]:#x} above zero and below 2^32"
            raise RvhdError(f"the {TITLES[kind]}'s address must be {wanted}, not {address:#x}")
        if address in RESERVED:
            raise RvhdError(
                f"the {TITLES[kind]} cannot be at {address:#x}: the stack and the scratch memories "
                f"have {RESERVED.start:#x} to {RESERVED.stop - 1:#x}"
            )
    if len({device.kind for device in devices}) < len(devices):
        raise RvhdError("a system has at most one device of each kind")
    for below, above in pairwise(sorted(devices, key=lambda device: device.address)):
        if above.address in below.span:
            raise RvhdError(f"the {TITLES[above.kind]} overlaps the {TITLES[below.kind]}")


def is_linked_for_virt(program: Program) -> bool:
    starts = [s.address for s in program.segments if not any(s.address in a for a in SCRATCH)]
    # A linker may put the ELF header on the page before the code.
    return program.entry >= VIRT_RAM and min(starts, default=0) >= VIRT_RAM - 0x1000


def calls_spike(program: Program) -> bool:
    return "tohost" in program.symbols_by_name


def expected_devices(program: Program) -> tuple[Device, ...]:
    """Those of `virt` whose addresses the code spells out, and the timer if it wants interrupts.

    Tests for Spike write `mie` just to see what it holds, so they must name the timer too.
    """
    if not is_linked_for_virt(program):
        return ()
    words = _possible_words(program)
    uppers = {word & ~0xFFF for word in words if word & 0x7F == LUI}
    wants_interrupts = any(_wants_interrupts(w) for w in words if w & 0x7F == SYSTEM)
    timer = VIRT_TIMER.address
    names_time = not uppers.isdisjoint((timer + MTIMECMP, timer + MTIME + 8))
    may_interrupt = wants_interrupts and (timer in uppers or not calls_spike(program))
    named = {device for device in (VIRT_FINISHER, VIRT_UART) if device.address in uppers}
    if names_time or may_interrupt:
        named.add(VIRT_TIMER)
    return tuple(sorted(named))


def _possible_words(program: Program) -> set[int]:
    """A superset of the code's 32-bit instructions, which is quicker to find than the code."""
    words: set[int] = set()
    starts = (0, 2) if "c" in program.march else (0,)
    for segment in program.segments:
        if not segment.executable:
            continue
        for start in starts:
            data = memoryview(segment.data)[start:]
            words.update(data[: len(data) & -4].cast("I"))
    return words


def _wants_interrupts(word: int) -> bool:
    """Whether the instruction may set a bit of `mie`, or reads `mip`."""
    decoded = STANDARD_ISA.decode(word)
    if decoded is None or word >> 20 not in (CSRS["mie"].number, CSRS["mip"].number):
        return False
    fields = decoded.fields
    if fields["csr"] == CSRS["mip"].number:
        return fields["rd"] != 0
    clears = decoded.instruction.mnemonic in ("csrrc", "csrrci")
    return not clears and bool(fields.get("rs1") or fields.get("uimm"))
