"""The options with which `rvhd asm` and `rvhd export` write a program, as ELF or a flat image."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import click

from rvhd.cli.options import choice, output, together
from rvhd.program import Program

#: As the parameters `output` and `layout`.
options = together(
    output(help="Where to write; - is stdout.  [default: the first input's name, in this folder]"),
    click.option(
        "--format",
        "layout",
        type=choice("elf", "bin", "hex"),
        help="hex has one 32-bit word a line.  "
        "[default: elf, unless the output's name ends in .bin or .hex]",
    ),
)


def layout_of(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    return suffix[1:] if suffix in (".bin", ".hex") else "elf"


def write(stream: BinaryIO, program: Program, layout: str) -> None:
    from rvhd.assembler import elf_bytes, formats

    as_bytes = {"elf": elf_bytes, "bin": formats.text_image, "hex": formats.hex_image}[layout]
    stream.write(as_bytes(program))
    if layout == "elf":  # QEMU runs only what is executable
        with suppress(OSError):
            if stat.S_ISREG(mode := os.fstat(stream.fileno()).st_mode):
                os.fchmod(stream.fileno(), mode | (mode & 0o444) >> 2)
