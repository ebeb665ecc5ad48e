"""Assembles 16-bit instructions: those written as `c.addi`, and those that GNU as would shorten.

What GNU as shortens depends on the spelling, and not only on the instruction: `jr a0` is
shortened, and `jalr zero, 0(a0)` is not. This module is imported only for source with C.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, reduce
from operator import contains, getitem, or_
from typing import TYPE_CHECKING, NamedTuple

from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import Expression, high_part
from rvhd.assembler.fields import field_of, show
from rvhd.assembler.fragments import CompressedBranch, load_immediate
from rvhd.isa import REGISTER_NAMES, REGISTER_NUMBERS, STANDARD_ISA
from rvhd.isa.compression import POPULAR_REGISTERS, Layout
from rvhd.isa.rv32c import BRANCH_BITS, JUMP_BITS, RV32C
from rvhd.isa.sizes import word_bytes, words_of
from rvhd.isa.words import signed

if TYPE_CHECKING:
    from rvhd.assembler.object_file import ObjectFile

_SHIFTS = ("sll", "srl", "sra")
_COMMUTING = ("add", "and", "or", "xor")

#: As GNU as 2.40 has them. The first that fits is taken, but none whose `rd` would be x0.
_SHORTENED = {
    "addi zero, zero, 0": "c.addi zero, 0",
    "addi rd, rs2, 0": "c.mv rd, rs2",
    "addi rd, zero, imm": "c.li rd, imm",
    **{f"{add} rd, rd, imm": "c.addi rd, imm" for add in ("addi", "add")},
    **{f"{add} sp, sp, imm": "c.addi16sp sp, imm" for add in ("addi", "add")},
    **{f"{add} rd, sp, uimm": "c.addi4spn rd, sp, uimm" for add in ("addi", "add")},
    **{f"{name} rd, rd, rs2": f"c.{name} rd, rs2" for name in (*_COMMUTING, "sub")},
    **{f"{name} rd, rs2, rd": f"c.{name} rd, rs2" for name in _COMMUTING},
    "add rd, zero, rs2": "c.mv rd, rs2",
    **{f"{name} rd, rd, imm": "c.andi rd, imm" for name in ("andi", "and")},
    **{f"{name}{i} rd, rd, uimm": f"c.{name}i rd, uimm" for name in _SHIFTS for i in ("i", "")},
    "lui rd, imm": "c.lui rd, imm",
    "li rd, imm": "c.li rd, imm",
    "mv rd, rs2": "c.mv rd, rs2",
    "move rd, rs2": "c.mv rd, rs2",
    "nop": "c.addi zero, 0",
    "lw rd, uimm(sp)": "c.lwsp rd, uimm(sp)",
    "lw rd, uimm(rs1)": "c.lw rd, uimm(rs1)",
    "sw rs2, uimm(sp)": "c.swsp rs2, uimm(sp)",
    "sw rs2, uimm(rs1)": "c.sw rs2, uimm(rs1)",
    **{f"{name}z rs1, offset": f"c.{name}z rs1, offset" for name in ("beq", "bne")},
    **{f"{name} rs1, zero, offset": f"c.{name}z rs1, offset" for name in ("beq", "bne")},
    "j offset": "c.j offset",
    "jr rs1": "c.jr rs1",
    "jalr rs1": "c.jalr rs1",
    "ret": "c.jr ra",
    "ebreak": "c.ebreak",
    "sbreak": "c.ebreak",
    "unimp": "c.unimp",
}
_UNIMPLEMENTED = Layout("c.unimp", "0000000000000000", {})
_LAYOUTS: dict[str, Layout] = {short.mnemonic: short for short in RV32C.compressed}
_LAYOUTS["c.unimp"] = _UNIMPLEMENTED
_EXPLICIT = {
    **{layout.written: layout.written for layout in _LAYOUTS.values()},
    "c.nop": "c.addi zero, 0",
    "c.nop imm": "c.addi zero, imm",
}

#: For `.insn`: the operands after the quadrant, and the bits above it.
_FORMATS = {
    "cr": ("funct4, rd, rs2", "funct4[3:0] rd rs2"),
    "ci": ("funct3, rd, imm", "funct3[2:0] imm[5] rd imm[4:0]"),
    "ciw": ("funct3, rd, uimm", "funct3[2:0] uimm[7:0] rd'"),
    "css": ("funct3, rs2, uimm", "funct3[2:0] uimm[5:0] rs2"),
    "cl": ("funct3, rd, uimm(rs1)", "funct3[2:0] uimm[4:2] rs1' uimm[1:0] rd'"),
    "cs": ("funct3, rs2, uimm(rs1)", "funct3[2:0] uimm[4:2] rs1' uimm[1:0] rs2'"),
    "ca": ("funct6, funct2, rd, rs2", "funct6[5:0] rd' funct2[1:0] rs2'"),
    "cb": ("funct3, rs1, offset", f"funct3[2:0] {BRANCH_BITS}"),
    "cj": ("funct3, offset", f"funct3[2:0] {JUMP_BITS}"),
}


class Spelling(NamedTuple):
    """One way to write a 16-bit instruction."""

    syntax: str
    #: For each written value: an operand's name, or the number that it must be.
    tokens: tuple[str | int, ...]
    #: The kind of each, as in `Form.slots` but with an address as two.
    kinds: tuple[str, ...]
    layout: Layout
    #: The operands that the spelling settles by itself.
    implied: dict[str, int]

    def fields(self, values: Sequence[Expression]) -> dict[str, Expression] | None:
        """The operands by name, or None if a value is not the one that the spelling asks for."""
        fields: dict[str, Expression] = dict(self.implied)
        for token, value in zip(self.tokens, values, strict=True):
            if value != (token if isinstance(token, int) else fields.setdefault(token, value)):
                return None
        upper = fields.get("imm")
        if self.layout.mnemonic == "c.lui" and isinstance(upper, int):  # written as for `lui`
            fields["imm"] = signed(upper, 20) if 0 <= upper < 1 << 20 else 1 << 20
        return fields

    def emit(self, obj: ObjectFile, values: Sequence[Expression]) -> None:
        """Emit an instruction that was written as `c.…`, and so must fit in 16 bits."""
        fields = self.fields(values)
        if fields is None:
            raise Problem(f"this is written as '{self.layout.written}'")
        target = fields.pop("offset", None)
        numbers = {name: obj.known(value, name) for name, value in fields.items()}
        for name, number in numbers.items():
            if not self.layout.allows(name, number):
                raise Problem(_refusal(self.layout, name, number))
        _emit(obj, self.layout.encode(numbers), target)


class Shortened(NamedTuple):
    halfword: int
    #: Where it leads, if it is a jump or branch. The halfword has no distance yet.
    target: Expression | None


class _Shortening(NamedTuple):
    """A spelling as tables, since every instruction of a program is tried against a few."""

    #: With the operands that the spelling implies.
    halfword: int
    #: For each written value but a target: the bits of each number that it may be.
    bits: list[dict[Expression, int]]
    #: The positions of values that must be the same register.
    equal: list[tuple[int, int]]
    has_target: bool


def explicit_spellings() -> dict[str, list[Spelling]]:
    return _spellings(explicit=True)


def insn_spelling(name: str, quadrant: int) -> Spelling:
    syntax, bits = _FORMATS[name]
    layout = Layout(f"{name} {syntax}", f"{bits} {quadrant:02b}", {})
    return _spelling(syntax, layout, syntax)


def emit_shortened(
    obj: ObjectFile, mnemonic: str, slots: tuple[str, ...], values: Sequence[Expression]
) -> bool:
    """Emit the instruction in 16 bits, or return False if it has to take four bytes."""
    found = shortest(mnemonic, slots, values)
    if found:
        _emit(obj, *found)
    return found is not None


def shortened(code: bytes) -> bytes:
    """Instructions without targets, each shortened as if it had been written out."""
    pieces = []
    for word in words_of(code):
        found = _shortest_for(word)
        pieces.append(word_bytes(found.halfword if found else word))
    return b"".join(pieces)


def shortest_constant(mnemonic: str, register: int, value: int) -> bytes:
    """`li`, or `la` of a number."""
    if found := shortest(mnemonic, ("register", "immediate"), (register, value)):
        return word_bytes(found.halfword)
    code = load_immediate(register, value)
    if mnemonic == "li" and not high_part(value):  # GNU as tries only `c.li` for this one
        return code
    return shortened(code)


def may_be_shortened(word: int) -> bool:
    """Whether the disassembly of a 32-bit word could assemble to two bytes."""
    return _shortest_for(word) is not None


def _shortest_for(word: int) -> Shortened | None:
    instruction = STANDARD_ISA.find(word)
    if instruction is None:
        return None
    kinds = tuple([operand.kind for operand in instruction.operands])
    return shortest(instruction.mnemonic, kinds, list(instruction.fields(word).values()))


def shortest(
    mnemonic: str, slots: tuple[str, ...], values: Sequence[Expression]
) -> Shortened | None:
    """The 16-bit instruction that GNU as would choose, if there is one."""
    for shortening in _shortenings(mnemonic, slots):
        if not all(map(contains, shortening.bits, values)):
            continue
        if any(values[first] != values[second] for first, second in shortening.equal):
            continue
        halfword = reduce(or_, map(getitem, shortening.bits, values), shortening.halfword)
        return Shortened(halfword, values[-1] if shortening.has_target else None)
    return None


@cache
def _shortenings(mnemonic: str, slots: tuple[str, ...]) -> list[_Shortening]:
    kinds = tuple(" ".join(slots).replace("memory", "immediate register").split())
    spellings = _spellings(explicit=False).get(mnemonic, ())
    return [_shortening(each) for each in spellings if each.kinds == kinds]


def _shortening(spelling: Spelling) -> _Shortening:
    layout = spelling.layout
    tokens = [token for token in spelling.tokens if token != "offset"]
    bits: list[dict[Expression, int]] = [
        {token: 0} if isinstance(token, int) else _bits_of(layout, token) for token in tokens
    ]
    equal = [
        (tokens.index(token), index)
        for index, token in enumerate(tokens)
        if token in tokens[:index]
    ]
    return _Shortening(layout.encode(spelling.implied), bits, equal, "offset" in spelling.tokens)


@cache
def _bits_of(layout: Layout, name: str) -> dict[Expression, int]:
    """The bits for each value of an operand, as it is written in the 32-bit instruction."""
    insert = layout.operands[name].insert
    allowed = [value for value in layout.values[name] if layout.allows(name, value)]
    if name == "rd":
        return {register: insert(register) for register in allowed if register}
    if layout.mnemonic == "c.lui":
        return {value % (1 << 20): insert(value) for value in allowed}
    return {value: insert(value) for value in allowed}


def _emit(obj: ObjectFile, halfword: int, target: Expression | None) -> None:
    if target is None:
        obj.section.data += word_bytes(halfword)
        return
    jumps = (short for short in RV32C.compressed if "offset" in short.operands)
    jump = next((short for short in jumps if short.matches(halfword)), None)
    if jump is None:
        raise Problem("this is no jump or branch of the C extension")
    obj.bindings += 1
    offset_field = field_of(jump.operands["offset"])
    branch = CompressedBranch(jump.expand(halfword), halfword, offset_field, target)
    obj.section.add_frag(branch, obj.line)


@cache
def _spellings(*, explicit: bool) -> dict[str, list[Spelling]]:
    spellings: dict[str, list[Spelling]] = {}
    for written, meaning in (_EXPLICIT if explicit else _SHORTENED).items():
        mnemonic, _, syntax = written.partition(" ")
        name, _, operands = meaning.partition(" ")
        spellings.setdefault(mnemonic, []).append(_spelling(syntax, _LAYOUTS[name], operands))
    return spellings


def _spelling(syntax: str, layout: Layout, operands: str) -> Spelling:
    def token(text: str) -> str | int:
        return int(text) if text.isdigit() else REGISTER_NUMBERS.get(text, text)

    def kind(text: str) -> str:
        if text in layout.operands:
            return layout.operands[text].kind
        return "immediate" if text.isdigit() else "register"

    written = re.findall(r"\w+", syntax)
    given = zip(re.findall(r"\w+", layout.syntax), re.findall(r"\w+", operands), strict=True)
    implied = {name: int(token(text)) for name, text in given if name != text}
    return Spelling(syntax, tuple(map(token, written)), tuple(map(kind, written)), layout, implied)


def _refusal(layout: Layout, name: str, number: int) -> str:
    values = layout.values[name]
    never = layout.never.get(name)
    if layout.operands[name].kind == "register":
        if number == never:
            return f"{layout.mnemonic} cannot have {REGISTER_NAMES[number]} as {name}"
        names = ", ".join(REGISTER_NAMES[n] for n in POPULAR_REGISTERS)
        return f"{layout.mnemonic} cannot name {REGISTER_NAMES[number]}; it takes {names}"
    if layout.mnemonic == "c.lui":
        return "c.lui takes 1 to 31, and 0xfffe0 to 0xfffff"
    steps = f" in steps of {values.step}" if values.step > 1 else ""
    but = "" if never is None else f", but not {never}"
    allowed = f"{values[0]} to {values[-1]}{steps}{but}"
    return f"{show(number)} is out of range: this operand takes {allowed}"
