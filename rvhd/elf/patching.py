"""Changes the code in an ELF file, and keeps the rest of the file as it is.

Symbols follow the code that has moved. The debugging sections describe the old code, so a table of
lines takes their place. New sections and the new section headers go at the file's end.
"""

from collections.abc import Mapping, Sequence

from rvhd.elf import format as elf
from rvhd.elf.dwarf import debug_sections
from rvhd.elf.format import FILE_HEADER, PROGRAM_HEADER, SECTION_HEADER, SYMBOL, SectionHeader
from rvhd.isa.stamps import STAMP_SECTION
from rvhd.program import Program, SourceLine


def patched_elf(
    content: bytes,
    patches: Mapping[int, bytes],
    moved: Mapping[int, int],
    lines: Sequence[SourceLine],
    stamps: bytes,
) -> bytes:
    """`content` has passed `read_elf`. `patches` and `moved` go by address."""
    if not patches:
        return content
    file = bytearray(content)
    header = elf.FileHeader._make(FILE_HEADER.unpack_from(content))
    _patch_segments(file, header, patches)

    names_index = header.names_section
    table = content[header.sections_at :][: header.section_count * SECTION_HEADER.size]
    sections = [SectionHeader(*fields) for fields in SECTION_HEADER.iter_unpack(table)]
    for section in sections:
        if section.type == elf.SHT_SYMTAB:
            _move_symbols(file, section, moved)
    if not 0 < names_index < len(sections):
        sections = [*(sections or [SectionHeader()]), SectionHeader(type=elf.SHT_STRTAB)]
        names_index = len(sections) - 1
    old_names = sections[names_index]
    names = content[old_names.offset : old_names.offset + old_names.size] or b"\0"

    def appended(section: SectionHeader, data: bytes) -> SectionHeader:
        file.extend(data)
        return section._replace(offset=len(file) - len(data), size=len(data))

    for index, section in enumerate(sections):
        is_stale = names.startswith((b".debug_", STAMP_SECTION.encode()), section.name)
        if is_stale and not section.flags & elf.SHF_ALLOC:
            sections[index] = SectionHeader()
    described = Program(lines[0].file if lines else "", (), 0, read_lines=lambda: lines)
    for name, data in {STAMP_SECTION: stamps, **debug_sections(described)}.items():
        sections.append(appended(SectionHeader(len(names), elf.SHT_PROGBITS, alignment=1), data))
        names += name.encode() + b"\0"
    sections[names_index] = appended(old_names, names)
    file += bytes(-len(file) % 4)
    header = header._replace(
        sections_at=len(file),
        section_size=SECTION_HEADER.size,
        section_count=len(sections),
        names_section=names_index,
    )
    FILE_HEADER.pack_into(file, 0, *header)
    return bytes(file) + b"".join(SECTION_HEADER.pack(*section) for section in sections)


def _patch_segments(file: bytearray, header: elf.FileHeader, patches: Mapping[int, bytes]) -> None:
    for index in range(header.segment_count):
        segment = PROGRAM_HEADER.unpack_from(file, header.segments_at + index * PROGRAM_HEADER.size)
        kind, offset, start, _, stored, *_ = segment
        for address, data in patches.items():
            if kind == elf.PT_LOAD and start <= address <= start + stored - len(data):
                place = offset + address - start
                file[place : place + len(data)] = data


def _move_symbols(file: bytearray, table: SectionHeader, moved: Mapping[int, int]) -> None:
    for offset in range(table.offset, table.offset + table.size - SYMBOL.size + 1, SYMBOL.size):
        name, address, size, info, other, section = SYMBOL.unpack_from(file, offset)
        if address in moved and 0 < section < elf.SHN_ABS:
            SYMBOL.pack_into(file, offset, name, moved[address], size, info, other, section)
