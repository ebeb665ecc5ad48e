"""The parts of a pipeline diagram, for the modules that draw it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

#: The names of the stages, by the number that a core has.
STAGES = {
    1: ("EX",),
    2: ("IF", "EX"),
    3: ("IF", "ID", "EX"),
    4: ("IF", "ID", "EX", "WB"),
    5: ("IF", "ID", "EX", "MEM", "WB"),
}


@dataclass(eq=False)
class Row:
    pc: int
    text: str
    #: The cycles in each of IF, ID, EX, MEM and WB that the core has and that it reaches.
    stages: dict[str, range]
    is_flushed: bool = False
    #: Its cycles beyond the first, by cause.
    stalls: dict[str, int] = field(default_factory=dict)
    #: The registers that it gets from the pipeline and not the register file, with their writers.
    forwarded: dict[str, Row] = field(default_factory=dict, repr=False)

    @property
    def cycles(self) -> range:
        spans = list(self.stages.values())
        return range(spans[0].start, spans[-1].stop)

    def state_in(self, cycle: int) -> str:
        """A stage, `stall` while it waits in one, `flush` just after it is dropped, or nothing."""
        for name, span in self.stages.items():
            if cycle in span:
                return "stall" if name in ("IF", "ID") and cycle > span.start else name
        return "flush" if self.is_flushed and cycle == self.cycles.stop else ""


class Sheet(NamedTuple):
    """Part of a diagram. A column is one cycle, or several in which nothing moves."""

    columns: list[range]
    rows: list[Row]

    @property
    def caption(self) -> str:
        first, last = self.columns[0].start, self.columns[-1].stop - 1
        return f"cycle {first:,}" if first == last else f"cycles {first:,} to {last:,}"

    def headings(self, digits: int) -> list[str]:
        """Each column's cycle, or its last digits."""
        return [str(c.start)[-digits:] if len(c) == 1 else "…" for c in self.columns]

    def note(self, row: Row) -> str:
        """A row's stalls, on the sheet that shows it in execute."""
        shown = range(self.columns[0].start, self.columns[-1].stop)
        if not row.stalls or not overlap(row.stages["EX"], shown):
            return ""
        return ", ".join(f"+{cycles:,} {cause}" for cause, cycles in row.stalls.items())

    def bars(self, row: Row) -> Iterator[tuple[str, int, int]]:
        """Each state of a row, with the first column and the number of columns."""
        column = 0
        for state, group in groupby(row.state_in(cycles.start) for cycles in self.columns):
            count = len(list(group))
            if state:
                yield state, column, count
            column += count

    def forwards(self) -> Iterator[tuple[str, int, int, int]]:
        """Each forwarded register, the rows it goes from and to, and the column that uses it."""
        columns = {cycles.start: index for index, cycles in enumerate(self.columns)}
        for index, row in enumerate(self.rows):
            for register, writer in row.forwarded.items():
                column = columns.get(row.stages["EX"].start)
                if column is not None and writer in self.rows:
                    yield register, self.rows.index(writer), index, column


def overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop
