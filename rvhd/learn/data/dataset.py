"""Data sets: splitting them, filling their gaps, and refusing those that cannot be learned from."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data import splits
from rvhd.learn.data.spans import Spans, values_of
from rvhd.learn.data.splits import Grouping, Split
from rvhd.learn.data.tables.cells import match
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.data.tables.schema import MEDIAN_NOTE, Schema
from rvhd.learn.data.tables.table import and_more, listed

MAX_FEATURES = 1 << 20
MAX_CLASSES = 4096
TEST_SHARE = 0.2
_MEDIAN_ROWS = 4000
#: A log is known again by its runs of this many rows, however it is cut into windows.
_RUN_ROWS = 8

Array = NDArray[Any]
#: Samples: an `Array` with a row for each, or `Spans`. Each kind of model takes one of the two.
Inputs: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples by rows. `y_train` and `y_test` index `classes`; -1 is a class never trained on."""

    name: str
    x_train: Inputs
    y_train: Array
    x_test: Inputs
    y_test: Array
    classes: Array
    #: What took the place of each feature's missing values, if there were any.
    fill: Array | None = None
    #: The columns of the table that it came from.
    schema: Schema | None = None
    #: What reading it decided, for the user to check.
    notes: tuple[str, ...] = ()
    #: The labels of the test samples whose `y_test` is -1.
    unseen: Array | None = None
    #: Where `fill` stands in, as flat indices into the values of `x_train` and `x_test`.
    gaps: tuple[Array, Array] | None = None
    #: How `split` drew the test samples; None if they were given.
    split_by: Split | None = None
    #: After a split by subject: whose each training and each test sample is.
    subjects: tuple[Array, Array] | None = None
    #: The `checksums` of what the model that goes on with this data has learned from.
    learned_before: Array | None = None

    @classmethod
    def from_arrays(
        cls,
        x_train: ArrayLike | Spans,
        y_train: ArrayLike,
        x_test: ArrayLike | Spans,
        y_test: ArrayLike,
        name: str = "data",
    ) -> Dataset:
        """Labels are numbers, text or one-hot rows. Images are flattened. NaN marks a gap.

        Training windows that share a row of one log with a test window are left out.
        """
        known, known_labels = _samples(x_train, y_train, name, "_train")
        new, new_labels = _samples(x_test, y_test, name, "_test")
        if _form(known) != _form(new):
            raise RvhdError(f"{name}: x_train holds {_form(known)}, and x_test {_form(new)}")
        notes = []
        if isinstance(known, Spans) and known.window and known.values is new.values:
            is_apart = ~known.overlaps(new)
            if len(lost := np.setdiff1d(known_labels, known_labels[is_apart])):
                raise RvhdError(
                    f"{name}: every training window of {listed([*map(str, lost)])} overlaps a test "
                    "window; give a shorter window, a smaller test share or a split by time"
                )
            if overlapping := np.count_nonzero(~is_apart):
                notes.append(f"left out for overlapping a test window: {overlapping:,} windows")
            known, known_labels = known[is_apart], known_labels[is_apart]
        if known.shape[1] != new.shape[1]:
            raise RvhdError(
                f"{name}: x_train has {known.shape[1]:,} features and x_test has {new.shape[1]:,}"
            )
        classes, indices = _classes(known_labels, name)
        new_indices = class_indices(new_labels, classes)
        if (new_indices < 0).all():
            raise RvhdError(
                f"{name}: the test and training labels share no class; "
                f"they start with {new_labels[0].item()!r} and {known_labels[0].item()!r}"
            )
        unseen = new_labels[new_indices < 0]
        data = cls(name, known, indices, new, new_indices, classes, notes=(*notes,), unseen=unseen)
        gaps = _gaps(known).sum(axis=0) + _gaps(new).sum(axis=0)
        if not gaps.any():
            return data
        fill = medians(known)
        if values_of(known) is values_of(new):
            gaps //= 2
        notes.append(
            f"feature {np.flatnonzero(gaps)[0]} has a NaN{and_more(int(gaps.sum()), 'cell')}; "
            f"{MEDIAN_NOTE}"
        )
        places = np.flatnonzero(_gaps(known)), np.flatnonzero(_gaps(new))
        known, new = filled(known, fill), filled(new, fill)
        return replace(data, x_train=known, x_test=new, fill=fill, notes=(*notes,), gaps=places)

    @classmethod
    def split(
        cls,
        x: ArrayLike | Spans,
        y: ArrayLike | None,
        name: str = "data",
        seed: int | None = None,
        share: float = TEST_SHARE,
        *,
        by: Split | None = None,
        subjects: ArrayLike | None = None,
    ) -> Dataset:
        """Keep a share of the samples for testing, but never all of a class.

        They are split by subject if there are several, or else windows by time, and all other
        samples at random. Windows know their subjects. For a split by time, samples are in order.
        """
        if not 0 < share < 1:
            raise RvhdError(f"the test share must be above 0 and below 1, not {share}")
        if seed is not None and seed < 0:
            raise RvhdError(f"the split's seed must be 0 or more, not {seed}")
        samples, labels = _samples(x, y, name, "")
        _, indices = _classes(labels, name)
        if isinstance(samples, Spans) and subjects is None:
            subjects = samples.subjects
        whose = None if subjects is None else _samples(samples, subjects, name, "")[1]
        if by is None:
            by = "time" if _are_windows(samples) else "random"
            if whose is not None and len(np.unique(whose)) > 1:
                by = "subject"
        held_out, note = _held_out(by, samples, indices, whose, share, seed, name)
        if not held_out.any():
            raise RvhdError(
                f"{name}: no class has enough samples to spare {share:.0%} for testing; "
                "give a test file or a larger share"
            )
        kept = ~held_out
        data = cls.from_arrays(
            samples[kept], labels[kept], samples[held_out], labels[held_out], name
        )
        if by != "random" and len(untested := np.setdiff1d(labels, labels[held_out])):
            note.append(f"no test sample has the label {listed([*map(str, untested)])}")
        if by == "subject" and whose is not None:
            data = replace(data, subjects=(whose[kept], whose[held_out]))
        return replace(data, split_by=by, notes=(*note, *data.notes))

    @property
    def grouping(self) -> Grouping:
        subjects = self.subjects[0] if self.subjects else None
        return Grouping(self.split_by in ("time", "subject"), subjects)

    def refilled(self, fill: Array) -> Dataset:
        """With other stand-ins for its missing values."""
        if self.gaps is None:
            return replace(self, fill=fill)
        parts = []
        for x, places in zip((self.x_train, self.x_test), self.gaps, strict=True):
            values = values_of(x).astype(np.float64)
            values.flat[places] = fill[places % len(fill)]
            parts.append(_with_values(x, values))
        return replace(self, x_train=parts[0], x_test=parts[1], fill=fill, gaps=None)

    def after(self, learned: Array) -> Dataset:
        """With a split that tests a model on none of the samples whose checksums it has."""
        data = replace(self, learned_before=learned)
        if not self.split_by:
            return data
        known = _are_among(self.x_test, learned)
        if not known.any():
            return data
        if resplit := data._on_new_subjects(learned):
            return resplit
        if known.all():
            raise RvhdError(
                f"{self.name}: the model has learned from every sample that would test it; give "
                "--test, or the options for the split that it was trained with"
            )
        note = (
            f"the model has learned from {known.sum():,} of the {len(known):,} test samples "
            "before, so they are for training"
        )
        tested, moved = self.x_test[~known], known
        if isinstance(tested, Spans):
            moved = known & ~self.x_test.overlaps(tested)
        if self.subjects:
            trained, tested_on = self.subjects
            data = replace(data, subjects=(np.r_[trained, tested_on[moved]], tested_on[~known]))
        return replace(
            data,
            x_train=_joined(self.x_train, self.x_test[moved]),
            y_train=np.concatenate([self.y_train, self.y_test[moved]]),
            x_test=tested,
            y_test=self.y_test[~known],
            notes=(*self.notes, note),
        )

    def _on_new_subjects(self, learned: Array) -> Dataset | None:
        """Split by subject again, among those that the model has never met, if there are any."""
        if self.subjects is None:
            return None
        x, y = _joined(self.x_train, self.x_test), np.r_[self.y_train, self.y_test]
        subjects = np.concatenate(self.subjects)
        share = len(np.unique(self.subjects[1])) / len(np.unique(subjects))
        held = splits.by_subject(y, subjects, share, 0, _are_among(x, learned))
        if not held.any():
            return None
        tested = listed([*map(str, np.unique(subjects[held]))])
        return replace(
            self,
            x_train=x[~held],
            y_train=y[~held],
            x_test=x[held],
            y_test=y[held],
            subjects=(subjects[~held], subjects[held]),
            notes=(*self.notes, f"the model has learned from those, so it is tested on {tested}"),
        )

    def renumbered(self, classes: Array) -> Dataset:
        """With its labels as indices into other classes, or -1."""
        indices = np.append(class_indices(self.classes, classes), -1)
        y_train, y_test = indices[self.y_train], indices[self.y_test]
        if self.unseen is not None:
            y_test[self.y_test < 0] = class_indices(self.unseen, classes)
        return replace(self, y_train=y_train, y_test=y_test, classes=classes, unseen=None)


