"""What the commands with many runs share: the workers, the data and the output folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from rvhd.cli import options
from rvhd.cli.options import Group, group, option
from rvhd.cli.options.data import Reading
from rvhd.cli.options.hardware import HardwareOptions
from rvhd.cli.outputs import OutputFolder
from rvhd.cli.progress import sample_bars
from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.experiments.workers import Workers
    from rvhd.learn.experiments import Runner

_output = partial(
    options.output,
    type=OutputFolder(),
    help="The folder for the results. Runs found in it are not repeated.",
)


class Parallelism(Group):
    jobs: int | None = option(
        "-j", "--jobs", help="The number of local processes.  [default: one for each core]"
    )
    scheduler: str | None = option(
        "--scheduler", metavar="ADDRESS", help="Run on this existing Dask cluster."
    )

    @contextmanager
    def workers(self) -> Iterator["Workers"]:
        from rvhd.experiments.workers import Workers

        note = partial(click.echo, err=True)
        try:
            yield Workers(self.jobs, self.scheduler, note)
        except KeyboardInterrupt:
            note("interrupted; finished runs are kept, so the same command goes on from here")
            raise


class Experiment(Group):
    output: Path = _output(default="sweep")
    parallelism: Parallelism = group()
    check: bool = options.check(default=False)
    plots: Literal["png", "svg", "pdf"] = option(
        "--plots", default="png", help="The plots' format."
    )
    isa: InstructionSet = options.extensions
    reading: Reading = group(without=["window_length", "window_step", "max_gap", "text"])

    @contextmanager
    def runner(
        self, data: str, hardware: HardwareOptions, kernel: Path | None = None
    ) -> Iterator["Runner"]:
        from rvhd.learn import load_dataset
        from rvhd.learn.experiments import Runner, Study

        system, data_options = hardware.system(self.isa), self.reading.options()
        with self.parallelism.workers() as workers:
            dataset = load_dataset(data, data_options)
            options.show_notes(dataset.notes)
            sources = [str(data_options.test or data)]
            study = Study(dataset, system, kernel, self.check, hardware.energy, sources)
            with sample_bars() as progress:
                yield Runner(study, self.output, workers, progress)


REPRODUCTION: Experiment = group(output=_output(default="reproduction"))
