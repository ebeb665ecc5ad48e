"""The instructions that one program needs: as an instruction set, and as a table."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError
from rvhd.flow import compressed_uses, instruction_uses
from rvhd.isa import STANDARD_ISA, Instruction, InstructionSet
from rvhd.isa.compression import Compressed
from rvhd.isa.encoding import Operand, Piece
from rvhd.isa.march import march_of, widened
from rvhd.program import Program
from rvhd.system import System
from rvhd.text import as_text, table

TableFormat = Literal["text", "markdown", "csv"]

#: The first of these operands that an instruction has gives its format.
_FORMATS = {"far": "J", "near": "B", "imm20": "U", "offset12": "S", "rs3": "R4"}
_FORMATS |= dict.fromkeys(("imm12", "shamt", "csr", "pred"), "I")
#: The lowest bits of funct7, rs2, rs1, funct3, rd and the opcode.
_FIELD_STARTS = (25, 20, 15, 12, 7, 0)


class Row(NamedTuple):
    """An instruction, its fixed fields in binary, and how many words of the program hold it."""

    instruction: str
    operands: str
    format: str
    opcode: str
    funct3: str
    funct7: str
    uses: int
    #: The whole word, from bit 31 down.
    fields: str


def needed_instructions(
    program: Program, isa: InstructionSet = STANDARD_ISA
) -> dict[Instruction, int]:
    """Every instruction in the code, run or not, with its number of uses. In the order of `isa`."""
    uses = instruction_uses(program, isa)
    needed = {instruction: uses[instruction] for instruction in isa if instruction in uses}
    if not needed:
        raise RvhdError(f"{program.name}: has no instructions")
    return needed


def tailor(program: Program, isa: InstructionSet | None = None) -> InstructionSet:
    """`isa` without the instructions and the private registers that the program has no use for."""
    isa = isa or System().for_program(program).isa
    needed = needed_instructions(program, isa)
    states = {state for instruction in needed for state in instruction.effects.states()}
    extensions = []
    for whole in isa.extensions:
        part = whole.part(i for i in whole.instructions if i in needed)
        part.states = [state for state in whole.states if state in states]
        if part.instructions or part.states or whole.name.lower() in march_of(isa):  # for misa
            extensions.append(part)
    return InstructionSet(extensions)


def instruction_table(program: Program, isa: InstructionSet = STANDARD_ISA) -> list[Row]:
    isa = widened(isa, program.march)
    rows = [_row(i, uses) for i, uses in needed_instructions(program, isa).items()]
    uses = compressed_uses(program, isa)
    return rows + [_compressed_row(short, uses[short]) for short in isa.compressed if uses[short]]


def format_table(rows: Iterable[Row], style: TableFormat = "text") -> str:
    if style == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([Row._fields, *map(_for_spreadsheet, rows)])
        return text.getvalue()
    cells = [[str(cell) for cell in row] for row in rows]
    if style == "markdown":
        cells = [[f"`{cell}`".replace("|", r"\|") if cell else "" for cell in row] for row in cells]
        lines = [Row._fields, ["---"] * len(Row._fields), *cells]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return table([Row._fields, *cells], left=range(len(Row._fields))) + "\n"


def _row(instruction: Instruction, uses: int) -> Row:
    names = {operand.name for operand in instruction.operands}
    otherwise = "R" if names else "I"
    layout = next((letter for name, letter in _FORMATS.items() if name in names), otherwise)

    def fixed(low: int, length: int) -> str:
        ones = (1 << length) - 1
        is_fixed = instruction.mask >> low & ones == ones
        return f"{instruction.match >> low & ones:0{length}b}" if is_fixed else ""

    opcode, funct3, funct7 = fixed(0, 7), fixed(12, 3), fixed(25, 7)
    fields = " ".join(_fields(instruction))
    return Row(
        instruction.mnemonic, instruction.syntax, layout, opcode, funct3, funct7, uses, fields
    )


def _compressed_row(short: Compressed, uses: int) -> Row:
    """Its uses also count for the instruction that it expands to, which the core must have."""
    quadrant, funct3 = f"{short.match & 0b11:02b}", f"{short.match >> 13:03b}"
    return Row(short.mnemonic, short.syntax, "C", quadrant, funct3, "", uses, short.bits)


def _fields(instruction: Instruction) -> Iterator[str]:
    """From bit 31 down: operands by name, fixed bits as they are, and ignored bits as dashes."""
    pieces = {
        piece.word_bit + piece.length - 1: (operand, piece)
        for operand in instruction.operands
        for piece in operand.pieces
    }
    bit = 31
    digits = ""
    while bit >= 0:
        if bit in pieces:
            operand, piece = pieces[bit]
            yield _piece_name(operand, piece)
            bit -= piece.length
            continue
        digits += str(instruction.match >> bit & 1) if instruction.mask >> bit & 1 else "-"
        if bit in _FIELD_STARTS or bit - 1 in pieces:
            yield digits
            digits = ""
        bit -= 1


def _piece_name(operand: Operand, piece: Piece) -> str:
    if operand.kind not in ("immediate", "target") or operand.name in ("shamt", "uimm"):
        return operand.name
    low = piece.value_bit + (12 if operand.name == "imm20" else 0)
    high = low + piece.length - 1
    return f"imm[{high}:{low}]" if high > low else f"imm[{low}]"


def _for_spreadsheet(row: Row) -> Row:
    """Keep binary fields from being read as decimal numbers, and the rest as formulas."""

    def binary(digits: str) -> str:
        return f"0b{digits}" if digits else ""

    return row._replace(
        instruction=as_text(row.instruction),
        opcode=binary(row.opcode),
        funct3=binary(row.funct3),
        funct7=binary(row.funct7),
        fields=as_text(row.fields),
    )
