"""Symbolic bit vectors: operators on a `Value` compute nothing and build an expression tree.

A value has a width and is read as signed or unsigned. Arithmetic wraps at that width, both operands
must be equally wide, and a Python integer takes the shape of the other operand. Every operation is
defined for every input, so a back end never has to guess.

| `op` | `args` | Result |
|---|---|---|
| `const` | | the unsigned number `detail` |
| `add sub mul and or xor` | a, b | |
| `shl lshr ashr` | a, amount | an over-wide shift moves every bit out |
| `udiv sdiv urem srem` | a, b | as RISC-V defines them, division by zero and overflow included |
| `umin smin umax smax` | a, b | |
| `eq ne ult slt ule sle` | a, b | one bit |
| `zext sext` | a | widened |
| `slice` | a | `width` bits, from bit `detail` up |
| `view` | a | the same bits with the other signedness |
| `popcount` | a | |
| `lookup` | index | the entry at that index of the tuple `detail` |
| `select` | condition, a, b | |
| `ctlz cttz bswap` | a | not for users: leading or trailing zeros, or the bytes reversed |
| `rotl rotr` | a, amount | only in Zbb: rotated |

Any other `op` is an input, described in `rvhd.isa.behaviour`.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

from rvhd.isa.errors import DeclarationError
from rvhd.text import counted

MAX_WIDTH = 256
#: Hosts have no wider division.
MAX_DIVISION_WIDTH = 64
MAX_TABLE_BITS = 12


class Value:
    __slots__ = ("args", "detail", "is_signed", "op", "width")
    __array_ufunc__ = None  # NumPy's integers then leave operators to this class

    def __init__(
        self,
        op: str,
        width: int,
        args: tuple[Value, ...] = (),
        detail: Any = None,
        is_signed: bool = False,
    ) -> None:
        self.op = op
        self.width = width
        self.args = args
        self.detail = detail
        self.is_signed = is_signed

    @property
    def signed(self) -> Value:
        """The same bits, read as two's complement."""
        return self if self.is_signed else Value("view", self.width, (self,), is_signed=True)

    @property
    def unsigned(self) -> Value:
        return Value("view", self.width, (self,)) if self.is_signed else self

    def zext(self, width: int) -> Value:
        """Widen with zeros; the result is unsigned."""
        return self.unsigned._widen("zext", width)

    def sext(self, width: int) -> Value:
        """Widen with copies of the top bit; the result is signed."""
        return self.signed._widen("sext", width)

    def saturate(self, width: int) -> Value:
        """Clamp to what `width` bits can hold, and narrow to them."""
        if _width(width) > self.width:
            raise DeclarationError(f"saturate({width}) cannot widen a {self.width}-bit value")
        if not self.is_signed:
            return minimum(self, (1 << width) - 1)[:width]
        limit = 1 << (width - 1)
        return minimum(maximum(self, -limit), limit - 1)[:width].signed

    def popcount(self) -> Value:
        return Value("popcount", self.width, (self,))

    def split(self, width: int) -> list[Value]:
        """Cut into unsigned parts of `width` bits, the lowest first. `concat` undoes it."""
        if self.width % _width(width):
            raise DeclarationError(f"{self.width} bits do not split into parts of {width}")
        return [self[start : start + width] for start in range(0, self.width, width)]

    def rotate_left(self, amount: Value | int) -> Value:
        bits, distance = self.unsigned, self._rotation(amount)
        return (bits << distance) | (bits >> (self.width - distance))

    def rotate_right(self, amount: Value | int) -> Value:
        bits, distance = self.unsigned, self._rotation(amount)
        return (bits >> distance) | (bits << (self.width - distance))

    def walk(self) -> Iterator[Value]:
        """Every node of the tree once, operands before their users."""
        seen: set[int] = set()
        stack = [(self, False)]
        while stack:
            node, expanded = stack.pop()
            if expanded:
                yield node
            elif id(node) not in seen:
                seen.add(id(node))
                stack.append((node, True))
                stack.extend((arg, False) for arg in reversed(node.args))

    def __getitem__(self, bits: int | slice) -> Value:
        """Bits as Python counts them: `x[0]` is the lowest, `x[8:16]` the second byte."""
        if isinstance(bits, Value) or isinstance(getattr(bits, "start", None), Value):
            raise DeclarationError("a bit's position must be fixed; shift instead: (v >> n)[0]")
        if isinstance(bits, slice):
            start, step = _integer(bits.start or 0), bits.step
            stop = self.width if bits.stop is None else _integer(bits.stop)
        else:
            index = _integer(bits)
            start = index + self.width if index < 0 else index
            stop, step = start + 1, None
        if step is not None:
            raise DeclarationError("a slice takes no step; for instance, concat(*v.split(1)[::-1])")
        if not 0 <= start < stop <= self.width:
            is_verilog = self.width > start > stop >= 0
            hint = f"; the low bit comes first: [{stop}:{start + 1}]" if is_verilog else ""
            raise DeclarationError(f"a {self.width}-bit value has no bits [{start}:{stop}]{hint}")
        if stop - start == self.width:
            return self.unsigned
        return Value("slice", stop - start, (self,), start)

    def __setitem__(self, bits: object, value: object) -> NoReturn:
        raise DeclarationError("bits cannot be assigned; join the parts with concat(low, high)")

    def __iter__(self) -> Iterator[Value]:
        return iter(self.split(1))

    def __add__(self, other: Value | int) -> Value:
        return _arithmetic("add", self, other)

    def __sub__(self, other: Value | int) -> Value:
        return _arithmetic("sub", self, other)

    def __rsub__(self, other: int) -> Value:
        return _arithmetic("sub", other, self)

    def __mul__(self, other: Value | int) -> Value:
        return _arithmetic("mul", self, other)

    def __and__(self, other: Value | int) -> Value:
        return _arithmetic("and", self, other)

    def __or__(self, other: Value | int) -> Value:
        return _arithmetic("or", self, other)

    def __xor__(self, other: Value | int) -> Value:
        return _arithmetic("xor", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return 0 - self

    def __abs__(self) -> Value:
        if not self.is_signed:
            raise DeclarationError(
                "an unsigned value is never negative; for the distance of a and b, use "
                "maximum(a, b) - minimum(a, b), or else read the value as .signed"
            )
        return maximum(self, -self)

    def __lshift__(self, amount: Value | int) -> Value:
        return self._shift("shl", amount)

    def __rshift__(self, amount: Value | int) -> Value:
        return self._shift("ashr" if self.is_signed else "lshr", amount)

    def __rlshift__(self, number: int) -> Value:
        return constant(number) << self

    def __rrshift__(self, number: int) -> Value:
        return constant(number, 32, number < 0) >> self

    def __eq__(self, other: Value | int) -> Value:  # type: ignore[override]
        return Value("eq", 1, _pair(self, other))

    def __ne__(self, other: Value | int) -> Value:  # type: ignore[override]
        return Value("ne", 1, _pair(self, other))

    def __lt__(self, other: Value | int) -> Value:
        return _compare("lt", self, other)

    def __le__(self, other: Value | int) -> Value:
        return _compare("le", self, other)

    def __gt__(self, other: Value | int) -> Value:
        return _compare("lt", other, self)

    def __ge__(self, other: Value | int) -> Value:
        return _compare("le", other, self)

    def __floordiv__(self, other: Value | int) -> NoReturn:
        raise DeclarationError(
            "Python's / // and % do not round as RISC-V does; use quotient(a, b) or remainder(a, b)"
        )

    __truediv__ = __mod__ = __rfloordiv__ = __rtruediv__ = __rmod__ = __floordiv__

    def __bool__(self) -> NoReturn:
        raise DeclarationError(
            "this value is known only when the instruction runs, so Python's if, and, or, not, min "
            "and max cannot test it; use select(condition, a, b), & | ~, minimum or maximum"
        )

    def __index__(self) -> NoReturn:
        raise DeclarationError(
            "this value is known only when the instruction runs, so Python cannot count or index "
            "with it; use lookup(index, numbers, width) or choose(index, values)"
        )

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<{self.width}-bit {'signed' if self.is_signed else 'unsigned'} {self.op}>"

    def _widen(self, op: str, width: int) -> Value:
        width = _width(width)
        if width < self.width:
            raise DeclarationError(
                f"{op}({width}) cannot narrow a {self.width}-bit value; slice it with [:{width}]"
            )
        return self if width == self.width else Value(op, width, (self,), None, self.is_signed)

    def _shift(self, op: str, amount: Value | int) -> Value:
        if not isinstance(amount, Value):
            if _integer(amount) < 0:
                raise DeclarationError(f"cannot shift by {amount}")
            amount = min(_integer(amount), self.width)
            amount = constant(amount, max(1, amount.bit_length()))
        return Value(op, self.width, (self, amount), None, self.is_signed)

    def _rotation(self, amount: Value | int) -> Value | int:
        """A rotation's amount, modulo the width."""
        if not isinstance(amount, Value):
            return _integer(amount) % self.width
        bits = self.width.bit_length()
        if self.width & (self.width - 1):
            raise DeclarationError(f"{self.width} bits, no power of two, rotate only by a number")
        return amount.zext(max(bits, amount.width))[:bits] & (self.width - 1)


def _integer(number: Any) -> int:
    try:
        return operator.index(number)
    except TypeError:
        raise DeclarationError(f"expected a value or an integer, not {number!r:.60}") from None


def _width(width: int) -> int:
    if not 1 <= _integer(width) <= MAX_WIDTH:
        raise DeclarationError(f"a value has 1 to {MAX_WIDTH} bits, not {width}")
    return _integer(width)


def constant(number: int, width: int = 32, is_signed: bool = False) -> Value:
    number, width = _integer(number), _width(width)
    if not -(1 << (width - 1)) <= number < 1 << width:
        raise DeclarationError(f"{number} does not fit in {width} bits")
    return Value("const", width, (), number & ((1 << width) - 1), bool(is_signed))


def as_value(value: Value | int, width: int, role: str) -> Value:
    """`value` as a `width`-bit value; `role` names it in the error message."""
    if not isinstance(value, Value):
        return constant(value, width)
    if value.width != width:
        if width == 1:
            fix = "a comparison, such as v != 0"
        elif value.width > width:
            fix = f"[:{width}]"
        else:
            fix = f".zext({width}) or .sext({width})"
        raise DeclarationError(
            f"{role} takes {counted(width, 'bit')}, not {value.width}; use {fix}"
        )
    return value


def select(condition: Value, if_true: Value | int, if_false: Value | int) -> Value:
    """`if_true` where the one-bit condition is set, else `if_false`. Two integers give 32 bits."""
    a, b = _pair(if_true, if_false)
    condition = as_value(condition, 1, "a condition")
    return Value("select", a.width, (condition, a, b), None, a.is_signed and b.is_signed)


def choose(index: Value, options: Sequence[Value | int]) -> Value:
    """`options[index]`, with one option for each value of the index."""
    _check_index(index, len(options))
    like = next((option for option in options if isinstance(option, Value)), 0)
    left = [_pair(option, like)[0] for option in options]
    for bit in index:
        left = [select(bit, left[i + 1], left[i]) for i in range(0, len(left), 2)]
    return left[0]


def lookup(index: Value, numbers: Iterable[int], width: int) -> Value:
    """`numbers[index]` as `width` bits, from a table with an entry for each value of the index."""
    entries = tuple(constant(number, width).detail for number in numbers)
    _check_index(index, len(entries))
    return Value("lookup", _width(width), (index,), entries)


def _check_index(index: Value, count: int) -> None:
    if not isinstance(index, Value) or index.width > MAX_TABLE_BITS:
        raise DeclarationError(f"an index is a value of at most {MAX_TABLE_BITS} bits; slice it")
    if count != 1 << index.width:
        raise DeclarationError(
            f"a {index.width}-bit index needs {1 << index.width} entries, not {count}"
        )


def concat(*parts: Value) -> Value:
    """Join values, the first in the lowest bits."""
    if not parts or not all(isinstance(part, Value) for part in parts):
        raise DeclarationError(
            "concat takes values, as in concat(a, b) or concat(*parts); "
            "for a number, use constant(number, width)"
        )
    width = sum(part.width for part in parts)
    joined = parts[0].zext(width)
    position = parts[0].width
    for part in parts[1:]:
        joined |= part.zext(width) << position
        position += part.width
    return joined


def minimum(a: Value | int, b: Value | int) -> Value:
    return _sign_aware("min", a, b)


def maximum(a: Value | int, b: Value | int) -> Value:
    return _sign_aware("max", a, b)


def quotient(a: Value | int, b: Value | int) -> Value:
    """Rounds towards zero. Dividing by zero gives all ones; signed overflow gives `a`."""
    return _sign_aware("div", a, b)


def remainder(a: Value | int, b: Value | int) -> Value:
    """Has the sign of `a`. Dividing by zero gives `a`; signed overflow gives zero."""
    return _sign_aware("rem", a, b)


def _pair(a: Value | int, b: Value | int) -> tuple[Value, Value]:
    if not isinstance(a, Value):
        a = constant(a, b.width, b.is_signed) if isinstance(b, Value) else constant(a)
    if not isinstance(b, Value):
        b = constant(b, a.width, a.is_signed)
    if a.width != b.width:
        wider = max(a.width, b.width)
        raise DeclarationError(
            f"the widths differ: {a.width} and {b.width} bits; "
            f"widen the narrower with .zext({wider}) or .sext({wider})"
        )
    return a, b


def _arithmetic(op: str, a: Value | int, b: Value | int) -> Value:
    a, b = _pair(a, b)
    return Value(op, a.width, (a, b), None, a.is_signed or b.is_signed)


def _sign_aware(op: str, first: Value | int, second: Value | int) -> Value:
    a, b = _pair(first, second)
    if a.is_signed != b.is_signed:
        raise DeclarationError(
            "one operand is signed and the other is not; make them agree with .signed or .unsigned"
        )
    for number in (_integer(n) for n in (first, second) if not isinstance(n, Value)):
        fits = number < 1 << (a.width - 1) if a.is_signed else number >= 0
        if not fits:
            kind, other = ("signed", "unsigned") if a.is_signed else ("unsigned", "signed")
            raise DeclarationError(
                f"{number} does not fit in {a.width} {kind} bits; read the value as .{other}"
            )
    if op in ("div", "rem") and a.width > MAX_DIVISION_WIDTH:
        raise DeclarationError(f"division takes at most {MAX_DIVISION_WIDTH} bits, not {a.width}")
    return Value(("s" if a.is_signed else "u") + op, a.width, (a, b), None, a.is_signed)


def _compare(op: str, a: Value | int, b: Value | int) -> Value:
    ordered = _sign_aware(op, a, b)
    bound = b if op == "lt" else a
    if not ordered.is_signed and not isinstance(bound, Value) and bound == 0:
        raise DeclarationError("an unsigned value is never negative; read it as .signed")
    return Value(ordered.op, 1, ordered.args)
