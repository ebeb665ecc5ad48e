"""The columns that a model was trained on, and how to find and read them in any table.

Where both tables have a header, columns are found by name, in any order. Otherwise they are found
by position, with or without the label's.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers, check_size
from rvhd.learn.data.tables.table import GAP, Table, and_more, listed, quoted

Role = Literal[
    "number", "category", "text", "label", "identifier", "time", "subject", "recording", "ignored"
]
FEATURE_ROLES: tuple[Role, ...] = ("number", "category", "text")
#: The columns that tell rows apart, which predictions repeat.
IDENTIFYING_ROLES: tuple[Role, ...] = ("identifier", "time", "subject", "recording")
MAX_LABEL_LENGTH = 250
MEDIAN_NOTE = "the training median stands in"


class Column(NamedTuple):
    #: Empty in a table without a header.
    name: str
    role: Role
    unit: str = ""
    #: Each is a feature that is 1 or 0.
    categories: tuple[str, ...] = ()

    @property
    def features(self) -> int:
        return 1 if self.role in ("number", "text") else len(self.categories)


class Window(NamedTuple):
    """How a log is cut: a window of `length` rows starts every `step` rows."""

    length: int
    step: int
    #: The longest step of the clock within a window. None: as the log's own steps suggest.
    max_gap: float | None = None


@dataclass(frozen=True)
class Schema:
    """Every column of the training table, in order."""

    columns: tuple[Column, ...]
    #: How training spelled the labels.
    classes: tuple[str, ...] = field(default=(), compare=False)
    #: None if each row is a sample.
    window: Window | None = None

    @classmethod
    def plain(cls, features: int) -> Schema:
        """Nameless numbers, then the label."""
        return cls((Column("", "number"),) * features + (Column("", "label"),))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> int:
        return sum(column.features for column in self.columns)

    def having(self, *roles: Role) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.role in roles]

    def locate(self, table: Table, label: str | int | None = None) -> dict[int, int]:
        """The table's position of each column that it has. It must have all that give features."""
        [own_label] = self.having("label")
        chosen = {} if label is None else {own_label: table.find(label)}
        if table.header and any(self.names):
            return self._by_name(table, table.header) | chosen
        layouts = [self.having(*FEATURE_ROLES, *IDENTIFYING_ROLES, "ignored")]
        layouts.append(self.having(*FEATURE_ROLES))
        if not chosen:
            layouts += [sorted([*layout, own_label]) for layout in layouts]
        free = [position for position in range(table.width) if position not in chosen.values()]
        fitting = [dict(zip(c, free, strict=True)) for c in layouts if len(c) == len(free)]
        if not fitting:
            had = f"training had {len(self.columns) - 1:,} besides the label"
            raise RvhdError(f"{table.name}: has {table.width:,} columns, but {had}")
        is_text = [cells.number_share([cell]) == 0 for cell in table.rows[0].split(GAP)]
        numeric = self.having("number")
        return min(fitting, key=lambda places: sum(is_text[places[i]] for i in numeric)) | chosen

    def _by_name(self, table: Table, header: list[str]) -> dict[int, int]:
        positions = defaultdict(list)
        for position, name in enumerate(header):
            positions[cells.name_key(name)].append(position)
        found, lacking = {}, []
        for index, column in enumerate(self.columns):
            namesakes = positions[cells.name_key(column.name)]
            if namesakes:
                # Of x and X, or of two columns with one name, each takes its own.
                found[index] = min(namesakes, key=lambda position: header[position] != column.name)
                namesakes.remove(found[index])
            elif column.features:
                lacking.append(column.name)
        if lacking:
            which = f"{'columns' if lacking[1:] else 'column'} {listed(lacking)}"
            raise RvhdError(f"{table.name}: lacks the training {which}; it has {listed(header)}")
        return found

    def read(
        self, table: Table, places: dict[int, int], notes: list[str], numbers: Numbers | None = None
    ) -> NDArray[np.float64]:
        """The features, with NaN for missing numbers. `numbers` may have been parsed already."""
        check_size(table, self.features)
        numeric = self.having("number")
        positions = [places[index] for index in numeric]
        units = {places[index]: self.columns[index].unit for index in numeric}
        values = (numbers or Numbers(table, positions, units)).checked(positions)
        if (gaps := np.isnan(values)).any():
            row, index = divmod(int(gaps.argmax()), len(positions))
            place = table.place(row, positions[index])
            notes.append(f"{place} has no value{and_more(int(gaps.sum()), 'cell')}; {MEDIAN_NOTE}")
        if len(numeric) == self.features:
            return values
        x = np.zeros((len(table.rows), self.features))
        starts = np.cumsum([0, *(column.features for column in self.columns)])
        x[:, starts[numeric]] = values
        for index in self.having("category"):
            texts, categories = table.column(places[index]), self.columns[index].categories
            found = np.array(cells.match(texts, categories))
            x[np.flatnonzero(found >= 0), starts[index] + found[found >= 0]] = 1
            indices = dict(zip(texts, found.tolist(), strict=True))
            taken_as = {text: categories[i] for text, i in indices.items() if i >= 0}
            notes += _merges(table, places[index], texts, taken_as)
            if len(new := np.flatnonzero(found < 0)):
                notes.append(
                    f"{table.place(new[0], places[index])} has {quoted(texts[new[0]].strip())}"
                    f"{and_more(len(new), 'cell')}, which is none of the model's categories"
                )
        return x