def _held_out(
    by: Split,
    x: Inputs,
    labels: Array,
    subjects: Array | None,
    share: float,
    seed: int | None,
    name: str,
) -> tuple[Array, list[str]]:
    """Which samples are for testing, and a note that says so unless chance chose them."""
    if by not in get_args(Split):
        raise RvhdError(f"a split is random, by time or by subject, not {by}")
    if by == "random" and isinstance(x, Spans) and not x.window:
        return splits.by_text(labels, x, share, seed or 0), []
    if by == "random":
        return splits.at_random(labels, share, seed or 0), []
    if by == "time":
        part = f"the last {share:.0%}" if seed is None else f"a stretch of {share:.0%}"
        whose = "" if subjects is None else " of each subject"
        note = f"split by time: {part} of each class{whose} is for testing"
        return splits.by_time(labels, subjects, share, seed), [note]
    if subjects is None:
        raise RvhdError(f"{name}: a split by subject needs their column; name it with --subject")
    if not (held := splits.by_subject(labels, subjects, share, seed or 0)).any():
        raise RvhdError(
            f"{name}: no subject can be kept for testing, since each has a class that no other "
            "has; give --split time or --split random"
        )
    tested = listed([*map(str, np.unique(subjects[held]))])
    return held, [f"split by subject: of {len(np.unique(subjects)):,}, testing on {tested}"]


