"""Drives kernels/nn/network.s on the simulator. The host lays out tables and reads results.

As for OnlineHD, samples, labels and their order lie off chip, and the model lies on chip.
Activations and errors lie in a scratch memory, since each stream pairs one of them with the model.
"""

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import (
    Advance,
    GuestSamples,
    fits_scratch,
    kernel_program,
    machine_for,
    padded,
    read_padded,
    unreported,
)
from rvhd.learn.neural.architecture import Architecture, Layer, Parameters
from rvhd.learn.neural.settings import flipped
from rvhd.learn.pool import aligned
from rvhd.learn.settings import Hardware
from rvhd.program import Program

#: About how many products one call takes; progress is reported between calls.
_PRODUCTS_PER_CALL = 1 << 28
_MAX_SAMPLE_BYTES = 1 << 29
_TABLE_BYTES = 128


def network_program(hardware: Hardware, only_predicts: bool = False) -> Program:
    omission = "OMIT_TRAINING" if only_predicts else "NO_EXAMPLE"
    return kernel_program("nn/network.s", hardware, **{omission: 1})


def stored(weights: NDArray[np.int8], in_pairs: bool) -> Array:
    """A layer's weights as they lie in memory: padded rows, or as nn/network/pairs.inc has them."""
    if not in_pairs:
        return padded(weights)
    columns = padded(weights.T, np.int32, len(weights) + len(weights) % 2)
    words: Array = columns[:, 0::2] + (columns[:, 1::2] << 16)
    return words


class NetworkKernel:
    """A network on a new machine. `advance` is told of every batch of samples done.

    With the squared loss, a label picks a row of `targets`, which are Q7 and one-hot by default.
    A kernel that `only_predicts` has neither masters nor the code that trains.
    """

    def __init__(
        self,
        architecture: Architecture,
        parameters: Parameters,
        hardware: Hardware,
        advance: Advance = unreported,
        targets: Array | None = None,
        *,
        only_predicts: bool = False,
    ) -> None:
        self._architecture = architecture
        self._advance = advance
        machine = self.machine = machine_for(network_program(hardware, only_predicts), hardware)
        settings = architecture.settings
        products = 4096 + sum(rows * (columns + 64) for rows, columns in architecture.shapes)
        # A call ends a batch, so each takes a whole number of them.
        self._step = settings.batch * max(1, _PRODUCTS_PER_CALL // (products * settings.batch))

        self._in_pairs = "IN_PAIRS" in machine.program.symbols_by_name
        sizes = [aligned(columns) + _error_bytes(rows) for rows, columns in architecture.shapes]
        self._scratch = 0 if fits_scratch(sum(sizes), hardware) else None
        inputs = [
            machine.allocate(columns, scratch=self._scratch) for _, columns in architecture.shapes
        ]
        # Under --memory, what is allocated first stays on chip.
        self._layers = list(map(self._place_layer, parameters))
        target_rows = 0
        if not only_predicts:
            for index, gain in enumerate(architecture.bias_gains):
                self._add_training(self._layers[index], parameters[index], gain)
            if settings.loss == "squared":
                rows = architecture.one_hot_targets() if targets is None else targets
                target_rows = machine.allocate(rows.astype(np.int16))
        sigmoids = machine.allocate(256) if settings.has_sigmoids else 0
        self._network = self._place(
            NET_HIDDEN_LAYER=self._layers[0] if settings.hidden else 0,
            NET_OUTPUT_LAYER=self._layers[-1],
            NET_INPUT=inputs[0],
            NET_HIDDEN=inputs[-1],
            NET_SIGMOID=sigmoids,
            NET_TARGETS=target_rows,
            NET_POINT=architecture.score_point,
            NET_BATCH=settings.batch,
        )
        if not only_predicts:
            machine.call("nn_prepare", self._network)
        elif sigmoids:
            machine.call("tabulate", sigmoids, "sigmoid")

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
    def weights(self) -> list[NDArray[np.int8]]:
        return list(map(self._read_weights, self._layers, self._architecture.shapes))

    def flip_bits(self, rate: float, seed: int) -> None:
        for layer, matrix in zip(self._layers, flipped(self.weights, rate, seed), strict=True):
            self.machine.write(self._field(layer, "LAYER_WEIGHTS"), stored(matrix, self._in_pairs))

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
            self._set(layer, LAYER_RATE=rate)
        self._set(self._network, NET_DITHER=dither)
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
        return sum(
            self.machine.call(routine, self._network, samples.descriptor, samples.order, count)
            for count in samples.batches(self.machine, order, self._step, self._advance)
        )

    def _place_layer(self, layer: Layer) -> int:
        (rows, columns), allocate = layer.masters.shape, self.machine.allocate
        return self._place(
            LAYER_ROWS=rows,
            LAYER_COLUMNS=columns,
            LAYER_WEIGHTS=allocate(stored(layer.weights, self._in_pairs)),
            LAYER_BIASES=allocate(layer.biases),
            LAYER_SUMS=allocate(4 * rows),
            LAYER_SHIFT=self._architecture.hidden_shift,
            LAYER_LOWEST=-128 if self._architecture.settings.activation == "sigmoid" else 0,
        )

    def _add_training(self, table: int, layer: Layer, bias_gain: int) -> None:
        rows, allocate = len(layer.biases), self.machine.allocate
        self._set(
            table,
            LAYER_PENDING=allocate(4 * rows),
            LAYER_ERRORS=allocate(_error_bytes(rows), scratch=self._scratch),
            LAYER_MASTERS=allocate(padded(layer.masters, np.int16)),
            LAYER_BIAS_GAIN=bias_gain,
        )

    def _read_weights(self, layer: int, shape: tuple[int, int]) -> Array:
        start, (rows, columns) = self._field(layer, "LAYER_WEIGHTS"), shape
        if not self._in_pairs:
            return read_padded(self.machine, start, shape)
        halves = self.machine.read(start, np.int16, columns * (rows + rows % 2))
        halves[1::2] += halves[0::2] < 0  # what a negative low half has borrowed
        return halves.reshape(columns, -1).T[:rows].astype(np.int8)

    def _place(self, **fields: int) -> int:
        table = self.machine.allocate(_TABLE_BYTES)
        self._set(table, **fields)
        return table

    def _set(self, table: int, **fields: int) -> None:
        """Words of a table, at the offsets that the kernel's own constants give."""
        for name, value in fields.items():
            self.machine.write(table + self.machine.address_of(name), [value])

    def _field(self, table: int, name: str) -> int:
        return int(self.machine.read(table + self.machine.address_of(name), np.uint32)[0])


def _error_bytes(rows: int) -> int:
    """The kernel reads up to three errors past the last."""
    return aligned(2 * (rows + 3))
