"""Drives kernels/onlinehd.s on the simulator. The host lays out samples and reads results.

Samples, their labels, their order and any kept encodings lie off chip. The model and the encoder
lie on chip, and the vectors that are being worked on lie in scratch memory.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.isa import VECTOR_ALIGNMENT
from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import Advance, GuestSamples, kernel_program, machine_for, padded, unreported
from rvhd.learn.onlinehd.settings import LOW_BITS, Settings, error_seed
from rvhd.learn.pool import Block, Pool, aligned
from rvhd.learn.settings import Hardware
from rvhd.program import SCRATCH, Program
from rvhd.simulator.bit_flips import flip_bits
from rvhd.simulator.memory import ON_CHIP

#: About how many model elements one call compares; progress is reported between calls.
_ELEMENTS_PER_CALL = 1 << 28
MAX_FEATURE_BYTES = 1 << 30
#: The kernel describes a set of samples by four addresses, and two words of its own.
_SET_BYTES = 24


def omissions(settings: Settings) -> dict[str, int]:
    """Symbols that leave out the code which these settings do not use, since it would be priced."""
    is_omitted = {
        "NO_EXAMPLE": True,
        "OMIT_NARROW": settings.bits != 2,
        "OMIT_NIBBLES": settings.bits != 4,
        "OMIT_WIDE": settings.bits < 16,
        "OMIT_GAUSSIAN": settings.encoder != "gaussian",
    }
    return {name: 1 for name in is_omitted if is_omitted[name]}


def onlinehd_program(settings: Settings, hardware: Hardware, **defines: int) -> Program:
    file = "onlinehd_scalar.s" if hardware.scalar else "onlinehd.s"
    return kernel_program(file, hardware, **omissions(settings) | defines)


class OnlineHDKernel:
    """An empty model on a new machine. `advance` is told of every batch of samples done.

    A model that `only_predicts` leaves its counters off chip, since inference never reads them.
    With the Hadamard encoder it also makes do with one scratch memory, for a few conflicts.
    `defines` are further symbols for the assembler.
    """

    def __init__(
        self,
        row_width: int,
        classes: int,
        settings: Settings,
        hardware: Hardware,
        advance: Advance = unreported,
        *,
        only_predicts: bool = False,
        defines: Mapping[str, int] | None = None,
    ) -> None:
        self._classes = classes
        self._settings = settings
        self._advance = advance
        projection = row_width * (settings.dim if settings.encoder == "gaussian" else 16)
        self._batch = max(1, _ELEMENTS_PER_CALL // (settings.dim * classes + projection))
        program = onlinehd_program(settings, hardware, **defines or {})
        self.machine = machine_for(program, hardware)
        self._on_chip = Pool(self.machine, off_chip=False)
        self._off_chip = Pool(self.machine, off_chip=True)
        self._saved: Block | None = None
        _check_room(row_width, classes, settings)
        model = "model_race" if settings.races else f"model_{settings.bits}"
        encoder = f"encoder_{settings.encoder}"
        #: What hd_configure was given.
        self.configuration = row_width, settings.dim, classes, model, settings.margin_used, encoder
        self.machine.call("hd_configure", *self.configuration)
        workspace, counters, *small = (self.machine.registers[f"a{i}"] for i in range(4))
        # Under --memory, what is allocated first stays on chip.
        start = self.machine.allocate(workspace)
        self.workspace = range(start, start + workspace)
        # The scalar routines hardly use the second area, and have the second memory for themselves.
        # Every line of the dense bases meets that area, so it must not share their memory.
        needs_one_scratch = only_predicts and settings.encoder == "hadamard"
        scratches = 1 if hardware.scalar or needs_one_scratch else 2
        #: For each of the two small areas, its size and whether it lies in a scratch memory.
        self.small_areas = [
            (size, number < scratches and size <= len(SCRATCH[number]))
            for number, size in enumerate(small)
        ]
        small_starts = [
            self.machine.allocate(size, scratch=number if in_scratch else None)
            for number, (size, in_scratch) in enumerate(self.small_areas)
        ]
        counters_at = self.machine.allocate(counters, off_chip=only_predicts)
        self.machine.call("hd_reset", start, counters_at, *small_starts, settings.encoder_seed)

    def load(
        self, rows: NDArray[np.int16], labels: Array | None = None, keep_encodings: bool = False
    ) -> GuestSamples:
        """With `keep_encodings`, a sample is encoded once, and not at every visit."""
        machine, size = self.machine, len(rows)
        row_bytes = self._state("ROW_BYTES")
        if size * row_bytes > MAX_FEATURE_BYTES:
            raise RvhdError(
                f"{size:,} samples of {rows.shape[1]:,} features take more than "
                f"{MAX_FEATURE_BYTES >> 30} GiB as int16; use fewer"
            )
        kept_bytes = size * self._state("KEPT_BYTES") if keep_encodings else 0
        words = aligned(4 * size)
        block = self._off_chip.take(aligned(size * row_bytes) + 4 * words + kept_bytes)
        labels_at = block.start + aligned(size * row_bytes)
        order_at, notes_at, kept_at = (labels_at + n * words for n in (1, 2, 4))
        machine.write(notes_at, bytes(2 * words))
        machine.write(block.start, padded(rows, np.int16, row_bytes // 2))
        machine.write(
            labels_at, np.zeros(size, np.int32) if labels is None else labels.astype("i4")
        )
        descriptor = self._on_chip.take(_SET_BYTES)
        pointers = [block.start, labels_at, kept_at if keep_encodings else 0, notes_at]
        machine.write(descriptor.start, [*pointers, 0, 0])
        return GuestSamples(size, descriptor.start, labels_at, order_at, (block, descriptor))

    def bundle(self, samples: GuestSamples, order: Array) -> None:
        self._visit("hd_bundle", samples, order)

    def begin_pass(self, samples: GuestSamples) -> None:
        """From the first call on, samples that lead safely rest, and no order may repeat one."""
        self.machine.call("hd_next_pass", samples.descriptor, samples.size)

    def learn(self, samples: GuestSamples, order: Array, rate: int) -> int:
        """Returns how many of the samples changed the model."""
        return self._visit("hd_train", samples, order, rate)

    def predict(self, samples: GuestSamples) -> NDArray[np.int32]:
        """The classes, which replace the samples' labels."""
        self._visit("hd_predict", samples, np.arange(samples.size))
        return self.machine.read(samples.labels, np.int32, samples.size)

    def cosines(self, samples: GuestSamples) -> NDArray[np.float64]:
        """Each sample's cosine with each class, of which the first highest is the prediction."""
        bits, count = self._settings.bits, samples.size * self._classes
        routine = self.machine.address_of("score_wide" if bits >= 16 else f"score_{bits}")
        scores, scoring = self._off_chip.take(4 * count), self._on_chip.take(8)
        self.machine.write(scoring.start, [routine, scores.start])
        self._visit("hd_score", samples, np.arange(samples.size), scoring.start)
        found = self.machine.read(scores.start, np.int32, count).reshape(samples.size, -1)
        # The state has the scale of a race's totals, which are coarser than full scores.
        finer = self.machine.address_of("COARSER") if self._settings.races else 0
        perfect, unit = (self._state(name) << finer for name in ("PERFECT_SCORE", "SCORE_UNIT"))
        return 1 + (found.astype(np.float64) - perfect) / unit

    def save(self) -> None:
        """Copy the counters off chip, for `restore`."""
        size = self._classes * self._state("COUNTER_BYTES")
        self._saved = self._saved or self._off_chip.take(size)
        self.machine.call("hd_copy_counters", self._saved.start, self._state("COUNTERS"))

    def restore(self) -> None:
        if self._saved is None:
            raise RvhdError("no model has been saved")
        self.machine.call("hd_copy_counters", self._state("COUNTERS"), self._saved.start)
        self.machine.call("hd_refresh")

    def flip_bits(self, rate: float, seed: int) -> None:
        """Damage the class vectors, which from 16 bits up are the counters. Their lengths stay."""
        settings, start = self._settings, self._state("CLASS_VECTORS")
        bits, step = settings.dim * settings.bits // settings.planes, self._state("PLANE_BYTES")
        for plane in range(self._classes * settings.planes):
            flip_bits(self.machine, start + plane * step, rate, error_seed(seed, plane), bits=bits)

    @property
    def staging_bytes(self) -> int:
        """STAGING, which is the end of the second small area."""
        return 0 if self._settings.bits == 4 else aligned(self._settings.dim)

    @property
    def needed_staging_bytes(self) -> int:
        """Inference stages only sines whose signs it takes: whole blocks, for aligned bits."""
        if self._settings.bits > 2:
            return 0
        return min(self.staging_bytes, aligned(max(self._state("BLOCK"), 8 * VECTOR_ALIGNMENT)))

    @property
    def counters(self) -> Array:
        """A row for each class: all that training has learned. int16, or int32 at 32 bits."""
        if self._settings.bits == 32:
            return self.class_vectors
        rows = self._per_class("COUNTERS", "COUNTER_BYTES")
        return rows.view(np.int16)[:, : self._settings.dim]

    @counters.setter
    def counters(self, counters: Array) -> None:
        halves = counters
        if self._settings.bits == 32:
            halves = np.stack(np.divmod(counters.astype(np.int32), 1 << LOW_BITS), axis=1)
        rows = halves.reshape(-1, self._settings.dim).astype(np.int16)
        self.machine.write(
            self._state("COUNTERS"), padded(rows, np.int16, aligned(2 * rows.shape[1]) // 2)
        )
        self.machine.call("hd_refresh")

    @property
    def class_vectors(self) -> Array:
        """What samples are compared with, as whole numbers; a binary model's are 1 and -1."""
        settings = self._settings
        stored = self._per_class("CLASS_VECTORS", "VECTOR_BYTES")
        planes = stored.reshape(self._classes, settings.planes, -1)
        if settings.bits <= 2:
            planes = 1 - 2 * np.unpackbits(planes, axis=2, bitorder="little").view(np.int8)
        elif settings.bits == 4:
            planes = np.stack([planes << 4, planes], axis=3).view(np.int8) >> 4
        else:
            planes = planes.view(np.int8 if settings.bits == 8 else np.int16)
        planes = planes.reshape(self._classes, settings.planes, -1)[:, :, : settings.dim]
        if settings.planes == 1:
            return planes[:, 0]
        high = planes[:, 0] * 2 if settings.bits == 2 else planes[:, 0].astype(np.int32) << LOW_BITS
        vectors: Array = high + planes[:, 1]
        return vectors

    def _visit(self, routine: str, samples: GuestSamples, order: Array, argument: int = 0) -> int:
        most = max(1, min(self._batch, samples.size))
        return sum(
            self.machine.call(routine, samples.descriptor, samples.order, count, argument)
            for count in samples.batches(self.machine, order, most, self._advance)
        )

    def _state(self, field: str) -> int:
        address = self.machine.address_of("hd_state") + self.machine.address_of(field)
        return int(self.machine.read(address, np.uint32)[0])

    def _per_class(self, field: str, size: str) -> Array:
        data = self.machine.read(self._state(field), np.uint8, self._classes * self._state(size))
        return data.reshape(self._classes, -1)


def _check_room(row_width: int, classes: int, settings: Settings) -> None:
    stored_bits = settings.bits + (16 if settings.bits < 16 else 0)
    room = len(ON_CHIP) - 12 * settings.dim - settings.dim * classes * stored_bits // 8
    memory = f"{len(ON_CHIP) >> 20} MiB of on-chip memory"
    if room < 0:
        raise RvhdError(
            f"{classes:,} classes of {settings.dim:,} dimensions do not fit the {memory}; "
            "lower the dimension"
        )
    if settings.encoder == "gaussian" and settings.dim * aligned(row_width) > room:
        raise RvhdError(
            f"dense bases of {row_width:,} features for {settings.dim:,} dimensions do not fit the "
            f"{memory}; lower the dimension, or use the hadamard encoder"
        )
