"""Writes candidates as the Python of an extension."""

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

_WIDTH = 100
_HELPERS = ("constant", "maximum", "minimum", "select")
#: Python's operators, and how tightly each binds.
_OPERATORS = {"or": ("|", 2), "xor": ("^", 3), "and": ("&", 4), "sll": ("<<", 5), "srl": (">>", 5)}
_OPERATORS |= {"sra": (">>", 5), "add": ("+", 6), "sub": ("-", 6), "mul": ("*", 7)}
_TESTS = {"eq": "==", "ne": "!=", "lt": "<", "ge": ">=", "ltu": "<", "geu": ">="}
_ATOM = 9
_NOUNS = {"add": "total", "sub": "difference", "mul": "product", "load": "loaded", "and": "masked"}
_NOUNS |= {"select": "chosen", "xor": "mixed", "or": "joined", "ror": "rotated"}
_NOUNS |= dict.fromkeys(("sll", "srl", "sra"), "shifted")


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
    """Names of files and symbols stay text: no line of it can become code, or name an encoding."""
    lines = textwrap.wrap(printable(text).replace("coding", "co-ding"), _WIDTH - 2)
    return "".join(f"# {line}\n" for line in lines)


def _declaration_text(declaration: Declaration) -> str:
    candidate, mnemonic, match, stated, remarks = declaration
    costs = ", ".join(f"{keyword}={value}" for keyword, value in stated.items())
    docstring = textwrap.fill(
        f'"""{description_of(candidate)}"""',
        _WIDTH,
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
    text: str
    binding: int = _ATOM
    is_signed: bool = False
    #: Set for a plain Python number, which has no methods.
    number: int | None = None

    def within(self, binding: int) -> str:
        """Whatever the operators' ranks, different ones get brackets."""
        return self.text if self.binding in (_ATOM, binding) else f"({self.text})"

    @property
    def value(self) -> str:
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
    def __init__(self, candidate: Candidate) -> None:
        self._names = candidate.immediate_names
        self._made: dict[Term, _Code] = {}
        self.statements: list[str] = []
        term, main = candidate.term, candidate.main
        shared = shared_parts(term)
        for part in term.walk():
            if part.op not in ("store", "branch", "update"):
                code = self._code(part, [self._made[arg] for arg in part.args])
                is_long = len(code.text) > _WIDTH // 2 and part is not main
                self._made[part] = self._named(part, code) if part in shared or is_long else code
        if main.op == "branch":
            self.statements.append(f"x.jump(x.pc + x.near, when={self._test(main.args[0])})")
        elif main.op == "store":
            stored = self._made[main.args[2]]
            text = stored.text if stored.number is None else stored.value
            text = text if main.value == 32 else f"{stored.value}[:{main.value}]"
            self.statements.append(f"x.store({self._address(main)}, {text})")
        else:
            self.statements.append(f"x.rd = {self._made[main].text}")
        if term is not main:
            self.statements.append(f"x.rs1 = {self._made[term.args[2]].text}")

    def _named(self, term: Term, code: _Code) -> _Code:
        if term.op in _TESTS:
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
        return f" {_TESTS[test.op]} ".join(operand.within(_ATOM) for operand in operands)

    def _code(self, term: Term, args: list[_Code]) -> _Code:
        op = term.op
        if op == "const":
            return _Code(number_text(term.value), number=term.value)
        if not args:
            return _Code(
                f"x.{self._names[terms.hole_number(term)]}"
                if op == "hole"
                else f"x.rs{term.value + 1}"
            )
        if op in _TESTS:
            return _Code(f"({self._test(term)}).zext(32)")
        if op == "load":
            loaded = f"x.load({self._address(term)}, {abs(term.value)})"
            widening = "" if term.value == 32 else ".sext(32)" if term.value < 0 else ".zext(32)"
            return _Code(loaded + widening, _ATOM, term.value < 0)
        if op == "select":
            values = [arg for arg in args[1:] if arg.number is None]
            text = f"select({self._test(term.args[0])}, {args[1].text}, {args[2].text})"
            return _Code(text, _ATOM, bool(values) and all(arg.is_signed for arg in values))
        if op[:3] in ("min", "max"):
            is_signed = not op.endswith("u")
            operands = ", ".join(arg.read_as(is_signed).text for arg in args)
            return _Code(f"{op[:3]}imum({operands})", _ATOM, is_signed)
        if op.startswith("mulh"):
            first, second = "zext" if op == "mulhu" else "sext", "sext" if op == "mulh" else "zext"
            return _Code(f"({args[0].value}.{first}(64) * {args[1].value}.{second}(64))[32:]")
        if op == "ror":
            return _Code(f"{args[0].value}.rotate_right({args[1].text})")
        if op in terms.SHIFTS:
            shifted = args[0] if args[0].number is None else _Code(args[0].value)
            shifted = shifted if op == "sll" else shifted.read_as(op == "sra")
            amount = f"{args[1].value}[:5]" if args[1].number is None else args[1].text
            symbol, binding = _OPERATORS[op]
            return _Code(f"{shifted.within(_ATOM)} {symbol} {amount}", binding, shifted.is_signed)
        return _operation(op, args)


def _operation(op: str, args: list[_Code]) -> _Code:
    symbol, binding = _OPERATORS[op]
    if op == "xor" and len(args) == 2 and args[1].text == "-1":
        return _Code(f"~{args[0].value}", _ATOM - 1, args[0].is_signed)
    if op == "mul" and args[0].number is not None:
        args = args[::-1]
    text = args[0].within(binding)
    for arg in args[1:]:
        is_negative = op == "add" and arg.text[0] == "-" and arg.number is not None
        text += f" - {arg.text[1:]}" if is_negative else f" {symbol} {arg.within(_ATOM)}"
    return _Code(text, binding, any(arg.is_signed for arg in args))
