"""A network's shape and number formats, and the starting weights and rates that follow from them.

Rows reach the kernel with an RMS length of 2^input_point, so as real numbers they have length 1
whatever the data. That lets one choice of formats and rates serve every data set. A `point` is a
number of fraction bits.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.simulator.memory import ON_CHIP

#: A row of masters moves by error * rate / 2^RATE_BITS times the layer's input.
RATE_BITS = 20
INPUT_POINTS = range(4, 13)
#: The fraction bits of an activation function's input, and of a ReLU's output.
_HIDDEN_POINT = 4
_HIDDEN_WEIGHT_POINT = 4
#: Errors and sigmoids lie within ±1, so they fill a byte with this.
_ERROR_POINT = 7
_SIGMOID_POINT = 7
#: A master has this many bits below its weight.
_MASTER_BITS = 8
#: Steps add up over a batch, so beyond this size the rates shrink.
_TUNED_BATCH = 32


class _Tuning(NamedTuple):
    """Real learning rates for one sample, the output layer's as if it had one input."""

    hidden_rate: float
    output_rate: float
    #: The RMS length of a starting row of output weights.
    output_spread: float
    #: Fraction bits of the output weights, beyond those that the layer's width calls for.
    output_point: int


_TUNINGS = {
    ("relu", "cross-entropy"): _Tuning(2, 2, 0.5, 0),
    ("sigmoid", "cross-entropy"): _Tuning(3, 6, 2, -2),
    ("relu", "squared"): _Tuning(2, 0.5, 0.25, 2),
    ("sigmoid", "squared"): _Tuning(4, 0.4, 0.5, 1),
}
#: The same for the classifier without a hidden layer, by loss.
_LINEAR_TUNINGS = {"cross-entropy": _Tuning(0, 1, 0, 0), "squared": _Tuning(0, 0.05, 0, 3)}
_HIDDEN_SPREAD = 0.7


class Layer(NamedTuple):
    """All that a layer has learned."""

    #: A row for each output. The top bytes are the weights.
    masters: NDArray[np.int16]
    biases: NDArray[np.int32]

    @property
    def weights(self) -> NDArray[np.int8]:
        return (self.masters >> _MASTER_BITS).astype(np.int8)


Parameters = tuple[Layer, ...]


@dataclass(frozen=True)
class Architecture:
    """Lists have an entry for each layer, the hidden one first."""

    settings: NetworkSettings
    features: int
    outputs: int
    input_point: int

    def __post_init__(self) -> None:
        if sum(3 * rows * (columns + 128) for rows, columns in self.shapes) > 0.9 * len(ON_CHIP):
            layers = " and ".join(f"{rows:,} x {columns:,}" for rows, columns in self.shapes)
            raise RvhdError(
                f"weights of {layers} do not fit the {len(ON_CHIP) >> 20} MiB of on-chip memory"
            )

    @property
    def shapes(self) -> list[tuple[int, int]]:
        sizes = [size for size in (self.features, self.settings.hidden, self.outputs) if size]
        return list(zip(sizes[1:], sizes, strict=False))

    @property
    def input_points(self) -> list[int]:
        hidden = _HIDDEN_POINT if self.settings.activation == "relu" else _SIGMOID_POINT
        return [self.input_point, hidden][: len(self.shapes)]

    @property
    def weight_points(self) -> list[int]:
        """More inputs mean smaller weights, which get more fraction bits to fill their byte."""
        point = self.shapes[-1][1].bit_length() // 2 + self._tuning.output_point
        point += 3 if self.settings.hidden else 0
        inputs = self.input_points[-1]
        point = min(max(inputs + point, _ERROR_POINT), 16) - inputs
        return [_HIDDEN_WEIGHT_POINT, point][-len(self.shapes) :]

    @property
    def hidden_shift(self) -> int:
        return self.input_point + _HIDDEN_WEIGHT_POINT - _HIDDEN_POINT

    @property
    def score_point(self) -> int:
        return self.input_points[-1] + self.weight_points[-1]

    @property
    def bias_gains(self) -> list[int]:
        """A bias learns like the weight of a constant input: 1/2 in a row, 2 in a hidden layer."""
        squares = [4 ** (self.input_point - 1), 4 ** (self.input_points[-1] + 1)]
        if self.settings.activation == "sigmoid":
            squares[1] = 4**_SIGMOID_POINT
        return [max(2, square >> _MASTER_BITS) for square in squares[: len(self.shapes)]]

    @property
    def bias_halves(self) -> list[int]:
        """What biases hold beyond their real value, so that later shifts round to nearest."""
        output_shift = self.score_point - _ERROR_POINT if self.settings.loss == "squared" else 0
        return [2**shift // 2 for shift in (self.hidden_shift, output_shift)][-len(self.shapes) :]

    def one_hot_targets(self) -> NDArray[np.int16]:
        return np.eye(self.outputs, dtype=np.int16) << _ERROR_POINT

    def first_parameters(self) -> Parameters:
        random = np.random.default_rng([self.settings.seed, 3])
        output_spread = self._tuning.output_spread / math.sqrt(self.shapes[-1][1])
        spreads = [_HIDDEN_SPREAD, output_spread][-len(self.shapes) :]
        layers = []
        columns = self.shapes, spreads, self.weight_points, self.bias_halves
        for shape, spread, point, half in zip(*columns, strict=True):
            # Top bytes round down, so the masters are centred half a weight up.
            drawn = random.normal(128, spread * 2.0 ** (point + _MASTER_BITS), shape)
            masters = drawn.clip(-32768, 32767).astype(np.int16)
            layers.append(Layer(masters, np.full(shape[0], half, np.int32)))
        return tuple(layers)

    def real_rates(self, factor: float) -> list[float]:
        """A weight moves by this, times one sample's error, times its input."""
        factor *= min(1, _TUNED_BATCH / self.settings.batch)
        hidden, tuning = self.settings.hidden, self._tuning
        if not hidden:
            return [factor * tuning.output_rate]
        return [factor * tuning.hidden_rate, factor * tuning.output_rate / max(hidden, 64)]

    def rates(self, factor: float) -> tuple[int, ...]:
        """The same for the kernel, limited to what keeps error * rate within a word."""
        rates = []
        error_point = _ERROR_POINT
        highest = 1 << 23
        layers = zip(self.real_rates(factor), self.weight_points, self.input_points, strict=True)
        for real, weight_point, input_point in reversed(list(layers)):
            point = RATE_BITS + _MASTER_BITS + weight_point - input_point - error_point
            rates.append(min(max(1, round(real * 2.0**point)), highest))
            # Errors that have come back through these weights have their fraction bits too.
            error_point += weight_point
            highest = 1 << 15
        return tuple(reversed(rates))

    @property
    def _tuning(self) -> _Tuning:
        if self.settings.hidden:
            return _TUNINGS[self.settings.activation, self.settings.loss]
        return _LINEAR_TUNINGS[self.settings.loss]
