"""Prices a suggestion from gates: the core is synthesised with its instructions, and without."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rvhd.errors import RvhdError
from rvhd.isa.march import March, march_of, widened
from rvhd.rtl_model.design import design_of
from rvhd.rtl_model.gates.characterization import (
    characterize,
    describes,
    with_users_instructions,
)
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.maker_circuit import MakerCircuit, gates_of
from rvhd.rtl_model.gates.synthesis import yosys
from rvhd.rtl_model.gates.toml_writer import table_text
from rvhd.suggest.results import Suggestion
from rvhd.suggest.running import Progress
from rvhd.system import System
from rvhd.system.cost_table import CostTable

#: Synthesis alone changes the longest path by about this factor, whatever is added.
_CLOCK_TOLERANCE = 1.02


class Gates:
    def __init__(self, liberty: Iterable[str | Path], system: System, progress: Progress) -> None:
        if system.core.is_borrowing:
            raise RvhdError(f"there is no RTL to synthesise for {system.core.source}")
        yosys()  # if it is missing, say so before the search
        self._library = Library(*map(Path, liberty))
        self._progress = progress
        self._baseline: CostTable | None = None

    def priced(self, suggestion: Suggestion) -> Suggestion:
        """The same runs, with the tables of one core that serves all the programs."""
        systems = [gain.before.system for gain in suggestion.programs]
        march = March().union(*(march_of(system.isa) for system in systems))
        plain = max(systems, key=lambda system: system.lanes or 0)
        plain = replace(plain, isa=widened(plain.isa, march))
        extended = replace(plain, isa=widened(suggestion.programs[0].after.isa, march))
        plain_table, extended_table = self._tables(plain, extended)
        before = replace(plain, cost_table=plain_table)
        after = replace(extended, cost_table=extended_table)
        programs = []
        for gain in suggestion.programs:
            reports = [gain.before.repriced(before), *(r.repriced(after) for r in gain.reports[1:])]
            programs.append(gain._replace(reports=reports))
        return replace(suggestion, programs=programs, cost_table=table_text(after.table))

    def too_slow(self, suggestion: Suggestion) -> list[int]:
        """If logic has slowed the clock, the indexes of the instructions with the longest delays.

        A path from an SRAM does not count: decoding any new instruction lengthens that a little.
        """
        if all(
            gain.after.system.table.paths_ns[0] <= gain.before.pricing.clock_ns * _CLOCK_TOLERANCE
            for gain in suggestion.programs
        ):
            return []
        delays = [each.instruction.stated.delay_ns or 0.0 for each in suggestion.instructions]
        return [index for index, delay in enumerate(delays) if delay > 0.95 * max(delays)]

    def _tables(self, plain: System, extended: System) -> tuple[CostTable, CostTable]:
        """The system's own table serves if it was measured from the same RTL and cells."""
        before, after = (
            gates_of(design_of(system), self._library, self._progress, system.isa)
            for system in (plain, extended)
        )
        if self._baseline is None:
            self._baseline = plain.table if describes(plain.table, before) else characterize(before)
        if isinstance(after, MakerCircuit) and not any(i.is_user_defined for i in plain.isa):
            return self._baseline, with_users_instructions(self._baseline, after)
        return self._baseline, characterize(after)
