"""The costs of a run: in total, and by mnemonic, function and source line."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, TypeVar

from rvhd.isa import Instruction, InstructionSet
from rvhd.program import Program, SourceLine
from rvhd.simulator.engine.tally import Events, Tally, new_tally
from rvhd.simulator.functions import function_starts
from rvhd.simulator.pricing import Cost, Pricing

JSON_FORMAT = 1
#: The row for traps on words that are not instructions.
NOT_AN_INSTRUCTION = "(trap)"
_Key = TypeVar("_Key", bound=Hashable)


class Report:
    """Each breakdown sums to the totals, and is ordered by cycles, most first."""

    def __init__(self, program: Program, isa: InstructionSet, tally: Tally, pricing: Pricing):
        self.program = program
        self.isa = isa
        self.tally = tally
        self.pricing = pricing

    @cached_property
    def total(self) -> Cost:
        return _sum(self.by_instruction.values())

    @property
    def instructions(self) -> int:
        return self.total.count

    @property
    def cycles(self) -> int:
        return self.total.cycles

    @property
    def delay_ns(self) -> float:
        return self.total.delay_ns

    @property
    def energy_pj(self) -> float:
        return self.total.energy_pj

    @property
    def cpi(self) -> float:
        return self.cycles / self.instructions if self.instructions else 0.0

    @property
    def edp(self) -> float:
        """The energy-delay product, in joule seconds."""
        return self.energy_pj * self.delay_ns * 1e-21

    @property
    def description(self) -> dict[str, object]:
        """What was priced."""
        return self.pricing.description

    @cached_property
    def by_instruction(self) -> dict[str, Cost]:
        return self._group(lambda pc, found: found.mnemonic if found else NOT_AN_INSTRUCTION)

    @cached_property
    def by_function(self) -> dict[str, Cost]:
        """What each function's own instructions cost, without those that it calls."""
        starts = function_starts(self.program, self.isa, self.tally)
        addresses, names = list(starts), list(starts.values())
        return self._group(lambda pc, _: names[bisect_right(addresses, pc) - 1])

    @cached_property
    def by_address(self) -> dict[int, Cost]:
        return self._group(lambda pc, _: pc)

    @cached_property
    def by_line(self) -> dict[str, Cost]:
        """Keyed by `file:line`, or by the address where no line is known."""
        return self._group(lambda pc, _: _line_name(self.program.line_at(pc), pc))

    def __sub__(self, earlier: Report) -> Report:
        """What was run since an earlier report of the same machine."""
        return self._combine(earlier, -1)

    def __add__(self, other: Report) -> Report:
        return self._combine(other, 1)

    def to_json(self) -> dict[str, Any]:
        tables = ("by_instruction", "by_function", "by_line")
        return {
            "format": JSON_FORMAT,
            **self.description,
            "instructions": self.instructions,
            "cycles": self.cycles,
            "delay_ns": self.delay_ns,
            "energy_pj": self.energy_pj,
            "cpi": self.cpi,
            "edp_js": self.edp,
            **{t: {key: cost._asdict() for key, cost in getattr(self, t).items()} for t in tables},
        }

    def __repr__(self) -> str:
        from rvhd.simulator.summary import summarise

        return summarise(self)

    def _repr_html_(self) -> str:
        from rvhd.simulator.summary import summarise_html

        return summarise_html(self)

    def _combine(self, other: Report, times: int) -> Report:
        tally = new_tally()
        for source, factor in ((self.tally, 1), (other.tally, times)):
            for site, events in source.items():
                tally[site].add(events, factor)
        for site in [site for site, events in tally.items() if not events.count + events.traps]:
            del tally[site]
        return Report(self.program, self.isa, tally, self.pricing)

    def _group(self, key_of: Callable[[int, Instruction | None], _Key]) -> dict[_Key, Cost]:
        # Prices are linear in counts, so each group needs pricing only once for each mnemonic.
        merged: dict[tuple[_Key, Instruction | None], Events] = defaultdict(Events)
        for (pc, instruction), events in self.tally.items():
            merged[key_of(pc, instruction), instruction].add(events)
        costs: dict[_Key, list[Cost]] = defaultdict(list)
        for (key, instruction), events in merged.items():
            costs[key].append(self.pricing.cost(instruction, events))
        rows = ((key, _sum(parts)) for key, parts in costs.items())
        return dict(sorted(rows, key=lambda row: (-row[1].cycles, row[0])))


def _line_name(line: SourceLine | None, pc: int) -> str:
    return f"{line.file}:{line.number}" if line else f"{pc:#010x}"


def _sum(costs: Iterable[Cost]) -> Cost:
    """Sorted first, so that rounding does not depend on the order in which code was met."""
    return Cost(*(sum(column) for column in zip(*sorted(costs), strict=True)))
