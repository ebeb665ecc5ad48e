"""The records and numbers of ELF32 that reading and writing share, under the standard's names."""

from struct import Struct
from typing import NamedTuple

ELF_MAGIC = b"\x7fELF"
FILE_HEADER = Struct("<16sHHIIIIIHHHHHH")
PROGRAM_HEADER = Struct("<8I")
SECTION_HEADER = Struct("<10I")
SYMBOL = Struct("<IIIBBH")

#: The alignment of the segments that rvhd writes.
PAGE = 0x1000
EM_RISCV = 243
EF_COMPRESSED = 1
ET_REL = 1
ET_EXEC = 2
ET_DYN = 3
PT_LOAD = 1
SHT_PROGBITS = 1
SHT_SYMTAB = 2
SHT_STRTAB = 3
SHT_NOBITS = 8
SHF_WRITE = 1
SHF_ALLOC = 2
SHF_EXECINSTR = 4
SHN_ABS = 0xFFF1


class FileHeader(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    header_size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_section: int


class SectionHeader(NamedTuple):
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
