"""Loads samples from wherever they are: a table, a NumPy file, or a public data set's name."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import clocks, public
from rvhd.learn.data.archives import read_npy, read_npz
from rvhd.learn.data.dataset import TEST_SHARE, Array, Dataset, as_features, as_labels
from rvhd.learn.data.formats import WORKBOOK_SUFFIXES, Dialect, read_rows
from rvhd.learn.data.tables.cells import tidy
from rvhd.learn.data.tables.layout import find_table
from rvhd.learn.data.tables.roles import Choices, choose_label, choose_schema
from rvhd.learn.data.tables.schema import Schema, read_labels
from rvhd.learn.data.tables.table import Table, and_more, quoted

_SPLITS = ("x_train", "y_train", "x_test", "y_test")
_PAIRS = (_SPLITS[2:], _SPLITS[:2], ("x", "y"), ("data", "target"), ("arr_0", "arr_1"))
#: Clocks stand among the first columns, and searching all of an image would be slow.
_CLOCK_COLUMNS = 16
_OTHER_FORMATS = ".xls .xlsb .ods .numbers .parquet .feather .json .jsonl .mat .pkl .h5"


@dataclass(frozen=True)
class DataOptions(Dialect, Choices):
    """How to read a table, what its columns are for, and what to test on."""

    #: A file to test on. Without one, the source's own test part, or else a share of each class.
    test: str | Path | None = None
    test_sheet: str | None = None
    test_share: float | None = None
    split_seed: int | None = None


class Samples(NamedTuple):
    """Rows to predict. Missing numbers are NaN."""

    x: Array
    #: The labels of the rows in `labelled`, if the source has labels.
    y: Array | None
    labelled: list[int]
    #: The cells of the columns that tell rows apart, by name.
    identifiers: dict[str, list[str]]
    notes: list[str]


def load_dataset(
    source: str | Path, options: DataOptions | None = None, schema: Schema | None = None
) -> Dataset:
    """A table, an .npz file, or a public data set's name. `schema` is a saved model's."""
    options, name, notes = options or DataOptions(), str(source), list[str]()
    own_test: tuple[Array, Array] | None = None
    if _is_table(source):
        table = _table(source, options, schema.names if schema else [], notes)
        x, y, schema = _training_table(table, options, schema, notes)
    else:
        _refuse_table_options(name, options)
        x, y, own_test = _training_arrays(source, options.numeric, notes)

    wants_split = options.test_share is not None or options.split_seed is not None
    if wants_split and (options.test or own_test):
        whose = "--test gives" if options.test else "it has"
        raise RvhdError(f"{name}: {whose} the test samples; leave out the options for a split")
    if options.test:
        features = as_features(x, f"{name}: x").shape[1]
        for_test = replace(options, sheet=options.test_sheet)
        new = load_samples(options.test, schema or Schema.plain(features), for_test)
        if new.y is None:
            raise RvhdError(
                f"{options.test}: has no labels to test against; train with --save, and give "
                "this file to rvhd predict"
            )
        own_test, notes = (new.x[new.labelled], new.y), notes + new.notes
    if own_test:
        data = Dataset.from_arrays(x, y, *own_test, name)
    else:
        share = TEST_SHARE if options.test_share is None else options.test_share
        data = Dataset.split(x, y, name, options.split_seed or 0, share)
    if not _is_table(source):  # a table's own notes name the lines of its missing values
        notes += data.notes
    return replace(data, schema=schema, notes=tuple(notes))


def load_samples(source: str | Path, schema: Schema, options: DataOptions | None = None) -> Samples:
    """Rows with a model's columns, labelled or not. Of a source with two parts, the test part."""
    options, notes = options or DataOptions(), list[str]()
    if not _is_table(source):
        x, y = _test_arrays(source)
        x = as_features(x, f"{source}: x")
        y = None if y is None else as_labels(y, f"{source}: y")
        if x.shape[1] != schema.features:
            raise RvhdError(
                f"{source}: has {x.shape[1]:,} features, but training had {schema.features:,}"
            )
        if y is not None and len(y) != len(x):
            raise RvhdError(f"{source}: has {len(x):,} samples and {len(y):,} labels")
        return Samples(x, y, [] if y is None else [*range(len(x))], {}, notes)

    table = _table(source, options, schema.names, notes)
    # With a test file, --label speaks of the training table, and the schema carries that over.
    places = schema.locate(table, None if options.test else options.label)
    x = schema.read(table, places, notes)
    identifiers = {
        schema.columns[index].name or f"column {index + 1}": [*map(tidy, table.column(position))]
        for index in schema.having("identifier")
        if (position := places.get(index)) is not None
    }
    position = places.get(schema.having("label")[0])
    if position is None:
        return Samples(x, None, [], identifiers, notes)
    labelled, labels = read_labels(table, position, schema.classes, notes)
    return Samples(x, labels if labelled else None, labelled, identifiers, notes)


def _table(source: str | Path, dialect: Dialect, known_names: list[str], notes: list[str]) -> Table:
    return find_table(read_rows(str(source), dialect), dialect.header, known_names, notes)


