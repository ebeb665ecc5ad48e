"""A table of text cells. Each row is one string, which takes little more memory than the file did,
and which NumPy parses at C speed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import Mark, name_key

#: ASCII's unit separator stands between the cells of a row.
GAP = "\x1f"
#: A sample has about so many cells, within these limits of rows, so that wide tables stay quick.
_SAMPLE_CELLS = 30_000
_LEAST_SAMPLE_ROWS = 12
_MOST_SAMPLE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    rows: list[str]
    #: Where each row starts in the file.
    lines: list[int]
    width: int = 0
    header: list[str] | None = None
    separator: str = ","
    decimal: Mark | None = None
    #: The values that the file declares for each of its nominal columns.
    nominal: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return self.header or [""] * self.width

    @property
    def sample_size(self) -> int:
        """How many rows show what the columns hold."""
        return max(_LEAST_SAMPLE_ROWS, min(_MOST_SAMPLE_ROWS, _SAMPLE_CELLS // self.width))

    @cached_property
    def sample(self) -> list[tuple[str, ...]]:
        """For each column, its cells in rows from all over the table."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(self.rows))[: self.sample_size])
        return list(zip(*(self.rows[index].split(GAP) for index in chosen), strict=True))

    def column(self, position: int) -> list[str]:
        if position < self.width // 2:
            return [row.split(GAP, position + 1)[position] for row in self.rows]
        after = self.width - position
        return [row.rsplit(GAP, after)[-after] for row in self.rows]

    def only(self, kept: Sequence[int]) -> Self:
        return replace(self, rows=[self.rows[i] for i in kept], lines=[self.lines[i] for i in kept])

    def title(self, position: int) -> str:
        return f"column {quoted(self.names[position]) if self.names[position] else position + 1}"

    def place(self, row: int, position: int) -> str:
        return f"{self.name}:{self.lines[row]}: {self.title(position)}"

    def error(self, row: int, position: int, problem: str) -> RvhdError:
        cell = self.rows[row].split(GAP)[position]
        return RvhdError(f"{self.place(row, position)}: {quoted(cell.strip())} {problem}")

    def find(self, wanted: str | int) -> int:
        """A column by its name, or by its position from 1; -1 is the last."""
        text, names = str(wanted), self.header or []
        found = [i for i, name in enumerate(names) if name == text]
        found = found or [i for i, name in enumerate(names) if name_key(name) == name_key(text)]
        if found and isinstance(wanted, str):
            if len(found) > 1:
                raise RvhdError(f"{self.name}: several columns are named {text!r}; give a position")
            return found[0]
        text = {"first": "1", "last": "-1"}.get(text, text)
        if re.fullmatch(r"-?\d{1,9}", text) and 0 < abs(int(text)) <= self.width:
            return int(text) - 1 if int(text) > 0 else self.width + int(text)
        other = f"or one of {listed(names)}" if names else "since it has no header"
        raise RvhdError(
            f"{self.name}: has no column {text!r}; give a position from 1 to {self.width}, {other}"
        )


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + more


def and_more(count: int, noun: str) -> str:
    if count < 2:
        return ""
    nouns = noun if count == 2 else f"{noun}s"
    return f" (and {count - 1:,} more {nouns})"
