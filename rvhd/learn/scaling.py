"""Turns features into the int16 angles that the encoder projects.

Each column is clipped, mapped to 0..1, centred and weighted, so its units and its outliers do not
matter. The weights leave rows an RMS length of 1; the bandwidth then sets their size as angles.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.data.dataset import Array

#: A row is a whole number of aligned vectors.
ROW_STEP = 64
#: The kernel's shortest Hadamard transform.
MIN_BLOCK = 256
TURN = 1 << 16
#: The dense encoder's step in a row's width.
DENSE_ROW_STEP = 16
#: The deviation of its bases, after its shift.
DENSE_GAIN = 8
_CHUNK_VALUES = 1 << 16
#: Fits 64 bits, and is a whole number of turns.
_HUGE = 2.0**62

Floats = NDArray[np.float64]


def chunks(x: Array) -> Iterator[slice]:
    """A few rows at a time, so that what is made from them stays in the processor's cache."""
    step = max(1, _CHUNK_VALUES // x.shape[1])
    return (slice(start, start + step) for start in range(0, len(x), step))


class Rounding(NamedTuple):
    """How normalised features become whole numbers."""

    gain: float
    least: float = -_HUGE
    most: float = _HUGE
    #: Or else to the nearest, and to even in a tie.
    is_downward: bool = False

    def whole(self, normalised: Floats) -> NDArray[np.int64]:
        values: Floats = (np.floor if self.is_downward else np.rint)(normalised * self.gain)
        return values.clip(self.least, self.most, out=values).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Scaling:
    name: str
    low: Floats
    high: Floats
    centre: Floats
    weight: Floats
    #: Rows a distance d apart get encodings whose cosine is about exp(-2 (bandwidth d)^2).
    bandwidth: float = 1.0
    #: Whose rows these are.
    encoder: str = "hadamard"

    @classmethod
    def between(cls, name: str, low: Floats, high: Floats, x: Array) -> tuple[Scaling, Floats]:
        """Give every column the same range. Also returns `x`, normalised."""
        raw = cls(name, low, high, np.zeros(len(low)), np.ones(len(low)))
        values = raw._fractions(x)
        centre = values.mean(axis=0)
        values -= centre
        scaling = replace(raw, centre=centre).weighted(name, raw.weight, values)
        values *= scaling.weight
        return scaling, values

    def weighted(self, name: str, factors: Floats, normalised: Floats) -> Scaling:
        """Multiply the weights, then bring these normalised rows back to length 1."""
        mean_squares = np.einsum("ij,ij->j", normalised, normalised) / len(normalised)
        length = np.sqrt(mean_squares @ factors**2)
        return replace(self, name=name, weight=self.weight * factors / (length or 1))

    def normalise(self, x: Array) -> Floats:
        values = self._fractions(x)
        values -= self.centre
        values *= self.weight
        return values

    def _fractions(self, x: Array) -> Floats:
        """Where each value lies between `low` and `high`."""
        values: Floats = np.maximum(x, self.low, dtype=np.float64)  # several times as fast as clip
        np.minimum(values, self.high, out=values)
        values -= self.low
        values /= np.where(self.high > self.low, self.high - self.low, 1)
        return values

    @property
    def repeats(self) -> int:
        """How often a row holds each feature."""
        return 1 if self.encoder == "gaussian" else max(1, ROW_STEP // len(self.low))

    @property
    def row_width(self) -> int:
        step = DENSE_ROW_STEP if self.encoder == "gaussian" else ROW_STEP
        return -(-len(self.low) // step) * step

    @property
    def angle_rounding(self) -> Rounding:
        gain, width = self.bandwidth * TURN / np.pi, self.row_width
        if self.encoder == "gaussian":  # its bases are fractions, so whole turns do count
            return Rounding(gain / DENSE_GAIN, -32767, 32767)
        # The kernel adds up several copies of a row under random signs, which lengthens it.
        copies = self.repeats * (max(MIN_BLOCK, 1 << (width - 1).bit_length()) // width)
        return Rounding(gain / math.sqrt(copies))

    def rows(self, x: Array) -> NDArray[np.int16]:
        """Samples as the kernel reads them: few features are repeated, and zeros pad the rest."""
        features, repeats, rounding = len(self.low), self.repeats, self.angle_rounding
        rows = np.zeros((len(x), self.row_width), np.int16)
        for chunk in chunks(x):
            angles = rounding.whole(self.normalise(x[chunk]))
            # Whole turns wrap away here.
            rows[chunk, : repeats * features] = np.tile(angles, repeats)
        return rows
