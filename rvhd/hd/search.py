"""Similarities and nearest matches, by kernels/hd/search.inc."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from rvhd.errors import RvhdError
from rvhd.hd.functional import cat
from rvhd.hd.guest import WORD_BYTES, Kind, addresses_in
from rvhd.hd.hypervectors import Hypervectors, broadcast, guest_of
from rvhd.learn.data.dataset import Array
from rvhd.learn.pool import Block

_Similarity = Literal["dot", "cosine", "hamming"]
#: A vector's address, and its inverse norm.
_ROW_WORDS = 3
#: The kernel's cosines are in Q26.
_COSINE_ONE = 1 << 26
_INVERSE_NORMS = {"bits": "inverse_norm_of_bits", "integers": "inverse_norm_of_halves"}


def dot_similarity(input: Hypervectors, others: Hypervectors) -> Array:
    """Exact. As in torchhd, shapes (*, d) and (n, d) give (*, n), and further axes broadcast."""
    return _Rows(others, "dot").scores(input)[()]


def cosine_similarity(input: Hypervectors, others: Hypervectors) -> Array:
    """Found in fixed point, to within 1e-6. That of a vector of zeros is 0."""
    cosines = _Rows(others, "cosine").scores(input) / _COSINE_ONE
    return np.asarray(cosines.clip(-1, 1), np.float32)[()]


def hamming_similarity(input: Hypervectors, others: Hypervectors) -> Array:
    """How many elements are equal."""
    return _Rows(others, "hamming").scores(input)[()]


def nearest(input: Hypervectors, others: Hypervectors) -> Array:
    """For each vector of `input`, the index in `others` of the first with the highest cosine."""
    return _rows_for_nearest(others).best(input)[()]


class ItemMemory:
    """Copies of vectors, each with a label. Without one, a vector's label is its position."""

    def __init__(self, vectors: Hypervectors | None = None, labels: Any = None) -> None:
        self.labels: list[Any] = []
        self._parts: list[Hypervectors] = []
        #: Kept between look-ups, with the norms.
        self._rows: _Rows | None = None
        if vectors is not None:
            self.add(vectors, labels)

    def __len__(self) -> int:
        return len(self.labels)

    def add(self, vectors: Hypervectors, labels: Any = None) -> None:
        """One vector and its label, or a batch of them and as many labels."""
        guest_of(*self._parts[:1], vectors)
        if vectors.ndim > 2:
            raise RvhdError(f"an item memory takes a vector or a list, not shape {vectors.shape}")
        if self._parts and vectors.kind != self._parts[0].kind:
            raise RvhdError(f"this item memory holds {self._parts[0].kind}, not {vectors.kind}")
        if vectors.ndim == 1:
            vectors = vectors[None]
            labels = None if labels is None else [labels]
        if labels is None:
            labels = range(len(self), len(self) + len(vectors))
        if not hasattr(labels, "__len__") or len(labels) != len(vectors):
            raise RvhdError(f"{len(vectors):,} vectors need a list of as many labels")
        self._parts.append(vectors.clone())
        self.labels.extend(labels)

    def nearest(self, queries: Hypervectors) -> Any:
        """The label of the nearest item by cosine, or for a batch, a list of them."""
        return _picked(self.labels, self._searched().best(queries).tolist())

    def cleanup(self, queries: Hypervectors) -> Hypervectors:
        """The nearest items themselves."""
        rows = self._searched()
        return rows.vectors[rows.best(queries)]

    def _searched(self) -> _Rows:
        if not self._parts:
            raise RvhdError("the item memory is empty")
        if self._rows is None or len(self._rows.vectors) < len(self):
            self._rows = _rows_for_nearest(cat(self._parts), self._rows)
        return self._rows


