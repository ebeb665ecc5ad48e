"""Which samples to hold out. Each way returns a mask, and takes labels as indices."""

from typing import Literal, NamedTuple

import numpy as np

from rvhd.learn.data.spans import Array, Spans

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


def by_text(labels: Array, texts: Spans, share: float, seed: int) -> Array:
    """A random share of each class's different texts, each with all its copies."""
    numbers: dict[bytes, int] = {}
    copied = np.array([numbers.setdefault(text.tobytes(), len(numbers)) for text in texts])
    firsts = np.unique(copied, return_index=True)[1]
    return np.asarray(at_random(labels[firsts], share, seed)[copied])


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


def by_subject(
    labels: Array, subjects: Array, share: float, seed: int, is_learned: Array | None = None
) -> Array:
    """All samples of a share of the subjects.

    A subject stays in training if a class would be lost otherwise, or if a sample of theirs
    `is_learned` already.
    """
    subjects = np.unique(subjects, return_inverse=True)[1]
    classes = [np.unique(labels[members]) for members in _groups(subjects)]
    candidates = np.random.default_rng(seed).permutation(len(classes))
    if is_learned is not None:
        candidates = candidates[~np.isin(candidates, subjects[is_learned])]
    elif all(len(own) == 1 for own in classes):  # such as a diagnosis; then test on every class
        diagnoses = np.concatenate(classes)
        chosen = at_random(diagnoses, max(share, 1 / np.bincount(diagnoses).max()), seed)
        if chosen.any():
            return np.asarray(chosen[subjects])
    wanted = max(1, round(share * len(classes)))
    subjects_of_class = np.bincount(np.concatenate(classes))
    held: list[int] = []
    for subject in candidates:
        if len(held) < wanted and subjects_of_class[classes[subject]].min() > 1:
            subjects_of_class[classes[subject]] -= 1
            held.append(subject)
    return np.isin(subjects, held)


def _spared(count: int, share: float) -> int:
    return min(round(count * share), count - 1)


def _groups(keys: Array) -> list[Array]:
    """The places of each key, in order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
