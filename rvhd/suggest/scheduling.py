"""Turns a covered region back into instructions: puts them in order, and gives out registers.

Loads and stores keep their order, whatever their addresses, so neither aliasing nor devices matter.
Only the registers that the region wrote before are written, and those that are live at its end get
the values that they had.

New instructions may leave a loop nothing to do while it waits for a load. Its branch then fills
that slot: the loop is *rotated*, so that the rest of each round comes after the branch.
"""

import heapq
from bisect import bisect_right, insort
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from rvhd.flow import registers_in
from rvhd.isa.sizes import BASE_SIZE
from rvhd.suggest.covering import Cover, Coverer, Use
from rvhd.suggest.liveness import POINTERS
from rvhd.suggest.regions import REGISTERS, Region

#: A smaller difference between two costs is rounding.
_NOTHING = 1e-6


class Step(NamedTuple):
    """An instruction whose register operands are still values."""

    node: int
    use: Use | None
    reads: dict[str, int]
    writes: dict[str, int]
    #: The node of its load or store, or zero.
    access: int
    jumps: bool


class Schedule(NamedTuple):
    steps: list[Step]
    #: The register of each value.
    registers: dict[int, int]
    #: What one execution costs less than before.
    saving: float
    #: So many of the steps before a loop's branch are to run after it.
    rotated: int = 0


class _Conflict(Exception):
    """The instructions cannot be ordered, or lack a register. The uses are the likely causes."""

    def __init__(self, steps: list[Step]) -> None:
        self.uses = [step.use for step in steps if step.use]


class Scheduler:
    """`stall` is what waiting for a load costs."""

    def __init__(self, coverer: Coverer, stall: float) -> None:
        self._coverer, self._region, self._stall = coverer, coverer.region, stall
        self._old_stalls = _stalls([_step(self._region, n, None) for n in self._region.nodes])
        #: What came of each cover: a schedule, or the uses that stood in its way.
        self._known: dict[tuple[object, ...], Schedule | list[Use]] = {}

    def schedule(self, uses: list[Use]) -> Schedule | None:
        """With as many of the uses as fit and gain."""
        while (cover := self._coverer.cover(uses)).cost < self._coverer.plain_cost - _NOTHING:
            key = tuple((id(use.match), use.candidate) for use in cover.steps.values() if use)
            if key not in self._known:
                self._known[key] = self._attempt(cover)
            outcome = self._known[key]
            if isinstance(outcome, Schedule):
                return outcome if outcome.saving > _NOTHING else None
            if not outcome:
                break
            worst = min(outcome, key=lambda use: use.match.replaced - use.cost)
            uses = [use for use in uses if use.match is not worst.match]
        return None

    def _attempt(self, cover: Cover) -> Schedule | list[Use]:
        steps = [_step(self._region, number, use) for number, use in reversed(cover.steps.items())]
        try:
            order, registers = _arranged(self._region, steps)
        except _Conflict as conflict:
            return conflict.uses
        added_stalls = _stalls(order) - self._old_stalls
        saving = self._coverer.plain_cost - cover.cost - self._stall * added_stalls
        schedule = Schedule(order, registers, saving)
        # A stall that the program had before is not for new instructions to take credit for.
        return _rotated(self._region, schedule, self._stall) if added_stalls > 0 else schedule


def _rotated(region: Region, schedule: Schedule, stall: float) -> Schedule:
    """If there is room for a jump into the loop, and for the end of the last round after it."""
    if region.entry_jump is None:
        return schedule
    *body, branch = schedule.steps
    room = (region.end - region.start) // BASE_SIZE - len(schedule.steps) - 1

    def registers(operands: dict[str, int]) -> set[int]:
        return {schedule.registers[value] for value in operands.values()}

    for count, step in enumerate(body[:0:-1][: max(room, 0)], 1):
        if registers(step.writes) & registers(branch.reads):
            break
        if registers(step.reads) & registers(branch.writes):
            break
        one_round = [*body[:-count], branch, *body[-count:], body[0]]
        gain = stall * (_stalls(schedule.steps) - _stalls(one_round)) - region.entry_jump
        if gain > _NOTHING:
            return schedule._replace(saving=schedule.saving + gain, rotated=count)
    return schedule


def _arranged(region: Region, steps: list[Step]) -> tuple[list[Step], dict[int, int]]:
    """A new instruction may stand where the last or the first of those that it replaces stood."""
    earlier, conflicts = _dependences(region, steps), []
    for place, avoids_stalls in ((-1, True), (-1, False), (0, False)):
        ranks = [step.use.match.members[place] if step.use else step.node for step in steps]
        order = _ordered(steps, earlier, ranks, avoids_stalls)
        try:
            return order, _allocated(region, order)
        except _Conflict as conflict:
            conflicts.append(conflict)
    raise conflicts[0]


def _step(region: Region, number: int, use: Use | None) -> Step:
    node = region.nodes[number]
    reads, writes = node.operands, {"rd": number} if node.register else {}
    members = use.match.members if use else [number]
    if use:
        reads = dict(zip(use.candidate.source_names, use.match.sources, strict=True))
    if use and use.match.stepped:
        writes["rs1"] = use.match.stepped
    access = next((member for member in members if region.nodes[member].accesses), 0)
    return Step(number, use, reads, writes, access, not node.register and not access)


