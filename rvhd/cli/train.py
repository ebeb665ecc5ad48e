"""`rvhd train`: OnlineHD, or a network, on the simulated core."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import methods, networks, options, saving, viewing
from rvhd.cli.data_options import training_data
from rvhd.files import replacing
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


@click.command()
@click.argument("data")
@training_data
@saving.options
@click.option("--dim", default=4096, show_default=True, help="Dimensions of a hypervector.")
@click.option("--epochs", default=20, show_default=True, help="Retraining passes after the first.")
@click.option("--bits", default=8, show_default=True, help="Model width: 1, 2, 4, 8, 16 or 32.")
@click.option("--seed", default=0, show_default=True, help="Seeds the encoder and the shuffling.")
@click.option(
    "--margin",
    default=12,
    show_default=True,
    help="Also learn from right predictions that lead by less than this many 256ths of a cosine.",
)
@click.option(
    "--bandwidth",
    type=float,
    help="How fast similarity falls with distance.  [default: chosen from the training data]",
)
@click.option("--scalar", is_flag=True, help="Use RV32IM only.")
@click.option("--baseline", is_flag=True, help="Also run with RV32IM only, and compare the costs.")
@click.option("--check/--no-check", default=True, help="Compare bit for bit with NumPy (default).")
@options.own_kernel
@click.option("--float", "floating", is_flag=True, help="Also train in floating point, to compare.")
@methods.options
@networks.options
@options.extensions
@options.core
@options.lanes
@options.costs
@options.json_file
@viewing.page_options
def command(
    data: str,
    data_options: "DataOptions",
    dim: int,
    epochs: int,
    bits: int,
    seed: int,
    margin: int,
    bandwidth: float | None,
    scalar: bool,
    baseline: bool,
    check: bool,
    floating: bool,
    kernel: Path | None,
    isa: InstructionSet,
    core: str,
    lanes: int,
    costs: Any,
    json_file: Path | None,
    **to_see: Any,
) -> None:
    """Train and test an OnlineHD classifier, or a network, on the simulated core.

    DATA is a CSV or TSV file, an .npz file of x and y or of x_train, y_train, x_test and y_test,
    or one of digits, isolet, mnist, har, letter and openml:ID. Without test data, a fifth of each
    class is kept for testing. Exits 1 if the result differs from NumPy's.

    \b
    Examples:
      rvhd train digits --baseline
      rvhd train flowers.csv --label species --save flowers.rvhd
      rvhd train isolet.npz --dim 10000 --bits 1 --json isolet.json
      rvhd train digits --rule paper --encoder gaussian --bits 4 --bit-error-rate 0.05
      rvhd train digits --model mlp --hidden 64
    """
    from rvhd.learn import Hardware, Settings, load_dataset, train
    from rvhd.learn.kernel import hardware_program
    from rvhd.learn.neural import train_network
    from rvhd.learn.neural.guest import program_for
    from rvhd.learn.summary import summarise

    settings = Settings(dim, epochs, bits, seed, margin, bandwidth, **methods.chosen())
    hardware = Hardware(core, lanes, scalar, isa, kernel, costs=costs)
    network = networks.settings()
    program = (
        program_for("nn/network.s", hardware) if network else hardware_program(hardware, settings)
    )
    inputs = [data, data_options.test or data, core, *program.inputs, *costs.inputs]
    fit = partial(train_network, settings=network) if network else partial(train, settings=settings)
    fit = partial(fit, floating=floating)
    if earlier := saving.resumed():
        fit = partial(earlier.train_on, **fit.keywords)
    with ExitStack() as stack:
        save = saving.saver(stack, inputs)
        # Opened first, so that a bad path costs no training run.
        output = stack.enter_context(replacing(json_file, inputs)) if json_file else None
        views = viewing.TrainingViews(to_see, stack, inputs)
        fit = partial(fit, curve=bool(to_see["html"]), on_machine=views.follow)
        dataset = load_dataset(data, data_options, earlier.schema if earlier else None)
        dataset = earlier.adopt(dataset) if earlier else dataset
        for note in dataset.notes:
            click.echo(note, err=True)
        with progress_bars() as progress:
            result = fit(
                dataset, hardware=hardware, check=check, baseline=baseline, progress=progress
            )
        save(result)
        if output:
            output.write(options.json_bytes(result.to_json()))
        views.write_files(result)
    click.echo(summarise(result))
    if result.matches_numpy is False:
        sys.exit(1)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int], Callable[[int], None]]]:
    """A bar for each task, on a terminal only."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        yield lambda task, samples: partial(bars.advance, bars.add_task(task, total=samples))
