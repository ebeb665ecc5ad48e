"""Turns a covered region back into instructions, by list scheduling.

Loads and stores keep their order, whatever their addresses, so neither aliasing nor devices matter.

New instructions may leave a loop nothing to do while it waits for a load. Its branch then fills
that slot: the loop is *rotated*, so that the rest of each round comes after the branch.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from rvhd.isa.sizes import BASE_SIZE
from rvhd.suggest.allocation import Allocator, Conflict, Step
from rvhd.suggest.covering import EPSILON, Cover, Coverer, Use
from rvhd.suggest.regions import Region


class Schedule(NamedTuple):
    steps: list[Step]
    #: The register of each value.
    registers: dict[int, int]
    #: How much less one execution costs than before.
    saving: float
    #: How many of the steps before a loop's branch are to run after it.
    rotated: int = 0


class Scheduler:
    """`stall` is what waiting for a load costs."""

    def __init__(self, coverer: Coverer, stall: float) -> None:
        self._coverer = coverer
        self._region = coverer.region
        self._stall = stall
        self._old_stalls = _stalls([_step(self._region, n, None) for n in self._region.nodes])
        #: For each cover that was tried: its schedule, or the uses that prevented one.
        self._known: dict[tuple[object, ...], Schedule | list[Use]] = {}

    def schedule(self, uses: list[Use]) -> Schedule | None:
        """Schedule as many of the uses as fit. Return None if nothing is gained."""
        while (cover := self._coverer.cover(uses)).cost < self._coverer.plain_cost - EPSILON:
            key = tuple((id(use.match), use.candidate) for use in cover.steps.values() if use)
            if key not in self._known:
                self._known[key] = self._attempt(cover)
            outcome = self._known[key]
            if isinstance(outcome, Schedule):
                return outcome if outcome.saving > EPSILON else None
            if not outcome:
                break
            worst = min(outcome, key=lambda use: use.match.replaced - use.cost)
            uses = [use for use in uses if use.match is not worst.match]
        return None

    def _attempt(self, cover: Cover) -> Schedule | list[Use]:
        steps = [_step(self._region, number, use) for number, use in reversed(cover.steps.items())]
        try:
            order, registers = _arranged(self._region, steps)
        except Conflict as conflict:
            return conflict.uses
        added_stalls = _stalls(order) - self._old_stalls
        saving = self._coverer.plain_cost - cover.cost - self._stall * added_stalls
        schedule = Schedule(order, registers, saving)
        # Only an added stall is removed, or the new instructions would get unearned credit.
        return _rotated(self._region, schedule, self._stall) if added_stalls > 0 else schedule


def _rotated(region: Region, schedule: Schedule, stall: float) -> Schedule:
    """Rotate a loop if that gains, and there is room for an entry jump and the last round's end."""
    if region.entry_jump is None:
        return schedule
    *body, branch = schedule.steps
    room = (region.end - region.start) // BASE_SIZE - len(schedule.steps) - 1

    def registers(operands: dict[str, int]) -> set[int]:
        return {schedule.registers[value] for value in operands.values()}

    for count in range(1, min(len(body) - 1, room) + 1):
        step = body[-count]
        if registers(step.writes) & registers(branch.reads):
            break
        if registers(step.reads) & registers(branch.writes):
            break
        one_round = [*body[:-count], branch, *body[-count:], body[0]]
        gain = stall * (_stalls(schedule.steps) - _stalls(one_round)) - region.entry_jump
        if gain > EPSILON:
            return schedule._replace(saving=schedule.saving + gain, rotated=count)
    return schedule


def _arranged(region: Region, steps: list[Step]) -> tuple[list[Step], dict[int, int]]:
    """Order the steps and allocate registers, trying less ambitious orders until one fits."""
    earlier = _dependences(region, steps)
    # A new instruction goes where the last of those that it replaces was, or else the first.
    at_last = [step.use.match.members[-1] if step.use else step.node for step in steps]
    at_first = [step.use.match.members[0] if step.use else step.node for step in steps]
    conflicts = []
    for ranks, avoids_stalls in ((at_last, True), (at_last, False), (at_first, False)):
        order = _ordered(steps, earlier, ranks, avoids_stalls)
        try:
            return order, Allocator(region, order).allocate()
        except Conflict as conflict:
            conflicts.append(conflict)
    raise conflicts[0]


def _step(region: Region, number: int, use: Use | None) -> Step:
    node = region.nodes[number]
    reads = node.operands
    writes = {"rd": number} if node.register else {}
    members: tuple[int, ...] = (number,)
    if use:
        members = use.match.members
        reads = dict(zip(use.candidate.source_names, use.match.sources, strict=True))
        if use.match.stepped:
            writes["rs1"] = use.match.stepped
    access = next((member for member in members if region.nodes[member].accesses), 0)
    return Step(number, use, reads, writes, access, jumps=not node.register and not access)


def _stalls(order: list[Step]) -> int:
    return sum(_loaded_by(first) in second.reads.values() for first, second in pairwise(order))


def _loaded_by(step: Step) -> int | None:
    return step.writes.get("rd") if step.access else None


def _dependences(region: Region, steps: list[Step]) -> list[set[int]]:
    """For each step, the indexes of those that must come before it."""
    earlier: list[set[int]] = [set() for _ in steps]
    producer = {value: n for n, step in enumerate(steps) for value in step.writes.values()}
    readers = defaultdict(set)
    for index, step in enumerate(steps):
        for value in step.reads.values():
            readers[value].add(index)
            if value in producer:
                earlier[index].add(producer[value])
    accesses = sorted((step.access, index) for index, step in enumerate(steps) if step.access)
    for (_, first), (_, second) in pairwise(accesses):
        earlier[second].add(first)
    for index, step in enumerate(steps):
        if step.updates_source:
            earlier[index] |= readers[step.reads["rs1"]] - {index}
        if step.jumps:
            earlier[index] |= set(range(len(steps))) - {index}
    for register, value in region.results.items():
        if value in producer:
            earlier[producer[value]] |= readers[register] - {producer[value]}
    return earlier


def _ordered(
    steps: list[Step], earlier: list[set[int]], ranks: list[int], avoids_stalls: bool
) -> list[Step]:
    """Take the ready step of the lowest rank, passing over any that would wait for a load."""
    later = defaultdict(list)
    for index, others in enumerate(earlier):
        for other in others:
            later[other].append(index)
    waiting = list(map(len, earlier))
    ready = [index for index, count in enumerate(waiting) if not count]
    order: list[Step] = []
    loaded = None
    while ready:
        choices = ready
        if avoids_stalls and loaded is not None:
            choices = [i for i in ready if loaded not in steps[i].reads.values()] or ready
        choice = min(choices, key=lambda index: (ranks[index], index))
        ready.remove(choice)
        order.append(steps[choice])
        loaded = _loaded_by(steps[choice])
        for index in later[choice]:
            waiting[index] -= 1
            if not waiting[index]:
                ready.append(index)
    if len(order) < len(steps):
        raise Conflict([steps[index] for index in _cycle(earlier, waiting)])
    return order


def _cycle(earlier: list[set[int]], waiting: list[int]) -> list[int]:
    """The indexes of some steps that wait for each other."""
    index = next(n for n, count in enumerate(waiting) if count)
    path = []
    while index not in path:
        path.append(index)
        index = min(other for other in earlier[index] if waiting[other])
    return path[path.index(index) :]
