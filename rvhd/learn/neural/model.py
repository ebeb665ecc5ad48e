"""A trained network with all that it needs to meet new data, and its form as plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.neural.architecture import INPUT_POINTS, Architecture, Layer, Parameters
from rvhd.learn.neural.kernel import NetworkKernel
from rvhd.learn.neural.reference import NetworkReference
from rvhd.learn.neural.settings import NetworkSettings
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware, whole_number
from rvhd.learn.tuning import choose_scaling
from rvhd.simulator import Report

_CHUNK_VALUES = 1 << 18
#: Inputs get as many fraction bits as leave them this share of their length, after clipping.
_KEPT_LENGTH = 0.99
_JUDGED_VALUES = 1 << 20


class Prediction(NamedTuple):
    #: In the data set's own labels.
    labels: Array
    #: The costs of predicting, without those of setting up.
    report: Report
    #: None without the check.
    matches_numpy: bool | None


@dataclass(frozen=True, eq=False)
class Network:
    architecture: Architecture
    parameters: Parameters
    scaling: Scaling
    classes: Array
    #: How many it has been trained for.
    passes: int = 0

    @classmethod
    def untrained(cls, data: Dataset, settings: NetworkSettings) -> Network:
        """The columns are scaled as OnlineHD would have them, so the two compare fairly."""
        count, features = data.x_train.shape
        architecture = Architecture(settings, features, len(data.classes), INPUT_POINTS[0])
        scaling = choose_scaling(data, Settings(seed=settings.seed))
        some = np.random.default_rng([settings.seed, 4]).permutation(count)
        values = abs(scaling.normalise(data.x_train[some[: max(16, _JUDGED_VALUES // features)]]))
        enough = _KEPT_LENGTH * np.linalg.norm(values)
        fitting = [
            p for p in INPUT_POINTS if np.linalg.norm(np.minimum(values, 127 / 2**p)) >= enough
        ]
        architecture = replace(architecture, input_point=max(fitting, default=INPUT_POINTS[0]))
        return cls(architecture, architecture.first_parameters(), scaling, data.classes)

    def rows(self, x: ArrayLike) -> NDArray[np.int8]:
        """Samples as the kernel reads them."""
        x, features = np.asarray(x), self.architecture.features
        if x.ndim != 2 or x.shape[1] != features or not len(x):
            raise RvhdError(f"the network takes rows of {features:,} features, not {x.shape}")
        if x.dtype.kind not in "biuf" or np.isnan(x).any():
            raise RvhdError("the network takes numbers, with none missing")
        rows, step = np.empty(x.shape, np.int8), max(1, _CHUNK_VALUES // features)
        for start in range(0, len(x), step):
            values = (
                self.scaling.normalise(x[start : start + step]) * 2**self.architecture.input_point
            )
            rows[start : start + step] = np.rint(values).clip(-127, 127)
        return rows

    def predict(
        self, x: ArrayLike, hardware: Hardware | None = None, *, check: bool = True
    ) -> Prediction:
        """Classify rows on the simulated core; `check` repeats that in NumPy."""
        rows = self.rows(x)
        kernel = NetworkKernel(self.architecture, self.parameters, hardware or Hardware())
        before = kernel.machine.report()
        winners, matches = kernel.predict(kernel.load(rows)), None
        if check:
            reference = NetworkReference(self.architecture, self.parameters)
            matches = np.array_equal(winners, reference.predict(reference.load(rows)))
        return Prediction(self.classes[winners], kernel.machine.report() - before, matches)

    def with_bit_flips(self, rate: float, seed: int = 0) -> Network:
        """A copy in which each bit of each 8-bit weight has flipped with probability `rate`."""
        weights = flip_bits([layer.weights for layer in self.parameters], rate, seed)
        layers = [
            Layer(tops.astype(np.int16) << 8 | masters & 0xFF, biases)
            for tops, (masters, biases) in zip(weights, self.parameters, strict=True)
        ]
        return replace(self, parameters=tuple(layers))

    def with_settings(self, settings: NetworkSettings) -> Network:
        """For further training. What gives the weights their meaning cannot change."""
        for name in ("hidden", "activation", "loss"):
            ours, theirs = getattr(self.architecture.settings, name), getattr(settings, name)
            if ours != theirs:
                raise RvhdError(f"the network was built with {name} {ours}, not {theirs}")
        return replace(self, architecture=replace(self.architecture, settings=settings))

    def in_own_classes(self, data: Dataset) -> Dataset:
        """The data with its labels numbered as this network's outputs are."""
        index_of = {label: index for index, label in enumerate(self.classes.tolist())}
        if new := [label for label in data.classes.tolist() if label not in index_of]:
            raise RvhdError(f"{data.name}: the network has no output for the class {new[0]!r}")
        indices = np.array([*map(index_of.get, data.classes.tolist()), -1])
        y_train, y_test = indices[data.y_train], indices[data.y_test]
        return replace(data, y_train=y_train, y_test=y_test, classes=self.classes)

    def to_arrays(self) -> dict[str, Array]:
        """Numbers and text only, with scalars as arrays of no dimensions: `np.savez` takes it."""
        values = asdict(self.architecture.settings)
        values |= {"input_point": self.architecture.input_point, "passes": self.passes}
        values |= {f"scaling_{name}": value for name, value in asdict(self.scaling).items()}
        for index, layer in enumerate(self.parameters):
            values |= {f"{name}_{index}": array for name, array in layer._asdict().items()}
        return {name: np.asarray(v) for name, v in (values | {"classes": self.classes}).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Network:
        """Undo `to_arrays`, refusing arrays that do not fit together."""

        def value(name: str) -> Any:
            if name not in arrays:
                raise RvhdError(f"the network has no '{name}'")
            array = np.asarray(arrays[name])
            return array if array.ndim else array.item()

        def array(name: str, dtype: type, *shape: int) -> Array:
            found = np.asarray(value(name))
            if found.dtype != dtype or found.shape != shape or not np.isfinite(found).all():
                raise RvhdError(f"the network's '{name}' must be {shape} of {np.dtype(dtype)}")
            return found

        settings = NetworkSettings(**{f.name: value(f.name) for f in fields(NetworkSettings)})
        scaling = Scaling(**{f.name: value(f"scaling_{f.name}") for f in fields(Scaling)})
        features, classes = np.size(scaling.low), np.ravel(value("classes"))
        for name in ("low", "high", "centre", "weight"):
            array(f"scaling_{name}", np.float64, features)
        if not features or not len(classes):
            raise RvhdError("the network has no features or no classes")
        point = whole_number("input_point", value("input_point"), INPUT_POINTS[0], INPUT_POINTS[-1])
        architecture = Architecture(settings, features, len(classes), point)
        parameters = tuple(
            Layer(array(f"masters_{i}", np.int16, *shape), array(f"biases_{i}", np.int32, shape[0]))
            for i, shape in enumerate(architecture.shapes)
        )
        passes = whole_number("passes", value("passes"), 0, 1 << 62)
        return cls(architecture, parameters, scaling, classes, passes)


def flip_bits(weights: list[NDArray[np.int8]], rate: float, seed: int) -> list[NDArray[np.int8]]:
    """Copies in which each bit has flipped with probability `rate`."""
    rate = NetworkSettings(bit_error_rate=rate, seed=seed).bit_error_rate
    random, flipped = np.random.default_rng([seed, 5]), []
    for matrix in weights:
        mask = np.zeros(matrix.shape, np.uint8)
        for bit in range(8):
            mask |= (random.random(matrix.shape) < rate).view(np.uint8) << bit
        flipped.append(matrix ^ mask.view(np.int8))
    return flipped
