"""The two kinds of formula in a core's file. Both are small subsets of Python's expressions.

A condition is mostly about the code, and that part is decided once for each address. What it says
about the path that execution takes is its gate, which is tested as the program runs. A calculation
is about values, such as an instruction's operands, so it becomes a tree that the engines compile.
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple, get_args

from rvhd.isa import Instruction, Value, constant, select
from rvhd.isa.declaration import CostClass

#: A compiled condition takes each of `_SUBJECTS`, then `taken` and `crosses`.
Condition = Callable[[Any, Any, Any, Any, bool, bool], Any]

#: A situation is what gates test: a bit for each stall of the previous instruction, and these.
FEEDS = 1 << 16
STRADDLES = 1 << 17
RELAYS = 1 << 18

_MAX_LENGTH = 2000
_MAX_GATE_FACTS = 5
_SUBJECTS = ("this", "next", "after_next", "behind")
NAMED_FACTS = ("mnemonic", "cost", "csr")
_NUMERIC_FACTS = (
    *("loads", "stores", "writes_csr", "size", "straddles", "word"),
    *("reads", "writes", "loaded", "destination"),
)
RESERVED = (*_SUBJECTS, "previous", "taken", "crosses", "straddles", "slow_data")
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
_SIGN = 1 << 31


class Gate(NamedTuple):
    """A test on the path. It is open in a situation whose bits under `mask` are in `values`."""

    mask: int
    values: tuple[int, ...]

    def is_open(self, situation: int) -> bool:
        return situation & self.mask in self.values


@cache
def condition(
    text: str, stalls: tuple[str, ...], slow_data: bool = False
) -> tuple[Condition, Gate]:
    """Compile a stall's condition into its part about the code, and its gate.

    Anything but facts, numbers and logic raises `ValueError`, so a core's file cannot run code.
    """
    about_code, about_path = split_condition(text)
    for part in about_code:
        _check_condition(part)
    function: Condition = _compile(
        (*_SUBJECTS, "taken", "crosses"), about_code, slow_data=slow_data
    )
    return function, _gate(about_path, stalls)


def split_condition(text: str) -> tuple[list[ast.expr], list[ast.expr]]:
    """Split a condition at each `and`, into the parts about the code and about the path."""
    parts = _conjuncts(_parse(text))
    about_path = [part for part in parts if _path_facts(part)]
    return [part for part in parts if part not in about_path], about_path


def with_terms(text: str, terms: Mapping[str, str]) -> str:
    """`text`, with each name among `terms` replaced by what it stands for."""

    class Replace(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return _parse(terms[node.id]) if node.id in terms else node

    return ast.unparse(Replace().visit(_parse(text))) if terms else text


def names_compared(text: str, fact: str) -> list[str]:
    """The names with which a condition compares this fact."""
    return [
        name.value
        for node in ast.walk(_parse(text))
        if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == fact
        for name in ast.walk(node.comparators[0])
        if isinstance(name, ast.Constant) and isinstance(name.value, str)
    ]


def latency(text: str, instruction: Instruction) -> Value:
    """A latency's formula as a tree. A register that the instruction does not read is zero."""
    operands = {
        name: Value("register", 32, detail=name)
        if name in instruction.effects.reads
        else constant(0)
        for name in ("rs1", "rs2")
    }
    return calculation(text, operands)


def calculation(text: str, inputs: Mapping[str, Value]) -> Value:
    """A formula as a tree, in 32-bit arithmetic that is unsigned except within `signed()`."""

    def value(node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)) if number < 1 << 32:
                return constant(number)
            case ast.Name(name) if name in inputs:
                return inputs[name]
            case ast.UnaryOp(ast.Invert(), a):
                return ~value(a)
            case ast.UnaryOp(ast.USub(), a):
                return constant(0) - value(a)
            case ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                sides = [_without_signed(a), _without_signed(b)]
                bias = 0 if sides == [a, b] else _SIGN  # which orders signed numbers as unsigned
                holds: Value = _OPERATORS[type(op)](*(value(side) ^ bias for side in sides))
                return holds.zext(32)
            case ast.BinOp(a, op, b) if type(op) in _OPERATORS:
                result: Value = _OPERATORS[type(op)](value(a), value(b))
                return result
            case ast.IfExp(test, a, b):
                return select(value(test) != 0, value(a), value(b))
            case ast.Call(ast.Name("leading_zeros"), [argument], []):
                return Value("ctlz", 32, (value(argument),))
        raise ValueError(
            f"'{ast.unparse(node)}' is not understood; use {', '.join(inputs)}, numbers, "
            "+ - & | ^ ~ >>, comparisons, signed() in a comparison, leading_zeros() and "
            "'a if condition else b'"
        )

    return value(_parse(text))


def _without_signed(node: ast.expr) -> ast.expr:
    match node:
        case ast.Call(ast.Name("signed"), [argument], []):
            return argument
    return node


