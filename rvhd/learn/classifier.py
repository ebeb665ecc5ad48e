"""The protocol that every kind of model follows.

A `Classifier` is an immutable value: settings, scaling, classes and what it has learned. It makes
two `Learner`s that start from those parameters, one driving its kernel and one in NumPy, and it
can train either. Training, predicting, files, export and sweeps are written against this alone,
so a new kind of model is a subclass, a class of settings and a line in `KINDS`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.learn.blas import one_thread
from rvhd.learn.data.dataset import Array, Dataset, Inputs, as_features, class_indices
from rvhd.learn.data.spans import values_of
from rvhd.learn.data.splits import Grouping
from rvhd.learn.data.tables.schema import Schema
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.members import Members
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.scaling import Rounding, Scaling
from rvhd.learn.sequences.settings import settings_suiting
from rvhd.learn.settings import Hardware, ModelSettings
from rvhd.program import Program
from rvhd.simulator import Machine, Report

#: Each kind's class, by the `KIND` of its settings.
KINDS = {
    "onlinehd": "rvhd.learn.onlinehd.model:OnlineHDModel",
    "network": "rvhd.learn.neural.model:Network",
    "windows": "rvhd.learn.sequences.model:WindowClassifier",
    "text": "rvhd.learn.sequences.model:TextClassifier",
}
#: Predicting scales and loads this many values at a time, which bounds its memory.
_VALUES_AT_ONCE = 1 << 26

#: Chooses the scaling for some training data, as it suits an OnlineHD model with those settings.
Tuner = Callable[[Dataset, Settings], Scaling]


class Learner(Protocol):
    """A model at work, which training changes. Each kind adds what its training loop calls."""

    def load(self, rows: Array, labels: Array | None = None) -> Any: ...
    def predict(self, samples: Any) -> Array: ...
    def flip_bits(self, rate: float, seed: int) -> None: ...


class Kernel(Learner, Protocol):
    machine: Machine


class HostSamples(NamedTuple):
    """What a learner in NumPy loads."""

    rows: Array
    #: Zeros where there are none to learn from.
    labels: Array
    #: The rows' hypervectors, if they are kept.
    encodings: Array | None = None

    @classmethod
    def of(cls, rows: Array, labels: Array | None, encodings: Array | None = None) -> Self:
        return cls(rows, np.zeros(len(rows), int) if labels is None else labels, encodings)


class Observer:
    """Is told how far a training loop has come. This one does nothing about it."""

    def end_phase(self, name: str) -> None:
        """The work since the last call belongs to this phase, which may have come up before."""

    def end_pass(self) -> None:
        """One more pass over the training samples is done."""


class History(NamedTuple):
    #: How many samples were learned from: those given, less any held out for validation.
    trained_on: int
    #: For each pass, how many samples changed the model.
    updates: list[int]
    #: For each pass, the share of the validation samples predicted right; empty without any.
    validation: Sequence[float] = ()


class Prediction(NamedTuple):
    #: In the data set's own labels.
    labels: Array
    #: The costs of predicting, without those of setting up.
    report: Report
    #: None without the check.
    matches_numpy: bool | None


class Image(NamedTuple):
    """A model's part of an exported program."""

    #: Within kernels/.
    source: str
    defines: dict[str, int | str]
    #: The bytes to put at each of the source's symbols.
    contents: dict[str, bytes]


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    SETTINGS: ClassVar[type[ModelSettings]]
    #: The settings that a file holds.
    STORED: ClassVar[tuple[str, ...]]
    #: Those that files of format 1 lack, with the values that give their models.
    BEFORE_FORMAT_2: ClassVar[Mapping[str, Any]] = {}
    #: The settings that give the parameters their meaning, and so stay when training goes on.
    FIXED: ClassVar[tuple[str, ...]]
    #: Whether the floating-point twin can start from what the kernel has learned.
    RESUMES_IN_FLOATING_POINT: ClassVar[bool] = False

    settings: ModelSettings
    scaling: Scaling
    classes: Array

    # Making one

    @classmethod
    @abstractmethod
    def untrained(cls, data: Dataset, settings: Any, tune: Tuner) -> Self: ...

    @abstractmethod
    def trained(self, learner: Any, history: History | None = None) -> Self:
        """With the parameters that one of its learners holds now."""

    @abstractmethod
    def _with_classes(self, new: Array, place: str) -> Self:
        """Ready to learn these classes too, after its own."""

    @abstractmethod
    def forgets(self, classes: Array) -> str | None:
        """Why further training for these classes needs samples of all, if it does."""

    def resumed(self, data: Dataset, settings: ModelSettings) -> tuple[Dataset, Self]:
        """For further training: the data with its labels numbered to match, and where to begin."""
        settings = settings_suiting(data, settings, vars(self.settings))
        if settings.KIND != self.settings.KIND:
            raise RvhdError("the settings are for another kind of model")
        built = vars(self.settings) | {"bandwidth": self.scaling.bandwidth}
        for name in self.FIXED:
            if (asked := getattr(settings, name)) not in (None, built[name]):
                raise RvhdError(f"the model was built with {name} {built[name]}, not {asked}")
        start = replace(self, settings=settings)
        if len(new := data.classes[class_indices(data.classes, self.classes) < 0]):
            start = start._with_classes(new, data.name)
        return data.renumbered(start.classes), start

    # Running it

    @classmethod
    @abstractmethod
    def program(cls, settings: Any, hardware: Hardware) -> Program: ...

    @property
    @abstractmethod
    def rounding(self) -> Rounding:
        """How `rows` turns normalised features into whole numbers."""

    @abstractmethod
    def rows(self, x: Inputs) -> Inputs:
        """Samples as the kernel reads them."""

    @abstractmethod
    def kernel(self, hardware: Hardware, advance: Advance = unreported) -> Kernel:
        """On a new machine."""

    def predictor(self, hardware: Hardware) -> Kernel:
        """A kernel that need not be able to learn, and so may hold less on chip."""
        return self.kernel(hardware)

    @abstractmethod
    def reference(self, advance: Advance = unreported) -> Learner:
        """In NumPy. It shares no arithmetic with the kernel, which must give the same bits."""

    @abstractmethod
    def train(
        self, learner: Any, rows: Array, labels: Array, observer: Observer, grouping: Grouping
    ) -> History:
        """The training loop. Samples that it holds out for validation follow `grouping`."""

    def visits(self, samples: int) -> int:
        """How many samples a learner reports as done in training, unless it stops early."""
        return samples * (1 + self.settings.epochs)

    @abstractmethod
    def floating_predictions(self, data: Dataset, advance: Advance) -> Array:
        """For the test samples, after the same training without rounding."""

    def tester(self, rows: Array) -> Callable[[Any], Array]:
        """What predicts these rows in NumPy, again and again, from a learner's parameters."""
        return lambda learner: classify(self.trained(learner).reference(), rows)

    def predict(
        self,
        x: ArrayLike | Inputs,
        hardware: Hardware | None = None,
        *,
        check: bool = True,
        bit_error_rate: float = 0.0,
        as_in_training: bool = False,
    ) -> Prediction:
        """Classify rows on the simulated core; `check` repeats that in NumPy.

        `as_in_training` uses the memories that training needs, and so costs what its test does.
        """
        parts = self.batches(x)

        def winners(learner: Learner) -> Array:
            if bit_error_rate:
                learner.flip_bits(bit_error_rate, self.settings.seed)
            return np.concatenate([classify(learner, rows) for rows in parts])

        kernel = (self.kernel if as_in_training else self.predictor)(hardware or Hardware())
        before = kernel.machine.report()
        found = winners(kernel)
        matches = None
        if check:
            with one_thread():
                matches = np.array_equal(found, winners(self.reference()))
        return Prediction(self.classes[found], kernel.machine.report() - before, matches)

    def batches(self, x: ArrayLike | Inputs) -> list[Inputs]:
        """The kernel's rows for these samples, in parts that are loaded one after another."""
        features = self.features(x)
        if np.isnan(values_of(features).min()):
            raise RvhdError("x has missing values; a `Model` fills them in")
        step = self._batch_size(features)
        return [self.rows(features[at : at + step]) for at in range(0, len(features), step)]

    def _batch_size(self, features: Inputs) -> int:
        return max(1, _VALUES_AT_ONCE // int(self.rows(features[:1]).size))

    def features(self, x: ArrayLike | Inputs) -> Inputs:
        """As a table of numbers, which must have this model's width."""
        features, width = as_features(x, "x"), len(self.scaling.low)
        if features.shape[1] != width:
            raise RvhdError(
                f"the model takes rows of {width:,} features, not {features.shape[1]:,}"
            )
        return features

    # Writing it down

    def plain_schema(self) -> Schema:
        """The nameless columns of a model that was trained on arrays."""
        return Schema.plain(len(self.scaling.low))

    @abstractmethod
    def learned_arrays(self) -> dict[str, Array]:
        """All that training changes, by the names that a file gives it."""

    @abstractmethod
    def inference_arrays(self, learner: Any) -> dict[str, Array]:
        """What one of its learners reads to predict, bit errors included."""

    @abstractmethod
    def describe(self, passes: int, remarks: str) -> dict[str, str]:
        """Rows for a summary. `remarks` ends the one about its training."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The keys that a result's JSON has besides the settings."""

    @abstractmethod
    def image(self, hardware: Hardware) -> Image: ...

    def to_arrays(self) -> dict[str, Array]:
        """Numbers and text only, with scalars as arrays of no dimensions: `np.savez` takes it."""
        values = {name: getattr(self.settings, name) for name in self.STORED}
        values |= {f"scaling_{name}": value for name, value in asdict(self.scaling).items()}
        values |= {
            "classes": self.classes.tolist() if self.classes.dtype.hasobject else self.classes
        }
        return {name: np.asarray(value) for name, value in (values | self.learned_arrays()).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Undo `to_arrays`, refusing arrays that are damaged or do not fit together."""
        members = Members(arrays)
        settings = cls.SETTINGS(**{name: members.scalar(name) for name in cls.STORED})
        return cls._read(members, settings, members.scaling(), members.classes())

    @classmethod
    @abstractmethod
    def _read(cls, members: Members, settings: Any, scaling: Scaling, classes: Array) -> Self:
        """With the parameters among those members."""


def classifier_type(kind: str) -> type[Classifier]:
    found: type[Classifier] = resolve_name(KINDS[kind])
    return found


def settings_for(method: str, **given: object) -> ModelSettings:
    """The settings of whichever kind of model has a method of this name, such as `mlp`."""
    kinds = (classifier_type(kind).SETTINGS for kind in KINDS)
    settings = next(settings for settings in kinds if method in settings.METHODS)
    return settings(**given | settings.METHODS[method])


def classify(learner: Learner, rows: Array) -> Array:
    """Each row's index among the classes."""
    return learner.predict(learner.load(rows))
