"""`rvhd train`: OnlineHD, or a network, on the simulated core."""

import sys
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import options, outputs, progress
from rvhd.cli.options import methods, networks, saving, viewing
from rvhd.cli.options.data import training_data
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


@click.command(
    epilog=options.examples(
        "train digits --baseline",
        "train flowers.csv --label species --save flowers.rvhd",
        "train isolet.npz --dim 10000 --bits 1 --json isolet.json",
        "train digits --rule paper --encoder gaussian --bits 4 --bit-error-rate 0.05",
        "train digits --model mlp --hidden 64",
    )
)
@click.argument("data")
@training_data
@saving.options
@methods.options
@networks.options
@options.scalar
@click.option("--baseline", is_flag=True, help="Also run with RV32IM only, and compare the costs.")
@options.check(default=True)
@options.kernel
@click.option("--float", "floating", is_flag=True, help="Also train in floating point, to compare.")
@options.extensions
@options.core
@options.lanes
@options.costs
@options.json_file
@viewing.page_options
def command(
    data: str,
    data_options: "DataOptions",
    scalar: bool,
    baseline: bool,
    check: bool,
    floating: bool,
    kernel: Path | None,
    isa: InstructionSet,
    core: str,
    lanes: int,
    costs: Any,
    **chosen: Any,
) -> None:
    """Train and test an OnlineHD classifier, or a network, on the simulated core.

    DATA is a CSV or TSV file, an .npz file of x and y or of x_train, y_train, x_test and y_test,
    or one of digits, isolet, mnist, har, letter and openml:ID. Without test data, a fifth of each
    class is kept for testing. Exits 1 if the result differs from NumPy's.
    """
    from rvhd.learn import Hardware, Settings, load_dataset, train
    from rvhd.learn.neural import train_network
    from rvhd.learn.neural.guest import program_for
    from rvhd.learn.onlinehd.kernel import hardware_program
    from rvhd.learn.summary import summarise

    settings = Settings(**{field.name: chosen[field.name] for field in fields(Settings)})
    hardware = Hardware(core, lanes, scalar, isa, kernel, costs=costs)
    network = networks.settings(chosen)
    program = (
        program_for("nn/network.s", hardware) if network else hardware_program(hardware, settings)
    )
    fit = partial(train_network, settings=network) if network else partial(train, settings=settings)
    fit = partial(fit, floating=floating)
    if earlier := saving.resumed():
        fit = partial(earlier.train_on, **fit.keywords)
    inputs = data, data_options.test or data, *program.inputs
    with outputs.opened(*inputs) as files, ExitStack() as stack:
        views = viewing.TrainingViews(chosen, files, stack)
        fit = partial(fit, curve=bool(chosen["html"]), on_machine=views.follow)
        dataset = load_dataset(data, data_options, earlier.schema if earlier else None)
        dataset = earlier.adopt(dataset) if earlier else dataset
        options.show_notes(dataset.notes)
        with progress.sample_bars() as bars:
            result = fit(dataset, hardware=hardware, check=check, baseline=baseline, progress=bars)
        if "save" in files:
            saving.write(result, files["save"])
        if "json_file" in files:
            files["json_file"].write(outputs.json_bytes(result.to_json()))
        views.write_files(result)
    outputs.report(summarise(result))
    if result.matches_numpy is False:
        sys.exit(1)
