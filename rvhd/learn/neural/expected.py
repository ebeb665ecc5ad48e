"""What the kernels of `layers` must give, bit for bit, in NumPy."""

import numpy as np
from numpy.typing import ArrayLike

from rvhd.learn.data.dataset import Array
from rvhd.learn.neural import arithmetic as fixed
from rvhd.learn.neural.arithmetic import ONE, whole

_NUDGE = 64

cross_entropy = fixed.cross_entropy
softmax = fixed.softmax


def linear(weights: ArrayLike, biases: ArrayLike, x: ArrayLike) -> Array:
    scores = fixed.wrap(whole(weights) @ whole(x) + whole(biases))
    return np.append(scores, scores.argmax())


def fully_connected(
    weights: ArrayLike, biases: ArrayLike, x: ArrayLike, shift: int, relu: bool = False
) -> Array:
    return fixed.to_byte(linear(weights, biases, x)[:-1] >> shift, 0 if relu else -128)


def activation(name: str, x: ArrayLike, slope: int) -> Array:
    x = whole(x)
    if name.endswith("relu"):
        return np.where(x < 0, 0 if name == "relu" else fixed.rounded(x * slope, 8), x)
    return {"sigmoid": fixed.sigmoid, "tanh": fixed.tanh, "elu": fixed.elu}[name](x)


def pool(kind: str, image: ArrayLike) -> Array:
    image = whole(image)
    rows, columns = len(image) // 2, image.shape[1] // 2
    windows = image[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, image.shape[2])
    return whole(windows.max((1, 3)) if kind == "max" else fixed.rounded(windows.sum((1, 3)), 2))


def batch_statistics(x: ArrayLike) -> tuple[Array, Array]:
    """Q8 means and Q16 variances."""
    x = whole(x)
    centre = fixed.truncated(x.sum(axis=0), len(x))
    rest = fixed.truncated(256 * (x - centre).sum(axis=0), len(x))
    return 256 * centre + rest, ONE * ((x - centre) ** 2).sum(axis=0) // len(x) - rest**2


def batch_norm(
    x: ArrayLike, gamma: ArrayLike, beta: ArrayLike, statistics: tuple[Array, Array] | None = None
) -> Array:
    mean, variance = map(whole, statistics or batch_statistics(x))
    gain = whole(gamma) * fixed.exp_negative(fixed.log(variance + ONE), point=17)
    shift = (abs(gain)[:, None] * 2 ** np.arange(1, 8) <= 127 * ONE).sum(axis=1)
    factor = fixed.rounded(gain << shift, 16)
    offset = ((256 * whole(beta) + 128 << shift) - factor * mean) >> 8
    return fixed.to_byte((factor * whole(x) + offset) >> shift)


def mean_loss(x: ArrayLike, labels: Array, weights: ArrayLike) -> int:
    losses = cross_entropy(whole(x) @ whole(weights).T, labels)
    return min(int(losses.sum()), 0xFFFFFFFF) // len(losses)


def analytic_gradient(x: ArrayLike, labels: Array, weights: ArrayLike) -> Array:
    errors = softmax(whole(x) @ whole(weights).T)
    errors[np.arange(len(errors)), labels] -= ONE
    return fixed.truncated(fixed.rounded(errors, 2).T @ whole(x), 4 * len(errors))


def numerical_gradient(x: ArrayLike, labels: Array, weights: ArrayLike) -> Array:
    weights = whole(weights)
    rises, runs = np.zeros_like(weights), np.zeros_like(weights)
    for index in np.ndindex(weights.shape):
        for sign in (1, -1):
            nudged = weights.copy()
            nudged[index] = _to_half(nudged[index] + sign * _NUDGE)
            rises[index] += sign * mean_loss(x, labels, nudged)
            runs[index] += sign * nudged[index]
    return fixed.truncated(rises << 12, runs)


def descend(x: ArrayLike, labels: Array, weights: ArrayLike, rate: int, steps: int = 1) -> Array:
    weights = whole(weights)
    for _ in range(steps):
        step = fixed.rounded(rate * analytic_gradient(x, labels, weights), 12)
        weights = _to_half(weights - step)
    return weights


def _to_half(values: Array) -> Array:
    return whole(np.clip(values, -32768, 32767))
