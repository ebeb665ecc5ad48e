"""Drives kernels/onlinehd.s on the simulator. The host lays out samples and reads results.

Samples, their labels, their order and any kept encodings lie off chip. The model and the encoder
lie on chip.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA
from rvhd.learn.data import Array
from rvhd.learn.settings import Hardware, Settings
from rvhd.program import Program
from rvhd.simulator import Machine, load_program
from rvhd.simulator.memory import ON_CHIP

#: About how many model elements one call compares; progress is reported between calls.
_ELEMENTS_PER_CALL = 1 << 28
_MAX_FEATURE_BYTES = 1 << 30


def kernel_path(name: str) -> Path:
    """Where an installed kernel, such as `matvec.s`, lies."""
    return Path(str(files("rvhd.kernels") / name))


@cache
def _program(scalar: bool) -> Program:
    return load_program(kernel_path("onlinehd_scalar.s" if scalar else "onlinehd.s"))


def hardware_program(hardware: Hardware) -> Program:
    if hardware.kernel is None and hardware.isa is STANDARD_ISA:
        return _program(hardware.scalar)
    path = hardware.kernel or _program(hardware.scalar).name
    return load_program(path, include_dirs=[kernel_path("")], isa=hardware.isa)


class Samples(NamedTuple):
    """Addresses in the guest: the kernel's set, its labels, and room for an order."""

    size: int
    descriptor: int
    labels: int
    order: int


class OnlineHDKernel:
    """An empty model on a new machine. `advance` is told of every batch of samples done."""

    def __init__(
        self,
        row_width: int,
        classes: int,
        settings: Settings,
        hardware: Hardware,
        advance: Callable[[int], None] = lambda samples: None,
    ) -> None:
        self._classes, self._settings, self._advance = classes, settings, advance
        self._batch = max(1, _ELEMENTS_PER_CALL // (settings.dim * classes + 16 * row_width))
        self.machine = Machine(
            hardware_program(hardware), core=hardware.core, lanes=hardware.lanes, isa=hardware.isa
        )
        if 3 * settings.dim * classes > len(ON_CHIP):
            raise RvhdError(
                f"{classes:,} classes of {settings.dim:,} dimensions do not fit the "
                f"{len(ON_CHIP) >> 20} MiB of on-chip memory; lower the dimension"
            )
        model = f"model_{settings.bits}"
        size = self.machine.call(
            "hd_configure", row_width, settings.dim, classes, model, settings.margin
        )
        self.machine.call("hd_reset", self.machine.allocate(size), settings.encoder_seed)

    def load(
        self, rows: NDArray[np.int16], labels: Array | None = None, keep_encodings: bool = False
    ) -> Samples:
        """With `keep_encodings`, encode the samples now, once, and not at every visit."""
        machine, size = self.machine, len(rows)
        if rows.nbytes > _MAX_FEATURE_BYTES:
            raise RvhdError(
                f"{size:,} samples of {rows.shape[1]:,} features take more than "
                f"{_MAX_FEATURE_BYTES >> 30} GiB as int16; use fewer"
            )
        words = np.zeros(size, np.int32) if labels is None else labels.astype(np.int32)
        pointers = [machine.allocate(array, off_chip=True) for array in (rows, words)]
        kept_bytes = size * self._state("VECTOR_BYTES")
        pointers.append(machine.allocate(kept_bytes, off_chip=True) if keep_encodings else 0)
        order = machine.allocate(4 * size, off_chip=True)
        samples = Samples(size, machine.allocate(pointers), pointers[1], order)
        if keep_encodings:
            self._visit("hd_encode", samples, np.arange(size))
        return samples

    def bundle(self, samples: Samples, order: Array) -> None:
        self._visit("hd_bundle", samples, order)

    def learn(self, samples: Samples, order: Array, rate: int) -> int:
        """Returns how many of the samples changed the model."""
        return self._visit("hd_train", samples, order, rate)

    def predict(self, samples: Samples) -> NDArray[np.int32]:
        """The classes, which replace the samples' labels."""
        self._visit("hd_predict", samples, np.arange(samples.size))
        return self.machine.read(samples.labels, np.int32, samples.size)

    @property
    def counters(self) -> NDArray[np.int16]:
        """A row for each class: all that training has learned."""
        rows = self._per_class("COUNTERS", "COUNTER_BYTES")
        return rows.view(np.int16)[:, : self._settings.dim]

    @counters.setter
    def counters(self, counters: NDArray[np.int16]) -> None:
        rows = np.zeros((self._classes, self._state("COUNTER_BYTES") // 2), np.int16)
        rows[:, : self._settings.dim] = counters
        self.machine.write(self._state("COUNTERS"), rows)
        self.machine.call("hd_refresh")

    @property
    def class_vectors(self) -> NDArray[np.int8]:
        """What samples are compared with. A binary model's elements are given as 1 and -1."""
        rows = self._per_class("CLASS_VECTORS", "VECTOR_BYTES")
        if self._settings.bits == 1:
            rows = 1 - 2 * np.unpackbits(rows, axis=1, bitorder="little").view(np.int8)
        return rows.view(np.int8)[:, : self._settings.dim]

    def _visit(self, routine: str, samples: Samples, order: Array, argument: int = 0) -> int:
        total, step = 0, min(self._batch, samples.size)
        for start in range(0, len(order), step):
            batch = order[start : start + step].astype(np.int32)
            self.machine.write(samples.order, batch)
            total += self.machine.call(
                routine, samples.descriptor, samples.order, len(batch), argument
            )
            self._advance(len(batch))
        return total

    def _state(self, field: str) -> int:
        address = self.machine.address_of("hd_state") + self.machine.address_of(field)
        return int(self.machine.read(address, np.uint32)[0])

    def _per_class(self, field: str, size: str) -> Array:
        data = self.machine.read(self._state(field), np.uint8, self._classes * self._state(size))
        return data.reshape(self._classes, -1)
