"""Designs, which are points averaged over their seeds, and those that no other design beats."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from rvhd.experiments.sweeps.grid import Point


class Figures(NamedTuple):
    """Inference is for one sample."""

    accuracy: float
    training_cycles: float
    training_delay_ns: float
    training_energy_pj: float
    inference_cycles: float
    inference_delay_ns: float
    inference_energy_pj: float
    area_mm2: float


#: Those that have a front.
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
    #: None without the check.
    matches_numpy: bool | None
    #: What was priced, as in a report.
    description: dict[str, Any]


class DesignPoint(NamedTuple):
    #: From 1, as in the plots.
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
        groups.setdefault(row.point._replace(seed=0), []).append(row)
    designs = []
    for number, group in enumerate(groups.values(), 1):
        columns = list(zip(*(row.figures for row in group), strict=True))
        spread = stdev(columns[0]) if len(group) > 1 else None
        means = Figures(*map(fmean, columns))
        designs.append(DesignPoint(number, group[0].point, len(group), means, spread))
    return designs


def front(designs: Iterable[DesignPoint], cost: str) -> list[DesignPoint]:
    """Cheapest first. An error rate is a condition and not a choice, so each has its own front."""
    best: dict[float, tuple[float, float]] = {}
    kept = []
    for design in sorted(designs, key=lambda d: (d.cost(cost), -_accuracy(d))):
        here, leader = (_accuracy(design), design.cost(cost)), best.get(design.point.error_rate)
        if leader is None or here[0] > leader[0] or here == leader:
            best[design.point.error_rate] = here
            kept.append(design)
    return kept


def _accuracy(design: DesignPoint) -> float:
    """Without what rounding adds to a mean, lest it break a tie."""
    return round(design.means.accuracy, 12)


def varying(designs: Sequence[DesignPoint]) -> list[str]:
    """The axes that tell designs apart."""
    return [
        name
        for name in Point._fields[:-1]
        if len({getattr(design.point, name) for design in designs} - {None}) > 1
    ]


def label(point: Point, axes: Iterable[str]) -> str:
    """Such as `D=1024, 4-bit, 256 lanes`."""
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
