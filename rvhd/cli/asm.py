"""`rvhd asm`: source files to an ELF file or a flat image."""

import os
import stat
from pathlib import Path

import click

from rvhd.assembler import DialectName, assemble, elf_bytes
from rvhd.cli.options import extensions, source_options
from rvhd.files import replacing
from rvhd.isa import InstructionSet


@click.command(
    epilog="\b\nExamples:\n  rvhd asm kernels/matvec.s --listing\n"
    "  rvhd asm main.s lib.s -I include -D SIZE=64 -o main.elf"
)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Where to write; - is stdout.  [default: the first file's name, in this folder]",
)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["elf", "bin", "hex"]),
    help="bin and hex hold the code alone; hex has one 32-bit word a line.  "
    "[default: elf, unless the output's name ends in .bin or .hex]",
)
@click.option("--listing", is_flag=True, help="Print each line with its address and contents.")
@extensions
@source_options
def command(
    files: tuple[Path, ...],
    output: Path | None,
    layout: str | None,
    listing: bool,
    include_dirs: tuple[Path, ...],
    defines: dict[str, str],
    dialect: DialectName | None,
    isa: InstructionSet,
) -> None:
    """Assemble and link GNU, RARS, Venus or Ripes source."""
    from rvhd.assembler import formats

    program = assemble(*files, include_dirs=include_dirs, defines=defines, dialect=dialect, isa=isa)
    for remark in program.remarks:
        click.echo(remark, err=True)
    layout = layout or (
        output.suffix[1:] if output and output.suffix in (".bin", ".hex") else "elf"
    )
    data = {"elf": elf_bytes, "bin": formats.text_image, "hex": formats.hex_image}[layout](program)
    to_stdout = str(output) == "-"
    if to_stdout:
        click.echo(data, nl=False)
    else:
        with replacing(output or f"{files[0].stem}.{layout}", program.inputs) as stream:
            stream.write(data)
            mode = os.fstat(stream.fileno()).st_mode
            if layout == "elf" and stat.S_ISREG(mode):  # QEMU runs only what is executable
                os.fchmod(stream.fileno(), mode | (mode & 0o444) >> 2)
    if listing:
        click.echo("\n".join(formats.listing(program, isa)), err=to_stdout)
