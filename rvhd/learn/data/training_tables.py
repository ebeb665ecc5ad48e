"""Turns a table into samples to learn from: its rows, its texts, or windows of its rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import logs
from rvhd.learn.data.dataset import Array, Inputs
from rvhd.learn.data.log_columns import read_log, subjects_in, with_named_groups
from rvhd.learn.data.spans import as_texts
from rvhd.learn.data.splits import Split
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.roles import Choices, choose_label, choose_schema
from rvhd.learn.data.tables.schema import Schema, Window, read_labels
from rvhd.learn.data.tables.table import Table, and_more, quoted

_LOG_NOTE = "this looks like a log, but each row is a sample; --window-length learns from windows"


class TrainingSamples(NamedTuple):
    x: Inputs
    y: Array
    schema: Schema | None
    #: The test samples and their labels, if the source sets some apart.
    own_test: tuple[Inputs, Array] | None = None
    subjects: Array | None = None
    #: How to split them, where `Dataset.split` could not tell.
    split_by: Split | None = None


class _Rows(NamedTuple):
    """The rows that have a label."""

    x: Inputs
    y: Array
    schema: Schema
    #: The table's position of each of the schema's columns.
    places: dict[int, int]
    kept: list[int]
    notes: list[str]


def training_samples(
    table: Table,
    choices: Choices,
    saved: Schema | None,
    window: Window | None,
    split: Split | None,
    notes: list[str],
) -> TrainingSamples:
    """`saved` has the columns of a model that training goes on from."""
    if saved and choices.roles(table):
        raise RvhdError("the saved model has its columns; leave out the options that set them")
    if not saved and (window or split in ("time", "subject")):
        choices = with_named_groups(table, choices)
    rows = _read(table, choices, saved, window)
    is_log = not window and split is None and _is_log(table, rows, choices)
    if is_log and not saved:
        label = rows.places[rows.schema.having("label")[0]] + 1
        labelled = replace(choices, label=label)
        if (grouped := with_named_groups(table, labelled)).roles(table) != choices.roles(table):
            rows = _read(table, grouped, None, None)
    notes += rows.notes
    x, y, schema = rows[:3]

    if window:
        if schema.having("text"):
            raise RvhdError(f"{table.name}: windows are cut from columns of numbers, not from text")
        log = read_log(table, schema, rows.places, notes).only(rows.kept)
        windows, labels = log.windows(x, y, window, table.name, notes)
        return TrainingSamples(windows, np.asarray(labels), schema)
    if split == "time":
        log = read_log(table, schema, rows.places, notes).only(rows.kept)
        return TrainingSamples(x[log.order], y[log.order], schema, subjects=log.subjects)
    own = [rows.places[index] for index in schema.having("subject") if index in rows.places]
    subjects = subjects_in(table, own[0])[rows.kept] if own else None
    if is_log:
        notes.append(f"{table.name}: {_LOG_NOTE}")
    by_time = is_log and (subjects is None or len(np.unique(subjects)) < 2)
    return TrainingSamples(x, y, schema, subjects=subjects, split_by="time" if by_time else None)


def read_features(
    table: Table,
    schema: Schema,
    places: dict[int, int],
    notes: list[str],
    numbers: Numbers | None = None,
) -> Inputs:
    """A sample for each row."""
    if text := schema.having("text"):
        return as_texts(table.column(places[text[0]]))
    return schema.read(table, places, notes, numbers)


def _read(table: Table, choices: Choices, schema: Schema | None, window: Window | None) -> _Rows:
    if schema:
        places = schema.locate(table, choices.label)
        label = places.get(schema.having("label")[0])
        if label is None:
            raise RvhdError(f"{table.name}: has no labels to learn from; name them with --label")
    else:
        places, label = dict(enumerate(range(table.width))), choose_label(table, choices)
    notes = [f"labels from {table.title(label)}"]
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
        schema, numbers = choose_schema(table, label, y, choices, window is not None, notes)
        schema = replace(schema, window=window)
    x = read_features(table, schema, places, notes, numbers)
    return _Rows(x, y, schema, places, kept, notes)


def _is_log(table: Table, rows: _Rows, choices: Choices) -> bool:
    if rows.schema.having("text"):
        return False
    subject = with_named_groups(table, choices).subject
    keys = [] if subject is None else [subjects_in(table, table.find(subject))[rows.kept]]
    order = logs.gathered(len(rows.y), keys)
    # A sample of the columns says enough, however wide the table is.
    x = rows.x[:, :: -(-rows.x.shape[1] // 16)][order]
    return logs.is_log(x, rows.y[order], has_clock=bool(rows.schema.having("time")))
