"""Lowers the part of a stall's condition that is about the code, for the native decoder."""

import ast
from collections.abc import Mapping, Sequence
from functools import reduce

from rvhd.native import Function, Term
from rvhd.simulator.engine.decoder_layout import name_number

#: Each is an i64, by the name that conditions use. A name is its `name_number`.
Facts = Mapping[str, Term]

_OPERATIONS: dict[type, str] = {ast.BitAnd: "and", ast.BitOr: "or"}


class ConditionCode:
    """Values are Python's integers, in a type that is wide enough for every number written."""

    def __init__(self, f: Function, subjects: Mapping[str, Facts], names: Facts) -> None:
        self._f, self._subjects, self._names = f, subjects, names

    def holds(self, parts: Sequence[ast.expr]) -> Term:
        """An i1."""
        outcome: Term = "true"
        for part in parts:
            numbers = (getattr(node, "value", None) for node in ast.walk(part))
            bits = max([64, *(n.bit_length() for n in numbers if isinstance(n, int))])
            outcome = self._f.let(f"and i1 {outcome}, {self._is_true(part, bits)}")
        return outcome

    def _is_true(self, node: ast.expr, bits: int) -> str:
        return self._f.let(f"icmp ne i{bits} {self._value(node, bits)}, 0")

    def _value(self, node: ast.expr, bits: int) -> Term:
        f, type_ = self._f, f"i{bits}"

        def widened(value: Term, narrow: str) -> Term:
            return value if narrow == type_ else f.let(f"zext {narrow} {value} to {type_}")

        def choose(test: str, yes: Term, no: Term) -> str:
            return f.let(f"select i1 {test}, {type_} {yes}, {type_} {no}")

        match node:
            case ast.Constant(int(number)):
                return int(number)
            case ast.Constant(str(name)):
                return name_number(name)
            case ast.Name(name):
                return widened(self._names[name], "i64")
            case ast.Attribute(ast.Name(subject), fact):
                return widened(self._subjects[subject][fact], "i64")
            case ast.BoolOp(op, operands):
                *earlier, result = (self._value(operand, bits) for operand in operands)
                settles = "eq" if isinstance(op, ast.And) else "ne"
                for value in reversed(earlier):
                    result = choose(f.let(f"icmp {settles} {type_} {value}, 0"), value, result)
                return result
            case ast.UnaryOp(ast.Not(), operand):
                return choose(self._is_true(operand, bits), 0, 1)
            case ast.Call(ast.Name("register"), [operand]):
                number_ = f.let(f"and {type_} {self._value(operand, bits)}, 31")
                return f.let(f"shl {type_} 1, {number_}")
            case ast.BinOp(a, op, b):
                left, right = self._value(a, bits), self._value(b, bits)
                if not isinstance(op, ast.RShift):
                    return f.let(f"{_OPERATIONS[type(op)]} {type_} {left}, {right}")
                is_short = f.let(f"icmp ult {type_} {right}, {bits}")
                return choose(is_short, f.let(f"lshr {type_} {left}, {right}"), 0)
            case ast.Compare(a, [op], [b]):
                left, choices = self._value(a, bits), b.elts if isinstance(b, ast.Tuple) else [b]
                tests = [f.let(f"icmp eq {type_} {left}, {self._value(c, bits)}") for c in choices]
                is_among = reduce(lambda x, y: f.let(f"or i1 {x}, {y}"), tests, "false")
                is_wanted = isinstance(op, ast.Eq | ast.In)
                return choose(is_among, int(is_wanted), int(not is_wanted))
        raise AssertionError(ast.unparse(node))
