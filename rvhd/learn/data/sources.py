"""Loads samples from wherever they are: a table, a NumPy file, or a public data set's name."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import clocks, label_copies, public
from rvhd.learn.data.archives import read_npy, read_npz
from rvhd.learn.data.dataset import (
    TEST_SHARE,
    Array,
    Dataset,
    Inputs,
    as_features,
    as_labels,
)
from rvhd.learn.data.formats import WORKBOOK_SUFFIXES, Dialect, read_list, read_rows
from rvhd.learn.data.log_columns import read_log
from rvhd.learn.data.logs import Log, cut_windows, window_of
from rvhd.learn.data.spans import Spans
from rvhd.learn.data.splits import Split
from rvhd.learn.data.tables.cells import tidy
from rvhd.learn.data.tables.layout import find_table
from rvhd.learn.data.tables.roles import Choices
from rvhd.learn.data.tables.schema import (
    IDENTIFYING_ROLES,
    MEDIAN_NOTE,
    Schema,
    Window,
    read_labels,
)
from rvhd.learn.data.tables.table import Table
from rvhd.learn.data.training_tables import TrainingSamples, read_features, training_samples

_SPLITS = ("x_train", "y_train", "x_test", "y_test")
_TRAINING_PAIRS = (("x_train", "y_train"), ("x", "y"), ("data", "target"))
_NAMELESS_PAIR = ("arr_0", "arr_1")
_PAIRS = (("x_test", "y_test"), *_TRAINING_PAIRS, _NAMELESS_PAIR)
#: Clocks are among the first columns, and searching all of an image would be slow.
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
    #: None: by subject if there are several, or else a log by time and any other table at random.
    split: Split | None = None
    #: Learn from windows of so many rows of a log. They start half that far apart by default.
    window_length: int | None = None
    window_step: int | None = None
    #: The longest step of the clock within a window, in the clock's units or else in seconds.
    max_gap: float | None = None

    def window(self, schema: Schema | None) -> Window | None:
        """`schema` is a saved model's, whose windows may only move closer or further apart."""
        saved = schema.window if schema else None
        if schema and self.window_length not in (None, saved and saved.length):
            takes = f"windows of {saved.length:,} rows" if saved else "no windows"
            raise RvhdError(f"the saved model takes {takes}; leave out --window-length")
        given = self.window_length, self.window_step, self.max_gap
        if saved:
            step = saved.step if self.window_step is None else self.window_step
            max_gap = saved.max_gap if self.max_gap is None else self.max_gap
            return window_of(saved.length, step, max_gap)
        if self.window_length is None and given != (None, None, None):
            raise RvhdError("--window-step and --max-gap need windows, of a --window-length")
        return None if self.window_length is None else window_of(*given)


class Samples(NamedTuple):
    """Rows, windows or texts to predict. Missing numbers are NaN."""

    x: Inputs
    #: The labels of the samples in `labelled`, if the source has labels.
    y: Array | None
    labelled: list[int]
    #: The cells of the columns that tell rows apart, by name. A window has those of its first row.
    identifiers: dict[str, list[str]]
    notes: list[str]
    #: For each window, its first row and its last, from 0.
    covered_rows: Array | None = None


def load_dataset(
    source: str | Path, options: DataOptions | None = None, schema: Schema | None = None
) -> Dataset:
    """A table, an .npz file, or a public data set's name. `schema` is a saved model's."""
    options = options or DataOptions()
    name = str(source)
    notes: list[str] = []
    window = options.window(schema)
    if schema:
        schema = replace(schema, window=window)
    if _is_table(source):
        table = _table(source, options, schema, notes)
        given = training_samples(table, options, schema, window, options.split, notes)
    else:
        _refuse_table_options(name, options)
        given = _training_of_arrays(source, options, schema, window, notes)
    x, y, schema, own_test = given.x, given.y, given.schema, given.own_test

    split = options.test_share, options.split_seed, options.split
    if split != (None, None, None) and (options.test or own_test):
        whose = "--test gives" if options.test else "it has"
        raise RvhdError(f"{name}: {whose} the test samples; leave out the options for a split")
    if options.test:
        features = (x if isinstance(x, Spans) else as_features(x, f"{name}: x")).shape[1]
        for_test = replace(options, sheet=options.test_sheet)
        columns = schema or replace(Schema.plain(features), window=window)
        new = load_samples(options.test, columns, for_test)
        if new.y is None:
            raise RvhdError(
                f"{options.test}: has no labels to test against; train with --save, and give "
                "this file to rvhd predict"
            )
        own_test = new.x[np.array(new.labelled)], new.y
        notes += new.notes
    if own_test:
        data = Dataset.from_arrays(x, y, *own_test, name)
    else:
        share = TEST_SHARE if options.test_share is None else options.test_share
        by = options.split or given.split_by
        data = Dataset.split(x, y, name, options.split_seed, share, by=by, subjects=given.subjects)
    # A table's own notes name the lines of its missing values.
    notes += [note for note in data.notes if not (_is_table(source) and MEDIAN_NOTE in note)]
    return replace(data, schema=schema, notes=tuple(notes))


def load_samples(source: str | Path, schema: Schema, options: DataOptions | None = None) -> Samples:
    """Rows with a model's columns, labelled or not. Of a source with two parts, the test part."""
    options = options or DataOptions()
    notes: list[str] = []
    schema = replace(schema, window=options.window(schema))
    if not _is_table(source):
        rows = _array_samples(source, schema)
        log = Log.of(len(rows.x)) if schema.window else None
    else:
        texts = [schema.names[index] for index in schema.having("text")]
        table = read_list(str(source), options, texts[0]) if texts else None
        table = table or _table(source, options, schema, notes)
        # With a test file, --label speaks of the training table, and the schema carries that over.
        places = schema.locate(table, None if options.test else options.label)
        rows = _table_samples(table, schema, places, notes)
        log = read_log(table, schema, places, notes) if schema.window else None
    return _windows(rows, log, schema.window, str(source)) if log and schema.window else rows


