"""The page of a training run: a run's page, under learning curves and a confusion matrix."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvhd.learn import Result
from rvhd.learn.summary import comparison_rows, facts, phase_rows
from rvhd.simulator import Machine
from rvhd.text import energy
from rvhd.views.flame import Flame, flame_of
from rvhd.views.page import Page, page_from
from rvhd.views.pipeline import PipelineDiagram

#: Of more classes than this, the matrix shows those that are confused most.
MAX_CLASSES = 40
_WORST_MISTAKES = 10
_UNKNOWN = "(not trained)"


class Chart(NamedTuple):
    """A percentage for each pass, with a remark on each, and the marks on both axes."""

    values: Sequence[float]
    remarks: Sequence[str]
    levels: list[float]
    passes: list[int]


class Confusion(NamedTuple):
    columns: list[str]
    #: A true class, its counts under each column, and its number of test samples.
    rows: list[tuple[str, list[int], int]]
    #: The true class, the predicted one, and how often; most frequent first.
    mistakes: list[tuple[str, str, int]]
    classes: int


def training_page(result: Result, machine: Machine, diagram: PipelineDiagram | None = None) -> Page:
    """`machine` is what `train` gave to `on_machine`. Test accuracy by pass needs `curve=True`."""
    run = result.run
    total = result.run.total
    phases = [flame_of(phase, f"[{name}]") for name, phase in run.phases.items()]
    flame = Flame("whole run", total.cycles, total.energy_pj, phases)

    updates = run.learned.updates
    samples = len(result.data.x_train)
    spent = [f"{point.cycles:,} cycles and {energy(point.energy_pj)} so far" for point in run.curve]
    return page_from(
        "training.html",
        machine,
        total,
        diagram,
        flame,
        title=f"Training on {result.data.name}",
        has_calls=all(phase.by_chain is not None for phase in run.phases.values()),
        result=result,
        facts=facts(result),
        phases=phase_rows(run),
        comparison=result.baseline and comparison_rows(run, result.baseline),
        accuracy=_chart([100 * point.accuracy for point in run.curve], spent),
        updates=_chart([100 * n / samples for n in updates], [f"{n:,} samples" for n in updates]),
        confusion=_confusion(result),
    )


def _chart(values: Sequence[float], remarks: Sequence[str]) -> Chart | None:
    if not values:
        return None
    step = _round_step(max(max(values) - min(values), 1) / 4)
    low = min(math.floor(min(values) / step), round(100 / step) - 1)
    levels = [n * step for n in range(low, max(math.ceil(max(values) / step), low + 1) + 1)]
    every = round(_round_step(max(len(values) / 10, 1)))
    return Chart(values, remarks, levels, sorted({1, *range(every, len(values) + 1, every)}))


def _round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _confusion(result: Result) -> Confusion:
    counts = result.confusion
    labels = result.data.classes.tolist()
    names = [n.decode(errors="replace") if isinstance(n, bytes) else str(n) for n in labels]
    names.append(_UNKNOWN)
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    trouble = wrong[:-1].sum(axis=1) + wrong.sum(axis=0)
    shown = sorted(np.argsort(-trouble, kind="stable")[:MAX_CLASSES].tolist())
    rows = [*shown, len(labels)] if counts[-1].any() else shown
    cells = np.argwhere(wrong)
    worst = cells[np.argsort(-wrong[wrong > 0], kind="stable")[:_WORST_MISTAKES]].tolist()
    return Confusion(
        [names[column] for column in shown],
        [(names[row], counts[row, shown].tolist(), int(counts[row].sum())) for row in rows],
        [(names[true], names[given], int(wrong[true, given])) for true, given in worst],
        len(labels),
    )
