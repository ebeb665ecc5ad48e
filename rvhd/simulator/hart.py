"""The architectural state that Python reads and writes: registers, CSRs and extension state."""

from collections.abc import Callable, Iterator

from rvhd.errors import RvhdError
from rvhd.isa import REGISTER_NAMES, REGISTER_NUMBERS, InstructionSet
from rvhd.isa.csrs import (
    CSR_PRIVILEGE,
    CSRS,
    INHIBITED_BY,
    INTERRUPT_CSRS,
    IS_INTERRUPT,
    MSTATUS_MIE,
    MSTATUS_MPIE,
    MSTATUS_MPP,
    MSTATUS_MPRV,
    MTVEC_VECTORED,
)
from rvhd.isa.march import misa_of
from rvhd.isa.sizes import BASE_SIZE
from rvhd.isa.words import WORD, signed
from rvhd.simulator import layout
from rvhd.simulator.layout import Arena
from rvhd.system.architecture import Architecture

#: A CSR has four words in `CsrFile.table`. The first is its value, and these are the others.
_ENTRY_WORDS = 4
_WRITABLE = 1
_FLAGS = 2
#: What the program last wrote, of which the CSR may have kept only part.
ASKED = 3


def _entry(name: str) -> int:
    return _ENTRY_WORDS * CSRS[name].number


MTVEC = _entry("mtvec")
MSTATUS = _entry("mstatus")
MEPC = _entry("mepc")
MCAUSE = _entry("mcause")
MTVAL = _entry("mtval")
MIE = _entry("mie")
MIP = _entry("mip")
MCOUNTINHIBIT = _entry("mcountinhibit")


def trap_target(mtvec: int, cause: int) -> int:
    base = mtvec & -BASE_SIZE
    if mtvec & MTVEC_VECTORED and cause & IS_INTERRUPT:
        return base + BASE_SIZE * cause & WORD
    return base


def _register_number(register: str | int) -> int:
    number = REGISTER_NUMBERS.get(register.lower(), -1) if isinstance(register, str) else register
    if not 0 <= number < len(REGISTER_NAMES):
        raise RvhdError(f"there is no register {register!r}")
    return number


class Registers:
    """The registers, by name or number. They read as unsigned, and what is written wraps."""

    def __init__(self, arena: Arena) -> None:
        self.values = arena.view(layout.REGISTERS, 4 * 32).cast("I")
        self.on_write: Callable[[int], None] | None = None

    def __getitem__(self, register: str | int) -> int:
        return self.values[_register_number(register)]

    def __setitem__(self, register: str | int, value: int) -> None:
        if number := _register_number(register):
            self.values[number] = int(value) & WORD
            if self.on_write:
                self.on_write(number)

    def items(self) -> Iterator[tuple[str, int]]:
        return zip(REGISTER_NAMES, self.values, strict=True)

    def without_stack(self) -> tuple[int, ...]:
        """All values except sp's, since a trap that repeats for ever may move sp each time."""
        return tuple(value for name, value in self.items() if name != "sp")

    def signed(self, register: str | int) -> int:
        return signed(self[register])

    def __repr__(self) -> str:
        return "Registers(" + ", ".join(f"{n}={v:#x}" for n, v in self.items() if v) + ")"


