"""Operands and expressions, and GNU's arithmetic on them.

The parser gives names as strings. `ObjectFile.bind` replaces each with what it means at that
point of the file, and whatever is not yet a number waits, as a small tree, for the linker.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.source import Line
from rvhd.isa.words import signed

if TYPE_CHECKING:
    from rvhd.assembler.sections import Section


class Symbol:
    """A label (a place in a `section`), a name for a `value`, or so far only a reference."""

    __slots__ = (
        "binding",
        "frag",
        "kind",
        "line",
        "name",
        "offset",
        "section",
        "size",
        "target",
        "value",
    )

    def __init__(self, name: str) -> None:
        self.name = name
        self.section: Section | None = None
        self.offset = 0
        #: How many of the section's frags lie before it.
        self.frag = 0
        self.value: Expression | None = None
        #: Where it was defined.
        self.line: Line | None = None
        self.binding: Literal["local", "weak", "common", "global"] = "local"
        self.kind: Literal["function", "object", "label"] = "label"
        self.size: Expression = 0
        #: The definition that linking chose instead of this one.
        self.target: Symbol | None = None


class Operation(NamedTuple):
    operator: str
    left: Expression
    right: Expression


class Relocation(NamedTuple):
    """`%kind(argument)`."""

    kind: str
    argument: Expression


class Memory(NamedTuple):
    """`offset(base)`. With no offset, `(s1)` may also be a symbol in brackets."""

    offset: Expression | None
    base: str


class Repeat(NamedTuple):
    """RARS's `value:times`."""

    value: Expression
    times: Expression


Expression: TypeAlias = int | str | Symbol | Operation | Relocation | Memory
Argument: TypeAlias = Expression | Repeat | bytes


def high_part(value: int) -> int:
    """The upper immediate that gives `value` once the signed low part is added."""
    return (value + 0x800) >> 12 & 0xFFFFF


def low_part(value: int) -> int:
    return signed(value, 12)


def _quotient(left: int, right: int) -> int:
    if right == 0:
        raise Problem("division by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _shift_count(count: int) -> int:
    if not 0 <= count < 64:
        raise Problem(f"cannot shift by {count}; the count runs from 0 to 63")
    return count


# A true comparison is -1, but a true && or || is 1, and >> fills with zeros.
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": lambda a, b: a << _shift_count(b),
    ">>": lambda a, b: a % (1 << 64) >> _shift_count(b),
    "|": operator.or_,
    "&": operator.and_,
    "^": operator.xor,
    "!": lambda a, b: a | ~b,
    "==": lambda a, b: -(a == b),
    "!=": lambda a, b: -(a != b),
    "<>": lambda a, b: -(a != b),
    "<": lambda a, b: -(a < b),
    "<=": lambda a, b: -(a <= b),
    ">": lambda a, b: -(a > b),
    ">=": lambda a, b: -(a >= b),
    "&&": lambda a, b: int(bool(a and b)),
    "||": lambda a, b: int(bool(a or b)),
}
_DIFFERENCES = ("-", "==", "!=", "<>", "<", "<=", ">", ">=")


def calculate(symbol: str, left: int, right: int) -> int:
    return signed(_OPERATORS[symbol](left, right), 64)


def combine(symbol: str, left: Expression, right: Expression) -> Expression:
    """`left symbol right`, worked out as far as is possible before linking."""
    if isinstance(left, int) and isinstance(right, int):
        return calculate(symbol, left, right)
    (first, first_addend), (second, second_addend) = split(left), split(right)
    if symbol in _DIFFERENCES and first and second and _fixed_apart(first, second):
        return calculate(symbol, first.offset + first_addend, second.offset + second_addend)
    if symbol in ("+", "-") and first and isinstance(right, int):
        return Operation("+", first, calculate(symbol, first_addend, right))
    if symbol == "+" and second and isinstance(left, int):
        return Operation("+", second, calculate(symbol, left, second_addend))
    return Operation(symbol, left, right)


def split(expression: Expression) -> tuple[Symbol | None, int]:
    """The symbol and the addend, where the expression is no more than their sum."""
    if isinstance(expression, Symbol):
        return expression, 0
    match expression:
        case Operation("+", Symbol() as symbol, int(addend)):
            return symbol, addend
    return None, 0


def _fixed_apart(first: Symbol, second: Symbol) -> bool:
    return (
        first.section is not None and first.section is second.section and first.frag == second.frag
    )
