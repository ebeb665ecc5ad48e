"""The instructions that one program needs: as an instruction set, and as a table."""

import csv
import io
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, Extension, Instruction, InstructionSet
from rvhd.isa.encoding import Operand, Piece
from rvhd.program import Program
from rvhd.text import as_text, table

TableFormat = Literal["text", "markdown", "csv"]

#: The first of these operands that an instruction has gives its format.
_FORMATS = {"far": "J", "near": "B", "imm20": "U", "offset12": "S", "rs3": "R4"}
_FORMATS |= dict.fromkeys(("imm12", "shamt", "csr", "pred"), "I")
#: A source line that holds labels and strings, and no other statement.
_STRINGS = re.compile(
    r'\s*(?:[\w.$]+:\s*)*\.(?:ascii|asciz|asciiz|string)(?:[\s,]*"(?:[^"\\]|\\.)*")+\s*(?:#.*)?'
)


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
    uses: Counter[Instruction | None] = Counter()
    for word, count in Counter(_code_words(program, isa)).items():
        uses[isa.find(word)] += count
    needed = {instruction: uses[instruction] for instruction in isa if instruction in uses}
    if not needed:
        raise RvhdError(f"{program.name}: has no instructions")
    return needed


def tailor(program: Program, isa: InstructionSet = STANDARD_ISA) -> InstructionSet:
    """`isa` without the instructions and the private registers that the program has no use for."""
    needed = needed_instructions(program, isa)
    states = {state for instruction in needed for state in instruction.effects.states()}
    extensions = []
    for whole in isa.extensions:
        part = Extension(whole.name, whole.description)
        part.instructions = [i for i in whole.instructions if i in needed]
        part.states = [state for state in whole.states if state in states]
        if part.instructions or part.states:
            extensions.append(part)
    return InstructionSet(extensions)


def instruction_table(program: Program, isa: InstructionSet = STANDARD_ISA) -> list[Row]:
    return [_row(i, uses) for i, uses in needed_instructions(program, isa).items()]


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


def _code_words(program: Program, isa: InstructionSet) -> Iterator[int]:
    """The words of the executable segments, without those that symbols or source show as data.

    Linkers put constants in the same segment as code. There, code starts at a symbol and lasts to
    the end of its function, or as far beyond as the words are instructions.
    """
    has_functions = program.foreign and any(s.kind == "function" for s in program.symbols)
    starts = {s.address for s in program.symbols if s.kind in ("function", "label")}
    starts.add(program.entry)
    ends = {s.address: s.address + s.size for s in program.symbols if s.kind == "function"}
    objects = {s.address: s.address + s.size for s in program.symbols if s.kind == "object"}
    for line in () if program.foreign else program.lines:
        if _STRINGS.fullmatch(line.text):
            objects[line.address & ~3] = line.address + line.size
    for segment in program.segments:
        if not segment.executable:
            continue
        skipped = -segment.address % 4
        data = segment.data[skipped:]
        is_code, function_end, object_end = not has_functions, 0, 0
        for index, (word,) in enumerate(struct.iter_unpack("<I", data[: len(data) & ~3])):
            address = segment.address + skipped + 4 * index
            function_end = max(function_end, ends.get(address, 0))
            object_end = max(object_end, objects.get(address, 0))
            is_code |= address in starts
            if has_functions and address >= function_end:
                is_code &= address >= object_end and isa.find(word) is not None
            if is_code and (address >= object_end or address < function_end):
                yield word


def _row(instruction: Instruction, uses: int) -> Row:
    names = {operand.name for operand in instruction.operands}
    layout = next((f for n, f in _FORMATS.items() if n in names), "R" if names else "I")

    def fixed(low: int, length: int) -> str:
        ones = (1 << length) - 1
        is_fixed = instruction.mask >> low & ones == ones
        return f"{instruction.match >> low & ones:0{length}b}" if is_fixed else ""

    opcode, funct3, funct7 = fixed(0, 7), fixed(12, 3), fixed(25, 7)
    fields = " ".join(_fields(instruction))
    return Row(
        instruction.mnemonic, instruction.syntax, layout, opcode, funct3, funct7, uses, fields
    )


def _fields(instruction: Instruction) -> Iterator[str]:
    """From bit 31 down: operands by name, fixed bits as they are, and ignored bits as dashes."""
    pieces = {
        piece.word_bit + piece.length - 1: (operand, piece)
        for operand in instruction.operands
        for piece in operand.pieces
    }
    bit, digits = 31, ""
    while bit >= 0:
        if bit in pieces:
            operand, piece = pieces[bit]
            yield _piece_name(operand, piece)
            bit -= piece.length
            continue
        digits += str(instruction.match >> bit & 1) if instruction.mask >> bit & 1 else "-"
        if bit in (25, 20, 15, 12, 7, 0) or bit - 1 in pieces:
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
        return digits and f"0b{digits}"

    return row._replace(
        instruction=as_text(row.instruction),
        opcode=binary(row.opcode),
        funct3=binary(row.funct3),
        funct7=binary(row.funct7),
        fields=as_text(row.fields),
    )
