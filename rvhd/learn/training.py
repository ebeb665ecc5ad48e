"""Trains and tests a model on the simulator, and repeats the run in NumPy to check it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from itertools import groupby
from operator import add, attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rvhd.errors import RvhdError
from rvhd.learn.curve import Curve, Point
from rvhd.learn.data import Array, Dataset
from rvhd.learn.kernel import OnlineHDKernel
from rvhd.learn.reference import OnlineHDReference
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware, Settings, schedule
from rvhd.learn.tuning import choose_scaling
from rvhd.simulator import Machine, Report

JSON_FORMAT = 1
#: Where the features and the encodings would take more than this, every pass encodes again.
MAX_KEPT_BYTES = 1 << 30

#: Given a task's name and its number of samples, returns what to tell of each batch done.
Progress = Callable[[str, int], Callable[[int], None]]


class Learned(NamedTuple):
    """All that must be the same, bit for bit, whatever computed it."""

    counters: NDArray[np.int16]
    class_vectors: NDArray[np.int8]
    #: For each test sample, an index into the data set's classes.
    predictions: NDArray[np.int32]
    #: For each pass, how many samples changed the model.
    updates: list[int]

    def differences(self, other: Learned) -> list[str]:
        theirs = other._asdict()
        return [
            name for name, ours in self._asdict().items() if not np.array_equal(ours, theirs[name])
        ]


@dataclass(frozen=True, eq=False)
class Run:
    """One kernel's work."""

    hardware: Hardware
    learned: Learned
    #: In order; the last is `inference`.
    phases: dict[str, Report]
    #: Wall time from loading the kernel to its last result.
    simulation_seconds: float
    #: A point for each pass, if that was asked for.
    curve: Sequence[Point] = ()

    @property
    def training(self) -> Report:
        return reduce(add, list(self.phases.values())[:-1])

    @property
    def total(self) -> Report:
        return self.training + self.phases["inference"]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.total.to_json(),
            "scalar": self.hardware.scalar,
            "simulation_seconds": self.simulation_seconds,
            "training": _costs(self.training),
            "phases": {name: _costs(report) for name, report in self.phases.items()},
        }


