"""The options with which `rvhd asm` and `rvhd export` write a program, as ELF or a flat image."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from rvhd.cli import options
from rvhd.program import Program

Layout = Literal["elf", "bin", "hex"]
_SUFFIXES: dict[str, Layout] = {".bin": "bin", ".hex": "hex"}

output: Path | None = options.output(
    help="Where to write; - is stdout.  [default: the first input's name, in this folder]"
)
layout: Layout | None = options.option(
    "--format",
    help="hex has one 32-bit word a line.  "
    "[default: elf, unless the output's name ends in .bin or .hex]",
)


def layout_of(path: Path | None) -> Layout:
    suffix = path.suffix.lower() if path else ""
    return _SUFFIXES.get(suffix, "elf")


def write(stream: BinaryIO, program: Program, layout: Layout) -> None:
    from rvhd.assembler import elf_bytes, formats

    as_bytes = {"elf": elf_bytes, "bin": formats.text_image, "hex": formats.hex_image}[layout]
    stream.write(as_bytes(program))
    if layout == "elf":  # QEMU runs only what is executable
        with suppress(OSError):
            if stat.S_ISREG(mode := os.fstat(stream.fileno()).st_mode):
                os.fchmod(stream.fileno(), mode | (mode & 0o444) >> 2)
