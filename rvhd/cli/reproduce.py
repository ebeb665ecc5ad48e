"""`rvhd reproduce`: the OnlineHD paper's results, from simulated runs."""

import sys
from typing import TYPE_CHECKING, Any

import click

from rvhd.cli import options
from rvhd.cli.options import experiments
from rvhd.cli.options.data import training_data
from rvhd.cli.options.experiments import axis, names, whole_numbers
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.learn import DataOptions


@click.command(
    epilog=options.examples(
        "reproduce isolet", "reproduce digits --only table2,table3 --seed 0..4 -o tables"
    )
)
@click.argument("data")
@axis("--only", names, "", "accuracy, convergence, dimension, share, cost, table2 or table3.")
@axis("--seed", whole_numbers, "0..2", "Figures are averaged over these.")
@click.option("--dim", default=10_000, show_default=True, help="The largest dimension.")
@click.option("--epochs", default=20, show_default=True, help="Retraining passes after the first.")
@click.option(
    "--encoder",
    type=options.choice("hadamard", "gaussian"),
    default="hadamard",
    show_default=True,
    help="For dimension, share and the tables. gaussian is the paper's, and slower.",
)
@experiments.running("reproduction")
@options.core
@options.lanes
@options.costs
@options.extensions
@training_data
def command(data: str, data_options: "DataOptions", isa: InstructionSet, **given: Any) -> None:
    """Redraw the OnlineHD paper's results from simulated runs, beside the paper's figures.

    DATA is as for `rvhd train`. An interrupted run goes on where it stopped, and pricing for
    another core or lane width repeats no simulation.
    """
    from rvhd.learn.experiments import Plan, reproduce
    from rvhd.text import printable

    plan = Plan(given["seed"], given["dim"], given["epochs"], given["encoder"])
    with experiments.runner_for(data, data_options, isa, None, given) as runner:
        result = reproduce(runner, plan, given["only"], given["core"], given["lanes"])
    click.echo(result.summary() + "\n")
    files = ", ".join(path.name for path in result.write(runner.folder, given["plots"]))
    click.echo(printable(f"wrote {files} in {runner.folder}"))
    if result.matches_numpy is False:
        click.echo("a run differs from NumPy", err=True)
        sys.exit(1)
