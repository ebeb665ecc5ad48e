"""Assembles the commonest statements by look-up: those with only registers and numbers in them.

A large program seldom repeats a whole statement, but it has few distinct operands. So the bits that
each piece of text gives in each place of a form are worked out once, and a word is their sum.
Anything else, and any mistake, is left to `instructions`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from operator import getitem

from rvhd.assembler import pseudo
from rvhd.assembler.fields import Field, fits
from rvhd.assembler.forms import Form, Forms
from rvhd.assembler.fragments import load_immediate
from rvhd.isa import REGISTER_NUMBERS
from rvhd.isa.sizes import BASE_SIZE, word_bytes

#: Without a leading zero, which dialects read differently.
_NUMBER_OR_MEMORY = r"(-?(?:0x[0-9a-fA-F]{1,8}|[1-9][0-9]{0,9}|0))(?:\((\w+)\))?"
#: How many values each kind of operand has.
_SLOTS = {"register": 1, "immediate": 1, "memory": 2}
#: In place of bits. Either makes a sum negative, and the second makes it lower than the first can.
_MISFIT = -1 << 40
_UNKNOWN = -1 << 50


@lru_cache(1 << 16)
def _operand(text: str) -> tuple[str, tuple[int, ...]]:
    """Its kind and its values. The kind is empty unless it is plain."""
    text = text.strip()
    if text in REGISTER_NUMBERS:
        return "register", (REGISTER_NUMBERS[text],)
    match = re.fullmatch(_NUMBER_OR_MEMORY, text)
    if match and not match[2]:
        return "immediate", (int(match[1], 0),)
    if match and match[2] in REGISTER_NUMBERS:
        return "memory", (int(match[1], 0), REGISTER_NUMBERS[match[2]])
    return "", ()


class _Bits(dict[str, int]):
    """For one kind of operand, whose values go into these fields."""

    def __init__(self, slot: str, fields: tuple[tuple[Field, int], ...]) -> None:
        self._slot, self._fields = slot, fields

    def __missing__(self, text: str) -> int:
        kind, values = _operand(text)
        if kind != self._slot:
            may_be_symbol = (kind, self._slot) == ("register", "immediate")
            bits = _UNKNOWN if may_be_symbol or not kind else _MISFIT
        elif all(values[index] in field.values for field, index in self._fields):
            bits = sum(field.insert(values[index]) for field, index in self._fields)
        else:
            bits = _UNKNOWN
        self[text] = bits
        return bits


#: A form, its word with the first operand in it, and the bits of the other operands.
_Candidate = tuple[Form, int, list[_Bits]]


class PlainInstructions:
    def __init__(self, forms: Forms, is_compressing: bool, is_macro: Callable[[str], bool]) -> None:
        self._forms, self._is_compressing, self._is_macro = forms, is_compressing, is_macro
        #: By the text up to the first comma, and the number of commas.
        self._candidates: dict[tuple[str, int], list[_Candidate]] = {}
        self._bits: dict[object, _Bits] = {}

    def note_macro(self) -> None:
        """One has been defined, and may hide an instruction."""
        self._candidates.clear()

    def assemble(self, statement: str) -> bytes | None:
        head, *others = statement.split(",")
        candidates = self._candidates.get((head, len(others)))
        for form, word, tables in (
            self._find(head, len(others)) if candidates is None else candidates
        ):
            word = sum(map(getitem, tables, others), word)
            if word >= 0 and self._is_compressing:
                return _shortest(form, head, others, word)
            if word >= 0:
                return word.to_bytes(BASE_SIZE, "little")
            if word < _UNKNOWN // 2:
                break
        return None if self._is_compressing else self._constant(head, others)

    def _constant(self, head: str, others: list[str]) -> bytes | None:
        """`li`, which takes one word or two."""
        if not head.startswith(("li ", "li\t")) or len(others) != 1 or self._is_macro("li"):
            return None
        (kind, register), (other_kind, number) = _operand(head[3:]), _operand(others[0])
        if (kind, other_kind) == ("register", "immediate") and fits(number[0], 32):
            return load_immediate(register[0], number[0])
        return None

    def _find(self, head: str, commas: int) -> list[_Candidate]:
        """The forms with so many operands, in their order, as far as they are plain."""
        mnemonic, *first = head.split(None, 1) or [""]
        if not first or mnemonic not in self._forms.mnemonics or self._is_macro(mnemonic):
            return []
        candidates = self._candidates[head, commas] = []
        for form in () if mnemonic in pseudo.REAL_IN_ZBB else self._forms[mnemonic]:
            if form.pattern or (len(form.slots) == commas + 1 and not _is_plain(form)):
                break
            if len(form.slots) == commas + 1:
                own, *tables = self._tables_of(form)
                candidates.append((form, form.steps[0].word + own[first[0]], tables))
        return candidates

    def _tables_of(self, form: Form) -> list[_Bits]:
        tables, start = [], 0
        for slot in form.slots:
            own = range(start, start + _SLOTS[slot])
            fields = tuple(
                (f, index - start) for f, index, _ in form.steps[0].fields if index in own
            )
            if (slot, fields) not in self._bits:
                self._bits[slot, fields] = _Bits(slot, fields)
            tables.append(self._bits[slot, fields])
            start = own.stop
        return tables


def _is_plain(form: Form) -> bool:
    if form.mark or len(form.steps) != 1 or not _SLOTS.keys() >= set(form.slots):
        return False
    return not any(field.kind == "target" or half for field, _, half in form.steps[0].fields)


def _shortest(form: Form, head: str, others: list[str], word: int) -> bytes:
    from rvhd.assembler.compressed import shortest

    mnemonic, first = head.split(None, 1)
    values = [value for text in (first, *others) for value in _operand(text)[1]]
    found = shortest(mnemonic, form.slots, values)
    return word_bytes(found[0] if found else word)
