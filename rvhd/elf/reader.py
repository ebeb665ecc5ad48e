"""Reads a static RV32 executable.

Its three tables (segments, sections, symbols) are arrays of fixed records, unpacked in bulk:
going through pyelftools would cost more than a short run takes. Every offset is checked against
the file. Line numbers do need pyelftools, and are read only when a report asks for them.
"""

import re
import struct
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from rvhd.elf import format as elf
from rvhd.elf.note import NOTE_SECTION, read_note
from rvhd.errors import RvhdError
from rvhd.files import reading
from rvhd.isa.absent import REBUILD
from rvhd.isa.march import ALL_EXTENSIONS, March, extension_names, known_extensions
from rvhd.isa.stamps import STAMP_SECTION
from rvhd.program import PlacedSection, Program, SectionKind, Segment, SourceLine, Symbol

#: The most bytes that a file, or all its segments together, may hold.
MAX_BYTES = 512 << 20
MAX_SEGMENTS = 1024
MAX_NAME = 1024

_MACHINES = {3: "x86", 8: "MIPS", 40: "Arm", 62: "x86-64", 183: "AArch64"}
_PT_INTERP = 3
_PF_X = 1
_SHN_UNDEF = 0
_STB_LOCAL = 0
_EF_FLOAT_ABI = 6
_SYMBOL_KINDS: tuple[Literal["label", "object", "function"], ...] = ("label", "object", "function")


class _Refusal(RvhdError):
    """Why the file cannot run, as a phrase that follows its name."""


def read_elf(path: Path, name: str | None = None) -> Program:
    """`name` is what messages and the program call it, if not by its path."""
    with reading(path):
        try:
            if path.stat().st_size > MAX_BYTES:
                raise _Refusal(f"is larger than the limit of {MAX_BYTES >> 20} MiB")
            return _ElfFile(path.read_bytes()).program(name or str(path))
        except RvhdError as refusal:
            raise RvhdError(f"{name or path}: {refusal}") from None


