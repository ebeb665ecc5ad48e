"""A trained classifier with the columns that it was trained on, and its file.

The file is a NumPy .npz archive of numbers and text, with no pickle. Every release reads every
earlier format: tests/learn/models holds files of each format with what they must predict.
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
from rvhd.learn.classifier import KINDS, Classifier, Prediction, classifier_type
from rvhd.learn.data.archives import read_npz
from rvhd.learn.data.dataset import (
    Array,
    Dataset,
    Inputs,
    checksums,
    filled,
    medians,
)
from rvhd.learn.data.tables.numbers import MAX_MAGNITUDE
from rvhd.learn.data.tables.schema import Column, Role, Schema
from rvhd.learn.data.tables.table import listed
from rvhd.learn.members import Members
from rvhd.learn.result import Result
from rvhd.learn.settings import Hardware, ModelSettings
from rvhd.learn.training import train
from rvhd.suffixes import output_format

FORMAT = 2
MAX_MODEL_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Model:
    classifier: Classifier
    #: What stands in for each feature's missing values.
    fill: Array
    #: The columns that it was trained on. Arrays have nameless ones.
    schema: Schema
    #: A checksum for each training sample, which keeps it from testing the model later.
    samples: Array = field(default_factory=lambda: np.zeros(0, np.uint32))

    @classmethod
    def of(cls, result: Result) -> Model:
        """What a run learned. Its share of the data, validation and bit errors are not kept."""
        data, trained = result.data, result.classifier
        kept = {name: getattr(trained.settings, name) for name in trained.STORED}
        settings = trained.SETTINGS(**kept | {"bit_error_rate": 0})
        fill = medians(data.x_train) if data.fill is None else data.fill
        # A sample with a twin among the test samples is left out, so that this split stays whole.
        samples = np.setdiff1d(checksums(data.x_train), checksums(data.x_test))
        if data.learned_before is not None:
            samples = np.union1d(samples, data.learned_before)
        plain = trained.plain_schema()
        schema = replace(data.schema or plain, window=plain.window)
        return cls(replace(trained, settings=settings), fill, schema, samples)

    @property
    def classes(self) -> Array:
        return self.classifier.classes

    @property
    def settings(self) -> ModelSettings:
        return self.classifier.settings

    def rows(self, x: ArrayLike | Inputs) -> Inputs:
        """Samples as the kernel reads them."""
        return self.classifier.rows(self._features(x))

    def predict(
        self, x: ArrayLike | Inputs, hardware: Hardware | None = None, *, check: bool = True
    ) -> Prediction:
        """Classify rows on the simulated core; `check` repeats that in NumPy."""
        return self.classifier.predict(self._features(x), hardware, check=check)

    def adopt(self, data: Dataset) -> Dataset:
        """With this model's columns and medians, and a split that does not test what it learned."""
        self._features(data.x_train[:1])
        return replace(data.refilled(self.fill), schema=self.schema).after(self.samples)

    def train_on(
        self,
        data: Dataset,
        settings: ModelSettings | None = None,
        hardware: Hardware | None = None,
        **options: Any,
    ) -> Result:
        """As `train`, from this model, which stays as it is. OnlineHD takes in new classes."""
        data, start = self.classifier.resumed(self.adopt(data), settings or self.settings)
        absent = [str(label) for label in np.delete(data.classes, data.y_train)]
        if absent and (reason := self.classifier.forgets(data.classes)):
            raise RvhdError(
                f"{data.name}: needs a few samples of {listed(absent)} too, since {reason}"
            )
        return train(data, hardware=hardware, start=start, **options)

    def _features(self, x: ArrayLike | Inputs) -> Inputs:
        return filled(self.classifier.features(x), self.fill)

    def save(self, path: str | Path) -> None:
        with replacing(path) as stream:
            output_format(path, "model")
            self.write(stream)

    def write(self, stream: BinaryIO) -> None:
        arrays: dict[str, Any] = {
            "rvhd_model_format": FORMAT,
            "kind": self.settings.KIND,
            "columns": np.bytes_(json.dumps([column._asdict() for column in self.schema.columns])),
            "fill": self.fill,
            "samples": self.samples,
            **self.classifier.to_arrays(),
        }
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
            return cls._from_arrays(arrays)
        except RvhdError as error:
            raise RvhdError(f"{path}: is damaged: {error}") from error

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> Model:
        members = Members(arrays)
        kind = classifier_type(members.choice("kind", list(KINDS)))
        is_old = arrays["rvhd_model_format"] < 2
        classifier = kind.from_arrays({**arrays, **kind.BEFORE_FORMAT_2} if is_old else arrays)
        features = len(classifier.scaling.low)
        text = members.scalar("columns")
        try:
            columns = tuple(_column(**fields) for fields in json.loads(text))
        except (TypeError, ValueError, RecursionError) as error:
            raise RvhdError("its columns are not a list of columns in JSON") from error
        plain = classifier.plain_schema()
        schema = Schema(columns, tuple(map(str, classifier.classes)), plain.window)
        if len(schema.having("text")) != len(plain.having("text")):
            raise RvhdError("its columns are for another kind of model")
        if schema.features != features or len(schema.having("label")) != 1:
            raise RvhdError(f"its columns must give {features:,} features and one label")
        model = cls(
            classifier, members.array("fill", np.float64, features, limit=MAX_MAGNITUDE), schema
        )
        if "samples" not in arrays:
            return model
        return replace(model, samples=members.array("samples", np.uint32, arrays["samples"].size))


def _column(name: Any, role: Any, unit: Any, categories: Any) -> Column:
    is_text = all(isinstance(text, str) for text in (name, unit, *categories))
    if not is_text or role not in get_args(Role) or bool(categories) != (role == "category"):
        raise RvhdError("one of its columns makes no sense")
    return Column(name, role, unit, tuple(categories))
