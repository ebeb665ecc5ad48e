"""Averages points over their seeds into designs, and finds the designs' Pareto fronts."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from rvhd.experiments.sweeps.grid import DESIGN_AXES, Point


class Figures(NamedTuple):
    """What is measured at a point. The figures of inference are for one sample."""

    accuracy: float
    training_cycles: float
    training_delay_ns: float
    training_energy_pj: float
    inference_cycles: float
    inference_delay_ns: float
    inference_energy_pj: float
    area_mm2: float


#: The figures that each have a Pareto front against accuracy.
COSTS = (
    "training_energy_pj",
    "inference_energy_pj",
    "training_delay_ns",
    "inference_delay_ns",
    "area_mm2",
)


class Row(NamedTuple):
    point: Point
    figures: Figures
    #: Whether it gave the same bits as NumPy, or None if that was not checked.
    matches_numpy: bool | None
    #: What was priced, as in a report.
    description: dict[str, Any]


class DesignPoint(NamedTuple):
    #: Designs are numbered from 1, as in the plots.
    number: int
    #: The first of its points.
    point: Point
    seeds: int
    means: Figures
    #: The accuracy's standard deviation; None for one seed.
    spread: float | None

    def cost(self, name: str) -> float:
        return float(getattr(self.means, name))


def designs_of(rows: Iterable[Row]) -> list[DesignPoint]:
    groups: dict[Point, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.point.without_seed, []).append(row)
    designs = []
    for number, group in enumerate(groups.values(), 1):
        columns = list(zip(*(row.figures for row in group), strict=True))
        spread = stdev(columns[0]) if len(group) > 1 else None
        means = Figures(*map(fmean, columns))
        designs.append(DesignPoint(number, group[0].point, len(group), means, spread))
    return designs


def front(designs: Iterable[DesignPoint], cost: str) -> list[DesignPoint]:
    """The Pareto front, cheapest first. An error rate is no design choice, so each has its own."""
    best: dict[float, DesignPoint] = {}
    kept = []
    for design in sorted(designs, key=lambda d: (d.cost(cost), -_accuracy(d))):
        leader = best.get(design.point.error_rate, design)
        is_tied = _accuracy(design) == _accuracy(leader) and design.cost(cost) == leader.cost(cost)
        if is_tied or _accuracy(design) > _accuracy(leader):
            best[design.point.error_rate] = design
            kept.append(design)
    return kept


def _accuracy(design: DesignPoint) -> float:
    """The mean accuracy without its rounding error, which would break a tie."""
    return round(design.means.accuracy, 12)


def varying(designs: Sequence[DesignPoint]) -> list[str]:
    """The axes that tell designs apart."""
    return [
        name
        for name in DESIGN_AXES
        if len({getattr(design.point, name) for design in designs} - {None}) > 1
    ]


def label(point: Point, axes: Iterable[str]) -> str:
    """A point's name along these axes, such as `D=1024, 4-bit, 256 lanes`."""
    forms = {
        "rule": "{} rule",
        "dim": "D={}",
        "bits": "{}-bit",
        "hidden": "{} hidden",
        "epochs": "{} epochs",
        "share": "share {:g}",
        "error_rate": "error rate {:g}",
        "seed": "seed {}",
        "lanes": "{} lanes" if point.lanes else "no unit",
    }
    values = ((name, getattr(point, name)) for name in axes)
    return ", ".join(forms.get(name, "{}").format(v) for name, v in values if v is not None)
