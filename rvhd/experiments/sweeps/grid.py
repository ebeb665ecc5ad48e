"""A sweep's axes, and the points where they cross. An axis that a method ignores adds no point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

from rvhd.errors import RvhdError
from rvhd.experiments.study import Trial
from rvhd.isa import UNIT_WIDTHS
from rvhd.learn.classifier import settings_for
from rvhd.learn.neural import NetworkSettings
from rvhd.learn.onlinehd.settings import Settings
from rvhd.system import NO_UNIT, System
from rvhd.system.core import load_core

MAX_POINTS = 100_000
MAX_ERROR_RATES = 32
_OF_HYPERVECTORS = {"rule", "encoder", "dim", "bits"}
#: For each method, the axes that make no difference to it.
_IGNORED = {
    "onlinehd": {"hidden"},
    "onlinehd-single": {"hidden", "epochs"},
    "naive-retrain": {"hidden", "rule"},
    "naive-single": {"hidden", "rule", "epochs"},
    "mlp": _OF_HYPERVECTORS,
    "softmax": {*_OF_HYPERVECTORS, "hidden"},
}


class Point(NamedTuple):
    """One value of each axis. A value is None where the method has no such setting."""

    method: str
    rule: str | None
    encoder: str | None
    dim: int | None
    bits: int | None
    hidden: int | None
    epochs: int | None
    share: float
    error_rate: float
    core: str
    lanes: int
    seed: int

    @property
    def without_seed(self) -> "Point":
        """What all the points of one design have in common."""
        return self._replace(seed=0)

    @property
    def trial(self) -> Trial:
        names = ("rule", "encoder", "dim", "bits", "hidden", "epochs", "share", "seed")
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        settings = settings_for(self.method, bit_error_rate=self.error_rate, **given)
        return Trial(settings, scalar=self.lanes == NO_UNIT)


DESIGN_AXES = tuple(name for name in Point._fields if name != "seed")


@dataclass(frozen=True)
class Grid:
    """Each axis is a sequence, or a single value."""

    method: Sequence[str] = ("onlinehd",)
    rule: Sequence[str] = ("rvhd",)
    encoder: Sequence[str] = ("hadamard",)
    dim: Sequence[int] = (Settings.dim,)
    #: By default, each method has its own precision.
    bits: Sequence[int] = ()
    hidden: Sequence[int] = (NetworkSettings.hidden,)
    epochs: Sequence[int] = (Settings.epochs,)
    share: Sequence[float] = (1.0,)
    error_rate: Sequence[float] = (0.0,)
    #: Shipped cores, or cores' files. Like `lanes`, it is by default the study's system's.
    core: Sequence[str] = ()
    #: Zero runs the RV32IM kernel on a core without the hypervector unit. A core that cannot have
    #: the unit gets only that point.
    lanes: Sequence[int] = ()
    seed: Sequence[int] = (0,)

    def __post_init__(self) -> None:
        for name in Point._fields:
            object.__setattr__(self, name, _axis(name, getattr(self, name)))
        for name, allowed in (("method", tuple(_IGNORED)), ("lanes", (0, *UNIT_WIDTHS))):
            for value in getattr(self, name):
                if value not in allowed:
                    choices = ", ".join(map(str, allowed))
                    raise RvhdError(f"{name} must be one of {choices}, not {value}")
        ignored = set.intersection(*(_IGNORED[method] for method in self.method))
        for axis in fields(self):
            if axis.name in ignored and getattr(self, axis.name) != axis.default:
                raise RvhdError(f"{axis.name} does not apply to {' or '.join(self.method)}")
        if 0 in self.hidden:
            raise RvhdError("hidden must be at least 1; for no hidden layer, use softmax")
        if len(self.error_rate) > MAX_ERROR_RATES:
            raise RvhdError(f"a sweep may have up to {MAX_ERROR_RATES} error rates")
        size = sum(math.prod(map(len, self._axes(method))) for method in self.method)
        if size > MAX_POINTS:
            raise RvhdError(f"the grid has {size:,} points; the limit is {MAX_POINTS:,}")
        for core in self.core:
            load_core(core)

    def on(self, system: System) -> "Grid":
        """The grid, with the system's core and width of unit where it names none."""
        return replace(
            self, core=self.core or [system.core.source], lanes=self.lanes or [system.unit_bits]
        )

    def trials(self) -> dict[Point, Trial]:
        """Every point, and what it needs simulated. A bad setting is refused here."""
        grid = self.on(System())
        without_unit = {core for core in grid.core if not load_core(core).architecture.takes_unit}
        trials = {}
        for method in self.method:
            for point in map(Point._make, product(*grid._axes(method))):
                if point.core in without_unit:
                    point = point._replace(lanes=NO_UNIT)
                trial = point.trial
                trials[point._replace(bits=getattr(trial.settings, "bits", None))] = trial
        return trials

    def _axes(self, method: str) -> list[Sequence[Any]]:
        ignored = _IGNORED[method]
        rest = [() if name in ignored else getattr(self, name) for name in Point._fields[1:]]
        return [(method,), *(axis or (None,) for axis in rest)]


def _axis(name: str, given: Any) -> tuple[Any, ...]:
    values = [given] if isinstance(given, str) or not hasattr(given, "__len__") else given
    if name in ("bits", "core", "lanes") and len(values) == 0:
        return ()
    if not 0 < len(values) <= MAX_POINTS:
        raise RvhdError(f"{name} needs from 1 to {MAX_POINTS:,} values")
    plain = (value.item() if hasattr(value, "item") else value for value in values)
    if name == "lanes":
        plain = (NO_UNIT if value == "none" else value for value in plain)
    if name in ("share", "error_rate"):  # adding zero turns -0.0 into 0.0
        plain = (float(value) + 0.0 if isinstance(value, Real) else value for value in plain)
    return tuple(dict.fromkeys(map(str, plain) if name == "core" else plain))
