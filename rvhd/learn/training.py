"""Trains and tests any kind of model on the simulator, and repeats the run in NumPy to check it."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from rvhd.errors import RvhdError
from rvhd.learn.blas import one_thread
from rvhd.learn.classifier import Classifier, Learner, Observer, Tuner, classifier_type, classify
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.result import CurvePoint, Learned, Result, Run, accuracy
from rvhd.learn.sampling import used_share
from rvhd.learn.sequences.settings import settings_suiting
from rvhd.learn.settings import Hardware, ModelSettings
from rvhd.learn.tuning import choose_scaling
from rvhd.simulator import Machine, Report

#: Given a task's name and its number of samples, returns what to tell of each batch done.
Progress = Callable[[str, int], Advance]


def train(
    data: Dataset,
    settings: ModelSettings | None = None,
    hardware: Hardware | None = None,
    *,
    check: bool = True,
    baseline: bool = False,
    progress: Progress = lambda task, samples: unreported,
    curve: bool = False,
    floating: bool = False,
    on_machine: Callable[[Machine], object] | None = None,
    start: Classifier | None = None,
    tune: Tuner = choose_scaling,
) -> Result:
    """Train on the training split and predict the test split. The settings say what kind of model.

    `check` repeats both in NumPy, `baseline` in plain RV32IM on the same core, and `floating` in
    floating point. `curve` tests the model after every pass. `on_machine` is given the machine,
    which then profiles its calls, before the first sample. With `start`, training goes on from that
    classifier, by its own settings unless others are given; otherwise `tune` chooses the scaling.
    """
    settings = settings or (start.settings if start else Settings())
    settings = settings_suiting(data, settings, vars(start.settings) if start else None)
    hardware = hardware or Hardware()
    plain_hardware = hardware.baseline if baseline else None
    if start:
        if floating and not start.RESUMES_IN_FLOATING_POINT:
            raise RvhdError("a saved model has no floating-point twin to go on from")
        data, start = start.resumed(data, settings)
    with one_thread():
        used = used_share(data, settings.share, settings.seed)
        start = start or classifier_type(settings.KIND).untrained(used, settings, tune)
        job = _Job(start, used, progress)
        trained, run = job.simulate(hardware, curve, on_machine)
        return Result(
            data,
            trained,
            run,
            baseline=job.simulate(plain_hardware)[1] if plain_hardware else None,
            expected=job.compute() if check else None,
            clean_accuracy=job.test(trained) if settings.bit_error_rate else None,
            float_accuracy=job.compute_floating() if floating else None,
        )


class _Job:
    """The same start and the same samples, for each kernel and for NumPy."""

    def __init__(self, start: Classifier, data: Dataset, progress: Progress) -> None:
        self._start = start
        self._data = data
        self._training_rows = start.rows(data.x_train)
        self._test_rows = start.rows(data.x_test)
        self._progress = progress
        self._visits = start.visits(len(data.x_train)) + len(data.x_test)

    def simulate(
        self,
        hardware: Hardware,
        curve: bool = False,
        on_machine: Callable[[Machine], object] | None = None,
    ) -> tuple[Classifier, Run]:
        tester = self._start.tester(self._test_rows) if curve else None
        advance = self._begin("RV32IM" if hardware.scalar else "Xhd")
        began = time.perf_counter()
        kernel = self._start.kernel(replace(hardware, profile_calls=bool(on_machine)), advance)
        if on_machine:
            on_machine(kernel.machine)
        test = (lambda: self._accuracy(tester(kernel))) if tester else None
        recorder = _Recorder(kernel.machine, test)
        trained, learned = self._train_and_test(kernel, recorder)
        seconds = time.perf_counter() - began - recorder.testing_seconds
        return trained, Run(hardware, learned, recorder.phases(), seconds, recorder.curve)

    def compute(self) -> Learned:
        return self._train_and_test(self._start.reference(self._begin("NumPy")), Observer())[1]

    def compute_floating(self) -> float:
        advance = self._begin("floating point")
        return self._accuracy(self._start.floating_predictions(self._data, advance))

    def test(self, classifier: Classifier) -> float:
        return self._accuracy(classify(classifier.reference(), self._test_rows))

    def _begin(self, task: str) -> Advance:
        return self._progress(task, self._visits)

    def _accuracy(self, predictions: Array) -> float:
        return accuracy(predictions, self._data.y_test)

    def _train_and_test(self, learner: Learner, observer: Observer) -> tuple[Classifier, Learned]:
        start, settings = self._start, self._start.settings
        observer.end_phase("setup")
        data = self._data
        history = start.train(learner, self._training_rows, data.y_train, observer, data.grouping)
        trained = start.trained(learner, history)
        if settings.bit_error_rate:
            learner.flip_bits(settings.bit_error_rate, settings.seed)
        predictions = classify(learner, self._test_rows)
        observer.end_phase("inference")
        arrays = trained.learned_arrays() | trained.inference_arrays(learner)
        return trained, Learned(**arrays, predictions=predictions, **history._asdict())


class _Recorder(Observer):
    """Notes a machine's costs by phase, and with `test` a learning curve."""

    def __init__(self, machine: Machine, test: Callable[[], float] | None) -> None:
        self._machine = machine
        self._test = test
        self._ends: list[tuple[str, Report]] = []
        self.curve: list[CurvePoint] = []
        self.testing_seconds = 0.0

    def end_phase(self, name: str) -> None:
        self._ends.append((name, self._machine.report()))

    def end_pass(self) -> None:
        if self._test:
            began, report = time.perf_counter(), self._machine.report()
            self.curve.append(CurvePoint(self._test(), report.cycles, report.energy_pj))
            self.testing_seconds += time.perf_counter() - began

    def phases(self) -> dict[str, Report]:
        phases = dict(self._ends[:1])
        for (_, before), (name, after) in pairwise(self._ends):
            phases[name] = phases[name] + (after - before) if name in phases else after - before
        return phases
