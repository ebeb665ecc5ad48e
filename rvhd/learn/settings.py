"""What to train and on what, and the schedule of passes that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError

MODEL_BITS = (1, 8)
MAX_DIM = 1 << 20
MAX_EPOCHS = 10_000
MAX_BANDWIDTH = 1000
#: Margins count in 256ths of a cosine.
MAX_MARGIN = 256
FIRST_RATE = 8
#: At most this many samples are bundled, to give the first similarities something to compare with.
BUNDLED_SAMPLES = 64


@dataclass(frozen=True)
class Settings:
    """Everything that decides the model's bits, besides the data."""

    dim: int = 4096
    #: Passes after the first.
    epochs: int = 20
    bits: int = 8
    seed: int = 0
    #: A right prediction is learned from too, unless it leads by this many 256ths of a cosine.
    margin: int = 12
    #: Higher values make similarity fall faster with distance. None: chosen from the training data.
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        limits = {
            "dim": (1, MAX_DIM),
            "epochs": (0, MAX_EPOCHS),
            "seed": (0, 2**64 - 1),
            "margin": (0, MAX_MARGIN),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or not low <= value <= high:
                raise RvhdError(
                    f"{name} must be a whole number from {low} to {high:,}, not {value}"
                )
            object.__setattr__(self, name, int(value))
        if self.bits not in MODEL_BITS:
            raise RvhdError(f"bits must be {' or '.join(map(str, MODEL_BITS))}, not {self.bits}")
        if self.bandwidth is not None and not 0 < self.bandwidth <= MAX_BANDWIDTH:
            raise RvhdError(
                f"bandwidth must be above 0 and at most {MAX_BANDWIDTH}, not {self.bandwidth}"
            )

    @property
    def encoder_seed(self) -> int:
        """A well-mixed word that is not zero, as the kernel's generator needs."""
        return int(np.random.SeedSequence(self.seed).generate_state(1)[0]) or 1


@dataclass(frozen=True)
class Hardware:
    """What the kernel runs on. It changes the costs, and never the model."""

    core: str | Path = "pipeline"
    lanes: int = 256
    #: Use RV32IM alone.
    scalar: bool = False


class Step(NamedTuple):
    """Show a model some samples. Epoch 0 is the first pass."""

    epoch: int
    action: Literal["bundle", "learn"]
    order: NDArray[np.int64]
    rate: int = 1


def schedule(settings: Settings, samples: int) -> Iterator[Step]:
    """Each pass is shuffled anew. The rate falls to 1 over the run, so that the model settles."""
    random = np.random.default_rng([settings.seed, 1])
    passes = settings.epochs + 1
    for epoch in range(passes):
        order = random.permutation(samples)
        if epoch == 0:
            bundled, order = np.split(order, [min(BUNDLED_SAMPLES, samples // 8)])
            yield Step(epoch, "bundle", bundled)
        visits_before = epoch * len(order) + np.arange(len(order))
        rates = FIRST_RATE - FIRST_RATE * visits_before // (passes * len(order))
        for rate in np.unique(rates)[::-1]:
            yield Step(epoch, "learn", order[rates == rate], int(rate))
