"""Describes registers as sums of what registers held earlier, plus an offset within known bounds.

That is enough to bound the addresses of array walks and of look-ups with a masked index.
All arithmetic is modulo 2^32, as the guest's is.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from math import gcd
from typing import NamedTuple

from rvhd.flow import registers_in
from rvhd.isa import Decoded, Instruction, Value
from rvhd.isa.words import WORD

#: Pairs of a register and its factor, in order.
Terms = tuple[tuple[int, int], ...]

#: An offset that can vary by more than this counts as unknown.
MAX_SPREAD = 0x4000
#: A user's expression may be deeper than Python's stack, and is no address if it is this large.
_MAX_NODES = 12


class Affine(NamedTuple):
    """The sum of the terms, plus one of `low`, `low + step` and so on up to `high`."""

    terms: Terms
    low: int
    high: int
    step: int = 0

    @property
    def constant(self) -> int | None:
        return self.low & WORD if self.low == self.high and not self.terms else None


#: By register number. A register whose value is unknown is left out.
Known = Mapping[int, Affine]


def itself(register: int) -> Affine:
    return Affine(((register, 1),), 0, 0) if register else Affine((), 0, 0)


def either(first: Known, second: Known) -> dict[int, Affine]:
    """What is known where two paths join."""
    joined = {}
    for register, a in first.items():
        b = second.get(register)
        if b and a.terms == b.terms:
            step = gcd(a.step, b.step, a.low - b.low)
            if value := _bounded(a.terms, min(a.low, b.low), max(a.high, b.high), step):
                joined[register] = value
    return joined


def advance(known: dict[int, Affine], decoded: Decoded, pc: int) -> None:
    """Bring `known` past an instruction."""
    expression = _expression_of(decoded.instruction, decoded.size)
    result = None if expression is None else _evaluate(expression, known, decoded, pc)
    for register in registers_in(decoded.writes):
        if result:
            known[register] = result
        else:
            known.pop(register, None)


@cache
def _expression_of(instruction: Instruction, size: int) -> Value | None:
    """The value that the instruction writes to its only destination register."""
    written = list(instruction.effects_at(size).writes.values())
    if len(written) == 1 and len(list(written[0].walk())) <= _MAX_NODES:
        return written[0]
    return None


def _evaluate(node: Value, known: Known, decoded: Decoded, pc: int) -> Affine | None:
    match node.op:
        case "register":
            return known.get(decoded.fields[node.detail])
        case "field":
            return _constant(decoded.fields[node.detail])
        case "pc":
            return _constant(pc)
        case "const" if node.width <= 32:
            return _constant(node.detail)
        case "zext" if node.width == 32:
            return _bounded((), 0, (1 << node.args[0].width) - 1, 1)
        case "slice":
            whole = _evaluate(node.args[0], known, decoded, pc)
            if whole and whole.constant is not None:
                return _constant(whole.constant >> node.detail & (1 << node.width) - 1)
        case "add" | "sub" | "mul" | "shl" | "lshr" | "and" | "or" | "xor" if node.width == 32:
            first, second = (_evaluate(arg, known, decoded, pc) for arg in node.args)
            return _combine(node.op, first, second)
    return None


def _combine(op: str, a: Affine | None, b: Affine | None) -> Affine | None:
    first, second = (value.constant if value else None for value in (a, b))
    match op:
        case "add":
            return _sum(a, b)
        case "sub":
            return _sum(a, _scaled(b, -1))
        case "mul" if first is not None:
            return _scaled(b, first)
        case "mul" if second is not None:
            return _scaled(a, second)
        case "shl" if second is not None and second < 32:
            return _scaled(a, 1 << second)
        case "lshr" if second is not None and second < 32:
            return _bounded((), 0, _greatest(a) >> second, 1)
        case "and":
            mask = second if first is None else first
            return _bounded(
                (), 0, min(_greatest(a), _greatest(b)), 1 if mask is None else mask & -mask
            )
        case "or" | "xor":
            return _bounded((), 0, (1 << max(_greatest(a), _greatest(b)).bit_length()) - 1, 1)
    return None


def _greatest(value: Affine | None) -> int:
    """The greatest unsigned number that the value can be."""
    return value.high if value and not value.terms and value.low >= 0 else WORD


def _sum(a: Affine | None, b: Affine | None) -> Affine | None:
    if a is None or b is None:
        return None
    factors = dict(a.terms)
    for register, factor in b.terms:
        factors[register] = _signed(factors.get(register, 0) + factor)
    terms = tuple(sorted(term for term in factors.items() if term[1]))
    return _bounded(terms, a.low + b.low, a.high + b.high, gcd(a.step, b.step))


def _scaled(value: Affine | None, factor: int) -> Affine | None:
    if value is None:
        return None
    factor = _signed(factor)
    terms = ((register, _signed(own * factor)) for register, own in value.terms)
    low, high = sorted((value.low * factor, value.high * factor))
    return _bounded(tuple(term for term in terms if term[1]), low, high, abs(value.step * factor))


def _constant(number: int) -> Affine:
    return Affine((), _signed(number), _signed(number))


def _bounded(terms: Terms, low: int, high: int, step: int) -> Affine | None:
    spread = (high - low) // step * step if step else 0
    if spread > MAX_SPREAD:
        return None
    return Affine(terms, _signed(low), _signed(low) + spread, step)


def _signed(number: int) -> int:
    return (number + (1 << 31) & WORD) - (1 << 31)