@dataclass(frozen=True, eq=False)
class Result:
    data: Dataset
    settings: Settings
    scaling: Scaling
    run: Run
    #: The same training in plain RV32IM, if it was asked for.
    baseline: Run | None
    #: What NumPy learned, unless the check was off.
    expected: Learned | None

    @property
    def predictions(self) -> Array:
        """For the test samples, in the data set's own labels."""
        return self.data.classes[self.run.learned.predictions]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.run.learned.predictions == self.data.y_test))

    @property
    def matches_numpy(self) -> bool | None:
        """Whether every kernel that ran gave NumPy's bits; None without the check."""
        if self.expected is None:
            return None
        runs = filter(None, (self.run, self.baseline))
        return not any(self.expected.differences(run.learned) for run in runs)

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Test samples by true class (rows) and prediction. A last row has the unknown classes."""
        count = len(self.data.classes)
        cells = self.data.y_test % (count + 1) * count + self.run.learned.predictions
        return np.bincount(cells, minlength=(count + 1) * count).reshape(-1, count)

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data.name,
            "accuracy": self.accuracy,
            "matches_numpy": self.matches_numpy,
            **asdict(self.settings),
            "bandwidth": self.scaling.bandwidth,
            "scaling": self.scaling.name,
            "updates": self.run.learned.updates,
            **({"curve": [point._asdict() for point in self.run.curve]} if self.run.curve else {}),
            **self.run.to_json(),
            "format": JSON_FORMAT,
            "baseline": self.baseline and self.baseline.to_json(),
        }


def train(
    data: Dataset,
    settings: Settings | None = None,
    hardware: Hardware | None = None,
    *,
    check: bool = True,
    baseline: bool = False,
    progress: Progress = lambda task, samples: lambda done: None,
    curve: bool = False,
    on_machine: Callable[[Machine], object] = lambda machine: None,
) -> Result:
    """Train on the training split and predict the test split.

    `check` repeats both in NumPy, and `baseline` in plain RV32IM on the same core. `curve` tests
    the model after every pass. `on_machine` is given the machine before the first sample.
    """
    settings, hardware = settings or Settings(), hardware or Hardware()
    if baseline and hardware.scalar:
        raise RvhdError("the baseline is the scalar kernel; ask for one or the other")
    # The matrices are too small to gain from threads, and one thread always rounds the same way.
    with threadpool_limits(1):
        scaling = choose_scaling(data, settings)
        job = _Job(data, settings, scaling, progress)
        run = job.simulate(hardware, job.curve(data.y_test) if curve else None, on_machine)
        plain = job.simulate(Hardware(hardware.core, hardware.lanes, True)) if baseline else None
        return Result(data, settings, scaling, run, plain, job.compute() if check else None)


class _Job:
    """The same samples in the same order, for a kernel or for the reference."""

    def __init__(
        self, data: Dataset, settings: Settings, scaling: Scaling, progress: Progress
    ) -> None:
        self._settings, self._progress, self._labels = settings, progress, data.y_train
        self._known, self._new = scaling.rows(data.x_train), scaling.rows(data.x_test)
        self._shape = self._known.shape[1], len(data.classes)
        kept_bytes = self._known.nbytes + self._new.nbytes + len(self._known) * (settings.dim + 128)
        self._keep = settings.epochs > 0 and kept_bytes <= MAX_KEPT_BYTES
        self._visits = len(self._known) * (self._keep + 1 + settings.epochs) + len(self._new)

    def curve(self, labels: Array) -> Curve:
        keep = len(self._new) * self._settings.dim <= MAX_KEPT_BYTES
        return Curve(OnlineHDReference(*self._shape, self._settings), self._new, labels, keep)

    def simulate(
        self,
        hardware: Hardware,
        curve: Curve | None = None,
        on_machine: Callable[[Machine], object] = lambda machine: None,
    ) -> Run:
        advance = self._progress("RV32IM" if hardware.scalar else "Xhd", self._visits)
        start = time.perf_counter()
        kernel = OnlineHDKernel(*self._shape, self._settings, hardware, advance)
        so_far: dict[str, Report] = {}
        on_machine(kernel.machine)
        learned = self._teach(
            kernel,
            lambda phase: so_far.update({phase: kernel.machine.report()}),
            lambda: curve.add(kernel) if curve else None,
        )
        seconds = time.perf_counter() - start - (curve.seconds if curve else 0)
        phases, earlier = {}, None
        for name, report in so_far.items():
            phases[name], earlier = report - earlier if earlier else report, report
        return Run(hardware, learned, phases, seconds, curve.points if curve else ())

    def compute(self) -> Learned:
        advance = self._progress("NumPy", self._visits)
        reference = OnlineHDReference(*self._shape, self._settings, advance)
        return self._teach(reference, lambda phase: None)

    def _teach(
        self,
        model: OnlineHDKernel | OnlineHDReference,
        end_phase: Callable[[str], None],
        end_pass: Callable[[], None] = lambda: None,
    ) -> Learned:
        end_phase("setup")
        samples: Any = model.load(self._known, self._labels, self._keep)
        if self._keep:
            end_phase("encoding")
        and_encoding = "" if self._keep else " and encoding"
        updates = [0] * (1 + self._settings.epochs)
        for epoch, steps in groupby(
            schedule(self._settings, len(self._known)), attrgetter("epoch")
        ):
            for step in steps:
                if step.action == "bundle":
                    model.bundle(samples, step.order)
                else:
                    updates[epoch] += model.learn(samples, step.order, step.rate)
            if epoch in (0, self._settings.epochs):
                end_phase(("retraining" if epoch else "first pass") + and_encoding)
            end_pass()
        samples = model.load(self._new)
        predictions = model.predict(samples)
        end_phase("inference")
        return Learned(model.counters, model.class_vectors, predictions, updates)


def _costs(report: Report) -> dict[str, float]:
    names = ("instructions", "cycles", "delay_ns", "energy_pj")
    return {name: getattr(report, name) for name in names}
