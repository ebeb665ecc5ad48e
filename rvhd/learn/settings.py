"""What every kind of model is told: its settings, and the hardware that its kernel runs on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from rvhd.costs.sampling import EnergyLevel, Sampling
from rvhd.errors import RvhdError
from rvhd.isa import STANDARD_ISA, InstructionSet
from rvhd.simulator import CostOptions
from rvhd.system import NO_UNIT, Lanes, System, load_system
from rvhd.system.cost_table import CostTable

MAX_EPOCHS = 10_000
MAX_SEED = 2**64 - 1
MAX_BANDWIDTH = 1000

_Choice = TypeVar("_Choice")


class ModelSettings:
    """Everything that decides a model's bits, besides the data.

    Each kind of model has a frozen dataclass of these fields and its own.
    """

    #: The kind of model, as `classifier.KINDS` and a model's file name it.
    KIND: ClassVar[str]
    #: The names that `--model` and `--method` take, and the fields that each sets.
    METHODS: ClassVar[Mapping[str, dict[str, object]]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    #: One of the `METHODS`.
    method: str
    #: Passes after the first.
    epochs: int
    seed: int
    #: The chance that each bit which inference reads of the model flips after training.
    bit_error_rate: float
    #: The share of each class's training samples that is used at all.
    share: float

    def __post_init__(self) -> None:
        self._check("epochs", whole_number, 0, MAX_EPOCHS)
        self._check("seed", whole_number, 0, MAX_SEED)
        self._check("bit_error_rate", real_number, 1)
        self._check("share", positive_number, 1)

    def changed(self, **fields: object) -> Self:
        return type(self)(**vars(self) | fields)

    def _check(self, name: str, checked: Callable[..., object], *limits: object) -> None:
        """Refuse a bad field, and give a good one its plain Python type."""
        value = checked(name.replace("_", " "), getattr(self, name), *limits)
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Hardware:
    """What the kernel runs on. It changes the costs, and never the model.

    `core`, `lanes`, `isa` and `costs` set fields of the system, as they do for a `Machine`.
    """

    core: str | Path | None = None
    lanes: Lanes | None = None
    #: Use RV32IM alone, as a system without the hypervector unit must.
    scalar: bool = False
    isa: InstructionSet | None = None
    #: A copy of the kernel to run in its place, such as one with instructions of your own.
    kernel: str | Path | None = None
    costs: CostOptions | None = None
    system: System | str | Path | None = None
    energy: EnergyLevel | Sampling | None = None
    #: See `Machine.profile_calls`. A kernel runs code as soon as it is made, so it must know now.
    profile_calls: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "scalar", self.chip.lanes == NO_UNIT or self.scalar)

    @cached_property
    def chip(self) -> System:
        """The scalar kernel's has no unit, unless the one cost table that was given has."""
        system = load_system(self.system, core=self.core, lanes=self.lanes, isa=self.isa)
        if self.costs:
            system = self.costs.applied_to(system)
        if self.scalar and not isinstance(system.cost_table, CostTable):
            return replace(system, lanes=NO_UNIT)
        return replace(system, lanes=system.unit_bits)

    @property
    def energy_level(self) -> EnergyLevel | Sampling:
        return self.energy or (self.costs.energy if self.costs else "sampled")

    @property
    def baseline(self) -> "Hardware":
        if self.scalar:
            raise RvhdError("the baseline is the scalar kernel; ask for one or the other")
        return replace(self, scalar=True, isa=STANDARD_ISA, kernel=None)


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise RvhdError(f"{name} must be a whole number from {low} to {high:,}, not {value}")
    return int(value)


def real_number(name: str, value: object, high: float) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= high:
        raise RvhdError(f"{name} must be from 0 to {high}, not {value}")
    return float(value)


def positive_number(name: str, value: object, high: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) <= high:
        raise RvhdError(f"{name} must be above 0 and at most {high}, not {value}")
    return float(value)


def one_of(name: str, value: object, choices: Sequence[_Choice]) -> _Choice:
    if value not in choices:
        *most, last = map(str, choices)
        raise RvhdError(f"{name} must be {', '.join(most)} or {last}, not {value}")
    return choices[choices.index(value)]
