"""What network to train, and what its seed draws: the schedule of passes, and bit errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.learn.settings import ModelSettings, one_of, positive_number, whole_number

ACTIVATIONS = ("relu", "sigmoid")
LOSSES = ("cross-entropy", "squared")
MAX_HIDDEN = 4096
MAX_BATCH = 1024
MAX_RATE = 100
#: The rate falls in at least this many steps, however few the passes.
_RATE_STEPS = 16


@dataclass(frozen=True)
class NetworkSettings(ModelSettings):
    KIND = "network"
    METHODS = MappingProxyType({"mlp": {}, "softmax": {"hidden": 0}})

    #: Hidden neurons. 0 leaves out their layer, which gives the softmax classifier.
    hidden: int = 128
    epochs: int = 20
    seed: int = 0
    batch: int = 32
    #: Multiplies the learning rates.
    rate: float = 1.0
    activation: str = "relu"
    loss: str = "cross-entropy"
    bit_error_rate: float = 0.0
    share: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("hidden", whole_number, 0, MAX_HIDDEN)
        self._check("batch", whole_number, 1, MAX_BATCH)
        self._check("rate", positive_number, MAX_RATE)
        self._check("activation", one_of, ACTIVATIONS)
        self._check("loss", one_of, LOSSES)

    @property
    def method(self) -> str:  # type: ignore[override]
        return "mlp" if self.hidden else "softmax"

    @property
    def has_sigmoids(self) -> bool:
        return self.hidden > 0 and self.activation == "sigmoid"


class Stage(NamedTuple):
    """Samples to learn from at one rate. Epoch 0 is the first pass."""

    epoch: int
    order: NDArray[np.int64]
    rate: float
    dither: int


def schedule(settings: NetworkSettings, samples: int, passes_before: int = 0) -> Iterator[Stage]:
    """Each pass is shuffled anew, and the rate falls steadily towards zero."""
    random = np.random.default_rng([settings.seed, 1, passes_before])
    passes = settings.epochs + 1
    batches = math.ceil(samples / settings.batch)
    step = settings.batch * math.ceil(batches / math.ceil(_RATE_STEPS / passes))
    for epoch in range(passes):
        order = random.permutation(samples)
        for start in range(0, samples, step):
            rate = settings.rate * (1 - (epoch + start / samples) / passes)
            yield Stage(epoch, order[start : start + step], rate, int(random.integers(1 << 32)))


def flipped(weights: list[NDArray[np.int8]], rate: float, seed: int) -> list[NDArray[np.int8]]:
    """Copies in which each bit has flipped with probability `rate`."""
    rate = NetworkSettings(bit_error_rate=rate, seed=seed).bit_error_rate
    random = np.random.default_rng([seed, 5])
    copies = []
    for matrix in weights:
        mask = np.zeros(matrix.shape, np.uint8)
        for bit in range(8):
            mask |= (random.random(matrix.shape) < rate).view(np.uint8) << bit
        copies.append(matrix ^ mask.view(np.int8))
    return copies
