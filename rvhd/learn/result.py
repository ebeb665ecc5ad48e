"""What training gives, for every kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from operator import add
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.classifier import Classifier
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.sampling import best_pass
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware, ModelSettings
from rvhd.learn.summary import summarise_html
from rvhd.simulator import Report

JSON_FORMAT = 1
#: The figures of a `Report` that stand for all its costs.
COSTS = ("instructions", "cycles", "delay_ns", "energy_pj")


class Learned(SimpleNamespace):
    """All that must be the same, bit for bit, whatever computed it.

    It has the fields of a `History`, and the classifier's `learned_arrays` and `inference_arrays`,
    such as OnlineHD's `counters` and `class_vectors`.
    """

    #: For each test sample, an index into the data set's classes.
    predictions: NDArray[np.int32]
    trained_on: int
    updates: list[int]
    validation: Sequence[float]

    def differences(self, other: Learned) -> list[str]:
        theirs = vars(other)
        return [name for name, ours in vars(self).items() if not np.array_equal(ours, theirs[name])]


class CurvePoint(NamedTuple):
    """Test accuracy after a pass, and what training has cost until then."""

    accuracy: float
    cycles: int
    energy_pj: float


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
    curve: Sequence[CurvePoint] = ()

    @cached_property
    def training(self) -> Report:
        return reduce(add, list(self.phases.values())[:-1])

    @cached_property
    def total(self) -> Report:
        return self.training + self.phases["inference"]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.total.to_json(),
            "scalar": self.hardware.scalar,
            "simulation_seconds": self.simulation_seconds,
            "training": costs_of(self.training),
            "phases": {name: costs_of(report) for name, report in self.phases.items()},
        }


@dataclass(frozen=True, eq=False)
class Result:
    data: Dataset
    #: As trained, without any bit errors that it was tested with.
    classifier: Classifier
    run: Run
    #: The same training in plain RV32IM, if it was asked for.
    baseline: Run | None
    #: What NumPy learned, unless the check was off.
    expected: Learned | None
    #: The accuracy before the bit errors, if there were any; from NumPy, on the kernel's model.
    clean_accuracy: float | None
    #: That of the same method in floating point, if it was asked for.
    float_accuracy: float | None

    @property
    def network(self) -> Classifier:
        """The classifier, by the name that goes with `train_network`."""
        return self.classifier

    @property
    def settings(self) -> ModelSettings:
        return self.classifier.settings

    @property
    def scaling(self) -> Scaling:
        return self.classifier.scaling

    @property
    def trained_on(self) -> int:
        """How many samples were learned from: the share used, less those for validation."""
        return self.run.learned.trained_on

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
        return accuracy(self.run.learned.predictions, self.data.y_test)

    @property
    def commonest_class_accuracy(self) -> float:
        """That of always guessing the class with the most training samples."""
        return float(np.mean(self.data.y_test == np.bincount(self.data.y_train).argmax()))

    @property
    def beats_commonest_class(self) -> bool:
        return self.accuracy > self.commonest_class_accuracy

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
        curve = [point._asdict() for point in self.run.curve]
        return {
            "data": self.data.name,
            "split": self.data.split_by,
            "accuracy": self.accuracy,
            "commonest_class_accuracy": self.commonest_class_accuracy,
            "beats_commonest_class": self.beats_commonest_class,
            "matches_numpy": self.matches_numpy,
            **asdict(self.settings),
            **self.classifier.to_json(),
            "scaling": self.scaling.name,
            "updates": self.run.learned.updates,
            "validation_accuracy": list(self.run.learned.validation),
            "kept_pass": self.kept_pass,
            "trained_on": self.trained_on,
            "clean_accuracy": self.clean_accuracy,
            "float_accuracy": self.float_accuracy,
            **({"curve": curve} if curve else {}),
            **self.run.to_json(),
            "format": JSON_FORMAT,
            "baseline": self.baseline.to_json() if self.baseline else None,
        }

    def _repr_html_(self) -> str:
        return summarise_html(self)


def accuracy(predictions: Array, labels: Array) -> float:
    return float(np.mean(predictions == labels))


def costs_of(report: Report) -> dict[str, float]:
    return {name: getattr(report, name) for name in COSTS}
