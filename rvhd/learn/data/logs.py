"""Logs: rows in the order of time, and the windows that they are cut into.

A log falls into stretches, which end where the subject or the recording changes, or the clock
jumps. No window reaches over the end of a stretch.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import as_features, as_labels
from rvhd.learn.data.spans import Array, Spans
from rvhd.learn.data.tables.schema import Role, Window
from rvhd.learn.data.tables.table import listed

MAX_WINDOW_LENGTH = 4096
#: A class or a subject is recorded in spells if it typically lasts for this many rows.
SPELL = 8
#: A step of the clock is a gap if it is this many times as long as nine in ten are at most. So one
#: lost row is a gap if the clock is steady, and jitter is none.
BEYOND_JITTER = 1.5
#: Or if it is this many times the median, since short recordings have a gap in every ten steps.
BEYOND_MEDIAN = 5
#: A step of just the limit may come out a little above it, in binary fractions.
GAP_TOLERANCE = 1.001
#: In a shorter table, a column of dates or a likeness of neighbours alone says little.
_LONG_ROWS = 100


def window_of(length: object, step: object = None, max_gap: object = None) -> Window:
    """The step is half the length, unless it is given."""
    if not isinstance(length, Integral) or not 1 <= int(length) <= MAX_WINDOW_LENGTH:
        raise RvhdError(f"a window's length is from 1 to {MAX_WINDOW_LENGTH:,} rows, not {length}")
    step = max(1, int(length) // 2) if step is None else step
    if not isinstance(step, Integral) or not 1 <= int(step) < 1 << 31:
        raise RvhdError(f"a window's step is a whole number of rows from 1, not {step}")
    if max_gap is not None and not (isinstance(max_gap, Real) and float(max_gap) > 0):
        raise RvhdError(f"the longest gap must be above 0, not {max_gap}")
    return Window(int(length), int(step), None if max_gap is None else float(max_gap))


class Log(NamedTuple):
    #: The rows, with each stretch together and in the order of time.
    order: Array
    #: For each row in that order, whether a stretch starts with it.
    is_start: Array
    #: For each row in that order, its subject.
    subjects: Array | None = None

    @classmethod
    def of(
        cls,
        rows: int,
        subjects: Array | None = None,
        recordings: Sequence[Array] = (),
        clocks: Sequence[Array] = (),
        window: Window | None = None,
        name: str = "data",
    ) -> Log:
        """Orders the rows by their subjects, recordings and clocks, and finds the stretches."""
        keys = [*([] if subjects is None else [subjects]), *recordings]
        order = gathered(rows, keys, window.length if window else SPELL)
        group = _changes(rows, [key[order] for key in keys]).cumsum()
        if clocks:
            order = order[_forwards([clock[order] for clock in clocks], group, name)]
        is_start = _changes(rows, [group])
        max_gap = window.max_gap if window else None
        for is_gap in [_gaps(clock[order], is_start, max_gap) for clock in clocks]:
            is_start |= is_gap
        return cls(order, is_start, None if subjects is None else subjects[order])

    def only(self, kept: Sequence[int]) -> Log:
        """For a table of just those rows. A stretch ends where one is left out."""
        is_kept = np.isin(self.order, kept)
        is_start = self.is_start | np.r_[True, ~is_kept[:-1]]
        subjects = None if self.subjects is None else self.subjects[is_kept]
        return Log(np.searchsorted(kept, self.order[is_kept]), is_start[is_kept], subjects)

    def windows(
        self, x: Array, y: Array | None, window: Window, name: str, notes: list[str]
    ) -> tuple[Spans, Array | None]:
        """With labels, a stretch also ends where they change, so each window has one."""
        rows = len(self.order)
        labels = None if y is None else y[self.order]
        firsts = np.flatnonzero(self.is_start | _changes(rows, [] if labels is None else [labels]))
        sizes = np.diff(firsts, append=rows)
        counts = np.maximum(0, (sizes - window.length) // window.step + 1)
        ends = "a gap in time or a change of subject or recording"
        if y is not None:
            ends = "a gap in time, a missing label, or a change of subject, recording or label"
        if not counts.any():
            raise RvhdError(
                f"{name}: has no window of {window.length:,} rows; the longest stretch without "
                f"{ends} has {sizes.max():,} (--max-gap sets what counts as a gap)"
            )
        if short := sizes[counts == 0].sum():
            notes.append(
                f"{name}: {short:,} of {rows:,} rows are left out, since they lie in stretches "
                f"shorter than a window; a stretch ends at {ends}"
            )
        places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        starts = np.repeat(firsts, counts) + places * window.step
        subjects = None if self.subjects is None else self.subjects[starts]
        spans = Spans(x[self.order], starts, np.full(len(starts), window.length), window, subjects)
        if labels is None:
            return spans, None
        if len(lost := np.setdiff1d(labels[firsts], labels[starts])):
            notes.append(f"{name}: no window has the label {listed([*map(str, lost)])}")
        return spans, labels[starts]


def cut_windows(
    x: ArrayLike,
    y: ArrayLike | None,
    length: int,
    step: int | None = None,
    *,
    subjects: ArrayLike | None = None,
    recordings: ArrayLike | None = None,
    times: ArrayLike | None = None,
    max_gap: float | None = None,
) -> tuple[Spans, Array | None]:
    """The windows of a log with a column for each channel, and their labels if its rows have any.

    `subjects`, `recordings` and `times` have a value for each row, like `y`.
    """
    values = as_features(x, "x")
    given = {"y": y, "subjects": subjects, "recordings": recordings, "times": times}
    columns = {name: np.asarray(column) for name, column in given.items() if column is not None}
    for name, column in columns.items():
        if column.shape[:1] != (len(values),):
            raise RvhdError(f"x has {len(values):,} rows, and {name} has the shape {column.shape}")
        if name != "times":
            columns[name] = as_labels(column, name)
    window = window_of(length, step, max_gap)
    log = Log.of(
        len(values),
        columns.get("subjects"),
        [] if recordings is None else [columns["recordings"]],
        [] if times is None else [_as_numbers(columns["times"])],
        window,
        "x",
    )
    return log.windows(values, columns.get("y"), window, "x", [])


def _as_numbers(times: Array) -> Array:
    if times.dtype.kind in "mM":
        return np.asarray((times - times[0]) / np.timedelta64(1, "s"))
    return as_features(times, "times")[:, 0].astype(np.float64)


def gathered(rows: int, keys: Sequence[Array], shortest: int = SPELL) -> Array:
    """The rows in their order, or by subject if subjects take turns of under `shortest` rows."""
    if not keys or _typical_spell(_changes(rows, keys)) >= shortest:
        return np.arange(rows)
    return np.asarray(np.lexsort(keys[::-1]))


def in_time(rows: int, clocks: Sequence[Array]) -> Array:
    """The rows from oldest to newest, for a split by time, which does not mind equal times."""
    direction = _direction(np.diff(clocks, axis=1)) if clocks else 1
    if direction == 0:
        return np.asarray(np.lexsort(clocks[::-1]))
    return np.arange(rows)[::direction]


def is_log(x: Array, labels: Array, clocks: Sequence[Array]) -> bool:
    """Whether a table's rows follow each other in time, so that a random split would leak.

    Its classes then come in spells, and two of three things hold: it is long, it is in the order
    of a clock, and its neighbouring rows are alike.
    """
    is_change = _changes(len(labels), [labels])
    # Where one class is rare, the other comes in long spells by chance too.
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    by_chance = 1 - shares @ shares
    if _typical_spell(is_change) < SPELL or is_change[1:].mean() > by_chance / 2:
        return False
    has_clock = any(_direction(np.diff(clock)) for clock in clocks)
    is_long = len(x) >= _LONG_ROWS
    if has_clock and is_long:
        return True
    if not has_clock and not is_long:
        return False
    return _neighbours_are_alike(x, is_change)


def _neighbours_are_alike(x: Array, is_change: Array) -> bool:
    """Whether most columns' ranks correlate from row to row, within the spells of one class."""
    correlations = []
    spell = is_change.cumsum() - 1
    for column in x.T:
        ranks = np.unique(column, return_inverse=True)[1].astype(np.float64)
        ranks -= (np.bincount(spell, ranks) / np.bincount(spell))[spell]
        steps = np.diff(ranks)[~is_change[1:]]
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(rises, falls) > len(steps) / 10:  # not a column that the table is sorted by
            correlations.append(1 - np.mean(steps**2) / np.mean(ranks**2) / 2)
    return bool(correlations and np.median(correlations) > 0.5)


