"""Which samples to hold out. Each way returns a mask, and takes labels as indices."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Split = Literal["random", "time", "subject"]


class Grouping(NamedTuple):
    """Which training samples are alike for reasons other than their class."""

    #: Whether neighbours are, as the rows of a log.
    is_log: bool = False
    subjects: Array | None = None


INDEPENDENT = Grouping()


def at_random(labels: Array, share: float, seed: int) -> Array:
    """A share of each class, but never all of one."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    held = np.zeros(len(labels), bool)
    for members in _groups(labels[shuffled]):
        held[shuffled[members[: _spared(len(members), share)]]] = True
    return held


def by_time(labels: Array, subjects: Array | None, share: float, seed: int | None) -> Array:
    """The last share of each class, of each subject. With a seed, a stretch from anywhere in it.

    Classes are often recorded one after another, so the end of the whole log would hold only one.
    """
    if subjects is not None:
        labels = np.unique(subjects, return_inverse=True)[1] * (labels.max() + 1) + labels
    random, held = np.random.default_rng(seed or 0), np.zeros(len(labels), bool)
    for members in _groups(labels):
        count = _spared(len(members), share)
        first = len(members) - count if seed is None else random.integers(len(members) - count + 1)
        held[members[first : first + count]] = True
    return held


def by_subject(labels: Array, subjects: Array, share: float, seed: int) -> Array:
    """All samples of a share of the subjects. One without whom a class would be lost stays."""
    subjects = np.unique(subjects, return_inverse=True)[1]
    classes = [np.unique(labels[members]) for members in _groups(subjects)]
    if all(len(own) == 1 for own in classes):  # such as a diagnosis; then test on every class
        diagnoses = np.concatenate(classes)
        if (
            chosen := at_random(diagnoses, max(share, 1 / np.bincount(diagnoses).max()), seed)
        ).any():
            return np.asarray(chosen[subjects])
    teachers, held = np.bincount(np.concatenate(classes)), list[int]()
    for subject in np.random.default_rng(seed).permutation(len(classes)):
        if len(held) < max(1, round(share * len(classes))) and teachers[classes[subject]].min() > 1:
            teachers[classes[subject]] -= 1
            held.append(subject)
    return np.isin(subjects, held)


def _spared(count: int, share: float) -> int:
    return min(round(count * share), count - 1)


def _groups(keys: Array) -> list[Array]:
    """The places of each key, in order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
