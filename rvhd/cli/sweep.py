"""`rvhd sweep`: accuracy and cost over a grid of models and hardware."""

import sys
from pathlib import Path

import click

from rvhd.cli import options, outputs
from rvhd.cli.options import argument, group
from rvhd.cli.options.experiments import Experiment
from rvhd.cli.options.hardware import HardwareGrid
from rvhd.cli.options.lists import axis, fractions, names, whole_numbers


class Models(options.Group):
    """The fields of `Grid` that shape a model."""

    method: tuple[str, ...] = axis(
        "--method",
        names,
        "onlinehd",
        "onlinehd, onlinehd-single, naive-retrain, naive-single, mlp or softmax.",
        "--model",
    )
    dim: tuple[int, ...] = axis("--dim", whole_numbers, "4096", "Dimensions of a hypervector.")
    bits: tuple[int, ...] = axis(
        "--bits", whole_numbers, "", "Model width: 1, 2, 4, 8, 16 or 32.", shown="as for train"
    )
    error_rate: tuple[float, ...] = axis(
        "--bit-error-rate",
        fractions,
        "0",
        "The chance that each bit of the stored model flips.",
        "--error-rate",
    )
    seed: tuple[int, ...] = axis(
        "--seed", whole_numbers, "0", "The seeds, over which each design is averaged."
    )
    epochs: tuple[int, ...] = axis(
        "--epochs", whole_numbers, "20", "Retraining passes after the first."
    )
    rule: tuple[str, ...] = axis(
        "--rule", names, "rvhd", "rvhd, or paper for OnlineHD as published."
    )
    encoder: tuple[str, ...] = axis(
        "--encoder", names, "hadamard", "The encoder: hadamard or gaussian."
    )
    share: tuple[float, ...] = axis(
        "--share", fractions, "1", "The share of the training samples that is used."
    )
    hidden: tuple[int, ...] = axis("--hidden", whole_numbers, "128", "mlp: hidden neurons.")


@options.command(
    "sweep digits --dim 256..4096x2 --bits 1,4,8 --lanes 64,256,1024 --seed 0..2",
    "sweep flowers.csv --method onlinehd,mlp --bit-error-rate 0,1%,5% -o flips",
    "sweep isolet.npz --dim 1000..10000+1000 --scheduler tcp://HOST:8786",
)
def command(
    data: str = argument(),
    models: Models = group(),
    hardware: HardwareGrid = group(),
    kernel: Path | None = options.kernel,
    experiment: Experiment = group(),
) -> None:
    """Train and test at every point of a grid; write CSV files and Pareto plots.

    DATA is as for `rvhd train`. A LIST is values between commas, or ranges: 0..4, 100..500+100,
    256..4096x2. Points that differ only in core, unit width or error rate share their training.
    An interrupted sweep goes on where it stopped. Exits 1 if a point could not be run.
    """
    from rvhd.experiments.sweeps import pareto
    from rvhd.experiments.sweeps.grid import Point
    from rvhd.learn.experiments import Grid, sweep
    from rvhd.text import printable

    grid = Grid(core=hardware.core, lanes=hardware.lanes, **vars(models))
    with experiment.runner(data, hardware.common, kernel) as runner:
        result = sweep(runner, grid)
    plots = result.write_plots(runner.folder, experiment.plots)
    if result.rows:
        click.echo(result.summary() + "\n")
    runs = len({trial.training for trial in runner.outcomes})
    click.echo(f"points: {len(result.rows):,}; runs: {runs:,}, of which new: {runner.simulated:,}")
    files = ", ".join(["points.csv", "designs.csv", *(path.name for path in plots)])
    click.echo(printable(f"wrote {files} in {runner.folder}"))

    wrong = {row.point: "differs from NumPy" for row in result.rows if row.matches_numpy is False}
    failures = result.failures | wrong
    axes = [name for name in Point._fields if len(getattr(grid, name)) > 1] or ["method"]
    outputs.show_failures(
        (f"failed at {pareto.label(point, axes)}", cause) for point, cause in failures.items()
    )
    if failures:
        sys.exit(1)
