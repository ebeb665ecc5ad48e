"""A two-layer network, or without its hidden layer a linear classifier."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.classifier import Classifier, History, Image, Observer, Tuner
from rvhd.learn.data.dataset import Array, Dataset
from rvhd.learn.data.splits import Grouping
from rvhd.learn.guest import Advance, fits_scratch, unreported
from rvhd.learn.members import Members
from rvhd.learn.neural.architecture import INPUT_POINTS, Architecture, Layer, Parameters
from rvhd.learn.neural.floating import FloatNetwork
from rvhd.learn.neural.kernel import NetworkKernel, network_program, stored
from rvhd.learn.neural.reference import NetworkReference
from rvhd.learn.neural.settings import NetworkSettings, flipped, schedule
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.pool import aligned
from rvhd.learn.scaling import Rounding, Scaling
from rvhd.learn.settings import Hardware, whole_number
from rvhd.program import Program

_CHUNK_VALUES = 1 << 18
#: Inputs get as many fraction bits as leave them this share of their length, after clipping.
_KEPT_LENGTH = 0.99
_JUDGED_VALUES = 1 << 20

_Exact = NetworkKernel | NetworkReference


@dataclass(frozen=True, eq=False)
class Network(Classifier):
    SETTINGS = NetworkSettings
    STORED = ("hidden", "epochs", "seed", "batch", "rate", "activation", "loss", "bit_error_rate")
    FIXED = ("hidden", "activation", "loss")
    RESUMES_IN_FLOATING_POINT = True

    settings: NetworkSettings
    #: The fraction bits of its inputs.
    input_point: int
    parameters: Parameters
    #: The passes that it has been trained for.
    passes: int = 0

    @property
    def architecture(self) -> Architecture:
        features = len(self.scaling.low)
        return Architecture(self.settings, features, len(self.classes), self.input_point)

    @property
    def rounding(self) -> Rounding:
        return Rounding(2**self.input_point, -127, 127)

    @classmethod
    def untrained(cls, data: Dataset, settings: NetworkSettings, tune: Tuner) -> Self:
        """The columns are scaled as OnlineHD would have them, so the two compare fairly."""
        count, features = data.x_train.shape
        architecture = Architecture(settings, features, len(data.classes), INPUT_POINTS[0])
        scaling = tune(data, Settings(seed=settings.seed, share=settings.share, bandwidth=1))
        some = np.random.default_rng([settings.seed, 4]).permutation(count)
        values = abs(scaling.normalise(data.x_train[some[: max(16, _JUDGED_VALUES // features)]]))
        enough = _KEPT_LENGTH * np.linalg.norm(values)
        fitting = [
            p for p in INPUT_POINTS if np.linalg.norm(np.minimum(values, 127 / 2**p)) >= enough
        ]
        point = max(fitting, default=INPUT_POINTS[0])
        parameters = replace(architecture, input_point=point).first_parameters()
        return cls(settings, scaling, data.classes, point, parameters)

    def trained(self, learner: _Exact, history: History | None = None) -> Self:
        passes = self.passes + (len(history.updates) if history else 0)
        return replace(self, parameters=learner.parameters, passes=passes)

    def with_bit_flips(self, rate: float, seed: int = 0) -> Self:
        """A copy in which each bit of each 8-bit weight has flipped with probability `rate`."""
        weights = flipped([layer.weights for layer in self.parameters], rate, seed)
        layers = [
            Layer(tops.astype(np.int16) << 8 | masters & 0xFF, biases)
            for tops, (masters, biases) in zip(weights, self.parameters, strict=True)
        ]
        return replace(self, parameters=tuple(layers))

    def _with_classes(self, new: Array, place: str) -> Self:
        raise RvhdError(f"{place}: the network has no output for the class {new.tolist()[0]!r}")

    def forgets(self, classes: Array) -> str:
        return "a network forgets what it is not shown"

    @classmethod
    def program(cls, settings: NetworkSettings, hardware: Hardware) -> Program:
        return network_program(hardware)

    def rows(self, x: Array) -> Array:
        rows, step = np.empty(x.shape, np.int8), max(1, _CHUNK_VALUES // x.shape[1])
        for start in range(0, len(x), step):
            values = self.scaling.normalise(x[start : start + step])
            rows[start : start + step] = self.rounding.whole(values)
        return rows

    def kernel(self, hardware: Hardware, advance: Advance = unreported) -> NetworkKernel:
        return NetworkKernel(self.architecture, self.parameters, hardware, advance)

    def predictor(self, hardware: Hardware) -> NetworkKernel:
        return NetworkKernel(self.architecture, self.parameters, hardware, only_predicts=True)

    def reference(self, advance: Advance = unreported) -> NetworkReference:
        return NetworkReference(self.architecture, self.parameters, advance)

    def train(
        self, learner: _Exact, rows: Array, labels: Array, observer: Observer, grouping: Grouping
    ) -> History:
        samples: Any = learner.load(rows, labels)
        rates = self.architecture.rates
        updates = []
        plan = schedule(self.settings, len(rows), self.passes)
        for epoch, stages in groupby(plan, lambda stage: stage.epoch):
            updates.append(
                sum(learner.learn(samples, s.order, rates(s.rate), s.dither) for s in stages)
            )
            if epoch in (0, self.settings.epochs):
                observer.end_phase("retraining" if epoch else "first pass")
            observer.end_pass()
        return History(len(rows), updates)

    def floating_predictions(self, data: Dataset, advance: Advance) -> Array:
        rows, size = self.rows(data.x_train), self.settings.batch
        model = FloatNetwork(self.architecture, self.parameters)
        for stage in schedule(self.settings, len(rows), self.passes):
            for batch in np.split(stage.order, range(size, len(stage.order), size)):
                targets = np.equal.outer(data.y_train[batch], np.arange(len(self.classes)))
                model.step(rows[batch], targets, stage.rate)
                advance(len(batch))
        advance(len(data.x_test))
        winners: Array = model.forward(self.rows(data.x_test))[-1].argmax(axis=1)
        return winners

    def learned_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {
            "input_point": np.array(self.input_point),
            "passes": np.array(self.passes),
        }
        for index, layer in enumerate(self.parameters):
            arrays |= {f"masters_{index}": layer.masters, f"biases_{index}": layer.biases}
        return arrays

    def inference_arrays(self, learner: _Exact) -> dict[str, Array]:
        return {f"weights_{index}": weights for index, weights in enumerate(learner.weights)}

    def describe(self, passes: int, remarks: str) -> dict[str, str]:
        settings, architecture = self.settings, self.architecture
        sizes = [architecture.features, *(rows for rows, _ in architecture.shapes)]
        kind = f"{settings.activation} network" if settings.hidden else "linear classifier"
        rows = {
            "model": f"{kind}, {'-'.join(map(str, sizes))}, 8-bit weights, {settings.loss} loss",
            "training": f"1 + {passes - 1} passes, batches of {settings.batch}, "
            f"seed {settings.seed}{remarks}",
            "scaling": f"by {self.scaling.name}",
        }
        if settings.bit_error_rate:
            rows["bit flips"] = f"{100 * settings.bit_error_rate:g}% of the weights' bits"
        return rows

    def to_json(self) -> dict[str, Any]:
        return {"model": self.settings.method, "bits": 8, "bandwidth": None}

    def image(self, hardware: Hardware) -> Image:
        if hardware.kernel:
            raise RvhdError(
                f"{hardware.kernel}: only an OnlineHD model is exported with a kernel of your own"
            )
        contents = {}
        operands = sum(aligned(columns) for _, columns in self.architecture.shapes)
        defines: dict[str, int | str] = {
            "HIDDEN_NEURONS": self.settings.hidden,
            "HIDDEN_SHIFT": self.architecture.hidden_shift,
            "USES_SIGMOID": int(self.settings.has_sigmoids),
            "OPERANDS_FIT": int(fits_scratch(operands, hardware)),
        }
        for name, layer in zip(("output", "hidden"), reversed(self.parameters), strict=False):
            weights = stored(layer.weights, in_pairs=hardware.scalar)
            defines[f"{name.upper()}_BYTES"] = weights.nbytes
            contents[f"{name}_weights"] = weights.tobytes()
            contents[f"{name}_biases"] = layer.biases.astype("<i4").tobytes()
        return Image("export/network.s", defines, contents)

    @classmethod
    def _read(
        cls, members: Members, settings: NetworkSettings, scaling: Scaling, classes: Array
    ) -> Self:
        limits = INPUT_POINTS[0], INPUT_POINTS[-1]
        point = whole_number("its input_point", members.scalar("input_point"), *limits)
        shapes = Architecture(settings, len(scaling.low), len(classes), point).shapes
        parameters = tuple(
            Layer(
                members.array(f"masters_{index}", np.int16, rows, columns),
                members.array(f"biases_{index}", np.int32, rows),
            )
            for index, (rows, columns) in enumerate(shapes)
        )
        passes = whole_number("its passes", members.scalar("passes"), 0, 1 << 62)
        return cls(settings, scaling, classes, point, parameters, passes)
