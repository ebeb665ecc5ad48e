"""A learning curve: after each pass, NumPy tests a copy of the kernel's counters.

The kernel does no more work for it, so no cost changes.
"""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.data.dataset import Array
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import OnlineHDReference


class Point(NamedTuple):
    """Test accuracy after a pass, and what training has cost until then."""

    accuracy: float
    cycles: int
    energy_pj: float


class Curve:
    def __init__(
        self, reference: OnlineHDReference, rows: NDArray[np.int16], labels: Array, keep: bool
    ) -> None:
        self._reference, self._labels = reference, labels
        self._samples = reference.load(rows, keep_encodings=keep)
        self.points: list[Point] = []
        #: The wall time spent in `add`, which is not the simulation's.
        self.seconds = 0.0

    def add(self, kernel: OnlineHDKernel) -> None:
        start = time.perf_counter()
        self._reference.counters = kernel.counters
        accuracy = float(np.mean(self._reference.predict(self._samples) == self._labels))
        report = kernel.machine.report()
        self.points.append(Point(accuracy, report.cycles, report.energy_pj))
        self.seconds += time.perf_counter() - start
