"""The tests of `.if` and its relatives."""

import operator
from collections.abc import Callable
from functools import partial

from rvhd.assembler.data import arguments
from rvhd.assembler.directives import checked_name
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_string

Condition = Callable[[ObjectFile, str], bool]


def _against_zero(compare: Callable[[int, int], bool], obj: ObjectFile, text: str) -> bool:
    return compare(obj.constant(text), 0)


def _is_defined(obj: ObjectFile, text: str) -> bool:
    return text in obj.replacements or obj.is_defined(checked_name(text))


def _same_text(obj: ObjectFile, text: str) -> bool:
    first, _, second = text.partition(",")
    return first.split() == second.split()


def _same_string(obj: ObjectFile, text: str) -> bool:
    first, second = arguments(text, 2, 2)
    return parse_string(first) == parse_string(second)


def _opposite(condition: Condition) -> Condition:
    return lambda obj, text: not condition(obj, text)


CONDITIONS: dict[str, Condition] = {
    ".if": partial(_against_zero, operator.ne),
    **{
        f".if{name}": partial(_against_zero, getattr(operator, name))
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    ".ifdef": _is_defined,
    ".ifndef": _opposite(_is_defined),
    ".ifnotdef": _opposite(_is_defined),
    ".ifb": lambda obj, text: not text,
    ".ifnb": lambda obj, text: bool(text),
    ".ifc": _same_text,
    ".ifnc": _opposite(_same_text),
    ".ifeqs": _same_string,
    ".ifnes": _opposite(_same_string),
}
