"""`rvhd disasm`: a program back to source that assembles to the same bytes."""

from pathlib import Path

import click

from rvhd.assembler import DialectName
from rvhd.assembler.disassembler import disassemble
from rvhd.cli.options import extensions, source_options
from rvhd.isa import InstructionSet


@click.command(epilog="\b\nExample:\n  rvhd disasm matvec.elf > again.s")
@click.argument("file", type=click.Path(path_type=Path))
@extensions
@source_options
def command(
    file: Path,
    include_dirs: tuple[Path, ...],
    defines: dict[str, str],
    dialect: DialectName | None,
    isa: InstructionSet,
) -> None:
    """Disassemble an ELF file, a .bin or .hex image, or what a source file assembles to."""
    if file.suffix in (".bin", ".hex"):
        from rvhd.assembler.formats import read_image

        program = read_image(file)
    else:
        from rvhd.simulator.loader import load_program

        program = load_program(
            file, include_dirs=include_dirs, defines=defines, dialect=dialect, isa=isa
        )
    click.echo("\n".join(disassemble(program, isa)))
