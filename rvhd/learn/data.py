"""Data sets: reading them, and refusing those that cannot be learned from, with the reason."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError

MAX_FILE_BYTES = 8 << 30
MAX_FEATURES = 1 << 20
MAX_CLASSES = 4096
#: Beyond this, the difference of two values may overflow.
MAX_MAGNITUDE = 1e300
TEST_SHARE = 0.2
_SPLITS = ("x_train", "y_train", "x_test", "y_test")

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

    @classmethod
    def from_arrays(
        cls,
        x_train: ArrayLike,
        y_train: ArrayLike,
        x_test: ArrayLike,
        y_test: ArrayLike,
        name: str = "data",
    ) -> Dataset:
        """Labels are numbers, text or one-hot rows. Samples such as images are flattened."""
        known, known_labels = _samples(x_train, y_train, name, "_train")
        new, new_labels = _samples(x_test, y_test, name, "_test")
        if known.shape[1] != new.shape[1]:
            raise RvhdError(
                f"{name}: x_train has {known.shape[1]:,} features and x_test has {new.shape[1]:,}"
            )
        classes, indices = _classes(known_labels, name)
        index_of = {label: index for index, label in enumerate(classes.tolist())}
        new_indices = np.array([index_of.get(label, -1) for label in new_labels.tolist()])
        if (new_indices < 0).all():
            raise RvhdError(
                f"{name}: y_test and y_train share no class; "
                f"they start with {new_labels[0].item()!r} and {known_labels[0].item()!r}"
            )
        return cls(name, known, indices, new, new_indices, classes)

    @classmethod
    def split(cls, x: ArrayLike, y: ArrayLike, name: str = "data", seed: int = 0) -> Dataset:
        """Keep a random fifth of each class for testing."""
        samples, labels = _samples(x, y, name, "")
        _, indices = _classes(labels, name)
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        held_out = np.zeros(len(labels), bool)
        for index in range(indices.max() + 1):
            members = shuffled[indices[shuffled] == index]
            held_out[members[: round(len(members) * TEST_SHARE)]] = True
        if not held_out.any():
            raise RvhdError(f"{name}: no class has the 3 samples needed to spare one for testing")
        kept = ~held_out
        return cls.from_arrays(
            samples[kept], labels[kept], samples[held_out], labels[held_out], name
        )


def load_dataset(source: str | Path) -> Dataset:
    """`digits`, or an .npz file of x_train, y_train, x_test and y_test, or of x and y."""
    if source == "digits":
        from sklearn.datasets import load_digits

        x, y = load_digits(return_X_y=True)
        return Dataset.split(x, y, "digits")
    arrays = _read_npz(Path(source))
    if "x" in arrays:
        return Dataset.split(arrays["x"], arrays["y"], str(source))
    if "x_test" not in arrays:
        return Dataset.split(arrays["x_train"], arrays["y_train"], str(source))
    return Dataset.from_arrays(**arrays, name=str(source))


def _read_npz(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {m.filename.lower().removesuffix(".npy"): m for m in archive.infolist()}
            names = _wanted(list(members), path)
            if sum(members[name].file_size for name in names) > MAX_FILE_BYTES:
                raise RvhdError(f"{path}: unpacks to more than {MAX_FILE_BYTES >> 30} GiB")
            return {name: _read_member(archive, members[name], path) for name in names}
    except OSError as error:
        raise RvhdError(
            f"{path}: cannot read: {error.strerror or error}; give `digits` or an .npz file"
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise RvhdError(f"{path}: not an .npz file, or a damaged one: {error}") from error


def _wanted(found: list[str], path: Path) -> tuple[str, ...]:
    has_test_part = "x_test" in found or "y_test" in found
    for names in (_SPLITS,) if has_test_part else (_SPLITS[:2], ("x", "y")):
        if set(names) <= set(found):
            return names
    raise RvhdError(
        f"{path}: needs the arrays {', '.join(_SPLITS)}, or x and y; "
        f"it holds {', '.join(map(repr, found[:12])) or 'none'}"
    )


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> Array:
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        reason = str(error)
        if "allow_pickle" in reason:
            reason = "it holds Python objects; save it with .astype(float) or .astype(str)"
        raise RvhdError(f"{path}: cannot read {member.filename!r}: {reason}") from error


def _samples(x: ArrayLike, y: ArrayLike, name: str, suffix: str) -> tuple[Array, Array]:
    samples = _features(x, f"{name}: x{suffix}")
    labels = _labels(y, f"{name}: y{suffix}")
    if len(samples) != len(labels):
        raise RvhdError(
            f"{name}: x{suffix} has {len(samples):,} rows and y{suffix} has {len(labels):,}"
        )
    return samples, labels


def _features(values: ArrayLike, place: str) -> Array:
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
    if not -MAX_MAGNITUDE <= float(x.min()) <= float(x.max()) <= MAX_MAGNITUDE:
        row, column = divmod(int(np.argmin(abs(x) <= np.float64(MAX_MAGNITUDE))), x.shape[1])
        raise RvhdError(
            f"{place}[{row}, {column}] is {x[row, column]}; fill in or drop missing and "
            "infinite values"
        )
    return x


def _labels(values: ArrayLike, place: str) -> Array:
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
