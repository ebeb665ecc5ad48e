"""`rvhd disasm`: a program back to source that assembles to the same bytes."""

from dataclasses import replace
from pathlib import Path

import click

from rvhd.cli import options
from rvhd.cli.options import argument, group
from rvhd.isa.march import March, with_march
from rvhd.system import System


@options.command("disasm matvec.elf > again.s")
def command(
    file: Path = argument(type=options.PATH),
    march: March | None = options.march,
    source: options.Source = group(),
) -> None:
    """Disassemble an ELF file, a .bin or .hex image, or what a source file assembles to."""
    from rvhd.assembler.disassembler import disassemble

    if file.suffix.lower() not in (".bin", ".hex"):
        program = source.load(file, system=System(march=march))
    else:
        from rvhd.assembler.formats import read_image

        program = read_image(file)
    isa = source.isa
    if march is not None:
        program, isa = replace(program, march=march), with_march(isa, march)
    click.echo("\n".join(disassemble(program, isa)))
