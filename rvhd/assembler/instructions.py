"""Assembles one instruction: finds the form that its operands fit, and emits that form's words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from rvhd.assembler.csr_names import CSR_NUMBERS
from rvhd.assembler.diagnostics import Problem
from rvhd.assembler.expressions import (
    Argument,
    Expression,
    Memory,
    Relocation,
    Symbol,
    combine,
)
from rvhd.assembler.fields import OutOfRange
from rvhd.assembler.forms import Form, Forms, compressed_form, direct_form
from rvhd.assembler.fragments import Branch, LateImmediate, load_immediate, pack
from rvhd.assembler.object_file import ObjectFile
from rvhd.assembler.parser import parse_one, parse_operands, split_at_commas
from rvhd.isa import REGISTER_NUMBERS, encoding
from rvhd.isa.encoding import OPERANDS, Operand, Piece
from rvhd.isa.sizes import is_compressed, size_of, word_bytes

_ORDERING = re.compile("i?o?r?w?")
#: Without commas, `a0 -4(sp)` and `a0 (sp)` are two operands each.
_AFTER_WORD = re.compile(r"(?<![\w.$])([\w.$]++)\s+(?=[-+(])")
#: To Ripes and Venus brackets are only spaces, so `jalr x0, x1(0)` is `jalr x0, x1, 0`.
_BASE_BEFORE_OFFSET = re.compile(r"(?P<start>\w+[\s,]+)(?P<base>\w+)\s*\((?P<offset>[-+\s\w]+)\)")
_LOADS_A_VALUE = ("li", "la", "lla")


def assemble_instruction(obj: ObjectFile, forms: Forms, mnemonic: str, text: str) -> None:
    if mnemonic in _LOADS_A_VALUE and _load_value(obj, forms, mnemonic, text):
        return
    swapped = mnemonic == "jalr" and _BASE_BEFORE_OFFSET.fullmatch(text)
    if swapped and register_number(obj, swapped["base"]) is not None:
        obj.choice.marks.add("ripes")
        text = "{start}{offset}({base})".format(**swapped.groupdict())
    if mnemonic == "la" and obj.is_pic:
        mnemonic = "lga"
    _assemble(obj, mnemonic, forms[mnemonic], text)


def register_number(obj: ObjectFile, operand: Argument) -> int | None:
    if not isinstance(operand, str):
        return None
    if operand in REGISTER_NUMBERS:
        return REGISTER_NUMBERS[operand]
    alias = obj.symbols[operand].value if operand in obj.symbols else None
    if isinstance(alias, Symbol):  # .equ count, s1
        obj.bindings += 1
        operand = alias.name
    return REGISTER_NUMBERS.get(operand.lower())


def fit(obj: ObjectFile, slot: str, operand: Argument) -> tuple[Expression, ...] | None:
    """The values that `operand` gives in a slot of this kind, or None if it does not belong."""
    if slot == "register":
        number = register_number(obj, operand)
        return None if number is None else (number,)
    if isinstance(operand, Memory):
        base = register_number(obj, operand.base)
        if slot == "memory" and base is not None:
            return obj.bind(operand.offset or 0), base
        if slot == "pointer" and base is not None:
            return (base,) if obj.bind(operand.offset or 0) == 0 else None
        if operand.offset is not None or base is not None:
            return None
    if slot in ("memory", "pointer") or not isinstance(operand, Expression):
        return None
    if slot == "ordering":
        if isinstance(operand, str) and _ORDERING.fullmatch(operand):
            return (sum(8 >> "iorw".index(letter) for letter in operand),)
        return (operand,) if isinstance(operand, int) else None
    if slot == "tprel_add":
        return (0,) if isinstance(operand, Relocation) and operand.kind == slot else None
    if isinstance(operand, str) and slot in ("immediate", "csr") and not obj.is_defined(operand):
        if slot == "csr" and operand.lower() in CSR_NUMBERS:
            return (CSR_NUMBERS[operand.lower()],)
        if register_number(obj, operand) is not None:
            return None
    if slot == "csr" and operand in CSR_NUMBERS:
        return (CSR_NUMBERS[str(operand)],)
    if slot != "immediate" and isinstance(operand, Relocation):
        return None
    value = obj.bind(operand)
    if slot == "small":
        return (value,) if isinstance(value, int) and abs(value) < 1 << 12 else None
    return None if slot == "symbol" and isinstance(value, int) else (value,)


def readings(obj: ObjectFile, text: str) -> Iterator[tuple[list[Argument], bool]]:
    """The lists of operands that `text` can be, each with whether commas were left out."""
    pieces = split_at_commas(text) if text else []
    if _AFTER_WORD.search(text):
        apart = [part for piece in pieces for part in _split_at_registers(obj, piece)]
        if len(apart) > len(pieces):
            yield [operand for part in apart for operand in parse_operands(part)], True
    operands: list[Argument] = []
    is_loose = False
    for piece in pieces:
        found = parse_operands(piece)
        is_loose |= len(found) != 1
        operands += found
    yield operands, is_loose


def _split_at_registers(obj: ObjectFile, piece: str) -> list[str]:
    def cut(match: re.Match[str]) -> str:
        return match[0] + ("" if register_number(obj, match[1]) is None else "\n")

    return _AFTER_WORD.sub(cut, piece).split("\n")


def _assemble(obj: ObjectFile, mnemonic: str, forms: Sequence[Form], text: str) -> None:
    for form, operands, is_loose in _candidates(obj, forms, text):
        values: list[Expression] = []
        for slot, operand in zip(form.slots, operands, strict=True):
            found = fit(obj, slot, operand)
            if found is None:
                break
            values += found
        else:
            if is_loose:
                obj.choice.marks.add("course")
            if form.mark:
                obj.choice.marks.add(form.mark)
            if form.slots[-1:] == ("target",) and isinstance(operands[-1], int):
                values[-1] = _numeric_target(obj, operands[-1])
            try:
                if form.compressed:
                    form.compressed.emit(obj, values)
                elif obj.is_compressing and not any(map(_is_relocated, operands)):
                    _emit_shortest(obj, mnemonic, form, values)
                else:
                    _emit(obj, form, values)
            except OutOfRange as problem:
                from rvhd.assembler.hints import out_of_range

                raise out_of_range(problem, mnemonic, text) from None
            return
    from rvhd.assembler.hints import wrong_operands

    operands = [] if forms[0].pattern else next(readings(obj, text))[0]
    fitting = [
        (form, [fit(obj, *pair) is not None for pair in zip(form.slots, operands, strict=True)])
        for form in forms
        if len(form.slots) == len(operands)
    ]
    raise wrong_operands(mnemonic, text, forms, operands, fitting)


def _candidates(
    obj: ObjectFile, forms: Sequence[Form], text: str
) -> Iterator[tuple[Form, list[Argument], bool]]:
    if pattern := forms[0].pattern:
        if match := pattern.fullmatch(text):
            yield forms[0], [parse_one(part.strip() or "0") for part in match.groups()], False
        return
    for operands, is_loose in readings(obj, text):
        for form in forms:
            if len(form.slots) == len(operands):
                yield form, operands, is_loose


def _emit(obj: ObjectFile, form: Form, values: Sequence[Expression]) -> None:
    section = obj.section
    for word, fields in form.steps:
        branch_target = None
        for field, index, relocation in fields:
            value = obj.relocate(relocation, values[index]) if relocation else values[index]
            if field.kind != "target" and isinstance(value, int):
                try:
                    word |= field.bits(value)
                except OutOfRange as problem:
                    word |= obj.choice.wrapped_bits(field, value, problem)
            elif field.kind == "target" and word & 0x7F == encoding.BRANCH:
                branch_target = value
            else:
                obj.bindings += 1
                section.add_fixup(field, value, obj.line)
        if branch_target is None:
            section.data += word_bytes(word)
        else:
            obj.bindings += 1
            section.add_frag(Branch(word, branch_target), obj.line)


def _emit_shortest(
    obj: ObjectFile, mnemonic: str, form: Form, values: Sequence[Expression]
) -> None:
    from rvhd.assembler import compressed

    if compressed.emit_shortened(obj, mnemonic, form.slots, values):
        return
    data = obj.section.data
    start = len(obj.section.data)
    _emit(obj, form, values)
    if len(form.steps) > 1 and all(slot == "register" for slot in form.slots):  # as `zext.h`
        data[start:] = compressed.shortened(bytes(data[start:]))


def _is_relocated(operand: Argument) -> bool:
    """GNU as never shortens an instruction with `%lo`, even of a number."""
    return isinstance(operand.offset if isinstance(operand, Memory) else operand, Relocation)


def _emit_constant(obj: ObjectFile, mnemonic: str, register: int, value: int) -> None:
    if obj.is_compressing:
        from rvhd.assembler.compressed import shortest_constant

        obj.section.data += shortest_constant(mnemonic, register, value)
    else:
        obj.section.data += load_immediate(register, value)


def _numeric_target(obj: ObjectFile, number: int) -> Expression:
    as_offset = obj.choice.reads_as_course(
        re.split(r"[\s,]+", obj.line.text)[-1],
        f"the absolute address {number % (1 << 32):#x}",
        f"{number} bytes from this instruction, which every dialect takes as '.{number:+}'",
    )
    return combine("+", obj.bind("."), number) if as_offset else number


def _load_value(obj: ObjectFile, forms: Forms, mnemonic: str, text: str) -> bool:
    """`li`, and `la` of a number: as few instructions as the value needs."""
    for operands, is_loose in readings(obj, text):
        register = register_number(obj, operands[0]) if len(operands) == 2 else None
        found = None if register is None else fit(obj, "immediate", operands[1])
        if register is None or found is None:
            continue
        value = found[0]
        if is_loose:
            obj.choice.marks.add("course")
        if mnemonic == "li" and isinstance(operands[1], Relocation):
            _emit(obj, forms["addi"][0], [register, 0, value])
        elif isinstance(value, int):
            _emit_constant(obj, mnemonic, register, value)
        elif mnemonic == "li":
            obj.section.add_frag(LateImmediate(register, value), obj.line)
        else:
            return False
        return True
    if mnemonic == "li":  # only to say what is wrong with its operands
        _assemble(obj, "li", [Form("rd, value", ("register", "immediate"), ())], text)
    return False


# `.insn` spells out an instruction that has no mnemonic.

_INSN_FORMATS = {
    "r": ("funct3, funct7, rd, rs1, rs2", "funct3, funct2, rd, rs1, rs2, rs3"),
    "r4": ("funct3, funct2, rd, rs1, rs2, rs3",),
    "i": ("funct3, rd, rs1, imm12", "funct3, rd, imm12(rs1)"),
    "s": ("funct3, rs2, offset12(rs1)",),
    **dict.fromkeys(("b", "sb"), ("funct3, rs1, rs2, near",)),
    "u": ("rd, imm20",),
    **dict.fromkeys(("j", "uj"), ("rd, far",)),
}
_FUNCTION_FIELDS = {"funct3": Piece(12, 0, 3), "funct7": Piece(25, 0, 7), "funct2": Piece(25, 0, 2)}
#: The specification's map of major opcodes, in order.
_OPCODE_MAP = """
    LOAD LOAD_FP CUSTOM_0 MISC_MEM OP_IMM AUIPC OP_IMM_32 -
    STORE STORE_FP CUSTOM_1 AMO OP LUI OP_32 -
    MADD MSUB NMSUB NMADD OP_FP OP_V CUSTOM_2 -
    BRANCH JALR - JAL SYSTEM - CUSTOM_3 -
