"""Explains a stop: what went wrong, on which source line, and with which register values."""

from dataclasses import dataclass
from itertools import groupby

from rvhd.assembler.disassembler import disassemble_word
from rvhd.dialects import TABLES, Dialect, advice
from rvhd.flow import direct_target, registers_in, shape_of
from rvhd.isa import REGISTER_NAMES, STANDARD_ISA, VECTOR_ALIGNMENT, InstructionSet
from rvhd.isa.absent import likely_cause, recorded_cause
from rvhd.isa.csrs import CSRS, Cause, Interrupt, cause_text
from rvhd.isa.march import ALL_EXTENSIONS, march_of, widened
from rvhd.isa.sizes import size_of, word_text
from rvhd.isa.stamps import stamped_mnemonic
from rvhd.program import Program
from rvhd.simulator.debug.unwinding import MAX_FRAMES
from rvhd.simulator.engine import Engine
from rvhd.simulator.hart import CsrFile, Registers
from rvhd.simulator.layout import Control, Exit
from rvhd.simulator.memory import STACK, Memory
from rvhd.simulator.stops import GuestFault
from rvhd.simulator.traps import UnhandledTrap
from rvhd.system import System
from rvhd.system.devices import VIRT_RAM
from rvhd.text import printable

_CALLERS_SHOWN = 12
_CSR_NAMES = {csr.number: name for name, csr in CSRS.items()}
#: QEMU gives the board 128 MiB. An address beyond that is more likely a stray one.
_VIRT_RAM_END = VIRT_RAM + (128 << 20)


