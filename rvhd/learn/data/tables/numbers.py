"""A table's columns as floating point.

NumPy parses blocks of plainly written rows. A block with anything else in it, such as a
thousands separator or a unit, is read a cell at a time.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import SWAP_MARKS, Mark, number
from rvhd.learn.data.tables.reader import Table

#: Beyond this, the difference of two values may overflow.
MAX_MAGNITUDE = 1e300
MAX_VALUES = 1 << 29
_BLOCK_CELLS = 1 << 15
_MAYBE_THOUSANDS = re.compile(r"\.\d{3}")


@dataclass
class Oddities:
    """What a column holds besides bare numbers. Rows count from the table's first."""

    text_rows: list[int] = field(default_factory=list)
    #: Each unit, with the first row that has it.
    units: dict[str, int] = field(default_factory=dict)
    #: The first row whose value depends on a decimal mark that nothing in the table shows.
    ambiguous_row: int | None = None


class Numbers:
    """`values` has a column for each position, and NaN where a cell is missing or is text."""

    def __init__(self, table: Table, positions: Sequence[int]) -> None:
        check_size(table, len(positions))
        self._table = table
        self._index = {position: index for index, position in enumerate(positions)}
        self.values = np.empty((len(table.rows), len(positions)))
        self.oddities = {position: Oddities() for position in positions}
        marks = _marks(table, positions)
        for mark in set(marks):
            self._read([p for p, own in zip(positions, marks, strict=True) if own == mark], mark)

    def column(self, position: int) -> NDArray[np.float64]:
        return self.values[:, self._index[position]]

    def checked(self, positions: Sequence[int], units: Sequence[str]) -> NDArray[np.float64]:
        """Those columns, or an error at a cell that is not a number in its column's unit."""
        table = self._table
        for position, unit in zip(positions, units, strict=True):
            odd = self.oddities[position]
            if odd.text_rows:
                advice = "correct it, or name the column in --ignore or --categorical"
                raise table.error(odd.text_rows[0], position, f"is not a number; {advice}")
            if odd.ambiguous_row is not None:
                problem = "may have a decimal mark or a thousands separator"
                advice = "give --decimal . or --decimal ,"
                raise table.error(odd.ambiguous_row, position, f"{problem}; {advice}")
            for other, row in odd.units.items():
                if other != unit:
                    usual = f"in {unit!r}" if unit else "without a unit"
                    raise table.error(row, position, f"is not {usual}, as other values are")
        indices = [self._index[position] for position in positions]
        values = self.values if indices == [*range(len(self._index))] else self.values[:, indices]
        too_large = (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)
        if too_large.any():
            row, index = divmod(int(too_large.argmax()), len(indices))
            advice = "is infinite or too large; correct it, or leave the cell empty"
            raise table.error(row, positions[index], advice)
        return values

    def _read(self, positions: list[int], mark: Mark | None) -> None:
        rows, indices = self._table.rows, [self._index[position] for position in positions]
        is_all = len(indices) == len(self._index)
        step = max(1, _BLOCK_CELLS // self._table.width)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            values = _plain_numbers(block, positions, mark)
            if values is None:
                cells = list(zip(*(row.split("\t") for row in block), strict=True))
                values = np.array([self._parse(cells[p], start, p, mark) for p in positions]).T
            self.values[start : start + step, slice(None) if is_all else indices] = values

    def _parse(
        self, cells: Sequence[str], start: int, position: int, mark: Mark | None
    ) -> list[float]:
        odd, values = self.oddities[position], []
        for row, cell in enumerate(cells, start):
            parsed = number(cell, mark or ".")
            if mark is None:
                if _is_ambiguous(cell) and odd.ambiguous_row is None and self._is_doubtful(cell):
                    odd.ambiguous_row = row
                parsed = parsed or number(cell, ",")
            if parsed is None:
                odd.text_rows.append(row)
            elif parsed.unit:
                odd.units.setdefault(parsed.unit, row)
            values.append(parsed.value if parsed else math.nan)
        return values

    def _is_doubtful(self, cell: str) -> bool:
        """Those who write 1.234 for a thousand separate their cells with semicolons or tabs."""
        return "," in cell or self._table.separator in ";\t"


def _plain_numbers(
    rows: list[str], positions: list[int], mark: Mark | None
) -> NDArray[np.float64] | None:
    """None unless every cell is a bare number or the usual sign of a missing one."""
    text = "\t" + "\t\n\t".join(rows) + "\t"
    if mark is None and _MAYBE_THOUSANDS.search(text):
        return None
    text = text.translate(SWAP_MARKS) if mark == "," else text
    columns = [position + 1 for position in positions]
    for gaps in ((), ("", "NA", "?")):
        for gap in gaps * 2:  # twice, since neighbours share a tab
            text = text.replace(f"\t{gap}\t", "\tnan\t")
        with suppress(ValueError):
            lines = text.split("\n")
            return np.loadtxt(lines, comments=None, delimiter="\t", usecols=columns, ndmin=2)
    return None


def check_size(table: Table, features: int) -> None:
    if len(table.rows) * features > MAX_VALUES:
        raise RvhdError(
            f"{table.name}: {len(table.rows):,} rows of {features:,} features are more than the "
            f"limit of {MAX_VALUES:,} values"
        )


def _marks(table: Table, positions: Sequence[int]) -> list[Mark | None]:
    """Each column's decimal mark: as its own cells show, or else as the other columns' do."""
    if table.decimal:
        return [table.decimal] * len(positions)
    own = [_shown_mark(table.sample[position]) for position in positions]
    usual = Counter(filter(None, own)).most_common(1)
    if usual:
        return [mark or usual[0][0] for mark in own]
    # Whole numbers have no use for a mark, and three decimals in every cell are not thousands.
    fixed = [all("." in cell for cell in table.sample[position]) for position in positions]
    return ["." if is_fixed and table.separator != ";" else None for is_fixed in fixed]


def _shown_mark(cells: Iterable[str]) -> Mark | None:
    lead = sum(
        (number(cell) is not None) - (number(cell, ",") is not None)
        for cell in cells
        if "." in cell or "," in cell
    )
    return "." if lead > 0 else "," if lead < 0 else None


def _is_ambiguous(cell: str) -> bool:
    point, comma = number(cell), number(cell, ",")
    return bool(point and comma and abs(point.value - comma.value) > 0)
