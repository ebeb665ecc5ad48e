"""`rvhd asm`: source files to an ELF file or a flat image."""

from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import images


@click.command(
    epilog=options.examples(
        "asm kernels/matvec.s --listing", "asm main.s lib.s -I include -D SIZE=64 -o main.elf"
    )
)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@images.options
@click.option("--listing", is_flag=True, help="Print each line with its address and contents.")
@options.source
def command(
    files: tuple[Path, ...],
    output: Path | None,
    layout: str | None,
    listing: bool,
    source: options.Source,
) -> None:
    """Assemble and link GNU, RARS, Venus or Ripes source.

    The formats bin and hex hold the code alone.
    """
    from rvhd.assembler import assemble, formats

    program = assemble(*files, **vars(source))
    options.show_notes(program.remarks)
    layout = layout or images.layout_of(output)
    with outputs.opened(*program.inputs, output=Path(f"{files[0].stem}.{layout}")) as streams:
        images.write(streams["output"], program, layout)
    if listing:
        outputs.report("\n".join(formats.listing(program, source.isa)))
