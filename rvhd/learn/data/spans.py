"""Samples that are stretches of one sequence: windows of a log, or texts end to end."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rvhd.errors import RvhdError
from rvhd.learn.data.tables.schema import Window

Array = NDArray[Any]
#: Greek has a second small sigma for the ends of words.
_SIGMAS = "\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}"


@dataclass(frozen=True, eq=False)
class Spans:
    """It is indexed like an array of samples. Rows that windows share are held only once."""

    #: A row for each moment and a column for each channel. Texts have one channel, of bytes.
    values: Array
    starts: Array
    lengths: Array
    #: How a log was cut. Texts have none.
    window: Window | None = None
    #: Each window's subject, if the log names them.
    subjects: Array | None = None

    @classmethod
    def of_bytes(cls, texts: Sequence[bytes]) -> Self:
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        # One more byte, so that there are values even if every text is empty.
        values = np.frombuffer(b"".join([*texts, b" "]), np.uint8)
        return cls(values[:, None], np.cumsum(lengths) - lengths, lengths)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of channels."""
        return len(self), self.values.shape[1]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | Array) -> Self:
        subjects = None if self.subjects is None else self.subjects[chosen]
        return replace(
            self, starts=self.starts[chosen], lengths=self.lengths[chosen], subjects=subjects
        )

    def __iter__(self) -> Iterator[Array]:
        for start, length in zip(self.starts.tolist(), self.lengths.tolist(), strict=True):
            yield self.values[start : start + length]

    def covered(self) -> Array:
        """For each row of the values, whether a sample holds it."""
        size = len(self.values) + 1
        opened = np.bincount(self.starts, minlength=size)
        opened -= np.bincount(self.starts + self.lengths, minlength=size)
        return np.cumsum(opened[:-1], out=opened[:-1]) > 0

    def compacted(self) -> Self:
        """Without the rows that no window holds."""
        if not self.window or (covered := self.covered()).all():
            return self
        return replace(self, values=self.values[covered], starts=covered.cumsum()[self.starts] - 1)

    def overlaps(self, other: Spans) -> Array:
        """For each window, whether it shares a row with one of those others of the same log."""
        before = np.r_[0, other.covered().cumsum()]
        shared: Array = before[self.starts + self.lengths] > before[self.starts]
        return shared

    def runs(self, length: int) -> Self:
        """Every run of so many rows that lies within a window, once."""
        firsts = np.flatnonzero(replace(self, lengths=self.lengths - length + 1).covered())
        return replace(self, starts=firsts, lengths=np.full(len(firsts), length), subjects=None)


def values_of(x: Array | Spans) -> Array:
    """The table that holds the samples' numbers."""
    return x.values if isinstance(x, Spans) else x


def plain_text(text: str) -> bytes:
    """As UTF-8, without the differences of case, spacing and the way that accents are written."""
    lower = unicodedata.normalize("NFC", text).lower().replace(*_SIGMAS)
    return " ".join(lower.split()).encode(errors="replace")


def as_texts(texts: Any) -> Spans:
    """Samples for a `Dataset` or a model, from a list of strings. None and NaN are empty texts."""
    if isinstance(texts, Spans) and not texts.window:
        return texts
    if isinstance(texts, str) or not np.iterable(texts):
        raise RvhdError("give the texts as a list of strings")
    plain = []
    for index, text in enumerate(texts):
        is_missing = text is None or (isinstance(text, float) and np.isnan(text))
        if not is_missing and not isinstance(text, str):
            raise RvhdError(f"text {index} is of type {type(text).__name__}, and not a string")
        plain.append(b"" if is_missing else plain_text(text))
    if not plain:
        raise RvhdError("there are no texts")
    return Spans.of_bytes(plain)
