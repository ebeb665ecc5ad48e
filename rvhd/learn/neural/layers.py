"""Runs each small kernel of kernels/nn on arrays of whole numbers, and returns what it cost.

The formats are those in the kernels' headers. `expected` has the same functions in NumPy.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import allocate_operand, new_machine, padded, read_padded
from rvhd.learn.settings import Hardware, whole_number
from rvhd.simulator import Machine, Report

Activation = Literal["sigmoid", "tanh", "relu", "leaky_relu", "elu"]
#: The leaky ReLU's default, in 256ths.
SLOPE = 26
MAX_SCORES = 65535
MAX_NORM_BATCH = 65535
_DEFAULT = Hardware()


class Measured(NamedTuple):
    values: Array
    report: Report


def measure(machine: Machine, routine: str, *arguments: int) -> tuple[int, Report]:
    """Call a routine: its result, and its costs alone."""
    before = machine.report()
    result = machine.call(routine, *arguments)
    return result, machine.report() - before


def checked(name: str, values: ArrayLike, dtype: type[np.integer], *shape: int | None) -> Array:
    """As an array of that type, which must hold every value. None stands for any length."""
    array, limits = np.asarray(values), np.iinfo(dtype)
    fits = (want in (None, got) for want, got in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not all(fits) or not array.size:
        wanted = " x ".join("n" if length is None else str(length) for length in shape)
        raise RvhdError(
            f"{name} must have the shape {wanted} and not be empty; it is {array.shape}"
        )
    if array.dtype.kind not in "iu" or array.min() < limits.min or array.max() > limits.max:
        raise RvhdError(f"{name} must be whole numbers from {limits.min} to {limits.max}")
    return array.astype(dtype)


def linear(
    weights: ArrayLike, biases: ArrayLike, x: ArrayLike, hardware: Hardware = _DEFAULT
) -> Measured:
    """The scores, followed by the class."""
    machine = new_machine("nn/linear.s", hardware)
    layer, inputs = _place_layer(machine, weights, biases, x, hardware)
    winner, report = measure(machine, "classify", machine.allocate(layer), inputs)
    return Measured(np.append(machine.read(layer[-1], np.int32, layer[0]), winner), report)


def fully_connected(
    weights: ArrayLike,
    biases: ArrayLike,
    x: ArrayLike,
    shift: int,
    relu: bool = False,
    hardware: Hardware = _DEFAULT,
) -> Measured:
    machine = new_machine("nn/fully_connected.s", hardware)
    layer, inputs = _place_layer(machine, weights, biases, x, hardware)
    table = machine.allocate([*layer, whole_number("shift", shift, 0, 31), 0 if relu else -128])
    y = machine.allocate(layer[0])
    _, report = measure(machine, "fully_connected", table, inputs, y)
    return Measured(machine.read(y, np.int8, layer[0]), report)


def softmax(scores: ArrayLike, point: int = 16, hardware: Hardware = _DEFAULT) -> Measured:
    machine, words, count = _place_scores(scores, hardware)
    point = whole_number("point", point, 0, 16)
    _, report = measure(machine, "softmax", words, words, count, point)
    return Measured(machine.read(words, np.int32, count), report)


def cross_entropy(scores: ArrayLike, label: int, hardware: Hardware = _DEFAULT) -> Measured:
    machine, words, count = _place_scores(scores, hardware)
    label = whole_number("label", label, 0, count - 1)
    loss, report = measure(machine, "cross_entropy", words, count, label)
    return Measured(np.array(loss % 2**32), report)


def activation(
    name: Activation, x: ArrayLike, slope: int = SLOPE, hardware: Hardware = _DEFAULT
) -> Measured:
    """The costs leave out making a table, which is done once."""
    if name not in get_args(Activation):
        raise RvhdError(f"the activations are {', '.join(get_args(Activation))}, not {name!r}")
    machine = new_machine("nn/activations.s", hardware)
    x = checked("x", x, np.int8, None)
    if name.endswith("relu"):
        return _map(machine, f"vector_{name}", x, whole_number("slope", slope, 0, 256))
    table = machine.allocate(256)
    machine.call("tabulate", table, name)
    return _map(machine, "vector_map", x, table)


def maxout(first: ArrayLike, second: ArrayLike, hardware: Hardware = _DEFAULT) -> Measured:
    """The larger of two layers' outputs."""
    machine = new_machine("nn/activations.s", hardware)
    first = checked("x", first, np.int8, None)
    rival = machine.allocate(padded(checked("second", second, np.int8, len(first))))
    return _map(machine, "vector_max", first, rival)


