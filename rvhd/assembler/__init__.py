"""The assembler and linker, for GNU syntax and for RARS, Venus and Ripes files.

    source       text -> statements          preprocessor  .S files, through cpp
    parser       the Lark grammar            reader        macros, conditions and includes
    instructions, data, directives           each statement adds to its `object_file`
    layout, linker                           addresses, far branches and relocations
    image        the finished `Program`      elf, formats  files that other tools read

Lark is imported only when something is assembled.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from rvhd.assembler.diagnostics import AssemblyError, Diagnostic
from rvhd.assembler.dialects import DIALECTS, DialectName
from rvhd.assembler.source import from_text, read_source
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.isa.stamps import stamps_for
from rvhd.program import Program

if TYPE_CHECKING:
    from rvhd.assembler.image import AssembledProgram

__all__ = [
    "DIALECTS",
    "AssemblyError",
    "Diagnostic",
    "DialectName",
    "assemble",
    "assemble_text",
    "elf_bytes",
]

_NO_DEFINES: Mapping[str, int | str] = MappingProxyType({})


def assemble(
    *paths: str | Path,
    include_dirs: Iterable[str | Path] = (),
    defines: Mapping[str, int | str] = _NO_DEFINES,
    dialect: DialectName | None = None,
    isa: InstructionSet = STANDARD_ISA,
) -> AssembledProgram:
    """Assemble and link source files. An `AssemblyError` lists everything wrong with them."""
    from rvhd.assembler.driver import build

    if not paths:
        raise RvhdError("there is no source file to assemble")
    sources = [read_source(path) for path in paths]
    return _stamped(build(sources, include_dirs, defines, dialect, isa), isa)


def assemble_text(
    text: str,
    name: str = "<text>",
    *,
    include_dirs: Iterable[str | Path] = (),
    defines: Mapping[str, int | str] = _NO_DEFINES,
    dialect: DialectName | None = None,
    isa: InstructionSet = STANDARD_ISA,
) -> AssembledProgram:
    """Assemble `text` as if it were the file `name`."""
    from rvhd.assembler.driver import build

    return _stamped(build([from_text(name, text)], include_dirs, defines, dialect, isa), isa)


def _stamped(program: AssembledProgram, isa: InstructionSet) -> AssembledProgram:
    if isa is STANDARD_ISA:
        return program
    stamps = stamps_for((s.data for s in program.segments if s.executable), isa)
    return replace(program, inputs=[*program.inputs, *isa.inputs], stamps=stamps)


def elf_bytes(program: Program) -> bytes:
    """The program as an ELF executable, with its symbols and line numbers."""
    from rvhd.elf.writer import write_elf

    return write_elf(program)
