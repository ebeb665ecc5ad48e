"""Which training samples are used or held out, class by class, and which pass is kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data import splits
from rvhd.learn.data.dataset import Array, Dataset, Inputs
from rvhd.learn.data.spans import Spans


def used_share(data: Dataset, share: float, seed: int) -> Dataset:
    """With one seed, a larger share holds the samples of a smaller one. Every class keeps one."""
    if share == 1:
        return data
    places, sizes = _places_in_class(data.y_train, [seed, 3])
    used = places < np.maximum(1, np.rint(share * sizes))
    return replace(data, x_train=data.x_train[used], y_train=data.y_train[used], gaps=None)


def validation_split(
    x: Inputs, labels: Array, share: float, seed: int, is_log: bool = False
) -> tuple[Array, Array]:
    """Which samples are learned from, and which validate. Windows that overlap those do neither."""
    if not share:
        return np.ones(len(labels), bool), np.zeros(len(labels), bool)
    if isinstance(x, Spans) and x.window:
        # With two subjects, holding one out would halve what there is to learn from.
        if x.subjects is not None and len(np.unique(x.subjects)) > 2:
            held = splits.by_subject(labels, x.subjects, share, seed)
        else:
            held = splits.by_time(labels, x.subjects, share, None)
        kept = ~x.overlaps(x[held])
    elif is_log:
        held = splits.by_time(labels, None, share, None)
        kept = ~held
    else:
        places, sizes = _places_in_class(labels, [seed, 6])
        held = places < np.rint(share * sizes)
        kept = ~held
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
