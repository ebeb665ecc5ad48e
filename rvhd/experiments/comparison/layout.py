"""Decides what a table shows in any format: its headings, its entries and their footnotes."""

from __future__ import annotations

from collections.abc import Iterable
from math import floor, log10
from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

from rvhd.costs.summary import Caveat
from rvhd.errors import RvhdError
from rvhd.text import printable

if TYPE_CHECKING:
    from rvhd.experiments.comparison.table import Table

MEAN = "geometric mean"
_MAX_PROBLEM_LENGTH = 240
_MAX_NAMES = 8


class Unit(NamedTuple):
    symbol: str
    size: float


class Measure(NamedTuple):
    key: str
    title: str
    #: The units that it can be shown in, smallest first. A count has none.
    units: tuple[Unit, ...] = ()


_TIME_UNITS = Unit("ns", 1), Unit("µs", 1e3), Unit("ms", 1e6), Unit("s", 1e9)
_ENERGY_UNITS = Unit("pJ", 1), Unit("nJ", 1e3), Unit("µJ", 1e6), Unit("mJ", 1e9)
_EDP_UNITS = Unit("nJ·ns", 1e-18), Unit("µJ·µs", 1e-12), Unit("mJ·ms", 1e-6)

MEASURES = {
    "cycles": Measure("cycles", "Cycles"),
    "instructions": Measure("instructions", "Instructions"),
    "time": Measure("delay_ns", "Time", _TIME_UNITS),
    "energy": Measure("energy_pj", "Energy", _ENERGY_UNITS),
    "edp": Measure("edp_js", "Energy-delay product", _EDP_UNITS),
    "area": Measure("area_um2", "Logic area", (Unit("mm²", 1e6),)),
}


def key_of(measure: str) -> str:
    if measure not in MEASURES:
        raise RvhdError(f"unknown measure '{measure}': choose {', '.join(MEASURES)}")
    return MEASURES[measure].key


class Entry(NamedTuple):
    text: str
    #: The letters of its notes.
    marks: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.text} [{','.join(self.marks)}]" if self.marks else self.text


class Section(NamedTuple):
    """The table of one measure. Its first row has the headings, and its last the means."""

    measure: str
    rows: list[list[Entry]]


