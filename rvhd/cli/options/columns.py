"""The columns of `rvhd compare`'s table: the systems that its lists of options make, and names."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rvhd.cli.options.declaring import Given, Varied
from rvhd.cli.options.hardware import HardwareOptions

if TYPE_CHECKING:
    from rvhd.compare import Column

_MAX_COLUMNS = 1000
#: How a value is put in a column's name, if it does not speak for itself.
_LABELS = {
    "lanes": "lanes {}",
    "clock_mhz": "{} MHz",
    "memory_bytes": "memory {}",
    "wait_states": "wait {}",
    "flash": "flash {}",
    "instruction_cache": "icache {}",
    "data_cache": "dcache {}",
}
_FILES = ("base", "core", "table")


def columns_of(
    hardware: Varied[HardwareOptions], suggested: Sequence[Path], one_at_a_time: bool
) -> "dict[str, Column]":
    """Every system, each followed by itself with each folder's instructions."""
    from rvhd.compare import Column
    from rvhd.experiments.comparison.building import short_names

    axes = {name: _labelled(name, given) for name, given in hardware.given.items() if given}
    named = [name for name, axis in axes.items() if len(axis) > 1] or list(axes)
    folders = list(dict.fromkeys(map(str, suggested)))
    columns: dict[str, Column] = {}
    for places in _combinations([len(axis) for axis in axes.values()], one_at_a_time):
        chosen = {name: axes[name][place] for name, place in zip(axes, places, strict=True)}
        shown = named
        if one_at_a_time and any(places):
            shown = [name for name, place in zip(axes, places, strict=True) if place]
        labels = [chosen[name].text for name in shown]
        if not one_at_a_time or not any(places):  # beside a column with flash, none needs no word
            labels = [label for label in labels if not label.startswith("no ")] or labels
        title = " ".join(labels) or "pipeline"
        if title in columns:  # a system's file and a core's may have one stem
            title = f"{title} ({len(columns) + 1})"
        options = hardware.one({name: given.value for name, given in chosen.items()})
        columns[title] = Column(options.base, **options.changes)
        for name, folder in zip(short_names(folders), folders, strict=True):
            columns[f"{title} + {name}"] = Column(options.base, suggested=folder, **options.changes)
    return columns


def baseline_among(columns: "dict[str, Column]", wanted: str | None) -> str | dict[str, str] | None:
    """By name or number; or, for each column with suggested instructions, its own system."""
    if wanted is None or wanted in columns:
        return wanted
    if wanted != "own":
        return {str(number): name for number, name in enumerate(columns, 1)}.get(wanted, wanted)
    baselines, original = {}, ""
    for name, column in columns.items():
        original = original if column.suggested else name
        baselines[name] = original
    return baselines


def _labelled(option: str, given: Sequence[Given]) -> list[Given]:
    from rvhd.experiments.comparison.building import short_names

    values = dict(given)
    texts = short_names(list(values)) if option in _FILES else list(values)
    labels = []
    for text in texts:
        label = _LABELS.get(option, "{}").format(text)
        labels.append(f"no {label.split()[0]}" if text.lower() == "none" else label)
    return list(map(Given, labels, values.values()))


def _combinations(sizes: list[int], one_at_a_time: bool) -> Iterable[tuple[int, ...]]:
    """For each column, which of each option's values it has."""
    if one_at_a_time:
        first = (0,) * len(sizes)
        changes = [(axis, place) for axis, size in enumerate(sizes) for place in range(1, size)]
        return [first, *((*first[:axis], place, *first[axis + 1 :]) for axis, place in changes)]
    if prod(sizes) > _MAX_COLUMNS:
        raise click.UsageError(
            f"these lists make {prod(sizes):,} systems, and a table has at most {_MAX_COLUMNS:,}; "
            "shorten them, or give --one-at-a-time"
        )
    return product(*map(range, sizes))
