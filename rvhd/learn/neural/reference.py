"""The network in NumPy, a batch at a time. kernels/nn/network.s must give the same bits.

Matrix products are in floating point for speed, but of whole numbers small enough to be exact.
"""

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.classifier import HostSamples
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.neural import arithmetic as fixed
from rvhd.learn.neural.architecture import RATE_BITS, Architecture, Layer, Parameters
from rvhd.learn.neural.settings import flipped

#: What the kernel adds to its dither for each row of weights, and for each sample.
_DITHER_PER_ROW = 0x9E3779B9
_DITHER_PER_SAMPLE = 0x6C8E9CF5
_PREDICTED_AT_ONCE = 256
_SIGMOID = fixed.sigmoid(np.arange(-128, 128))


class NetworkReference:
    """Has the methods of `NetworkKernel`."""

    def __init__(
        self,
        architecture: Architecture,
        parameters: Parameters,
        advance: Advance = unreported,
        targets: Array | None = None,
    ) -> None:
        self._architecture = architecture
        self._settings = architecture.settings
        self._advance = advance
        if self._settings.loss == "squared":
            self._targets = architecture.one_hot_targets() if targets is None else targets
        self._layers = list(map(_Layer, parameters, architecture.bias_gains))

    @property
    def parameters(self) -> Parameters:
        return tuple(
            Layer(layer.masters.astype(np.int16), layer.biases.astype(np.int32))
            for layer in self._layers
        )

    @property
    def weights(self) -> list[NDArray[np.int8]]:
        return [layer.weights.astype(np.int8) for layer in self._layers]

    def flip_bits(self, rate: float, seed: int) -> None:
        for layer, matrix in zip(self._layers, flipped(self.weights, rate, seed), strict=True):
            layer.weights[:] = matrix

    def load(self, rows: NDArray[np.int8], labels: Array | None = None) -> HostSamples:
        return HostSamples.of(rows, labels)

    def learn(self, samples: HostSamples, order: Array, rates: tuple[int, ...], dither: int) -> int:
        updates, settings = 0, self._settings
        for start in range(0, len(order), settings.batch):
            batch = order[start : start + settings.batch]
            *inputs, scores = self._forward(samples.rows[batch])
            errors = self._errors(scores, samples.labels[batch])
            wrong = np.flatnonzero(errors.any(axis=1))
            updates += len(wrong)
            self._advance(len(batch))
            if not len(wrong):
                continue
            errors, inputs = errors[wrong], [values[wrong] for values in inputs]
            seeds = dither + (start + wrong) * _DITHER_PER_SAMPLE
            if settings.hidden:
                hidden_errors = np.zeros(inputs[1].shape, np.float32)
                _accumulate(hidden_errors, errors.T, self._layers[1].weights)
                hidden_errors = self._through_activation(fixed.whole(hidden_errors), inputs[1])
                self._layers[0].step(hidden_errors, inputs[0], rates[0], seeds)
            self._layers[-1].step(errors, inputs[-1], rates[-1], seeds)
        return updates

    def predict(self, samples: HostSamples) -> NDArray[np.int32]:
        winners = []
        for start in range(0, len(samples.rows), _PREDICTED_AT_ONCE):
            winners.append(self.scores(samples.rows[start : start + _PREDICTED_AT_ONCE]).argmax(1))
            self._advance(len(winners[-1]))
        return np.concatenate(winners, dtype=np.int32)

    def scores(self, rows: NDArray[np.int8]) -> Array:
        return self._forward(rows)[-1]

    def _forward(self, rows: NDArray[np.int8]) -> list[Array]:
        """Each layer's inputs, then the scores."""
        values: list[Array] = [rows]
        if self._settings.hidden:
            sums = self._layers[0].sums(rows) >> self._architecture.hidden_shift
            if self._settings.activation == "relu":
                values.append(fixed.to_byte(sums, lowest=0))
            else:
                values.append(_SIGMOID[fixed.to_byte(sums) + 128])
        return [*values, self._layers[-1].sums(values[-1])]

    def _errors(self, scores: Array, labels: Array) -> Array:
        """What the outputs should be, less what they are, in Q7."""
        point = self._architecture.score_point
        if self._settings.loss == "squared":
            return fixed.to_byte(self._targets[labels] - (scores >> (point - 7)))
        errors = -fixed.rounded(fixed.softmax(scores, point), 9)
        errors[np.arange(len(labels)), labels] += 128
        return errors

    def _through_activation(self, errors: Array, hidden: Array) -> Array:
        if self._settings.activation == "relu":
            return fixed.whole(errors * (hidden > 0))
        return fixed.whole(errors * hidden * (128 - hidden) >> 12)


class _Layer:
    def __init__(self, layer: Layer, bias_gain: int) -> None:
        exact_in_single = layer.masters.shape[1] * 128 * 128 <= 2**24
        self.masters: Array = layer.masters.astype(np.float32 if exact_in_single else np.float64)
        self.weights: Array = np.floor(self.masters / 256)
        self.biases = fixed.whole(layer.biases)
        self._bias_gain = bias_gain
        self._offsets = _DITHER_PER_ROW * np.arange(1, len(self.biases) + 1)

    def sums(self, inputs: Array) -> Array:
        products = inputs.astype(self.weights.dtype) @ self.weights.T
        return fixed.wrap(fixed.whole(products) + self.biases)

    def step(self, errors: Array, inputs: Array, rate: int, seeds: Array) -> None:
        dithers = (seeds[:, None] + self._offsets & 0xFFFFFFFF) >> (32 - RATE_BITS)
        steps = (errors * rate + dithers) >> RATE_BITS
        self.biases += self._bias_gain * steps.sum(axis=0)
        rows = np.flatnonzero(steps.any(axis=0))
        masters = self.masters[rows]
        _accumulate(masters, steps[:, rows], inputs)
        self.masters[rows] = masters
        masters *= 1 / 256
        self.weights[rows] = np.floor(masters, out=masters)


def _accumulate(counters: Array, factors: Array, vectors: Array) -> None:
    """counters[j] += factors[i, j] * vectors[i] for each i in turn, saturating at int16.

    The order matters only to counters that can reach a limit, so the rest take one product.
    """
    room = (32767 - 128 * abs(factors).sum(axis=0)).astype(counters.dtype)
    rows, columns = np.divmod(np.flatnonzero(abs(counters) > room[:, None]), counters.shape[1])
    at_risk = counters[rows, columns]
    factors, vectors = factors.astype(counters.dtype), vectors.astype(counters.dtype, copy=False)
    counters += factors.T @ vectors
    if len(rows):
        for factor, vector in zip(factors, vectors, strict=True):
            at_risk += factor[rows] * vector[columns]
            np.maximum(np.minimum(at_risk, 32767, out=at_risk), -32768, out=at_risk)
        counters[rows, columns] = at_risk
