"""`rvhd export`: a saved model as C, or with its kernel as an ELF file or a memory image."""

from pathlib import Path
from typing import Literal

import click
from click.core import ParameterSource

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, images, option
from rvhd.cli.options.data import NEW_SAMPLES, Reading
from rvhd.cli.options.hardware import FOR_EXPORTING, HardwareOptions
from rvhd.files import refuse_replacing
from rvhd.isa import InstructionSet
from rvhd.suffixes import named_format, output_format
from rvhd.text import counted


@options.command(
    "export flowers.rvhd -o model.c",
    "export flowers.rvhd new.csv -o flowers.elf",
    "export flowers.rvhd --uart -o serial.elf",
    "export digits.rvhd digits --rows 10 -o memory.hex",
)
def command(
    model_file: Path = argument(metavar="MODEL", type=options.PATH),
    data: str | None = argument(required=False),
    output: Path | None = options.output(
        type=outputs.Output(*images.LAYOUTS, "c"),
        help="Where to write; - is stdout.  [default: the model's name, in this folder]",
    ),
    layout: Literal[images.Layout, "c"] | None = option(
        "--format",
        help="hex has one 32-bit word a line.  "
        "[default: elf, unless the output's name ends in .c, .bin or .hex]",
    ),
    rows: int | None = option(
        "--rows", type=click.IntRange(1), metavar="N", help="Take only DATA's first N rows."
    ),
    uart: bool = option(
        "--uart",
        help="Read lines of CSV from the UART and answer each with its label, without a host.",
    ),
    hardware: HardwareOptions = FOR_EXPORTING,
    kernel: Path | None = options.kernel,
    isa: InstructionSet = options.extensions,
    reading: Reading = NEW_SAMPLES,
) -> None:
    """Turn a saved model into a RISC-V program, or into C for a microcontroller.

    MODEL comes from `rvhd train --save`. The program holds DATA's rows and prints the label of
    each. Without DATA, it reads scaled rows from standard input, or with --uart raw rows from a
    serial line. The formats bin and hex hold all of its memory.

    With -o NAME.c, write the model as C99 for any microcontroller instead, and NAME.h beside it.
    """
    from rvhd.learn import Model, load_samples
    from rvhd.learn.export import export_program, flattened

    if layout == "c" or (output and named_format(output, "c")):
        output = output or Path(f"{model_file.stem}.c")
        output_format(output, layout or "c")
        _export_c(model_file, output)
        return
    if rows and not data:
        raise click.UsageError("--rows needs DATA")
    if uart and data:
        raise click.UsageError("with --uart the rows come over the serial line, so give no DATA")
    layout = images.chosen_layout(output, layout)
    output = output or Path(f"{model_file.stem}.{layout}")
    with outputs.opened(data or model_file, output=output) as files:
        model = Model.load(model_file)
        samples = load_samples(data, model.schema, reading.options()) if data else None
        x = samples.x[:rows] if samples else None
        target = hardware.for_kernels(isa, kernel)
        is_elf = layout == "elf"
        program = export_program(
            model,
            x,
            scalar=target.scalar,
            isa=isa,
            kernel=kernel,
            scratch=is_elf,
            march=target.chip.march,
            uart=target.chip if uart else None,
        )
        image = program if is_elf else flattened(program)
        refuse_replacing(files, program.inputs)
        images.write(files[output], image, layout)
    options.show_notes(samples.notes if samples else ())
    if uart:
        held = "reads rows from the UART"
    elif x is None:
        held = "reads standard input"
    else:
        held = f"holds {counted(len(x), 'sample')}"
    size, start = sum(segment.size for segment in image.segments), image.segments[0].address
    click.echo(
        f"{output}: {size:,} bytes of memory from {start:#x}, where it starts; {held}", err=True
    )


def _export_c(model_file: Path, output: Path) -> None:
    from rvhd.learn import Model
    from rvhd.learn.c_export import c_files, export_c

    ctx = click.get_current_context()
    for param in ctx.command.params:
        is_given = ctx.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE
        if is_given and param.name not in ("model_file", "output", "layout"):
            name = param.opts[-1] if isinstance(param, click.Option) else "DATA"
            raise click.UsageError(
                f"{name} does not apply to C, which holds only the model and suits any processor; "
                "compile it with -DRVHD_XHD to use the hypervector unit"
            )
    if output == outputs.STDOUT:
        with outputs.opened(model_file) as streams:
            files = c_files(Model.load(model_file))
            streams[output].write(files.source.encode())
        written = "standard output"
    else:
        files = export_c(Model.load(model_file), output, inputs=[model_file, "/dev/stdin"])
        written = f"{output} and {output.with_suffix('.h')}"
    options.show_notes([*files.notes, f"{written}: call {files.function}"])
