"""Trains and tests a model on the simulator, and repeats the run in NumPy to check it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rvhd.errors import RvhdError
from rvhd.learn.curve import Curve, Point
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.onlinehd.floating import FloatingModel
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.onlinehd.training_loop import Start, TrainingLoop, best_pass, held_out, used_share
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware
from rvhd.learn.summary import model_rows, summarise_html
from rvhd.learn.tuning import choose_scaling
from rvhd.simulator import Machine, Report

JSON_FORMAT = 1
#: Where the features and the encodings would take more than this, every pass encodes again.
MAX_KEPT_BYTES = 1 << 30

#: Given a task's name and its number of samples, returns what to tell of each batch done.
Progress = Callable[[str, int], Callable[[int], None]]


class Learned(NamedTuple):
    """All that must be the same, bit for bit, whatever computed it."""

    counters: Array
    #: As inference read them, bit errors included.
    class_vectors: Array
    #: For each test sample, an index into the data set's classes.
    predictions: NDArray[np.int32]
    #: For each pass, how many samples changed the model.
    updates: list[int]
    #: For each pass, the share of the validation samples predicted right, if there were any.
    validation: Sequence[float] = ()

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
    #: How many samples were learned from: the share used, less those for validation.
    trained_on: int | None = field(default=None, kw_only=True)
    #: The accuracy before the bit errors, if there were any; from NumPy, on the kernel's counters.
    clean_accuracy: float | None = field(default=None, kw_only=True)
    #: That of the same method in floating point, if it was asked for.
    float_accuracy: float | None = field(default=None, kw_only=True)

    @property
    def kept_pass(self) -> int:
        """The pass, from 0, whose model was tested: the best on validation, or else the last."""
        learned = self.run.learned
        return best_pass(learned.validation) if learned.validation else len(learned.updates) - 1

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
    def description(self) -> dict[str, str]:
        """The model and its training, in words."""
        return model_rows(self)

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
            "validation_accuracy": list(self.run.learned.validation),
            "kept_pass": self.kept_pass,
            "trained_on": self.trained_on,
            "clean_accuracy": self.clean_accuracy,
            "float_accuracy": self.float_accuracy,
            **({"curve": [point._asdict() for point in self.run.curve]} if self.run.curve else {}),
            **self.run.to_json(),
            "format": JSON_FORMAT,
            "baseline": self.baseline and self.baseline.to_json(),
        }

    def _repr_html_(self) -> str:
        return summarise_html(self)


def train(
    data: Dataset,
    settings: Settings | None = None,
    hardware: Hardware | None = None,
    *,
    check: bool = True,
    baseline: bool = False,
    progress: Progress = lambda task, samples: lambda done: None,
    curve: bool = False,
    floating: bool = False,
    on_machine: Callable[[Machine], object] = lambda machine: None,
    start: Start | None = None,
    scaling: Scaling | None = None,
) -> Result:
    """Train on the training split and predict the test split.

    `check` repeats both in NumPy, `baseline` in plain RV32IM on the same core, and `floating` in
    floating point. `curve` tests the model after every pass. `on_machine` is given the machine
    before the first sample. `Model.train_on` gives `start`. `scaling` saves choosing one.
    """
    settings, hardware = settings or Settings(), hardware or Hardware()
    plain_hardware = hardware.baseline if baseline else None
    if start and floating:
        raise RvhdError("a saved model has no floating-point twin to go on from")
    # The matrices are too small to gain from threads, and one thread always rounds the same way.
    with threadpool_limits(1):
        used = used_share(data, settings)
        scaling = start.scaling if start else scaling or choose_scaling(used, settings)
        job = _Job(used, settings, scaling, progress, start)
        run = job.simulate(hardware, job.curve() if curve else None, on_machine)
        plain = job.simulate(plain_hardware) if plain_hardware else None
        return Result(
            data,
            settings,
            scaling,
            run,
            plain,
            job.compute() if check else None,
            trained_on=int((~job.loop.is_held_out).sum()),
            clean_accuracy=job.test(run.learned.counters) if settings.bit_error_rate else None,
            float_accuracy=job.compute_floating() if floating else None,
        )


class _Job:
    """The same loop, for a kernel, the reference or the floating-point model."""

    def __init__(
        self,
        data: Dataset,
        settings: Settings,
        scaling: Scaling,
        progress: Progress,
        start: Start | None = None,
    ) -> None:
        self._start = start
        self._data, self._settings, self._scaling = data, settings, scaling
        self._known, self._new = scaling.rows(data.x_train), scaling.rows(data.x_test)
        self._shape = self._known.shape[1], len(data.classes)
        kept_bytes = self._known.nbytes + self._new.nbytes + len(self._known) * (settings.dim + 128)
        keep = settings.passes > 1 and kept_bytes <= MAX_KEPT_BYTES
        held = held_out(data.y_train, settings)
        self.loop = TrainingLoop(settings, data.y_train, held, keep, resumed=start is not None)
        self._progress, self._visits = progress, self.loop.visits + len(self._new)

    def curve(self) -> Curve:
        keep = len(self._new) * self._settings.dim <= MAX_KEPT_BYTES
        reference = OnlineHDReference(*self._shape, self._settings)
        return Curve(reference, self._new, self._data.y_test, keep)

    def simulate(
        self,
        hardware: Hardware,
        curve: Curve | None = None,
        on_machine: Callable[[Machine], object] = lambda machine: None,
    ) -> Run:
        advance = self._progress("RV32IM" if hardware.scalar else "Xhd", self._visits)
        start = time.perf_counter()
        kernel = OnlineHDKernel(*self._shape, self._settings, hardware, advance)
        ends: list[tuple[str, Report]] = []
        on_machine(kernel.machine)
        learned = self._teach(
            kernel,
            lambda phase: ends.append((phase, kernel.machine.report())),
            lambda: curve.add(kernel) if curve else None,
        )
        seconds = time.perf_counter() - start - (curve.seconds if curve else 0)
        phases: dict[str, Report] = {}
        earlier = None
        for name, report in ends:
            part, earlier = report - earlier if earlier else report, report
            phases[name] = phases[name] + part if name in phases else part
        return Run(hardware, learned, phases, seconds, curve.points if curve else ())

    def compute(self) -> Learned:
        advance = self._progress("NumPy", self._visits)
        reference = OnlineHDReference(*self._shape, self._settings, advance)
        return self._teach(reference, lambda phase: None)

    def compute_floating(self) -> float:
        data, scaling = self._data, self._scaling
        known, new = (scaling.normalise(x) * scaling.bandwidth for x in (data.x_train, data.x_test))
        advance = self._progress("floating point", self._visits)
        model = FloatingModel(known.shape[1], len(data.classes), self._settings, advance)
        self.loop.run(model, known)
        return float(np.mean(model.predict(model.load(new)) == data.y_test))

    def test(self, counters: Array) -> float:
        reference = OnlineHDReference(*self._shape, self._settings)
        reference.counters = counters
        return float(np.mean(reference.predict(reference.load(self._new)) == self._data.y_test))

    def _teach(
        self,
        model: OnlineHDKernel | OnlineHDReference,
        end_phase: Callable[[str], None],
        end_pass: Callable[[], None] = lambda: None,
    ) -> Learned:
        if self._start:
            model.counters = self._start.counters
        end_phase("setup")
        history = self.loop.run(model, self._known, end_phase, end_pass)
        counters = model.counters
        if self._settings.bit_error_rate:
            model.flip_bits(self._settings.bit_error_rate, self._settings.seed)
        samples: Any = model.load(self._new)
        predictions = model.predict(samples)
        end_phase("inference")
        return Learned(counters, model.class_vectors, predictions, *history)


def _costs(report: Report) -> dict[str, float]:
    names = ("instructions", "cycles", "delay_ns", "energy_pj")
    return {name: getattr(report, name) for name in names}
