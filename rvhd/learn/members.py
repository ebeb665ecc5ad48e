"""Reads the arrays of a stored model, trusting none: each has its type, shape and range checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rvhd.errors import RvhdError
from rvhd.learn.data.dataset import MAX_CLASSES, MAX_FEATURES, Array
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.onlinehd.settings import ENCODERS
from rvhd.learn.scaling import Scaling
from rvhd.learn.sequences.settings import SEQUENCE_ENCODERS
from rvhd.learn.settings import MAX_BANDWIDTH, one_of, positive_number

#: With weights below this, no scaled feature overflows.
_MAX_WEIGHT = 1e100


class Members:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays

    def scalar(self, name: str) -> Any:
        """A number or a line of text, whose range is for the caller to check."""
        found = self._get(name)
        if found.ndim or found.dtype.kind not in "biufSU" or not str(found.item()).isprintable():
            raise RvhdError(f"its {name} must be one number or one line of text")
        return found.item()

    def choice(self, name: str, choices: Sequence[str]) -> str:
        return one_of(f"its {name}", self.scalar(name), choices)

    def array(self, name: str, dtype: DTypeLike, *shape: int, limit: float | None = None) -> Array:
        """With a `limit`, every value lies from -limit to limit."""
        found = self._get(name)
        if found.dtype != dtype or found.shape != shape:
            raise RvhdError(
                f"its {name} must be {' x '.join(map(str, shape))} of {np.dtype(dtype)}"
            )
        if limit and not -limit <= found.min() <= found.max() <= limit:
            raise RvhdError(f"its {name} must be {found.size:,} finite numbers within ±{limit:g}")
        return found

    def scaling(self) -> Scaling:
        features = self._get("scaling_low").size
        if not 0 < features <= MAX_FEATURES:
            raise RvhdError(f"its scaling_low must have from 1 to {MAX_FEATURES:,} numbers")
        low = self.array("scaling_low", np.float64, features, limit=MAX_MAGNITUDE)
        high = self.array("scaling_high", np.float64, features, limit=MAX_MAGNITUDE)
        if (low > high).any():
            raise RvhdError("its scaling_low is above its scaling_high")
        return Scaling(
            str(self.scalar("scaling_name")),
            low,
            high,
            self.array("scaling_centre", np.float64, features, limit=2),
            self.array("scaling_weight", np.float64, features, limit=_MAX_WEIGHT),
            positive_number(
                "its scaling_bandwidth", self.scalar("scaling_bandwidth"), MAX_BANDWIDTH
            ),
            self.choice("scaling_encoder", (*ENCODERS, *SEQUENCE_ENCODERS)),
        )

    def classes(self) -> Array:
        classes = self._get("classes")
        kind = classes.dtype.kind
        is_list = classes.ndim == 1 and (
            kind == "U" or (kind in "biuf" and np.isfinite(classes).all())
        )
        if not is_list or not 2 <= len(np.unique(classes)) == len(classes) <= MAX_CLASSES:
            raise RvhdError(f"its classes must be different numbers or texts, 2 to {MAX_CLASSES:,}")
        return classes

    def _get(self, name: str) -> Array:
        if name not in self._arrays:
            raise RvhdError(f"it lacks or misnames '{name}'")
        return np.asarray(self._arrays[name])
