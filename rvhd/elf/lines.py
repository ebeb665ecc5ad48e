"""The source line of each instruction, from an ELF file's DWARF line programs."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import pairwise
from typing import Any

from elftools.elf.elffile import ELFFile

from rvhd.program import SourceLine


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
    states = [entry.state for entry in line_program.get_entries() if entry.state]
    files = _file_names(line_program.header)
    sequence = []
    for state, following in pairwise(states):
        size = following.address - state.address
        if size > 0 and state.line > 0 and not state.end_sequence:
            sequence.append(SourceLine(state.address, size, files[state.file], state.line))
        if following.end_sequence:
            yield sequence
            sequence = []


def _file_names(header: Any) -> dict[int, str]:
    """By number, as the compiler was given them: folder 0, where it ran, is left off."""
    first = 0 if header["version"] >= 5 else 1
    folders = {**dict(enumerate(header["include_directory"], first)), 0: b""}
    return {
        number: posixpath.join(folders[entry.dir_index], entry.name).decode(errors="replace")
        for number, entry in enumerate(header["file_entry"], first)
    }
