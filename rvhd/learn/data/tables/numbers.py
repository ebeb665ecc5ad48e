"""A table's columns as floating point. NumPy parses blocks of plainly written rows. A block with
anything else in it, such as a thousands separator or a unit, is read a cell at a time."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.cells import SWAP_MARKS, Mark, number
from rvhd.learn.data.tables.table import GAP, Table

#: Beyond this, the difference of two values may overflow.
MAX_MAGNITUDE = 1e300
MAX_VALUES = 1 << 29
_BLOCK_CELLS = 1 << 15
_MISSING = re.compile(rf"{GAP}(NA|\?|)(?![^{GAP}])")
_NOT_A_NUMBER = "is not a number; correct it, or see --decimal, --ignore and --categorical"
_AMBIGUOUS = "may have a decimal mark or a thousands separator; give --decimal . or --decimal ,"


class Numbers:
    """`values` has a column for each position, and NaN where a cell is missing or is text."""

    def __init__(self, table: Table, positions: Sequence[int], units: Mapping[int, str]) -> None:
        check_size(table, len(positions))
        self._table = table
        self.index = {position: index for index, position in enumerate(positions)}
        self.values = np.empty((len(table.rows), len(positions)))
        #: Each column's unit: as given, or else the first that it shows.
        self.units = dict(units)
        #: For each column, the first row that cannot be read, and why.
        self.problems = dict[int, tuple[int, str]]()
        step = max(1, _BLOCK_CELLS // table.width)
        for mark, group in _by_mark(table, positions).items():
            where = slice(None) if len(group) == len(positions) else [self.index[p] for p in group]
            for start in range(0, len(table.rows), step):
                block = table.rows[start : start + step]
                values = _plain_numbers(block, group, mark)
                if values is None:
                    rows = enumerate((row.split(GAP) for row in block), start)
                    values = np.array(
                        [[self._parse(c[p], i, p, mark) for p in group] for i, c in rows]
                    )
                self.values[start : start + step, where] = values

    def checked(self, positions: Sequence[int]) -> NDArray[np.float64]:
        """Those columns, or an error at a cell that is not a number in its column's unit."""
        for position in filter(self.problems.__contains__, positions):
            row, problem = self.problems[position]
            raise self._table.error(row, position, problem)
        indices = [self.index[position] for position in positions]
        values = self.values if indices == [*range(len(self.index))] else self.values[:, indices]
        lowest = np.fmin.reduce(values, axis=None, initial=0)
        highest = np.fmax.reduce(values, axis=None, initial=0)
        if max(-lowest, highest) > MAX_MAGNITUDE:
            row, index = divmod(int(np.argmax(abs(values) > MAX_MAGNITUDE)), len(indices))
            advice = "is infinite or too large; correct it, or leave the cell empty"
            raise self._table.error(row, positions[index], advice)
        return values

    def _parse(self, cell: str, row: int, position: int, mark: Mark | None) -> float:
        parsed = number(cell, mark or ".")
        if mark is None:
            other = number(cell, ",")
            # Those who write 1.234 for a thousand separate their cells with semicolons or tabs.
            is_doubtful = "," in cell or self._table.separator in ";\t"
            if is_doubtful and parsed and other and abs(parsed.value - other.value) > 0:
                self.problems.setdefault(position, (row, _AMBIGUOUS))
            parsed = parsed or other
        if parsed is None:
            self.problems.setdefault(position, (row, _NOT_A_NUMBER))
        elif parsed.unit and (unit := self.units.setdefault(position, parsed.unit)) != parsed.unit:
            usual = f"in {unit!r}" if unit else "without a unit"
            self.problems.setdefault(position, (row, f"is not {usual}, as other values are"))
        return parsed.value if parsed else math.nan


def _plain_numbers(
    rows: list[str], positions: list[int], mark: Mark | None
) -> NDArray[np.float64] | None:
    """None unless every cell is a bare number or the usual sign of a missing one."""
    if mark is None and re.search(r"\.\d{3}", "".join(row for row in rows if "." in row)):
        return None
    if mark == ",":
        rows = [row.translate(SWAP_MARKS) for row in rows]
    for _ in range(2):
        with suppress(ValueError):
            return np.loadtxt(rows, comments=None, delimiter=GAP, usecols=positions, ndmin=2)
        rows = [_MISSING.sub(f"{GAP}nan", GAP + row)[1:] for row in rows]
    return None


def check_size(table: Table, features: int) -> None:
    if len(table.rows) * features > MAX_VALUES:
        raise RvhdError(
            f"{table.name}: {len(table.rows):,} rows of {features:,} features are more than the "
            f"limit of {MAX_VALUES:,} values"
        )


def _by_mark(table: Table, positions: Sequence[int]) -> dict[Mark | None, list[int]]:
    """The columns with each decimal mark: as their own cells show, or else as the others' do."""
    shown = {p: table.decimal or _shown_mark(table.sample[p]) for p in positions}
    counts = Counter(filter(None, shown.values()))
    usual = max(counts, key=counts.__getitem__, default=None)
    groups = defaultdict(list)
    for position, own in shown.items():
        mark = own or usual
        # Three decimals in every cell are not thousands.
        if not mark and table.separator != ";" and all("." in c for c in table.sample[position]):
            mark = "."
        groups[mark].append(position)
    return groups


def _shown_mark(cells: Sequence[str]) -> Mark | None:
    marked = (cell for cell in cells if "." in cell or "," in cell)
    lead = sum((number(cell) is not None) - (number(cell, ",") is not None) for cell in marked)
    if lead == 0:
        return None
    return "." if lead > 0 else ","