def pool(
    kind: Literal["max", "average"], image: ArrayLike, hardware: Hardware = _DEFAULT
) -> Measured:
    """The image is height x width x channels."""
    if kind not in ("max", "average"):
        raise RvhdError(f"pooling is max or average, not {kind!r}")
    machine = new_machine("nn/pooling.s", hardware)
    image = checked("image", image, np.int8, None, None, None)
    (height, width, channels), pixels = image.shape, padded(image)
    y = machine.allocate(pixels.size // 4)
    _, report = measure(machine, f"{kind}_pool", y, machine.allocate(pixels), *image.shape)
    return Measured(read_padded(machine, y, (height // 2, width // 2, channels)), report)


def batch_norm(
    x: ArrayLike,
    gamma: ArrayLike,
    beta: ArrayLike,
    statistics: tuple[ArrayLike, ArrayLike] | None = None,
    hardware: Hardware = _DEFAULT,
) -> Measured:
    """x is batch x features. Without `statistics`, Q8 means and Q16 variances, it has its own."""
    machine = new_machine("nn/batch_norm.s", hardware)
    x = checked("x", x, np.int8, None, None)
    batch, features = whole_number("the batch", len(x), 1, MAX_NORM_BATCH), x.shape[1]
    norms = np.zeros((features, 4), np.int32)
    norms[:, 0] = checked("gamma", gamma, np.int8, features)
    norms[:, 1] = checked("beta", beta, np.int8, features)
    if statistics is not None:
        norms[:, 2] = checked("means", statistics[0], np.int16, features)
        norms[:, 3] = checked("variances", statistics[1], np.int32, features)
        whole_number("a variance", norms[:, 3].min(), 0, 2**31 - 1)
    columns = machine.allocate(padded(x.T))
    routine = "batch_norm" if statistics is None else "batch_normalise"
    table = machine.allocate(norms)
    _, report = measure(machine, routine, table, columns, features, batch, columns)
    return Measured(read_padded(machine, columns, (features, batch)).T, report)


class GradientKernel:
    """kernels/nn/gradient.s on one problem: Q4 samples by rows, labels, and Q12 weights."""

    def __init__(
        self, x: ArrayLike, labels: ArrayLike, weights: ArrayLike, hardware: Hardware = _DEFAULT
    ) -> None:
        machine = self.machine = new_machine("nn/gradient.s", hardware)
        x = checked("x", x, np.int8, None, None)
        labels = checked("labels", labels, np.int32, len(x))
        weights = checked("weights", weights, np.int16, None, x.shape[1])
        sizes = {"samples": len(x), "features": x.shape[1], "classes": len(weights)}
        for name, size in sizes.items():
            most = machine.address_of(f"MAX_{name.upper()}")
            whole_number(f"the number of {name}", size, 1, most)
        for label in (labels.min(), labels.max()):
            whole_number("a label", label, 0, len(weights) - 1)
        by_feature = padded(x.T, length=machine.address_of("MAX_SAMPLES"))
        addresses = [machine.allocate(array) for array in (padded(x), by_feature, labels)]
        addresses.append(allocate_operand(machine, padded(weights, np.int16), hardware))
        self._shape = weights.shape
        self._weights = addresses[-1]
        self._problem = machine.allocate([*sizes.values(), *addresses])
        self._analytic, self._numerical = (machine.allocate(4 * weights.size) for _ in range(2))

    def loss(self) -> Measured:
        loss, report = measure(self.machine, "mean_loss", self._problem)
        return Measured(np.array(loss % 2**32), report)

    def analytic(self) -> Measured:
        return self._gradient("analytic_gradient", self._analytic)

    def numerical(self) -> Measured:
        return self._gradient("numerical_gradient", self._numerical)

    def gap(self) -> int:
        """The gradient check: the largest difference between the two, Q16."""
        self.analytic()
        self.numerical()
        return self.machine.call("gradient_gap", self._problem, self._analytic, self._numerical)

    def descend(self, rate: int, steps: int = 1) -> Measured:
        """The weights after some steps at a Q8 rate."""
        rate, before = whole_number("rate", rate, 0, 8 << 8), self.machine.report()
        for _ in range(steps):
            self.machine.call("analytic_gradient", self._problem, self._analytic)
            self.machine.call("descend", self._problem, self._analytic, rate)
        weights = read_padded(self.machine, self._weights, self._shape, np.int16)
        return Measured(weights, self.machine.report() - before)

    def _gradient(self, routine: str, address: int) -> Measured:
        _, report = measure(self.machine, routine, self._problem, address)
        words = self.machine.read(address, np.int32, self._shape[0] * self._shape[1])
        return Measured(words.reshape(self._shape), report)


def _place_layer(
    machine: Machine, weights: ArrayLike, biases: ArrayLike, x: ArrayLike, hardware: Hardware
) -> tuple[list[int], int]:
    """The layer's five words, and the address of x."""
    weights = checked("weights", weights, np.int8, None, None)
    rows, columns = weights.shape
    arrays = padded(weights), checked("biases", biases, np.int32, rows), np.zeros(rows, np.int32)
    inputs = allocate_operand(machine, padded(checked("x", x, np.int8, columns)), hardware)
    return [rows, columns, *map(machine.allocate, arrays)], inputs


def _place_scores(scores: ArrayLike, hardware: Hardware) -> tuple[Machine, int, int]:
    machine = new_machine("nn/softmax.s", hardware)
    scores = checked("scores", scores, np.int32, None)
    count = whole_number("the number of scores", len(scores), 1, MAX_SCORES)
    return machine, machine.allocate(scores), count


def _map(machine: Machine, routine: str, x: Array, argument: int) -> Measured:
    vector = machine.allocate(padded(x))
    _, report = measure(machine, routine, vector, vector, len(x), argument)
    return Measured(machine.read(vector, np.int8, len(x)), report)
