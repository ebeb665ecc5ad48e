"""Draws the findings. Marks are means over the seeds; bars and bands are one standard deviation."""

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from rvhd.experiments.drawing import COLOURS, figure_at, look, shortened
from rvhd.experiments.paper.findings import Finding
from rvhd.experiments.paper.plan import ERROR_WIDTHS
from rvhd.experiments.paper.published import LOSSES
from rvhd.learn.data.dataset import Array

_PANEL_WIDTH_INCHES = 5.0
_PANEL_HEIGHT_INCHES = 3.3
_ACCURACY_LABEL = "test accuracy (%)"


def draw(
    findings: Mapping[str, Finding], name: str, path: Path, inputs: Iterable[str] = ()
) -> Path:
    """One picture, with a panel for each finding."""
    columns = min(len(findings), 2)
    rows = math.ceil(len(findings) / columns)
    size = _PANEL_WIDTH_INCHES * columns, _PANEL_HEIGHT_INCHES * rows + 0.3
    with figure_at(path, size, inputs) as figure:
        figure.suptitle(shortened(name))
        parts = figure.subfigures(rows, columns, squeeze=False).flat
        for (key, finding), part in zip(findings.items(), parts, strict=False):
            panel = part.subplots()
            panel.set_title(finding.title)
            _PANELS[key](panel, finding)
    return path


def _deviation(values: Array) -> Any:
    return values.std(axis=0, ddof=1) if len(values) > 1 else np.zeros(values.shape[1])


def _lines(panel: Axes, finding: Finding, x_name: str, y_name: str) -> None:
    x: Any = finding.x
    for index, (name, values) in enumerate(finding.series.items()):
        mean, deviation = values.mean(axis=0), _deviation(values)
        style = look(index)
        dashes = "--" if name.startswith("paper") else "-"
        panel.plot(x, mean, dashes, label=name, linewidth=1.2, **style)
        band = mean - deviation, mean + deviation
        panel.fill_between(x, *band, color=style["color"], alpha=0.15, linewidth=0)
    panel.set(xlabel=x_name, ylabel=y_name)
    panel.legend()


def _ticks(panel: Axes, finding: Finding, form: str) -> None:
    panel.set_xticks([*map(float, finding.x)], [format(x, form) for x in finding.x])
    panel.xaxis.set_minor_locator(NullLocator())


def _ratio_axis(panel: Axes) -> None:
    panel.set_yscale("log")
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panel.yaxis.set_minor_locator(NullLocator())
    panel.axhline(1, color="black", linewidth=0.8)


def _family(name: str) -> int:
    """Related models share a colour and a marker."""
    if "naive" in name:
        return 0
    if name in ("DNN", "SVM", "AdaBoost"):
        return 3
    return 2 if name.startswith("rvhd") else 1


def _accuracy(panel: Axes, finding: Finding) -> None:
    for name, values in finding.series.items():
        style = look(_family(name))
        mean, deviation = values.mean(), _deviation(values)[0]
        panel.errorbar([mean], [name], xerr=deviation, elinewidth=0.8, **style)
        place = mean + deviation, name
        panel.annotate(f"{mean:.1f}", place, (5, -3), textcoords="offset points", size=8)
    panel.margins(x=0.15)
    panel.invert_yaxis()
    panel.set_xlabel(_ACCURACY_LABEL)


def _convergence(panel: Axes, finding: Finding) -> None:
    _lines(panel, finding, "passes", _ACCURACY_LABEL)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def _dimension(panel: Axes, finding: Finding) -> None:
    _lines(panel, finding, "dimensions", _ACCURACY_LABEL)
    panel.set_xscale("log")
    _ticks(panel, finding, ",")


def _share(panel: Axes, finding: Finding) -> None:
    _lines(panel, finding, "share of the training samples", _ACCURACY_LABEL)
    panel.set_xscale("log")
    _ticks(panel, finding, ".0%")


def _cost(panel: Axes, finding: Finding) -> None:
    places = np.arange(len(finding.x))
    for index, (name, (gains,)) in enumerate(finding.series.items()):
        colour = "#bbbbbb" if name == "paper" else COLOURS[index]
        panel.bar(places + 0.27 * (index - 1), gains - 1, 0.25, 1, label=name, color=colour)
    panel.set_xticks(places, map(str, finding.x), size=8)
    panel.set_ylabel("DNN's cost over OnlineHD's")
    panel.grid(False, axis="x")
    _ratio_axis(panel)
    panel.use_sticky_edges = False
    panel.legend(ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.18))


def _table2(panel: Axes, finding: Finding) -> None:
    _lines(panel, finding, "bits", "energy-delay product, relative")
    _ratio_axis(panel)
    panel.set_yscale("log", base=2)
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))


def _table3(panel: Axes, finding: Finding) -> None:
    _lines(panel, finding, "bit error rate (dashed: the paper)", "points of accuracy lost")
    for index, bits in enumerate((None, *ERROR_WIDTHS)):
        panel.plot(finding.x, LOSSES[bits], "--", color=COLOURS[index], linewidth=0.8)
    _ticks(panel, finding, ".0%")


_PANELS: dict[str, Callable[[Axes, Finding], None]] = {
    "accuracy": _accuracy,
    "convergence": _convergence,
    "dimension": _dimension,
    "share": _share,
    "cost": _cost,
    "table2": _table2,
    "table3": _table3,
}
