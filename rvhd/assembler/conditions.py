"""The tests of `.if` and its relatives."""

import operator
from collections.abc import Callable
from functools import partial

from rvhd.assembler.data import arguments
from rvhd.assembler.directives import checked_name
from rvhd.assembler.parser import parse_string
from rvhd.assembler.unit import Unit

Condition = Callable[[Unit, str], bool]


def _against_zero(compare: Callable[[int, int], bool], unit: Unit, text: str) -> bool:
    return compare(unit.constant(text), 0)


def _is_defined(unit: Unit, text: str) -> bool:
    return text in unit.replacements or unit.is_defined(checked_name(text))


def _same_text(unit: Unit, text: str) -> bool:
    first, _, second = text.partition(",")
    return first.split() == second.split()


def _same_string(unit: Unit, text: str) -> bool:
    first, second = arguments(text, 2, 2)
    return parse_string(first) == parse_string(second)


def _opposite(condition: Condition) -> Condition:
    return lambda unit, text: not condition(unit, text)


CONDITIONS: dict[str, Condition] = {
    ".if": partial(_against_zero, operator.ne),
    **{
        f".if{name}": partial(_against_zero, getattr(operator, name))
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    ".ifdef": _is_defined,
    ".ifndef": _opposite(_is_defined),
    ".ifnotdef": _opposite(_is_defined),
    ".ifb": lambda unit, text: not text,
    ".ifnb": lambda unit, text: bool(text),
    ".ifc": _same_text,
    ".ifnc": _opposite(_same_text),
    ".ifeqs": _same_string,
    ".ifnes": _opposite(_same_string),
}
