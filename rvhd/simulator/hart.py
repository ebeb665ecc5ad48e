"""The architectural state that Python reads and writes: registers, CSRs and extension state."""

from collections.abc import Iterator

from rvhd.errors import RvhdError
from rvhd.isa import REGISTER_NAMES, REGISTER_NUMBERS, InstructionSet
from rvhd.isa.csrs import (
    CSRS,
    INTERRUPT_CSRS,
    IS_INTERRUPT,
    MSTATUS_MIE,
    MSTATUS_MPIE,
    MTVEC_VECTORED,
)
from rvhd.isa.march import misa_of
from rvhd.isa.words import WORD, signed
from rvhd.simulator import layout
from rvhd.simulator.layout import Arena

MTVEC, MSTATUS, MEPC, MCAUSE, MTVAL = (
    4 * CSRS[name].number for name in ("mtvec", "mstatus", "mepc", "mcause", "mtval")
)
MIE, MIP = (4 * CSRS[name].number for name in ("mie", "mip"))


def _register_number(register: str | int) -> int:
    number = REGISTER_NUMBERS.get(register.lower(), -1) if isinstance(register, str) else register
    if not 0 <= number < len(REGISTER_NAMES):
        raise RvhdError(f"there is no register {register!r}")
    return number


class Registers:
    """By name or number. Values read as unsigned; any integer can be written, and wraps."""

    def __init__(self, arena: Arena) -> None:
        self.values = arena.view(layout.REGISTERS, 4 * 32).cast("I")

    def __getitem__(self, register: str | int) -> int:
        return self.values[_register_number(register)]

    def __setitem__(self, register: str | int, value: int) -> None:
        if number := _register_number(register):
            self.values[number] = int(value) & WORD

    def items(self) -> Iterator[tuple[str, int]]:
        return zip(REGISTER_NAMES, self.values, strict=True)

    def signed(self, register: str | int) -> int:
        return signed(self[register])

    def __repr__(self) -> str:
        return "Registers(" + ", ".join(f"{n}={v:#x}" for n, v in self.items() if v) + ")"


class CsrFile:
    """Fills the table behind `engine.csr_access`, and enters and leaves traps."""

    def __init__(self, arena: Arena, isa: InstructionSet, has_interrupts: bool) -> None:
        self._control = arena.control
        self._declared = CSRS | INTERRUPT_CSRS if has_interrupts else CSRS
        #: Four words for each CSR; the first is its value.
        self.table = arena.view(layout.CSRS, 16 << 12).cast("I")
        counters = {
            None: 0,
            "cycle": layout.CSR_CYCLE,
            "instret": layout.CSR_INSTRET,
            "time": layout.CSR_TIME,
        }
        for csr in self._declared.values():
            entry = 4 * csr.number
            self.table[entry], self.table[entry + 1] = csr.reset, csr.writable
            high = layout.CSR_HIGH if csr.shift else 0
            self.table[entry + 2] = layout.CSR_EXISTS | counters[csr.counter] | high
        self.table[4 * CSRS["misa"].number] = misa_of(isa)
        self.table[MEPC + 1] = WORD & -isa.alignment

    def __getitem__(self, name: str) -> int:
        csr, control = self._declared[name], self._control
        if csr.counter == "cycle":
            count = control.cycles + control.event_cycles + control.cycle_offset
        elif csr.counter == "time":
            count = control.cycles + control.event_cycles + control.time_offset
        elif csr.counter == "instret":
            count = control.instructions + control.instret_offset
        else:
            return self.table[4 * csr.number]
        return int(count >> csr.shift & WORD)

    def __setitem__(self, name: str, value: int) -> None:
        """Counters are the simulator's accounts, and cannot be set from outside."""
        csr = CSRS[name]
        if csr.counter:
            raise RvhdError(f"{name} is a counter; only the program can write it")
        entry = 4 * csr.number
        writable = self.table[entry + 1]
        self.table[entry] = self.table[entry] & ~writable | value & writable
        self._control.deadline = 0

    def enter_trap(self, pc: int, cause: int, value: int) -> int:
        """Returns the handler's address."""
        table = self.table
        table[MEPC], table[MCAUSE], table[MTVAL] = pc, cause, value & WORD
        status = table[MSTATUS]
        previous = MSTATUS_MPIE if status & MSTATUS_MIE else 0
        table[MSTATUS] = status & ~(MSTATUS_MIE | MSTATUS_MPIE) | previous
        base = table[MTVEC] & ~MTVEC_VECTORED
        if table[MTVEC] & MTVEC_VECTORED and cause & IS_INTERRUPT:
            return base + 4 * cause & WORD
        return base

    def leave_trap(self) -> int:
        """Returns the address to go back to."""
        status = self.table[MSTATUS]
        enabled = MSTATUS_MIE if status & MSTATUS_MPIE else 0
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
