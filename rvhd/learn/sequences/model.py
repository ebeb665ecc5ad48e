"""OnlineHD models of windows and of texts. Only their encoders set them apart from those of rows.

Their samples are `Spans`. The kernel reads a byte for each value: its level, or a byte of UTF-8.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.learn.classifier import Image, Observer, Tuner
from rvhd.learn.data.dataset import Array, Dataset, Inputs, as_features
from rvhd.learn.data.logs import cut_windows, window_of
from rvhd.learn.data.spans import Spans, as_texts
from rvhd.learn.data.tables.schema import Column, Schema, Window
from rvhd.learn.guest import Advance, unreported
from rvhd.learn.members import Members
from rvhd.learn.onlinehd.kernel import omissions
from rvhd.learn.onlinehd.model import OnlineHDModel
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.scaling import Rounding, Scaling
from rvhd.learn.sequences.kernel import ROW_WIDTH, SequenceKernel
from rvhd.learn.sequences.reference import (
    FloatingSequenceModel,
    SequenceReference,
    Signs,
    TextSigns,
    WindowSigns,
)
from rvhd.learn.sequences.settings import SequenceSettings, TextSettings, WindowSettings
from rvhd.learn.settings import Hardware, ModelSettings

MAX_CHANNELS = 1024
#: Past this, every visit encodes again, so that a long log at a short step stays in bounds.
MAX_KEPT_BYTES = 256 << 20
_SAMPLES_AT_ONCE = 1 << 15
#: A channel's range holds every class's values, except this share at either end. A wider range
#: would crowd most values into few levels, and make all windows alike.
_CLIPPED = 0.1
#: Logs hold round numbers, which would lie just on the edges of levels, and fall to either side
#: with a device's precision. So the edges move by this share of a level.
_NUDGE = 1 / 1021


@dataclass(frozen=True, eq=False)
class SequenceClassifier(OnlineHDModel):
    STORED: ClassVar[tuple[str, ...]] = (*OnlineHDModel.STORED, "ngram")
    FIXED: ClassVar[tuple[str, ...]] = (*OnlineHDModel.FIXED, "ngram")
    KERNEL = SequenceKernel

    settings: SequenceSettings

    @abstractmethod
    def _signs(self) -> Signs: ...

    def defines(self) -> dict[str, int]:
        settings = self.settings
        return omissions(settings) | {"SEQUENCE_DIM": settings.dim, "N": settings.ngram}

    def reference(self, advance: Advance = unreported) -> SequenceReference:
        reference = SequenceReference(self._signs(), len(self.classes), self.settings, advance)
        self._filled(reference)
        return reference

    def floating_predictions(self, data: Dataset, advance: Advance) -> Array:
        model = FloatingSequenceModel(self._signs(), len(self.classes), self.settings, advance)
        self.train(model, self.rows(data.x_train), data.y_train, Observer(), data.grouping)
        return model.predict(model.load(self.rows(data.x_test)))

    def to_json(self) -> dict[str, Any]:
        return {}

    def image(self, hardware: Hardware) -> Image:
        image = super().image(hardware)
        return image._replace(defines=image.defines | {"ENCODER_SEED": self.settings.encoder_seed})

    def _batch_size(self, features: Inputs) -> int:
        return _SAMPLES_AT_ONCE

    @property
    def _row_width(self) -> int:
        return ROW_WIDTH

    def _keeps_encodings(self, samples: int) -> bool:
        bits = 1 if self.settings.bits <= 2 else min(self.settings.bits, 8)
        size = samples * self.settings.dim * bits // 8
        return self.settings.passes > 1 and size <= MAX_KEPT_BYTES


@dataclass(frozen=True, eq=False)
class WindowClassifier(SequenceClassifier):
    SETTINGS = WindowSettings
    STORED = (*SequenceClassifier.STORED, "levels")
    FIXED = (*SequenceClassifier.FIXED, "levels")

    settings: WindowSettings
    window: Window = field(default_factory=lambda: window_of(1))

    @classmethod
    def untrained(cls, data: Dataset, settings: Any, tune: Tuner) -> Self:
        """Nothing is tuned: each channel's range comes from the rows of the training windows."""
        x = data.x_train
        ends = [_CLIPPED, 1 - _CLIPPED]
        by_class = (x.values[x[data.y_train == k].covered()] for k in np.unique(data.y_train))
        ranges = np.array([np.quantile(own.astype(np.float64), ends, axis=0) for own in by_class])
        low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
        rows = x.compacted().values
        is_flat = low == high  # then only its rare events carry information
        low[is_flat], high[is_flat] = rows.min(axis=0)[is_flat], rows.max(axis=0)[is_flat]
        levels = np.full(len(low), float(settings.levels))
        scaling = Scaling("levels", low, high, -_NUDGE / levels, levels, encoder="record")
        empty = np.zeros((0, settings.dim))
        return cls(settings, scaling, data.classes, empty, data.x_train.window)._checked()

    def resumed(self, data: Dataset, settings: ModelSettings) -> tuple[Dataset, Self]:
        """The windows' step may differ from the one that the model was trained with."""
        data, start = super().resumed(data, settings)
        return data, replace(start, window=self.features(data.x_train).window or self.window)

    def _checked(self) -> Self:
        if (channels := len(self.scaling.low)) > MAX_CHANNELS:
            raise RvhdError(f"a window has at most {MAX_CHANNELS:,} channels, not {channels:,}")
        if (length := self.window.length) < self.settings.ngram:
            raise RvhdError(
                f"a window of {length} rows holds no {self.settings.ngram}-gram; "
                "give a longer window or a smaller --ngram"
            )
        return self

    def features(self, x: ArrayLike | Inputs) -> Spans:
        """Windows, an array of them by window, row and channel, or a log to cut into them."""
        length, step, _ = self.window
        windows = x
        if not isinstance(windows, Spans):
            values = as_features(x, "x")
            if np.ndim(x) == 3:
                _, length, channels = np.shape(x)
                values, step = values.reshape(-1, channels), length
            windows = cut_windows(values, None, length, step)[0]
        rows, channels = self.window.length, len(self.scaling.low)
        taken = f"the model takes windows of {rows:,} rows and {channels:,} channels"
        if not windows.window:
            raise RvhdError(f"{taken}, not texts")
        if (windows.window.length, windows.shape[1]) != (rows, channels):
            raise RvhdError(f"{taken}, not {windows.window.length:,} and {windows.shape[1]:,}")
        return windows

    def rows(self, x: Inputs) -> Inputs:
        windows = x.compacted()
        levels = self.rounding.whole(self.scaling.normalise(windows.values))
        return replace(windows, values=levels.astype(np.uint8))

    @property
    def rounding(self) -> Rounding:
        return Rounding(1, 0, self.settings.levels - 1, is_downward=True)

    def defines(self) -> dict[str, int]:
        return super().defines() | {
            "ENCODE_WINDOWS": 1,
            "WINDOW_LENGTH": self.window.length,
            "CHANNELS": len(self.scaling.low),
            "LEVEL_COUNT": self.settings.levels,
        }

    def _signs(self) -> Signs:
        return WindowSigns(len(self.scaling.low), self.window.length, self.settings)

    def describe(self, passes: int, remarks: str) -> dict[str, str]:
        rows, settings = super().describe(passes, remarks), self.settings
        del rows["scaling"]
        rows["windows"] = (
            f"{self.window.length:,} rows at a step of {self.window.step:,}, "
            f"in {settings.levels} levels and {settings.ngram}-grams"
        )
        return rows

    def to_json(self) -> dict[str, Any]:
        return {"window_length": self.window.length, "window_step": self.window.step}

    def plain_schema(self) -> Schema:
        return replace(super().plain_schema(), window=self.window)

    def to_arrays(self) -> dict[str, Array]:
        window = self.to_json() | {"max_gap": self.window.max_gap or 0.0}
        return super().to_arrays() | {name: np.asarray(value) for name, value in window.items()}

    @classmethod
    def _read(cls, members: Members, settings: Settings, scaling: Scaling, classes: Array) -> Self:
        length, step, gap = map(members.scalar, ("window_length", "window_step", "max_gap"))
        model = super()._read(members, settings, scaling, classes)
        return replace(model, window=window_of(length, step, gap or None))._checked()


