"""Which training samples are used or held out, class by class, and which pass is kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import splits
from rvhd.learn.data.dataset import Array, Dataset, Inputs
from rvhd.learn.data.spans import Spans
from rvhd.learn.data.splits import INDEPENDENT, Grouping


def used_share(data: Dataset, share: float, seed: int) -> Dataset:
    """With one seed, a larger share holds the samples of a smaller one. Every class keeps one."""
    if share == 1:
        return data
    places, sizes = _places_in_class(data.y_train, [seed, 3])
    used = places < np.maximum(1, np.rint(share * sizes))
    if data.subjects:
        data = replace(data, subjects=(data.subjects[0][used], data.subjects[1]))
    return replace(data, x_train=data.x_train[used], y_train=data.y_train[used], gaps=None)


def validation_split(
    x: Inputs, labels: Array, share: float, seed: int, grouping: Grouping = INDEPENDENT
) -> tuple[Array, Array]:
    """Which samples are learned from, and which validate. Windows that overlap those do neither."""
    if not share:
        return np.ones(len(labels), bool), np.zeros(len(labels), bool)
    are_windows = isinstance(x, Spans) and x.window is not None
    is_log, subjects = Grouping(True, x.subjects) if are_windows else grouping
    # With two subjects, holding one out would halve what there is to learn from.
    if subjects is not None and len(np.unique(subjects)) > 2:
        held = splits.by_subject(labels, subjects, share, seed)
    elif is_log:
        held = splits.by_time(labels, subjects, share, None)
    elif isinstance(x, Spans):
        held = splits.by_text(labels, x, share, seed)
    else:
        places, sizes = _places_in_class(labels, [seed, 6])
        held = places < np.rint(share * sizes)
    kept = ~x.overlaps(x[held]) if are_windows else ~held
    if not held.any():
        raise RvhdError(f"no class has enough samples to spare {share:g} of them for validation")
    if len(np.unique(labels[kept])) < len(np.unique(labels)):
        raise RvhdError(f"validating on {share:g} of the samples leaves a class none to learn from")
    return kept, held


def _places_in_class(labels: Array, seed: list[int]) -> tuple[Array, Array]:
    """For each sample, a random place among those of its class, and how many those are."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    sizes = np.bincount(labels)
    return np.argsort(order) - (np.cumsum(sizes) - sizes)[labels], sizes[labels]


def best_pass(validated: Sequence[float]) -> int:
    """Of equally good passes, the last, which has learned the training samples best."""
    return len(validated) - 1 - int(np.argmax(validated[::-1]))
