"""A library's look-up tables. They are stacked in one array, so that many can be read at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Tables:
    """Functions of input slew and output load: bilinear, and extended beyond their corners."""

    def __init__(self) -> None:
        self._tables: list[tuple[Floats, Floats, Floats]] = []
        self._stacked: list[Floats] = []
        self.add(np.zeros(1), np.zeros(1), np.zeros((1, 1)))

    def add(self, slews: Floats, loads: Floats, values: Floats) -> int:
        if len(slews) == 1:
            slews, values = np.array([0.0, 1.0]), values.repeat(2, 0)
        if len(loads) == 1:
            loads, values = np.array([0.0, 1.0]), values.repeat(2, 1)
        if np.any(np.diff(slews) <= 0) or np.any(np.diff(loads) <= 0):
            raise ValueError("a table's index does not rise")
        if not np.isfinite(values).all():
            raise ValueError("a table holds something that is not a number")
        self._tables.append((slews, loads, values))
        self._stacked = []
        return len(self._tables) - 1

    def combine(self, tables: list[int], how: Callable[..., Floats]) -> int:
        """Their `np.mean` or `np.sum`, as a new table."""
        if len(tables) < 2:
            return tables[0] if tables else 0  # table 0 is all zeros
        slews, loads, _ = max((self._tables[t] for t in tables), key=lambda table: table[2].size)
        values = self.only(tables).at(np.arange(len(tables))[:, None, None], slews[:, None], loads)
        return self.add(slews, loads, how(values, axis=0))

    def unloaded(self, table: int) -> int:
        """A new table that has, at any load, this one's values for no load."""
        slews = self._tables[table][0]
        return self.add(slews, np.zeros(1), self.only([table]).at(0, slews[:, None], 0.0))

    def only(self, tables: list[int]) -> "Tables":
        """Just these tables, numbered from 0. Stacking them all after each `add` is slow."""
        few = Tables()
        few._tables = [self._tables[table] for table in tables]
        return few

    def mean(self, table: int) -> float:
        return float(self._tables[table][2].mean())

    def at(self, table: ArrayLike, slew: ArrayLike, load: ArrayLike) -> Floats:
        slews, loads, values = self._stacked or self._stack()
        table, slew, load = np.broadcast_arrays(table, slew, load)
        (row, down), (column, across) = _locate(slews[table], slew), _locate(loads[table], load)
        upper, lower = (
            values[table, r, column] * (1 - across) + values[table, r, column + 1] * across
            for r in (row, row + 1)
        )
        return np.asarray(upper * (1 - down) + lower * down)

    def _stack(self) -> list[Floats]:
        count, size = len(self._tables), max(max(v.shape) for _, _, v in self._tables)
        slews, loads = np.full((2, count, size), np.inf)
        values = np.zeros((count, size, size))
        for number, (rows, columns, table) in enumerate(self._tables):
            slews[number, : len(rows)], loads[number, : len(columns)] = rows, columns
            values[number, : len(rows), : len(columns)] = table
        self._stacked = [slews, loads, values]
        return self._stacked


def _locate(index: Floats, value: NDArray[Any]) -> tuple[Integers, Floats]:
    """The interval of each index to use, and how far along it the value lies."""
    passed = (index[..., 1:-1] <= value[..., None]) & (index[..., 2:] < np.inf)
    interval = passed.sum(axis=-1)
    low, high = (np.take_along_axis(index, interval[..., None] + i, -1)[..., 0] for i in (0, 1))
    return interval, (value - low) / (high - low)
