"""Picks the instructions that save most, within the area, the free encodings and the clock.

The choice is greedy: it takes what saves most for the resources that it needs, given what is
already taken. A register file's extra ports are large and serve many instructions, so each
combination of ports is tried separately.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from rvhd.isa import InstructionSet
from rvhd.isa.placement import free_encoding
from rvhd.suggest.candidates import OPERAND_BITS, Candidate, candidates_for
from rvhd.suggest.covering import Coverer, Use
from rvhd.suggest.hardware import Hardware
from rvhd.suggest.matching import Match
from rvhd.suggest.scheduling import Scheduler

#: An instruction must save this share of a program's cost.
MIN_GAIN = 0.002
MAX_INSTRUCTIONS = 32
#: Only this many of the most promising candidates are evaluated exactly.
_SHORTLIST = 600
#: A region of up to this many nodes is scheduled for each estimate, so that stalls count.
_MAX_SCHEDULED_NODES = 40
#: How many instructions with the widest operands the custom opcodes hold.
_ENCODINGS = 26
#: How much a candidate's area counts against it. Each is tried.
_AREA_WEIGHTS = (1.0, 0.1)
#: The combinations of extra ports, with the likeliest to win first.
_CHOICES_OF_PORTS = [{"read port"}, {"read port", "write port"}, set(), {"write port"}]
#: The limit of `Coverer.effort` for each program. Past it no further choice is started, and past
#: twice as much the current one ends. A count, unlike a clock, gives every host the same set.
_EFFORT = 300_000


class MatchedRegion(NamedTuple):
    coverer: Coverer
    matches: list[Match]
    #: The share of the program's cost that is saved if each execution costs one unit less.
    weight: float
    scheduler: Scheduler


def encodings(chosen: Sequence[Candidate], isa: InstructionSet) -> dict[Candidate, int] | None:
    """The fixed bits for each, if there is room for all. The widest are placed first."""
    taken = [(instruction.match, instruction.mask) for instruction in isa]
    matches = {}
    for candidate in sorted(chosen, key=lambda c: -c.variable_bits.bit_count()):
        match = free_encoding("", candidate.variable_bits, {}, taken)
        if match is None:
            return None
        matches[candidate] = match
        taken.append((match, ~candidate.variable_bits))
    return matches


class Selector:
    def __init__(
        self,
        regions: list[MatchedRegion],
        hardware: Hardware,
        isa: InstructionSet,
        cost_of: Callable[[Candidate], float],
        program_count: int,
    ) -> None:
        self._effort_limit = _EFFORT * program_count
        self._effort = 0
        self._regions = regions
        self._hardware = hardware
        self._isa = isa
        #: Where each candidate can be used, by the index of the region.
        self._uses: dict[Candidate, dict[int, list[Use]]] = {}
        self._savings: dict[tuple[int, frozenset[Candidate]], float] = {}
        groups = defaultdict(list)
        for index, matched in enumerate(regions):
            for match in matched.matches:
                groups[match.template].append((index, match))
        #: Roughly the most that each candidate could save.
        self._gain_bounds: dict[Candidate, float] = {}
        for template, group in groups.items():
            weighted = [(match, regions[i].weight * match.replaced) for i, match in group]
            if sum(weight for _, weight in weighted) < MIN_GAIN:
                continue
            for candidate in candidates_for(template, weighted):
                if hardware.is_fast(candidate.term):
                    self._consider(candidate, group, cost_of(candidate))

    def select(self, budget: float, barred: Sequence[Candidate] = ()) -> list[Candidate]:
        """The best set within an area of `budget` µm², in the order in which it was picked."""
        self._effort = 0
        choices = []
        for ports, area_weight in product(_CHOICES_OF_PORTS, _AREA_WEIGHTS):
            if self._effort >= self._effort_limit:
                break
            choices.append(self._greedy(budget, ports, area_weight, barred))
        best = max(map(self._total_gain, choices))
        good = [chosen for chosen in choices if self._total_gain(chosen) >= best - MIN_GAIN]
        return min(good, key=self._area)

    def _total_gain(self, chosen: Sequence[Candidate]) -> float:
        return sum(self._gain(candidate, chosen[:n]) for n, candidate in enumerate(chosen))

    def _consider(self, candidate: Candidate, group: list[tuple[int, Match]], cost: float) -> None:
        uses = defaultdict(list)
        best: dict[tuple[int, int], float] = {}
        for index, match in group:
            if match.replaced > cost and candidate.immediates(match.constants) is not None:
                uses[index].append(Use(match, candidate, cost))
                best[index, match.members[-1]] = self._regions[index].weight * (
                    match.replaced - cost
                )
        if sum(best.values()) >= MIN_GAIN:
            self._uses[candidate] = uses
            self._gain_bounds[candidate] = sum(best.values())

    def _greedy(
        self, budget: float, ports: set[str], area_weight: float, barred: Sequence[Candidate]
    ) -> list[Candidate]:
        allowed = [c for c in self._uses if self._hardware.logic(c.term).ports <= ports]
        allowed = [candidate for candidate in allowed if candidate not in barred]
        allowed = sorted(allowed, key=lambda c: -self._gain_bounds[c])[:_SHORTLIST]
        chosen: list[Candidate] = []
        # What a candidate saves mostly falls as others are taken, so stale figures serve as bounds.
        # It can rise, as when another replaces a diamond in its way; a second pass catches that.
        for _ in range(2):
            gains = {c: self._gain_bounds[c] for c in allowed if c not in chosen}
            while best := self._best_candidate(gains, chosen, budget, ports, area_weight):
                del gains[best]
                if encodings([*chosen, best], self._isa):
                    chosen.append(best)
                    self._prune(chosen)
        return chosen

    def _best_candidate(
        self,
        gains: dict[Candidate, float],
        chosen: list[Candidate],
        budget: float,
        ports: set[str],
        area_weight: float,
    ) -> Candidate | None:
        """The best that still fits. It updates `gains` lazily, only as far as it must."""
        left = [candidate for candidate, gain in gains.items() if gain >= MIN_GAIN]
        spent, added = self._hardware.growth(
            [c.term for c in chosen], ports, (c.term for c in left)
        )
        left = [candidate for candidate in left if spent + added[candidate.term] <= budget]
        room = budget - self._hardware.area_of(Counter(ports))

        def score(candidate: Candidate) -> float:
            """Its gain over its shares of the area, the encoding space and the instructions."""
            area = area_weight * added[candidate.term] / room
            encoding = 2.0 ** (candidate.variable_bits.bit_count() - OPERAND_BITS) / _ENCODINGS
            return gains[candidate] / (area + encoding / 2 + 1 / MAX_INSTRUCTIONS)

        queue = [(-score(candidate), index, False) for index, candidate in enumerate(left)]
        heapq.heapify(queue)
        while queue and len(chosen) < MAX_INSTRUCTIONS and self._effort < 2 * self._effort_limit:
            _, index, is_fresh = heapq.heappop(queue)
            if is_fresh:
                return left[index]
            gains[left[index]] = self._gain(left[index], chosen)
            if gains[left[index]] >= MIN_GAIN:
                heapq.heappush(queue, (-score(left[index]), index, True))
        return None

    def _prune(self, chosen: list[Candidate]) -> None:
        """Drop the instructions that the latest one has made unnecessary."""
        for candidate in chosen[:-1]:
            if self._gain(candidate, [c for c in chosen if c != candidate]) < MIN_GAIN:
                chosen.remove(candidate)

    def _area(self, chosen: Sequence[Candidate]) -> float:
        return self._hardware.area(candidate.term for candidate in chosen)

    def _gain(self, candidate: Candidate, chosen: Sequence[Candidate]) -> float:
        gain = 0.0
        for index in self._uses[candidate]:
            others = [other for other in chosen if index in self._uses[other]]
            gain += self._saved(index, [*others, candidate]) - self._saved(index, others)
        return gain

    def _saved(self, index: int, chosen: list[Candidate]) -> float:
        key = index, frozenset(chosen)
        if key not in self._savings:
            coverer, _, weight, scheduler = self._regions[index]
            earlier_effort = coverer.effort
            uses = [use for candidate in chosen for use in self._uses[candidate][index]]
            if len(coverer.region.nodes) > _MAX_SCHEDULED_NODES:
                saving = coverer.plain_cost - coverer.cover(uses).cost
            else:
                schedule = scheduler.schedule(uses)
                saving = schedule.saving if schedule else 0.0
            self._savings[key] = weight * saving
            self._effort += coverer.effort - earlier_effort
        return self._savings[key]
