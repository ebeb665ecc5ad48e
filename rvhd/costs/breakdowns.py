"""Costs by instruction, function, line and address. Each comes with the most cycles first."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from operator import attrgetter
from typing import NamedTuple, TypeVar

from rvhd.costs.pricing import Cost, Pricing
from rvhd.costs.sites import SiteCosts
from rvhd.costs.totals import total_of
from rvhd.costs.waiting import Waiting, total_waiting, waiting_of
from rvhd.flow import Functions
from rvhd.isa import Instruction
from rvhd.program import Places
from rvhd.system.packed_tally import collapsed
from rvhd.system.tally import Events

#: The row for traps on words that are not instructions.
NOT_AN_INSTRUCTION = "(trap)"
#: What a row shows beside its name. Only a system with wait states or caches has the second.
Figures = tuple[Cost, Waiting | None]
#: Text is written so many rows at a time.
ROWS_IN_A_PIECE = 10_000
_Item = TypeVar("_Item")


class Rows(NamedTuple):
    """A breakdown as columns. The last two are empty where they do not apply."""

    names: list[str]
    costs: list[Cost]
    waiting: list[Waiting]
    #: The source text of each line.
    texts: list[str]

    def figures(self) -> Iterator[Figures]:
        return zip(self.costs, self.waiting or repeat(None), strict=False)

    def costs_by_name(self) -> dict[str, Cost]:
        return dict(zip(self.names, self.costs, strict=True))

    def shortened(self, top: int) -> Rows:
        """The first `top` rows and one for the rest, or all of them if `top` is zero."""
        if not top or len(self.names) <= top + 1:
            return self
        return Rows(
            [*self.names[:top], f"({len(self.names) - top:,} more)"],
            [*self.costs[:top], total_of(self.costs[top:])],
            self.waiting and [*self.waiting[:top], total_waiting(self.waiting[top:])],
            self.texts and [*self.texts[:top], ""],
        )

    def to_json(self) -> dict[str, dict[str, float]]:
        return dict(zip(self.names, map(_figures_to_json, self.figures()), strict=True))


def _figures_to_json(figures: Figures) -> dict[str, float]:
    cost, waiting = figures
    return cost._asdict() | waiting._asdict() if waiting else cost._asdict()


def rows_by_instruction(
    totals: Mapping[Instruction | None, Events], pricing: Pricing, has_waits: bool
) -> Rows:
    names = [instruction.mnemonic if instruction else NOT_AN_INSTRUCTION for instruction in totals]
    costs = [pricing.cost(*pair) for pair in totals.items()]
    waiting = [waiting_of([events]) for events in totals.values()] if has_waits else []
    return _ranked(Rows(names, costs, waiting, []))


def rows_by_function(sites: SiteCosts, functions: Functions, has_waits: bool) -> Rows:
    addresses = sites.tally.addresses
    waiting = _waiting(sites, has_waits)
    bounds = [*(bisect_left(addresses, start) for start in functions.starts), len(addresses)]
    rows = Rows([], [], [], [])
    for start, stop in pairwise(bounds):
        if start < stop:
            rows.names.append(functions.name_at(addresses[start]))
            rows.costs.append(total_of(sites.costs[start:stop]))
            if waiting:
                rows.waiting.append(total_waiting(waiting[start:stop]))
    return _ranked(rows)


def rows_by_line(sites: SiteCosts, lines: Places, has_waits: bool) -> Rows:
    """A row is named `file:line`, or by its address where no line is known."""
    names = [
        f"{pc:#010x}" if file is None else f"{file}:{number}"
        for pc, file, number in zip(sites.tally.addresses, lines.files, lines.numbers, strict=True)
    ]
    return _ranked(Rows(names, sites.costs, _waiting(sites, has_waits), lines.texts))


def costs_by_address(sites: SiteCosts) -> dict[int, Cost]:
    addresses, costs = collapsed(list(sites.tally.addresses), sites.costs, lambda c: [total_of(c)])
    order = _most_cycles_first(costs, range(len(costs)))
    return dict(zip(_picked(addresses, order), _picked(costs, order), strict=True))


def _waiting(sites: SiteCosts, has_waits: bool) -> list[Waiting]:
    if not has_waits:
        return []
    tally = sites.tally
    shared = {number: waiting_of([tally.rows[number][1]]) for number in set(tally.numbers)}
    return list(map(shared.__getitem__, tally.numbers))


def _ranked(rows: Rows) -> Rows:
    """Merge the rows of each name, and sort them by most cycles and then by name."""
    costs = rows.costs.copy()
    waiting = rows.waiting.copy()

    def gather_in_first(indexes: list[int]) -> list[int]:
        costs[indexes[0]] = total_of(_picked(costs, indexes))
        if waiting:
            waiting[indexes[0]] = total_waiting(_picked(waiting, indexes))
        return indexes[:1]

    _, by_name = collapsed(rows.names, range(len(costs)), gather_in_first)
    order = _most_cycles_first(costs, by_name)
    return Rows(
        _picked(rows.names, order),
        _picked(costs, order),
        waiting and _picked(waiting, order),
        rows.texts and _picked(rows.texts, order),
    )


def _most_cycles_first(costs: list[Cost], indexes: Sequence[int]) -> list[int]:
    cycles = list(map(attrgetter("cycles"), costs))
    return sorted(indexes, key=cycles.__getitem__, reverse=True)


def _picked(column: Sequence[_Item], indexes: Sequence[int]) -> list[_Item]:
    return list(map(column.__getitem__, indexes))
