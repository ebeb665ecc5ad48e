"""Finds the columns that are only the label in another form, such as `activity_id` for `activity`.

A feature can match the classes by luck or by nature, as fur does among a dozen fruits. So a column
that matches them is taken for a copy only if its name says so, or if the table is long.
"""

import re
from collections.abc import Sequence

import numpy as np

from rvhd.learn.data.clocks import words_of
from rvhd.learn.data.spans import Array

NOTE = "left out as the label in another form (--numeric or --categorical keeps one)"
#: From this many rows on, no honest feature is expected to match the classes exactly.
LONG_ROWS = 100
#: A long table also needs this many rows outside its commonest class, beyond one of each class.
_LEAST_OTHER_ROWS = 10
#: The shares of cells that may disagree with the label, through slips or a logger's lag.
_SLIPS_IF_NAMED = 0.05
_SLIPS = 0.005
_SAMPLED_ROWS = 15
_LABEL_WORD = re.compile(r"label|class|target")
_FORM_WORD = re.compile(r"id|idx|index|n[or]|num\w*|int|code|enc\w*|name|str\w*|text|is|\d+")


def find(
    x: Array, labels: Array, names: Sequence[str] = (), label_name: str = "", has_text: bool = False
) -> list[int]:
    """The columns of `x` that copy the label. Categories are numbered, and missing cells are NaN.

    Without a telling name, a column is kept if nothing else is left to learn from. If the table
    `has_text` that would be left, then the table need not be long.
    """
    classes, indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return []
    usual = _usual_values(x, indices, sizes)
    class_words = {words_of(str(label)) for label in classes}
    named, unnamed = [], []
    indicators: dict[int, int] = {}
    for column in np.flatnonzero((usual != usual[0]).any(axis=0)).tolist():
        values, own = x[:, column], usual[:, column]
        is_named = bool(names) and _is_named(names[column], label_name, class_words)
        step = max(1, len(values) // LONG_ROWS)
        if not is_named and _slips(values[::step], own[indices[::step]]) > _SLIPS_IF_NAMED:
            continue  # A sample of the rows rules out most columns quickly.
        slips = _slips(values, own[indices])
        if is_named:
            if slips <= _SLIPS_IF_NAMED or _subdivides(values, indices):
                named.append(column)
        elif slips <= _SLIPS and 2 * np.count_nonzero(np.isnan(values)) <= len(values):
            distinct, firsts, counts = np.unique(own, return_index=True, return_counts=True)
            if len(distinct) == len(classes):
                unnamed.append(column)
            elif len(distinct) == 2 and counts.min() == 1:
                indicators[column] = firsts[counts.argmin()]
    # One-hot columns mark every class, or all but one. A lone indicator is an ordinary feature.
    if len(set(indicators.values())) >= len(classes) - 1:
        unnamed += indicators
    if len(named) + len(unnamed) == x.shape[1]:
        are_copies = has_text
    else:
        other_rows = len(labels) - sizes.max() - len(classes)
        are_copies = len(labels) >= LONG_ROWS and other_rows >= _LEAST_OTHER_ROWS
    return sorted(named + unnamed) if are_copies else named


def _usual_values(x: Array, indices: Array, sizes: Array) -> Array:
    """For each class and column, the median of some rows, or infinity if all those are missing."""
    medians = []
    for members in np.split(np.argsort(indices, kind="stable"), sizes.cumsum()[:-1]):
        ordered = np.sort(x[members[:: max(1, len(members) // _SAMPLED_ROWS)]], axis=0)
        middles = np.count_nonzero(~np.isnan(ordered), axis=0) // 2
        medians.append(ordered[middles, np.arange(x.shape[1])])
    return np.where(np.isnan(medians), np.inf, medians)


def _slips(values: Array, expected: Array) -> float:
    """The share of the given values that are not as expected."""
    is_given = ~np.isnan(values)
    return int((is_given & (values != expected)).sum()) / max(1, int(is_given.sum()))


def _subdivides(values: Array, indices: Array) -> bool:
    """Whether the values are finer classes: they recur, and each has only one label."""
    distinct, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
    recurs = len(values) >= _LEAST_OTHER_ROWS * len(distinct)
    return recurs and bool((indices == indices[firsts][numbers]).all())


def _is_named(name: str, label_name: str, class_words: set[str]) -> bool:
    """Whether it is named after the label or a class, like `lang_id` or `is_walking`."""
    words = [word for word in words_of(name).split() if not _FORM_WORD.fullmatch(word)]
    label_words = words_of(label_name).split()
    others = [
        word
        for word in words
        if not _LABEL_WORD.fullmatch(word)
        and not any(own == word or (len(word) > 2 and own.startswith(word)) for own in label_words)
    ]
    if not words or len(name) == 1:
        return False
    return not others or " ".join(others) in class_words
