"""`rvhd asm`: source files to an ELF file or a flat image."""

from pathlib import Path

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, group, hardware, images, option
from rvhd.isa.march import March
from rvhd.system import System, load_system


@options.command(
    "asm kernels/matvec.s --listing", "asm main.s lib.s -I include -D SIZE=64 -o main.elf"
)
def command(
    files: tuple[Path, ...] = argument(required=True, type=options.PATH),
    output: Path | None = images.output,
    layout: images.Layout | None = images.layout,
    listing: bool = option("--listing", help="Print each line with its address and contents."),
    march: March | None = options.march,
    base: System | None = hardware.system_option,
    source: options.Source = group(without=["cflags", "compiler"]),
) -> None:
    """Assemble and link GNU, RARS, Venus or Ripes source.

    The formats bin and hex hold the code alone.
    """
    from rvhd.assembler import assemble, formats

    layout = images.chosen_layout(output, layout)
    system = load_system(base, march=march)
    chosen = source.options
    chosen["march"], chosen["origin"] = system.march, system.ram_start
    program = assemble(*files, **chosen)
    options.show_notes(program.remarks)
    output = output or Path(f"{files[0].stem}.{layout}")
    with outputs.opened(*program.inputs, output=output) as streams:
        images.write(streams[output], program, layout)
    if listing:
        outputs.report("\n".join(formats.listing(program, source.isa)))
