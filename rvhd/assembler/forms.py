"""The ways in which each mnemonic can be written, derived from the declarations and `pseudo`.

A form has a *slot* for each written operand and a *step* for each word that it emits. Forms are
built when their mnemonic is first used.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from rvhd.assembler import pseudo
from rvhd.assembler.choice import Mark
from rvhd.assembler.csr_names import CSR_NUMBERS
from rvhd.assembler.fields import Field, field_of
from rvhd.isa import REGISTER_NUMBERS, STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.encoding import OPERANDS, ORDERINGS, Operand

if TYPE_CHECKING:
    from rvhd.assembler.compressed import Spelling

_NAME = re.compile(r"-?\w+")
_HALVES = {
    "hi": "hi",
    "lo": "lo",
    "far_hi": "pcrel_hi",
    "far_lo": "paired_lo",
    "got_hi": "got_pcrel_hi",
    "got_lo": "paired_lo",
    "tls_hi": "tls_ie_pcrel_hi",
    "tls_lo": "paired_lo",
}


class Step(NamedTuple):
    word: int
    #: A field, the index of the value that fills it, and the relocation to apply on the way.
    fields: tuple[tuple[Field, int, str], ...]


class Form(NamedTuple):
    syntax: str
    #: An operand kind, or `memory` for `immediate(register)`, which gives two values.
    #: A `pointer` is `(register)` or `0(register)`.
    slots: tuple[str, ...]
    steps: tuple[Step, ...]
    #: Takes apart operands with punctuation of their own, such as `rd, [rs1]+`.
    pattern: re.Pattern[str] | None = None
    #: The dialects that accept it, if GNU as does not.
    mark: Mark | None = None
    #: A 16-bit instruction has this in place of `steps`.
    compressed: Spelling | None = None


class Forms:
    def __init__(self, isa: InstructionSet) -> None:
        self._declared = {instruction.mnemonic.lower(): instruction for instruction in isa}
        #: The bits that the ending of an atomic instruction's mnemonic sets.
        self._orderings: dict[str, int] = {}
        for instruction in (i for i in isa if i.is_atomic):
            for ending, bits in ORDERINGS.items():
                self._declared[instruction.mnemonic + ending] = instruction
                self._orderings[instruction.mnemonic + ending] = bits
        self._built: dict[str, list[Form]] = {}
        self._compressed: Mapping[str, list[Spelling]] = {}
        if isa.compressed:
            from rvhd.assembler.compressed import explicit_spellings

            self._compressed = explicit_spellings()
        self.mnemonics = {*self._declared, *self._compressed, *_spellings(), "li"}

    def __getitem__(self, mnemonic: str) -> list[Form]:
        if mnemonic not in self._built:
            self._built[mnemonic] = self._build(mnemonic)
        return self._built[mnemonic]

    def extension_of(self, mnemonic: str) -> str | None:
        """The extension that declares this mnemonic."""
        if instruction := self._declared.get(mnemonic):
            return instruction.extension
        return "C" if mnemonic in self._compressed else None

    def _build(self, mnemonic: str) -> list[Form]:
        if mnemonic in self._orderings:
            return [_atomic_form(self._declared[mnemonic], self._orderings[mnemonic])]
        forms = []
        if instruction := self._declared.get(mnemonic):
            forms.append(_own_form(instruction))
        if mnemonic in pseudo.OPTIONAL_I and (immediate := self._declared.get(f"{mnemonic}i")):
            forms.append(_own_form(immediate))
        forms += map(compressed_form, self._compressed.get(mnemonic, ()))
        for syntax, expansion, mark in _spellings().get(mnemonic, ()):
            names = _NAME.findall(syntax)
            steps = tuple(_step(names, text) for text in expansion.split("; "))
            slots, _ = _slots(syntax, OPERANDS)
            forms.append(Form(syntax, slots, steps, None, mark))
        return forms


forms_of = lru_cache(8)(Forms)


def _own_form(instruction: Instruction) -> Form:
    operands = {operand.name: operand for operand in instruction.operands}
    return direct_form(instruction.syntax, instruction.match, operands)


def compressed_form(spelling: Spelling) -> Form:
    slots, _ = _slots(spelling.syntax, {"sp": OPERANDS["rs1"], **spelling.layout.operands})
    return Form(spelling.syntax, slots, (), compressed=spelling)


def _atomic_form(instruction: Instruction, ordering: int) -> Form:
    form = direct_form(instruction.syntax, instruction.match | ordering, OPERANDS)
    return form._replace(slots=(*form.slots[:-1], "pointer"), pattern=None)


def direct_form(syntax: str, match: int, operands: Mapping[str, Operand]) -> Form:
    """One word, with each operand in the field of its name."""
    names = re.findall(r"\w+", syntax)
    fields = tuple((field_of(operands[name]), index, "") for index, name in enumerate(names))
    slots, pattern = _slots(syntax, operands)
    return Form(syntax, slots, (Step(match, fields),), pattern)


@cache
def _spellings() -> dict[str, list[tuple[str, str, Mark | None]]]:
    spellings: dict[str, list[tuple[str, str, Mark | None]]] = {}
    tables: dict[Mark | None, dict[str, str]]
    tables = {None: pseudo.GNU, "ripes": pseudo.WITHOUT_BRACKETS, "course": pseudo.COURSE}
    for mark, table in tables.items():
        for written, expansion in table.items():
            mnemonic, _, syntax = written.partition(" ")
            spellings.setdefault(mnemonic, []).append((syntax, expansion, mark))
    return spellings


def _slots(
    syntax: str, operands: Mapping[str, Operand]
) -> tuple[tuple[str, ...], re.Pattern[str] | None]:
    def kind(name: str) -> str:
        return operands[name].kind if name in operands else name

    shape = re.sub(r"\w+", lambda name: kind(name[0]), syntax)
    slots = shape.replace(" ", "").replace("immediate(register)", "memory").split(",")
    if all(slot.isidentifier() for slot in slots):
        return tuple(slots), None
    if not syntax:
        return (), None
    pieces = {"register": r"([\w.$]++)", ",": ",?"}
    pattern = r"\s*+".join(
        pieces.get(token, r"([^,]{0,200}?)" if token.isidentifier() else re.escape(token))
        for token in re.findall(r"\w+|\S", shape)
    )
    return tuple(re.findall(r"\w+", shape)), re.compile(pattern)


def _step(names: list[str], text: str) -> Step:
    if text.startswith("0x"):
        return Step(int(text, 16), ())
    mnemonic, _, written = text.partition(" ")
    instruction: Instruction = STANDARD_ISA[mnemonic]
    word = instruction.match
    fields = []
    for operand, token in zip(instruction.operands, _NAME.findall(written), strict=True):
        if token in names:
            fields.append((field_of(operand), names.index(token), ""))
        elif token in _HALVES:
            index = names.index("symbol" if "symbol" in names else "address")
            fields.append((field_of(operand), index, _HALVES[token]))
        else:
            named = REGISTER_NUMBERS.get(token, CSR_NUMBERS.get(token))
            word |= operand.insert(int(token) if named is None else named)
    return Step(word, tuple(fields))