class CsrFile:
    """Fills the table behind `engine.csr_access`, and enters and leaves traps."""

    def __init__(
        self, arena: Arena, isa: InstructionSet, architecture: Architecture, has_interrupts: bool
    ) -> None:
        self._control = arena.control
        self.architecture = architecture
        #: Those that the core has.
        self.present = CSRS | INTERRUPT_CSRS if has_interrupts else CSRS
        if architecture.csrs is not None:
            self.present = {csr.name: csr for csr in architecture.csrs}
        self._declared = CSRS | self.present

        self.table = arena.view(layout.CSRS, 16 << 12).cast("I")
        counters = {
            None: 0,
            "cycle": layout.CSR_CYCLE,
            "instret": layout.CSR_INSTRET,
            "time": layout.CSR_TIME,
        }
        for csr in self.present.values():
            entry = _ENTRY_WORDS * csr.number
            self.table[entry] = csr.reset
            self.table[entry + _WRITABLE] = csr.writable
            high = layout.CSR_HIGH if csr.shift else 0
            self.table[entry + _FLAGS] = layout.CSR_EXISTS | counters[csr.counter] | high
            if csr.counter and csr.reset:
                setattr(self._control, f"{csr.counter}_offset", csr.reset << csr.shift)
        if architecture.csrs is None:
            self.table[_entry("misa")] = misa_of(isa)
            self.table[MEPC + _WRITABLE] = WORD & -isa.alignment

    @property
    def handler(self) -> int:
        """The address of the trap handler, or zero if the program has set none."""
        return self.table[MTVEC] & ~MTVEC_VECTORED

    @property
    def is_user_mode(self) -> bool:
        return bool(self._control.denied_csrs)

    def __getitem__(self, name: str) -> int:
        csr = self._declared[name]
        if csr.counter is None:
            return self.table[_ENTRY_WORDS * csr.number]
        return self.counter(csr.counter) >> csr.shift & WORD

    def counter(self, name: str) -> int:
        """All 64 bits of `cycle`, `instret` or `time`, as the guest sees them."""
        control = self._control
        count = control.instructions if name == "instret" else control.cycles + control.event_cycles
        if self.table[MCOUNTINHIBIT] & INHIBITED_BY.get(name, 0):
            count = 0
        return int(count + getattr(control, f"{name}_offset")) % (1 << 64)

    def __setitem__(self, name: str, value: int) -> None:
        """Counters are the simulator's accounts, and cannot be set from outside."""
        csr = self._declared[name]
        if csr.counter:
            raise RvhdError(f"{name} is a counter; only the program can write it")
        entry = _ENTRY_WORDS * csr.number
        writable = self.table[entry + _WRITABLE]
        counts = {counter: self.counter(counter) for counter in INHIBITED_BY}
        self.table[entry] = self.table[entry] & ~writable | value & writable
        self.table[entry + ASKED] = value & WORD
        for counter, count in counts.items():  # `mcountinhibit` may have stopped or started it
            offset = getattr(self._control, f"{counter}_offset")
            setattr(self._control, f"{counter}_offset", offset + count - self.counter(counter))
        self._control.deadline = 0

    def trap_value(self, cause: int, value: int) -> int:
        """What a trap leaves in `mtval`."""
        return (
            0 if cause in self.architecture.without_value else value & self.table[MTVAL + _WRITABLE]
        )

    def enter_trap(self, pc: int, cause: int, value: int) -> int:
        """Returns the handler's address."""
        table = self.table
        table[MEPC] = pc
        table[MCAUSE] = cause
        table[MTVAL] = self.trap_value(cause, value)
        status = table[MSTATUS] & ~MSTATUS_MPP
        if not self.is_user_mode:
            status |= MSTATUS_MPP
        self._control.denied_csrs = self._control.noted_pc = 0
        previous = MSTATUS_MPIE if status & MSTATUS_MIE else 0
        table[MSTATUS] = status & ~(MSTATUS_MIE | MSTATUS_MPIE) | previous
        return trap_target(table[MTVEC], cause)

    def leave_trap(self) -> int:
        """Returns the address to go back to."""
        status = self.table[MSTATUS]
        enabled = MSTATUS_MIE if status & MSTATUS_MPIE else 0
        if self.architecture.has_user_mode:
            if not status & MSTATUS_MPP:
                self._control.denied_csrs = CSR_PRIVILEGE
                status &= ~MSTATUS_MPRV
            status &= ~MSTATUS_MPP
        self.table[MSTATUS] = status & ~MSTATUS_MIE | MSTATUS_MPIE | enabled
        self._control.deadline = 0
        return self.table[MEPC]


class ExtensionState:
    """The extensions' private registers, by name."""

    def __init__(self, arena: Arena, isa: InstructionSet) -> None:
        if len(isa.states) > layout.MAX_STATES or len(isa.by_mnemonic) > layout.MAX_INSTRUCTIONS:
            raise RvhdError(
                f"a machine has at most {layout.MAX_INSTRUCTIONS} instructions "
                f"and {layout.MAX_STATES} state registers"
            )
        self._values = arena.view(layout.STATES, 8 * layout.MAX_STATES).cast("Q")
        self._states = {state.name: (index, state) for index, state in enumerate(isa.states)}

    def __getitem__(self, name: str) -> int:
        return self._values[self._states[name][0]]

    def __setitem__(self, name: str, value: int) -> None:
        index, state = self._states[name]
        self._values[index] = value & ((1 << state.width) - 1)
