"""Lowers what one instruction does, for both engines.

All checks come first and all writes last, so an instruction that cannot go on has changed nothing.
An engine says only where its operands live and how it stops.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from rvhd.flow import changes_only_registers, shape_of
from rvhd.isa import Instruction, InstructionSet, Value
from rvhd.isa.behaviour import Access, State
from rvhd.native import Field, Function, Term
from rvhd.simulator import layout
from rvhd.simulator.calls import call_code
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.expressions import Expressions
from rvhd.simulator.layout import Exit, Slot, control
from rvhd.system.timing import added_latency


class Lowered(NamedTuple):
    """The values that an instruction worked with; None where it has no such part."""

    #: What it wrote to each register operand.
    results: dict[str, Term]
    address: Term | None
    #: What it loaded or stored.
    data: Term | None
    condition: Term | None
    target: Term | None


def state_field(isa: InstructionSet, state: State) -> Field:
    return Field(layout.STATES + 8 * isa.states.index(state), "i64")


def read_state(f: Function, isa: InstructionSet, state: State) -> str:
    whole = f.get(state_field(isa, state))
    return whole if state.width == 64 else f.let(f"trunc i64 {whole} to i{state.width}")


def _clears(value: Value, bits: int) -> bool:
    """Whether it ends by masking these bits off, as `jalr` does with the lowest."""
    return value.op == "and" and any(a.op == "const" and not a.detail & bits for a in value.args)


class InstructionLowering(ABC):
    def __init__(self, function: Function, isa: InstructionSet) -> None:
        self.f = function
        self.isa = isa
        self._produced: dict[str, Term] = {}
        #: Loads and stores may meet wait states or a cache.
        self.slows_data = False

    @abstractmethod
    def pc(self) -> Term: ...

    @abstractmethod
    def field(self, name: str) -> Term: ...

    @abstractmethod
    def read(self, name: str) -> Term: ...

    @abstractmethod
    def write(self, name: str, value: Term) -> None: ...

    @abstractmethod
    def stop(self, reason: Term) -> None:
        """End the current IR block without executing the instruction."""

    def read_csr(self, is_written: Term) -> Term:
        raise NotImplementedError

    def write_csr(self, value: Term) -> None:
        raise NotImplementedError

    def may_jump_to_itself(self, instruction: Instruction) -> bool:
        """Only indirect jumps need the check, since a direct jump's target is seen in decoding."""
        return not shape_of(instruction).distance and changes_only_registers(instruction)

    def check_callee(self, instruction: Instruction, target: Term) -> None:  # noqa: B027
        """Where calls are tracked, a jump that is one may have to wait for Python."""

    def expressions(self) -> Expressions:
        return Expressions(self.f, self.input)

    def registers_named(self, operands: Iterable[str]) -> Term:
        """A mask of the registers in these operands."""
        named: Term = 0
        for operand in operands:
            named = self.f.let(f"or i32 {named}, {self.f.let(f'shl i32 1, {self.field(operand)}')}")
        return named

    def expanded_word(self, instruction: Instruction) -> Term:
        """The word that a compressed instruction stands for, from its operands."""
        word: Term = instruction.match
        for operand in instruction.operands:
            word = runtime.insert(self.f, word, operand, self.field(operand.name))
        return word

    def end_slow_access(self, reason: str, address: Term) -> None:
        """Stop if the access was refused."""
        self._stop_on(reason)

    def locate(self, access: Access, lower: Expressions) -> str:
        """Check a load or store, let it take its time, and give the host address of its data."""
        pointer = self.check_access(access, lower)
        if self.slows_data:
            self.serve(access, lower(access.address))
        return pointer

    @abstractmethod
    def serve(self, access: Access, address: Term) -> None: ...

    def check_access(self, access: Access, lower: Expressions) -> str:
        f, address, is_store = self.f, lower(access.address), access.stored is not None
        permissions = runtime.permissions(f, address, access.size)
        computed = None
        if access.stored is not None and not access.is_atomic and not access.stores_rs2:
            computed = lower(access.stored)
        with f.when(f.lacks_bits("i8", permissions, runtime.fast_bit(is_store))):
            if computed is not None:
                f.set(control("stored"), f.wide(computed, f"i{8 * access.size}"))
            self.end_slow_access(
                runtime.slow_access(f, self.pc(), address, access.size, is_store), address
            )
        return f.at(f.wide(address))

    def lower(self, instruction: Instruction, size: int, latencies: dict[str, str]) -> Lowered:
        f, effects = self.f, instruction.effects_at(size)
        lower = self.expressions()
        data: Term | None
        address = data = condition = target = None
        for requirement in effects.requirements:
            with f.when(f.let(f"xor i1 {lower(requirement)}, true")):
                self.stop(Exit.ILLEGAL)
        if effects.jump:
            target = lower(effects.jump.target)
            if effects.jump.condition is not None:
                condition = lower(effects.jump.condition)
            if not _clears(effects.jump.target, self.isa.alignment - 1):
                self._check_target(target, condition)
            if self.may_jump_to_itself(instruction):
                self._check_progress(instruction, target, condition)
            if condition is None:
                self.check_callee(instruction, target)
        if shape_of(instruction).uses_csr:
            is_written = lower(effects.csr_write[1]) if effects.csr_write else 0
            self._produced["csr"] = self.read_csr(is_written)
        if effects.stream:
            self._stream(instruction)
        if (access := effects.access) and access.is_atomic:
            address, data = lower(access.address), self._atomic(access, lower)
        elif access:
            pointer, type = self.locate(access, lower), f"i{8 * access.size}"
            address = lower(access.address)
            if access.stored is None:
                data = self._produced["loaded"] = f.load(type, pointer)
            else:
                data = lower(access.stored)
                f.store(type, data, pointer)

        if (latency := added_latency(latencies, instruction)) is not None:
            cycles = f.wide(lower(latency))
            f.add_to(control("event_cycles"), cycles)
            slot, _ = runtime.find_slot(f, self.pc(), self.isa.alignment)
            for counters in call_code.slot_and_row(f, slot, self.pc()):
                f.add_to(Slot.LATENCY, cycles, counters)
        results = {name: lower(value) for name, value in effects.writes.items()}
        states = [(state, lower(value)) for state, value in effects.state_writes.items()]
        if effects.csr_write:
            written = lower(effects.csr_write[0])
            with f.when(is_written, None):
                self.write_csr(written)
        for state, term in states:
            whole = term if state.width == 64 else f.wide(term, f"i{state.width}")
            f.set(state_field(self.isa, state), whole)
        for name, term in results.items():
            self.write(name, term)
        return Lowered(results, address, data, condition, target)

    def input(self, value: Value) -> Term:
        match value.op:
            case "register":
                return self.read(value.detail)
            case "field":
                return self.field(value.detail)
            case "pc":
                return self.pc()
            case "state":
                return read_state(self.f, self.isa, value.detail)
        return self._produced[value.op]

    def _atomic(self, access: Access, lower: Expressions) -> Term:
        """Gives what it stored or, if it cannot store, what it loaded."""
        f, load = self.f, access._replace(stored=None)
        self._check_atomic(access, lower(access.address))
        if access.stored is None:
            self._produced["loaded"] = f.load("i32", self.locate(load, lower))
            return self._produced["loaded"]
        if access.condition is None:
            self._produced["loaded"] = f.load("i32", self.locate(load, lower))
            bursts, data = f.get(control("bursts")), lower(access.stored)
            f.store("i32", data, self.locate(access, lower))
            f.add_to(control("bursts"), bursts)  # a trace's record has those of both accesses
            return data
        holds, data = lower(access.condition), lower(access.stored)
        with f.when(holds, None):
            f.store("i32", data, self.locate(access, lower))
        with f.when(f.let(f"xor i1 {holds}, true")):
            self.locate(load, lower)
        return data

    def _check_atomic(self, access: Access, address: Term) -> None:
        """All that may stop it comes first, since each of its accesses is counted as it is made."""
        f, is_store = self.f, access.stored is not None
        permissions = runtime.permissions(f, address, access.size)
        with f.when(f.lacks_bits("i8", permissions, runtime.fast_bit(is_store))):
            with f.when(f.has_bits("i32", address, access.size - 1)):
                self.stop_at(Exit.MISALIGNED_STORE if is_store else Exit.MISALIGNED_LOAD, address)
            self._stop_on(runtime.check_range(f, f.wide(address), access.size, int(is_store)))

    def _check_target(self, target: Term, condition: Term | None) -> None:
        if isinstance(target, int) and target % self.isa.alignment == 0:
            return
        f = self.f
        with (
            f.when(f.has_bits("i32", target, self.isa.alignment - 1)),
            f.when("true" if condition is None else condition, None),
        ):
            self.stop_at(Exit.MISALIGNED_FETCH, target)

    def _check_progress(
        self, instruction: Instruction, target: Term, condition: Term | None
    ) -> None:
        """Stop at a jump to itself, unless it overwrites a register that it reads."""
        f, effects, pc = self.f, instruction.effects, self.pc()
        if isinstance(target, int) and isinstance(pc, int) and target != pc:
            return
        with f.when(f.let(f"icmp eq i32 {target}, {pc}")):
            is_stuck = "true" if condition is None else condition
            for written, read in product(effects.writes, effects.reads):
                differs = f.let(f"icmp ne i32 {self.field(written)}, {self.field(read)}")
                is_x0 = f.let(f"icmp eq i32 {self.field(written)}, 0")
                is_stuck = f.let(f"and i1 {is_stuck}, {f.let(f'or i1 {differs}, {is_x0}')}")
            with f.when(is_stuck):
                self.stop_at_self_jump()

    def stop_at_self_jump(self) -> None:
        self.stop(Exit.SELF_JUMP)

    def stop_at(self, reason: Exit, address: Term) -> None:
        self.f.set(control("address"), self.f.wide(address))
        self.stop(reason)

    def _stream(self, instruction: Instruction) -> None:
        f = self.f
        routine = f.get(Field(layout.ROUTINES + 8 * self.isa.index(instruction), "ptr"))
        operands = "".join(f", i32 {self.read(name)}" for name in instruction.effects.reads)
        result = f.let(f"call {{i32, i64}} {routine}(ptr %base, i32 {self.pc()}{operands})")
        self._stop_on(f.let(f"extractvalue {{i32, i64}} {result}, 0"))
        self._produced["sum"] = f.let(f"extractvalue {{i32, i64}} {result}, 1")

    def _stop_on(self, reason: str) -> None:
        with self.f.when(self.f.let(f"icmp ne i32 {reason}, 0")):
            self.stop(reason)