@dataclass(frozen=True, eq=False)
class TextClassifier(SequenceClassifier):
    SETTINGS = TextSettings

    settings: TextSettings

    @classmethod
    def untrained(cls, data: Dataset, settings: Any, tune: Tuner) -> Self:
        """A text is one channel of bytes, which stay as they are."""
        low, high = np.zeros(1), np.full(1, 255.0)
        scaling = Scaling("bytes", low, high, low, high, encoder="ngram")
        return cls(settings, scaling, data.classes, np.zeros((0, settings.dim)))

    def features(self, x: ArrayLike | Inputs) -> Spans:
        return as_texts(x)

    def rows(self, x: Inputs) -> Inputs:
        """A space on either side marks the ends of the outer words, and more fill an n-gram."""
        padded = ((b" %b " % text.tobytes()).ljust(self.settings.ngram) for text in x)
        return Spans.of_bytes(list(padded))

    def defines(self) -> dict[str, int]:
        return super().defines() | {"ENCODE_TEXT": 1}

    def _signs(self) -> Signs:
        return TextSigns(self.settings)

    def describe(self, passes: int, remarks: str) -> dict[str, str]:
        rows = super().describe(passes, remarks)
        del rows["scaling"]
        return rows | {"text": f"{self.settings.ngram}-grams of UTF-8, ignoring case and spacing"}

    def plain_schema(self) -> Schema:
        return Schema((Column("", "text"), Column("", "label")))
