"""`rvhd predict`: a saved model's class for each row of a file."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import options
from rvhd.cli.data_options import new_data
from rvhd.files import replacing
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions

JSON_FORMAT = 1


@click.command(epilog="Example: rvhd predict flowers.rvhd new.csv -o predictions.csv")
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write CSV here, or TSV if the name ends in .tsv.  [default: stdout]",
)
@new_data
@click.option("--scalar", is_flag=True, help="Use RV32IM only.")
@click.option("--check/--no-check", default=True, help="Compare with NumPy (default).")
@options.own_kernel
@options.extensions
@options.core
@options.lanes
@options.costs
@options.json_file
def command(
    model_file: Path,
    data: str,
    output: Path | None,
    data_options: "DataOptions",
    scalar: bool,
    check: bool,
    kernel: Path | None,
    isa: InstructionSet,
    core: str,
    lanes: int,
    costs: Any,
    json_file: Path | None,
) -> None:
    """Classify each row of DATA on the simulated core, with a model from `rvhd train --save`.

    DATA is a CSV, TSV, .npz or .npy file, with or without labels. The costs go to stderr, with the
    accuracy if there are labels. Exits 1 if a prediction differs from NumPy's.
    """
    from rvhd.learn import Hardware, Model, load_samples
    from rvhd.learn.predictions import accuracy, predictions_text, summarise

    if output and json_file and output.resolve() == json_file.resolve():
        raise click.UsageError("-o and --json need a file each")
    inputs = [model_file, data, core, kernel or data, *isa.inputs, *costs.inputs]
    with ExitStack() as stack:
        table, results = (
            path and stack.enter_context(replacing(path, inputs)) for path in (output, json_file)
        )
        model = Model.load(model_file)
        samples = load_samples(data, model.schema, data_options)
        prediction = model.predict(
            samples.x, Hardware(core, lanes, scalar, isa, kernel, costs=costs), check=check
        )
        is_tsv = output is not None and output.suffix.lower() == ".tsv"
        text = predictions_text(samples, prediction.labels, "\t" if is_tsv else ",")
        if table:  # Excel takes a file for UTF-8 only if it starts with a mark
            table.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
        else:
            click.echo(text.encode(), nl=False)
        if results:
            outcome = {
                **prediction.report.to_json(),
                "format": JSON_FORMAT,
                "samples": len(samples.x),
                "accuracy": accuracy(samples, prediction, model),
                "matches_numpy": prediction.matches_numpy,
            }
            results.write(options.json_bytes(outcome))
    click.echo("\n".join([*samples.notes, summarise(samples, prediction, model)]), err=True)
    if prediction.matches_numpy is False:
        sys.exit(1)
