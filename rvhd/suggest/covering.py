"""Chooses which matches to use in one region, given the instructions that exist.

This is covering a data-flow graph with patterns, as in a compiler's instruction selection.
"""

from operator import itemgetter
from typing import NamedTuple

from rvhd.suggest.candidates import Candidate
from rvhd.suggest.matching import Match
from rvhd.suggest.regions import Region

#: A smaller difference between two costs is a rounding error.
EPSILON = 1e-6


class Use(NamedTuple):
    """A candidate in place of a match, and what one execution of it costs."""

    match: Match
    candidate: Candidate
    cost: float


class Cover(NamedTuple):
    #: The nodes that are still needed, last first, each with its use or None if it stays as it is.
    steps: dict[int, Use | None]
    cost: float


class Coverer:
    def __init__(self, region: Region) -> None:
        self.region = region
        uses = region.uses()
        #: Each node's operands, with the share of each that it accounts for.
        self._shares = {
            number: [(value, 1 / uses[value]) for value in set(node.operands.values())]
            for number, node in region.nodes.items()
        }
        self._effects = {
            number for number, node in region.nodes.items() if node.accesses or not node.register
        }
        self._selections = [number for number, node in region.nodes.items() if not node.decoded]
        #: How many nodes and uses it has visited, as a measure of its running time.
        self.effort = 0
        #: The region's cost without any new instruction.
        self.plain_cost = self.cover([]).cost

    def cover(self, uses: list[Use]) -> Cover:
        """A diamond that no instruction replaces stays a branch, so no pattern may span it."""
        while True:
            cover = self._cover(uses)
            kept = [n for n in self._selections if n in cover.steps and not cover.steps[n]]
            if not any(use and _spans(use.match, kept) for use in cover.steps.values()):
                return cover
            uses = [use for use in uses if not _spans(use.match, kept)]

    def _ranked(self, uses: list[Use]) -> dict[int, list[Use]]:
        """For each node, the uses rooted there that beat leaving it as it is, best first."""
        by_root: dict[int, list[Use]] = {}
        for use in uses:
            by_root.setdefault(use.match.members[-1], []).append(use)
        # The most that can be saved in computing each value.
        saved = [0.0] * (max(self.region.nodes) + 1)
        ranked: dict[int, list[Use]] = {}
        for number, shares in self._shares.items():
            plain = saved[number] = sum([saved[value] * share for value, share in shares])
            if number in by_root:
                gains = [(_gain(use, saved), use) for use in by_root[number]]
                gains = [(gain, use) for gain, use in gains if gain > plain + EPSILON]
                gains.sort(key=itemgetter(0), reverse=True)
                ranked[number] = [use for _, use in gains]
                saved[number] = max([gain for gain, _ in gains], default=plain)
        return ranked

    def _cover(self, uses: list[Use]) -> Cover:
        """Work back from the results, and give each node that is needed its best possible use."""
        nodes = self.region.nodes
        self.effort += len(nodes) + len(uses)
        ranked = self._ranked(uses)
        needed = set(self.region.results.values())
        steps: dict[int, Use | None] = {}
        #: What a new instruction has taken over: a step, or a load and all that uses it.
        taken: set[int] = set()
        for number in reversed(nodes):
            if number in taken or (number not in needed and number not in self._effects):
                continue
            allowed = (
                u for u in ranked.get(number, ()) if self._may_take(u.match, steps, taken, needed)
            )
            chosen = steps[number] = next(allowed, None)
            if chosen is None:
                needed.update(nodes[number].operands.values())
                continue
            needed.update(chosen.match.sources)
            taken.update(self._after_load(chosen.match))
            if chosen.match.stepped:
                taken.add(chosen.match.stepped)
                steps.pop(chosen.match.stepped, None)
        return Cover(steps, sum(use.cost if use else nodes[n].cost for n, use in steps.items()))

    def _after_load(self, match: Match) -> set[int]:
        """The load inside a match, and the inner nodes that depend on it."""
        dependents: set[int] = set()
        for member in match.members[:-1]:
            operands = self.region.nodes[member].operands.values()
            if member in self._effects or not dependents.isdisjoint(operands):
                dependents.add(member)
        return dependents

    def _may_take(
        self, match: Match, steps: dict[int, Use | None], taken: set[int], needed: set[int]
    ) -> bool:
        """Whether the match can be used without repeating a load or a pointer's step."""
        if not needed.isdisjoint(self._after_load(match)):
            return False
        if match.stepped is None:
            return True
        if match.stepped > match.members[-1] and match.stepped not in steps:
            return False  # nothing needs that step, so its operands have been passed over
        return match.stepped not in taken and not steps.get(match.stepped)


def _gain(use: Use, saved: list[float]) -> float:
    """What a use saves, with its share of what can be saved in its sources."""
    match = use.match
    inherited = [saved[v] * share for v, share in zip(match.sources, match.shares, strict=True)]
    return match.replaced - use.cost + sum(inherited)


def _spans(match: Match, selections: list[int]) -> bool:
    first, last = min(match.members), max(match.members)
    return any(first <= number < last for number in selections)
