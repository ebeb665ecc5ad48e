"""The encoders of windows and texts in NumPy, from their formulas. The kernel must give the same.

All of an encoding is its signs. So samples are encoded once, as they are loaded, to a bit a
dimension, and OnlineHD's reference and its floating-point twin take those bits as their rows.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.classifier import HostSamples
from rvhd.learn.data.dataset import Array, Inputs
from rvhd.learn.data.spans import Spans
from rvhd.learn.guest import Advance
from rvhd.learn.ngrams import placed_items, profile
from rvhd.learn.onlinehd.floating import FloatingModel
from rvhd.learn.onlinehd.reference import OnlineHDReference, ReferenceSamples, random_words
from rvhd.learn.sequences.settings import SequenceSettings, TextSettings, WindowSettings

#: Gives, for each sample, the packed bits that are set where its sums are below zero.
Signs = Callable[[Spans], Array]

AMPLITUDE = 5
#: Windows that start within so many rows are encoded together, and share their n-grams.
_ROWS_AT_ONCE = 512


class WindowSigns:
    def __init__(self, channels: int, length: int, settings: WindowSettings) -> None:
        dim = settings.dim
        self._n = settings.ngram
        drawn = (channels + 1) * _words(dim)
        words = random_words(settings.encoder_seed, drawn + -(-dim // 2))
        vectors = _bit_vectors(words[:drawn], dim)
        self.keys, base = vectors[:-1], vectors[-1]
        limits = np.arange(settings.levels) * 32768 // (settings.levels - 1) - 32768
        self.levels = base ^ (words[drawn:].view("<i2")[:dim] < limits[:, None])
        self._grams_in_window = grams = length - self._n + 1
        #: What the sums start from. Their signs then show a signal's strength too.
        self.offsets = grams * (35 + 6 * (np.arange(dim) % 32)) // 128 - grams

    def __call__(self, windows: Spans) -> Array:
        signs = np.empty((len(windows), -(-self.keys.shape[1] // 8)), np.uint8)
        windows, count = windows.compacted(), self._grams_in_window
        # A sum is offset + count - 2 ones.
        most_ones = ((self.offsets + count) // 2).astype(np.int16)
        order = np.argsort(windows.starts, kind="stable")
        firsts = np.flatnonzero(np.diff(windows.starts[order] // _ROWS_AT_ONCE)) + 1
        for near in np.split(order, firsts):
            starts, lengths = windows.starts[near], windows.lengths[near]
            grams = self._grams(windows.values[starts[0] : (starts + lengths).max()])
            ones_before = np.zeros((len(grams) + 1, grams.shape[1]), np.int16)
            for row, gram in enumerate(grams):  # several times as fast as cumsum down the rows
                np.add(ones_before[row], gram, out=ones_before[row + 1])
            first = starts - starts[0]
            ones = ones_before[first + count] - ones_before[first]
            signs[near] = np.packbits(ones > most_ones, axis=1, bitorder="little")
        return signs

    def _grams(self, rows: Array) -> Array:
        """The bits of the n-gram that starts at each row."""
        channels, dim = self.keys.shape
        ones = np.zeros((len(rows), dim), np.min_scalar_type(channels))
        for key, column in zip(self.keys, rows.T, strict=True):
            ones += (self.levels ^ key)[column]
        records = ones > channels // 2
        count = len(rows) - self._n + 1
        grams = np.zeros((count, dim), bool)
        for place in range(self._n):
            grams ^= np.roll(records[place : place + count], self._n - 1 - place, axis=1)
        return grams


class TextSigns:
    def __init__(self, settings: TextSettings) -> None:
        words = random_words(settings.encoder_seed, 256 * _words(settings.dim))
        self.items = _bit_vectors(words, settings.dim)
        self._placed = placed_items(self.items, settings.ngram)
        self._dim = settings.dim

    def __call__(self, texts: Spans) -> Array:
        profiles = (profile(text.tobytes(), self._placed, self._dim) for text in texts)
        return np.array([np.packbits(bits, bitorder="little") for bits in profiles])


def _words(dim: int) -> int:
    return -(-dim // 32)


def _bit_vectors(words: Array, dim: int) -> Array:
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return bits.reshape(-1, 32 * _words(dim))[:, :dim]


class _Unpacker:
    block = 1

    def __init__(self, dim: int) -> None:
        self._dim = dim

    def __call__(self, rows: Array) -> NDArray[np.int8]:
        bits = np.unpackbits(rows, axis=1, count=self._dim, bitorder="little").view(np.int8)
        return AMPLITUDE - 2 * AMPLITUDE * bits


class SequenceReference(OnlineHDReference):
    def __init__(
        self, signs: Signs, classes: int, settings: SequenceSettings, advance: Advance
    ) -> None:
        super().__init__(0, classes, settings, advance, _Unpacker(settings.dim))
        self.signs = signs

    def load(
        self, rows: Inputs, labels: Array | None = None, keep_encodings: bool = False
    ) -> ReferenceSamples:
        return super().load(self.signs(rows), labels)


class FloatingSequenceModel(FloatingModel):
    """It has the kernel's encodings, since those are not rounded, and class vectors of floats."""

    def __init__(
        self, signs: Signs, classes: int, settings: SequenceSettings, advance: Advance
    ) -> None:
        super().__init__(0, classes, settings, advance)
        self._signs = signs
        self._unpack = _Unpacker(settings.dim)

    def encode(self, rows: Array) -> Array:
        encodings: Array = self._unpack(rows) / np.float32(AMPLITUDE * self._settings.dim**0.5)
        return encodings

    def load(
        self, rows: Inputs, labels: Array | None = None, keep_encodings: bool = False
    ) -> HostSamples:
        return super().load(self._signs(rows), labels)