def _parse(text: str) -> ast.expr:
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"it is longer than {_MAX_LENGTH} characters")
    try:
        formula = ast.parse(" ".join(text.split()), mode="eval").body
        ast.unparse(formula)  # find out now if it is too deep to walk
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None
    return formula


def _compile(parameters: Sequence[str], parts: list[ast.expr], **constants: bool) -> Any:
    body = " and ".join(f"({ast.unparse(part)})" for part in parts) or "True"
    return eval(f"lambda {', '.join(parameters)}: {body}", {"register": _register, **constants})


def _register(number: int) -> int:
    return 1 << (number & 31)


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BoolOp(ast.And(), operands):
            return [part for operand in operands for part in _conjuncts(operand)]
    return [node]


def _path_facts(formula: ast.expr) -> set[str]:
    facts = set()
    for node in ast.walk(formula):
        match node:
            case ast.Name("straddles"):
                facts.add("straddles")
            case ast.Attribute(ast.Name("previous"), fact):
                facts.add(fact)
    return facts


def _gate(parts: list[ast.expr], stalls: tuple[str, ...]) -> Gate:
    bits = {cause.replace("-", "_"): 1 << number for number, cause in enumerate(stalls)}
    bits["feeds"], bits["relays"] = FEEDS, RELAYS
    for part in parts:
        _check_gate(part, bits)
    bits["straddles"] = STRADDLES
    used = sorted({bits[fact] for part in parts for fact in _path_facts(part)})
    if len(used) > _MAX_GATE_FACTS:
        raise ValueError(f"it may use at most {_MAX_GATE_FACTS} facts of the previous instruction")
    holds = _compile(("previous", "straddles"), parts)

    def is_open(situation: int) -> bool:
        previous = SimpleNamespace(**{fact: situation & bit for fact, bit in bits.items()})
        return bool(holds(previous, situation & STRADDLES))

    situations = map(sum, product(*((0, bit) for bit in used)))
    return Gate(sum(used), tuple(filter(is_open, situations)))


def _check_gate(node: ast.expr, known: Mapping[str, int]) -> None:
    match node:
        case ast.Name("straddles"):
            pass
        case ast.Attribute(ast.Name("previous"), fact):
            if fact not in known:
                raise ValueError(f"previous.{fact} is unknown; previous has {', '.join(known)}")
        case ast.BoolOp(_, operands):
            for operand in operands:
                _check_gate(operand, known)
        case ast.UnaryOp(ast.Not(), operand):
            _check_gate(operand, known)
        case _:
            raise ValueError(
                f"'{ast.unparse(node)}' is mixed with straddles or previous; join those to the "
                "rest of the condition with 'and', or write two rules"
            )


def _check_condition(node: ast.expr) -> None:
    match node:
        case ast.Constant(int()) | ast.Name("taken" | "crosses" | "slow_data"):
            pass
        case ast.Attribute(ast.Name(subject), fact) if (
            subject in _SUBJECTS and fact in _NUMERIC_FACTS
        ):
            pass
        case ast.Compare(
            ast.Attribute(ast.Name(subject), fact),
            [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn() as op],
            [other],
        ) if subject in _SUBJECTS and fact in NAMED_FACTS:
            is_several = isinstance(op, ast.In | ast.NotIn)
            for name in other.elts if is_several and isinstance(other, ast.Tuple) else [other]:
                _check_name(fact, name, is_bare=is_several and name is other)
        case ast.BoolOp(_, operands):
            for operand in operands:
                _check_condition(operand)
        case ast.UnaryOp(ast.Not(), operand) | ast.Call(ast.Name("register"), [operand], []):
            _check_condition(operand)
        case ast.BinOp(a, ast.BitAnd() | ast.BitOr() | ast.RShift(), b) | ast.Compare(
            a, [ast.Eq() | ast.NotEq()], [b]
        ):
            _check_condition(a)
            _check_condition(b)
        case ast.Compare(a, [ast.In() | ast.NotIn()], [ast.Tuple(choices)]):
            for operand in (a, *choices):
                _check_condition(operand)
        case _:
            raise ValueError(
                f"'{ast.unparse(node)}' is not understood; use taken, crosses, straddles, "
                f"slow_data, previous, the facts of {', '.join(_SUBJECTS)} "
                f"({', '.join(NAMED_FACTS + _NUMERIC_FACTS)}), & | >> == != in, and, or, not"
            )


def _check_name(fact: str, node: ast.expr, is_bare: bool) -> None:
    if is_bare or not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        raise ValueError(f"write {fact} == 'name', or {fact} in ('name', 'other')")
    if fact == "cost" and node.value not in get_args(CostClass):
        classes = ", ".join(get_args(CostClass))
        raise ValueError(f"'{node.value}' is not a cost class; use {classes}")