def _array_samples(source: str | Path, schema: Schema) -> Samples:
    if schema.having("text"):
        raise RvhdError(f"{source}: is not a table, so it has no column of text")
    x, y = _test_arrays(source)
    x = as_features(x, f"{source}: x")
    y = None if y is None else as_labels(y, f"{source}: y")
    if x.shape[1] != schema.features:
        raise RvhdError(
            f"{source}: has {x.shape[1]:,} features, but training had {schema.features:,}"
        )
    if y is not None and len(y) != len(x):
        raise RvhdError(f"{source}: has {len(x):,} samples and {len(y):,} labels")
    return Samples(x, y, [] if y is None else [*range(len(x))], {}, [])


def _table_samples(
    table: Table, schema: Schema, places: dict[int, int], notes: list[str]
) -> Samples:
    x = read_features(table, schema, places, notes)
    identifiers = {
        schema.columns[index].name or f"column {index + 1}": [*map(tidy, table.column(position))]
        for index in schema.having(*IDENTIFYING_ROLES)
        if (position := places.get(index)) is not None
    }
    position = places.get(schema.having("label")[0])
    if position is None:
        return Samples(x, None, [], identifiers, notes)
    labelled, labels = read_labels(table, position, schema.classes, notes)
    return Samples(x, labels if labelled else None, labelled, identifiers, notes)


def _windows(rows: Samples, log: Log, window: Window, name: str) -> Samples:
    """Labels have no say in where windows lie. A window has one only if all its rows have it."""
    notes = rows.notes
    x, _ = log.windows(rows.x, None, window, name, notes)
    lasts = x.starts + window.length - 1
    covered_rows = log.order[np.stack([x.starts, lasts], axis=1)]
    firsts = covered_rows[:, 0].tolist()
    identifiers = {title: [cells[i] for i in firsts] for title, cells in rows.identifiers.items()}
    if rows.y is None:
        return Samples(x, None, [], identifiers, notes, covered_rows)
    classes, indices = np.unique(rows.y, return_inverse=True)
    labels = np.full(len(log.order), -1)
    labels[rows.labelled] = indices
    labels = labels[log.order]
    spells = np.r_[0, np.cumsum(labels[1:] != labels[:-1])]
    labelled = np.flatnonzero((spells[x.starts] == spells[lasts]) & (labels[x.starts] >= 0))
    if mixed := len(x) - len(labelled):
        notes.append(
            f"{name}: {mixed:,} of {len(x):,} windows lack one clear label, so are not scored"
        )
    y = classes[labels[x.starts[labelled]]] if len(labelled) else None
    return Samples(x, y, labelled.tolist(), identifiers, notes, covered_rows)


def _table(source: str | Path, dialect: Dialect, schema: Schema | None, notes: list[str]) -> Table:
    known_names = schema.names if schema else []
    return find_table(read_rows(str(source), dialect), dialect.header, known_names, notes)


def _training_of_arrays(
    source: str | Path,
    options: DataOptions,
    schema: Schema | None,
    window: Window | None,
    notes: list[str],
) -> TrainingSamples:
    x, y, own_test = _training_arrays(source, options.numeric, notes)
    if not window:
        return TrainingSamples(x, y, schema, own_test)
    if x.ndim > 2:
        raise RvhdError(f"{source}: a log has a row for each moment, but x has the shape {x.shape}")

    def windows(x: Array, y: Array) -> tuple[Spans, Array]:
        spans, labels = cut_windows(x, y, window.length, window.step)
        return spans, np.asarray(labels)

    return TrainingSamples(*windows(x, y), schema, windows(*own_test) if own_test else None)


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
    single = options.label, options.text, options.subject
    lists = options.ignore, options.categorical, options.recording, options.time
    if single != (None, None, None) or any(lists):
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
        layouts: Sequence[tuple[str, ...]] = _TRAINING_PAIRS
        if has_test_part:
            layouts = [_SPLITS]
        elif len(found) == 2:  # of more nameless arrays, any might be the labels
            layouts = [*_TRAINING_PAIRS, _NAMELESS_PAIR]
        return _first_held(layouts, found, f"{source}: needs the arrays {', '.join(_SPLITS)}")

    x, y, *test = read_npz(source, choose).values()
    if x.ndim == 2 and x.size and x.dtype.kind in "iuf" and y.shape == x.shape[:1]:
        kept = ",".join(map(str, numeric)).split(",")
        _blank(x, _clock_columns(x, y), kept, clocks.NOTE, notes)
        _blank(x, label_copies.find(x, y), kept, label_copies.NOTE, notes)
    return x, y, (test[0], test[1]) if test else None


def _clock_columns(x: Array, y: Array) -> list[int]:
    return [
        index
        for index, values in enumerate(x.T[:_CLOCK_COLUMNS])
        if clocks.kind("", values.astype(float), y, index == 0) in ("clock", "counter")
    ]


def _blank(x: Array, columns: list[int], kept: list[str], reason: str, notes: list[str]) -> None:
    """A model ignores a column that was constant in training, yet takes rows of the same width."""
    found = [index for index in columns if str(index + 1) not in kept]
    if 0 < len(found) < x.shape[1]:
        x[:, found] = 0
        titles = ", ".join(f"column {index + 1}" for index in found)
        notes.append(f"{reason}: {titles}")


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