def _stalls(order: list[Step]) -> int:
    return sum(_loaded_by(first) in second.reads.values() for first, second in pairwise(order))


def _loaded_by(step: Step) -> int | None:
    return step.writes.get("rd") if step.access else None


def _dependences(region: Region, steps: list[Step]) -> list[set[int]]:
    """For each step, the indexes of those that must come before it."""
    earlier: list[set[int]] = [set() for _ in steps]
    maker = {value: n for n, step in enumerate(steps) for value in step.writes.values()}
    readers = defaultdict(set)
    for index, step in enumerate(steps):
        for value in step.reads.values():
            readers[value].add(index)
            if value in maker:
                earlier[index].add(maker[value])
    accesses = sorted((step.access, index) for index, step in enumerate(steps) if step.access)
    for (_, first), (_, second) in pairwise(accesses):
        earlier[second].add(first)
    for index, step in enumerate(steps):
        if "rs1" in step.writes:
            earlier[index] |= readers[step.reads["rs1"]] - {index}
        if step.jumps:
            earlier[index] |= set(range(len(steps))) - {index}
    for register, value in region.results.items():
        if value in maker:
            earlier[maker[value]] |= readers[register] - {maker[value]}
    return earlier


def _ordered(
    steps: list[Step], earlier: list[set[int]], ranks: list[int], avoids_stalls: bool
) -> list[Step]:
    later = defaultdict(list)
    for index, others in enumerate(earlier):
        for other in others:
            later[other].append(index)
    waiting = list(map(len, earlier))
    ready = [(ranks[index], index) for index, count in enumerate(waiting) if not count]
    heapq.heapify(ready)
    order: list[Step] = []
    loaded = None
    while ready:
        choice = heapq.heappop(ready)
        if avoids_stalls and loaded in steps[choice[1]].reads.values():
            free = [entry for entry in ready if loaded not in steps[entry[1]].reads.values()]
            if free:
                ready[ready.index(min(free))], choice = choice, min(free)
                heapq.heapify(ready)
        step = steps[choice[1]]
        order.append(step)
        loaded = _loaded_by(step)
        for index in later[choice[1]]:
            waiting[index] -= 1
            if not waiting[index]:
                heapq.heappush(ready, (ranks[index], index))
    if len(order) < len(steps):
        raise _Conflict([steps[index] for index in _cycle(earlier, waiting)])
    return order


def _cycle(earlier: list[set[int]], waiting: list[int]) -> list[int]:
    index, path = next(n for n, count in enumerate(waiting) if count), list[int]()
    while index not in path:
        path.append(index)
        index = min(other for other in earlier[index] if waiting[other])
    return path[path.index(index) :]


def _allocated(region: Region, order: list[Step]) -> dict[int, int]:
    """A register for each value, from the step that sets it to the last that reads it."""
    end = len(order) + 1
    #: A stepped pointer shares the register of the value that it was before.
    first_of = {value: value for value in range(REGISTERS)}
    born, dies = dict.fromkeys(range(REGISTERS), -1), dict.fromkeys(range(REGISTERS), -1)
    for time, step in enumerate(order):
        for value in step.reads.values():
            dies[first_of[value]] = time
        for name, value in step.writes.items():
            first = first_of[value] = first_of[step.reads[name]] if name == "rs1" else value
            born.setdefault(first, time)
            dies[first] = time + 1
    fixed = {register: register for register in range(REGISTERS)}
    for register, value in region.results.items():
        dies[first_of[value]] = end
        is_overwritten = any(s.reads["rs1"] == value for s in order if "rs1" in s.writes)
        if fixed.setdefault(first_of[value], register) != register or is_overwritten:
            raise _Conflict(_involving(order, first_of, first_of[value]))

    busy: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def slack(register: int, value: int) -> int | None:
        """How long it then stays free; None if it is not free for the value's whole life."""
        spans = busy[register]
        index = bisect_right(spans, (born[value], end))
        next_start = spans[index][0] if index < len(spans) else end
        is_free = (not index or spans[index - 1][1] <= born[value]) and dies[value] <= next_start
        return next_start - dies[value] if is_free else None

    registers: dict[int, int] = {}
    pool = registers_in(region.written & ~POINTERS)
    for value in [*fixed, *(value for value in born if value not in fixed)]:
        choices = [fixed[value]] if value in fixed else pool
        own = region.nodes[value].register if value in region.nodes else value
        if own in choices and slack(own, value) is not None:
            choices = [own]
        free = {r: left for r in choices if (left := slack(r, value)) is not None}
        if not free:
            nearby = [step for step in order[born[value] :] if step.use]
            raise _Conflict(_involving(order, first_of, value) or nearby[:1] or order)
        registers[value] = min(free, key=free.__getitem__)
        insort(busy[registers[value]], (born[value], dies[value]))
    return {value: registers[first] for value, first in first_of.items()}


def _involving(order: list[Step], first_of: dict[int, int], first: int) -> list[Step]:
    """The new instructions that read or set this value; if some step it, only those."""
    steps = [
        step
        for step in order
        if step.use
        and first in (first_of[v] for v in (*step.reads.values(), *step.writes.values()))
    ]
    return [step for step in steps if "rs1" in step.writes] or steps
