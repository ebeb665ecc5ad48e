"""Values as rows of single bits, in which whatever is only wiring has been folded away.

Slices, extensions, fixed shifts, masks and concatenations then cost nothing, and two values that
are the same wires compare equal, however their declarations wrote them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Value

from rvhd.rtl_model.modules.logic import any_of, one_hot


@dataclass(eq=False)
class Net:
    """An Amaranth value whose bits can be told apart from all others."""

    value: Value
    #: Roughly how many gates lie between it and the operand registers.
    arrival: int = 0

    @property
    def bits(self) -> Bits:
        return tuple(Bit(self, position) for position in range(len(self.value)))


class Bit(NamedTuple):
    """One bit of a net. Without a net, it is a constant, and `position` is its value."""

    net: Net | None
    position: int


#: The lowest bit comes first.
Bits = tuple[Bit, ...]
ZERO = Bit(None, 0)
ONE = Bit(None, 1)


def constant_bits(number: int, width: int) -> Bits:
    return tuple(Bit(None, number >> position & 1) for position in range(width))


def number_of(bits: Bits) -> int | None:
    """The value of the bits, or None unless all are constant."""
    if any(bit.net for bit in bits):
        return None
    return sum(bit.position << position for position, bit in enumerate(bits))


def arrival_of(*rows: Bits) -> int:
    return max((bit.net.arrival for bits in rows for bit in bits if bit.net), default=0)


def resized(bits: Bits, width: int, is_signed: bool = False) -> Bits:
    fill = bits[-1] if is_signed else ZERO
    return bits[:width] + (fill,) * (width - len(bits))


def significant(bits: Bits) -> Bits:
    """The same signed number, without the repeats of its sign."""
    width = len(bits)
    while width > 1 and bits[width - 2] == bits[-1]:
        width -= 1
    return bits[:width]


def value_of(bits: Bits) -> Value:
    """The bits as an Amaranth value, with one slice for each run of a net's consecutive bits."""

    def run_of(numbered: tuple[int, Bit]) -> tuple[Net, int] | None:
        index, bit = numbered
        return (bit.net, bit.position - index) if bit.net else None

    parts: list[Value] = []
    for _, numbered in groupby(enumerate(bits), run_of):
        run = tuple(bit for _, bit in numbered)
        net, first = run[0]
        parts.append(net.value[first : first + len(run)] if net else _constant(run))
    return parts[0] if len(parts) == 1 else Cat(parts)


def _constant(bits: Bits) -> Const:
    return Const(number_of(bits), len(bits))


def selected(choices: Iterable[tuple[Value, Bits]]) -> Value:
    """As `one_hot`, with one input for all the choices that are the same wires."""
    conditions: dict[Bits, list[Value]] = {}
    for condition, bits in choices:
        conditions.setdefault(bits, []).append(condition)
    return one_hot(*((any_of(either), value_of(bits)) for bits, either in conditions.items()))


def wired(op: str, args: Sequence[Bits], width: int, detail: object) -> Sequence[Bit | None]:
    """Each bit of an operation's result that needs no gate, and None for the others."""
    first, last = args[0], args[-1]
    if op in ("view", "zext", "sext"):
        return resized(first, width, op == "sext")
    if op == "slice":
        assert isinstance(detail, int)
        return first[detail : detail + width]
    if op in ("and", "or", "xor"):
        return [_bitwise(op, a, b) for a, b in zip(first, last, strict=True)]
    if op in ("shl", "lshr", "ashr") and (amount := number_of(last)) is not None:
        amount = min(amount, width)
        if op == "shl":
            return ((ZERO,) * amount + first)[:width]
        return resized(first, width + amount, op == "ashr")[amount:]
    if op == "mul":
        for a, b in ((first, last), (last, first)):
            if (factor := number_of(b)) and factor.bit_count() == 1:
                return ((ZERO,) * (factor.bit_length() - 1) + a)[:width]
    return [None] * width


def _bitwise(op: str, a: Bit, b: Bit) -> Bit | None:
    neutral = ONE if op == "and" else ZERO
    if neutral in (a, b):
        return b if a == neutral else a
    if a == b:
        return ZERO if op == "xor" else a
    if op == "xor":
        return None
    return next((bit for bit in (a, b) if not bit.net), None)
