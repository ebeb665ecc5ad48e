"""The assembler and linker, for GNU syntax and for RARS, Venus and Ripes files.

    source       text -> statements          preprocessor  .S files, through cpp
    parser       the Lark grammar            reader        macros, conditions and includes
    instructions, data, directives           each statement adds to its `object_file`
    plain, templates                         shorter ways for instructions like earlier ones
    layout, linker                           addresses, far branches and relocations
    includes     which files may be read     formats       flat images and the listing
    choice, recognition, host_calls, entry   which dialect it is, and where it starts
    image        the finished `Program`

Lark is imported only when something is assembled.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict, Unpack

from rvhd.assembler.diagnostics import AssemblyError, Diagnostic
from rvhd.assembler.source import from_text
from rvhd.dialects import DIALECTS, DialectName
from rvhd.errors import RvhdError
from rvhd.isa import InstructionSet
from rvhd.isa.march import March
from rvhd.program import Program

__all__ = [
    "DIALECTS",
    "AssemblyError",
    "Diagnostic",
    "DialectName",
    "assemble",
    "assemble_text",
    "elf_bytes",
]


class Options(TypedDict, total=False):
    include_dirs: Iterable[str | Path]
    #: A name that starts with `#` replaces that word in a comment, as Venus's `--def` does.
    defines: Mapping[str, int | str]
    dialect: DialectName | None
    #: The label to start at, in place of the dialect's.
    entry: str | None
    isa: InstructionSet
    #: The standard extensions, such as `rv32imac`. By default, those that the source uses.
    march: str | March | None
    #: Read nothing outside the sources' own folders and `include_dirs`, not even other source.
    confined: bool
    #: The folder that the running program will be given, which source may therefore include from.
    folder: str | Path | None
    #: Where the code starts, in place of the dialect's address: a system's `ram_start`.
    origin: int | None


def assemble(*paths: str | Path, **options: Unpack[Options]) -> Program:
    """Assemble and link source files. An `AssemblyError` lists everything wrong with them."""
    from rvhd.assembler.driver import build

    if not paths:
        raise RvhdError("there is no source file to assemble")
    return build([str(path) for path in paths], **options)


def assemble_text(text: str, name: str = "<text>", **options: Unpack[Options]) -> Program:
    """Assemble `text` as if it were the file `name`. Without a name, it has no folder."""
    from rvhd.assembler.driver import build

    return build([from_text(name, text)], **options)


def elf_bytes(program: Program) -> bytes:
    """The program as an ELF executable, with its symbols and line numbers."""
    from rvhd.elf.writer import write_elf

    return write_elf(program)
