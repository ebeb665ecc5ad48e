"""`rvhd reproduce`: the OnlineHD paper's results, from simulated runs."""

import sys
from typing import Literal

import click

from rvhd.cli import options
from rvhd.cli.options import argument, option
from rvhd.cli.options.experiments import REPRODUCTION, Experiment
from rvhd.cli.options.hardware import FOR_RUNNING, HardwareOptions
from rvhd.cli.options.lists import axis, names, whole_numbers


@options.command("reproduce isolet", "reproduce digits --only table2,table3 --seed 0..4 -o tables")
def command(
    data: str = argument(),
    only: tuple[str, ...] = axis(
        "--only",
        names,
        "",
        "Which results: accuracy, convergence, dimension, share, cost, table2 or table3.",
    ),
    seeds: tuple[int, ...] = axis(
        "--seed", whole_numbers, "0..2", "The seeds, over which results are averaged."
    ),
    dim: int = option("--dim", default=10_000, help="The largest dimension."),
    epochs: int = option("--epochs", default=20, help="Retraining passes after the first."),
    encoder: Literal["hadamard", "gaussian"] = option(
        "--encoder",
        default="hadamard",
        help="The encoder for dimension, share and the tables. gaussian, the paper's, is slower.",
    ),
    hardware: HardwareOptions = FOR_RUNNING,
    experiment: Experiment = REPRODUCTION,
) -> None:
    """Reproduce the OnlineHD paper's results, and show them beside the paper's.

    DATA is as for `rvhd train`. An interrupted run goes on where it stopped, and pricing for
    another core or unit width repeats no simulation.
    """
    from rvhd.learn.experiments import Plan, reproduce
    from rvhd.text import printable

    plan = Plan(seeds, dim, epochs, encoder)
    with experiment.runner(data, hardware) as runner:
        result = reproduce(runner, plan, only)
    click.echo(result.summary() + "\n")
    files = ", ".join(path.name for path in result.write(runner.folder, experiment.plots))
    click.echo(printable(f"wrote {files} in {runner.folder}"))
    if result.matches_numpy is False:
        click.echo("a run differs from NumPy", err=True)
        sys.exit(1)
