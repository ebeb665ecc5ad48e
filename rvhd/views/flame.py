"""Unfolds the call graph into the tree that a flame chart draws.

A function with several callers is shared among them by their numbers of calls, as gprof does.
Functions that call one another in a circle are shared as one group, and each is drawn once in it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from rvhd.simulator import Report
from rvhd.views.call_graph import OUTSIDE, Call

#: Frames narrower than this share of the run, or deeper than this, are not drawn.
SMALLEST_SHARE = 0.0005
MAX_DEPTH = 60


@dataclass(eq=False)
class Flame:
    """A function under one chain of callers. The costs include those of what it calls."""

    name: str
    cycles: float
    energy_pj: float
    #: Whether those were measured, and not apportioned.
    is_exact: bool
    is_recursive: bool = False
    children: list[Flame] = field(default_factory=list)


def apportioned_flame(report: Report, calls: Iterable[Call]) -> Flame:
    """The root stands for the whole run."""
    return _Unfolding(report, calls).root()


def pruned(flame: Flame, report: Report) -> Flame:
    """Drops the frames that are too narrow, and orders the rest."""
    wide = (c for c in flame.children if _is_wide(complex(c.cycles, c.energy_pj), report))
    flame.children = _widest_first(pruned(child, report) for child in wide)
    return flame


class _Unfolding:
    """A cost is a complex number here, cycles + energy * i, so that both are shared at once."""

    def __init__(self, report: Report, calls: Iterable[Call]) -> None:
        self._report = report
        self._own = {n: complex(c.cycles, c.energy_pj) for n, c in report.by_function.items()}
        self._callees: dict[str, dict[str, int]] = {name: {} for name in (OUTSIDE, *self._own)}
        self._guessed: set[tuple[str, str]] = set()
        for caller, callee, times, is_exact in calls:
            self._callees[caller][callee] = self._callees[caller].get(callee, 0) + times
            if not is_exact:
                self._guessed.add((caller, callee))
        groups = [group for group in _circles(self._callees) if group != [OUTSIDE]]
        self._group = {name: index for index, group in enumerate(groups) for name in group}
        self._group[OUTSIDE] = len(groups)

        self._entries = [0] * len(groups)
        #: For each group, as bits: the groups that call it.
        callers = [0] * len(groups)
        for caller in self._callees:
            for callee, times in self._leaving(caller):
                source = OUTSIDE if (caller, callee) in self._guessed else caller
                self._entries[self._group[callee]] += times
                callers[self._group[callee]] |= 1 << self._group[source]
        for index, group in enumerate(groups):
            if not self._entries[index]:  # the report covers only a later part of a run
                self._entries[index] = self._callees[OUTSIDE][group[0]] = 1

        self._totals: list[complex] = []
        #: Whether all that a group leads to is reached through it alone.
        self._is_sealed: list[bool] = []
        below, feeders = [0] * len(groups), [0] * len(groups)
        for index, group in enumerate(groups):
            self._totals.append(sum(map(self._with_other_groups, group)))
            below[index] = 1 << index
            for lower in {self._group[c] for name in group for c, _ in self._leaving(name)}:
                below[index] |= below[lower]
                feeders[index] |= feeders[lower] | callers[lower]
            self._is_sealed.append(not feeders[index] & ~below[index])
        self._layout = cache(self._lay_out)

    def root(self) -> Flame:
        report = self._report
        root = Flame(report.program.name, report.cycles, report.energy_pj, True)
        root.children = _widest_first(self._calls_from(OUTSIDE, 1, True, 0))
        if len(self._callees[OUTSIDE]) == len(root.children) == 1:
            root.children[0].is_exact = True
        return root

    def _leaving(self, name: str) -> list[tuple[str, int]]:
        group = self._group
        return [(c, times) for c, times in self._callees[name].items() if group[c] != group[name]]

    def _with_other_groups(self, name: str) -> complex:
        groups = ((self._group[callee], times) for callee, times in self._leaving(name))
        return self._own[name] + sum(self._totals[g] * n / self._entries[g] for g, n in groups)

    def _lay_out(self, entry: str) -> tuple[dict[str, list[str]], dict[str, complex]]:
        """A group as a tree from one of its members: each one's children, and its cost."""
        order, children, seen = [entry], defaultdict(list), {entry}
        for name in order:
            for callee in self._callees[name]:
                if callee not in seen and self._group[callee] == self._group[entry]:
                    seen.add(callee)
                    order.append(callee)
                    children[name].append(callee)
        costs: dict[str, complex] = {}
        for name in reversed(order):
            costs[name] = self._with_other_groups(name) + sum(costs[c] for c in children[name])
        return children, costs

    def _calls_from(self, name: str, share: float, is_whole: bool, depth: int) -> Iterator[Flame]:
        for callee, times in self._leaving(name):
            group = self._group[callee]
            part = share * times / self._entries[group]
            if self._is_drawn(part * self._totals[group], depth):
                has_all = times == self._entries[group] and (name, callee) not in self._guessed
                yield self._flame(callee, callee, part, is_whole and has_all, depth + 1)

    def _flame(self, entry: str, name: str, share: float, is_whole: bool, depth: int) -> Flame:
        members, costs = self._layout(entry)
        cost = share * costs[name]
        is_exact = is_whole and name == entry and self._is_sealed[self._group[name]]
        is_recursive = len(costs) > 1 or name in self._callees[name]
        children = [
            self._flame(entry, member, share, is_whole, depth + 1)
            for member in members[name]
            if self._is_drawn(share * costs[member], depth)
        ]
        children += self._calls_from(name, share, is_whole, depth)
        return Flame(name, cost.real, cost.imag, is_exact, is_recursive, _widest_first(children))

    def _is_drawn(self, cost: complex, depth: int) -> bool:
        return depth < MAX_DEPTH and _is_wide(cost, self._report)


def _is_wide(cost: complex, report: Report) -> bool:
    return (
        cost.real > SMALLEST_SHARE * report.cycles or cost.imag > SMALLEST_SHARE * report.energy_pj
    )


def _widest_first(flames: Iterable[Flame]) -> list[Flame]:
    return sorted(flames, key=lambda flame: (-flame.cycles, flame.name))


def _circles(callees: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """The strongly connected components, callees before callers, by Kosaraju's two searches."""
    callers: dict[str, list[str]] = {name: [] for name in callees}
    for name, called in callees.items():
        for callee in called:
            callers[callee].append(name)
    seen: set[str] = set()
    finished = [done for name in callees for done in _search(callers, name, seen)]
    seen = set()
    return [group for name in reversed(finished) if (group := _search(callees, name, seen))]


def _search(edges: Mapping[str, Iterable[str]], start: str, seen: set[str]) -> list[str]:
    """What is newly reached from `start`, depth first, in the order in which each is finished."""
    finished: list[str] = []
    path = [] if start in seen else [(start, iter(edges[start]))]
    seen.add(start)
    while path:
        following = next((name for name in path[-1][1] if name not in seen), None)
        if following is None:
            finished.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(edges[following])))
    return finished