def _are_windows(x: Inputs) -> bool:
    return isinstance(x, Spans) and x.window is not None


def _form(x: Inputs) -> str:
    if not isinstance(x, Spans):
        return "rows"
    return f"windows of {x.window.length:,} rows" if x.window else "texts"


def _with_values(x: Inputs, values: Array) -> Inputs:
    return replace(x, values=values) if isinstance(x, Spans) else values


def _joined(first: Inputs, second: Inputs) -> Inputs:
    """Spans must be of the same values."""
    if not isinstance(first, Spans):
        return np.concatenate([first, second])
    return replace(
        first,
        starts=np.r_[first.starts, second.starts],
        lengths=np.r_[first.lengths, second.lengths],
        subjects=None if first.subjects is None else np.r_[first.subjects, second.subjects],
    )


def _runs(x: Inputs) -> Inputs:
    return x.runs(min(_RUN_ROWS, x.window.length)) if _are_windows(x) else x


def _are_among(x: Inputs, learned: Array) -> Array:
    """For each sample, whether it, or a part of a window, has one of those checksums."""
    runs, is_known = _runs(x), np.isin(checksums(x), learned)
    return is_known if runs is x else np.asarray(x.overlaps(runs[is_known]))


def class_indices(labels: Array, classes: Array) -> Array:
    """Each label's place among the classes, or -1. 7, 7.0 and "7" are one class."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    exact = {label: index for index, label in enumerate(classes.tolist())}
    same = [exact.get(label, -1) for label in distinct.tolist()]
    # Beside a class's own spelling, another one is another class.
    near = np.array(match(distinct.tolist(), classes.tolist()))
    indices: Array = np.where(np.isin(near, same) | (np.array(same) >= 0), same, near)[inverse]
    return indices.astype(int)


def checksums(x: Inputs) -> NDArray[np.uint32]:
    """One for each row, text, or run of rows within windows, by which to know it again."""
    return np.fromiter((zlib.crc32(row.astype("<f8").tobytes()) for row in _runs(x)), np.uint32)


def medians(x: Inputs) -> NDArray[np.float64]:
    """Each column's middle value in evenly spaced rows, gaps aside; 0 if it has none."""
    if isinstance(x, Spans):
        x = x.compacted().values
    ordered = np.sort(x[:: -(-len(x) // _MEDIAN_ROWS)], axis=0).astype(np.float64)
    counts = (~np.isnan(ordered)).sum(axis=0)
    middle = ordered[counts // 2, np.arange(x.shape[1])]
    for column in np.flatnonzero(counts == 0):
        given = x[~np.isnan(x[:, column]), column]
        middle[column] = np.median(given) if len(given) else 0
    return np.asarray(middle)


def filled(x: Inputs, fill: Array) -> Inputs:
    gaps = _gaps(x)
    return _with_values(x, np.where(gaps, fill, values_of(x))) if gaps.any() else x


def _gaps(samples: Inputs) -> Array:
    x = values_of(samples)
    has_gaps = x.dtype.kind == "f" and np.isnan(x.min())
    return np.isnan(x) if has_gaps else np.zeros((1, x.shape[1]), bool)


def _samples(x: ArrayLike | Spans, y: Any, name: str, suffix: str) -> tuple[Inputs, Array]:
    samples = x if isinstance(x, Spans) else as_features(x, f"{name}: x{suffix}")
    labels = as_labels(y, f"{name}: y{suffix}")
    if len(samples) != len(labels):
        raise RvhdError(
            f"{name}: x{suffix} has {len(samples):,} rows and y{suffix} has {len(labels):,}"
        )
    return samples, labels


def as_features(values: ArrayLike | Spans, place: str) -> Array:
    if isinstance(values, Spans):
        raise RvhdError(f"{place} holds {_form(values)}, and not rows")
    try:
        x = np.asarray(values)
        if x.dtype.kind in "OSU":
            x = x.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise RvhdError(f"{place} is not a table of numbers: {error}") from error
    if x.dtype.kind not in "biuf":
        raise RvhdError(f"{place} holds {x.dtype}, not real numbers")
    if not x.ndim or not x.size:
        raise RvhdError(f"{place} has no samples: its shape is {x.shape}")
    x = x.reshape(len(x), -1)
    if x.shape[1] > MAX_FEATURES:
        raise RvhdError(f"{place} has {x.shape[1]:,} features; the limit is {MAX_FEATURES:,}")
    lowest, highest = float(np.fmin.reduce(x, axis=None)), float(np.fmax.reduce(x, axis=None))
    if lowest < -MAX_MAGNITUDE or highest > MAX_MAGNITUDE:
        row, column = divmod(int(np.argmax(abs(x) > np.float64(MAX_MAGNITUDE))), x.shape[1])
        raise RvhdError(f"{place}[{row}, {column}] is {x[row, column]}; correct it, or make it NaN")
    return x


def as_labels(values: ArrayLike, place: str) -> Array:
    y = np.asarray(values)
    if y.dtype.kind == "S":
        y = np.strings.decode(y, errors="backslashreplace")
    elif y.dtype.kind not in "biuf":
        y = y.astype(str)
    if y.ndim == 2 and 1 in y.shape:
        y = y.ravel()
    elif y.ndim == 2 and y.size and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)
    if y.ndim != 1:
        raise RvhdError(f"{place} needs one label for each sample, but its shape is {y.shape}")
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = np.argmin(np.isfinite(y))
        raise RvhdError(f"{place}[{row}] is {y[row]}; drop the samples that have no label")
    return y


def _classes(labels: Array, name: str) -> tuple[Array, Array]:
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise RvhdError(f"{name}: every training label is {classes[0].item()!r}; two must differ")
    fractional = classes.dtype.kind == "f" and (classes % 1).any()
    if fractional and len(classes) > len(labels) / 2:
        raise RvhdError(f"{name}: labels such as {classes[1]} are measurements, not classes")
    if len(classes) > MAX_CLASSES:
        raise RvhdError(f"{name}: has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
    return classes, indices
