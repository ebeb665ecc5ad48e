"""Data sets: splitting them, filling their gaps, and refusing those that cannot be learned from."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import match
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.data.tables.schema import Schema
from rvhd.learn.data.tables.table import and_more

MAX_FEATURES = 1 << 20
MAX_CLASSES = 4096
TEST_SHARE = 0.2
_MEDIAN_ROWS = 4000

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples by rows. `y_train` and `y_test` index `classes`; -1 is a class never trained on."""

    name: str
    x_train: Array
    y_train: Array
    x_test: Array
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
    #: Where `fill` stands in, as flat indices into `x_train` and into `x_test`.
    gaps: tuple[Array, Array] | None = None
    #: Whether the test samples were drawn by `split`, and not given.
    is_split: bool = False
    #: The `checksums` of what the model that goes on with this data has learned from.
    learned_before: Array | None = None

    @classmethod
    def from_arrays(
        cls,
        x_train: ArrayLike,
        y_train: ArrayLike,
        x_test: ArrayLike,
        y_test: ArrayLike,
        name: str = "data",
    ) -> Dataset:
        """Labels are numbers, text or one-hot rows. Images are flattened. NaN marks a gap."""
        known, known_labels = _samples(x_train, y_train, name, "_train")
        new, new_labels = _samples(x_test, y_test, name, "_test")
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
        data = cls(name, known, indices, new, new_indices, classes, unseen=unseen)
        gaps = _gaps(known).sum(axis=0) + _gaps(new).sum(axis=0)
        if not gaps.any():
            return data
        fill = medians(known)
        note = (
            f"feature {np.flatnonzero(gaps)[0]} has a NaN{and_more(int(gaps.sum()), 'cell')}; "
            "the training median stands in"
        )
        places = np.flatnonzero(_gaps(known)), np.flatnonzero(_gaps(new))
        known, new = filled(known, fill), filled(new, fill)
        return replace(data, x_train=known, x_test=new, fill=fill, notes=(note,), gaps=places)

    @classmethod
    def split(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        name: str = "data",
        seed: int = 0,
        share: float = TEST_SHARE,
    ) -> Dataset:
        """Keep a random share of each class for testing, but never all of one."""
        if not 0 < share < 1:
            raise RvhdError(f"the test share must be above 0 and below 1, not {share}")
        if seed < 0:
            raise RvhdError(f"the split's seed must be 0 or more, not {seed}")
        samples, labels = _samples(x, y, name, "")
        _, indices = _classes(labels, name)
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        by_class = shuffled[np.argsort(indices[shuffled], kind="stable")]
        held_out = np.zeros(len(labels), bool)
        for members in np.split(by_class, np.cumsum(np.bincount(indices))[:-1]):
            held_out[members[: min(round(len(members) * share), len(members) - 1)]] = True
        if not held_out.any():
            raise RvhdError(
                f"{name}: no class has enough samples to spare {share:.0%} for testing; "
                "give a test file or a larger share"
            )
        kept = ~held_out
        data = cls.from_arrays(
            samples[kept], labels[kept], samples[held_out], labels[held_out], name
        )
        return replace(data, is_split=True)

    def refilled(self, fill: Array) -> Dataset:
        """With other stand-ins for its missing values."""
        if self.gaps is None:
            return replace(self, fill=fill)
        known, new = (x.astype(np.float64) for x in (self.x_train, self.x_test))
        for x, places in zip((known, new), self.gaps, strict=True):
            x.flat[places] = fill[places % len(fill)]
        return replace(self, x_train=known, x_test=new, fill=fill, gaps=None)

    def after(self, learned: Array) -> Dataset:
        """With a split that tests a model on none of the samples whose checksums it has."""
        data = replace(self, learned_before=learned)
        if not self.is_split or not (known := np.isin(checksums(self.x_test), learned)).any():
            return data
        if known.all():
            raise RvhdError(
                f"{self.name}: the model has learned from every sample that would test it; give "
                "--test, or the options for the split that it was trained with"
            )
        note = (
            f"the model has learned from {known.sum():,} of the {len(known):,} test samples "
            "before, so they are for training"
        )
        return replace(
            data,
            x_train=np.concatenate([self.x_train, self.x_test[known]]),
            y_train=np.concatenate([self.y_train, self.y_test[known]]),
            x_test=self.x_test[~known],
            y_test=self.y_test[~known],
            notes=(*self.notes, note),
        )

    def renumbered(self, classes: Array) -> Dataset:
        """With its labels as indices into other classes, or -1."""
        indices = np.append(class_indices(self.classes, classes), -1)
        y_train, y_test = indices[self.y_train], indices[self.y_test]
        if self.unseen is not None:
            y_test[self.y_test < 0] = class_indices(self.unseen, classes)
        return replace(self, y_train=y_train, y_test=y_test, classes=classes, unseen=None)


def class_indices(labels: Array, classes: Array) -> Array:
    """Each label's place among the classes, or -1. 7, 7.0 and "7" are one class."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    exact = {label: index for index, label in enumerate(classes.tolist())}
    same = [exact.get(label, -1) for label in distinct.tolist()]
    # Beside a class's own spelling, another one is another class.
    near = np.array(match(distinct.tolist(), classes.tolist()))
    indices: Array = np.where(np.isin(near, same) | (np.array(same) >= 0), same, near)[inverse]
    return indices.astype(int)


def checksums(x: Array) -> NDArray[np.uint32]:
    """One for each row, by which to know it again."""
    return np.fromiter((zlib.crc32(row.astype("<f8").tobytes()) for row in x), np.uint32, len(x))


def medians(x: Array) -> NDArray[np.float64]:
    """Each column's middle value in evenly spaced rows, gaps aside; 0 if it has none."""
    ordered = np.sort(x[:: -(-len(x) // _MEDIAN_ROWS)], axis=0).astype(np.float64)
    counts = (~np.isnan(ordered)).sum(axis=0)
    middle = ordered[counts // 2, np.arange(x.shape[1])]
    for column in np.flatnonzero(counts == 0):
        given = x[~np.isnan(x[:, column]), column]
        middle[column] = np.median(given) if len(given) else 0
    return np.asarray(middle)


def filled(x: Array, fill: Array) -> Array:
    gaps = _gaps(x)
    return np.where(gaps, fill, x) if gaps.any() else x


def _gaps(x: Array) -> Array:
    has_gaps = x.dtype.kind == "f" and np.isnan(x.min())
    return np.isnan(x) if has_gaps else np.zeros((1, x.shape[1]), bool)


def _samples(x: ArrayLike, y: ArrayLike, name: str, suffix: str) -> tuple[Array, Array]:
    samples = as_features(x, f"{name}: x{suffix}")
    labels = as_labels(y, f"{name}: y{suffix}")
    if len(samples) != len(labels):
        raise RvhdError(
            f"{name}: x{suffix} has {len(samples):,} rows and y{suffix} has {len(labels):,}"
        )
    return samples, labels


def as_features(values: ArrayLike, place: str) -> Array:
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
