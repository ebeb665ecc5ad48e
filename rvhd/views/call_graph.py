"""Who called whom and how often, from a run's counts.

A direct call, a tail call and a fall into the next function have exact counts. Arrivals that none
of those explain came through a pointer, or else from outside: the start, Python or a trap. The
engine notes which pointers led where, though not how often; mostly the counts then settle it.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from operator import or_
from typing import NamedTuple

from rvhd.flow import Code, flow_of
from rvhd.isa import Decoded
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.simulator import Report
from rvhd.system.tally import Events

#: The caller of whatever the program itself did not call.
OUTSIDE = ""
_FITTING_ROUNDS = 30
#: The address of a jump, and where it led.
Jump = tuple[int, int]
_SOURCE = 0
_TARGET = 1


class Call(NamedTuple):
    """`times` is an estimate unless `is_exact`."""

    caller: str
    callee: str
    times: int
    is_exact: bool = True


def calls_of(report: Report, pointer_jumps: Iterable[Jump]) -> list[Call]:
    """The most frequent calls come first. `pointer_jumps` are those of `Machine.indirect_jumps`."""
    return sorted(_Flows(report).calls(pointer_jumps), key=lambda call: (-call.times, call))


class _Flows:
    def __init__(self, report: Report) -> None:
        self._functions = report.functions
        self._sites = report.sites.tally
        self._code = Code.of(report.program.segments, report.isa)
        self._edges: dict[tuple[str, str], int] = defaultdict(int)
        self._estimated: set[tuple[str, str]] = set()
        #: What nothing explains yet: arrivals at an address, and jumps through a pointer from one.
        self._arrivals: Counter[int] = Counter()
        self._departures: Counter[int] = Counter()
        self._call_sites: set[int] = set()

    def calls(self, pointer_jumps: Iterable[Jump]) -> Iterator[Call]:
        pointer_jumps = list(pointer_jumps)
        self._follow_code({*self._functions.starts, *(target for _, target in pointer_jumps)})
        self._follow_pointers(pointer_jumps)
        for pc, times in self._arrivals.items():
            # A `longjmp` or an `mret` lands in the middle of a function, and starts nothing.
            if times > 0 and self._functions.start_at(pc) == pc:
                yield Call(OUTSIDE, self._functions.name_at(pc), times)
        for edge, total in self._edges.items():
            yield Call(*edge, total, edge not in self._estimated)

    def _follow_code(self, entrances: set[int]) -> None:
        """Arrivals matter only at `entrances`, so straight code elsewhere is passed over."""
        onward: dict[Jump, int] = defaultdict(int)
        near = {pc - distance for pc in entrances for distance in (0, SHORT_SIZE, BASE_SIZE)}
        jumping = {number for number, (_, events) in enumerate(self._sites.rows) if events.taken}
        is_near = map(near.__contains__, self._sites.addresses)
        has_jumped = map(jumping.__contains__, self._sites.numbers)
        chosen = self._sites.selection(bytes(map(or_, is_near, has_jumped)))
        isa = self._code.isa
        for pc, (instruction, events) in chosen.items():
            if events.interrupts:  # they are counted at the handler, which nothing has called
                events = Events(traps=events.traps - events.interrupts)
            visits = events.count + events.traps
            self._arrivals[pc] = self._arrivals.get(pc, 0) + visits
            decoded = self._code.at(pc) if events.taken or isa.compressed else None
            if events.taken and decoded and decoded.instruction is instruction:
                self._jump(pc, decoded, events.taken)
            following = pc + (decoded.size if decoded else isa.alignment)
            if pc in self._call_sites or (instruction and instruction.effects.system):
                # A call or an `ecall` that is the last word of a function does not come back.
                if self._functions.start_at(following) != following:
                    onward[pc, following] += visits
            elif visits != events.taken:
                onward[pc, following] += visits - events.taken
        for (pc, following), times in onward.items():
            times = min(times, self._arrivals.get(following, 0))
            if times > 0:
                self._arrive(pc, following, times, is_call=False)

    def _jump(self, pc: int, decoded: Decoded, times: int) -> None:
        flow = flow_of(decoded)
        target = self._code.target(pc)
        if flow == "call":
            self._call_sites.add(pc)
        if target is not None:
            self._arrive(pc, target, times, flow == "call")
        elif flow != "return":
            self._departures[pc] += times

    def _follow_pointers(self, seen: Iterable[Jump]) -> None:
        departures = self._departures
        arrivals = self._arrivals
        jumps = sorted((pc, to) for pc, to in seen if departures[pc] > 0 and arrivals[to] > 0)
        settled = self._settle(jumps)
        unsettled = [(pc, to) for pc, to in jumps if departures[pc] > 0 and arrivals[to] > 0]
        fitted = self._fit(unsettled)
        # The engine may have missed a jump, and then any of the counts could be off.
        is_complete = (+departures).total() <= len(fitted)  # rounding leaves a few
        for flows, is_exact in ((settled, is_complete), (fitted, False)):
            for (pc, target), times in flows.items():
                self._link(pc, target, times, pc in self._call_sites, is_exact)
        if not is_complete:
            self._guess_missed()

    def _settle(self, jumps: list[Jump]) -> Counter[Jump]:
        """Where only one jump is left from an address, or to one, its count follows."""
        ends: dict[tuple[int, int], set[Jump]] = defaultdict(set)
        for jump in jumps:
            for end in enumerate(jump):
                ends[end].add(jump)
        settled: Counter[Jump] = Counter()
        waiting = sorted(ends, reverse=True)
        while waiting:
            if len(remaining := ends[waiting.pop()]) == 1:
                (jump,) = remaining
                settled[jump] = times = min(self._departures[jump[0]], self._arrivals[jump[1]])
                self._departures[jump[0]] -= times
                self._arrivals[jump[1]] -= times
                for end in enumerate(jump):
                    ends[end].discard(jump)
                    waiting.append(end)
        return +settled

    def _fit(self, jumps: list[Jump]) -> Counter[Jump]:
        """Scale the jumps' counts in turn to the arrivals and to the departures."""
        counts = dict.fromkeys(jumps, 1.0)
        sides = [(_TARGET, self._arrivals), (_SOURCE, self._departures)]
        for side, totals in sides * _FITTING_ROUNDS:
            sums: dict[int, float] = defaultdict(float)
            for jump, times in counts.items():
                sums[jump[side]] += times
            counts = {j: times * totals[j[side]] / sums[j[side]] for j, times in counts.items()}
        fitted = Counter({jump: max(round(times), 1) for jump, times in counts.items()})
        for (pc, target), times in fitted.items():
            self._departures[pc] -= times
            self._arrivals[target] = 0
        return fitted

    def _guess_missed(self) -> None:
        """The call with the most departures left takes the function with the most arrivals left."""
        busiest_first = enumerate((+self._departures).most_common())
        sites = [(-left, rank, pc) for rank, (pc, left) in busiest_first if pc in self._call_sites]
        heapify(sites)
        for target, arrivals in (+self._arrivals).most_common():
            if sites and self._functions.start_at(target) == target:
                _, rank, site = heappop(sites)
                times = min(self._departures[site], arrivals)
                self._departures[site] -= times
                self._arrivals[target] -= times
                self._link(site, target, times, is_call=True, is_exact=False)
                if self._departures[site]:
                    heappush(sites, (-self._departures[site], rank, site))

    def _arrive(self, pc: int, target: int, times: int, is_call: bool) -> None:
        self._arrivals[target] = self._arrivals.get(target, 0) - times
        self._link(pc, target, times, is_call, is_exact=True)

    def _has_run(self, pc: int) -> bool:
        index = bisect_left(self._sites.addresses, pc)
        return pc in self._sites.addresses[index : index + 1]

    def _link(self, pc: int, target: int, times: int, is_call: bool, is_exact: bool) -> None:
        edge = self._functions.name_at(pc), self._functions.name_at(target)
        if (is_call or edge[0] != edge[1]) and self._has_run(target):
            self._edges[edge] += times
            if not is_exact:
                self._estimated.add(edge)
