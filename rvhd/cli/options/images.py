"""The options with which `rvhd asm` and `rvhd export` write a program, as ELF or a flat image."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, cast, get_args

from rvhd.cli import options
from rvhd.cli.outputs import Output
from rvhd.platforms import platform
from rvhd.program import Program
from rvhd.suffixes import named_format, output_format

Layout = Literal["elf", "bin", "hex"]
LAYOUTS = get_args(Layout)

output: Path | None = options.output(
    type=Output(*LAYOUTS),
    help="Where to write; - is stdout.  [default: the first input's name, in this folder]",
)
layout: Layout | None = options.option(
    "--format",
    help="hex has one 32-bit word a line.  "
    "[default: elf, unless the output's name ends in .bin or .hex]",
)


def chosen_layout(output: Path | None, layout: Layout | None) -> Layout:
    if output is None or (output.is_file() and not named_format(output, *LAYOUTS)):
        return layout or "elf"  # `outputs.opened` looks into such a file
    return cast(Layout, output_format(output, *([layout] if layout else LAYOUTS)))


def write(stream: BinaryIO, program: Program, layout: Layout) -> None:
    from rvhd.assembler import elf_bytes, formats

    as_bytes = {"elf": elf_bytes, "bin": formats.text_image, "hex": formats.hex_image}[layout]
    stream.write(as_bytes(program))
    if layout == "elf":  # QEMU runs only what is executable
        with suppress(OSError):
            platform.make_executable(stream.fileno())
