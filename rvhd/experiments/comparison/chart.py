"""Draws a table as a bar chart, with a panel for each measure and a group for each program."""

import io
from textwrap import wrap

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from rvhd.experiments.comparison.layout import MEASURES, Entry, Layout, Section
from rvhd.experiments.drawing import COLOURS, shortened, styled_figure

_HATCHES = ("", "///", "...", "xxx")
#: Of the distance between two groups, the share that their bars fill.
_GROUP_WIDTH = 0.8
_INCHES_PER_BAR = 0.17
_NARROWEST_INCHES = 6.5
_WIDEST_INCHES = 60
_PANEL_INCHES = 2.8
_LINE_INCHES = 0.14
_CHARACTERS_PER_INCH = 17
#: Bars that differ by more than this factor get a logarithmic axis.
_LINEAR_SPAN = 30


def bar_chart(layout: Layout, kind: str) -> bytes:
    table = layout.table
    bars = (len(table.programs) + 1) * (len(table.systems) + 1)
    width = min(max(_NARROWEST_INCHES, 2.5 + bars * _INCHES_PER_BAR), _WIDEST_INCHES)
    notes = [layout.legend, *layout.remarks, *(f"[{m}] {n}" for m, n in layout.notes.items())]
    lines = [line for note in notes for line in wrap(note, int(width * _CHARACTERS_PER_INCH))]
    panel_height = max(_PANEL_INCHES, 1.5 * _LINE_INCHES * len(table.systems))
    height = panel_height * len(layout.sections) + _LINE_INCHES * len(lines)
    with styled_figure((width, height)) as figure:
        panels = figure.subplots(len(layout.sections), squeeze=False)[:, 0]
        for axes, section in zip(panels, layout.sections, strict=True):
            _draw(axes, layout, section)
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7)
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, dpi=200)
    return stream.getvalue()


def _draw(axes: Axes, layout: Layout, section: Section) -> None:
    headings, *rows = section.rows
    heights = []
    keys = []
    for index in range(len(layout.table.systems)):
        turn, colour = divmod(index, len(COLOURS))
        key = Patch(facecolor=COLOURS[colour], hatch=_HATCHES[turn % len(_HATCHES)])
        keys.append(key)
        heights += _draw_system(axes, layout, section, index, key)
    if heights and max(heights) > _LINEAR_SPAN * min(heights):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.tick_params(axis="y", which="minor", labelleft=False)
    if layout.is_absolute:
        axes.set_ylabel(headings[0].text)
    else:
        axes.set_ylabel(f"{MEASURES[section.measure].title}\n(baseline over system)")
        axes.axhline(1, color="black", linewidth=0.6)
    axes.axvline(len(rows) - 1.5, color="grey", linewidth=0.6, linestyle=":")
    axes.margins(y=0.2)
    axes.set_xlim(-0.5, len(rows) - 0.5)
    axes.grid(False, axis="x")
    names = [shortened(row[0].text) for row in rows]
    axes.set_xticks(range(len(rows)), names, rotation=30, ha="right", rotation_mode="anchor")
    axes.legend(keys, list(map(_label, headings[1:])), loc="upper left", bbox_to_anchor=(1, 1))


def _draw_system(
    axes: Axes, layout: Layout, section: Section, index: int, key: Patch
) -> list[float]:
    """Draw one system's bar in each group, and return their heights."""
    table = layout.table
    system = table.systems[index]
    is_baseline = not layout.is_absolute and system == table.baselines[system]
    width = _GROUP_WIDTH / len(table.systems)
    heights = []
    for group, program in enumerate([*table.programs, None]):
        x = group + (index + 0.5) * width - _GROUP_WIDTH / 2
        height = layout.value(program, system, section.measure)
        entry = section.rows[group + 1][index + 1]
        if height:
            axes.bar(x, height, width, color=key.get_facecolor(), hatch=key.get_hatch())
            heights.append(height)
            if program is not None or is_baseline:  # only a mean shows its figure beside its marks
                entry = entry._replace(text="")
        if label := _label(entry):
            axes.annotate(
                label,
                (x, height or 0),
                xycoords=("data", "data" if height else "axes fraction"),
                xytext=(0, 2),
                textcoords="offset points",
                rotation=90,
                ha="center",
                va="bottom",
                fontsize=7,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5},
            )
    return heights


def _label(entry: Entry) -> str:
    return str(entry._replace(text=shortened(entry.text))).strip()
