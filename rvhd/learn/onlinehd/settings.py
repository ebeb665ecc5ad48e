"""What OnlineHD model to train, and the schedule of passes that follows from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.settings import (
    MAX_BANDWIDTH,
    MAX_EPOCHS,
    ModelSettings,
    one_of,
    positive_number,
    real_number,
    whole_number,
)

Method = Literal["onlinehd", "onlinehd-single", "naive-retrain", "naive-single"]
Rule = Literal["rvhd", "paper"]
EncoderName = Literal["hadamard", "gaussian"]

RULES = get_args(Rule)
ENCODERS = get_args(EncoderName)
MODEL_BITS = (1, 2, 4, 8, 16, 32)
#: The width whose model can stop scoring early.
RACING_BITS = 4
#: A 32-bit counter is two int16, and its low one holds this many bits.
LOW_BITS = 14
MAX_DIM = 1 << 20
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
class Settings(ModelSettings):
    KIND = "onlinehd"
    METHODS = MappingProxyType({method: {"method": method} for method in get_args(Method)})
    ENCODERS: ClassVar[tuple[str, ...]] = ENCODERS

    dim: int = 4096
    #: Passes after the first, at most. The single-pass methods make none.
    epochs: int = 20
    #: None becomes 4 where rvhd takes its shortcuts, and 8 elsewhere.
    bits: int = None  # type: ignore[assignment]
    seed: int = 0
    #: A right prediction is learned from too, unless it leads by this many 256ths of a cosine.
    #: Only OnlineHD by rvhd's rule has a margin.
    margin: int = DEFAULT_MARGIN
    #: Higher values make similarity fall faster with distance. None: chosen from the training data.
    bandwidth: float | None = None
    method: Method = "onlinehd"
    #: OnlineHD as published has no margin, no bundled start and a constant rate.
    rule: Rule = "rvhd"
    #: One of the `ENCODERS`.
    encoder: str = "hadamard"
    bit_error_rate: float = 0.0
    share: float = 1.0
    #: The share of the training samples held out to stop retraining. The best pass's model is kept.
    validation: float = 0.0
    #: Stop after this many passes without a better validation accuracy.
    patience: int = 5
    #: Visit every sample in every pass, and score every class on every dimension. The paper's rule
    #: and the naive methods always do.
    exhaustive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("dim", whole_number, 1, MAX_DIM)
        self._check("margin", whole_number, 0, MAX_MARGIN)
        self._check("method", one_of, get_args(Method))
        self._check("rule", one_of, RULES)
        self._check("exhaustive", one_of, (False, True))
        if self.bits is None:
            object.__setattr__(self, "bits", RACING_BITS if self.takes_shortcuts else 8)
        self._check("bits", one_of, MODEL_BITS)
        self._check("encoder", one_of, self.ENCODERS)
        self._check("validation", real_number, MAX_VALIDATION)
        self._check("patience", whole_number, 1, MAX_EPOCHS)
        if self.bandwidth is not None:
            self._check("bandwidth", positive_number, MAX_BANDWIDTH)
        if self.margin not in (self.margin_used, DEFAULT_MARGIN):
            raise RvhdError(
                "only OnlineHD by rvhd's rule has a margin; leave the margin out, or make it 0"
            )

    @property
    def is_naive(self) -> bool:
        return self.method.startswith("naive")

    @property
    def is_tuned(self) -> bool:
        """Whether rvhd's additions to OnlineHD apply."""
        return self.rule == "rvhd" and not self.is_naive

    @property
    def takes_shortcuts(self) -> bool:
        """Whether samples that lead safely sit out some passes."""
        return self.is_tuned and not self.exhaustive

    @property
    def races(self) -> bool:
        """Whether classes are scored a part at a time, and drop out when far behind."""
        return self.takes_shortcuts and self.bits == RACING_BITS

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
