"""The trainers in floating point, as the paper states them, to show what the integers cost.

It has its own random encoder, exact cosines and unrounded weights, and is never quantised. It takes
the normalised features, not the kernels' angles, and shares only the order of samples with them.
It takes no shortcuts: no sample rests, and every class is scored in full.
"""

from collections.abc import Iterator

import numpy as np

from rvhd.learn.classifier import HostSamples
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.onlinehd.settings import Settings

_ENCODED_AT_ONCE = 256
_MAX_KEPT_BYTES = 1 << 30


class FloatingModel:
    """Has the methods of `OnlineHDKernel` that training uses."""

    def __init__(
        self,
        features: int,
        classes: int,
        settings: Settings,
        advance: Advance = unreported,
    ) -> None:
        random = np.random.default_rng([settings.seed, 5])
        self._settings = settings
        self._advance = advance
        self._bases = random.standard_normal((features, settings.dim), np.float32)
        self._phases = random.uniform(0, 2 * np.pi, settings.dim).astype(np.float32)
        self.counters = np.zeros((classes, settings.dim), np.float32)

    def encode(self, rows: Array) -> Array:
        """Gives unit vectors. The Hadamard encoder becomes the random features that it imitates."""
        a = rows.astype(np.float32) @ self._bases
        if self._settings.encoder == "gaussian":
            return _normalised(np.cos(a + self._phases) * np.sin(a))
        return _normalised(np.sin(2 * a + self._phases))

    def load(
        self, rows: Array, labels: Array | None = None, keep_encodings: bool = False
    ) -> HostSamples:
        samples = HostSamples.of(rows, labels)
        if not keep_encodings or 4 * len(rows) * self._settings.dim > _MAX_KEPT_BYTES:
            return samples
        encodings = np.empty((len(rows), self._settings.dim), np.float32)
        for start in range(0, len(rows), _ENCODED_AT_ONCE):
            part = slice(start, start + _ENCODED_AT_ONCE)
            encodings[part] = self.encode(rows[part])
        return samples._replace(encodings=encodings)

    def bundle(self, samples: HostSamples, order: Array) -> None:
        for label, h in self._visit(samples, order):
            self.counters[label] += h

    def begin_pass(self, samples: HostSamples) -> None:
        """No sample rests."""

    def learn(self, samples: HostSamples, order: Array, rate: int) -> int:
        updates, directions = 0, _normalised(self.counters)
        margins = np.eye(len(directions)) * self._settings.margin_used / 256
        for label, h in self._visit(samples, order):
            cosines = directions @ h
            rival = int((cosines - margins[label]).argmax())
            if rival != label:
                updates += 1
                for changed, sign in ((label, 1), (rival, -1)):
                    weight = rate * (1 - float(cosines[changed])) if rate else 1
                    self.counters[changed] += sign * weight * h
                    directions[changed] = _normalised(self.counters[changed])
        return updates

    def predict(self, samples: HostSamples) -> Array:
        directions, order = _normalised(self.counters), np.arange(len(samples.rows))
        return np.array([(directions @ h).argmax() for _, h in self._visit(samples, order)])

    def save(self) -> None:
        self._saved = self.counters.copy()

    def restore(self) -> None:
        self.counters = self._saved.copy()

    def _visit(self, samples: HostSamples, order: Array) -> Iterator[tuple[int, Array]]:
        for start in range(0, len(order), _ENCODED_AT_ONCE):
            part, kept = order[start : start + _ENCODED_AT_ONCE], samples.encodings
            encodings = self.encode(samples.rows[part]) if kept is None else kept[part]
            yield from zip(samples.labels[part], encodings, strict=True)
            self._advance(len(part))


def _normalised(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    directions: Array = vectors / np.where(lengths > 0, lengths, 1)
    return directions
