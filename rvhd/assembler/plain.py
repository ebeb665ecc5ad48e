"""Assembles the commonest statements by look-up: those with only registers and numbers in them.

A large program seldom repeats a whole statement, but it has few distinct operands. So the bits that
each piece of text gives in each place of a form are worked out once, and a word is their sum.
Anything else, and any mistake, is left to `instructions`.
"""

from __future__ import annotations

import re
from collections.abc import Container
from functools import lru_cache
from operator import getitem
from typing import NamedTuple

from rvhd.assembler import pseudo
from rvhd.assembler.fields import Field, fits
from rvhd.assembler.forms import Form, Forms
from rvhd.assembler.fragments import load_immediate
from rvhd.isa import REGISTER_NUMBERS
from rvhd.isa.sizes import BASE_SIZE, word_bytes

#: A number has no leading zero here, since dialects read that differently.
_NUMBER_OR_MEMORY = re.compile(r"(-?(?:0x[0-9a-fA-F]{1,8}|[1-9][0-9]{0,9}|0))(?:\((\w+)\))?")
#: How many values each kind of operand has.
_VALUE_COUNTS = {"register": 1, "immediate": 1, "memory": 2}
#: In place of an operand's bits, this makes the sum negative: the next form may fit.
_MISFIT = -1 << 40
#: This makes the sum lower than misfits can: only `instructions` can judge the operand.
_UNKNOWN = -1 << 50


class _Operand(NamedTuple):
    #: It is empty if the operand is not plain.
    kind: str
    values: tuple[int, ...]


@lru_cache(1 << 16)
def _operand(text: str) -> _Operand:
    text = text.strip()
    if text in REGISTER_NUMBERS:
        return _Operand("register", (REGISTER_NUMBERS[text],))
    match = _NUMBER_OR_MEMORY.fullmatch(text)
    if match and not match[2]:
        return _Operand("immediate", (int(match[1], 0),))
    if match and match[2] in REGISTER_NUMBERS:
        return _Operand("memory", (int(match[1], 0), REGISTER_NUMBERS[match[2]]))
    return _Operand("", ())


class _Bits(dict[str, int]):
    """The bits that each text gives as one operand. Each field comes with its value's index."""

    def __init__(self, slot: str, fields: tuple[tuple[Field, int], ...]) -> None:
        self._slot = slot
        self._fields = fields

    def __missing__(self, text: str) -> int:
        bits = self[text] = self._encode(*_operand(text))
        return bits

    def _encode(self, kind: str, values: tuple[int, ...]) -> int:
        if kind != self._slot:
            may_be_symbol = (kind, self._slot) == ("register", "immediate")
            return _UNKNOWN if may_be_symbol or not kind else _MISFIT
        bits = 0
        for field, index in self._fields:
            if values[index] not in field.values:
                return _UNKNOWN
            bits |= field.insert(values[index])
        return bits


class _Candidate(NamedTuple):
    form: Form
    #: The first operand is already in it.
    word: int
    other_operands: list[_Bits]


class PlainInstructions:
    def __init__(self, forms: Forms, is_compressing: bool, macros: Container[str]) -> None:
        self._forms = forms
        self._is_compressing = is_compressing
        self._macros = macros
        #: The key is the text up to the first comma, and the number of commas.
        self._candidates: dict[tuple[str, int], list[_Candidate]] = {}
        self._bits: dict[object, _Bits] = {}

    def note_macro(self) -> None:
        """A macro has been defined, and may hide an instruction."""
        self._candidates.clear()

    def assemble(self, statement: str) -> bytes | None:
        head, *others = statement.split(",")
        if not others:  # its operand is a label, or else the reader remembers it whole
            return None
        candidates = self._candidates.get((head, len(others)))
        if candidates is None:
            candidates = self._find(head, len(others))
        for form, word, tables in candidates:
            word = sum(map(getitem, tables, others), word)
            if word >= 0 and self._is_compressing:
                return _shortest(form, head, others, word)
            if word >= 0:
                return word.to_bytes(BASE_SIZE, "little")
            if word < _UNKNOWN // 2:
                break
        return self._constant(head, others) if head.startswith(("li ", "li\t")) else None

    def _constant(self, head: str, others: list[str]) -> bytes | None:
        """Assemble `li`, whose length depends on its value."""
        register = _operand(head[3:])
        number = _operand(others[0])
        if (register.kind, number.kind) != ("register", "immediate") or len(others) != 1:
            return None
        if "li" in self._macros or not fits(number.values[0], 32):
            return None
        if self._is_compressing:
            from rvhd.assembler.compressed import shortest_constant

            return shortest_constant("li", register.values[0], number.values[0])
        return load_immediate(register.values[0], number.values[0])

    def _find(self, head: str, commas: int) -> list[_Candidate]:
        """The forms that take so many operands, in their order, up to one that is not plain."""
        words = head.split(None, 1)
        if len(words) < 2 or words[0] not in self._forms.mnemonics or words[0] in self._macros:
            return []
        mnemonic, first = words
        candidates = self._candidates[head, commas] = []
        if mnemonic in pseudo.REAL_IN_ZBB:  # the reader must learn that it was used
            return candidates
        for form in self._forms[mnemonic]:
            has_as_many = len(form.slots) == commas + 1
            if form.pattern or (has_as_many and not _is_plain(form)):
                break
            if has_as_many:
                first_bits, *others = self._tables_of(form)
                candidates.append(_Candidate(form, form.steps[0].word + first_bits[first], others))
        return candidates

    def _tables_of(self, form: Form) -> list[_Bits]:
        tables = []
        start = 0
        for slot in form.slots:
            stop = start + _VALUE_COUNTS[slot]
            fields = tuple(
                (field, index - start)
                for field, index, _ in form.steps[0].fields
                if start <= index < stop
            )
            tables.append(self._bits.setdefault((slot, fields), _Bits(slot, fields)))
            start = stop
        return tables


def _is_plain(form: Form) -> bool:
    if form.mark or len(form.steps) != 1 or not set(form.slots) <= _VALUE_COUNTS.keys():
        return False
    fields = form.steps[0].fields
    return not any(field.kind == "target" or relocation for field, _, relocation in fields)


def _shortest(form: Form, head: str, others: list[str], word: int) -> bytes:
    from rvhd.assembler.compressed import shortest

    mnemonic, first = head.split(None, 1)
    values = [value for text in (first, *others) for value in _operand(text).values]
    found = shortest(mnemonic, form.slots, values)
    return word_bytes(found.halfword if found else word)