class _ElfFile:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.header = header = self._header()
        table = self._table(
            "section",
            elf.SECTION_HEADER,
            header.sections_at,
            header.section_size,
            header.section_count,
        )
        self.sections = [elf.SectionHeader(*fields) for fields in table]
        self._names = self._strings(header.names_section)
        self.sections_by_name = {_name(self._names, s.name): s for s in self.sections}

    def program(self, name: str) -> Program:
        segments = self._segments()
        entry = self.header.entry
        if not any(s.address <= entry < s.address + len(s.data) for s in segments):
            raise _Refusal(f"has no code at its entry point, {entry:#010x}")
        symbols = self._symbols()
        self._refuse_absent_extensions(segments, symbols)
        sections = self._placed_sections()
        data_in_code = _data_in_code(symbols, sections)
        recorded = re.search(rb"\x05(rv32\w{1,1000})\0", self._contents(".riscv.attributes"))
        architecture = recorded[1].decode() if recorded else ""
        march = self._march(architecture, symbols)
        symbols = [s for s in symbols if s.name[0] != "$" and not s.name.startswith(".L")]
        return Program(
            name,
            segments,
            entry,
            symbols + self._stripped_mailbox(symbols),
            partial(_read_lines, self.content) if ".debug_line" in self.sections_by_name else tuple,
            inputs=(name,),
            sections=sections,
            data_in_code=data_in_code,
            stamps=self._contents(STAMP_SECTION),
            architecture=architecture,
            march=march,
            elf=self.content,
            **self._origin(),
        )

    def _header(self) -> elf.FileHeader:
        raw = self._bytes("header", 0, elf.FILE_HEADER.size)
        is_64_bit = raw[4] == 2
        is_big_endian = raw[5] == 2
        machine = int.from_bytes(raw[18:20], "big" if is_big_endian else "little")
        if machine != elf.EM_RISCV:
            other = _MACHINES.get(machine, f"machine type {machine}")
            raise _Refusal(f"is a program for {other}, not RISC-V")
        if is_64_bit:
            raise _Refusal(f"is a 64-bit (RV64) program, and rvhd runs RV32; {REBUILD}")
        if is_big_endian:
            raise _Refusal("is big-endian, and rvhd runs little-endian RV32")
        if raw[4:6] != b"\1\1":
            raise _Refusal("is damaged: its header names no word size or byte order")
        header = elf.FileHeader._make(elf.FILE_HEADER.unpack(raw))
        if header.type == elf.ET_REL:
            raise _Refusal("is a relocatable object file; link it into an executable first")
        if header.type == elf.ET_DYN:
            raise _Refusal(
                "is dynamically linked or position-independent; link it with -static -no-pie"
            )
        if header.type != elf.ET_EXEC:
            raise _Refusal(f"is not an executable (its ELF type is {header.type})")
        return header

    def _segments(self) -> list[Segment]:
        """Each segment where it runs and, if start-up code may copy it, where it is loaded too."""
        header = self.header
        if header.segment_count > MAX_SEGMENTS:
            raise _Refusal(f"has more segments than the limit of {MAX_SEGMENTS}")
        table = self._table(
            "segment",
            elf.PROGRAM_HEADER,
            header.segments_at,
            header.segment_size,
            header.segment_count,
        )
        running = []
        loaded = []
        total = 0
        for kind, offset, address, load_address, stored, size, flags, _ in table:
            if kind == _PT_INTERP:
                raise _Refusal("is dynamically linked; link it with -static")
            if kind != elf.PT_LOAD or not size:
                continue
            if stored > size or max(address + size, load_address + stored) > 1 << 32:
                raise _Refusal(f"is damaged: the segment at {address:#010x} has an impossible size")
            data = self._bytes(f"segment at {address:#010x}", offset, stored)
            total += stored
            if total > MAX_BYTES:
                raise _Refusal(f"has an image larger than the limit of {MAX_BYTES >> 20} MiB")
            running.append(Segment(address, data, size, bool(flags & _PF_X)))
            loaded.append(Segment(load_address, data, stored))
        if not any(s.address for s in loaded):  # some linkers leave all load addresses at zero
            return running
        copies = [c for c in loaded if c.data and not any(_collide(c, s) for s in running)]
        return sorted(running + copies, key=lambda s: s.address)

    def _placed_sections(self) -> list[PlacedSection]:
        return [
            PlacedSection(_name(self._names, s.name), _section_kind(s), s.address, s.size)
            for s in sorted(self.sections, key=lambda section: section.address)
            if s.flags & elf.SHF_ALLOC and s.size
        ]

    def _symbols(self) -> list[Symbol]:
        table = next((s for s in self.sections if s.type == elf.SHT_SYMTAB), None)
        if table is None:
            return []
        names = self._strings(table.link)
        code = {i for i, section in enumerate(self.sections) if section.flags & elf.SHF_EXECINSTR}
        symbols = []
        count = table.size // elf.SYMBOL.size
        entries = self._table("symbol", elf.SYMBOL, table.offset, elf.SYMBOL.size, count)
        for start, address, size, info, _, section in entries:
            binding, symbol_type = divmod(info, 16)
            if section == _SHN_UNDEF or symbol_type >= len(_SYMBOL_KINDS):
                continue
            name = _name(names, start)
            if not name or (name[0] == "$" and section not in code):  # clang marks debugging data
                continue
            kind = "constant" if section == elf.SHN_ABS else _SYMBOL_KINDS[symbol_type]
            symbols.append(Symbol(name, address, size, kind, binding != _STB_LOCAL))
        return symbols

    def _stripped_mailbox(self, symbols: list[Symbol]) -> list[Symbol]:
        """Without symbols, the `.tohost` section still shows where Spike's two words are."""
        section = self.sections_by_name.get(".tohost")
        if section is None or section.size < 4 or any(s.name == "tohost" for s in symbols):
            return []
        words = [Symbol("tohost", section.address, 8, "object")]
        if section.size >= 16:
            gap = 64 if section.size >= 72 else 8
            words.append(Symbol("fromhost", section.address + gap, 8, "object"))
        return words

    def _march(self, architecture: str, symbols: list[Symbol]) -> March:
        """Without attributes, the code may use anything. The header always tells of C.

        Where `.option arch` has added an extension, only a mapping symbol names it.
        """
        texts = {architecture, *(s.name[2:] for s in symbols if s.name.startswith("$xrv32"))}
        names = {name for text in texts for name in extension_names(text)}
        if not architecture:
            names |= ALL_EXTENSIONS - {"c"}
        if self.header.flags & elf.EF_COMPRESSED:
            names.add("c")
        return known_extensions(names)

    def _origin(self) -> dict[str, Any]:
        """The `Program` fields that say which toolchain made it."""
        if NOTE_SECTION not in self.sections_by_name:
            return {"foreign": True}
        return read_note(self._contents(NOTE_SECTION))

    def _refuse_absent_extensions(self, segments: list[Segment], symbols: list[Symbol]) -> None:
        """The header only says what the compiler was allowed to use, so look at the code."""
        if self.header.flags & _EF_FLOAT_ABI:
            from rvhd.elf.extensions import absent_extension

            if found := absent_extension(segments, self.header.entry, symbols):
                raise _Refusal(f"uses {found}, which rvhd lacks; {REBUILD}")

    def _contents(self, name: str) -> bytes:
        section = self.sections_by_name.get(name)
        return self._bytes(f"{name} section", section.offset, section.size) if section else b""

    def _bytes(self, what: str, offset: int, size: int) -> bytes:
        if size and offset + size > len(self.content):
            raise _Refusal(
                f"is truncated: its {what} ends at byte {offset + size:,}, "
                f"but the file has {len(self.content):,}"
            )
        return self.content[offset : offset + size]

    def _table(
        self, what: str, layout: struct.Struct, offset: int, size: int, count: int
    ) -> Iterator[tuple[int, ...]]:
        if count and size != layout.size:
            raise _Refusal(f"is damaged: its {what} table has entries of {size} bytes")
        return layout.iter_unpack(self._bytes(f"{what} table", offset, size * count))

    def _strings(self, index: int) -> bytes:
        if not 0 < index < len(self.sections):
            return b""
        return self._bytes("string table", self.sections[index].offset, self.sections[index].size)


def _section_kind(section: elf.SectionHeader) -> SectionKind:
    if section.type == elf.SHT_NOBITS:
        return "zero"
    if section.flags & elf.SHF_EXECINSTR:
        return "code"
    return "data" if section.flags & elf.SHF_WRITE else "constant"


def _data_in_code(symbols: list[Symbol], sections: list[PlacedSection]) -> list[range]:
    """Assemblers put the mapping symbol `$d` where data begins, and `$x` where code resumes."""
    marks = {s.address + s.size: "end" for s in sections}
    for name in ("$d", "$x"):
        marks |= {s.address: name for s in symbols if s.name.startswith(name)}
    return [range(start, end) for start, end in pairwise(sorted(marks)) if marks[start] == "$d"]


def _name(strings: bytes, start: int) -> str:
    end = strings.find(b"\0", start, start + MAX_NAME)
    return strings[start : end if end >= 0 else start + MAX_NAME].decode(errors="replace")


def _collide(one: Segment, other: Segment) -> bool:
    end, other_end = one.address + len(one.data), other.address + len(other.data)
    return max(one.address, other.address) < min(end, other_end)


def _read_lines(content: bytes) -> list[SourceLine]:
    from rvhd.elf.lines import read_lines

    return read_lines(content)