def group_role(values: Array, labels: Array, is_start: Array) -> Role | None:
    """Whether a column of a log, whatever its name, only says whose or which recording a row is.

    Such a column holds each value for one long spell, and changes only where a stretch starts or
    the label changes. A slow measurement changes at other moments, and a state comes back.
    """
    is_change, is_new_label = _changes(len(values), [values]), _changes(len(values), [labels])
    count, classes = int(is_change.sum()), len(np.unique(labels))
    if count < 2 or _typical_spell(is_change) < SPELL or count != len(np.unique(values)):
        return None
    is_break = is_new_label.copy()
    if _typical_spell(is_start) >= SPELL:  # or else nearly any change would fall on a start
        is_break |= is_start
    if (is_change & ~is_break).any():
        return None
    if np.count_nonzero(is_change | is_new_label) >= 2 * count:
        return "subject"
    return "recording" if count > classes else None


def _changes(rows: int, keys: Sequence[Array]) -> Array:
    """For each row, whether it is the first or differs from the one before in some key."""
    is_change: Array = np.arange(rows) == 0
    for key in keys:
        is_change[1:] |= key[1:] != key[:-1]
    return is_change


def _typical_spell(is_change: Array) -> float:
    """The length of the spell that the median row lies in."""
    spells = np.diff(np.flatnonzero(is_change), append=len(is_change))
    return float(np.median(np.repeat(spells, spells)))


