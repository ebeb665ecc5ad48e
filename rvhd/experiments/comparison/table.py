"""The figures of many programs on many systems, their ratios and their geometric means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Literal

from rvhd.costs.summary import Caveat
from rvhd.experiments.comparison import formats
from rvhd.experiments.comparison.layout import MEASURES, Layout, key_of
from rvhd.files import write_all

JSON_FORMAT = 1


@dataclass(frozen=True)
class Cell:
    status: Literal["ok", "failed", "differs"]
    #: Why it is not ok.
    problem: str = ""
    #: Its figures, with the keys of a comparison's `ratios`. A failed cell has none.
    figures: dict[str, float] = field(default_factory=dict)
    caveats: Sequence[Caveat] = ()
    #: What was priced, as in a report.
    description: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Table:
    """A ratio is the baseline's figure over a system's, so above 1, that system is better."""

    programs: list[str]
    systems: list[str]
    #: By the program's name and the system's.
    cells: dict[tuple[str, str], Cell]
    #: For each system, the one that its ratios are over.
    baselines: dict[str, str]
    #: The function that the figures cover, if not the whole run.
    function: str | None
    ignores_output: bool
    #: The files that no output may replace.
    inputs: Sequence[str]
    #: How many cells were simulated, and not found in the store.
    simulated: int

    @property
    def problems(self) -> dict[tuple[str, str], str]:
        return {place: cell.problem for place, cell in self.cells.items() if cell.status != "ok"}

    @cached_property
    def averaged_systems(self) -> list[str]:
        """The systems that have a mean, which are those on which some program ran properly."""
        return [s for s in self.systems if any(self._is_ok(p, s) for p in self.programs)]

    @cached_property
    def averaged_programs(self) -> list[str]:
        """The programs that every mean covers: those that ran properly on all such systems."""
        systems = self.averaged_systems
        return [p for p in self.programs if systems and all(self._is_ok(p, s) for s in systems)]

    def figure(self, program: str | None, system: str, measure: str = "cycles") -> float | None:
        """A figure, or None if it cannot be trusted. The program None gives the geometric mean."""
        key = key_of(measure)
        if program is not None:
            if not self._is_ok(program, system):
                return None
            return self.cells[program, system].figures[key]
        if not self.averaged_programs or not self._is_ok(self.averaged_programs[0], system):
            return None
        figures = [self.cells[p, system].figures[key] for p in self.averaged_programs]
        return geometric_mean(figures) if all(figures) else 0.0

    def ratio(self, program: str | None, system: str, measure: str = "cycles") -> float | None:
        base = self.figure(program, self.baselines[system], measure)
        own = self.figure(program, system, measure)
        return base / own if base and own else None

    def mean(self, system: str, measure: str = "cycles") -> float | None:
        """The geometric mean of the system's ratios."""
        return self.ratio(None, system, measure)

    def text(self, show: Iterable[str] = ("cycles",), absolute: bool = False) -> str:
        return formats.plain_text(Layout(self, show, absolute))

    def save(
        self, *paths: str | Path, show: Iterable[str] = ("cycles",), absolute: bool = False
    ) -> None:
        """Write all of these files or none, each in the format that its suffix names."""
        layout = Layout(self, show, absolute)
        write_all({Path(path): formats.writer_for(path)(layout) for path in paths}, self.inputs)

    def to_json(self) -> dict[str, Any]:
        def ratios(program: str | None, system: str) -> dict[str, float | None]:
            return {m.key: self.ratio(program, system, name) for name, m in MEASURES.items()}

        return {
            "format": JSON_FORMAT,
            "programs": self.programs,
            "systems": self.systems,
            "baselines": self.baselines,
            "measured": self.function,
            "ignores_output": self.ignores_output,
            "averaged_programs": self.averaged_programs,
            "means": {system: ratios(None, system) for system in self.systems},
            "cells": [
                {
                    "program": program,
                    "system": system,
                    "status": cell.status,
                    "problem": cell.problem,
                    **cell.figures,
                    "ratios": ratios(program, system),
                    "notes": list(map(str, cell.caveats)),
                    "description": cell.description,
                }
                for (program, system), cell in self.cells.items()
            ],
        }

    def __repr__(self) -> str:
        return self.text()

    def _is_ok(self, program: str, system: str) -> bool:
        return self.cells[program, system].status == "ok"
