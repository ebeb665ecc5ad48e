"""The same methods in floating point, as a textbook has them, to show what fixed point loses."""

from collections.abc import Callable

import numpy as np

from rvhd.learn.data.dataset import Array
from rvhd.learn.neural.architecture import Architecture, Parameters
from rvhd.learn.scaling import Floats


def softmax(scores: Floats) -> Floats:
    powers: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def cross_entropy(scores: Floats, label: int) -> float:
    return float(np.logaddexp.reduce(scores) - scores[label])


def sigmoid(x: Floats) -> Floats:
    values: Floats = (1 + np.tanh(x / 2)) / 2
    return values


def activation(name: str, x: Floats, slope: float) -> Floats:
    functions: dict[str, Callable[[Floats], Floats]] = {
        "sigmoid": sigmoid,
        "tanh": np.tanh,
        "relu": lambda x: np.maximum(x, 0),
        "leaky_relu": lambda x: np.maximum(x, slope * x),
        "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    }
    return functions[name](x)


def pool(kind: str, image: Floats) -> Floats:
    height, width = len(image) // 2 * 2, image.shape[1] // 2 * 2
    corners = [image[row:height:2, column:width:2] for row in (0, 1) for column in (0, 1)]
    pooled: Floats = np.max(corners, axis=0) if kind == "max" else np.mean(corners, axis=0)
    return pooled


def batch_norm(x: Floats, gamma: Floats, beta: Floats, epsilon: float) -> Floats:
    normalised: Floats = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + epsilon)
    return gamma * normalised + beta


def gradient(x: Floats, labels: Array, weights: Floats) -> Floats:
    """The gradient of a linear classifier's mean cross-entropy."""
    errors = softmax(x @ weights.T) - np.eye(len(weights))[labels]
    return errors.T @ x / len(x)


class FloatNetwork:
    """Starts where the kernel does, and takes the same steps without rounding or saturation."""

    def __init__(self, architecture: Architecture, parameters: Parameters) -> None:
        self._architecture = architecture
        self.layers: list[tuple[Floats, Floats]] = []
        for index, (masters, biases) in enumerate(parameters):
            weight_step = 2.0 ** -architecture.weight_points[index]
            bias_step = weight_step * 2.0 ** -architecture.input_points[index]
            sums: Floats = biases.astype(float) - architecture.bias_halves[index]
            self.layers.append(((masters / 256 - 0.5) * weight_step, sums * bias_step))

    def forward(self, rows: Array) -> list[Floats]:
        """Each layer's inputs, then the scores."""
        values = [rows / 2.0**self._architecture.input_point]
        for weights, biases in self.layers[:-1]:
            sums = values[-1] @ weights.T + biases
            values.append(activation(self._architecture.settings.activation, sums, 0))
        weights, biases = self.layers[-1]
        return [*values, values[-1] @ weights.T + biases]

    def step(self, rows: Array, targets: Floats, factor: float) -> None:
        """One batch. For cross-entropy the targets are one-hot."""
        architecture = self._architecture
        *inputs, scores = self.forward(rows)
        settings = architecture.settings
        errors = [targets - (scores if settings.loss == "squared" else softmax(scores))]
        if settings.hidden:
            hidden = inputs[1]
            slopes = hidden > 0 if settings.activation == "relu" else 4 * hidden * (1 - hidden)
            errors.insert(0, errors[0] @ self.layers[1][0] * slopes)
        for index, rate in enumerate(architecture.real_rates(factor)):
            weights, biases = self.layers[index]
            gain, point = architecture.bias_gains[index], architecture.input_points[index]
            constant_squared = gain * 256 / 4**point
            weights += rate * errors[index].T @ inputs[index]
            biases += rate * constant_squared * errors[index].sum(axis=0)
