"""Gives a register to each value of a scheduled region, by the values' live ranges.

Only the registers that the region wrote before are written, and those that are live at its end get
the values that they had. Nothing is ever spilled or copied: if the registers do not suffice, the
scheduler gives up one of the new instructions.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rvhd.flow import registers_in
from rvhd.suggest.covering import Use
from rvhd.suggest.liveness import ALWAYS_LIVE
from rvhd.suggest.regions import REGISTERS, Region


class Step(NamedTuple):
    """An instruction whose register operands are still values."""

    node: int
    use: Use | None
    reads: dict[str, int]
    writes: dict[str, int]
    #: The node of its load or store, or zero.
    access: int
    jumps: bool

    @property
    def updates_source(self) -> bool:
        return "rs1" in self.writes


class Conflict(Exception):
    """The instructions cannot be ordered, or lack a register. `uses` are the likely causes."""

    def __init__(self, steps: list[Step]) -> None:
        self.uses = [step.use for step in steps if step.use]


class Allocator:
    def __init__(self, region: Region, order: list[Step]) -> None:
        self._region = region
        self._order = order
        #: A time after all the steps.
        self._exit = len(order) + 1
        #: Each value's live range, named by its first value. An updated source continues a range.
        self._range_of = {value: value for value in range(REGISTERS)}
        self._starts = dict.fromkeys(range(REGISTERS), -1)
        self._ends = dict.fromkeys(range(REGISTERS), -1)
        #: For each register, the starts and ends of the ranges that it has been given, in order.
        self._busy: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for time, step in enumerate(order):
            for value in step.reads.values():
                self._ends[self._range_of[value]] = time
            for name, value in step.writes.items():
                live_range = self._range_of[step.reads[name]] if name == "rs1" else value
                self._range_of[value] = live_range
                self._starts.setdefault(live_range, time)
                self._ends[live_range] = time + 1
        for value in region.results.values():
            self._ends[self._range_of[value]] = self._exit

    def allocate(self) -> dict[int, int]:
        """Return the register of each value, or raise `Conflict`."""
        fixed = self._fixed_registers()
        pool = registers_in(self._region.written & ~ALWAYS_LIVE)
        registers = {}
        for live_range, register in fixed.items():
            registers[live_range] = self._take(live_range, [register])
        for live_range in self._starts:
            if live_range not in fixed:
                registers[live_range] = self._take(live_range, pool)
        return {value: registers[live_range] for value, live_range in self._range_of.items()}

    def _fixed_registers(self) -> dict[int, int]:
        """A range that enters or leaves the region has no choice of register."""
        fixed = {register: register for register in range(REGISTERS)}
        overwritten = {step.reads["rs1"] for step in self._order if step.updates_source}
        for register, value in self._region.results.items():
            live_range = self._range_of[value]
            if fixed.setdefault(live_range, register) != register or value in overwritten:
                raise Conflict(self._new_steps_on(live_range))
        return fixed

    def _take(self, live_range: int, choices: Sequence[int]) -> int:
        """Take the register that the program used if it is free, and otherwise the tightest fit."""
        start = self._starts[live_range]
        register = self._region.register_of(live_range)
        if register not in choices or self._slack(register, live_range) is None:
            slacks = {choice: self._slack(choice, live_range) for choice in choices}
            free = {choice: slack for choice, slack in slacks.items() if slack is not None}
            if not free:
                following = [step for step in self._order[start:] if step.use]
                raise Conflict(self._new_steps_on(live_range) or following[:1] or self._order)
            register = min(free, key=free.__getitem__)
        insort(self._busy[register], (start, self._ends[live_range]))
        return register

    def _slack(self, register: int, live_range: int) -> int | None:
        """How long the register stays free after the range, or None if it is busy during it."""
        start, end = self._starts[live_range], self._ends[live_range]
        busy = self._busy[register]
        index = bisect_right(busy, (start, self._exit))
        if index and busy[index - 1][1] > start:
            return None
        next_start = busy[index][0] if index < len(busy) else self._exit
        return next_start - end if end <= next_start else None

    def _new_steps_on(self, live_range: int) -> list[Step]:
        """The new instructions that use a range. If any updates a source, only those count."""
        steps = []
        for step in self._order:
            values = (*step.reads.values(), *step.writes.values())
            if step.use and any(self._range_of[value] == live_range for value in values):
                steps.append(step)
        return [step for step in steps if step.updates_source] or steps
