"""Accuracy against energy, delay and area: a row of panels for each error rate.

Every design is a marker. Those on the front are joined by steps, numbered as in designs.csv, and
given a bar of one standard deviation over the seeds.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from rvhd.experiments.drawing import figure_at, look, shortened
from rvhd.experiments.sweeps.pareto import DesignPoint, front, label, varying

#: For each file, its panels: the cost, its name, its SI symbol, and the factor to that.
_PLOTS = {
    "energy": [
        ("training_energy_pj", "energy to train", "J", 1e-12),
        ("inference_energy_pj", "energy to classify a sample", "J", 1e-12),
    ],
    "delay": [
        ("training_delay_ns", "time to train", "s", 1e-9),
        ("inference_delay_ns", "time to classify a sample", "s", 1e-9),
    ],
    "area": [("area_mm2", "area of core, unit and SRAM (mm²)", "", 1.0)],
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
                for panel, (cost, title, symbol, scale) in zip(row, panels, strict=True):
                    _scatter(panel, series, rate, cost, scale)
                    _mark_front(panel, front(shown, cost), cost, scale, axes)
                    _cost_axis(panel, title, symbol)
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


def _scatter(
    panel: Axes, series: dict[str, list[DesignPoint]], rate: float, cost: str, scale: float
) -> None:
    for index, members in enumerate(series.values()):
        shown = [design for design in members if design.point.error_rate == rate]
        panel.plot(*_places(shown, cost, scale), linestyle="", alpha=0.8, **look(index))


def _mark_front(
    panel: Axes, designs: list[DesignPoint], cost: str, scale: float, axes: list[str]
) -> None:
    """Of a long front, some designs are named, its ends among them."""
    x, y = _places(designs, cost, scale)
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
    below = {"xycoords": "axes fraction", "textcoords": "offset points"}
    panel.annotate("\n".join(lines), (0, 0), (0, -36), va="top", size=8, **below)  # type: ignore[arg-type]


def _places(designs: list[DesignPoint], cost: str, scale: float) -> tuple[list[float], list[float]]:
    return [d.cost(cost) * scale for d in designs], [100 * d.means.accuracy for d in designs]


def _cost_axis(panel: Axes, title: str, symbol: str) -> None:
    panel.set(xscale="log", xlabel=title)
    panel.margins(0.08)
    low, high = panel.get_xlim()
    steps = (1,) if high / low > 200 else (1, 3) if high / low > 30 else (1, 2, 5)
    if high / low > 8:
        panel.xaxis.set_major_locator(LogLocator(subs=steps))
    else:
        panel.set_xscale("linear")
        panel.locator_params("x", nbins=6)
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    panel.xaxis.set_major_formatter(EngFormatter(symbol) if symbol else plain)
    panel.xaxis.set_minor_formatter(NullFormatter())
