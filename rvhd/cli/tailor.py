from pathlib import Path
from typing import Any

import click

from rvhd.cli import options


@click.command(epilog="Example: rvhd tailor kernels/matvec.s --format markdown")
@click.argument("paths", nargs=-1, required=True, metavar="PROGRAM [MORE.s]...")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "csv"]),
    default="text",
    show_default=True,
)
@options.json_file
@options.extensions
@options.source_options
def command(paths: tuple[str, ...], style: Any, json_file: Path | None, **source: Any) -> None:
    """List the instructions that a program needs, with their opcodes and operand fields.

    `rvhd rtl --tailor PROGRAM` builds a core that has only these.
    """
    from rvhd.rtl_model.tailoring import format_table, instruction_table
    from rvhd.simulator import load_program

    program = load_program(*paths, **source)
    rows = instruction_table(program, source["isa"])
    if json_file:
        results = {"format": 1, "instructions": [row._asdict() for row in rows]}
        options.write_json(json_file, results, (*paths, *program.inputs))
    click.echo(format_table(rows, style), nl=False)
