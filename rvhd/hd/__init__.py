"""Hypervectors in the memory of a simulated system. Every operation runs there as instructions."""

from rvhd.hd.functional import (
    bind,
    bind_sequence,
    bundle,
    cat,
    hash_table,
    multibind,
    multiset,
    ngrams,
    normalize,
    permute,
    stack,
    threshold,
    update,
)
from rvhd.hd.hypervectors import Hypervectors
from rvhd.hd.search import (
    ItemMemory,
    cosine_similarity,
    dot_similarity,
    hamming_similarity,
    nearest,
)
from rvhd.hd.space import Space, Span
from rvhd.hd.storage import Overflow

__all__ = [
    "Hypervectors",
    "ItemMemory",
    "Overflow",
    "Space",
    "Span",
    "bind",
    "bind_sequence",
    "bundle",
    "cat",
    "cosine_similarity",
    "dot_similarity",
    "hamming_similarity",
    "hash_table",
    "multibind",
    "multiset",
    "nearest",
    "ngrams",
    "normalize",
    "permute",
    "stack",
    "threshold",
    "update",
]
