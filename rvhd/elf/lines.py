"""The source line of each instruction, from an ELF file's DWARF line programs."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice, pairwise
from typing import Any

from elftools.elf.elffile import ELFFile

from rvhd.program import SourceLine

#: The opcodes of a line program that matter here, and then two of the extended ones.
_EXTENDED = 0
_COPY = 1
_ADVANCE_PC = 2
_ADVANCE_LINE = 3
_SET_FILE = 4
_CONST_ADD_PC = 8
_FIXED_ADVANCE_PC = 9
_END_SEQUENCE = 1
_SET_ADDRESS = 2
#: Only damage gives a higher address or line.
_LIMIT = 1 << 32


def read_lines(content: bytes) -> list[SourceLine]:
    """In address order. Damaged debugging data costs its lines, and never the run."""
    lines: list[SourceLine] = []
    with suppress(Exception):  # pyelftools reports damage through every kind of exception
        elf: Any = ELFFile(BytesIO(content))
        starts_at_zero = any(
            s["p_vaddr"] == 0 and s["p_flags"] & 1 for s in elf.iter_segments("PT_LOAD")
        )
        # Links to other files are the file's own say-so, so none is followed.
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        for cu in dwarf.iter_CUs():
            if (line_program := dwarf.line_program_for_CU(cu)) is not None:
                for sequence in _sequences(line_program):
                    # The linker leaves the lines of code that it dropped at address zero.
                    if sequence and (sequence[0].address or starts_at_zero):
                        lines += sequence
    return sorted(lines)


def _sequences(line_program: Any) -> Iterator[list[SourceLine]]:
    files = _file_names(line_program.header)
    sequence = []
    for (address, file, line, is_end), (following, _, _, ends) in pairwise(_rows(line_program)):
        if address < following <= _LIMIT and 0 < line < _LIMIT and not is_end:
            sequence.append(SourceLine(address, following - address, files[file], line))
        if ends:
            yield sequence
            sequence = []


def _rows(line_program: Any) -> Iterator[tuple[int, int, int, bool]]:
    """Each row's address, file and line, and whether it ends a sequence.

    pyelftools would make several objects for each step, which takes seconds for a large program.
    """
    header = line_program.header
    stream = line_program.stream
    stream.seek(line_program.program_start_offset)
    code = iter(stream.read(line_program.program_end_offset - line_program.program_start_offset))
    first_special = header["opcode_base"]
    step = header["minimum_instruction_length"]
    line_base = header["line_base"]
    line_range = header["line_range"]
    address, file, line = 0, 1, 1
    for opcode in code:
        if opcode >= first_special:
            steps, down = divmod(opcode - first_special, line_range)
            address = address + step * steps
            line = line + line_base + down
            yield address, file, line, False
        elif opcode == _COPY:
            yield address, file, line, False
        elif opcode == _ADVANCE_PC:
            address += step * _leb128(code, is_signed=False)
        elif opcode == _ADVANCE_LINE:
            line += _leb128(code, is_signed=True)
        elif opcode == _SET_FILE:
            file = _leb128(code, is_signed=False)
        elif opcode == _CONST_ADD_PC:
            address += step * ((255 - first_special) // line_range)
        elif opcode == _FIXED_ADVANCE_PC:
            address += next(code) | next(code) << 8
        elif opcode != _EXTENDED:
            for _ in range(header["standard_opcode_lengths"][opcode - 1]):
                _leb128(code, is_signed=False)
        elif (extended := bytes(islice(code, _leb128(code, is_signed=False))))[0] == _END_SEQUENCE:
            yield address, file, line, True
            address, file, line = 0, 1, 1
        elif extended[0] == _SET_ADDRESS:
            address = int.from_bytes(extended[1:], "little")


def _leb128(code: Iterator[int], is_signed: bool) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = next(code)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value - (1 << shift + 7) if is_signed and byte & 0x40 else value
    raise ValueError("a number has more than 64 bits")


def _file_names(header: Any) -> dict[int, str]:
    """By number, as the compiler was given them: folder 0, where it ran, is left off."""
    first = 0 if header["version"] >= 5 else 1
    folders = {**dict(enumerate(header["include_directory"], first)), 0: b""}
    return {
        number: posixpath.join(folders[entry.dir_index], entry.name).decode(errors="replace")
        for number, entry in enumerate(header["file_entry"], first)
    }
