"""Lines in the format of riscv-opcodes: a mnemonic, its operand fields, then every fixed bit."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rvhd.isa.declaration import Instruction
from rvhd.isa.encoding import OPERANDS, Operand

#: What riscv-opcodes calls the fields, where that differs.
_KNOWN = {
    "offset12": "imm12hi imm12lo",
    "shamt": "shamtw",
    "uimm": "zimm5",
    "near": "bimm12hi bimm12lo",
    "far": "jimm20",
}
_FIELD_STARTS = (25, 20, 15, 12, 7, 2, 0)


def opcodes(instructions: Iterable[Instruction]) -> str:
    lines = []
    new_fields: dict[str, str] = {}
    for extension, group in groupby(instructions, lambda instruction: instruction.extension):
        lines += ["", f"# {extension}"]
        for instruction in group:
            fields = [name for o in instruction.operands for name in _names(o, new_fields)]
            lines.append(" ".join([f"{instruction.mnemonic:<15}", *fields, *_fixed(instruction)]))
    if new_fields:
        lines += ["", "# Add these fields to arg_lut.csv:", *new_fields.values()]
    return "\n".join(lines[1:]) + "\n"


def _names(operand: Operand, new_fields: dict[str, str]) -> Iterator[str]:
    for standard in OPERANDS.values():
        if standard.pieces == operand.pieces and standard.kind == operand.kind:
            yield _KNOWN.get(standard.name, standard.name)
            return
    for low, _, length in reversed(operand.pieces):
        high = low + length - 1
        name = f"imm_{high}_{low}"
        new_fields[name] = f'# "{name}", {high}, {low}'
        yield name


def _fixed(instruction: Instruction) -> Iterator[str]:
    operands = sum(operand.mask for operand in instruction.operands)

    def kind(bit: int) -> tuple[int, int, int]:
        field = next(start for start in _FIELD_STARTS if start <= bit)
        return field, operands >> bit & 1, instruction.mask >> bit & 1

    for (_, is_operand, is_fixed), group in groupby(range(31, -1, -1), kind):
        if is_operand:
            continue
        bits = list(group)
        high, low = bits[0], bits[-1]
        value = (instruction.match >> low) & ((1 << len(bits)) - 1)
        if not is_fixed:
            text = "ignore"
        elif low == 2:  # the major opcode
            text = f"{value:#04x}"
        else:
            text = str(value)
        yield f"{high}..{low}={text}" if high > low else f"{high}={text}"
