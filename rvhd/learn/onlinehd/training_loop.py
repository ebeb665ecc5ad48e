"""The training loop: which samples a model sees, in what order, and when it stops.

The kernels, the NumPy reference and the floating-point model all go through this one loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.onlinehd.settings import Settings, schedule
from rvhd.learn.scaling import Scaling

#: A trained model needs no bundled start, and at higher rates forgets more than it gains.
RESUMED_RATE = 2


class Learner(Protocol):
    def load(self, rows: Any, labels: Array | None = ..., keep_encodings: bool = ...) -> Any: ...
    def bundle(self, samples: Any, order: Array) -> None: ...
    def learn(self, samples: Any, order: Array, rate: int) -> int: ...
    def predict(self, samples: Any) -> Array: ...
    def save(self) -> None: ...
    def restore(self) -> None: ...


class History(NamedTuple):
    """An entry for each pass that was made."""

    #: The samples that were wrong, or within the margin, and so changed the model.
    updates: list[int]
    #: The share of the validation samples predicted right; empty without any.
    validated: list[float]


class Start(NamedTuple):
    """An earlier model, to go on from."""

    scaling: Scaling
    counters: Array


def used_share(data: Dataset, settings: Settings) -> Dataset:
    """With one seed, a larger share holds the samples of a smaller one. Every class keeps one."""
    if settings.share == 1:
        return data
    places, sizes = _places_in_class(data.y_train, [settings.seed, 3])
    used = places < np.maximum(1, np.rint(settings.share * sizes))
    return replace(data, x_train=data.x_train[used], y_train=data.y_train[used], gaps=None)


def held_out(labels: Array, settings: Settings) -> Array:
    """Which samples are for validation. None are where there is no retraining to stop."""
    if not settings.validation or settings.passes == 1:
        return np.zeros(len(labels), bool)
    places, sizes = _places_in_class(labels, [settings.seed, 6])
    held: Array = places < np.rint(settings.validation * sizes)
    if not held.any():
        raise RvhdError(
            f"no class has enough samples to spare {settings.validation:g} of them for validation"
        )
    return held


def _places_in_class(labels: Array, seed: list[int]) -> tuple[Array, Array]:
    """For each sample, a random place among those of its class, and how many those are."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    sizes = np.bincount(labels)
    return np.argsort(order) - (np.cumsum(sizes) - sizes)[labels], sizes[labels]


@dataclass(frozen=True, eq=False)
class TrainingLoop:
    settings: Settings
    labels: Array
    is_held_out: Array
    keep_encodings: bool
    #: Whether the learner has been trained before.
    resumed: bool = False

    @property
    def visits(self) -> int:
        """How many samples a learner reports as done, if training does not stop early."""
        return len(self.labels) * (self.keep_encodings + self.settings.passes)

    def run(
        self,
        learner: Learner,
        rows: Array,
        end_phase: Callable[[str], None] = lambda phase: None,
        end_pass: Callable[[], None] = lambda: None,
    ) -> History:
        """A phase is ended each time that another follows it."""
        held, keep, last = self.is_held_out, self.keep_encodings, self.settings.passes - 1
        validating = bool(held.any())
        labels = self.labels[~held]
        samples = learner.load(rows[~held] if validating else rows, labels, keep)
        validation = learner.load(rows[held], None, keep) if validating else None
        if keep:
            end_phase("encoding")
        and_encoding = "" if keep else " and encoding"
        updates: list[int] = []
        validated: list[float] = []
        plan = schedule(self.settings, len(labels))
        if self.resumed and self.settings.is_tuned:
            plan = (s._replace(action="learn", rate=min(s.rate, RESUMED_RATE)) for s in plan)
        for epoch, steps in groupby(plan, lambda step: step.epoch):
            updates.append(0)
            for step in steps:
                if step.action == "bundle":
                    learner.bundle(samples, step.order)
                else:
                    updates[-1] += learner.learn(samples, step.order, step.rate)
            if validating or epoch in (0, last):
                end_phase(("retraining" if epoch else "first pass") + and_encoding)
            end_pass()
            if validating:
                validated.append(float(np.mean(learner.predict(validation) == self.labels[held])))
                waited = epoch - best_pass(validated)
                stopping = epoch == last or epoch - np.argmax(validated) >= self.settings.patience
                if stopping and waited:
                    learner.restore()
                elif not stopping and not waited:
                    learner.save()
                end_phase("validation")
                if stopping:
                    break
        return History(updates, validated)


def best_pass(validated: Sequence[float]) -> int:
    """Of equally good passes, the last, which has learned the training samples best."""
    return len(validated) - 1 - int(np.argmax(validated[::-1]))
