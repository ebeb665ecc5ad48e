"""Writes candidates as the Python of an extension."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from rvhd.isa.placement import as_keywords
from rvhd.isa.words import signed
from rvhd.suggest import terms
from rvhd.suggest.candidates import Candidate
from rvhd.suggest.naming import description_of, number_text, shared_parts
from rvhd.suggest.terms import Term
from rvhd.text import printable

_LINE_WIDTH = 100
_HELPERS = ("constant", "maximum", "minimum", "select")
#: Python's operator for each operation, and its precedence.
_OPERATORS = {
    "or": ("|", 2),
    "xor": ("^", 3),
    "and": ("&", 4),
    "sll": ("<<", 5),
    "srl": (">>", 5),
    "sra": (">>", 5),
    "add": ("+", 6),
    "sub": ("-", 6),
    "mul": ("*", 7),
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "ge": ">=", "ltu": "<", "geu": ">="}
#: The precedence of an expression that never needs brackets.
_ATOM = 9
#: What a local variable is called, by the operation that gives its value.
_NOUNS = {
    "add": "total",
    "sub": "difference",
    "mul": "product",
    "load": "loaded",
    "and": "masked",
    "select": "chosen",
    "xor": "mixed",
    "or": "joined",
    "ror": "rotated",
    "sll": "shifted",
    "srl": "shifted",
    "sra": "shifted",
}


class Declaration(NamedTuple):
    candidate: Candidate
    mnemonic: str
    match: int
    #: Keywords such as `area_um2`.
    stated: dict[str, float]
    remarks: list[str]


def extension_text(name: str, heading: str, declarations: Iterable[Declaration]) -> str:
    body = "".join(f"\n\n{_declaration_text(declaration)}" for declaration in declarations)
    imported = ", ".join(["Extension", *(name for name in _HELPERS if f"{name}(" in body)])
    opening = f"{_comment(heading)}\nfrom rvhd.isa import {imported}\n\n"
    return f'{opening}suggested = Extension("{name}")\n{body}'


def _comment(text: str) -> str:
    """Wrap text that holds users' names, so that none of it becomes code or sets the encoding."""
    safe = re.sub("coding([:=])", r"coding \1", printable(text))
    return "".join(f"# {line}\n" for line in textwrap.wrap(safe, _LINE_WIDTH - 2))


def _declaration_text(declaration: Declaration) -> str:
    candidate, mnemonic, match, stated, remarks = declaration
    costs = ", ".join(f"{keyword}={value}" for keyword, value in stated.items())
    docstring = textwrap.fill(
        f'"""{description_of(candidate)}"""',
        _LINE_WIDTH,
        initial_indent="    ",
        subsequent_indent="    ",
    )
    lines = [
        "@suggested.instruction(",
        f'    "{mnemonic} {candidate.syntax}",',
        f"    {as_keywords(match, candidate.variable_bits)},",
        f"    {costs},",
        ")",
        f"def {mnemonic.replace('.', '_')}(x):",
        docstring,
        *(f"    {statement}" for statement in _Behaviour(candidate).statements),
    ]
    return _comment(" ".join(remarks)) + "\n".join(lines) + "\n"


class _Code(NamedTuple):
    """A Python expression over symbolic values."""

    text: str
    precedence: int = _ATOM
    is_signed: bool = False
    #: Set for a plain Python number, which has no methods.
    number: int | None = None

    def within(self, precedence: int) -> str:
        """The text as an operand. Different operators get brackets, whatever their precedence."""
        return self.text if self.precedence in (_ATOM, precedence) else f"({self.text})"

    @property
    def value(self) -> str:
        """The text as a symbolic value, on which a method can be called."""
        return self.within(_ATOM) if self.number is None else f"constant({self.text})"

    def read_as(self, is_signed: bool) -> "_Code":
        if self.number is not None:
            is_small = signed(self.number) < 0 if is_signed else self.number < 256
            text = str(signed(self.number)) if is_small else f"{self.number:#x}"
            return _Code(text, number=self.number)
        if is_signed == self.is_signed:
            return self
        return _Code(f"{self.value}.{'signed' if is_signed else 'unsigned'}", _ATOM, is_signed)