@dataclass(frozen=True)
class Explainer:
    program: Program
    system: System
    memory: Memory
    registers: Registers
    csrs: CsrFile
    pc: int

    @property
    def isa(self) -> InstructionSet:
        return self.system.isa

    @property
    def _others(self) -> list[Dialect]:
        """The dialects that the program might be meant for instead."""
        program = self.program
        return [] if program.foreign else [d for d in TABLES if d != program.dialect]

    def at_pc(self, message: str, pc: int | None = None) -> str:
        pc = self.pc if pc is None else pc
        line = self.program.line_at(pc)
        place = f"{line.file}:{line.number}" if line else self.program.name
        lines = [f"{place}: {message}"]
        if line and line.text:
            lines.append(f"    {line.text.strip()}")
        lines.append(f"  at {self._name(pc)}")
        if (word := self.memory.fetch(pc)) is not None:
            shown = widened(self.isa, self.program.march)
            word &= (1 << 8 * size_of(word, shown.alignment)) - 1
            lines[-1] += f": {disassemble_word(word, pc, shown, self.program)}"
            if (decoded := self.isa.decode(word)) and decoded.reads and pc == self.pc:
                read = registers_in(decoded.reads)
                values = (f"{REGISTER_NAMES[n]} = {self.registers[n]:#010x}" for n in read)
                lines.append(f"  with {', '.join(values)}")
        return "\n".join(printable(text.expandtabs()) for text in lines)

    def callers(self, call_stack: list[int]) -> str:
        """Lines to follow a message. A recursion is shown once, with its depth."""
        lines = []
        for pc, repeats in groupby(call_stack[1:]):
            line, count = self.program.line_at(pc), len(list(repeats))
            place = f", {line.file}:{line.number}" if line else ""
            times = f" ({count:,} times)" if count > 1 else ""
            lines.append(f"\n  called from {self._name(pc)}{place}{times}")
        is_cut = len(lines) > _CALLERS_SHOWN or len(call_stack) >= MAX_FRAMES
        return "".join(lines[:_CALLERS_SHOWN]) + ("\n  and more" if is_cut else "")

    def fault(self, trap: UnhandledTrap | GuestFault, control: Control, engine: Engine) -> str:
        if isinstance(trap, GuestFault):
            return self.at_pc(f"fault: {trap}")
        message = f"fault: {self._describe(trap, control.size)}"
        if trap.in_handler:
            first = cause_text(self.csrs["mcause"])
            return (
                self.at_pc(f"{message}, at the very start of the trap handler")
                + f"\n  entered for: {first} at {self._name(self.csrs['mepc'])}"
            )
        is_wild_jump = trap.cause == Cause.FETCH_FAULT or (
            engine.code.at(self.pc) is None and not self.program.line_at(self.pc)
        )
        if is_wild_jump and (source := self._came_from(control, engine)) is not None:
            return self.at_pc(f"{message}, reached from here", source)
        return self.at_pc(message)

    def absent_extension(self, pc: int, word: int, *, may_guess: bool) -> str:
        """Explains an illegal instruction that went to the program's handler, if it can."""
        if not (cause := self._cause(word, may_guess)):
            return ""
        message = f"{self._illegal(word)}, from which the trap handler did not return"
        return self.at_pc(f"{message}; {cause}", pc)

    def _cause(self, word: int, may_guess: bool) -> str:
        instruction, program = self.isa.find(word), self.program
        if lacking := self._lacking(word):
            return lacking
        if instruction and not shape_of(instruction).uses_csr:
            return ""
        recorded = recorded_cause(word, program.architecture, program.stamps)
        possible = ALL_EXTENSIONS if may_guess else program.march
        known = widened(STANDARD_ISA, possible)
        standard = known.find_compressed(word) or known.find(word)
        if standard and not instruction and not stamped_mnemonic(program.stamps, word):
            return self.system.why_absent(standard, march_of(System().for_program(program).isa))
        return likely_cause(word) if may_guess and not recorded else recorded

    def _illegal(self, word: int) -> str:
        return f"illegal instruction 0x{word_text(word, self.isa.alignment)}"

    def _lacking(self, word: int) -> str:
        """What this core lacks that rvhd's own have."""
        core, decoded = self.system.core, self.isa.decode(word)
        if decoded is None:
            return ""
        mnemonic = decoded.instruction.mnemonic
        if shape_of(decoded.instruction).uses_csr:
            name = _CSR_NAMES.get(decoded.fields["csr"])
            if name and name not in self.csrs.present:
                instead = f", but it has m{name}" if f"m{name}" in self.csrs.present else ""
                return f"the {core.name} core lacks the CSR {name}{instead}"
        if mnemonic in core.architecture.lacks:
            return f"the {core.name} core lacks {mnemonic}"
        return ""

    def _name(self, address: int) -> str:
        return self.program.describe_address(address)

    def _describe(self, trap: UnhandledTrap, size: int) -> str:
        where = self._name(trap.value)
        match trap.cause:
            case Interrupt():
                return (
                    f"a {cause_text(trap.cause)} has come, but mtvec is zero, so it has no handler"
                )
            case Cause.LOAD_FAULT | Cause.STORE_FAULT:
                verb = "load from" if trap.cause == Cause.LOAD_FAULT else "store to"
                extent = f" ({size:,} bytes)" if size > 4 else ""
                return f"{verb} {where}{extent}, {self._why_no_memory(trap.value)}"
            case Cause.FETCH_FAULT:
                return f"no code at {where}, which is outside the program's memory"
            case Cause.MISALIGNED_FETCH:
                return f"jump to {where}, which is not a multiple of {self.isa.alignment}"
            case Cause.MISALIGNED_LOAD | Cause.MISALIGNED_STORE if self._is_at_atomic():
                return f"the word at {where} is not aligned to 4 bytes, as an atomic access must be"
            case Cause.MISALIGNED_LOAD | Cause.MISALIGNED_STORE if not self._is_at_stream():
                verb = "load from" if trap.cause == Cause.MISALIGNED_LOAD else "store to"
                aligning = [dialect for dialect in self._others if dialect.syntax.aligns_data]
                hint = advice(aligning, "aligns data") if self._is_label(trap.value) else ""
                return (
                    f"{verb} {where}, which is not a multiple of {size}; "
                    f"the {self.system.core.name} core cannot split such an access{hint}"
                )
            case Cause.MISALIGNED_LOAD | Cause.MISALIGNED_STORE:
                return f"the vector at {where} is not aligned to {VECTOR_ALIGNMENT} bytes"
            case Cause.BREAKPOINT:
                passing = [dialect for dialect in self._others if dialect.passes_ebreak]
                hint = "" if self.program.dialect.passes_ebreak else advice(passing, "passes it")
                return f"ebreak, with no debugger or trap handler to take it{hint}"
            case Cause.ECALL | Cause.USER_ECALL:
                return "ecall"
        if trap.reason == Exit.OVERLAP:
            return "the destination vector overlaps a source"
        return self._illegal(trap.value) + self._why_illegal(trap.value)

    def _is_label(self, address: int) -> bool:
        return any(symbol.address == address for symbol in self.program.symbols)

    def _is_at_atomic(self) -> bool:
        instruction = self.isa.find(self.memory.fetch(self.pc) or 0)
        return instruction is not None and instruction.is_atomic

    def _is_at_stream(self) -> bool:
        decoded = self.isa.decode(self.memory.word_at(self.pc))
        return bool(decoded and decoded.instruction.effects.stream)

    def _why_no_memory(self, address: int) -> str:
        if self.memory.contains(address):
            return "which runs past the end of the program's memory"
        if 0 < STACK.start - address < 1 << 20:
            return f"below the stack: all {len(STACK) >> 20} MiB of it are used up"
        reason = "which is outside the program's memory"
        if self.system.ram_start is not None:
            return reason
        if VIRT_RAM <= address < _VIRT_RAM_END:
            return f"{reason}; --system virt has memory there"
        having = [d for d in self._others if any(address in area for area in d.memory.ram)]
        return reason + advice(having, "has memory there")

    def _why_illegal(self, word: int) -> str:
        decoded = self.isa.decode(word)
        if cause := self._cause(word, may_guess=True):
            return f" at {self._name(self.pc)}; {cause}"
        if decoded is None:
            return f" at {self._name(self.pc)}"
        if self.csrs.is_user_mode and decoded.instruction.cost in ("csr", "system"):
            return ": it needs machine mode, but an mret has entered user mode, as mstatus.MPP said"
        if not shape_of(decoded.instruction).uses_csr:
            return f": {decoded.instruction.mnemonic} does not allow these operands"
        number = decoded.fields["csr"]
        name = _CSR_NAMES.get(number)
        return f": {name} is read-only" if name else f": there is no CSR {number:#05x}"

    def _came_from(self, control: Control, engine: Engine) -> int | None:
        """Arriving here stops the run, so any instruction that has led here is the one."""
        for pc, (_, events) in engine.tally().items():
            if (decoded := engine.code.at(pc)) and (
                (events.taken and direct_target(decoded, pc) == self.pc)
                or (events.count > events.taken and pc + decoded.size == self.pc)
            ):
                return pc
        return int(control.last_jump) or None
