"""`rvhd export`: a saved model and its kernel as an ELF file or a memory image."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rvhd.cli import options
from rvhd.cli.data_options import new_data
from rvhd.files import replacing
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


@click.command(
    epilog="\b\nExamples:\n  rvhd export flowers.rvhd new.csv -o flowers.elf\n"
    "  rvhd export digits.rvhd digits --rows 10 -o memory.hex"
)
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write.  [default: the model's name, in this folder]",
)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["elf", "bin", "hex"]),
    help="bin and hex hold all memory; hex has one 32-bit word a line.  "
    "[default: elf, unless the output's name ends in .bin or .hex]",
)
@click.option("--rows", type=click.IntRange(1), metavar="N", help="Take only DATA's first N rows.")
@click.option("--scalar", is_flag=True, help="Use RV32IM only.")
@options.own_kernel
@options.extensions
@new_data
def command(
    model_file: Path,
    data: str | None,
    output: Path | None,
    layout: str | None,
    rows: int | None,
    scalar: bool,
    kernel: Path | None,
    isa: InstructionSet,
    data_options: "DataOptions",
) -> None:
    """Make a program of a model from `rvhd train --save`, for `rvhd run`, `cosim` or a core.

    It holds DATA's rows and prints the label of each. Without DATA, it reads scaled rows from
    standard input.
    """
    from rvhd.assembler import elf_bytes, formats
    from rvhd.learn import Model, load_samples
    from rvhd.learn.export import export_program, flattened

    if rows and not data:
        raise click.UsageError("--rows needs DATA")
    suffix = output.suffix.lower() if output else ""
    layout = layout or (suffix[1:] if suffix in (".bin", ".hex") else "elf")
    output = output or Path(f"{model_file.stem}.{layout}")
    inputs = [path for path in (model_file, data, kernel, *isa.inputs) if path]
    with replacing(output, inputs) as stream:
        model = Model.load(model_file)
        samples = load_samples(data, model.schema, data_options) if data else None
        x = samples.x[:rows] if samples else None
        program = export_program(model, x, scalar=scalar, isa=isa, kernel=kernel)
        image = flattened(program)
        if layout == "elf":
            stream.write(elf_bytes(program))
        else:
            stream.write(formats.text_image(image) if layout == "bin" else formats.hex_image(image))
    for note in samples.notes if samples else ():
        click.echo(note, err=True)
    held = "reads standard input" if x is None else f"holds {len(x):,} samples"
    size, start = image.segments[0].size, image.entry
    click.echo(
        f"{output}: {size:,} bytes of memory from {start:#x}, where it starts; {held}", err=True
    )
