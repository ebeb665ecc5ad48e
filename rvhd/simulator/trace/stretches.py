"""Cuts a run down to its measured calls, for followers as slow as the RTL and the gates."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.costs.sampling import NEVER
from rvhd.simulator.calls import call_layout
from rvhd.simulator.machine import Driver, Machine
from rvhd.simulator.records import Batch
from rvhd.simulator.trace.recorder import BATCH_RECORDS


def counted_rows(machine: Machine, records: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these records the machine's reports cover."""
    if machine.measured is None:
        return np.ones(len(records), bool)
    return np.asarray(records["context"] & call_layout.MEASURED != 0)


class Stretches:
    """Inside its `with` block, a trace ends once `gap` instructions have gone unmeasured.

    A machine that measures no function is one stretch.
    """

    def __init__(self, machine: Machine, gap: int, max_measured: int = NEVER) -> None:
        self._machine = machine
        self._gap = gap
        self._measured_left = max_measured
        self._block = ExitStack()

    def __enter__(self) -> Stretches:
        if self._machine.measured:
            driver = Driver(lambda limit: self._inner.run(limit), self._trace)
            self._inner: Driver = self._block.enter_context(self._machine.driven_by(driver))
        return self

    def __exit__(self, *_: object) -> None:
        self._block.close()

    def limits(self, max_instructions: int | None) -> Iterator[int | None]:
        """Run to each stretch at full speed, and give the limit with which to trace it."""
        machine = self._machine
        if machine.measured is None:
            yield max_instructions
            return
        until = machine.instructions + (NEVER if max_instructions is None else max_instructions)
        while self._measured_left > 0 and self._reach_call(machine.measured[1], until):
            yield until - machine.instructions
            if machine.outcome is None or machine.outcome.reason != "limit":
                break
        if machine.outcome is None or machine.outcome.reason != "interrupt":
            machine.report().require_calls(machine.outcome.message if machine.outcome else "")

    def _reach_call(self, entry: int, until: int) -> bool:
        machine = self._machine
        if machine.is_in_measured_call or machine.pc == entry:
            return machine.instructions < until
        with machine.breakpoints.temporarily([entry]) as added:
            outcome = self._inner.run(until - machine.instructions)
        return outcome.reason == "breakpoint" and machine.pc in added

    def _trace(self, max_instructions: int | None) -> Generator[Batch, None, None]:
        machine = self._machine
        until = machine.instructions + (NEVER if max_instructions is None else max_instructions)
        last_measured = machine.instructions
        while self._measured_left > 0 and machine.instructions - last_measured < self._gap:
            step = min(self._gap, BATCH_RECORDS, self._measured_left, until - machine.instructions)
            for batch in self._inner.trace(step):
                if measured := int(counted_rows(machine, batch.records).sum()):
                    self._measured_left -= measured
                    last_measured = machine.instructions
                yield batch
            if not step or machine.outcome is None or machine.outcome.reason != "limit":
                return
