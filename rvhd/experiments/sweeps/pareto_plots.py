"""Accuracy against energy, delay and area: a row of panels for each error rate.

Every design is a marker. Those on the front are joined by steps, numbered as in designs.csv, and
given a bar of one standard deviation over the seeds.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from rvhd.experiments.drawing import figure_at, look, shortened
from rvhd.experiments.sweeps.pareto import DesignPoint, front, label, varying


class _Cost(NamedTuple):
    """The horizontal axis of a panel."""

    name: str
    title: str
    #: The SI unit, and the factor that converts to it.
    symbol: str
    scale: float


#: The panels of each file.
_PLOTS = {
    "energy": [
        _Cost("training_energy_pj", "energy to train", "J", 1e-12),
        _Cost("inference_energy_pj", "energy to classify a sample", "J", 1e-12),
    ],
    "delay": [
        _Cost("training_delay_ns", "time to train", "s", 1e-9),
        _Cost("inference_delay_ns", "time to classify a sample", "s", 1e-9),
    ],
    "area": [_Cost("area_mm2", "area of core, unit and SRAM (mm²)", "", 1.0)],
}
_COLOURED_BY = ("method", "bits", "lanes", "core", "encoder", "rule", "dim")
#: An axis with more values than this gives no colours.
_MAX_COLOURS = 12
#: How many designs of a front are named under its panel.
_MAX_NAMED = 8


def draw(
    designs: Sequence[DesignPoint],
    name: str,
    folder: Path,
    suffix: str,
    inputs: Iterable[str],
    caveat: str,
) -> list[Path]:
    rates = list(dict.fromkeys(design.point.error_rate for design in designs))
    axes = [axis for axis in varying(designs) if axis != "error_rate"]
    series = _series(designs, axes)
    paths = []
    for stem, panels in _PLOTS.items():
        paths.append(folder / f"{stem}.{suffix}")
        size = 2 + 4.6 * len(panels), 0.6 + 4.6 * len(rates)
        with figure_at(paths[-1], size, inputs) as figure:
            figure.suptitle(f"{shortened(name)}: accuracy against {stem}{caveat}")
            grid = figure.subplots(len(rates), len(panels), squeeze=False, sharey="row")
            for rate, row in zip(rates, grid, strict=True):
                shown = [design for design in designs if design.point.error_rate == rate]
                row[0].set_ylabel("test accuracy (%)")
                for panel, cost in zip(row, panels, strict=True):
                    _scatter(panel, series, rate, cost)
                    _mark_front(panel, front(shown, cost.name), cost, axes)
                    _cost_axis(panel, cost.title, cost.symbol)
                    if rates != [0]:
                        panel.set_title(f"bit error rate {100 * rate:g}%")
                row[0].set_ylim(top=min(row[0].get_ylim()[1], 101))
            if len(series) > 1:
                handles = grid[0, 0].lines[: len(series)]
                figure.legend(handles, list(series), loc="outside right center")
    return paths


def _series(designs: Sequence[DesignPoint], axes: list[str]) -> dict[str, list[DesignPoint]]:
    for axis in (axis for axis in _COLOURED_BY if axis in axes):
        series: dict[str, list[DesignPoint]] = {}
        for design in designs:
            name = label(design.point, [axis]) or design.point.method
            series.setdefault(shortened(name), []).append(design)
        if len(series) <= _MAX_COLOURS:
            return series
    return {"": list(designs)}


def _scatter(panel: Axes, series: dict[str, list[DesignPoint]], rate: float, cost: _Cost) -> None:
    for index, members in enumerate(series.values()):
        shown = [design for design in members if design.point.error_rate == rate]
        panel.plot(*_places(shown, cost), linestyle="", alpha=0.8, **look(index))


def _mark_front(panel: Axes, designs: list[DesignPoint], cost: _Cost, axes: list[str]) -> None:
    """Draw the front. A long one gets names for only some designs, including its ends."""
    x, y = _places(designs, cost)
    panel.step(x, y, where="post", color="black", linewidth=0.8, zorder=1)
    panel.plot(x, y, "o", markersize=8, markerfacecolor="none", color="black", markeredgewidth=0.6)
    spreads = [100 * (design.spread or 0) for design in designs]
    panel.errorbar(x, y, spreads, linestyle="", color="#999999", elinewidth=0.6, zorder=1)
    lines = []
    picked = np.linspace(0, len(designs) - 1, min(len(designs), _MAX_NAMED)).round().astype(int)
    for index in picked:
        design, place = designs[index], (x[index], y[index])
        number = str(design.number)
        panel.annotate(number, place, (-4, 4), textcoords="offset points", ha="right", size=8)
        name = label(design.point, axes) or design.point.method
        lines.append(f"{number}: {shortened(name)}")
    panel.annotate(
        "\n".join(lines),
        (0, 0),
        (0, -36),
        xycoords="axes fraction",
        textcoords="offset points",
        va="top",
        size=8,
    )


def _places(designs: list[DesignPoint], cost: _Cost) -> tuple[list[float], list[float]]:
    x = [design.cost(cost.name) * cost.scale for design in designs]
    y = [100 * design.means.accuracy for design in designs]
    return x, y


def _cost_axis(panel: Axes, title: str, symbol: str) -> None:
    panel.set(xscale="log", xlabel=title)
    panel.margins(0.08)
    low, high = panel.get_xlim()
    if high / low > 200:
        panel.xaxis.set_major_locator(LogLocator(subs=(1,)))
    elif high / low > 30:
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    elif high / low > 8:
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        panel.set_xscale("linear")
        panel.locator_params("x", nbins=6)
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    panel.xaxis.set_major_formatter(EngFormatter(symbol) if symbol else plain)
    panel.xaxis.set_minor_formatter(NullFormatter())
