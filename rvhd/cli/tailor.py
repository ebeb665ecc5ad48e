"""`rvhd tailor`: the instructions that a program needs."""

from pathlib import Path
from typing import Any

import click

from rvhd.cli import options, outputs

JSON_FORMAT = 1


@click.command(epilog=options.examples("tailor kernels/matvec.s --format markdown"))
@options.programs
@click.option(
    "--format",
    "style",
    type=options.choice("text", "markdown", "csv"),
    default="text",
    show_default=True,
    help="How the table is written.",
)
@options.json_file
@options.source
def command(
    paths: tuple[str, ...], style: Any, json_file: Path | None, source: options.Source
) -> None:
    """List the instructions that a program needs, with their opcodes and operand fields.

    `rvhd rtl --tailor PROGRAM` builds a core that has only these.
    """
    from rvhd.rtl_model.tailoring import format_table, instruction_table

    program = source.load(*paths)
    rows = instruction_table(program, source.isa)
    with outputs.opened(*program.inputs) as files:
        if json_file:
            results = {"format": JSON_FORMAT, "instructions": [row._asdict() for row in rows]}
            files["json_file"].write(outputs.json_bytes(results))
    outputs.report(format_table(rows, style).removesuffix("\n"))