class _Behaviour:
    """The statements of a declaration's function."""

    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._made: dict[Term, _Code] = {}
        self.statements: list[str] = []
        term = candidate.term
        main = term.main
        shared = shared_parts(term)
        for part in term.walk():
            if part.op not in ("store", "branch", "update"):
                code = self._code(part, [self._made[arg] for arg in part.args])
                is_long = len(code.text) > _LINE_WIDTH // 2 and part is not main
                self._made[part] = self._named(part, code) if part in shared or is_long else code
        if main.op == "branch":
            self.statements.append(f"x.jump(x.pc + x.near, when={self._test(main.args[0])})")
        elif main.op == "store":
            stored = self._made[main.args[2]]
            if main.value < 32:
                text = f"{stored.value}[:{main.value}]"
            else:
                text = stored.text if stored.number is None else stored.value
            self.statements.append(f"x.store({self._address(main)}, {text})")
        else:
            self.statements.append(f"x.rd = {self._made[main].text}")
        if term is not main:
            self.statements.append(f"x.rs1 = {self._made[term.args[2]].text}")

    def _named(self, term: Term, code: _Code) -> _Code:
        if term.op in _COMPARISONS:
            return code
        noun = _NOUNS.get(term.op, "value")
        earlier = sum(statement.startswith(noun) for statement in self.statements)
        name = f"{noun}{earlier + 1}" if earlier else noun
        self.statements.append(f"{name} = {code.text}")
        return _Code(name, _ATOM, code.is_signed)

    def _address(self, access: Term) -> str:
        base, offset = (self._made[arg] for arg in access.args[:2])
        if base.number == 0:
            return offset.text
        return base.text if offset.number == 0 else _operation("add", [base, offset]).text

    def _test(self, test: Term) -> str:
        operands = [self._made[arg] for arg in test.args]
        if test.op not in ("eq", "ne"):
            operands = [operand.read_as(not test.op.endswith("u")) for operand in operands]
        return f" {_COMPARISONS[test.op]} ".join(operand.within(_ATOM) for operand in operands)

    def _code(self, term: Term, args: list[_Code]) -> _Code:
        op = term.op
        if op == "const":
            return _Code(number_text(term.value), number=term.value)
        if not args:
            return _Code(f"x.{self._candidate.operand_name(term)}")
        if op in _COMPARISONS:
            return _Code(f"({self._test(term)}).zext(32)")
        if op == "load":
            loaded = f"x.load({self._address(term)}, {abs(term.value)})"
            if term.value == 32:
                return _Code(loaded)
            is_signed = term.value < 0
            return _Code(f"{loaded}.{'sext' if is_signed else 'zext'}(32)", _ATOM, is_signed)
        if op == "select":
            values = [arg for arg in args[1:] if arg.number is None]
            text = f"select({self._test(term.args[0])}, {args[1].text}, {args[2].text})"
            return _Code(text, _ATOM, bool(values) and all(arg.is_signed for arg in values))
        if op[:3] in ("min", "max"):
            is_signed = not op.endswith("u")
            operands = ", ".join(arg.read_as(is_signed).text for arg in args)
            return _Code(f"{op[:3]}imum({operands})", _ATOM, is_signed)
        if op.startswith("mulh"):
            first = "zext" if op == "mulhu" else "sext"
            second = "sext" if op == "mulh" else "zext"
            return _Code(f"({args[0].value}.{first}(64) * {args[1].value}.{second}(64))[32:]")
        if op == "ror":
            return _Code(f"{args[0].value}.rotate_right({args[1].text})")
        if op in terms.SHIFTS:
            return _shift(op, *args)
        return _operation(op, args)


def _shift(op: str, shifted: _Code, amount: _Code) -> _Code:
    if shifted.number is not None:
        shifted = _Code(shifted.value)
    if op != "sll":
        shifted = shifted.read_as(is_signed=op == "sra")
    count = f"{amount.value}[:5]" if amount.number is None else amount.text
    symbol, precedence = _OPERATORS[op]
    return _Code(f"{shifted.within(_ATOM)} {symbol} {count}", precedence, shifted.is_signed)


def _operation(op: str, args: list[_Code]) -> _Code:
    symbol, precedence = _OPERATORS[op]
    if op == "xor" and len(args) == 2 and args[1].text == "-1":
        return _Code(f"~{args[0].value}", _ATOM - 1, args[0].is_signed)
    if op == "mul" and args[0].number is not None:
        args = args[::-1]
    text = args[0].within(precedence)
    for arg in args[1:]:
        is_negative = op == "add" and arg.text[0] == "-" and arg.number is not None
        text += f" - {arg.text[1:]}" if is_negative else f" {symbol} {arg.within(_ATOM)}"
    return _Code(text, precedence, any(arg.is_signed for arg in args))
