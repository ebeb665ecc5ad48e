"""Drives kernels/nn/network.s on the simulator. The host lays out tables and reads results.

As for OnlineHD, samples, labels and their order lie off chip, and the model lies on chip.
"""

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import Advance, GuestSamples, new_machine, padded, read_padded, unreported
from rvhd.learn.neural.architecture import Architecture, Layer, Parameters
from rvhd.learn.neural.settings import flipped
from rvhd.learn.pool import aligned
from rvhd.learn.settings import Hardware

SOURCE = "nn/network.s"
#: About how many products one call takes; progress is reported between calls.
_PRODUCTS_PER_CALL = 1 << 28
_MAX_SAMPLE_BYTES = 1 << 29


class NetworkKernel:
    """A network on a new machine. `advance` is told of every batch of samples done.

    With the squared loss, a label picks a row of `targets`, which are Q7 and one-hot by default.
    """

    def __init__(
        self,
        architecture: Architecture,
        parameters: Parameters,
        hardware: Hardware,
        advance: Advance = unreported,
        targets: Array | None = None,
    ) -> None:
        self._architecture = architecture
        self._advance = advance
        machine = self.machine = new_machine(SOURCE, hardware)
        settings, sigmoid = architecture.settings, architecture.settings.activation == "sigmoid"
        products = 4096 + sum(rows * (columns + 64) for rows, columns in architecture.shapes)
        # A call ends a batch, so each takes a whole number of them.
        self._step = settings.batch * max(1, _PRODUCTS_PER_CALL // (products * settings.batch))

        self._layers = [
            self._place_layer(layer, architecture.hidden_shift, -128 if sigmoid else 0, gain)
            for layer, gain in zip(parameters, architecture.bias_gains, strict=True)
        ]
        inputs = [machine.allocate(aligned(columns)) for _, columns in architecture.shapes]
        target_rows = 0
        if settings.loss == "squared":
            rows = architecture.one_hot_targets() if targets is None else targets
            target_rows = machine.allocate(rows.astype(np.int16))
        self._network = self._place(
            NET_HIDDEN_LAYER=self._layers[0] if settings.hidden else 0,
            NET_OUTPUT_LAYER=self._layers[-1],
            NET_INPUT=inputs[0],
            NET_HIDDEN=inputs[-1],
            NET_SIGMOID=machine.allocate(256) if sigmoid and settings.hidden else 0,
            NET_TARGETS=target_rows,
            NET_POINT=architecture.score_point,
            NET_BATCH=settings.batch,
            NET_DITHER=0,
        )
        machine.call("nn_prepare", self._network)

    @property
    def parameters(self) -> Parameters:
        return tuple(
            Layer(
                read_padded(self.machine, self._field(layer, "LAYER_MASTERS"), shape, np.int16),
                self.machine.read(self._field(layer, "LAYER_BIASES"), np.int32, shape[0]),
            )
            for layer, shape in zip(self._layers, self._architecture.shapes, strict=True)
        )

    @property
    def weight_ranges(self) -> list[range]:
        """The addresses of each layer's 8-bit weights. Their padding never affects a prediction."""
        starts = [self._field(layer, "LAYER_WEIGHTS") for layer in self._layers]
        return [
            range(start, start + rows * aligned(columns))
            for start, (rows, columns) in zip(starts, self._architecture.shapes, strict=True)
        ]

    @property
    def weights(self) -> list[NDArray[np.int8]]:
        places = zip(self.weight_ranges, self._architecture.shapes, strict=True)
        return [read_padded(self.machine, addresses.start, shape) for addresses, shape in places]

    @weights.setter
    def weights(self, weights: list[NDArray[np.int8]]) -> None:
        for addresses, matrix in zip(self.weight_ranges, weights, strict=True):
            self.machine.write(addresses.start, padded(matrix))

    def flip_bits(self, rate: float, seed: int) -> None:
        self.weights = flipped(self.weights, rate, seed)

    def load(self, rows: NDArray[np.int8], labels: Array | None = None) -> GuestSamples:
        if len(rows) * aligned(rows.shape[1]) > _MAX_SAMPLE_BYTES:
            raise RvhdError(
                f"{len(rows):,} samples of {rows.shape[1]:,} features take more than "
                f"{_MAX_SAMPLE_BYTES >> 20} MiB as padded int8; use fewer"
            )
        classes = np.zeros(len(rows), np.int32) if labels is None else labels.astype(np.int32)
        features, words = (self.machine.allocate(a, off_chip=True) for a in (padded(rows), classes))
        order = self.machine.allocate(4 * self._step, off_chip=True)
        return GuestSamples(
            len(rows), self._place(SET_ROWS=features, SET_LABELS=words), words, order
        )

    def learn(
        self, samples: GuestSamples, order: Array, rates: tuple[int, ...], dither: int
    ) -> int:
        """Returns how many of the samples had an error to learn from."""
        for layer, rate in zip(self._layers, rates, strict=True):
            self.machine.write(layer + self.machine.address_of("LAYER_RATE"), [rate])
        self.machine.write(self._network + self.machine.address_of("NET_DITHER"), [dither])
        return self._visit("nn_train", samples, order)

    def predict(self, samples: GuestSamples) -> NDArray[np.int32]:
        """The classes, which replace the samples' labels."""
        self._visit("nn_predict", samples, np.arange(samples.size))
        return self.machine.read(samples.labels, np.int32, samples.size)

    def scores(self, rows: NDArray[np.int8]) -> NDArray[np.int32]:
        """The outputs before any softmax, with `architecture.score_point` fraction bits."""
        row_room, scores = self._field(self._network, "NET_INPUT"), []
        sums = self._field(self._layers[-1], "LAYER_SUMS")
        for row in rows:
            self.machine.write(row_room, row)
            self.machine.call("nn_forward", self._network, row_room)
            scores.append(self.machine.read(sums, np.int32, self._architecture.outputs))
        return np.array(scores)

    def _visit(self, routine: str, samples: GuestSamples, order: Array) -> int:
        total = 0
        for start in range(0, len(order), self._step):
            part = order[start : start + self._step].astype(np.int32)
            self.machine.write(samples.order, part)
            arguments = self._network, samples.descriptor, samples.order, len(part)
            total += self.machine.call(routine, *arguments)
            self._advance(len(part))
        return total

    def _place_layer(self, layer: Layer, shift: int, lowest: int, bias_gain: int) -> int:
        (rows, columns), allocate = layer.masters.shape, self.machine.allocate
        return self._place(
            LAYER_ROWS=rows,
            LAYER_COLUMNS=columns,
            LAYER_WEIGHTS=allocate(rows * aligned(columns)),
            LAYER_BIASES=allocate(layer.biases),
            LAYER_SUMS=allocate(4 * rows),
            LAYER_SHIFT=shift,
            LAYER_LOWEST=lowest,
            LAYER_MASTERS=allocate(padded(layer.masters, np.int16)),
            LAYER_ERRORS=allocate(2 * aligned(rows)),
            LAYER_PENDING=allocate(4 * rows),
            LAYER_RATE=0,
            LAYER_BIAS_GAIN=bias_gain,
        )

    def _place(self, **fields: int) -> int:
        """A table of words, at the offsets that the kernel's own constants give."""
        names = sorted(fields, key=self.machine.address_of)
        return self.machine.allocate([fields[name] for name in names])

    def _field(self, table: int, name: str) -> int:
        return int(self.machine.read(table + self.machine.address_of(name), np.uint32)[0])
