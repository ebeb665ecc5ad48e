"""The two kinds of formula in a core's file. Both are small subsets of Python's expressions.

A condition is about the code, so it is decided once for each address. A latency is about an
instruction's operands, so it becomes an expression tree, which the engines compile.
"""

import ast
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from rvhd.isa import Instruction, Value, constant, select
from rvhd.isa.declaration import CostClass

#: Takes `this`, `next`, `taken` and `crosses`.
Condition = Callable[[Any, Any, bool, bool], Any]

_MAX_LENGTH = 400
_FACTS = ("mnemonic", "cost", "loads", "stores", "size", "reads", "writes", "loaded")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.RShift: operator.rshift,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@cache
def condition(text: str) -> Condition:
    """Raises `ValueError` for anything but facts, numbers and logic, so a file can run nothing."""
    formula = _parse(text)
    _check_condition(formula)
    function: Condition = eval(f"lambda this, next, taken, crosses: ({ast.unparse(formula)})", {})
    return function


def latency(text: str, instruction: Instruction) -> Value:
    """In 32-bit unsigned arithmetic. A register that the instruction does not read is zero."""

    def value(node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)) if number < 1 << 32:
                return constant(number)
            case ast.Name("rs1" | "rs2" as name):
                is_read = name in instruction.effects.reads
                return Value("register", 32, detail=name) if is_read else constant(0)
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                result: Value = _OPERATORS[type(op)](value(a), value(b))
                return result.zext(32)
            case ast.IfExp(test, a, b):
                return select(value(test) != 0, value(a), value(b))
            case ast.Call(ast.Name("leading_zeros"), [argument], []):
                smeared = value(argument)
                for distance in (1, 2, 4, 8, 16):
                    smeared |= smeared >> distance
                return (~smeared).popcount()
        raise ValueError(
            f"'{ast.unparse(node)}' is not understood; use rs1, rs2, numbers, + - & | ^ >>, "
            "comparisons, leading_zeros() and 'a if condition else b'"
        )

    return value(_parse(text))


def _parse(text: str) -> ast.expr:
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"it is longer than {_MAX_LENGTH} characters")
    try:
        return ast.parse(" ".join(text.split()), mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from None


def _check_condition(node: ast.expr) -> None:
    match node:
        case ast.Constant(int()) | ast.Name("taken" | "crosses"):
            pass
        case ast.Attribute(ast.Name("this" | "next"), fact) if fact in _FACTS[2:]:
            pass
        case ast.Compare(
            ast.Attribute(ast.Name("this" | "next"), "mnemonic" | "cost" as fact),
            [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn() as op],
            [other],
        ):
            is_several = isinstance(op, ast.In | ast.NotIn)
            for name in other.elts if is_several and isinstance(other, ast.Tuple) else [other]:
                _check_name(fact, name, is_bare=is_several and name is other)
        case ast.BoolOp(_, operands):
            for operand in operands:
                _check_condition(operand)
        case ast.UnaryOp(ast.Not(), operand):
            _check_condition(operand)
        case ast.BinOp(a, ast.BitAnd() | ast.BitOr(), b) | ast.Compare(
            a, [ast.Eq() | ast.NotEq()], [b]
        ):
            _check_condition(a)
            _check_condition(b)
        case _:
            raise ValueError(
                f"'{ast.unparse(node)}' is not understood; use taken, crosses, the facts of this "
                f"and next ({', '.join(_FACTS)}), & | == != in, and, or, not"
            )


def _check_name(fact: str, node: ast.expr, is_bare: bool) -> None:
    if is_bare or not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise ValueError(f"write {fact} == 'name', or {fact} in ('name', 'other')")
    if fact == "cost" and node.value not in get_args(CostClass):
        classes = ", ".join(get_args(CostClass))
        raise ValueError(f"'{node.value}' is not a cost class; use {classes}")
