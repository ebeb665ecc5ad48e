"""OnlineHD's training loop: which samples a model sees, in what order, and when it stops.

The kernels, the NumPy reference and the floating-point model all go through this one loop.
"""

from itertools import groupby
from typing import Any, Protocol

import numpy as np

from rvhd.learn.classifier import History, Observer
from rvhd.learn.data.dataset import Array, Inputs
from rvhd.learn.data.splits import INDEPENDENT, Grouping
from rvhd.learn.onlinehd.settings import Settings, schedule
from rvhd.learn.sampling import best_pass, validation_split

#: A trained model needs no bundled start, and at higher rates forgets more than it gains.
RESUMED_RATE = 2


class OnlineHDLearner(Protocol):
    def load(self, rows: Any, labels: Array | None = ..., keep_encodings: bool = ...) -> Any: ...
    def bundle(self, samples: Any, order: Array) -> None: ...
    def begin_pass(self, samples: Any) -> None: ...
    def learn(self, samples: Any, order: Array, rate: int) -> int: ...
    def predict(self, samples: Any) -> Array: ...
    def save(self) -> None: ...
    def restore(self) -> None: ...


def train_passes(
    learner: OnlineHDLearner,
    rows: Inputs,
    labels: Array,
    settings: Settings,
    observer: Observer,
    *,
    keep_encodings: bool,
    is_resumed: bool = False,
    grouping: Grouping = INDEPENDENT,
) -> History:
    last = settings.passes - 1
    # Without retraining there is nothing for validation to stop.
    share = settings.validation if last else 0
    kept, held = validation_split(rows, labels, share, settings.seed, grouping)
    validating, trained_on = bool(held.any()), int(kept.sum())
    samples = learner.load(rows[kept] if validating else rows, labels[kept], keep_encodings)
    validation = learner.load(rows[held], None, keep_encodings) if validating else None
    updates: list[int] = []
    validated: list[float] = []
    plan = schedule(settings, trained_on)
    if is_resumed and settings.is_tuned:
        plan = (s._replace(action="learn", rate=min(s.rate, RESUMED_RATE)) for s in plan)
    for epoch, steps in groupby(plan, lambda step: step.epoch):
        updates.append(0)
        if settings.takes_shortcuts and last:
            learner.begin_pass(samples)
        for step in steps:
            if step.action == "bundle":
                learner.bundle(samples, step.order)
            else:
                updates[-1] += learner.learn(samples, step.order, step.rate)
        if validating or epoch in (0, last):
            observer.end_phase("retraining" if epoch else "first pass")
        observer.end_pass()
        if validating:
            validated.append(float(np.mean(learner.predict(validation) == labels[held])))
            is_best = epoch == best_pass(validated)
            stopping = epoch == last or epoch - np.argmax(validated) >= settings.patience
            if stopping and not is_best:
                learner.restore()
            elif is_best and not stopping:
                learner.save()
            observer.end_phase("validation")
            if stopping:
                break
    return History(trained_on, updates, validated)
