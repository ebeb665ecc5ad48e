"""Chooses which matches to use in one region, given the instructions that exist."""

from typing import NamedTuple

from rvhd.suggest.candidates import Candidate
from rvhd.suggest.matching import Match
from rvhd.suggest.regions import Region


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
        self._shares = {
            number: [(value, 1 / uses[value]) for value in set(node.operands.values())]
            for number, node in region.nodes.items()
        }
        self._effects = {
            number for number, node in region.nodes.items() if node.accesses or not node.register
        }
        self._selections = [number for number, node in region.nodes.items() if not node.decoded]
        #: How many nodes and uses it has gone through, as a measure of time.
        self.effort = 0
        #: With no new instruction.
        self.plain_cost = self.cover([]).cost

    def cover(self, uses: list[Use]) -> Cover:
        """A fork that no instruction replaces will stay a branch, so no pattern may span it."""
        while True:
            cover = self._cover(uses)
            kept = [n for n in self._selections if n in cover.steps and not cover.steps[n]]
            if not any(use and _spans(use.match, kept) for use in cover.steps.values()):
                return cover
            uses = [use for use in uses if not _spans(use.match, kept)]

    def _cover(self, uses: list[Use]) -> Cover:
        """Forwards, find the most that each cone can save. Backwards, take what is needed."""
        nodes = self.region.nodes
        self.effort += len(nodes) + len(uses)
        by_root: dict[int, list[Use]] = {}
        for use in uses:
            by_root.setdefault(use.match.members[-1], []).append(use)
        saved = [0.0] * (max(nodes) + 1)
        ranked: dict[int, list[Use]] = {}
        for number, shares in self._shares.items():
            plain = saved[number] = sum([saved[value] * share for value, share in shares])
            if number in by_root:
                gains = [(self._gain(use, saved), use) for use in by_root[number]]
                gains = [gain for gain in gains if gain[0] > plain + 1e-6]
                gains.sort(key=lambda gain: -gain[0])
                ranked[number] = [use for _, use in gains]
                saved[number] = gains[0][0] if gains else plain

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

    @staticmethod
    def _gain(use: Use, saved: list[float]) -> float:
        match = use.match
        inherited = [saved[v] * share for v, share in zip(match.sources, match.shares, strict=True)]
        return match.replaced - use.cost + sum(inherited)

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
        """No step may be done twice, and no load."""
        if not needed.isdisjoint(self._after_load(match)):
            return False
        if match.stepped and match.stepped > match.members[-1] and match.stepped not in steps:
            return False  # nothing needs that step, so its operands have been passed over
        return match.stepped not in taken and not steps.get(match.stepped or 0)


def _spans(match: Match, selections: list[int]) -> bool:
    first, last = min(match.members), max(match.members)
    return any(first <= number < last for number in selections)