class Layout:
    def __init__(self, table: Table, show: Iterable[str], absolute: bool) -> None:
        self.table = table
        self.measures = [show] if isinstance(show, str) else list(dict.fromkeys(show))
        for measure in self.measures or [""]:
            key_of(measure)  # it refuses an unknown measure, and so an empty list too
        self.is_absolute = absolute or all(own == base for own, base in table.baselines.items())
        #: Each note's text, in the order of their letters, and the names that follow it.
        self._names: dict[str, set[str]] = {}
        self._units = {measure: self._unit(measure) for measure in self.measures}
        self.sections = [self._section(measure) for measure in self.measures]

    @property
    def notes(self) -> dict[str, str]:
        """The footnotes, by their letters."""
        return {
            _letters(index): printable(f"{text}: {_listed(sorted(names))}" if names else text)
            for index, (text, names) in enumerate(self._names.items())
        }

    @property
    def legend(self) -> str:
        """How to read the ratios, if there are any."""
        if self.is_absolute:
            return ""
        pairs = [(own, base) for own, base in self.table.baselines.items() if own != base]
        if len(baselines := set(self.table.baselines.values())) == 1:
            named = baselines.pop()
        else:
            named = "; ".join(f"{base} for {own}" for own, base in pairs)
        return printable(
            f"Ratios are the baseline ({named}) over each system, so above 1 is better."
        )

    @property
    def remarks(self) -> list[str]:
        """The remarks that apply to the whole table."""
        table = self.table
        remarks = []
        if table.function:
            remarks.append(f"Only the calls of {table.function} are counted.")
        if table.ignores_output:
            remarks.append("The programs' outputs were not compared.")
        return list(map(printable, remarks))

    def value(self, program: str | None, system: str, measure: str) -> float | None:
        """The height of its bar: a ratio, or else a figure in the section's unit."""
        if not self.is_absolute:
            return self.table.ratio(program, system, measure)
        figure = self.table.figure(program, system, measure)
        return None if figure is None else figure / self._units[measure].size

    def caveats(self, program: str | None, system: str, measure: str) -> list[Caveat]:
        """All that the reader of one figure must know. A mean has those of its programs."""
        if program is None:
            return self._caveats_of_mean(system, measure)
        cell = self.table.cells[program, system]
        if cell.status != "ok":
            return [Caveat(_cause_line(cell.problem))]
        is_count = not MEASURES[measure].units
        return [caveat for caveat in cell.caveats if caveat.affects_cycles or not is_count]

    def _caveats_of_mean(self, system: str, measure: str) -> list[Caveat]:
        table = self.table
        if table.figure(None, system) is None:
            return []
        names: dict[str, set[str]] = {}
        for program in table.averaged_programs:
            for caveat in self.caveats(program, system, measure):
                names.setdefault(caveat.text, set()).update(caveat.names)
        found = [Caveat(text, sorted(names[text])) for text in names]
        if left_out := [p for p in table.programs if p not in table.averaged_programs]:
            found.append(Caveat("all means leave out", sorted(left_out)))
        return found

    def _section(self, measure: str) -> Section:
        table = self.table
        programs: list[str | None] = [*table.programs, None]
        unit = self._units[measure].symbol
        title = MEASURES[measure].title + (f" ({unit})" if unit else "")
        columns = [[Entry(title), *(Entry(printable(p)) for p in table.programs), Entry(MEAN)]]
        for system in table.systems:
            marks = [self._marks(program, system, measure) for program in programs]
            # A mark that every program has goes in the heading.
            shared = tuple(m for m in marks[0] if all(m in others for others in marks[:-1]))
            column = [Entry(printable(system), shared)]
            for program, own in zip(programs, marks, strict=True):
                text = self._text(program, system, measure)
                column.append(Entry(text, tuple(mark for mark in own if mark not in shared)))
            columns.append(column)
        return Section(measure, [list(row) for row in zip(*columns, strict=True)])

    def _unit(self, measure: str) -> Unit:
        """The largest unit in which no figure is below 1."""
        table = self.table
        units = MEASURES[measure].units or (Unit("", 1),)
        figures = (table.figure(program, system, measure) for program, system in table.cells)
        least = min(filter(None, figures), default=0)
        return next((unit for unit in reversed(units) if unit.size <= least), units[0])

    def _text(self, program: str | None, system: str, measure: str) -> str:
        table = self.table
        if (figure := table.figure(program, system, measure)) is None:
            return "-" if program is None else table.cells[program, system].status
        if self.is_absolute or system == table.baselines[system]:
            if not MEASURES[measure].units:
                return f"{figure:,.0f}"
            return _digits(figure / self._units[measure].size, 4)
        ratio = table.ratio(program, system, measure)
        if ratio is None:
            return "-"
        return (f"{ratio:,.2f}" if ratio >= 0.1 else _digits(ratio, 2)) + "x"

    def _marks(self, program: str | None, system: str, measure: str) -> list[str]:
        texts = set()
        for caveat in self.caveats(program, system, measure):
            self._names.setdefault(caveat.text, set()).update(caveat.names)
            texts.add(caveat.text)
        return [_letters(index) for index, text in enumerate(self._names) if text in texts]


def _digits(value: float, significant: int) -> str:
    decimals = significant - 1 - floor(log10(value)) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def _letters(index: int) -> str:
    """A footnote's mark: a to z, then aa, ab and so on."""
    turn, place = divmod(index, len(ascii_lowercase))
    return (_letters(turn - 1) if turn else "") + ascii_lowercase[place]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _cause_line(problem: str) -> str:
    """The line of a message that names the cause. A compiler's first line is its command."""
    lines = problem.splitlines() or [""]
    line = next((line for line in lines if "error:" in line or "undefined ref" in line), lines[0])
    return line if len(line) <= _MAX_PROBLEM_LENGTH else line[:_MAX_PROBLEM_LENGTH] + "..."
