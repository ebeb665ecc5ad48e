"""Lowers the expression trees of `rvhd.isa.values` to IR, for one value or a vector of them."""

import operator
from collections.abc import Callable

from rvhd.isa import Value
from rvhd.native import Function, Term

# Enough folding to see through address constants; LLVM does the rest.
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "and": operator.and_,
    "shl": lambda value, amount: value << min(amount, 256),
}
_PLAIN = frozenset(("add", "sub", "mul", "and", "or", "xor"))
COMPARISONS = frozenset(("eq", "ne", "ult", "slt", "ule", "sle"))
_EXTREMES = frozenset(("umin", "smin", "umax", "smax"))
_FUNNEL_SHIFTS = {"rotl": "fshl", "rotr": "fshr"}


class Expressions:
    """Lowers each node once. `inputs` supplies the leaves that stand for machine state."""

    def __init__(self, function: Function, inputs: Callable[[Value], Term]) -> None:
        self.f = function
        self._inputs = inputs
        self._lowered: dict[int, Term] = {}

    def __call__(self, value: Value) -> Term:
        lowered = self._lowered
        if id(value) in lowered:
            return lowered[id(value)]
        waiting = [value]  # a user's tree may be deeper than Python's stack
        while waiting:
            node = waiting[-1]
            for arg in node.args:
                if id(arg) not in lowered:
                    waiting.append(arg)
                    break
            else:
                lowered[id(node)] = self.lower(waiting.pop())
        return lowered[id(value)]

    def type(self, width: int) -> str:
        return f"i{width}"

    def number(self, number: int, width: int) -> Term:
        return number

    def look_up(self, table: str, index: Term, width: int) -> Term:
        entry = self.f.let(f"getelementptr i{width}, ptr {table}, i32 {index}")
        return self.f.load(f"i{width}", entry)

    def lower(self, value: Value) -> Term:
        op, width = value.op, value.width
        if not value.args:
            return self.number(value.detail, width) if op == "const" else self._inputs(value)
        a = self(value.args[0])
        if len(value.args) == 1:
            return self._unary(value, a)
        b = self(value.args[1])
        if isinstance(a, int) and isinstance(b, int) and op in _FOLDS:
            return _FOLDS[op](a, b) & ((1 << width) - 1)
        let, type = self.f.let, self.type(value.args[0].width)
        if op in _PLAIN:
            return a if op == "add" and b == 0 else let(f"{op} {type} {a}, {b}")
        if op in COMPARISONS:
            return let(f"icmp {op} {type} {a}, {b}")
        if op in _EXTREMES:
            return let(f"call {type} @llvm.{op}({type} {a}, {type} {b})")
        if op in _FUNNEL_SHIFTS:
            return let(
                f"call {type} @llvm.{_FUNNEL_SHIFTS[op]}({type} {a}, {type} {a}, {type} {b})"
            )
        if op == "select":
            return self._select(a, width, b, self(value.args[2]))
        if op in ("shl", "lshr", "ashr"):
            return self._shift(value, a, b)
        return self.divide(op, width, a, b)

    def _unary(self, value: Value, a: Term) -> Term:
        op, width, source = value.op, value.width, value.args[0].width
        type = self.type(source)
        if op == "view":
            return a
        if op == "lookup":
            table = self.f.table(f"i{width}", value.detail)
            return self.look_up(table, self._resize(a, source, 32), width)
        if op == "popcount":
            return self.f.let(f"call {type} @llvm.ctpop({type} {a})")
        if op in ("ctlz", "cttz"):
            return self.f.let(f"call {type} @llvm.{op}({type} {a}, i1 false)")
        if op == "bswap":
            return self.f.let(f"call {type} @llvm.bswap({type} {a})")
        if op == "sext":
            return self.f.let(f"sext {type} {a} to {self.type(width)}")
        if op == "slice" and value.detail:
            a = self.f.let(f"lshr {type} {a}, {self.number(value.detail, source)}")
        return self._resize(a, source, width)

    def _resize(self, a: Term, source: int, width: int) -> Term:
        if isinstance(a, int):
            return a & ((1 << width) - 1)
        if source == width:
            return a
        cast = "zext" if width > source else "trunc"
        return self.f.let(f"{cast} {self.type(source)} {a} to {self.type(width)}")

    def _select(self, test: Term, width: int, yes: Term, no: Term) -> Term:
        type = self.type(width)
        return self.f.let(f"select {self.type(1)} {test}, {type} {yes}, {type} {no}")

    def _shift(self, value: Value, a: Term, amount: Term) -> Term:
        let, width, amount_width = self.f.let, value.width, value.args[1].width
        type = self.type(width)
        shifted = let(f"{value.op} {type} {a}, {self._resize(amount, amount_width, width)}")
        if 1 << amount_width <= width:
            return shifted
        # LLVM leaves an over-wide shift undefined.
        emptied = self.number(0, width)
        if value.op == "ashr":
            emptied = let(f"ashr {type} {a}, {self.number(width - 1, width)}")
        limit = self.number(width, amount_width)
        fits = let(f"icmp ult {self.type(amount_width)} {amount}, {limit}")
        return self._select(fits, width, shifted, emptied)

    def divide(self, op: str, width: int, a: Term, b: Term) -> Term:
        let, type = self.f.let, self.type(width)
        ones = self.number((1 << width) - 1, width)
        by_zero = unsafe = let(f"icmp eq {type} {b}, {self.number(0, width)}")
        if op[0] == "s":
            lowest = let(f"icmp eq {type} {a}, {self.number(1 << (width - 1), width)}")
            overflow = let(f"and {self.type(1)} {lowest}, {let(f'icmp eq {type} {b}, {ones}')}")
            unsafe = let(f"or {self.type(1)} {by_zero}, {overflow}")
        # The host would trap. Dividing by one instead is already right for overflow.
        result = let(f"{op} {type} {a}, {self._select(unsafe, width, self.number(1, width), b)}")
        return self._select(by_zero, width, ones if op.endswith("div") else a, result)
