"""A C header with an intrinsic for each instruction, written as inline `.insn`.

Every instruction is spelled in the R format. The compiler fills the fields that hold registers; the
rest, immediates included, are constants worked out in C. The constraints follow from the declared
effects, so the optimiser moves, merges or drops only the instructions that are pure.
"""

from collections.abc import Iterable

from rvhd.errors import RvhdError
from rvhd.isa.declaration import Instruction
from rvhd.isa.encoding import Operand
from rvhd.isa.exports.common import comment, stamp_lines, unknown_to_gnu

_OPENING = """\
/* Intrinsics for stock GCC or Clang with -march=rv32im. Written by `rvhd isa --format c-header`.
 *
 * The arguments are the operands that an instruction reads, in their order, and rd is returned.
 * For any other register that it sets, pass a variable's address. Immediates must be constants.
 */
#pragma once
"""
#: The fields of the R format after the opcode, as `.insn r` takes them: first bit and length.
_FIELDS = {"funct3": (12, 3), "funct7": (25, 7), "rd": (7, 5), "rs1": (15, 5), "rs2": (20, 5)}
_FIELDS_WITH_RS3 = _FIELDS | {"funct7": (25, 2), "rs3": (27, 5)}


def c_header(instructions: Iterable[Instruction]) -> str:
    return "\n".join([_OPENING, *intrinsics(instructions)])


def intrinsics(instructions: Iterable[Instruction]) -> list[str]:
    """The C definition of each instruction that the compiler lacks, under its comment."""
    parts = []
    names: dict[str, str] = {}
    for instruction in unknown_to_gnu(instructions):
        name = "rvhd_" + instruction.mnemonic.replace(".", "_")
        if names.setdefault(name, instruction.mnemonic) != instruction.mnemonic:
            raise RvhdError(f"{names[name]} and {instruction.mnemonic} would both be {name} in C")
        if instruction.effects.jump:
            parts.append(comment(instruction, " It jumps, so only assembly can use it.") + "\n")
        else:
            parts.append(f"{comment(instruction)}\n{_Intrinsic(instruction).text(name)}\n")
    return parts


class _Intrinsic:
    def __init__(self, instruction: Instruction) -> None:
        self._instruction = instruction
        self._effects = instruction.effects
        self._immediates = [o for o in instruction.operands if o.kind != "register"]
        self._registers = [o.name for o in instruction.operands if o.kind == "register"]
        self._returns = "rd" in self._effects.writes
        self._parameters = [
            o.name for o in instruction.operands if o.name != "rd" or "rd" in self._effects.reads
        ]

    def text(self, name: str) -> str:
        """A function if possible. An immediate, or a result other than rd, needs a macro."""
        if self._immediates or self._effects.writes.keys() - {"rd"}:
            arguments = ", ".join(self._parameters)
            head = f"#define {name}({arguments}) __extension__({{"
            checks = [_range_check(self._instruction, operand) for operand in self._immediates]
            body = self._body(f"{name}_", "{};")
            return " \\\n    ".join([head, *checks, *body]) + " \\\n})"
        parameters = ", ".join(self._type(p) + p for p in self._parameters) or "void"
        result = self._result_type() if self._returns else "void"
        head = f"static __inline__ {result} {name}({parameters})\n{{"
        return "\n    ".join([head, *self._body("", "return {};")]) + "\n}"

    def _body(self, prefix: str, ending: str) -> list[str]:
        effects = self._effects
        result = f"{prefix}result"
        lines, outputs, inputs = [], [], []
        for name in self._registers:
            mode = "+" if name in effects.reads else "="
            if name not in effects.writes:
                inputs.append(f'[{name}_] "r"((unsigned)({name}))')
            elif name == "rd":
                start = " = (unsigned)(rd)" if "rd" in effects.reads else ""
                lines.append(f"unsigned {result}{start};")
                outputs.append(f'[rd_] "{mode}r"({result})')
            else:
                message = f"{self._instruction.mnemonic} sets {name}, so point to 32 bits"
                lines.append(f'_Static_assert(sizeof *({name}) == 4, "{message}");')
                outputs.append(f'[{name}_] "{mode}r"(*({name}))')
        text, constants = self._insn()
        stamps = [line.replace('"', '\\"') for line in stamp_lines(self._instruction)]
        template = [f'"{line}\\n"' for line in (text, *stamps)]
        clobbers = ' : "memory"' if effects.access or effects.stream else ""
        volatile = "" if self._is_pure() else " __volatile__"
        lines.append(f"__asm__{volatile}({template[0]}")
        lines += [f"    {line}" for line in template[1:]]
        lines.append(f"    : {', '.join(outputs)}".rstrip())
        lines.append(f"    : {', '.join([*inputs, *constants])}".rstrip() + f"{clobbers});")
        if self._returns:
            lines.append(ending.format(f"({self._result_type()}){result}"))
        return lines

    def _insn(self) -> tuple[str, list[str]]:
        """The directive, and the constant operands that it needs."""
        match = self._instruction.match
        texts = [f"{match & 0x7F:#04x}"]
        constants = []
        fields = _FIELDS_WITH_RS3 if "rs3" in self._registers else _FIELDS
        for name, (low, length) in fields.items():
            ones = (1 << length) - 1
            prefix = "" if name.startswith("funct") else "x"
            parts = [_bits(o) for o in self._immediates if o.mask >> low & ones]
            if name in self._registers:
                texts.append(f"%[{name}_]")
            elif parts:
                word = " | ".join([f"{match:#x}u", *parts])
                constants.append(f'[{name}_] "n"(({word}) >> {low} & {ones})')
                texts.append(f"{prefix}%[{name}_]")
            else:
                texts.append(f"{prefix}{match >> low & ones}")
        return f".insn {'r4' if 'rs3' in fields else 'r'} {', '.join(texts)}", constants

    def _is_pure(self) -> bool:
        effects = self._effects
        return not (
            effects.access
            or effects.requirements
            or any(effects.states())
            or not effects.writes
            or effects.uses("pc")
        )

    def _type(self, register: str) -> str:
        stream, access = self._effects.stream, self._effects.access
        if stream and stream.destination and stream.destination.pointer == register:
            return "void *"
        if stream and any(source.pointer == register for source in stream.sources):
            return "const void *"
        if access:
            address = access.address
            base = address.args[0] if address.op == "add" else address
            if base.op == "register" and base.detail == register:
                return "const void *" if access.stored is None else "void *"
        return "unsigned "

    def _result_type(self) -> str:
        value = self._effects.writes["rd"]
        whole = value.args[0] if value.op == "slice" else value
        return "int" if whole.is_signed else "unsigned"


def _bits(operand: Operand) -> str:
    """A C expression for the operand's bits, in their places in the word."""
    return " | ".join(
        f"((unsigned)({operand.name}) >> {value_bit} & {(1 << length) - 1}) << {word_bit}"
        for word_bit, value_bit, length in operand.pieces
    )


def _range_check(instruction: Instruction, operand: Operand) -> str:
    low, high = operand.values[0], operand.values[-1]
    value = f"(long long)({operand.name})"
    message = f"{instruction.mnemonic} takes {low} to {high} as {operand.name}"
    return f'_Static_assert({value} >= {low} && {value} <= {high}, "{message}");'