class _Rows:
    """The vectors that queries are compared with, as the kernel's table."""

    def __init__(
        self, vectors: Hypervectors, similarity: _Similarity, earlier: _Rows | None = None
    ) -> None:
        """`earlier` has the norms of the first vectors."""
        guest = guest_of(vectors)
        self.vectors, self._similarity = vectors, similarity
        addresses = np.atleast_1d(vectors.addresses)
        table = np.zeros((*addresses.shape, _ROW_WORDS), np.uint32)
        known = len(earlier.vectors) if earlier else 0
        if earlier:
            words = guest.view(earlier._block).view(np.uint32)[: known * _ROW_WORDS]
            table[:known] = words.reshape(known, _ROW_WORDS)
        table[..., 0] = addresses
        self._block: Block = guest.place(table, guest.on_chip)
        self._entries = addresses_in(self._block, addresses.shape, WORD_BYTES * _ROW_WORDS)
        if similarity == "cosine":
            norms = self._entries[known:] + WORD_BYTES
            guest.for_each(_INVERSE_NORMS[vectors.kind], norms, addresses[known:])

    def scores(self, queries: Hypervectors) -> Array:
        scores = self._search(queries, keeps_best=False)
        return scores if self.vectors.batch else scores[..., 0]

    def best(self, queries: Hypervectors) -> Array:
        if not self._entries.shape[-1]:
            raise RvhdError("there are no vectors to find the nearest among")
        return self._search(queries, keeps_best=True)

    def _search(self, queries: Hypervectors, keeps_best: bool) -> Array:
        guest, count = guest_of(queries, self.vectors), self._entries.shape[-1]
        routines = self._routines(queries.kind)
        # As in a matrix product, each list of rows meets a whole axis of queries.
        batch = broadcast(queries.batch[:-1], self._entries.shape[:-1]) + queries.batch[-1:]
        shape, dtype = (batch, np.int32) if keeps_best else ((*batch, count), np.int64)
        results = np.zeros(shape, dtype)
        if not results.size:
            return results
        block = guest.off_chip.take(results.nbytes)
        words = [*map(guest.machine.address_of, routines), keeps_best]
        guest.machine.write("comparison", np.array(words, np.uint32))
        lists = (
            self._entries[..., :1] if queries.batch and len(batch) > 1 else self._entries[..., 0]
        )
        outputs = addresses_in(block, batch, results.itemsize * (1 if keeps_best else count))
        guest.for_each("search", outputs, lists, queries.addresses, count=count)
        return guest.view(block)[: results.nbytes].view(dtype).astype(np.int64).reshape(shape)

    def _routines(self, query: Kind) -> tuple[str, str, str | int]:
        """The kernel's STAGE, MEASURE and QUERY_NORM."""
        rows = self.vectors.kind
        is_hamming = self._similarity == "hamming"
        norm = _INVERSE_NORMS[query] if self._similarity == "cosine" else 0
        if rows == query == "bits":
            stage, measure = "stage_bits", "agree_bits" if is_hamming else "dot_bits"
        elif is_hamming:
            if rows != query:
                raise RvhdError("hamming_similarity cannot compare bits with integers; normalize")
            stage, measure = "stage_nothing", "vector_agree_halves"
        elif rows == query:
            stage, measure = "stage_halves", "vector_dot_halves"
        elif rows == "bits":
            stage, measure = "stage_nothing", "dot_bits_halves"
        elif self.vectors.guest.is_scalar:
            stage, measure = "stage_nothing", "vector_dot_signs"
        else:
            stage, measure = "vector_spread_signs", "vector_dot_halves"
        return "stage_nothing" if self.vectors.guest.is_scalar else stage, measure, norm


def _rows_for_nearest(vectors: Hypervectors, earlier: _Rows | None = None) -> _Rows:
    """Vectors of bits all have one norm, so their dot products are in the order of the cosines."""
    guest_of(vectors)
    return _Rows(vectors, "dot" if vectors.kind == "bits" else "cosine", earlier)


def _picked(labels: Sequence[Any], indexes: int | list[Any]) -> Any:
    if isinstance(indexes, int):
        return labels[indexes]
    return [_picked(labels, index) for index in indexes]
