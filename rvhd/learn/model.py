"""A trained model, OnlineHD or a network: predicting with it, training it on, and its file.

The file is a NumPy .npz archive of numbers and text, with no pickle. Every release reads every
earlier format: tests/learn/models holds files of format 1 with what they must predict.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, get_args

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.files import replacing
from rvhd.learn.data.archives import read_npz
from rvhd.learn.data.dataset import (
    MAX_CLASSES,
    MAX_FEATURES,
    Array,
    Dataset,
    as_features,
    checksums,
    filled,
    medians,
)
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.data.tables.reader import listed
from rvhd.learn.data.tables.schema import Column, Role, Schema
from rvhd.learn.neural import Network, NetworkResult, NetworkSettings, Prediction, train_network
from rvhd.learn.onlinehd.model import Hypervectors
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.settings import Hardware
from rvhd.learn.training import Result, train
from rvhd.suffixes import output_format

FORMAT = 1
MAX_MODEL_BYTES = 1 << 30
_KINDS: dict[str, type[Hypervectors | Network]] = {"onlinehd": Hypervectors, "network": Network}
#: With weights below this, no scaled feature overflows.
_MAX_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Model:
    learned: Hypervectors | Network
    #: What stands in for each feature's missing values.
    fill: Array
    #: The columns that it was trained on. Arrays have nameless ones.
    schema: Schema
    #: A checksum for each training sample, which keeps it from testing the model later.
    samples: Array = field(default_factory=lambda: np.zeros(0, np.uint32))

    @classmethod
    def of(cls, result: Result) -> Model:
        """What a run learned, without any bit errors that it was tested with."""
        data = result.data
        learned: Hypervectors | Network
        if isinstance(result, NetworkResult):
            learned = result.network.with_settings(replace(result.settings, bit_error_rate=0))
        else:
            counters = result.run.learned.counters
            learned = Hypervectors(result.settings, result.scaling, data.classes, counters)
        fill = medians(data.x_train) if data.fill is None else data.fill
        # A sample with a twin among the test samples is left out, so that this split stays whole.
        samples = np.setdiff1d(checksums(data.x_train), checksums(data.x_test))
        if data.learned_before is not None:
            samples = np.union1d(samples, data.learned_before)
        return cls(learned, fill, data.schema or Schema.plain(len(fill)), samples)

    @property
    def classes(self) -> Array:
        return self.learned.classes

    @property
    def settings(self) -> Settings | NetworkSettings:
        learned = self.learned
        return learned.architecture.settings if isinstance(learned, Network) else learned.settings

    def rows(self, x: ArrayLike) -> Array:
        """Samples as the kernel reads them."""
        return self.learned.rows(self._features(x))

    def predict(
        self, x: ArrayLike, hardware: Hardware | None = None, *, check: bool = True
    ) -> Prediction:
        """Classify rows on the simulated core; `check` repeats that in NumPy."""
        return self.learned.predict(self._features(x), hardware, check=check)

    def adopt(self, data: Dataset) -> Dataset:
        """With this model's columns and medians, and a split that does not test what it learned."""
        self._features(data.x_train[:1])
        return replace(data.refilled(self.fill), schema=self.schema).after(self.samples)

    def train_on(
        self,
        data: Dataset,
        settings: Settings | NetworkSettings | None = None,
        hardware: Hardware | None = None,
        **options: Any,
    ) -> Result:
        """As `train`, from this model, which stays as it is. OnlineHD takes in new classes."""
        learned, settings, data = self.learned, settings or self.settings, self.adopt(data)
        if isinstance(learned, Network) and isinstance(settings, NetworkSettings):
            if (known := data.renumbered(learned.classes)).y_train.min() >= 0:
                data = _with_every_class(known, "a network forgets what it is not shown")
            return train_network(data, settings, hardware, start=learned, **options)
        if isinstance(learned, Hypervectors) and isinstance(settings, Settings):
            data, start = learned.start(data, settings)
            if len(data.classes) > len(self.classes):
                _with_every_class(data, "a new class would take over those it is not told from")
            return train(data, settings, hardware, start=start, **options)
        raise RvhdError("the settings are for another kind of model")

    def _features(self, x: ArrayLike) -> Array:
        features = as_features(x, "x")
        if features.shape[1] != len(self.fill):
            raise RvhdError(
                f"the model takes rows of {len(self.fill):,} features, not {features.shape[1]:,}"
            )
        return filled(features, self.fill)

    def save(self, path: str | Path) -> None:
        with replacing(path) as stream:
            output_format(path, "model")
            self.write(stream)

    def write(self, stream: BinaryIO) -> None:
        arrays: dict[str, Any] = {
            "rvhd_model_format": FORMAT,
            "kind": next(name for name, kind in _KINDS.items() if isinstance(self.learned, kind)),
            "columns": np.bytes_(json.dumps([column._asdict() for column in self.schema.columns])),
            "fill": self.fill,
            "samples": self.samples,
            **self.learned.to_arrays(),
        }
        if self.classes.dtype.hasobject:
            arrays["classes"] = np.array(self.classes.tolist())
        np.savez_compressed(stream, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Model:
        def choose(names: Collection[str]) -> Collection[str]:
            if "rvhd_model_format" not in names:
                raise RvhdError(f"{path}: is not a model; make one with rvhd train --save")
            return names

        arrays = read_npz(path, choose, "a model from rvhd train --save", MAX_MODEL_BYTES)
        version = arrays["rvhd_model_format"]
        if version.shape or version.dtype.kind != "i" or version < 1:
            raise RvhdError(f"{path}: is damaged: its format is not a version number")
        if version > FORMAT:
            raise RvhdError(
                f"{path}: has format {version}, and this rvhd reads up to {FORMAT}; upgrade rvhd"
            )
        try:
            learned = _KINDS[arrays["kind"].item()].from_arrays(arrays)
            columns = tuple(_column(**fields) for fields in json.loads(arrays["columns"].item()))
            model = cls(learned, arrays["fill"], Schema(columns))
            model = replace(model, samples=arrays.get("samples", model.samples))
            model._validate(arrays["classes"])
        except KeyError as error:
            raise RvhdError(f"{path}: is damaged: it lacks or misnames {error}") from error
        except (RvhdError, TypeError, ValueError, RecursionError) as error:
            raise RvhdError(f"{path}: is damaged: {error}") from error
        return model

    def _validate(self, classes: Array) -> None:
        scaling, features = self.learned.scaling, self.schema.features
        if not 0 < features <= MAX_FEATURES or len(self.schema.having("label")) != 1:
            raise RvhdError("its columns must give features and one label")
        limits = {
            "fill": (self.fill, MAX_MAGNITUDE),
            "scaling_low": (scaling.low, MAX_MAGNITUDE),
            "scaling_high": (scaling.high, MAX_MAGNITUDE),
            "scaling_centre": (scaling.centre, 2),
            "scaling_weight": (scaling.weight, _MAX_WEIGHT),
        }
        for name, (values, limit) in limits.items():
            fits = np.shape(values) == (features,) and values.dtype == np.float64
            if not fits or not (abs(values) <= limit).all():
                raise RvhdError(f"its {name} must be {features:,} finite numbers")
        if (scaling.low > scaling.high).any():
            raise RvhdError("its scaling_low is above its scaling_high")
        if self.samples.ndim != 1 or self.samples.dtype != np.uint32:
            raise RvhdError("its samples must be a list of checksums")
        is_list = classes.ndim == 1 and classes.dtype.kind in "biufU"
        if not is_list or not 0 < len(np.unique(classes)) == len(classes) <= MAX_CLASSES:
            raise RvhdError("its classes must be different numbers or texts")


def _with_every_class(data: Dataset, reason: str) -> Dataset:
    if absent := [*map(str, np.delete(data.classes, data.y_train))]:
        raise RvhdError(f"{data.name}: needs a few samples of {listed(absent)} too, since {reason}")
    return data


def _column(name: Any, role: Any, unit: Any, categories: Any) -> Column:
    is_text = all(isinstance(text, str) for text in (name, unit, *categories))
    if not is_text or role not in get_args(Role) or bool(categories) != (role == "category"):
        raise RvhdError("one of its columns makes no sense")
    return Column(name, role, unit, tuple(categories))