def _merges(table: Table, position: int, texts: list[str], usual: Mapping[str, str]) -> list[str]:
    """A note for each spelling that is taken as another."""
    merged = {text for text in usual if cells.tidy(text) != usual[text]}
    rows = defaultdict(list)
    for row, text in enumerate(texts if merged else ()):
        if text in merged:
            rows[cells.tidy(text), usual[text]].append(row)
    return [
        f"{table.place(where[0], position)}: {quoted(text)}{and_more(len(where), 'cell')} "
        f"is taken as {quoted(other)}"
        for (text, other), where in rows.items()
    ]


def read_labels(
    table: Table, position: int, known: Sequence[str], notes: list[str]
) -> tuple[list[int], NDArray[Any]]:
    """The rows that have a label, and those labels: whole numbers if they all are, else text."""
    texts = table.column(position)
    spelling = cells.spellings(texts, known or table.nominal.get(position, ()))
    absent = cells.absent_labels(spelling.values()) - {*known, *table.nominal.get(position, ())}
    usual = {text: label for text, label in spelling.items() if label not in absent}
    kept = [row for row, text in enumerate(texts) if text in usual]
    if len(kept) < len(texts):
        line = next(table.lines[row] for row, text in enumerate(texts) if text not in usual)
        more = and_more(len(texts) - len(kept), "row")
        notes.append(f"{table.name}:{line}: has no label{more}, and counts for nothing")
    if len(longest := max(usual, key=lambda text: len(usual[text]), default="")) > MAX_LABEL_LENGTH:
        problem = f"is longer than a label's {MAX_LABEL_LENGTH} characters"
        raise table.error(texts.index(longest), position, problem)
    keys = {label: cells.value_key(label) for label in sorted({*usual.values(), *known})}
    namesakes = Counter(keys.values())
    alike = [label for label in keys if namesakes[keys[label]] > 1]
    if not {*alike} <= {*known}:
        notes.append(f"{table.name}: spelled alike, but separate classes: {listed(alike)}")
    if not alike and all(re.fullmatch(r"-?\d{1,18}", key) for key in keys.values()):
        # Writing every 1 as 1.0 merges nothing.
        if len({*map(cells.tidy, usual)}) > len({*usual.values()}):
            notes += _merges(table, position, texts, usual)
        return kept, np.array([int(keys[usual[texts[row]]]) for row in kept], np.int64)
    notes += _merges(table, position, texts, usual)
    return kept, np.array([usual[texts[row]] for row in kept])
