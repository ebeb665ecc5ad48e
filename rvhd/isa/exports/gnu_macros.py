"""A file of GNU as macros, one for each instruction, that take the declared syntax.

An instruction in a standard format is left to `.insn r`, `r4`, `i` or `s`. Any other word is put
together by an expression, from a table of symbols that gives each way of writing a register.
"""

import re
from collections.abc import Iterable

from rvhd.isa.declaration import Instruction
from rvhd.isa.encoding import OPERANDS, Operand
from rvhd.isa.exports.common import comment, stamp_lines, unknown_to_gnu
from rvhd.isa.registers import REGISTER_NUMBERS
from rvhd.isa.sizes import BASE_SIZE

_OPENING = """\
/* Macros to .include in GNU as. Written by `rvhd isa --format gnu-macros`.
 * rvhd's own assembler skips them, so one source file serves both.
 */
.ifdef .gasversion.
"""
_NAME = re.compile(r"\w+")
_MEMORY = {"imm12(rs1)": ("i", "rd"), "offset12(rs1)": ("s", "rs2")}
_RELOCATIONS = {"near": "R_RISCV_BRANCH", "far": "R_RISCV_JAL"}
_REGISTER_BITS = {name: OPERANDS[name].pieces[0].word_bit for name in ("rd", "rs1", "rs2", "rs3")}


def gnu_macros(instructions: Iterable[Instruction]) -> str:
    spellings: set[str] = set()
    macros = [_macro(instruction, spellings) for instruction in unknown_to_gnu(instructions)]
    tables = [
        f'.set ".Lrvhd_{spelling.format(name)}", {number}\n'
        for spelling in sorted(spellings)
        for name, number in REGISTER_NUMBERS.items()
    ]
    return "\n".join([_OPENING, *macros, "".join(tables)]).rstrip() + "\n\n.endif\n"


def _macro(instruction: Instruction, spellings: set[str]) -> str:
    arguments = [text for text in instruction.syntax.replace(" ", "").split(",") if text]
    remark = ""
    if standard := _standard(instruction, arguments):
        body = [standard]
    else:
        written = {name: _spelling(instruction, name, arguments) for name in _names(arguments)}
        if not all(written.values()):  # a macro cannot take an argument apart
            arguments = list(written)
            written = dict.fromkeys(written, "{}")
            remark = f" Here, write it as {instruction.mnemonic} {', '.join(arguments)}."
        spellings.update(written[o.name] for o in instruction.operands if o.kind == "register")
        body = _expression(instruction)
    parameters = ", ".join(f"{_names([argument])[0]}:req" for argument in arguments)
    lines = [comment(instruction, remark), f".macro {instruction.mnemonic} {parameters}".rstrip()]
    lines += [f"    {line}" for line in (*body, *stamp_lines(instruction))]
    return "\n".join([*lines, ".endm\n"])


def _names(arguments: list[str]) -> list[str]:
    return _NAME.findall(",".join(arguments))


def _spelling(instruction: Instruction, name: str, arguments: list[str]) -> str:
    """The argument with `{}` in place of the operand, or nothing if a macro cannot read it."""
    argument = next(text for text in arguments if name in _names([text]))
    is_register = instruction.operand(name).kind == "register"
    is_readable = argument == name or (is_register and _names([argument]) == [name])
    return argument.replace(name, "{}") if is_readable else ""


def _standard(instruction: Instruction, arguments: list[str]) -> str | None:
    """An `.insn` in one of the standard formats, or None if the instruction fits none."""
    match = instruction.match

    def register(name: str) -> str:
        return f"\\{name}" if name in arguments else f"x{match >> _REGISTER_BITS[name] & 31}"

    head = f"{match & 0x7F:#04x}, {match >> 12 & 7}"
    others = [argument for argument in arguments if argument not in _REGISTER_BITS]
    if not others and "rs3" in arguments:
        return f".insn r4 {head}, {match >> 25}, {', '.join(map(register, _REGISTER_BITS))}"
    if not others:
        return f".insn r {head}, {match >> 25}, {', '.join(map(register, ('rd', 'rs1', 'rs2')))}"
    operand = instruction.operand(_names(others)[0])
    place = next((n for n in ("imm12", "offset12") if OPERANDS[n][1:] == operand[1:]), None)
    if others == [operand.name] and place == "imm12":
        return f".insn i {head}, {register('rd')}, {register('rs1')}, \\{operand.name}"
    if others == [f"{operand.name}(rs1)"] and place:
        layout, moved = _MEMORY[f"{place}(rs1)"]
        return f".insn {layout} {head}, {register(moved)}, \\{operand.name}"
    return None


def _expression(instruction: Instruction) -> list[str]:
    lines = []
    terms = [f"{instruction.match:#010x}"]
    for operand in instruction.operands:
        if operand.kind == "register":
            terms.append(f'(".Lrvhd_\\{operand.name}" << {operand.pieces[0].word_bit})')
        elif operand.kind == "target":  # `.insn b` may turn a branch into its supposed opposite
            lines.append(f".reloc ., {_RELOCATIONS[operand.name]}, \\{operand.name}")
        else:
            lines += _range_check(instruction, operand)
            terms += (
                f"((((\\{operand.name}) >> {value_bit}) & {(1 << length) - 1}) << {word_bit})"
                for word_bit, value_bit, length in operand.pieces
            )
    return [*lines, f".insn {BASE_SIZE}, {' | '.join(terms)}"]


def _range_check(instruction: Instruction, operand: Operand) -> list[str]:
    low, high = operand.values[0], operand.values[-1]
    value = f"(\\{operand.name})"
    return [
        f".if ({value} < {low}) || ({value} > {high})",
        f'.error "{instruction.mnemonic} takes {low} to {high} as {operand.name}"',
        ".endif",
    ]
