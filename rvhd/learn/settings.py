"""What to train and on what, and the schedule of passes that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.simulator import CostOptions

Method = Literal["onlinehd", "onlinehd-single", "naive-retrain", "naive-single"]
Rule = Literal["rvhd", "paper"]
EncoderName = Literal["hadamard", "gaussian"]

METHODS, RULES, ENCODERS = get_args(Method), get_args(Rule), get_args(EncoderName)
MODEL_BITS = (1, 2, 4, 8, 16, 32)
#: A 32-bit counter is two int16, and its low one holds this many bits.
LOW_BITS = 14
MAX_DIM = 1 << 20
MAX_EPOCHS = 10_000
MAX_BANDWIDTH = 1000
#: Margins count in 256ths of a cosine.
MAX_MARGIN = 256
DEFAULT_MARGIN = 12
MAX_VALIDATION = 0.5
FIRST_RATE = 8
#: A cosine ignores scale, so a constant rate only sets how finely the weights are rounded.
PAPER_RATE = 16
#: At most this many samples are bundled, to give the first similarities something to compare with.
BUNDLED_SAMPLES = 64


@dataclass(frozen=True)
class Settings:
    """Everything that decides the model's bits, besides the data."""

    dim: int = 4096
    #: Passes after the first, at most. The single-pass methods make none.
    epochs: int = 20
    bits: int = 8
    seed: int = 0
    #: A right prediction is learned from too, unless it leads by this many 256ths of a cosine.
    #: Only OnlineHD by rvhd's rule has a margin.
    margin: int = DEFAULT_MARGIN
    #: Higher values make similarity fall faster with distance. None: chosen from the training data.
    bandwidth: float | None = None
    method: Method = "onlinehd"
    #: OnlineHD as published has no margin, no bundled start and a constant rate.
    rule: Rule = "rvhd"
    encoder: EncoderName = "hadamard"
    #: The chance that each bit of the stored class vectors flips between training and inference.
    bit_error_rate: float = 0.0
    #: The share of each class's training samples that is used at all.
    share: float = 1.0
    #: The share of those held out to stop retraining. The best pass's model is kept.
    validation: float = 0.0
    #: Stop after this many passes without a better validation accuracy.
    patience: int = 5

    def __post_init__(self) -> None:
        limits = {
            "dim": (1, MAX_DIM),
            "epochs": (0, MAX_EPOCHS),
            "seed": (0, 2**64 - 1),
            "margin": (0, MAX_MARGIN),
            "patience": (1, MAX_EPOCHS),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or not low <= value <= high:
                raise RvhdError(
                    f"{name} must be a whole number from {low} to {high:,}, not {value}"
                )
            object.__setattr__(self, name, int(value))
        choices = {"bits": MODEL_BITS, "method": METHODS, "rule": RULES, "encoder": ENCODERS}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                *most, last = map(str, allowed)
                raise RvhdError(f"{name} must be {', '.join(most)} or {last}, not {value}")
            object.__setattr__(self, name, allowed[allowed.index(value)])
        for name, top in {"bit_error_rate": 1, "share": 1, "validation": MAX_VALIDATION}.items():
            if not isinstance(value := getattr(self, name), Real) or not 0 <= float(value) <= top:
                raise RvhdError(f"{name.replace('_', ' ')} must be from 0 to {top}, not {value}")
            object.__setattr__(self, name, float(value))
        if not self.share:
            raise RvhdError("share must be above 0")
        if self.margin not in (self.margin_used, DEFAULT_MARGIN):
            raise RvhdError(
                "only OnlineHD by rvhd's rule has a margin; leave the margin out, or make it 0"
            )
        is_usable = isinstance(self.bandwidth, Real) and 0 < self.bandwidth <= MAX_BANDWIDTH
        if self.bandwidth is not None and not is_usable:
            raise RvhdError(
                f"bandwidth must be above 0 and at most {MAX_BANDWIDTH}, not {self.bandwidth}"
            )

    @property
    def is_naive(self) -> bool:
        return self.method.startswith("naive")

    @property
    def is_tuned(self) -> bool:
        """Whether rvhd's additions to OnlineHD apply."""
        return self.rule == "rvhd" and not self.is_naive

    @property
    def margin_used(self) -> int:
        return self.margin if self.is_tuned else 0

    @property
    def planes(self) -> int:
        """How many vectors, of `bits / planes` bits an element, hold one class."""
        return 2 if self.bits in (2, 32) else 1

    @property
    def passes(self) -> int:
        """At most, the first included."""
        return 1 if self.method.endswith("single") else 1 + self.epochs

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
    isa: InstructionSet = STANDARD_ISA
    #: A copy of the kernel to run in its place, such as one with instructions of your own.
    kernel: str | Path | None = None
    costs: CostOptions = field(default_factory=CostOptions)

    @property
    def baseline(self) -> "Hardware":
        if self.scalar:
            raise RvhdError("the baseline is the scalar kernel; ask for one or the other")
        return Hardware(self.core, self.lanes, True, costs=self.costs)

    @property
    def priced(self) -> CostOptions:
        """The scalar kernel runs on a core that is built without the hypervector unit."""
        return replace(self.costs, unit=False) if self.scalar else self.costs


def error_seed(seed: int, plane: int) -> tuple[int, ...]:
    """Seeds the bit errors of one stored vector; they are numbered class by class."""
    return seed, 4, plane


class Step(NamedTuple):
    """Show a model some samples. Epoch 0 is the first pass."""

    epoch: int
    action: Literal["bundle", "learn"]
    order: NDArray[np.int64]
    #: An update's weight is max(1, round(rate (1 - cosine))), so rate 0 is naive retraining.
    rate: int = 1


def schedule(settings: Settings, samples: int) -> Iterator[Step]:
    """Each pass is shuffled anew. By rvhd's rule the rate falls to 1, and the model settles."""
    random = np.random.default_rng([settings.seed, 1])
    passes = settings.passes
    for epoch in range(passes):
        order = random.permutation(samples)
        if settings.is_naive:
            yield Step(epoch, "learn" if epoch else "bundle", order, 0)
            continue
        if settings.rule == "paper":
            yield Step(epoch, "learn", order, PAPER_RATE)
            continue
        if epoch == 0:
            bundled, order = np.split(order, [min(BUNDLED_SAMPLES, samples // 8)])
            yield Step(epoch, "bundle", bundled)
        visits_before = epoch * len(order) + np.arange(len(order))
        rates = FIRST_RATE - FIRST_RATE * visits_before // (passes * len(order))
        for rate in np.unique(rates)[::-1]:
            yield Step(epoch, "learn", order[rates == rate], int(rate))
