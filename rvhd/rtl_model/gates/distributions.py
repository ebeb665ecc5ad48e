"""The data of microbenchmarks: small or wide, signed or not, sparse or dense."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_REACHES = (0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.2, 1.2)
_ZEROS = (0, 0, 0, 0, 0, 0, 0, 0, 0.3, 0.7, 0.93, 1)
#: Its stream is the same in every NumPy. Seeding it at each use is far quicker than making one.
_SOURCE = np.random.RandomState()


class Distribution(NamedTuple):
    #: The size of its values, as a share of an element's bits. Above 1, they wrap around.
    reach: float
    is_signed: bool
    #: The share of its values that are zero.
    zeros: float

    @classmethod
    def draw(cls, random: Random) -> Distribution:
        return cls(random.choice(_REACHES), random.random() < 0.5, random.choice(_ZEROS))

    def values(self, random: Random, width: int, count: int) -> NDArray[np.int64]:
        _SOURCE.seed(random.getrandbits(32))
        values = np.rint(_SOURCE.normal(0, 2 ** (self.reach * width) / 6 + 0.3, count))
        if not self.is_signed:
            values = np.abs(values) % 2 ** (width - 1 if self.reach <= 1 else width)
        return np.where(_SOURCE.random(count) < self.zeros, 0, values).astype(np.int64)

    def value(self, random: Random, width: int = 32) -> int:
        return int(self.values(random, width, 1)[0])

    def bytes(self, random: Random, width: int, size: int) -> bytes:
        if width == 4:
            low, high = (self.values(random, width, size) & 15 for _ in range(2))
            return np.asarray(low | high << 4, np.uint8).tobytes()
        if width < 8:  # packed elements are all equally likely
            return self._replace(reach=2).bytes(random, 8, size)
        return self.values(random, width, size * 8 // width).astype(f"<i{width // 8}").tobytes()
