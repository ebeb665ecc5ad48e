"""Prices a suggestion from gates: the core is synthesised with its instructions, and without."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.isa.march import March, march_of, widened
from rvhd.rtl_model import Design
from rvhd.rtl_model.gates.characterization import characterize, table_text
from rvhd.rtl_model.gates.circuit import Circuit
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.synthesis import yosys
from rvhd.suggest.results import Suggestion
from rvhd.system import System
from rvhd.system.cost_table import CostTable

#: Synthesis alone moves the longest path by about so much, whatever is added.
_CLOCK_TOLERANCE = 1.02


class Gates:
    def __init__(
        self,
        liberty: Iterable[str | Path],
        system: System,
        progress: Callable[[str, int, int], None],
    ) -> None:
        if system.core.name not in ("single", "pipeline") or system.core.is_borrowing:
            raise RvhdError(
                f"instructions are built only into the cores single and pipeline, so "
                f"{system.core.name} cannot be synthesised with them; leave out --liberty"
            )
        yosys()
        self._library, self._progress = Library(*map(Path, liberty)), progress

    def priced(self, suggestion: Suggestion) -> Suggestion:
        """The same runs, with the tables of one core that serves all the programs."""
        systems = [gain.before.system for gain in suggestion.programs]
        march = March().union(*(march_of(system.isa) for system in systems))
        plain = max(systems, key=lambda system: system.lanes or 0)
        plain = replace(plain, isa=widened(plain.isa, march))
        extended = replace(plain, isa=widened(suggestion.programs[0].after.isa, march))
        before = replace(plain, cost_table=self._table(plain))
        after = replace(extended, cost_table=self._table(extended))
        programs = []
        for gain in suggestion.programs:
            reports = [gain.before.repriced(before), *(r.repriced(after) for r in gain.reports[1:])]
            programs.append(gain._replace(reports=reports))
        return replace(suggestion, programs=programs, cost_table=table_text(after.table))

    def too_slow(self, suggestion: Suggestion) -> list[int]:
        """If the clock has slowed, the indexes of the instructions with the longest delays."""
        if all(
            gain.after.pricing.fastest_clock_ns <= gain.before.pricing.clock_ns * _CLOCK_TOLERANCE
            for gain in suggestion.programs
        ):
            return []
        delays = [each.instruction.stated.delay_ns or 0.0 for each in suggestion.instructions]
        return [index for index, delay in enumerate(delays) if delay > 0.95 * max(delays)]

    def _table(self, system: System) -> CostTable:
        return characterize(Circuit(Design.of(system), self._library, self._progress))
