"""Writes a program as a static ELF32 executable.

The file holds, in order: its header, the program headers, each segment at an offset that matches
its address within a page, the sections that only tools read, and the section headers.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Sequence

from rvhd.elf import format as elf
from rvhd.elf.dwarf import debug_sections
from rvhd.elf.format import FILE_HEADER, PROGRAM_HEADER, SECTION_HEADER, SYMBOL, SectionHeader
from rvhd.elf.note import NOTE_SECTION, note_bytes
from rvhd.errors import RvhdError
from rvhd.isa.march import March, versioned_name
from rvhd.isa.stamps import STAMP_SECTION
from rvhd.program import PlacedSection, Program, Symbol

_IDENTITY = b"\x7fELF\1\1\1"  # 32 bits, little-endian, version 1
_SHN_LORESERVE = 0xFF00
_SHT_NOTE = 7
_SHT_RISCV_ATTRIBUTES = 0x70000003
_SECTION_FLAGS = {"code": elf.SHF_ALLOC | elf.SHF_EXECINSTR, "constant": elf.SHF_ALLOC}
_SYMBOL_TYPES = {"object": 1, "function": 2}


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
    if len(sections) > _SHN_LORESERVE - 16:
        raise RvhdError(f"{program.name}: has too many sections for an ELF file")
    file = bytearray(FILE_HEADER.size + len(segments) * PROGRAM_HEADER.size)
    offsets = []
    for index, (address, data, size, executable) in enumerate(segments):
        file += bytes((address - len(file)) % elf.PAGE)
        offsets.append(len(file))
        permissions = 0b101 if executable else 0b110
        fields = elf.PT_LOAD, len(file), address, address, len(data), size, permissions, elf.PAGE
        PROGRAM_HEADER.pack_into(file, FILE_HEADER.size + index * PROGRAM_HEADER.size, *fields)
        file += data

    names = _Strings()
    headers = [SectionHeader()]
    for name, kind, address, size, alignment in sections:
        index = bisect_right(segments, address, key=lambda segment: segment.address) - 1
        offset = offsets[index] + min(address - segments[index].address, len(segments[index].data))
        layout = elf.SHT_NOBITS if kind == "zero" else elf.SHT_PROGBITS
        flags = _SECTION_FLAGS.get(kind, elf.SHF_ALLOC | elf.SHF_WRITE)
        alignment = 1 if address % alignment else alignment
        fields = layout, flags, address, offset, size, 0, 0, alignment
        headers.append(SectionHeader(names.add(name), *fields))

    def append(name: str, layout: int, data: bytes | bytearray, **more: int) -> None:
        name_offset = names.add(name)
        file.extend(bytes(-len(file) % 4))
        more = {"alignment": 1, **more}
        headers.append(SectionHeader(name_offset, layout, 0, 0, len(file), len(data), **more))
        file.extend(data)

    if not program.foreign:
        append(NOTE_SECTION, _SHT_NOTE, note_bytes(program), alignment=4)
    if program.stamps:
        append(STAMP_SECTION, elf.SHT_PROGBITS, program.stamps)
    append(".riscv.attributes", _SHT_RISCV_ATTRIBUTES, _attributes(program.march))
    for name, data in debug_sections(program).items():
        append(name, elf.SHT_PROGBITS, data)
    table, strings, first_global = _symbols(program, sections)
    link = len(headers) + 1
    append(
        ".symtab", elf.SHT_SYMTAB, table, link=link, info=first_global, alignment=4, entry_size=16
    )
    append(".strtab", elf.SHT_STRTAB, strings)
    append(".shstrtab", elf.SHT_STRTAB, names.data)

    file += bytes(-len(file) % 4)
    FILE_HEADER.pack_into(file, 0, *_file_header(program, len(file), len(headers)))
    return bytes(file) + b"".join(SECTION_HEADER.pack(*header) for header in headers)


def _file_header(program: Program, sections_at: int, section_count: int) -> elf.FileHeader:
    return elf.FileHeader(
        identity=_IDENTITY,
        type=elf.ET_EXEC,
        machine=elf.EM_RISCV,
        version=1,
        entry=program.entry % (1 << 32),
        segments_at=FILE_HEADER.size,
        sections_at=sections_at,
        flags=elf.EF_COMPRESSED if "c" in program.march else 0,
        header_size=FILE_HEADER.size,
        segment_size=PROGRAM_HEADER.size,
        segment_count=len(program.segments),
        section_size=SECTION_HEADER.size,
        section_count=section_count,
        names_section=section_count - 1,
    )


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
    strings = _Strings()
    entries = [bytes(SYMBOL.size)]
    starts = [section.address for section in sections]
    symbols = [*_mapping_symbols(program), *program.symbols]
    for name, address, size, kind, is_global in sorted(symbols, key=lambda s: s.is_global):
        section = bisect_right(starts, address) if kind != "constant" else 0
        info = is_global << 4 | _SYMBOL_TYPES.get(kind, 0)
        entries.append(
            SYMBOL.pack(strings.add(name), address, size, info, 0, section or elf.SHN_ABS)
        )
    first_global = 1 + sum(not symbol.is_global for symbol in symbols)
    return b"".join(entries), bytes(strings.data), first_global


def _mapping_symbols(program: Program) -> list[Symbol]:
    """`$d` and `$x` tell a reader where data among the code begins and ends."""
    marks = {span.stop: "$x" for span in program.data_in_code}
    marks |= {span.start: "$d" for span in program.data_in_code}
    return [Symbol(name, address) for address, name in marks.items()]


def _attributes(march: March) -> bytes:
    """Tells disassemblers which extensions the code uses."""
    tags = b"\5" + versioned_name(march).encode() + b"\0"
    for_file = b"\1" + struct.pack("<I", 5 + len(tags)) + tags
    return b"A" + struct.pack("<I", 10 + len(for_file)) + b"riscv\0" + for_file
