"""`rvhd tailor`: the instructions that a program needs."""

from pathlib import Path
from typing import Literal

from rvhd.cli import options, outputs
from rvhd.cli.options import group, option
from rvhd.isa.march import March
from rvhd.system import System

JSON_FORMAT = 1


@options.command("tailor kernels/matvec.s --format markdown")
def command(
    paths: tuple[str, ...] = options.programs,
    style: Literal["text", "markdown", "csv"] = option(
        "--format", default="text", help="How the table is written."
    ),
    json_file: Path | None = options.json_file,
    march: March | None = options.march,
    source: options.Source = group(),
) -> None:
    """List the instructions that a program needs, with their opcodes and operand fields.

    `rvhd rtl --tailor PROGRAM` builds a core that has only these.
    """
    from rvhd.rtl_model.tailoring import format_table, instruction_table

    program = source.load(*paths, system=System(march=march))
    rows = instruction_table(program, source.isa)
    with outputs.opened(*program.inputs) as files:
        if json_file:
            results = {"format": JSON_FORMAT, "instructions": [row._asdict() for row in rows]}
            outputs.write_json(files[json_file], results)
    outputs.report(format_table(rows, style).removesuffix("\n"))
