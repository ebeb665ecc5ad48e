"""`rvhd train`: OnlineHD, or a network, on the simulated core."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from rvhd.cli import options, outputs, progress
from rvhd.cli.options import argument, group, option, saving
from rvhd.cli.options.data import Reading
from rvhd.cli.options.hardware import FOR_LEARNING, HardwareOptions
from rvhd.cli.options.methods import MethodOptions
from rvhd.cli.options.viewing import PAGES, Viewing, Views
from rvhd.isa import InstructionSet


@options.command(
    "train digits --baseline",
    "train flowers.csv --label species --save flowers.rvhd",
    "train gestures.csv --window-length 32 --window-step 8 --subject person",
    "train reviews.csv --text review --label stars",
    "train isolet.npz --dim 10000 --bits 1 --json isolet.json",
    "train digits --rule paper --encoder gaussian --bits 4 --bit-error-rate 0.05",
    "train digits --model mlp --hidden 64",
)
def command(
    data: str = argument(),
    reading: Reading = group(),
    save: Path | None = saving.save,
    resume: Path | None = saving.resume,
    method_options: MethodOptions = group(),
    baseline: bool = option("--baseline", help="Also run with RV32IM only, and compare the costs."),
    check: bool = options.check(default=True),
    kernel: Path | None = options.kernel,
    floating: bool = option("--float", help="Also train in floating point, to compare."),
    isa: InstructionSet = options.extensions,
    hardware: HardwareOptions = FOR_LEARNING,
    json_file: Path | None = options.json_file,
    viewing: Viewing = PAGES,
) -> None:
    """Train and test an OnlineHD classifier, or a network, on the simulated core.

    DATA is a CSV, TSV, ARFF or .xlsx file, an .npz file of x and y or of x_train, y_train, x_test
    and y_test, or one of digits, isolet, mnist, har, letter and openml:ID. Without test data, a
    fifth of each class is kept for testing; a log is split by subject or by time. Exits 1 if the
    result differs from NumPy's.
    """
    from rvhd.learn import load_dataset, train
    from rvhd.learn.classifier import classifier_type
    from rvhd.learn.sequences.settings import settings_suiting
    from rvhd.learn.summary import summarise

    is_viewed = viewing.html or viewing.timeline
    if viewing.needs_records and not is_viewed:
        raise click.UsageError("--window and --function need --html or --timeline")
    data_options = reading.options()
    settings = method_options.settings()
    target = hardware.for_kernels(isa, kernel)
    program = classifier_type(settings.KIND).program(settings, target)
    earlier = saving.resumed() if resume else None
    fit = earlier.train_on if earlier else train
    inputs = data, data_options.test or data, *program.inputs
    with outputs.opened(*inputs) as files, ExitStack() as stack:
        views = Views(viewing, files, stack)
        dataset = load_dataset(data, data_options, earlier.schema if earlier else None)
        dataset = earlier.adopt(dataset) if earlier else dataset
        options.show_notes(dataset.notes)
        settings = settings_suiting(dataset, settings, method_options.of_sequences())
        with progress.sample_bars() as bars:
            result = fit(
                dataset,
                settings,
                target,
                check=check,
                baseline=baseline,
                floating=floating,
                curve=bool(viewing.html),
                on_machine=views.watch if is_viewed else None,
                progress=bars,
            )
        if save:
            saving.write(result, files[save])
        if json_file:
            outputs.write_json(files[json_file], result.to_json())
        views.write_files(result)
    views.show()
    outputs.report(summarise(result))
    if result.matches_numpy is False:
        sys.exit(1)
