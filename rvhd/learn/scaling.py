"""Turns features into the int16 angles that the encoder projects.

Each column is clipped, mapped to 0..1, centred and weighted, so its units and its outliers do not
matter. The weights leave rows an RMS length of 1; the bandwidth then sets their size as angles.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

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

Floats = NDArray[np.float64]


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
    def between(cls, name: str, low: Floats, high: Floats, x: Array) -> Scaling:
        """Give every column the same range."""
        raw = cls(name, low, high, np.zeros(len(low)), np.ones(len(low)))
        values = raw.normalise(x)
        centre = values.mean(axis=0)
        values -= centre
        return replace(raw, centre=centre).weighted(name, raw.weight, values)

    def weighted(self, name: str, factors: Floats, normalised: Floats) -> Scaling:
        """Multiply the weights, then bring these normalised rows back to length 1."""
        mean_squares = np.einsum("ij,ij->j", normalised, normalised) / len(normalised)
        length = np.sqrt(mean_squares @ factors**2)
        return replace(self, name=name, weight=self.weight * factors / (length or 1))

    def normalise(self, x: Array) -> Floats:
        values: Floats = np.clip(x, self.low, self.high, dtype=np.float64)
        values -= self.low
        values /= np.where(self.high > self.low, self.high - self.low, 1)
        values -= self.centre
        values *= self.weight
        return values

    def rows(self, x: Array) -> NDArray[np.int16]:
        """Samples as the kernel reads them: few features are repeated, and zeros pad the rest."""
        features = len(self.low)
        if self.encoder == "gaussian":
            repeats, width = 1, -(-features // DENSE_ROW_STEP) * DENSE_ROW_STEP
            gain = self.bandwidth * TURN / np.pi / DENSE_GAIN
        else:
            repeats, width = max(1, ROW_STEP // features), -(-features // ROW_STEP) * ROW_STEP
            # The kernel adds up several copies of a row under random signs, which lengthens it.
            copies = repeats * (max(MIN_BLOCK, 1 << (width - 1).bit_length()) // width)
            gain = self.bandwidth * TURN / np.pi / np.sqrt(copies)
        rows = np.zeros((len(x), width), np.int16)
        step = max(1, _CHUNK_VALUES // features)
        for start in range(0, len(x), step):
            angles = np.rint(self.normalise(x[start : start + step]) * gain)
            angles = angles.clip(-(2.0**62), 2.0**62, out=angles).astype(np.int64)
            if self.encoder == "gaussian":  # its bases are fractions, so whole turns do count
                angles = angles.clip(-32767, 32767)
            # Otherwise whole turns wrap away here.
            rows[start : start + step, : repeats * features] = np.tile(angles, repeats)
        return rows
