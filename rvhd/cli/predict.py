"""`rvhd predict`: a saved model's class for each row of a file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import options, outputs
from rvhd.cli.options.data import new_data
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions

JSON_FORMAT = 1


@click.command(epilog=options.examples("predict flowers.rvhd new.csv -o predictions.csv"))
@click.argument("model_file", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("data")
@options.output(help="Write CSV here, or TSV if the name ends in .tsv.  [default: stdout]")
@new_data
@options.scalar
@options.kernel
@options.extensions
@options.check(default=True)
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
    kernel: Path | None,
    isa: InstructionSet,
    check: bool,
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

    model = Model.load(model_file)
    samples = load_samples(data, model.schema, data_options)
    prediction = model.predict(
        samples.x, Hardware(core, lanes, scalar, isa, kernel, costs=costs), check=check
    )
    with outputs.opened(data, *prediction.report.program.inputs, output=outputs.STDOUT) as files:
        is_tsv = output is not None and output.suffix.lower() == ".tsv"
        text = predictions_text(samples, prediction.labels, "\t" if is_tsv else ",")
        # Excel takes a file for UTF-8 only if it starts with a mark.
        is_marked = output not in (None, outputs.STDOUT) and not text.isascii()
        files["output"].write(text.encode("utf-8-sig" if is_marked else "utf-8"))
        if json_file:
            outcome = {
                **prediction.report.to_json(),
                "format": JSON_FORMAT,
                "samples": len(samples.x),
                "accuracy": accuracy(samples, prediction, model),
                "matches_numpy": prediction.matches_numpy,
            }
            files["json_file"].write(outputs.json_bytes(outcome))
    click.echo("\n".join([*samples.notes, summarise(samples, prediction, model)]), err=True)
    if prediction.matches_numpy is False:
        sys.exit(1)
