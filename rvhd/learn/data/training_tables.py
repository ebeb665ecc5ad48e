"""Turns a table into samples to learn from: its rows, its texts, or windows of its rows."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import logs
from rvhd.learn.data.dataset import Array, Inputs
from rvhd.learn.data.log_columns import (
    read_log,
    subjects_in,
    times_in,
    with_found_groups,
    with_named_groups,
    with_named_subject,
)
from rvhd.learn.data.spans import as_texts
from rvhd.learn.data.splits import Split
from rvhd.learn.data.tables.numbers import Numbers
from rvhd.learn.data.tables.roles import Choices, choose_label, choose_schema
from rvhd.learn.data.tables.schema import Schema, Window, read_labels
from rvhd.learn.data.tables.table import Table, and_more, quoted

_LOG_NOTE = "this looks like a log, but each row is a sample; --window-length learns from windows"
_SAMPLED_COLUMNS = 16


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
    is_log = bool(window) or split == "time" or _is_log(table, rows, choices)
    if not saved:
        rows = _without_groups(table, choices, rows, is_log)
    notes += rows.notes
    x, y, schema = rows.x, rows.y, rows.schema

    if window:
        if schema.having("text"):
            raise RvhdError(f"{table.name}: windows are cut from columns of numbers, not from text")
        windows, labels = _log(table, rows, notes).windows(x, y, window, table.name, notes)
        return TrainingSamples(windows, np.asarray(labels), schema)
    own = [rows.places[index] for index in schema.having("subject") if index in rows.places]
    subjects = subjects_in(table, own[0])[rows.kept] if own else None
    if is_log and split is None:
        notes.append(f"{table.name}: {_LOG_NOTE}")
        if subjects is None or len(np.unique(subjects)) < 2:
            order = logs.in_time(len(y), _clocks(table, rows))
            return TrainingSamples(x[order], y[order], schema, split_by="time")
    if split == "time":
        log = _log(table, rows, notes)
        return TrainingSamples(x[log.order], y[log.order], schema, subjects=log.subjects)
    return TrainingSamples(x, y, schema, subjects=subjects)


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
        places = {position: position for position in range(table.width)}
        label = choose_label(table, choices)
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
    if len(kept) < len(table.rows):
        table = table.only(kept)
    numbers = None
    if not schema:
        schema, numbers = choose_schema(table, label, y, choices, window is not None, notes)
        schema = replace(schema, window=window)
    x = read_features(table, schema, places, notes, numbers)
    return _Rows(x, y, schema, places, kept, notes)


def _without_groups(table: Table, choices: Choices, rows: _Rows, is_log: bool) -> _Rows:
    """The rows read again, if they hold subjects or recordings that were taken for features."""
    labelled = replace(choices, label=rows.schema.having("label")[0] + 1)
    grouped = with_named_groups(table, labelled) if is_log else with_named_subject(table, labelled)
    if is_log and grouped.subject is None:
        # The order of time may be unknown. Only windows need it, and they report that themselves.
        with suppress(RvhdError):
            log = _log(table, rows, [])
            grouped = with_found_groups(table.only(rows.kept), grouped, rows.schema, log, rows.y)
    if grouped.roles(table) == choices.roles(table):
        return rows
    return _read(table, grouped, None, rows.schema.window)


def _log(table: Table, rows: _Rows, notes: list[str]) -> logs.Log:
    return read_log(table, rows.schema, rows.places, notes).only(rows.kept)


def _clocks(table: Table, rows: _Rows) -> list[Array]:
    places = [rows.places[index] for index in rows.schema.having("time") if index in rows.places]
    clocks = []
    for position in places:
        with suppress(RvhdError):  # single rows need no clock, so a slip in one does not matter
            clocks.append(times_in(table, position)[rows.kept])
    return clocks


def _is_log(table: Table, rows: _Rows, choices: Choices) -> bool:
    """As its rows come, or else once they are sorted by its clocks."""
    if rows.schema.having("text"):
        return False
    subject = with_named_groups(table, choices).subject
    keys = [] if subject is None else [subjects_in(table, table.find(subject))[rows.kept]]
    if keys and len(rows.y) < logs.SPELL * len(np.unique(keys[0])):  # a few visits each
        return False
    clocks = _clocks(table, rows)
    orders = [logs.gathered(len(rows.y), keys)]
    if clocks:
        orders.append(np.lexsort((*clocks[::-1], *keys)))
    # A sample of the columns says enough, however wide the table is.
    x = rows.x[:, :: -(-rows.x.shape[1] // _SAMPLED_COLUMNS)]
    return any(
        logs.is_log(x[order], rows.y[order], [clock[order] for clock in clocks]) for order in orders
    )
