"""Instructions, the extensions that declare them, and the set that a machine implements."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from rvhd.isa.behaviour import Effects, Hart, State
from rvhd.isa.encoding import OPERANDS, Operand
from rvhd.isa.errors import DeclarationError

#: The rows of a core's timing table.
CostClass = Literal[
    "alu", "mul", "div", "load", "store", "branch", "jump", "csr", "system", "stream"
]
Behaviour = Callable[[Hart], None]


class Stated(NamedTuple):
    """Costs of an instruction's own logic that its author gives; None where they give none.

    Fetch, registers and memory are priced on top, as for any instruction of its cost class.
    """

    #: For one execution; for a stream, for one element.
    energy_pj: float | None = None
    #: From operands to result, over all the cycles of its latency; for a stream, of one beat.
    delay_ns: float | None = None
    #: For a stream, at 256-bit lanes; it grows in proportion to them.
    area_um2: float | None = None


@dataclass(frozen=True, eq=False)
class Instruction:
    """A word is this instruction when `word & mask == match`."""

    mnemonic: str
    #: The operands as they are written, such as `rd, imm12(rs1)`.
    syntax: str
    operands: tuple[Operand, ...]
    match: int
    mask: int
    cost: CostClass
    behaviour: Behaviour
    extension: str
    #: Cycles in the execute stage of any core, in place of those of its cost class.
    latency: int | None = None
    stated: Stated = Stated()

    @cached_property
    def effects(self) -> Effects:
        hart = Hart(self.operands)
        self.behaviour(hart)
        return hart.effects

    def encode(self, **fields: int) -> int:
        """The word for the given operand numbers, which must be in range."""
        word = self.match
        for operand in self.operands:
            word |= operand.insert(fields[operand.name])
        return word

    def fields(self, word: int) -> dict[str, int]:
        return {operand.name: operand.extract(word) for operand in self.operands}

    def __repr__(self) -> str:
        return f"<{self.mnemonic} {self.syntax}>"


class Extension:
    """A named group of instructions and the state that they share."""

    def __init__(self, name: str, description: str = "") -> None:
        self.name = name
        self.description = description
        self.instructions: list[Instruction] = []
        self.states: list[State] = []

    def instruction(
        self,
        syntax: str,
        match: int,
        cost: CostClass = "alu",
        *,
        ignored: int = 0,
        latency: int | None = None,
        energy_pj: float | None = None,
        delay_ns: float | None = None,
        area_um2: float | None = None,
    ) -> Callable[[Behaviour], Instruction]:
        """Declare the decorated function. Decoding disregards the `ignored` bits."""
        mnemonic, _, written = syntax.partition(" ")
        operands = _parse_operands(written)
        variable = ignored
        for operand in operands:
            if operand.mask & (variable | match):
                raise DeclarationError(f"{mnemonic}: the bits of {operand.name} are already taken")
            variable |= operand.mask

        def declare(behaviour: Behaviour) -> Instruction:
            mask = 0xFFFFFFFF & ~variable
            stated = Stated(energy_pj, delay_ns, area_um2)
            declared = Instruction(
                mnemonic,
                written,
                operands,
                match,
                mask,
                cost,
                behaviour,
                self.name,
                latency,
                stated,
            )
            self.instructions.append(declared)
            return declared

        return declare

    def state(self, name: str, width: int = 32) -> State:
        if not 1 <= width <= 64:
            raise DeclarationError(f"{name}: state holds 1 to 64 bits, not {width}")
        self.states.append(State(name, width))
        return self.states[-1]


def _parse_operands(written: str) -> tuple[Operand, ...]:
    names = re.findall(r"\w+", written)
    for name in names:
        if name not in OPERANDS:
            raise DeclarationError(f"unknown operand '{name}'; choose from {', '.join(OPERANDS)}")
    return tuple(OPERANDS[name] for name in names)


class Decoded(NamedTuple):
    """An instruction word taken apart. `reads` and `writes` have a bit a register, never x0."""

    instruction: Instruction
    word: int
    fields: dict[str, int]
    reads: int
    writes: int


class InstructionSet:
    """Extensions put together, with no encoding or mnemonic used twice."""

    def __init__(self, extensions: Iterable[Extension]) -> None:
        self.extensions = tuple(extensions)
        self.states = [state for extension in self.extensions for state in extension.states]
        self.by_mnemonic: dict[str, Instruction] = {}
        self._by_opcode: dict[int, list[Instruction]] = {}
        self._positions: dict[str, int] = {}
        self._decoded: dict[int, Decoded] = {}
        for extension in self.extensions:
            for instruction in extension.instructions:
                self._add(instruction)

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.by_mnemonic.values())

    def __getitem__(self, mnemonic: str) -> Instruction:
        return self.by_mnemonic[mnemonic]

    def index(self, instruction: Instruction) -> int:
        """Its position in the order of iteration."""
        return self._positions[instruction.mnemonic]

    def find(self, word: int) -> Instruction | None:
        for instruction in self._by_opcode.get(word & 0x7F, ()):
            if word & instruction.mask == instruction.match:
                return instruction
        return None

    def decode(self, word: int) -> Decoded | None:
        if word in self._decoded:
            return self._decoded[word]
        instruction = self.find(word)
        if instruction is None:
            return None
        fields, effects = instruction.fields(word), instruction.effects
        reads = writes = 0
        for name in effects.reads:
            reads |= 1 << fields[name]
        for name in effects.writes:
            writes |= 1 << fields[name]
        if len(self._decoded) > 1 << 18:  # code that generates code must not fill the host
            self._decoded.clear()
        decoded = self._decoded[word] = Decoded(instruction, word, fields, reads & ~1, writes & ~1)
        return decoded

    def _add(self, new: Instruction) -> None:
        if new.mnemonic in self.by_mnemonic:
            first = self.by_mnemonic[new.mnemonic].extension
            raise DeclarationError(f"{new.mnemonic} is declared by {first} and by {new.extension}")
        neighbours = self._by_opcode.setdefault(new.match & 0x7F, [])
        for old in neighbours:
            if not (old.match ^ new.match) & old.mask & new.mask:
                raise DeclarationError(
                    f"the encodings of {new.mnemonic} and {old.mnemonic} overlap: "
                    f"{old.match | new.match:#010x} would be both"
                )
        neighbours.append(new)
        self._positions[new.mnemonic] = len(self.by_mnemonic)
        self.by_mnemonic[new.mnemonic] = new
