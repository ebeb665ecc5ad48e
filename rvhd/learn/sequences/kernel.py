"""Drives kernels/onlinehd.s with an encoder of sequences."""

from dataclasses import replace

import numpy as np

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import Array, Inputs
from rvhd.learn.guest import GuestSamples
from rvhd.learn.onlinehd.kernel import MAX_FEATURE_BYTES, OnlineHDKernel

#: A sample's row is its address and its length, which take the room of this many features.
ROW_WIDTH = 4
#: Encoding takes long, so progress is reported more often than for rows.
_SAMPLES_PER_CALL = 500


class SequenceKernel(OnlineHDKernel):
    def load(
        self, rows: Inputs, labels: Array | None = None, keep_encodings: bool = False
    ) -> GuestSamples:
        """`rows` are `Spans` of bytes. What windows share lies in the guest's memory only once."""
        spans = rows.compacted()
        if spans.values.nbytes > MAX_FEATURE_BYTES:
            raise RvhdError(f"the samples take more than {MAX_FEATURE_BYTES >> 30} GiB; use fewer")
        block = self._off_chip.take(spans.values.nbytes)
        self.machine.write(block.start, spans.values)
        places = np.stack([block.start + spans.starts * spans.shape[1], spans.lengths], axis=1)
        samples = super().load(places.astype("<u4").view(np.int16), labels, keep_encodings)
        self._batch = min(self._batch, _SAMPLES_PER_CALL)
        return replace(samples, blocks=(*samples.blocks, block))