def _training_table(
    table: Table, choices: Choices, schema: Schema | None, notes: list[str]
) -> tuple[Array, Array, Schema]:
    if schema:
        if choices.ignore or choices.categorical or choices.numeric:
            raise RvhdError("the saved model has its columns; leave out the options that set them")
        places = schema.locate(table, choices.label)
        label = places.get(schema.having("label")[0])
        if label is None:
            raise RvhdError(f"{table.name}: has no labels to learn from; name them with --label")
    else:
        places, label = dict(enumerate(range(table.width))), choose_label(table, choices)
    notes.append(f"labels from {table.title(label)}")
    kept, y = read_labels(table, label, schema.classes if schema else (), notes)
    if not kept:
        raise RvhdError(f"{table.name}: {table.title(label)} has no labels; give --label")
    classes, firsts, counts = np.unique(y, return_index=True, return_counts=True)
    if len(lone := np.flatnonzero(counts == 1)) and len(y) > 5 * len(classes):
        notes.append(
            f"{table.name}:{table.lines[kept[firsts[lone[0]]]]}: no other row has the label "
            f"{quoted(str(classes[lone[0]]))}{and_more(len(lone), 'such label')}"
        )
    table, numbers = table.only(kept) if len(kept) < len(table.rows) else table, None
    if not schema:
        schema, numbers = choose_schema(table, label, y, choices, notes)
    return schema.read(table, places, notes, numbers), y, schema


def _public_name(source: str | Path) -> str | None:
    """A file of that name comes first."""
    is_name = isinstance(source, str) and not _is_file(source)
    return public.public_name(str(source)) if is_name else None


def _is_file(source: str | Path) -> bool:
    try:
        return Path(source).is_file()
    except OSError:
        return False


def _is_table(source: str | Path) -> bool:
    suffix = Path(source).suffix.lower()
    if _public_name(source) or suffix in (".npz", ".npy"):
        return False
    if suffix and suffix in _OTHER_FORMATS.split():
        raise RvhdError(
            f"{source}: rvhd reads CSV, TSV, ARFF, .xlsx and .npz; save it as one of them"
        )
    if str(source).isidentifier() and len(str(source)) < 100 and not Path(source).exists():
        raise RvhdError(
            f"{source}: is neither a file nor one of {', '.join(public.NAMES)} and openml:ID"
        )
    return suffix in WORKBOOK_SUFFIXES or not (_is_file(source) and zipfile.is_zipfile(source))


def _refuse_table_options(name: str, options: DataOptions) -> None:
    if options.label is not None or options.ignore or options.categorical:
        raise RvhdError(f"{name}: is not a table, so it has no columns to choose from")


def _training_arrays(
    source: str | Path, numeric: Sequence[str | int], notes: list[str]
) -> tuple[Array, Array, tuple[Array, Array] | None]:
    if name := _public_name(source):
        x, y, cut, remarks = public.fetch(name)
        notes += remarks
        return (x, y, None) if cut is None else (x[:cut], y[:cut], (x[cut:], y[cut:]))
    if Path(source).suffix.lower() == ".npy":
        raise RvhdError(f"{source}: has no labels; save both with np.savez(file, x=x, y=y)")

    def choose(found: Collection[str]) -> tuple[str, ...]:
        has_test_part = "x_test" in found or "y_test" in found
        layouts = (_SPLITS,) if has_test_part else _PAIRS[1 : None if len(found) == 2 else -1]
        return _first_held(layouts, found, f"{source}: needs the arrays {', '.join(_SPLITS)}")

    x, y, *test = read_npz(source, choose).values()
    if x.ndim == 2 and x.size and x.dtype.kind in "iuf" and y.shape == x.shape[:1]:
        kept = ",".join(map(str, numeric)).split(",")
        _blank_clocks(x, y, kept, notes)
    return x, y, (test[0], test[1]) if test else None


def _blank_clocks(x: Array, y: Array, kept: list[str], notes: list[str]) -> None:
    """A model ignores a column that was constant in training, yet takes rows of the same width."""
    found = [
        index
        for index, values in enumerate(x.T[:_CLOCK_COLUMNS])
        if str(index + 1) not in kept
        and clocks.kind("", values.astype(float), y, index == 0) in ("clock", "counter")
    ]
    if 0 < len(found) < x.shape[1]:
        x[:, found] = 0
        titles = ", ".join(f"column {index + 1}" for index in found)
        notes.append(f"{clocks.NOTE}: {titles}")


def _test_arrays(source: str | Path) -> tuple[Array, Array | None]:
    if _public_name(source):
        data = load_dataset(source)
        known = data.y_test >= 0
        return data.x_test[known], data.classes[data.y_test[known]]
    if Path(source).suffix.lower() == ".npy":
        return read_npy(source), None

    def choose(found: Collection[str]) -> tuple[str, ...]:
        layouts = [layout for pair in _PAIRS for layout in (pair, pair[:1])]
        return _first_held(layouts, found, f"{source}: needs the arrays x_test and y_test")

    x, *labels = read_npz(source, choose).values()
    return x, labels[0] if labels else None


def _first_held(
    layouts: Sequence[tuple[str, ...]], found: Collection[str], need: str
) -> tuple[str, ...]:
    for names in layouts:
        if all(name in found for name in names):
            return names
    held = ", ".join(map(repr, list(found)[:12])) or "none"
    raise RvhdError(f"{need}, or x and y; it holds {held}")
