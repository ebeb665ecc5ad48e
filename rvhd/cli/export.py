"""`rvhd export`: a saved model and its kernel as an ELF file or a memory image."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import images
from rvhd.cli.options.data import new_data
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


@click.command(
    epilog=options.examples(
        "export flowers.rvhd new.csv -o flowers.elf",
        "export digits.rvhd digits --rows 10 -o memory.hex",
    )
)
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data", required=False)
@images.options
@click.option("--rows", type=click.IntRange(1), metavar="N", help="Take only DATA's first N rows.")
@options.scalar
@options.kernel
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
    standard input. The formats bin and hex hold all memory.
    """
    from rvhd.learn import Model, load_samples
    from rvhd.learn.export import export_program, flattened

    if rows and not data:
        raise click.UsageError("--rows needs DATA")
    layout = layout or images.layout_of(output)
    output = output or Path(f"{model_file.stem}.{layout}")
    model = Model.load(model_file)
    samples = load_samples(data, model.schema, data_options) if data else None
    x = samples.x[:rows] if samples else None
    program = export_program(model, x, scalar=scalar, isa=isa, kernel=kernel)
    image = flattened(program)
    with outputs.opened(data or model_file, *program.inputs, output=output) as files:
        images.write(files["output"], program if layout == "elf" else image, layout)
    options.show_notes(samples.notes if samples else ())
    held = "reads standard input" if x is None else f"holds {len(x):,} samples"
    size, start = image.segments[0].size, image.entry
    click.echo(
        f"{output}: {size:,} bytes of memory from {start:#x}, where it starts; {held}", err=True
    )
