"""Runs a machine for viewers, tracing only what they look at and running the rest at full speed.

The way to a window of cycles is covered in ever shorter runs, and the way to a function by a
breakpoint. Tracing runs a little past either, and the records are then cut exactly.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.flow import flow_of
from rvhd.simulator.machine import Driver, Machine
from rvhd.simulator.records import Batch
from rvhd.simulator.stops import INTERRUPT_STATUS, Outcome
from rvhd.simulator.trace.frames import Frame, Frames
from rvhd.system.sram import WORD_BITS

#: The end of a window that has none.
FOREVER = 1 << 62
EVERY_CYCLE = range(FOREVER)
#: Tracing starts about this many cycles before a window.
_LEAD_IN = 2000
#: How many instructions are traced between checks of whether a viewer still needs them.
_FIRST_STRETCH = 256
_LONGEST_STRETCH = 1 << 16
#: Tracing this many instructions takes about as long as stopping at a breakpoint.
_WORTH_SKIPPING = 4096


class Viewer(ABC):
    """Looks at the records of a window of cycles, and sets `is_done` when it has seen enough."""

    def __init__(self, window: range = EVERY_CYCLE) -> None:
        if window.start < 0 or window.step != 1 or not window:
            raise RvhdError(f"the window {window.start}:{window.stop} holds no cycles")
        self.window = window
        self.is_done = False

    def restart(self, stack: Sequence[Frame]) -> None:  # noqa: B027
        """The next records do not follow on from the last, and run under these frames."""

    @abstractmethod
    def take(self, records: NDArray[Any], next_pc: int) -> None:
        """Consecutive records, which may reach beyond the window on either side."""

    def flush(self) -> None:  # noqa: B027
        """The machine is about to run on."""

    def in_window(self, records: NDArray[Any]) -> slice:
        """The records that start in the window. A later one means that the viewer is done."""
        if self.window is EVERY_CYCLE:
            return slice(0, len(records))
        first, end = records["cycle"].searchsorted(
            np.array([self.window.start, self.window.stop], np.uint64)
        )
        self.is_done |= bool(end < len(records))
        return slice(int(first), int(end))


class Follower:
    """With `functions`, viewers see only the calls of those, with all that they call in turn.

    By default they see those of the function that the machine measures, if it has one.
    Inside its `with` block, the machine's own `run`, `call` and `trace` are followed too.
    """

    def __init__(
        self, machine: Machine, *viewers: Viewer, functions: Iterable[str | int] = ()
    ) -> None:
        self._machine = machine
        self._inner = Driver(machine.run, machine.trace)
        self._block = ExitStack()
        self._viewers = viewers
        self._entries = [_entry_of(machine, function) for function in functions]
        if machine.measured and not self._entries:
            self._entries.append(machine.measured[1])
        timing = machine.timing
        #: The most cycles that an instruction can take without its beats, with a trap before it.
        self._slowest = max(map(timing.slowest, machine.isa)) + timing.check
        self._slowest += max((timing.trap, *timing.traps.values()))
        self._slowest += timing.off_chip.latency + 2 * timing.off_chip.wait(WORD_BITS)
        #: The pc and the instruction count at which the last record left the machine.
        self._place: tuple[int, int] | None = None
        self._stretch = _FIRST_STRETCH

    def __enter__(self) -> Follower:
        driver = Driver(self.run, self.trace)
        self._inner = self._block.enter_context(self._machine.driven_by(driver))
        return self

    def __exit__(self, *_: object) -> None:
        self._block.close()
        self._inner = Driver(self._machine.run, self._machine.trace)

    def run(self, max_instructions: int | None = None) -> Outcome:
        """As `Machine.run`."""
        machine = self._machine
        until = machine.instructions + (FOREVER if max_instructions is None else max_instructions)
        try:
            while self._watching and machine.instructions < until:
                outcome = self._advance(until)
                if outcome and outcome.reason != "limit":
                    return outcome
        except KeyboardInterrupt:
            machine.outcome = Outcome("interrupt", INTERRUPT_STATUS, "interrupted")
            return machine.outcome
        if not self._watching:
            for entry in self._entries:
                machine.breakpoints.retire(entry)
        return self._inner.run(until - machine.instructions)

    def trace(self, max_instructions: int | None = None) -> Generator[Batch, None, None]:
        """As `Machine.trace`."""
        machine = self._machine
        if self._place != (machine.pc, machine.instructions):
            self._find_place()
        for batch in self._inner.trace(max_instructions):
            if self._entries:
                self._show_calls(batch.records)
            else:
                self._show(batch.records, machine.pc)
            for viewer in self._viewers:
                viewer.flush()
            yield batch
        self._place = machine.pc, machine.instructions

    @cached_property
    def _frames(self) -> Frames:
        return Frames(self._machine, self._entries)

    @property
    def _watching(self) -> list[Viewer]:
        return [viewer for viewer in self._viewers if not viewer.is_done]

    def _advance(self, until: int) -> Outcome | None:
        machine = self._machine
        before = machine.instructions
        start = min(viewer.window.start for viewer in self._watching)
        if start - machine.cycles > _LEAD_IN:
            outcome = self._approach(start - _LEAD_IN // 2, until - before)
            if machine.instructions > before or outcome.reason != "limit":
                return outcome
        if self._place != (machine.pc, machine.instructions):
            if start - machine.cycles > _LEAD_IN // 4 + self._slowest and self._should_step_on():
                return self._inner.run(1)
            self._find_place()
        if self._entries and not self._frames.stack and machine.pc not in self._entries:
            return self._run_to_entry(until - before)

        for _ in self.trace(min(until - before, self._stretch)):
            pass
        self._stretch = min(2 * self._stretch, _LONGEST_STRETCH)
        return machine.outcome

    def _approach(self, cycle: int, max_instructions: int) -> Outcome:
        """Cover part of the way to a cycle, sure not to pass it: streams may take half the way."""
        half = (cycle - self._machine.cycles) // 2
        with self._machine.limiting_beats(half):
            return self._inner.run(min(half // self._slowest, max_instructions))

    def _should_step_on(self) -> bool:
        """Helpers that save or restore registers hide the call stack, and they never branch."""
        machine = self._machine
        decoded = machine.code.at(machine.pc) if machine.instructions else None
        if decoded is None or decoded.instruction.effects.stream:
            return False
        return flow_of(decoded) not in ("branch", "call")

    def _find_place(self) -> None:
        """After a part that was not traced, learn which calls are under way."""
        frames, machine = self._frames, self._machine
        frames.resume(machine.call_stack() if machine.instructions else [machine.pc])
        if self._entries:
            chosen = (n for n, frame in enumerate(frames.stack) if frame.function in self._entries)
            del frames.stack[: next(chosen, len(frames.stack))]
        self._place = machine.pc, machine.instructions
        self._stretch = _FIRST_STRETCH
        if frames.stack:
            self._restart()

    def _run_to_entry(self, max_instructions: int) -> Outcome | None:
        machine, before = self._machine, self._machine.instructions
        with machine.breakpoints.temporarily(self._entries) as added:
            outcome = self._inner.run(max_instructions)
        if outcome.reason == "breakpoint" and machine.pc in added:
            self._place = machine.pc, machine.instructions
            if machine.instructions - before > _WORTH_SKIPPING:
                self._stretch = _FIRST_STRETCH
            return None
        return outcome

    def _show_calls(self, batch: NDArray[Any]) -> None:
        frames, next_pc = self._frames, self._machine.pc
        entries = np.flatnonzero(np.isin(batch["pc"], self._entries)).tolist()
        transfers = frames.transfers(batch, next_pc)
        start = 0
        while start < len(batch):
            if not frames.stack:
                if (following := bisect_left(entries, start)) == len(entries):
                    return
                start = entries[following]
                frames.enter(int(batch["pc"][start]))
                self._restart()
            end, onward = len(batch), next_pc
            for transfer in transfers:
                if transfer.row >= start:
                    frames.apply(transfer)
                    if not frames.stack:
                        end, onward = transfer.row + 1, transfer.target
                        break
            self._show(batch[start:end], onward)
            start = end

    def _restart(self) -> None:
        for viewer in self._watching:
            viewer.restart(self._frames.stack)

    def _show(self, records: NDArray[Any], next_pc: int) -> None:
        for viewer in self._watching:
            viewer.take(records, next_pc)


def _entry_of(machine: Machine, function: str | int) -> int:
    address = machine.address_of(function)
    if machine.memory.fetch(address) is None:
        name = f"'{function}'" if isinstance(function, str) else f"{function:#x}"
        raise RvhdError(f"{name} is not the address of an instruction")
    return address
