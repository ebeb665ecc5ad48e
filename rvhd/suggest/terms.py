"""Expressions over 32-bit words, in a normal form, so that equivalent patterns look the same.

| `op` | Meaning |
|---|---|
| `const`, `input`, `hole` | the number `value`; the value so numbered; a constant left open |
| `add xor and or` | of two or more arguments, the latest last |
| `sub mul mulh mulhsu mulhu sll srl sra ror min max minu maxu` | as the instructions so named |
| `eq ne lt ge ltu geu` | 1 or 0 |
| `select` | of a comparison and two values |
| `load` | from a base and an offset; `value` is the width, negative if the sign is extended |
| `store` | to a base and an offset, of a third argument; `value` is the width |
| `branch` | on a comparison |
| `update` | the input that is the first argument takes the third, while the second is done |
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from zlib import crc32

from rvhd.isa import Decoded
from rvhd.isa.words import WORD, signed

#: A hole's `value` has its number, and from this bit up, its width.
_HOLE_WIDTH_SHIFT = 16
SHIFTS = ("sll", "srl", "sra", "ror")
COMPARISONS = ("eq", "ne", "lt", "ge", "ltu", "geu")
MULTIPLICATIONS = ("mul", "mulh", "mulhsu", "mulhu")
ACCESSES = ("load", "store")
#: The associative operations, each with its identity element.
ASSOCIATIVE = {"add": 0, "xor": 0, "or": 0, "and": WORD}


class Term:
    """An immutable expression. Build one with `make`, which puts it in normal form."""

    __slots__ = ("args", "bits", "depth", "key", "op", "order", "parts", "value")

    def __init__(self, op: str, args: tuple[Term, ...] = (), value: int = 0) -> None:
        self.op, self.args, self.value = op, args, value
        name = crc32(op.encode())  # the hash of a string would differ between processes
        self.key: int = hash((name, value, *[arg.key for arg in args]))
        #: Sorts by structure first, then by constants, and only then by which inputs it has.
        self.order: tuple[int, int, int] = (
            hash((name, value if args else 0, *[arg.order[0] for arg in args])),
            hash((name, 0 if op == "input" else value, *[arg.order[1] for arg in args])),
            self.key if args else value,
        )
        #: The bits that can be set.
        self.bits: int = _possible_bits(op, args, value)
        #: Roughly how late its value is ready. A sum adds its latest terms last.
        self.depth: int = max([arg.depth for arg in args], default=0) + _depth_of(op, args)
        #: The keys of this term and all its subterms.
        self.parts: frozenset[int] = frozenset([self.key]).union(*[arg.parts for arg in args])

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __repr__(self) -> str:
        return f"{self.op}{self.args if self.args else self.value}"

    @property
    def is_pure(self) -> bool:
        """Whether it only computes one value, with no access, branch or second result."""
        return not any(part.op in (*ACCESSES, "branch", "update") for part in self.walk())

    @property
    def main(self) -> Term:
        """The term without its update of a pointer or counter, if it has one."""
        return self.args[1] if self.op == "update" else self

    @property
    def has_result(self) -> bool:
        """Whether an instruction that does this writes `rd`."""
        return self.main.op not in ("store", "branch")

    def walk(self, seen: set[int] | None = None) -> Iterator[Term]:
        """Yield each distinct subterm once, arguments first."""
        seen = set() if seen is None else seen
        if self.key not in seen:
            seen.add(self.key)
            for arg in self.args:
                yield from arg.walk(seen)
            yield self


def _possible_bits(op: str, args: tuple[Term, ...], value: int) -> int:
    masks = [arg.bits for arg in args]
    if op == "const":
        return value
    if op == "hole":
        width = value >> _HOLE_WIDTH_SHIFT
        return (1 << width) - 1 if width else WORD
    if op == "load" and value > 0:
        return (1 << value) - 1
    if op in COMPARISONS:
        return 1
    if op in ("and", "or", "xor"):
        return reduce(operator.and_ if op == "and" else operator.or_, masks)
    if op == "select":
        return masks[1] | masks[2]
    if op == "add":
        return (1 << sum(masks).bit_length()) - 1 & WORD
    if op in SHIFTS and args[1].op == "const":
        return _ARITHMETIC[op](*masks) & WORD
    return WORD


def _depth_of(op: str, args: tuple[Term, ...]) -> int:
    is_wiring = op in (*SHIFTS, "and") and len(args) == 2 and args[1].op == "const"
    if not args or is_wiring:
        return 0
    return {"load": 1000, "and": 1, "or": 1, "xor": 1}.get(op, 10)


def hole(number: int, unsigned_bits: int = 0) -> Term:
    """A constant that is left open. With `unsigned_bits`, it is known to be no wider."""
    return Term("hole", (), unsigned_bits << _HOLE_WIDTH_SHIFT | number)


def hole_number(term: Term) -> int:
    return term.value % (1 << _HOLE_WIDTH_SHIFT)


def const(number: int) -> Term:
    return Term("const", (), number & WORD)


def source(number: int) -> Term:
    return Term("input", (), number)


_COMMUTATIVE = ("mul", "mulh", "mulhu", "eq", "ne", "min", "max", "minu", "maxu")
_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "ltu": "geu", "geu": "ltu"}
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "xor": operator.xor,
    "and": operator.and_,
    "or": operator.or_,
    "mul": operator.mul,
    "mulh": lambda a, b: signed(a) * signed(b) >> 32,
    "mulhsu": lambda a, b: signed(a) * b >> 32,
    "mulhu": lambda a, b: a * b >> 32,
    "sll": lambda a, b: a << b % 32,
    "srl": lambda a, b: a >> b % 32,
    "sra": lambda a, b: signed(a) >> b % 32,
    "ror": lambda a, b: (a << 32 | a) >> b % 32,
    "min": lambda a, b: min(a, b, key=signed),
    "max": lambda a, b: max(a, b, key=signed),
    "minu": min,
    "maxu": max,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": lambda a, b: signed(a) < signed(b),
    "ge": lambda a, b: signed(a) >= signed(b),
    "ltu": operator.lt,
    "geu": operator.ge,
}


ZERO = const(0)


def make(op: str, *args: Term, value: int = 0) -> Term:
    """The term in its normal form."""
    if op in ASSOCIATIVE:
        return _associative(op, args)
    if op in _ARITHMETIC and args[0].op == args[1].op == "const":
        return const(_ARITHMETIC[op](args[0].value, args[1].value))
    if op in SHIFTS and args[1].op == "const":
        return _shifted(op, args[0], args[1].value % 32)
    if op == "sub" and args[1].op == "const":
        return make("add", args[0], const(-args[1].value))
    if op == "select":
        return _selected(*args)
    if op in ACCESSES and args[1].op == "const":
        args = (*_address(make("add", *args[:2])), *args[2:])
    if op in _COMMUTATIVE:
        args = tuple(sorted(args, key=lambda arg: (arg.op == "const", arg.order)))
    if op in ("ltu", "geu") and args[1] == ZERO:
        return const(op == "geu")
    if op == "ltu" and args[1] == const(1):
        return make("eq", args[0], ZERO)
    if op == "ltu" and args[0] == ZERO:
        return make("ne", args[1], ZERO)
    if op in ("eq", "ne") and args[1] == ZERO and args[0].op in COMPARISONS:
        return args[0] if op == "ne" else Term(_OPPOSITE[args[0].op], args[0].args)
    return Term(op, args, value)


def substituted(term: Term, replacements: Mapping[Term, Term]) -> Term:
    """The term with some of its leaves replaced, in normal form."""
    made: dict[Term, Term] = {}
    for part in term.walk():
        if part.args:
            made[part] = make(part.op, *[made[arg] for arg in part.args], value=part.value)
        else:
            made[part] = replacements.get(part, part)
    return made[term]


def _address(total: Term) -> tuple[Term, Term]:
    """Split a sum into a base and a constant offset.

    If the offset shares no bit with one of the terms, the two are ORed, which saves an adder.
    """
    terms = list(total.args) if total.op == "add" else [total]
    offset = next((term for term in terms if term.op == "const"), ZERO)
    terms = [term for term in terms if term is not offset]
    for index, term in enumerate(terms if offset.value else ()):
        if not term.bits & offset.value:
            terms[index] = make("or", term, offset)
            return make("add", *terms), ZERO
    return make("add", *terms), offset


def _operand_order(term: Term) -> tuple[int, bool, tuple[int, int, int]]:
    return term.depth, term.op in ("const", "hole"), term.order


def _associative(op: str, args: tuple[Term, ...]) -> Term:
    terms: list[Term] = []
    for arg in args:
        # What another argument uses as a whole stays whole, or it would be worked out twice.
        is_shared = any(other is not arg and arg.key in other.parts for other in args)
        terms += arg.args if arg.op == op and not is_shared else [arg]
    numbers = [term.value for term in terms if term.op == "const"]
    number = reduce(_ARITHMETIC[op], numbers, ASSOCIATIVE[op]) & WORD
    terms = [term for term in terms if term.op != "const"]
    if op != "and":
        terms = _with_rotations(terms)
    is_needless = op == "and" and len(terms) == 1 and not terms[0].bits & ~number
    if (number != ASSOCIATIVE[op] and not is_needless) or not terms:
        terms.append(const(number))
    masks = [term.bits for term in terms]
    if op in ("add", "xor") and len(terms) > 1 and sum(masks) == reduce(operator.or_, masks):
        return _associative("or", tuple(terms))  # the terms have no bit in common
    if len(terms) == 2 and terms[1].op == "const":
        return Term(op, tuple(terms))
    return terms[0] if len(terms) == 1 else Term(op, tuple(sorted(terms, key=_operand_order)))


def _with_rotations(terms: list[Term]) -> list[Term]:
    """Replace each pair of opposite shifts of one value by a rotation."""
    for right in [term for term in terms if term.op == "srl" and term.args[1].op == "const"]:
        left = Term("sll", (right.args[0], const(32 - right.args[1].value)))
        if left in terms:
            terms.remove(left)
            terms[terms.index(right)] = Term("ror", right.args)
    return terms


def _shifted(op: str, term: Term, amount: int) -> Term:
    if amount == 0:
        return term
    if op == "srl" and term.op == "sll" and term.args[1].op == "const":
        left = term.args[1].value
        moved = make("srl" if amount > left else "sll", term.args[0], const(abs(amount - left)))
        return make("and", moved, const((WORD << left % 32 & WORD) >> amount))
    return Term(op, (term, const(amount)))


def _selected(condition: Term, if_true: Term, if_false: Term) -> Term:
    if condition.op == "const":
        return if_true if condition.value else if_false
    if condition.op in ("ne", "ge", "geu"):
        return _selected(Term(_OPPOSITE[condition.op], condition.args), if_false, if_true)
    if condition.op in ("lt", "ltu") and {*condition.args} == {if_true, if_false}:
        name = "min" if condition.args[0] == if_true else "max"
        return make(name + condition.op[2:], if_true, if_false)
    return Term("select", (condition, if_true, if_false))


# What instructions do

_Meaning = Callable[[Term, Term], Term]
_LOADS = {"lb": -8, "lh": -16, "lw": 32, "lbu": 8, "lhu": 16}
_STORES = {"sb": 8, "sh": 16, "sw": 32}
_BRANCHES = {f"b{op}": op for op in COMPARISONS}
_RENAMED = {"slt": "lt", "sltu": "ltu", "slti": "lt", "sltiu": "ltu"}


def _inverse(term: Term) -> Term:
    return make("xor", term, const(WORD))


def _bit(number: Term) -> Term:
    return make("sll", const(1), number)


def _sign_extended(term: Term, width: int) -> Term:
    return make("sra", make("sll", term, const(32 - width)), const(32 - width))


def _reversed_bytes(term: Term) -> Term:
    even = make("and", make("ror", term, const(8)), const(0xFF00FF00))
    return make("or", even, make("and", make("ror", term, const(24)), const(0x00FF00FF)))


#: The instructions of standard extensions that take several operations.
_COMPOUND: dict[str, _Meaning] = {
    "sh1add": lambda a, b: make("add", make("sll", a, const(1)), b),
    "sh2add": lambda a, b: make("add", make("sll", a, const(2)), b),
    "sh3add": lambda a, b: make("add", make("sll", a, const(3)), b),
    "andn": lambda a, b: make("and", a, _inverse(b)),
    "orn": lambda a, b: make("or", a, _inverse(b)),
    "xnor": lambda a, b: make("xor", a, _inverse(b)),
    "rol": lambda a, b: make("ror", a, make("sub", ZERO, b)),
    "sext.b": lambda a, _: _sign_extended(a, 8),
    "sext.h": lambda a, _: _sign_extended(a, 16),
    "zext.h": lambda a, _: make("and", a, const(0xFFFF)),
    "rev8": lambda a, _: _reversed_bytes(a),
    "bset": lambda a, b: make("or", a, _bit(b)),
    "bclr": lambda a, b: make("and", a, _inverse(_bit(b))),
    "binv": lambda a, b: make("xor", a, _bit(b)),
    "bext": lambda a, b: make("and", make("srl", a, b), const(1)),
    "czero.eqz": lambda a, b: make("select", make("eq", b, ZERO), ZERO, a),
    "czero.nez": lambda a, b: make("select", make("eq", b, ZERO), a, ZERO),
}


def operation(mnemonic: str, first: Term, second: Term) -> Term | None:
    """The result of a standard register operation. `second` may be its immediate."""
    name = _RENAMED.get(mnemonic, mnemonic.removesuffix("i"))
    if name in _COMPOUND:
        return _COMPOUND[name](first, second)
    return make(name, first, second) if name in _ARITHMETIC else None


def meaning(decoded: Decoded, operands: Mapping[str, Term]) -> Term | None:
    """What an instruction does with these register operands, or None if no term expresses it."""
    mnemonic, fields = decoded.instruction.mnemonic, decoded.fields
    numbers = (fields[o.name] for o in decoded.instruction.operands if o.kind == "immediate")
    immediate = const(next(numbers, 0))
    first, second = operands.get("rs1", ZERO), operands.get("rs2", immediate)
    if decoded.instruction.is_user_defined:
        return None
    if mnemonic == "lui":
        return const(immediate.value << 12)
    if mnemonic in _LOADS:
        return make("load", first, immediate, value=_LOADS[mnemonic])
    if mnemonic in _STORES:
        return make("store", first, immediate, second, value=_STORES[mnemonic])
    if mnemonic in _BRANCHES:
        return make("branch", make(_BRANCHES[mnemonic], first, second))
    return operation(mnemonic, first, second)
