"""A sweep: simulate what a grid needs, price every point, and write tables and plots."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rvhd.costs.summary import borrowing, estimating, unmeasured
from rvhd.costs.waiting import Waiting
from rvhd.experiments.counts import Chip, waiting_in
from rvhd.experiments.runner import Runner
from rvhd.experiments.simulation import Outcome
from rvhd.experiments.study import Study, Trial
from rvhd.experiments.sweeps import pareto
from rvhd.experiments.sweeps.grid import DESIGN_AXES, Grid, Point
from rvhd.experiments.sweeps.pareto import COSTS, DesignPoint, Figures, Row
from rvhd.files import replacing
from rvhd.system import load_system
from rvhd.text import as_text, delay, energy, printable, table

CSV_FORMAT = 1
_PRICED_WITH = ("technology", "voltage", "clock_mhz", "memory_bytes", "energy", "borrowed_from")
_WAITING = [f"{phase}_{name}" for phase in ("training", "inference") for name in Waiting._fields]
_MAX_LISTED = 20


@dataclass(frozen=True, eq=False)
class Sweep:
    study: Study
    #: The finished points, in the grid's order.
    rows: list[Row]
    #: Why the others could not be run.
    failures: dict[Point, str]

    @cached_property
    def designs(self) -> list[DesignPoint]:
        return pareto.designs_of(self.rows)

    @cached_property
    def borrowed(self) -> dict[str, object]:
        """For each core without gates of its own, the core whose figures it borrows."""
        found = {row.point.core: row.description["borrowed_from"] for row in self.rows}
        return {core: lender for core, lender in found.items() if lender}

    @property
    def _caveat(self) -> str:
        pairs = self.borrowed.items()
        lines = [f"{printable(core)}: {borrowing(lender)}" for core, lender in pairs]
        estimated = {row.point.core: row.description["cycles_estimated_for"] for row in self.rows}
        lines += [f"{printable(c)}: {estimating(parts)}" for c, parts in estimated.items() if parts]
        if parts := {p for row in self.rows for p in row.description.get("unmeasured_parts", ())}:
            lines.append(unmeasured(sorted(parts)))
        return "".join(f"\n{line}" for line in lines)

    def front(self, cost: str = "inference_energy_pj") -> list[DesignPoint]:
        """The designs that no other beats in both accuracy and that cost, cheapest first."""
        return pareto.front(self.designs, cost)

    def write_tables(self, folder: str | Path) -> list[Path]:
        """points.csv has a row for each point, and designs.csv their means over the seeds."""
        return [
            self._write_points(Path(folder, "points.csv")),
            self._write_designs(Path(folder, "designs.csv")),
        ]

    def _write_points(self, path: Path) -> Path:
        extras = list(_PRICED_WITH)
        if self.study.system.hierarchy:
            extras += [*_WAITING, "cycles_are_exact"]
        numbers = {design.point.without_seed: design.number for design in self.designs}
        rows = []
        for point, figures, matches_numpy, description in self.rows:
            priced_with = [description[name] for name in extras]
            number = numbers[point.without_seed]
            rows.append([number, *point, *figures, matches_numpy, *priced_with])
        return self._write(path, [*Point._fields, *Figures._fields, "matches_numpy", *extras], rows)

    def _write_designs(self, path: Path) -> Path:
        fronts = [{design.number for design in self.front(cost)} for cost in COSTS]
        rows = []
        for number, point, seeds, means, spread in self.designs:
            axes = [getattr(point, axis) for axis in DESIGN_AXES]
            is_on_front = [number in front for front in fronts]
            lender = self.borrowed.get(point.core)
            rows.append([number, *axes, seeds, spread, *means, *is_on_front, lender])
        front_names = [f"front_{cost.rpartition('_')[0]}" for cost in COSTS]
        names = [*DESIGN_AXES, "seeds", "accuracy_sd", *Figures._fields, *front_names]
        return self._write(path, [*names, "borrowed_from"], rows)

    def write_plots(self, folder: str | Path, suffix: str = "png") -> list[Path]:
        from rvhd.experiments.sweeps.pareto_plots import draw

        if not self.rows:
            return []
        name, inputs = Path(self.study.data.name).name, self.study.inputs
        return draw(self.designs, name, Path(folder), suffix, inputs, self._caveat)

    def summary(self) -> str:
        """The front of accuracy against the energy of inference."""
        axes = pareto.varying(self.designs) or ["method"]
        front = sorted(self.front(), key=lambda design: design.point.error_rate)
        lines = [["design", "", "accuracy", "training", "", "a sample", "", "area"]]
        for design in front[:_MAX_LISTED]:
            means = design.means
            spread = "" if design.spread is None else f" ± {100 * design.spread:.1f}"
            lines.append(
                [
                    str(design.number),
                    printable(pareto.label(design.point, axes)),
                    f"{means.accuracy:.1%}{spread}",
                    energy(means.training_energy_pj),
                    delay(means.training_delay_ns),
                    energy(means.inference_energy_pj),
                    delay(means.inference_delay_ns),
                    f"{means.area_mm2:.2f} mm²",
                ]
            )
        more = f"\nand {len(front) - _MAX_LISTED:,} more" if len(front) > _MAX_LISTED else ""
        title = "The most accurate designs for the energy to classify a sample:"
        return f"{title}\n{table(lines, left=(1,))}{more}{self._caveat}"

    def _write(self, path: Path, names: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
        study = self.study
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["format", "data", "data_id", "design", *names])
        # The prefix keeps a spreadsheet from reading a digest such as 12e345 as a number.
        start = CSV_FORMAT, study.data.name, f"sha{study.data_digest[:12]}"
        writer.writerows([_cell(value) for value in (*start, *row)] for row in rows)
        with replacing(path, study.inputs) as stream:
            stream.write(text.getvalue().encode())
        return path


def sweep(runner: Runner, grid: Grid) -> Sweep:
    """Simulate what the runner's folder lacks, and write the tables there even if interrupted."""
    study = runner.study
    grid = grid.on(study.system)
    trials = grid.trials()
    chips = {
        (core, lanes): Chip(load_system(study.system, core=core, lanes=lanes), study.energy)
        for core, lanes in dict.fromkeys((point.core, point.lanes) for point in trials)
    }
    trials = {p: chips[p.core, p.lanes].trial_for(trial) for p, trial in trials.items()}
    try:
        runner.measure(trials.values())
    except BaseException:
        if runner.simulated:
            trials = {p: t for p, t in trials.items() if not _reads_time(runner, t)}
            _sweep_so_far(runner, trials, chips).write_tables(runner.folder)
        raise
    for point, trial in trials.items():
        if _reads_time(runner, trial):
            trials[point] = chips[point.core, point.lanes].trial_for(trial, reads_time=True)
    runner.measure(trials.values(), "runs that read the time")
    result = _sweep_so_far(runner, trials, chips)
    result.write_tables(runner.folder)
    return result


def _reads_time(runner: Runner, trial: Trial) -> bool:
    return trial in runner.outcomes and runner.outcomes[trial].reads_time


def _sweep_so_far(
    runner: Runner, trials: dict[Point, Trial], chips: dict[tuple[str, int], Chip]
) -> Sweep:
    samples = len(runner.study.data.y_test)
    rows = [
        _priced(point, runner.outcomes[trial], chips[point.core, point.lanes], samples)
        for point, trial in trials.items()
        if trial in runner.outcomes
    ]
    failures = {p: str(runner.failures[t]) for p, t in trials.items() if t in runner.failures}
    return Sweep(runner.study, rows, failures)


def _priced(point: Point, outcome: Outcome, chip: Chip, samples: int) -> Row:
    training = chip.price(outcome.training)
    inference = chip.price(outcome.inference).each(samples)
    pricing = chip.pricing(outcome.training)
    figures = Figures(outcome.accuracy, *training, *inference, sum(pricing.area))
    waits = *waiting_in(outcome.training), *(n / samples for n in waiting_in(outcome.inference))
    description = pricing.description | dict(zip(_WAITING, waits, strict=True))
    return Row(point, figures, outcome.matches_numpy, description)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else as_text(str(value))
