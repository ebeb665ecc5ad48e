"""What network to train, and the schedule of passes that follows from it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.settings import MAX_EPOCHS

ACTIVATIONS = ("relu", "sigmoid")
LOSSES = ("cross-entropy", "squared")
MAX_HIDDEN = 4096
MAX_BATCH = 1024
MAX_RATE = 100
#: The rate falls in at least this many steps, however few the passes.
_RATE_STEPS = 16


@dataclass(frozen=True)
class NetworkSettings:
    """Everything that decides the network's bits, besides the data."""

    #: Hidden units. 0 leaves out their layer, which gives the softmax classifier.
    hidden: int = 128
    #: Passes after the first.
    epochs: int = 20
    seed: int = 0
    batch: int = 32
    #: Multiplies the learning rates.
    rate: float = 1.0
    activation: str = "relu"
    loss: str = "cross-entropy"
    #: The chance that each bit of the 8-bit weights flips between training and inference.
    bit_error_rate: float = 0.0

    def __post_init__(self) -> None:
        limits = {
            "hidden": (0, MAX_HIDDEN),
            "epochs": (0, MAX_EPOCHS),
            "seed": (0, 2**64 - 1),
            "batch": (1, MAX_BATCH),
        }
        for name, (low, high) in limits.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
        if not isinstance(self.rate, Real) or not 0 < self.rate <= MAX_RATE:
            raise RvhdError(f"rate must be above 0 and at most {MAX_RATE}, not {self.rate}")
        if not isinstance(self.bit_error_rate, Real) or not 0 <= self.bit_error_rate <= 1:
            raise RvhdError(f"bit error rate must be from 0 to 1, not {self.bit_error_rate}")
        for name in ("rate", "bit_error_rate"):
            object.__setattr__(self, name, float(getattr(self, name)))
        for name, choices in (("activation", ACTIVATIONS), ("loss", LOSSES)):
            if (value := getattr(self, name)) not in choices:
                raise RvhdError(f"{name} must be {' or '.join(choices)}, not {value!r}")


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise RvhdError(f"{name} must be a whole number from {low} to {high:,}, not {value}")
    return int(value)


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
