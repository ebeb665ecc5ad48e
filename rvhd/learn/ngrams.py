"""Classifies texts by their n-grams with kernels/ngrams.s, and repeats that in NumPy.

The floating-point counterpart has no hypervectors: it takes cosines of exact n-gram counts, which
is what bundling approximates.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import kernel_program, machine_for
from rvhd.learn.onlinehd.reference import random_bits
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.pool import aligned
from rvhd.learn.settings import Hardware
from rvhd.simulator import Report

MAX_DIM, MAX_N = 1 << 16, 16
_BITS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class TextResult:
    predictions: list[str]
    float_predictions: list[str]
    #: The kernel's bits: a row for each class, then for each text.
    profiles: Array
    expected_profiles: Array
    #: Whether the profiles and the predictions are NumPy's.
    matches_numpy: bool
    report: Report


def classify_texts(
    known: Mapping[str, str],
    texts: Sequence[str],
    *,
    dim: int = 8192,
    n: int = 3,
    seed: int = 0,
    hardware: Hardware | None = None,
) -> TextResult:
    """`known` has a sample of each class. N-grams are of UTF-8 bytes, less case and spacing."""
    if dim not in range(32, MAX_DIM + 1, 32) or n not in range(1, MAX_N + 1):
        raise RvhdError(f"dim must be a multiple of 32 up to {MAX_DIM:,}, and n from 1 to {MAX_N}")
    if len(known) < 2 or isinstance(texts, str):
        raise RvhdError("give a sample each of two or more classes, and a list of texts")
    names, everything = list(known), [_plain(text, n) for text in (*known.values(), *texts)]
    count, state = len(names), Settings(seed=seed).encoder_seed
    profiles, nearest, report = _simulate(everything, count, dim, n, state, hardware or Hardware())

    items = random_bits(state, 256 * dim).reshape(256, dim)
    expected = np.array([_profile(text, items, n) for text in everything])
    agreeing = [(expected[:count] == profile).sum(axis=1) for profile in expected[count:]]
    matches = np.array_equal(profiles, expected) and nearest == [a.argmax() for a in agreeing]
    exact = _nearest_by_counts(everything[:count], everything[count:], n)
    return TextResult(
        [names[k] for k in nearest], [names[k] for k in exact], profiles, expected, matches, report
    )


def _plain(text: str, n: int) -> bytes:
    plain = unicodedata.normalize("NFC", " ".join(text.lower().split())).encode(errors="replace")
    if len(plain) < n:
        raise RvhdError(f"the text {text[:40]!r} is shorter than one {n}-gram")
    return plain


def _simulate(
    texts: list[bytes], classes: int, dim: int, n: int, state: int, hardware: Hardware
) -> tuple[Array, list[int], Report]:
    machine = machine_for(kernel_program("ngrams.s", hardware, DIM=dim, N=n), hardware)
    size = aligned(dim // 8)
    first, profiles, nearest = machine.allocate(size * (classes + 1)), [], []
    machine.call("ngram_reset", state)
    for index, text in enumerate(texts):
        profile = first + size * min(index, classes)
        machine.call("ngram_profile", profile, machine.allocate(text, off_chip=True), len(text))
        profiles.append(machine.read(profile, np.uint8, dim // 8))
        if index >= classes:
            nearest.append(machine.call("ngram_nearest", profile, first, classes))
    return np.unpackbits(np.array(profiles), axis=1, bitorder="little"), nearest, machine.report()


def _profile(text: bytes, items: Array, n: int) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(text, np.uint8), n)
    placed = [np.roll(items, n - 1 - place, axis=1) for place in range(n)]
    counters, step = np.zeros(items.shape[1], int), _BITS_AT_ONCE // items.shape[1]
    for start in range(0, len(windows), step):
        part = windows[start : start + step]
        grams = np.bitwise_xor.reduce([placed[place][part[:, place]] for place in range(n)])
        if abs(counters).max() + len(part) <= 32767:
            counters += len(part) - 2 * grams.sum(axis=0, dtype=int)
        else:  # they may saturate, so order matters
            for gram in grams:
                counters = np.clip(counters + np.where(gram, -1, 1), -32768, 32767)
    return (counters < 0).astype(np.uint8)


def _nearest_by_counts(classes: list[bytes], texts: list[bytes], n: int) -> list[int]:
    def counts(text: bytes) -> Counter[bytes]:
        return Counter(text[start : start + n] for start in range(len(text) - n + 1))

    known = [(table, math.hypot(*table.values())) for table in map(counts, classes)]
    cosines = (
        [sum(table[gram] * k for gram, k in new.items()) / length for table, length in known]
        for new in map(counts, texts)
    )
    return [int(np.argmax(row)) for row in cosines]
