"""OnlineHD in NumPy, from its formulas. The kernels must give the same bits.

Samples are scored a window at a time, by one matrix product; after an update, only the two classes
that changed are scored again. The products are in floating point for speed, but of whole numbers
small enough to be exact.
"""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.classifier import HostSamples
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.onlinehd.settings import LOW_BITS, Settings, error_seed
from rvhd.simulator.bit_flips import error_mask

SINE = np.rint(7 * np.sin((np.arange(16) + 0.5) * np.pi / 8)).astype(np.int8)
#: A race scores this many dimensions at a time, or a whole block of the encoder's.
_RACE_PART = 1024
#: A share of the dimensions counts in these steps.
_WHOLE = 2048
#: The score of a class that has dropped out.
_OUT = -(2**30)
#: A rest lasts this long for each cosine of the lead.
_TICKS_PER_COSINE = 256
_WINDOW = 32
_ENCODED_AT_ONCE = 128


class Encoding(Protocol):
    #: How many dimensions are projected together.
    block: int

    def __call__(self, rows: Array) -> NDArray[np.int8]: ...


class Encoder:
    def __init__(self, row_width: int, dim: int, seed: int) -> None:
        self._dim = dim
        self.block = max(256, 2 ** math.ceil(math.log2(row_width)))
        drawn = max(self.block, 1024)  # each block's signs start on a boundary of 128 bytes
        bits = random_bits(seed, math.ceil(dim / self.block) * drawn).reshape(-1, drawn)
        self.signs = np.where(bits[:, : self.block], -1, 1).astype(np.int16)
        self._phases = (40503 * np.arange(self.block)).astype(np.uint16)

    def __call__(self, rows: NDArray[np.int16]) -> NDArray[np.int8]:
        # Samples run along the last axis, so that every step works on long runs of memory.
        copies = np.tile(rows.T, (self.block // rows.shape[1], 1))
        angles = np.zeros((*self.signs.shape, len(rows)), np.int16)
        angles[:, : len(copies)] = self.signs[:, : len(copies), None] * copies
        for stage in range(self.block.bit_length() - 1):
            pairs = angles.reshape(-1, 2, len(rows) << stage)
            difference = pairs[:, 0] - pairs[:, 1]
            pairs[:, 0] += pairs[:, 1]
            pairs[:, 1] = difference
        sixteenths = (angles.view(np.uint16) + self._phases[:, None]) >> 12
        sines: NDArray[np.int8] = SINE.take(sixteenths.reshape(-1, len(rows))[: self._dim])
        return sines.T


class GaussianEncoder:
    block = 1

    def __init__(self, row_width: int, dim: int, seed: int) -> None:
        phase_words = math.ceil(dim / 2)
        words = random_words(seed, phase_words + dim * row_width // 4)
        self._phases = words.view("<u2")[:dim]
        #: The generator's state once it has drawn the phases.
        self.bases_seed = int(words[phase_words - 1])
        self.normal = np.rint([32 * NormalDist().inv_cdf((i + 0.5) / 256) for i in range(256)])
        self._bases = self.normal[words[phase_words:].view(np.uint8).reshape(dim, row_width)]

    def __call__(self, rows: NDArray[np.int16]) -> NDArray[np.int8]:
        angles = (rows.astype(float) @ self._bases.T).astype(np.int64) >> 2
        sines: NDArray[np.int8] = SINE.take((angles.astype(np.uint16) + self._phases) >> 12)
        return sines


def random_bits(state: int, count: int) -> NDArray[np.uint8]:
    return np.unpackbits(random_words(state, count // 32).view(np.uint8), bitorder="little")


def random_words(state: int, count: int) -> NDArray[np.uint32]:
    """Marsaglia's xorshift32."""
    words = array("I")
    for _ in range(count):
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        words.append(state)
    return np.array(words, "<u4")


@dataclass
class ReferenceSamples:
    rows: Array
    labels: Array
    encodings: Array | None
    #: The time from which each is visited again.
    wakes: Array
    #: Nothing rests until the clock starts.
    clock: int = 0
    updates_in_pass: int = 0


class OnlineHDReference:
    """Has the methods of `OnlineHDKernel`."""

    def __init__(
        self,
        row_width: int,
        classes: int,
        settings: Settings,
        advance: Advance = unreported,
        encoder: Encoding | None = None,
    ) -> None:
        dim = self._dim = settings.dim
        bits = self._bits = settings.bits
        self._planes = settings.planes
        self._advance = advance
        projection = GaussianEncoder if settings.encoder == "gaussian" else Encoder
        self.encoder: Encoding = encoder or projection(row_width, dim, settings.encoder_seed)
        self.part = min(dim, max(_RACE_PART, self.encoder.block)) if settings.races else dim
        self.fraction_bits = 5 if settings.races else 8
        if bits == 1:
            self._perfect = dim
            self._score_range = math.ceil(dim / 2)
        else:
            length = math.isqrt(int(dim * (1 if bits == 2 else np.mean(SINE**2))))
            self._perfect = self._score_range = length << self.fraction_bits
        # Each of these has an entry for the end of each part.
        shares = np.minimum(np.arange(0, dim, self.part) + self.part, dim) * _WHOLE // dim
        variances = shares * (_WHOLE - shares) * classes // max(1, classes - 1)
        self.gaps = [math.isqrt(variance) // 4 for variance in variances]
        self._margins = self._score_range * settings.margin_used // 256 * shares // _WHOLE
        self._score_ranges = self._score_range * shares // _WHOLE
        self._float = np.float32 if bits <= 8 and 128 * 7 * dim <= 2**24 else np.float64
        self._counters = np.zeros((classes, dim))
        self._vectors: Array = np.zeros((classes, dim), self._float)
        self.reciprocals, self.shifts = np.zeros((2, classes), np.int64)
        self.counters = self._counters

    @property
    def counters(self) -> Array:
        return self._counters.astype(np.int32 if self._bits == 32 else np.int16)

    @counters.setter
    def counters(self, counters: Array) -> None:
        self._counters[:] = counters
        for label in range(len(counters)):
            self._refresh(label)

    @property
    def class_vectors(self) -> Array:
        return self._vectors.astype(f"int{max(8, self._bits)}")

    def save(self) -> None:
        self._saved = self.counters

    def restore(self) -> None:
        self.counters = self._saved

    def flip_bits(self, rate: float, seed: int) -> None:
        width = self._bits // self._planes
        for label, vector in enumerate(self._vectors.astype(np.int64)):
            if self._planes == 1:
                planes = [vector]
            elif self._bits == 2:
                planes = [np.sign(vector), vector - 2 * np.sign(vector)]
            else:
                planes = [vector >> LOW_BITS, vector % 2**LOW_BITS]
            for index, plane in enumerate(planes):
                number = label * self._planes + index
                mask = error_mask(self._dim * width, rate, error_seed(seed, number))
                flips = np.unpackbits(mask, count=self._dim * width, bitorder="little")
                errors = flips.reshape(-1, width) @ 2 ** np.arange(width)
                plane[:] = plane * (1 - 2 * errors) if width == 1 else _wrap(plane ^ errors, width)
            radix = 2 if self._bits == 2 else 2**LOW_BITS
            self._vectors[label] = planes[0] if self._planes == 1 else radix * planes[0] + planes[1]

    def load(
        self, rows: NDArray[np.int16], labels: Array | None = None, keep_encodings: bool = False
    ) -> ReferenceSamples:
        queries = None
        if keep_encodings:
            queries = np.empty((len(rows), self._dim), np.int8)
            for start in range(0, len(rows), _ENCODED_AT_ONCE):
                part = slice(start, start + _ENCODED_AT_ONCE)
                queries[part] = self._queries(rows[part])
        return ReferenceSamples(*HostSamples.of(rows, labels, queries), np.zeros(len(rows), int))

    def bundle(self, samples: ReferenceSamples, order: Array) -> None:
        for window, queries in self._windows(samples, order):
            for label, query in zip(samples.labels[window], queries, strict=True):
                self._add(label, query)

    def begin_pass(self, samples: ReferenceSamples) -> None:
        wear = samples.updates_in_pass * (40 + 320 // len(self._vectors))
        samples.clock += max(1, (wear + 6400) // len(samples.rows))
        samples.updates_in_pass = 0

    def learn(self, samples: ReferenceSamples, order: Array, rate: int) -> int:
        awake = order[samples.wakes[order] <= samples.clock]
        self._advance(len(order) - len(awake))
        updates = 0
        for window, queries in self._windows(samples, awake):
            labels = samples.labels[window]
            is_true = np.equal.outer(labels, range(len(self._vectors)))
            margins = self._margins[:, None, None] * is_true
            scores = self._scores(queries, slice(None))
            at = 0
            while at < len(window):
                parts, finals = self._race(scores[:, at:] - margins[:, at:], is_true[at:])
                winners = finals.argmax(axis=1)
                right = int(np.append(winners != labels[at:], True).argmax())
                if samples.clock and right:
                    run = slice(at, at + right)
                    rests = self._rests(parts[:right], finals[:right], is_true[run])
                    samples.wakes[window[run]] = samples.clock + 1 + rests
                at += right
                if at == len(window):
                    break
                changed = [int(labels[at]), int(winners[right])]
                for label, sign in zip(changed, (1, -1), strict=True):
                    shortfall = self._perfect - int(scores[-1, at, label])
                    weight = (rate * shortfall + self._score_range // 2) // self._score_range
                    self._add(label, sign * max(1, weight) * queries[at])
                at += 1
                updates += 1
                scores[:, at:, changed] = self._scores(queries[at:], changed)
        samples.updates_in_pass += updates
        return updates

    def predict(self, samples: ReferenceSamples) -> NDArray[np.int32]:
        windows = self._windows(samples, np.arange(len(samples.rows)))
        finals = (self._race(self._scores(queries, slice(None)))[1] for _, queries in windows)
        return np.concatenate([scores.argmax(axis=1) for scores in finals], dtype=np.int32)

    def _race(self, scores: Array, stays_in: Array | bool = False) -> tuple[Array, Array]:
        """For each sample, the part after which one class is left, and its scores in that part."""
        ends = np.zeros(scores.shape[1], int)
        for part, gap in enumerate(self.gaps[:-1]):
            is_in = stays_in | (scores[part] >= scores[part].max(axis=1, keepdims=True) - gap)
            scores[part + 1][~is_in] = _OUT
            ends += is_in.sum(axis=1) > 1
        return ends, scores[ends, np.arange(len(ends))]

    def _rests(self, parts: Array, scores: Array, is_true: Array) -> Array:
        """In ticks, for samples whose true classes have won with these scores after these parts."""
        leads = scores[is_true] - np.where(is_true, _OUT, scores).max(axis=1)
        ticks: Array = _TICKS_PER_COSINE * leads // self._score_ranges[parts]
        return np.minimum(ticks, _TICKS_PER_COSINE)

    def _queries(self, rows: NDArray[np.int16]) -> NDArray[np.int8]:
        return np.sign(self.encoder(rows)) if self._bits <= 2 else self.encoder(rows)

    def _windows(self, samples: ReferenceSamples, order: Array) -> Iterator[tuple[Array, Array]]:
        for start in range(0, len(order), _WINDOW):
            window, kept = order[start : start + _WINDOW], samples.encodings
            queries = self._queries(samples.rows[window]) if kept is None else kept[window]
            yield window, queries.astype(self._float, order="C")
            self._advance(len(window))

    def _scores(self, queries: Array, classes: slice | list[int]) -> Array:
        """By part, sample and class. Each part's include those before it."""
        vectors = self._vectors[classes]
        parts = (slice(start, start + self.part) for start in range(0, self._dim, self.part))
        dots = np.array([queries[:, part] @ vectors[:, part].T for part in parts], np.int64)
        if self._bits == 1:
            agreeing: Array = (self._dim + dots) // 2
            return agreeing
        if self._bits >= 16:
            dots = _wrap(dots >> self.shifts[classes], 32)
        # Only bit errors take a score beyond a word.
        scores = (dots * self.reciprocals[classes] >> 32 - self.fraction_bits).astype(np.int32)
        return scores.cumsum(axis=0)

    def _add(self, label: int, addend: Array) -> None:
        counters = self._counters[label]
        counters += addend
        if self._bits == 32:
            high = counters // 2**LOW_BITS
            counters += (high.clip(-32768, 32767) - high) * 2**LOW_BITS
        else:
            counters.clip(-32768, 32767, out=counters)
        self._refresh(label)

    def _refresh(self, label: int) -> None:
        counters, vector, bits = self._counters[label], self._vectors[label], self._bits
        if bits == 1:
            vector[:] = 1 - 2 * (counters < 0)
            return
        part = self.part
        exact = counters.astype(np.int64).view(np.uint64) if bits == 32 else counters
        squares = int(exact[:part] @ exact[:part])
        largest_rms = 4 if bits == 4 else 32
        shift = ((squares // (largest_rms**2 * part)).bit_length() + 1) // 2
        if bits == 2:
            cut = min(32767, math.isqrt(squares // 4**shift // self._dim) << shift)
            vector[:] = 2 * np.digitize(counters, [-cut, 0, cut]) - 3
        elif bits <= 8:
            np.floor(counters * 0.5**shift, out=vector)
            vector.clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, out=vector)
        else:
            vector[:], self.shifts[label] = counters, shift
        if bits <= 4:
            eighths = math.isqrt(64 * int(vector.astype(float) @ vector))
            self.reciprocals[label] = (2**32 - 1) // eighths * 8 if eighths else 0
        else:
            length = math.isqrt(squares) >> shift
            self.reciprocals[label] = (2**32 - 1) // length if length else 0


def _wrap(values: Array, bits: int) -> Array:
    wrapped: Array = (values + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return wrapped