"""


def assemble_insn(obj: ObjectFile, text: str) -> None:
    first, _, rest = text.partition(",")
    layout, *opcode_text = first.split(None, 1) or [""]
    if re.fullmatch("c(r|i|iw|ss|l|s|b|a|j)", layout) and opcode_text:
        _assemble_compressed_insn(obj, layout, opcode_text[0].strip(), rest)
        return
    if layout in _INSN_FORMATS and opcode_text:
        name = opcode_text[0].strip()
        names = _OPCODE_MAP.split()
        word = names.index(name) << 2 | 3 if name in names and name != "-" else obj.constant(name)
        if not 0 <= word < 128:
            raise Problem(f"an opcode runs from 0 to 127, not {word}", name)
    else:
        layout = ""
        word = obj.constant(rest or first)
    if layout and is_compressed(word):
        raise Problem(f"the opcode of a 32-bit instruction ends in binary 11; {word:#x} does not")
    size = obj.constant(first) if rest and not layout else size_of(word)
    if word & 0x1F == 0x1F or word >> 32:
        raise Problem("only instructions of 16 and 32 bits are supported")
    if size != size_of(word) or word >> 8 * size:
        raise Problem(f"by its low bits, {word:#x} is an instruction of {size_of(word)} bytes")
    if is_compressed(word):
        _imply_compressed(obj)
    if layout:
        _assemble(obj, f".insn {layout} opcode,", _insn_forms(layout, word), rest)
    else:
        obj.section.data += pack(word)


def _assemble_compressed_insn(obj: ObjectFile, layout: str, opcode: str, text: str) -> None:
    from rvhd.assembler.compressed import insn_spelling

    quadrant = obj.constant(opcode[1] if opcode in ("C0", "C1", "C2") else opcode)
    if not 0 <= quadrant <= 2:
        raise Problem(f"the opcode of a 16-bit instruction is 0, 1 or 2, not {quadrant}", opcode)
    _imply_compressed(obj)
    form = compressed_form(insn_spelling(layout, quadrant))
    _assemble(obj, f".insn {layout} opcode,", [form], text)


def _imply_compressed(obj: ObjectFile) -> None:
    if "c" not in obj.architecture.allowed:
        raise obj.architecture.refusal("C", ".insn")
    obj.context.imply("C")


@cache
def _insn_forms(layout: str, opcode: int) -> list[Form]:
    operands = {name: Operand(name, "immediate", (at,)) for name, at in _FUNCTION_FIELDS.items()}
    return [direct_form(syntax, opcode, OPERANDS | operands) for syntax in _INSN_FORMATS[layout]]
