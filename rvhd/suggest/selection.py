"""Picks the instructions that save most, within the area, the free encodings and the clock.

It is greedy: take what saves most for the room that it needs, given what is already taken. A
register file's extra ports cost much and serve many, so each choice of ports is tried on its own.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rvhd.isa import InstructionSet
from rvhd.isa.placement import free_encoding
from rvhd.suggest.candidates import OPERAND_BITS, Candidate, candidates_for
from rvhd.suggest.covering import Coverer, Use
from rvhd.suggest.hardware import Hardware
from rvhd.suggest.matching import Match
from rvhd.suggest.scheduling import Scheduler

#: An instruction must save this share of a program's cost.
LEAST_GAIN = 0.002
MOST_INSTRUCTIONS = 32
#: So many of the most promising candidates are looked at closely.
_SHORTLIST = 600
#: A region of up to so many nodes is scheduled for each estimate, so that stalls count.
_LONGEST_SCHEDULED = 40
#: How many instructions with the widest operands the custom opcodes hold.
_ENCODINGS = 26
#: How much a candidate's area counts against it. Each is tried.
_THRIFTS = (1.0, 0.1)
#: The likeliest to win come first.
_CHOICES_OF_PORTS = [{"read port"}, {"read port", "write port"}, set(), {"write port"}]
#: For each program, in the coverers' units: after this much, no further choice is tried, and after
#: twice as much, the one under way ends. A count, unlike a clock, gives every host the same set.
_EFFORT = 300_000


class Site(NamedTuple):
    """A region, its matches, and the share of its program's cost that one unit saved in it is."""

    coverer: Coverer
    matches: list[Match]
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
        sites: list[Site],
        hardware: Hardware,
        isa: InstructionSet,
        cost_of: Callable[[Candidate], float],
        program_count: int,
    ) -> None:
        self._allowance, self._effort = _EFFORT * program_count, 0
        self._sites, self._hardware, self._isa = sites, hardware, isa
        self._uses: dict[Candidate, dict[int, list[Use]]] = {}
        self._savings: dict[tuple[int, frozenset[Candidate]], float] = {}
        groups = defaultdict(list)
        for index, site in enumerate(sites):
            for match in site.matches:
                groups[match.template].append((index, match))
        #: Roughly the most that each could save.
        self._promise: dict[Candidate, float] = {}
        for template, group in groups.items():
            weighted = [(match, sites[i].weight * match.replaced) for i, match in group]
            if sum(weight for _, weight in weighted) < LEAST_GAIN:
                continue
            for candidate in candidates_for(template, weighted):
                if hardware.is_fast(candidate.term):
                    self._consider(candidate, group, cost_of(candidate))

    def select(self, budget: float, barred: Sequence[Candidate] = ()) -> list[Candidate]:
        """In the order of their worth."""
        self._effort = 0
        choices = [
            self._greedy(budget, ports, thrift, barred)
            for ports in _CHOICES_OF_PORTS
            for thrift in _THRIFTS
            if self._effort < self._allowance
        ]
        best = max(map(self.saving, choices))
        good = [chosen for chosen in choices if self.saving(chosen) >= best - LEAST_GAIN]
        return min(good, key=self._area)

    def saving(self, chosen: Sequence[Candidate]) -> float:
        return sum(self._gain(candidate, chosen[:n]) for n, candidate in enumerate(chosen))

    def _consider(self, candidate: Candidate, group: list[tuple[int, Match]], cost: float) -> None:
        uses = defaultdict(list)
        best: dict[tuple[int, int], float] = {}
        for index, match in group:
            if match.replaced > cost and candidate.immediates(match.constants) is not None:
                uses[index].append(Use(match, candidate, cost))
                best[index, match.members[-1]] = self._sites[index].weight * (match.replaced - cost)
        if sum(best.values()) >= LEAST_GAIN:
            self._uses[candidate], self._promise[candidate] = uses, sum(best.values())

    def _greedy(
        self, budget: float, ports: set[str], thrift: float, barred: Sequence[Candidate]
    ) -> list[Candidate]:
        allowed = [c for c in self._uses if self._hardware.logic(c.term).ports <= ports]
        allowed = [candidate for candidate in allowed if candidate not in barred]
        allowed = sorted(allowed, key=lambda c: -self._promise[c])[:_SHORTLIST]
        chosen: list[Candidate] = []
        # What a candidate saves mostly falls as others are taken, so stale figures serve as bounds.
        # It can rise, as when another replaces a fork in its way; a second pass catches that.
        for _ in range(2):
            gains = {c: self._promise[c] for c in allowed if c not in chosen}
            while best := self._worthiest(gains, chosen, budget, ports, thrift):
                del gains[best]
                if encodings([*chosen, best], self._isa):
                    chosen.append(best)
                    self._prune(chosen)
        return chosen

    def _worthiest(
        self,
        gains: dict[Candidate, float],
        chosen: list[Candidate],
        budget: float,
        ports: set[str],
        thrift: float,
    ) -> Candidate | None:
        """Of those that still fit. It brings as many of `gains` up to date as it must."""
        left = [candidate for candidate, gain in gains.items() if gain >= LEAST_GAIN]
        spent, added = self._hardware.growth(
            [c.term for c in chosen], ports, (c.term for c in left)
        )
        left = [candidate for candidate in left if spent + added[candidate.term] <= budget]
        room = budget - self._hardware.area_of(Counter(ports))

        def worth(candidate: Candidate) -> float:
            words = (1 << candidate.variable_bits.bit_count()) / (1 << OPERAND_BITS)
            shares = thrift * added[candidate.term] / room + words / _ENCODINGS / 2
            return gains[candidate] / (shares + 1 / MOST_INSTRUCTIONS)

        queue = [(-worth(candidate), index, False) for index, candidate in enumerate(left)]
        heapq.heapify(queue)
        while queue and len(chosen) < MOST_INSTRUCTIONS and self._effort < 2 * self._allowance:
            _, index, is_fresh = heapq.heappop(queue)
            if is_fresh:
                return left[index]
            gains[left[index]] = self._gain(left[index], chosen)
            if gains[left[index]] >= LEAST_GAIN:
                heapq.heappush(queue, (-worth(left[index]), index, True))
        return None

    def _prune(self, chosen: list[Candidate]) -> None:
        """Drop those that the latest has made needless."""
        for candidate in chosen[:-1]:
            if self._gain(candidate, [c for c in chosen if c != candidate]) < LEAST_GAIN:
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
            coverer, _, weight, scheduler = self._sites[index]
            earlier_effort = coverer.effort
            uses = [use for candidate in chosen for use in self._uses[candidate][index]]
            if len(coverer.region.nodes) > _LONGEST_SCHEDULED:
                saving = coverer.plain_cost - coverer.cover(uses).cost
            else:
                saving = schedule.saving if (schedule := scheduler.schedule(uses)) else 0.0
            self._savings[key] = weight * saving
            self._effort += coverer.effort - earlier_effort
        return self._savings[key]
