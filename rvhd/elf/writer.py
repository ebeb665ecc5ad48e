"""Writes a program as a static ELF32 executable.

The file holds, in order: its header, the program headers, each segment at an offset that matches
its address within a page, the sections that only tools read, and the section headers.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from rvhd.elf.dwarf import debug_sections
from rvhd.elf.note import NOTE_SECTION, note_bytes
from rvhd.errors import RvhdError
from rvhd.isa.stamps import STAMP_SECTION
from rvhd.program import PlacedSection, Program, Symbol

PAGE = 0x1000
_FILE_HEADER = struct.Struct("<16sHHIIIIIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<8I")
_SECTION_HEADER = struct.Struct("<10I")
_SYMBOL = struct.Struct("<IIIBBH")
_IDENTITY = b"\x7fELF\1\1\1"  # 32 bits, little-endian, version 1
_EXECUTABLE, _RISCV, _LOAD, _ABSOLUTE, _MOST_SECTIONS = 2, 243, 1, 0xFFF1, 0xFF00
_PROGBITS, _SYMTAB, _STRTAB, _NOTE, _NOBITS, _ATTRIBUTES = 1, 2, 3, 7, 8, 0x70000003
_WRITE, _ALLOCATE, _EXECUTE = 1, 2, 4
_SECTION_FLAGS = {"code": _ALLOCATE | _EXECUTE, "constant": _ALLOCATE}
_SYMBOL_TYPES = {"object": 1, "function": 2}
_ARCHITECTURE = b"rv32i2p1_m2p0_zicsr2p0_zifencei2p0"


class _SectionHeader(NamedTuple):
    name: int = 0
    type: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 0
    entry_size: int = 0


class _Strings:
    def __init__(self) -> None:
        self.data = bytearray(1)

    def add(self, text: str) -> int:
        offset = len(self.data)
        self.data += text.encode(errors="surrogateescape") + b"\0"
        return offset


def write_elf(program: Program) -> bytes:
    segments = sorted(program.segments, key=lambda segment: segment.address)
    sections = _sections(program)
    if len(sections) > _MOST_SECTIONS - 16:
        raise RvhdError(f"{program.name}: has too many sections for an ELF file")
    file = bytearray(_FILE_HEADER.size + len(segments) * _PROGRAM_HEADER.size)
    offsets = []
    for index, (address, data, size, executable) in enumerate(segments):
        file += bytes((address - len(file)) % PAGE)
        offsets.append(len(file))
        permissions = 0b101 if executable else 0b110
        fields = _LOAD, len(file), address, address, len(data), size, permissions, PAGE
        _PROGRAM_HEADER.pack_into(file, _FILE_HEADER.size + index * _PROGRAM_HEADER.size, *fields)
        file += data

    names, headers = _Strings(), [_SectionHeader()]
    for name, kind, address, size, alignment in sections:
        index = bisect_right(segments, address, key=lambda segment: segment.address) - 1
        offset = offsets[index] + min(address - segments[index].address, len(segments[index].data))
        layout = _NOBITS if kind == "zero" else _PROGBITS
        flags = _SECTION_FLAGS.get(kind, _ALLOCATE | _WRITE)
        alignment = 1 if address % alignment else alignment
        fields = layout, flags, address, offset, size, 0, 0, alignment
        headers.append(_SectionHeader(names.add(name), *fields))

    def append(name: str, layout: int, data: bytes | bytearray, **more: int) -> None:
        name_offset = names.add(name)
        file.extend(bytes(-len(file) % 4))
        more = {"alignment": 1, **more}
        headers.append(_SectionHeader(name_offset, layout, 0, 0, len(file), len(data), **more))
        file.extend(data)

    if not program.foreign:
        append(NOTE_SECTION, _NOTE, note_bytes(program), alignment=4)
    if program.stamps:
        append(STAMP_SECTION, _PROGBITS, program.stamps)
    append(".riscv.attributes", _ATTRIBUTES, _attributes())
    for name, data in debug_sections(program).items():
        append(name, _PROGBITS, data)
    table, strings, first_global = _symbols(program, sections)
    link = len(headers) + 1
    append(".symtab", _SYMTAB, table, link=link, info=first_global, alignment=4, entry_size=16)
    append(".strtab", _STRTAB, strings)
    append(".shstrtab", _STRTAB, names.data)

    file += bytes(-len(file) % 4)
    _FILE_HEADER.pack_into(
        file,
        0,
        *(_IDENTITY, _EXECUTABLE, _RISCV, 1, program.entry % (1 << 32)),
        *(_FILE_HEADER.size, len(file), 0, _FILE_HEADER.size),
        *(
            _PROGRAM_HEADER.size,
            len(segments),
            _SECTION_HEADER.size,
            len(headers),
            len(headers) - 1,
        ),
    )
    return bytes(file) + b"".join(_SECTION_HEADER.pack(*header) for header in headers)


def _sections(program: Program) -> Sequence[PlacedSection]:
    if program.sections and not program.foreign:
        return program.sections
    sections = []
    for address, data, size, executable in sorted(program.segments):
        if data and executable:
            sections.append(PlacedSection(".text", "code", address, len(data)))
        elif data:
            sections.append(PlacedSection(".data", "data", address, len(data)))
        if size > len(data):
            sections.append(PlacedSection(".bss", "zero", address + len(data), size - len(data)))
    return sections


def _symbols(program: Program, sections: Sequence[PlacedSection]) -> tuple[bytes, bytes, int]:
    """The symbol table, its strings, and the index of its first global symbol."""
    strings, entries = _Strings(), [bytes(_SYMBOL.size)]
    starts = [section.address for section in sections]
    symbols = [*_mapping_symbols(program), *program.symbols]
    for name, address, size, kind, is_global in sorted(symbols, key=lambda s: s.is_global):
        section = _ABSOLUTE if kind == "constant" else bisect_right(starts, address) or _ABSOLUTE
        info = is_global << 4 | _SYMBOL_TYPES.get(kind, 0)
        entries.append(_SYMBOL.pack(strings.add(name), address, size, info, 0, section))
    first_global = 1 + sum(not symbol.is_global for symbol in symbols)
    return b"".join(entries), bytes(strings.data), first_global


def _mapping_symbols(program: Program) -> list[Symbol]:
    """`$d` and `$x` tell a reader where data among the code begins and ends."""
    marks = {span.stop: "$x" for span in program.data_in_code}
    marks |= {span.start: "$d" for span in program.data_in_code}
    return [Symbol(name, address) for address, name in marks.items()]


def _attributes() -> bytes:
    """Tells disassemblers which extensions the code uses."""
    tags = b"\5" + _ARCHITECTURE + b"\0"
    for_file = b"\1" + struct.pack("<I", 5 + len(tags)) + tags
    return b"A" + struct.pack("<I", 10 + len(for_file)) + b"riscv\0" + for_file
