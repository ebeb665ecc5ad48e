"""The columns that a model was trained on, and how to find and read them in any table.

Where both tables have a header, columns are found by name, in any order. Otherwise they are found
by position, with or without the label's.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables import cells
from rvhd.learn.data.tables.numbers import Numbers, check_size
from rvhd.learn.data.tables.reader import Table, listed, quoted

Role = Literal["number", "category", "label", "identifier", "ignored"]
MAX_LABEL_LENGTH = 250


class Column(NamedTuple):
    #: Empty in a table without a header.
    name: str
    role: Role
    unit: str = ""
    #: Each is a feature that is 1 or 0.
    categories: tuple[str, ...] = ()

    @property
    def features(self) -> int:
        return 1 if self.role == "number" else len(self.categories)


@dataclass(frozen=True)
class Schema:
    """Every column of the training table, in order."""

    columns: tuple[Column, ...]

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
        used = self.having("number", "category")
        others = [index for index in range(len(self.columns)) if index != own_label]
        positions = [position for position in range(table.width) if position not in chosen.values()]
        layouts = [others, used]
        if not chosen:
            layouts += [[*range(len(self.columns))], self.having("number", "category", "label")]
            layouts.sort(key=len, reverse=True)
        fitting = [
            dict(zip(c, positions, strict=True)) for c in layouts if len(c) == len(positions)
        ]
        if fitting:
            return min(fitting, key=lambda places: self._misfits(table, places)) | chosen
        raise RvhdError(
            f"{table.name}: has {table.width:,} columns, but training had {len(others):,} "
            "besides the label"
        )

    def _misfits(self, table: Table, places: dict[int, int]) -> int:
        """How many columns of numbers would start with text."""
        firsts = table.rows[0].split("\t")
        numeric = (firsts[places[index]] for index in self.having("number"))
        return sum(not cells.is_number(cell) and not cells.is_missing(cell) for cell in numeric)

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
            raise RvhdError(
                f"{table.name}: lacks the training column{'s' * (len(lacking) > 1)} "
                f"{listed(lacking)}; it has {listed(header)}"
            )
        return found

    def read(
        self, table: Table, places: dict[int, int], notes: list[str], numbers: Numbers | None = None
    ) -> NDArray[np.float64]:
        """The features, with NaN for missing numbers. `numbers` may have been parsed already."""
        check_size(table, self.features)
        numeric = self.having("number")
        positions = [places[index] for index in numeric]
        units = [self.columns[index].unit for index in numeric]
        values = (numbers or Numbers(table, positions)).checked(positions, units)
        gaps = np.isnan(values)
        if gaps.any():
            row, index = divmod(int(gaps.argmax()), len(positions))
            notes.append(
                f"{table.name}:{table.lines[row]}: {table.title(positions[index])} has no value"
                f"{and_more(int(gaps.sum()), 'cell')}; the training median stands in"
            )
        if len(numeric) == self.features:
            return values
        x = np.zeros((len(table.rows), self.features))
        starts = np.cumsum([0, *(column.features for column in self.columns)])
        x[:, starts[numeric]] = values
        for index in self.having("category"):
            texts = table.column(places[index])
            found = np.array(cells.match(texts, self.columns[index].categories))
            x[np.flatnonzero(found >= 0), starts[index] + found[found >= 0]] = 1
            if len(new := np.flatnonzero(found < 0)):
                notes.append(
                    f"{table.name}:{table.lines[new[0]]}: {table.title(places[index])} has "
                    f"{quoted(texts[new[0]].strip())}{and_more(len(new), 'cell')}, "
                    "which is none of the model's categories"
                )
        return x


def and_more(count: int, noun: str) -> str:
    return f" (and {count - 1:,} more {noun}{'s' * (count > 2)})" if count > 1 else ""


def read_labels(table: Table, position: int, notes: list[str]) -> tuple[list[int], NDArray[Any]]:
    """The rows that have a label, and those labels: whole numbers if they all are, else text."""
    texts = table.column(position)
    spelling = cells.spellings(texts)
    absent = cells.absent_labels(spelling.values())
    kept = [row for row, text in enumerate(texts) if spelling[text] not in absent]
    if len(kept) < len(texts):
        row = next(row for row, text in enumerate(texts) if spelling[text] in absent)
        notes.append(
            f"{table.name}:{table.lines[row]}: has no label"
            f"{and_more(len(texts) - len(kept), 'row')}, and counts for nothing"
        )
    keys = {text: cells.value_key(text) for text in set(spelling.values()) - absent}
    if all(key.removeprefix("-").isdecimal() and len(key) < 19 for key in keys.values()):
        return kept, np.array([int(keys[spelling[texts[row]]]) for row in kept], np.int64)
    respelled = [text for text, usual in spelling.items() if cells.tidy(text) != usual]
    for text in respelled[:3]:
        notes.append(
            f"{table.name}:{table.lines[texts.index(text)]}: the label {quoted(text.strip())} "
            f"is taken as {quoted(spelling[text])}"
        )
    if len(longest := max(keys, key=len)) > MAX_LABEL_LENGTH:
        row = next(row for row in kept if spelling[texts[row]] == longest)
        raise table.error(row, position, f"is longer than a label's {MAX_LABEL_LENGTH} characters")
    return kept, np.array([spelling[texts[row]] for row in kept])
