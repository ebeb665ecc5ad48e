"""Classifies texts by their n-grams with kernels/ngrams.s, and repeats that in NumPy.

The floating-point counterpart has no hypervectors: it takes cosines of exact n-gram counts, which
is what bundling approximates.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import ixor

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.data.spans import plain_text
from rvhd.learn.guest import kernel_program, machine_for
from rvhd.learn.onlinehd.reference import random_bits
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.pool import aligned
from rvhd.learn.sequences.settings import MAX_NGRAM
from rvhd.learn.settings import Hardware
from rvhd.simulator import Report

MAX_DIM = 1 << 16
#: The kernel's counters are int16, and saturate.
_LOWEST = -32768
_HIGHEST = 32767
#: N-grams are taken in blocks that fit the host's cache. A block cannot reach both limits.
_BLOCK = 1024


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
    """`known` has a sample of each class. N-grams are of UTF-8 bytes, ignoring case and spacing."""
    if dim not in range(32, MAX_DIM + 1, 32) or n not in range(1, MAX_NGRAM + 1):
        raise RvhdError(
            f"dim must be a multiple of 32 up to {MAX_DIM:,}, and n from 1 to {MAX_NGRAM}"
        )
    if len(known) < 2 or isinstance(texts, str):
        raise RvhdError("give a sample each of two or more classes, and a list of texts")
    names, everything = list(known), [_plain(text, n) for text in (*known.values(), *texts)]
    count, state = len(names), Settings(seed=seed).encoder_seed
    profiles, nearest, report = _simulate(everything, count, dim, n, state, hardware or Hardware())

    placed = placed_items(random_bits(state, 256 * dim).reshape(256, dim), n)
    expected = np.array([profile(text, placed, dim) for text in everything])
    agreeing = [(expected[:count] == bits).sum(axis=1) for bits in expected[count:]]
    matches = np.array_equal(profiles, expected) and nearest == [a.argmax() for a in agreeing]
    exact = _nearest_by_counts(everything[:count], everything[count:], n)
    return TextResult(
        [names[k] for k in nearest], [names[k] for k in exact], profiles, expected, matches, report
    )


def _plain(text: str, n: int) -> bytes:
    plain = plain_text(text)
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
        place = first + size * min(index, classes)
        machine.call("ngram_profile", place, machine.allocate(text, off_chip=True), len(text))
        profiles.append(machine.read(place, np.uint8, dim // 8))
        if index >= classes:
            nearest.append(machine.call("ngram_nearest", place, first, classes))
    return np.unpackbits(np.array(profiles), axis=1, bitorder="little"), nearest, machine.report()


def placed_items(items: Array, n: int) -> Array:
    """For each place in an n-gram, each byte's bits, rotated for that place and packed."""
    return np.packbits([np.roll(items, n - 1 - place, axis=1) for place in range(n)], axis=2)


def profile(text: bytes, placed: Array, dim: int) -> Array:
    """The sign bits of counters that each n-gram's 0 bits raise and its 1 bits lower.

    The counters saturate, so the order of n-grams matters. But a block's number of ones, which is
    quick to count, bounds each counter, and nearly always both bounds end with the same sign.
    """
    low, high = np.zeros((2, dim), np.int32)
    for grams in _gram_blocks(text, placed):
        ones = _count_ones(grams)[:dim]
        zeros = len(grams) - ones
        # At worst all zeros come first, and are lost at the upper limit; at best all ones.
        low = np.minimum(low + zeros, _HIGHEST) - ones
        high = np.maximum(high - ones, _LOWEST) + zeros
        low, high = np.maximum(low, _LOWEST), np.minimum(high, _HIGHEST)
    if len(undecided := np.flatnonzero((low < 0) & (high >= 0))):
        high[undecided] = _exact_counters(text, np.unpackbits(placed, axis=2)[..., undecided])
    return (high < 0).astype(np.uint8)


def _gram_blocks(text: bytes, placed: Array) -> Iterator[Array]:
    """A row for each n-gram: the XOR of `placed[place, byte]` over its bytes."""
    windows = sliding_window_view(np.frombuffer(text, np.uint8), len(placed))
    for start in range(0, len(windows), _BLOCK):
        by_place = zip(placed, windows[start : start + _BLOCK].T, strict=True)
        yield reduce(ixor, (items.take(symbols, axis=0) for items, symbols in by_place))


def _count_ones(rows: Array) -> Array:
    """For each bit of these packed rows, in how many it is set.

    The rows are added in pairs as binary numbers, with one packed array for each binary digit.
    """
    digits = [np.concatenate([rows, np.zeros((-len(rows) % 16, rows.shape[1]), np.uint8)])]
    while len(digits[0]) % 2 == 0:
        firsts, seconds = zip(
            *(digit.reshape(2, -1, rows.shape[1]) for digit in digits), strict=True
        )
        digits, carry = [firsts[0] ^ seconds[0]], firsts[0] & seconds[0]
        for first, second in zip(firsts[1:], seconds[1:], strict=True):
            differing = first ^ second
            digits.append(differing ^ carry)
            carry = first & second | differing & carry
        digits.append(carry)
    counts = np.unpackbits(digits, axis=2).sum(axis=1, dtype=np.int32)
    return np.asarray(2 ** np.arange(len(digits)) @ counts)


def _exact_counters(text: bytes, placed: Array) -> Array:
    """Saturation takes from a sum what its running total went past the limit at its furthest."""
    counters = np.zeros(placed.shape[2], np.int32)
    for grams in _gram_blocks(text, placed):
        totals = np.cumsum(1 - 2 * grams.view(np.int8), axis=0, dtype=np.int16)
        above = np.maximum(counters + totals.max(axis=0) - _HIGHEST, 0)
        below = np.minimum(counters + totals.min(axis=0) - _LOWEST, 0)
        counters += totals[-1] - above - below
    return counters


def _nearest_by_counts(classes: list[bytes], texts: list[bytes], n: int) -> list[int]:
    def counts(text: bytes) -> Counter[bytes]:
        return Counter(text[start : start + n] for start in range(len(text) - n + 1))

    known = [(table, math.hypot(*table.values())) for table in map(counts, classes)]
    cosines = (
        [sum(table[gram] * k for gram, k in new.items()) / length for table, length in known]
        for new in map(counts, texts)
    )
    return [int(np.argmax(row)) for row in cosines]
