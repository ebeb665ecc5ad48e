"""`rvhd disasm`: a program back to source that assembles to the same bytes."""

from pathlib import Path

import click

from rvhd.cli import options
from rvhd.cli.options import argument, group


@options.command("disasm matvec.elf > again.s")
def command(file: Path = argument(type=options.PATH), source: options.Source = group()) -> None:
    """Disassemble an ELF file, a .bin or .hex image, or what a source file assembles to."""
    from rvhd.assembler.disassembler import disassemble

    if file.suffix.lower() not in (".bin", ".hex"):
        program = source.load(file)
    else:
        from rvhd.assembler.formats import read_image

        program = read_image(file)
    click.echo("\n".join(disassemble(program, source.isa)))
