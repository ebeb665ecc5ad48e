"""`rvhd predict`: a saved model's class for each row of a file."""

import sys
from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument
from rvhd.cli.options.data import NEW_SAMPLES, Reading
from rvhd.cli.options.hardware import FOR_LEARNING, HardwareOptions
from rvhd.files import refuse_replacing
from rvhd.isa import InstructionSet
from rvhd.suffixes import output_format

JSON_FORMAT = 1


@options.command("predict flowers.rvhd new.csv -o predictions.csv")
def command(
    model_file: Path = argument(metavar="MODEL", type=options.PATH),
    data: str = argument(),
    output: Path | None = options.output(
        type=outputs.Output("csv", "tsv"),
        help="Write CSV here, or TSV if the name ends in .tsv.  [default: stdout]",
    ),
    reading: Reading = NEW_SAMPLES,
    kernel: Path | None = options.kernel,
    isa: InstructionSet = options.extensions,
    check: bool = options.check(default=True),
    hardware: HardwareOptions = FOR_LEARNING,
    json_file: Path | None = options.json_file,
) -> None:
    """Classify each row or window of DATA on the simulated core, with a saved model.

    DATA is a CSV, TSV, ARFF, .xlsx, .npz or .npy file, with or without labels. The costs go to
    stderr, with the accuracy if there are labels. Exits 1 if a prediction differs from NumPy's.
    """
    from rvhd.learn import Model, load_samples
    from rvhd.learn.predictions import accuracy, predictions_text, summarise

    output = output or outputs.STDOUT
    with outputs.opened(data, output=output) as files:
        model = Model.load(model_file)
        samples = load_samples(data, model.schema, reading.options())
        prediction = model.predict(samples.x, hardware.for_kernels(isa, kernel), check=check)
        refuse_replacing(files, prediction.report.program.inputs)
        is_tsv = output_format(output, "csv", "tsv") == "tsv"
        text = predictions_text(samples, prediction.labels, "\t" if is_tsv else ",")
        # Excel takes a file for UTF-8 only if it starts with a mark.
        is_marked = output != outputs.STDOUT and not text.isascii()
        files[output].write(text.encode("utf-8-sig" if is_marked else "utf-8"))
        if json_file:
            outcome = {
                **prediction.report.to_json(),
                "format": JSON_FORMAT,
                "samples": len(samples.x),
                "accuracy": accuracy(samples, prediction, model),
                "matches_numpy": prediction.matches_numpy,
            }
            outputs.write_json(files[json_file], outcome)
    click.echo("\n".join([*samples.notes, summarise(samples, prediction, model)]), err=True)
    if prediction.matches_numpy is False:
        sys.exit(1)
