"""`rvhd export`: a saved model and its kernel as an ELF file or a memory image."""

from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, images, option
from rvhd.cli.options.data import NEW_SAMPLES, Reading
from rvhd.cli.options.hardware import FOR_EXPORTING, HardwareOptions
from rvhd.files import refuse_replacing
from rvhd.isa import InstructionSet


@options.command(
    "export flowers.rvhd new.csv -o flowers.elf",
    "export digits.rvhd digits --rows 10 -o memory.hex",
)
def command(
    model_file: Path = argument(metavar="MODEL", type=options.PATH),
    data: str | None = argument(required=False),
    output: Path | None = images.output,
    layout: images.Layout | None = images.layout,
    rows: int | None = option(
        "--rows", type=click.IntRange(1), metavar="N", help="Take only DATA's first N rows."
    ),
    hardware: HardwareOptions = FOR_EXPORTING,
    kernel: Path | None = options.kernel,
    isa: InstructionSet = options.extensions,
    reading: Reading = NEW_SAMPLES,
) -> None:
    """Make a program of a model from `rvhd train --save`, for `rvhd run`, `cosim` or a core.

    It holds DATA's rows and prints the label of each. Without DATA, it reads scaled rows from
    standard input. The formats bin and hex hold all memory.
    """
    from rvhd.learn import Model, load_samples
    from rvhd.learn.export import export_program, flattened

    if rows and not data:
        raise click.UsageError("--rows needs DATA")
    layout = images.chosen_layout(output, layout)
    output = output or Path(f"{model_file.stem}.{layout}")
    with outputs.opened(data or model_file, output=output) as files:
        model = Model.load(model_file)
        samples = load_samples(data, model.schema, reading.options()) if data else None
        x = samples.x[:rows] if samples else None
        target, is_elf = hardware.for_kernels(isa, kernel), layout == "elf"
        program = export_program(
            model,
            x,
            scalar=target.scalar,
            isa=isa,
            kernel=kernel,
            scratch=is_elf,
            march=target.chip.march,
        )
        image = program if is_elf else flattened(program)
        refuse_replacing(files, program.inputs)
        images.write(files[output], image, layout)
    options.show_notes(samples.notes if samples else ())
    held = "reads standard input" if x is None else f"holds {len(x):,} samples"
    size, start = sum(segment.size for segment in image.segments), image.segments[0].address
    click.echo(
        f"{output}: {size:,} bytes of memory from {start:#x}, where it starts; {held}", err=True
    )
