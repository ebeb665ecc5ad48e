"""A trained OnlineHD model with all that it needs to meet new data, and its form as plain arrays.

The counters are all that training learns. The encoder is drawn again from the seed, and the class
vectors are narrowed again from the counters, so one form serves every encoder and width.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import MAX_CLASSES, Array, Dataset, class_indices
from rvhd.learn.neural import Prediction
from rvhd.learn.onlinehd.kernel import OnlineHDKernel
from rvhd.learn.onlinehd.reference import OnlineHDReference
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.onlinehd.training_loop import Start
from rvhd.learn.scaling import Scaling
from rvhd.learn.settings import Hardware

#: What a file stores. A field that is added later must have a default that gives the old model.
_SETTINGS = ("dim", "epochs", "bits", "seed", "margin", "method", "rule", "encoder")
_SCALING = ("name", "low", "high", "centre", "weight", "bandwidth", "encoder")
_VALUES_AT_ONCE = 1 << 26


@dataclass(frozen=True, eq=False)
class Hypervectors:
    """Has the methods of `Network`."""

    settings: Settings
    scaling: Scaling
    classes: Array
    counters: Array

    def __post_init__(self) -> None:
        # The share of data, validation and bit errors belong to a run, and not to its model.
        kept = {name: getattr(self.settings, name) for name in _SETTINGS}
        object.__setattr__(self, "settings", Settings(**kept))

    def rows(self, x: Array) -> NDArray[np.int16]:
        """Samples as the kernel reads them."""
        return self.scaling.rows(x)

    @property
    def row_width(self) -> int:
        return int(self.rows(self.scaling.low[None]).shape[1])

    def kernel(self, hardware: Hardware) -> OnlineHDKernel:
        kernel = OnlineHDKernel(self.row_width, len(self.classes), self.settings, hardware)
        kernel.counters = self.counters
        return kernel

    def predict(
        self, x: Array, hardware: Hardware | None = None, *, check: bool = True
    ) -> Prediction:
        """Classify rows on the simulated core; `check` repeats that in NumPy."""
        kernel, step = self.kernel(hardware or Hardware()), _VALUES_AT_ONCE // self.row_width
        parts = [self.rows(x[start : start + step]) for start in range(0, len(x), step)]
        before = kernel.machine.report()
        winners = np.concatenate([kernel.predict(kernel.load(rows)) for rows in parts])
        matches = None
        if check:
            reference = OnlineHDReference(self.row_width, len(self.classes), self.settings)
            reference.counters = self.counters
            with threadpool_limits(1):
                expected = [reference.predict(reference.load(rows)) for rows in parts]
            matches = np.array_equal(winners, np.concatenate(expected))
        return Prediction(self.classes[winners], kernel.machine.report() - before, matches)

    def start(self, data: Dataset, settings: Settings) -> tuple[Dataset, Start]:
        """For further training: the data, with any new classes after these, and where to begin."""
        for name in ("dim", "bits", "seed", "encoder"):
            if (ours := getattr(self.settings, name)) != (theirs := getattr(settings, name)):
                raise RvhdError(f"the model was built with {name} {ours}, not {theirs}")
        if settings.bandwidth not in (None, ours := self.scaling.bandwidth):
            raise RvhdError(f"the model was built with bandwidth {ours}, not {settings.bandwidth}")
        new = data.classes[class_indices(data.classes, self.classes) < 0]
        classes = np.concatenate([self.classes, new]) if len(new) else self.classes
        if len(classes) > MAX_CLASSES:
            raise RvhdError(f"{data.name}: takes the model past {MAX_CLASSES:,} classes")
        counters = np.pad(self.counters, [(0, len(new)), (0, 0)])
        return data.renumbered(classes), Start(self.scaling, counters)

    def to_arrays(self) -> dict[str, Array]:
        """Numbers and text only, with scalars as arrays of no dimensions."""
        values = {name: getattr(self.settings, name) for name in _SETTINGS}
        values |= {f"scaling_{name}": value for name, value in asdict(self.scaling).items()}
        values |= {"classes": self.classes, "counters": self.counters}
        return {name: np.asarray(value) for name, value in values.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Hypervectors:
        """Undo `to_arrays`, refusing arrays that do not fit together."""
        values: dict[str, Any] = {name: a if a.ndim else a.item() for name, a in arrays.items()}
        settings = Settings(**{name: values[name] for name in _SETTINGS})
        scaling = Scaling(**{name: values[f"scaling_{name}"] for name in _SCALING})
        if replace(settings, bandwidth=scaling.bandwidth).encoder != scaling.encoder:
            raise RvhdError("its scaling is for another encoder")
        classes, counters = arrays["classes"], arrays["counters"]
        dtype = np.dtype(np.int32 if settings.bits == 32 else np.int16)
        if counters.dtype != dtype or counters.shape != (len(classes), settings.dim):
            raise RvhdError(f"its counters must be {len(classes)} x {settings.dim} of {dtype}")
        return cls(settings, scaling, classes, counters)
