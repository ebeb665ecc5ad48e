"""Keeps every record of a short run, so that its flame chart can be measured."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rvhd.flow.functions import Functions
from rvhd.simulator import Machine, Report
from rvhd.simulator.trace.following import Viewer
from rvhd.simulator.trace.frames import Frame, Frames
from rvhd.views.flame import MAX_DEPTH, Flame, pruned

MAX_RECORDS = 500_000


class Recording(Viewer):
    """Gives up, and lets the machine run at full speed, once there are too many."""

    def __init__(self) -> None:
        super().__init__()
        self._count = 0
        #: Each batch with the next pc, and the stack before it if it does not follow on.
        self._batches: list[tuple[NDArray[Any], int, list[Frame]]] = []
        self._stack: list[Frame] = []

    def restart(self, stack: Sequence[Frame]) -> None:
        self._stack = list(stack)

    def take(self, records: NDArray[Any], next_pc: int) -> None:
        self._count += len(records)
        self._batches.append((records, next_pc, self._stack))
        self._stack = []
        if self._count > MAX_RECORDS:
            self.is_done = True
            self._batches.clear()

    def flame(self, machine: Machine, report: Report) -> Flame | None:
        """None unless it holds all that the report does.

        The energy of an address is spread over its executions by their cycles.
        """
        if sum(int(records["cycles"].sum()) for records, *_ in self._batches) != report.cycles:
            return None
        addresses = sorted(report.by_address)
        costs = (report.by_address[address] for address in addresses)
        rates, places = np.array([c.energy_pj / c.cycles for c in costs]), np.array(addresses)
        tree, frames = _Tree(report), Frames(machine)
        for records, next_pc, stack in self._batches:
            if stack:
                frames.stack = stack.copy()
                tree.follow(())
                tree.follow(stack)
            energies = records["cycles"] * rates[places.searchsorted(records["pc"])]
            spent = np.append(0, records["cycles"] + 1j * energies).cumsum().tolist()
            start = 0
            for transfer in frames.transfers(records, next_pc):
                tree.charge(spent[transfer.row + 1] - spent[start])
                start = transfer.row + 1
                frames.apply(transfer)
                if not frames.stack:
                    tree.follow(())
                    frames.enter(transfer.target)
                tree.follow(frames.stack)
            tree.charge(spent[-1] - spent[start])
        return pruned(tree.finish(), report)


class _Tree:
    """A cost is cycles + energy * i, as in `flame`."""

    def __init__(self, report: Report) -> None:
        self._functions = Functions(report.program, report.isa, report.tally)
        self._path = [Flame(report.program.name, 0, 0, True)]
        #: By parent and function. A parent comes before its children.
        self._nodes: dict[tuple[Flame, int], Flame] = {}

    def follow(self, stack: Sequence[Frame]) -> None:
        """The stack has only grown, or only shrunk."""
        path = self._path
        del path[len(stack) + 1 :]
        for frame in stack[len(path) - 1 : MAX_DEPTH]:
            key = path[-1], frame.function
            if key not in self._nodes:
                self._nodes[key] = Flame(self._functions.name_at(frame.function), 0, 0, True)
            path.append(self._nodes[key])

    def charge(self, cost: complex) -> None:
        self._path[-1].cycles += cost.real
        self._path[-1].energy_pj += cost.imag

    def finish(self) -> Flame:
        for (parent, _), node in reversed(self._nodes.items()):
            parent.children.append(node)
            parent.cycles += node.cycles
            parent.energy_pj += node.energy_pj
        return self._path[0]
