"""Instructions, the extensions that declare them, and the set that a machine implements."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple, cast, get_args

from rvhd.isa import checks, placement
from rvhd.isa.behaviour import Effects, Hart, State
from rvhd.isa.compression import Compressed
from rvhd.isa.encoding import AMO, Operand
from rvhd.isa.errors import DeclarationError, Place
from rvhd.isa.sizes import (
    BASE_SIZE,
    SHORT_SIZE,
    base_instructions,
    is_compressed,
    masked_words,
    short_words,
    size_of,
    words_of,
)
from rvhd.isa.words import WORD

#: The rows of a core's timing table.
CostClass = Literal[
    "alu", "mul", "div", "load", "store", "atomic", "branch", "jump", "csr", "system", "stream"
]
Behaviour = Callable[[Hart], None]
_OPCODE_AND_FUNCTS = 0xFE00707F
_QUADRANT_AND_FUNCT3 = 0xE003
#: Code that generates code must not fill the host's memory with decoded words.
_MAX_DECODED = 1 << 18


class Stated(NamedTuple):
    """Costs of an instruction's own logic that its author gives; None where they give none.

    Fetch, registers and memory are priced on top, as for any instruction of its cost class.
    """

    #: For one execution; for a stream, for one element.
    energy_pj: float | None = None
    #: From operands to result, over all the cycles of its latency; for a stream, of one beat.
    delay_ns: float | None = None
    #: For a stream, at 256 lanes; it grows in proportion to them.
    area_um2: float | None = None


_NOTHING_STATED = Stated()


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
    stated: Stated = _NOTHING_STATED
    #: Where a user declared it; None for the built-in instructions.
    place: Place | None = None

    @cached_property
    def effects(self) -> Effects:
        return self._traced(BASE_SIZE)

    def effects_at(self, size: int) -> Effects:
        """Its effects when it is encoded in `size` bytes, which decides what a jump links."""
        return self.effects if size == BASE_SIZE else self._compressed_effects

    @cached_property
    def _compressed_effects(self) -> Effects:
        return self._traced(SHORT_SIZE) if self.effects.jump else self.effects

    def _traced(self, size: int) -> Effects:
        hart = Hart(self.operands, size)
        self.behaviour(hart)
        return hart.effects

    @property
    def is_user_defined(self) -> bool:
        return self.place is not None

    @property
    def is_atomic(self) -> bool:
        return self.match & 0x7F == AMO and not self.is_user_defined

    @property
    def written(self) -> str:
        return f"{self.mnemonic} {self.syntax}".strip()

    def operand(self, name: str) -> Operand:
        return next(operand for operand in self.operands if operand.name == name)

    def encode(self, **fields: int) -> int:
        """The word for the given operand numbers, which must be in range."""
        word = self.match
        for operand in self.operands:
            word |= operand.insert(fields[operand.name])
        return word

    def fields(self, word: int) -> dict[str, int]:
        return {operand.name: operand.extract(word) for operand in self.operands}

    def overlaps(self, other: Instruction) -> bool:
        """Whether some word would be both."""
        return not (self.match ^ other.match) & self.mask & other.mask

    def __repr__(self) -> str:
        return f"<{self.mnemonic} {self.syntax}>"


class Extension:
    """A named group of instructions and the state that they share."""

    is_user_defined = True

    def __init__(self, name: str, description: str = "") -> None:
        checks.check_name(name, "an extension", r"[A-Za-z_][\w. -]*")
        self.name = name
        self.description = str(description)
        self.instructions: list[Instruction] = []
        self.compressed: list[Compressed] = []
        self.states: list[State] = []
        self._state_places: dict[State, Place] = {}
        #: For each instruction whose first choice of encoding was taken, that encoding.
        self._displaced: dict[Instruction, int] = {}

    def instruction(
        self,
        syntax: str,
        match: int | None = None,
        cost: CostClass | None = None,
        *,
        opcode: int | None = None,
        funct3: int | None = None,
        funct7: int | None = None,
        ignored: int = 0,
        latency: int | None = None,
        energy_pj: float | None = None,
        delay_ns: float | None = None,
        area_um2: float | None = None,
    ) -> Callable[[Behaviour], Instruction]:
        """Declare the decorated function, which is run at once and checked.

        Give all the fixed bits as `match`, or any of `opcode`, `funct3` and `funct7`; a free
        encoding supplies the rest. Decoding disregards the `ignored` bits. The cost class follows
        from the behaviour unless it is given. See `Stated` for the last three.
        """
        if not isinstance(syntax, str):
            raise DeclarationError('give the syntax, as in @mine.instruction("mac rd, rs1, rs2")')
        mnemonic, _, written = " ".join(syntax.split()).partition(" ")
        operands = placement.operands_of(written)
        place = _caller()
        stated = Stated(energy_pj, delay_ns, area_um2)
        checks.check_syntax(mnemonic, written, operands)
        checks.check_costs(latency, stated._asdict())
        if cost is not None and cost not in get_args(CostClass):
            raise DeclarationError(f"cost is one of {', '.join(get_args(CostClass))}, not {cost!r}")
        variable = _variable_bits(operands, ignored)
        given = {"opcode": opcode, "funct3": funct3, "funct7": funct7}
        fields = {name: value for name, value in given.items() if value is not None}
        if match is not None and fields:
            raise DeclarationError("give either match, or opcode, funct3 and funct7, not both")
        fixed = sum(placement.field_bits(*field) for field in fields.items())
        if match is not None or opcode is not None:
            checks.check_encoding(fixed if match is None else match, variable)
        for operand in operands:
            if operand.mask & (match or fixed):
                raise DeclarationError(f"{mnemonic}: the encoding sets bits of {operand.name}")

        def declare(behaviour: Behaviour) -> Instruction:
            effects = checks.checked_effects(behaviour, operands)
            bits = match or self._encoding(mnemonic, variable, fields)
            declared = Instruction(
                mnemonic=mnemonic,
                syntax=written,
                operands=operands,
                match=bits & ~variable,
                mask=WORD & ~variable,
                cost=cost or cast(CostClass, checks.natural_cost(effects)),
                behaviour=behaviour,
                extension=self.name,
                latency=latency,
                stated=stated,
                place=place,
            )
            vars(declared)["effects"] = effects  # a behaviour runs only once
            self.instructions.append(declared)
            drawn = match or placement.free_encoding(mnemonic, variable, fields, [])
            if drawn and drawn != bits:
                self._displaced[declared] = drawn
            return declared

        return declare

    def state(self, name: str, width: int = 32) -> State:
        """A private register, zero at reset. Behaviours read and write it as `x[state]`."""
        checks.check_name(name, "a state")
        if type(width) is not int or not 1 <= width <= 64:
            raise DeclarationError(f"{name}: state holds 1 to 64 bits, not {width!r}")
        state = State(name, width)
        self.states.append(state)
        self._state_places[state] = _caller()
        return state

    def part(self, instructions: Iterable[Instruction], name: str | None = None) -> Extension:
        """A copy that has only these of its instructions."""
        part = copy(self)
        part.name = name or self.name
        part.instructions = list(instructions)
        return part

    def unsettled(self) -> Iterator[str]:
        """A note on each encoding that depends on the order of declarations, with the remedy."""
        for moved, drawn in self._displaced.items():
            holder = next(
                i for i in self.instructions if not (i.match ^ drawn) & i.mask & moved.mask
            )
            keywords = placement.as_keywords(moved.match, WORD & ~moved.mask)
            yield (
                f"{moved.place}: note: {holder.mnemonic} has the encoding that {moved.mnemonic} "
                f"would get alone. If {moved.mnemonic} is the older, it has moved: declare it "
                f"first. Otherwise give it {keywords}"
            )

    def _encoding(self, mnemonic: str, variable: int, fields: dict[str, int]) -> int:
        # If all is given, an overlap is left for `InstructionSet` to report with both names.
        is_whole = all(n in fields or not m & ~variable for n, m in placement.FIELDS.items())
        taken = [] if is_whole else [(i.match, i.mask) for i in self.instructions]
        match = placement.free_encoding(mnemonic, variable, fields, taken)
        if match is None:
            raise DeclarationError(
                f"no free encoding is left for {mnemonic}; narrower immediates need less room"
            )
        return match


class BuiltIn(Extension):
    """One of rvhd's own extensions.

    To keep start-up short, a behaviour runs only when it is needed, and is not checked.
    """

    is_user_defined = False

    def instruction(  # type: ignore[override]
        self, syntax: str, match: int, cost: CostClass = "alu", *, ignored: int = 0
    ) -> Callable[[Behaviour], Instruction]:
        mnemonic, _, written = syntax.partition(" ")
        operands = placement.operands_of(written)
        mask = WORD & ~_variable_bits(operands, ignored)

        def declare(behaviour: Behaviour) -> Instruction:
            self.instructions.append(
                Instruction(mnemonic, written, operands, match, mask, cost, behaviour, self.name)
            )
            return self.instructions[-1]

        return declare


def _variable_bits(operands: Iterable[Operand], ignored: int) -> int:
    return ignored | sum(operand.mask for operand in operands)


def _caller() -> Place:
    frame = sys._getframe(2)
    return Place(frame.f_code.co_filename, frame.f_lineno)


class Decoded(NamedTuple):
    """An instruction word taken apart. `reads` and `writes` are masks of registers, without x0.

    A compressed instruction has its own word and size, and the other fields of the instruction that
    it expands to.
    """

    instruction: Instruction
    word: int
    size: int
    fields: dict[str, int]
    reads: int
    writes: int


class InstructionSet:
    """Extensions put together, with no encoding or mnemonic used twice."""

    def __init__(self, extensions: Iterable[Extension], inputs: Iterable[str] = ()) -> None:
        self.extensions = tuple(extensions)
        #: The files that were read to declare it.
        self.inputs = tuple(inputs)
        #: What `load_isa` was given, so that another process can load the same.
        self.sources: tuple[object, ...] = self.extensions
        self.states = [state for extension in self.extensions for state in extension.states]
        self.compressed = [short for extension in self.extensions for short in extension.compressed]
        #: The address of every instruction is a multiple of this.
        self.alignment = SHORT_SIZE if self.compressed else BASE_SIZE
        self.by_mnemonic: dict[str, Instruction] = {}
        self._by_opcode: dict[int, list[Instruction]] = {}
        self._positions: dict[str, int] = {}
        self._decoded: dict[int, Decoded] = {}
        owners: dict[str, str] = {}
        for extension in self.extensions:
            for instruction in extension.instructions:
                self._add(instruction)
            for state in extension.states:
                if state.name in owners:
                    raise DeclarationError(
                        f"{owners[state.name]} already has a state named '{state.name}'",
                        extension._state_places.get(state),
                    )
                owners[state.name] = extension.name

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.by_mnemonic.values())

    def __getitem__(self, mnemonic: str) -> Instruction:
        return self.by_mnemonic[mnemonic]

    def index(self, instruction: Instruction) -> int:
        """Its position in the order of iteration."""
        return self._positions[instruction.mnemonic]

    def find_compressed(self, word: int) -> Compressed | None:
        if self.compressed and is_compressed(word):
            for short in self._by_quadrant_and_funct3[word & _QUADRANT_AND_FUNCT3]:
                if short.matches(word):
                    return short
        return None

    def expand(self, word: int) -> int:
        """The 32-bit word that a compressed instruction stands for. Any other comes back as is."""
        short = self.find_compressed(word)
        return short.expand(word) if short else word

    def find(self, word: int) -> Instruction | None:
        """The instruction that a word encodes. For a compressed word, it is the base one."""
        if is_compressed(word):
            short = self.find_compressed(word)
            return self.by_mnemonic.get(short.base.mnemonic) if short else None
        for instruction in self._by_opcode.get(word & 0x7F, ()):
            if word & instruction.mask == instruction.match:
                return instruction
        return None

    def find_all(self, code: bytes) -> set[Instruction]:
        """The instructions in some machine code.

        Most are told apart by their opcode and funct fields, so only the other words are looked up
        one by one.
        """
        shorts: set[int] = set()
        if self.compressed:
            shorts = set(short_words(code))
            code = base_instructions(code)
        keys = masked_words(code, _OPCODE_AND_FUNCTS)
        distinct = set(keys)
        ambiguous = {
            key
            for instruction in self
            if instruction.mask & ~_OPCODE_AND_FUNCTS
            for key in distinct
            if not (key ^ instruction.match) & instruction.mask & _OPCODE_AND_FUNCTS
        }
        words = compress(words_of(code), map(ambiguous.__contains__, keys))
        return set(filter(None, map(self.find, {*(distinct - ambiguous), *words, *shorts})))

    def decode(self, word: int) -> Decoded | None:
        if word in self._decoded:
            return self._decoded[word]
        instruction = self.find(word)
        if instruction is None:
            return None
        fields = instruction.fields(self.expand(word))
        effects = instruction.effects
        reads = writes = 0
        for name in effects.reads:
            reads |= 1 << fields[name]
        for name in effects.writes:
            writes |= 1 << fields[name]
        if len(self._decoded) > _MAX_DECODED:
            self._decoded.clear()
        decoded = Decoded(instruction, word, size_of(word), fields, reads & ~1, writes & ~1)
        self._decoded[word] = decoded
        return decoded

    @cached_property
    def _by_quadrant_and_funct3(self) -> defaultdict[int, list[Compressed]]:
        groups = defaultdict(list)
        for short in self.compressed:
            groups[short.match & _QUADRANT_AND_FUNCT3].append(short)
        return groups

    def _add(self, new: Instruction) -> None:
        if old := self.by_mnemonic.get(new.mnemonic):
            message = f"{new.mnemonic} is already declared by {_origin(old)}"
            raise DeclarationError(message, new.place)
        neighbours = self._by_opcode.setdefault(new.match & 0x7F, [])
        for old in neighbours:
            if old.overlaps(new):
                raise DeclarationError(
                    f"the encodings of {new.mnemonic} and {old.mnemonic} overlap: "
                    f"{old.match | new.match:#010x} would be both. {old.mnemonic} is declared by "
                    f"{_origin(old)}{self._suggest_encoding(new)}",
                    new.place,
                )
        neighbours.append(new)
        self._positions[new.mnemonic] = len(self.by_mnemonic)
        self.by_mnemonic[new.mnemonic] = new

    def _suggest_encoding(self, new: Instruction) -> str:
        taken = [(i.match, i.mask) for e in self.extensions for i in e.instructions]
        variable = WORD & ~new.mask
        free = placement.free_encoding(new.mnemonic, variable, {}, taken)
        return f"; {placement.as_keywords(free, variable)} is free" if free else ""


def _origin(instruction: Instruction) -> str:
    if instruction.is_user_defined:
        return f"{instruction.extension} at {instruction.place}"
    return instruction.extension
