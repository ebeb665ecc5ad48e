"""The machine of a space, which runs the routines of kernels/hd/batches.s on tables of operands.

Tables and lists of addresses are the algorithm's input, so they lie off chip, as samples do.
"""

from math import prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rvhd.learn.data.dataset import Array
from rvhd.learn.guest import fits_scratch, new_machine
from rvhd.learn.pool import Block, Pool, aligned
from rvhd.learn.settings import Hardware

Kind = Literal["bits", "integers"]
ELEMENT_BITS: dict[Kind, int] = {"bits": 1, "integers": 16}
WORD_BYTES = 4
#: Twice the LEVELS of kernels/lib/encoders.inc.
_PLANES = 14


class Guest:
    def __init__(self, dim: int, random_state: int, hardware: Hardware) -> None:
        self.dim = dim
        self.is_scalar = hardware.scalar
        machine = self.machine = new_machine("hd/batches.s", hardware)
        self.on_chip = Pool(machine, off_chip=False)
        self.off_chip = Pool(machine, off_chip=True)

        def spare(kind: Kind, scratch: int) -> int:
            fits = fits_scratch(self.stride("bits") + self.stride(kind), hardware)
            return machine.allocate(self.stride(kind), scratch=scratch if fits else None)

        spares = spare("bits", 0), spare("bits", 1), spare("integers", 1)
        planes = machine.allocate(_PLANES * self.stride("bits")) if self.is_scalar else 0
        self._workspace = np.array([*spares, planes, 0], np.uint32)
        machine.write("workspace", self._workspace)
        machine.write("random_state", np.array([random_state], np.uint32))

    def size(self, kind: Kind) -> int:
        """The bytes of a vector, without its padding."""
        return -(-self.dim * ELEMENT_BITS[kind] // 8)

    def stride(self, kind: Kind) -> int:
        return aligned(self.size(kind))

    def view(self, block: Block) -> Array:
        """The guest's own bytes."""
        return np.frombuffer(self.machine.memory.raw[block.start : block.end], np.uint8)

    def place(self, words: Array, pool: Pool | None = None) -> Block:
        data = words.astype(np.uint32, copy=False).tobytes()
        block = (pool or self.off_chip).take(len(data))
        self.machine.memory.write(block.start, data)
        return block

    def for_each(
        self,
        routine: str,
        destinations: Array,
        sources: ArrayLike = 0,
        others: ArrayLike = 0,
        *,
        length: int = 0,
        count: int = 0,
    ) -> None:
        """Call it for each destination. The operands become a0, a1 and a3, and `count` a5."""
        if destinations.size:
            table = np.empty((*destinations.shape, 3), np.int64)
            table[..., 0], table[..., 1], table[..., 2] = destinations, sources, others
            block = self.place(table)
            end = block.start + WORD_BYTES * table.size
            try:
                self.machine.call("for_each", routine, block.start, length or self.dim, end, count)
            except KeyboardInterrupt:  # half a bundle must not go into the next
                self.machine.write("workspace", self._workspace)
                raise


def addresses_in(block: Block, shape: tuple[int, ...], stride: int) -> Array:
    """Those of an array of items that starts there."""
    return np.arange(block.start, block.start + prod(shape) * stride, stride).reshape(shape)