def _forwards(clocks: Sequence[Array], group: Array, name: str) -> Array:
    """An order in which time runs on within each group, though it may start again now and then."""
    places = np.arange(len(group))
    is_inside = group[1:] == group[:-1]
    direction = _direction(np.diff(clocks, axis=1)[:, is_inside])
    if direction > 0:
        return _late_rows_in_place(clocks[0], group) if len(clocks) == 1 else places
    if direction < 0:  # the newest row comes first
        return np.asarray(np.lexsort((-places, group)))
    order: Array = np.lexsort((*clocks[::-1], group))
    if not _changes(len(group), [key[order] for key in (group, *clocks)]).all():
        raise RvhdError(
            f"{name}: its rows are not in the order of time, and times repeat; sort it, or name "
            "the columns that tell its recordings apart with --subject and --recording"
        )
    return order


def _direction(steps: Array) -> int:
    """1 if a clock's steps mostly rise, -1 if they mostly fall, and otherwise 0."""
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if rises >= 2 * falls:
        return 1
    return -1 if falls >= 2 * rises else 0


def _late_rows_in_place(times: Array, group: Array) -> Array:
    """The order in which rows were taken, if some arrived a few rows late, as by radio."""
    places, steps = np.arange(len(times)), np.diff(times, prepend=times[0])
    if np.isnan(steps).any() or not (steps < 0).any() or not (steps > 0).any():
        return places
    is_restart = steps < -SPELL * np.median(steps[steps > 0])
    run = (is_restart | _changes(len(group), [group])).cumsum()
    order: Array = np.lexsort((times, run))
    # Times that repeat belong to short recordings, each of which starts the clock again.
    return order if _changes(len(times), [run[order], times[order]]).all() else places


def _gaps(times: Array, is_start: Array, max_gap: float | None) -> Array:
    """For each row, whether the clock jumped ahead before it, went back, or is not known."""
    steps = np.diff(times, prepend=times[0])
    usual = steps[~is_start & (steps > 0)]
    if max_gap is None and len(usual):
        median, long = np.quantile(usual, [0.5, 0.9], method="lower")
        max_gap = min(BEYOND_JITTER * long, BEYOND_MEDIAN * median)
    is_gap: Array = ~((steps >= 0) & (steps <= (max_gap or 0) * GAP_TOLERANCE))
    return is_gap
