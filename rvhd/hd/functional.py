"""The operations, under torchhd's names. Batches broadcast, and sequences lie along axis -2."""

from collections.abc import Iterable, Sequence
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rvhd.errors import RvhdError
from rvhd.hd.guest import ELEMENT_BITS, WORD_BYTES, Guest, addresses_in
from rvhd.hd.hypervectors import Hypervectors, batch_axis, broadcast, guest_of
from rvhd.learn.data.dataset import Array
from rvhd.learn.settings import whole_number


def bind(input: Hypervectors, other: Hypervectors) -> Hypervectors:
    """The products of the elements: bits if both are bits."""
    guest_of(input, other)
    return input * other


def bundle(input: Hypervectors, other: Hypervectors) -> Hypervectors:
    """The sums of the elements, as integers."""
    guest_of(input, other)
    return input + other


def update(
    target: Hypervectors, terms: Hypervectors, weight: ArrayLike = 1, index: Any = ...
) -> Hypervectors:
    """`target[index] += weight * terms` in place. A vector that is named twice gets both terms."""
    guest_of(target, terms)
    return target.update(terms, weight, index)


def permute(input: Hypervectors, shifts: int = 1) -> Hypervectors:
    """Element i moves to i + shifts, and the last ones come round."""
    guest = guest_of(input)
    if not isinstance(shifts, Integral):
        raise RvhdError(f"shifts must be a whole number, not {shifts}")
    shifts = int(shifts) % guest.dim
    if not shifts:
        return input.clone()
    width = ELEMENT_BITS[input.kind]
    result = Hypervectors.allocate(guest, input.kind, input.batch, input.bound())
    routine = "permute_bits" if input.kind == "bits" else "vector_rotate_far"
    length = width * guest.dim
    guest.for_each(routine, result.addresses, input.addresses, width * shifts, length=length)
    return result


def threshold(input: Hypervectors, level: ArrayLike = 0) -> Hypervectors:
    """Bits that are -1 below the level, and +1 from it up."""
    guest_of(input)
    return input.below(level)


def normalize(input: Hypervectors, ties: Hypervectors | None = None) -> Hypervectors:
    """The signs, as bits. A zero gives +1, or the element of the bits `ties`."""
    if ties is None:
        return threshold(input)
    guest_of(input, ties)
    if ties.kind != "bits":
        raise RvhdError("ties must be bits, such as a random vector")
    return threshold(input * ties) * ties


def multiset(input: Hypervectors, dim: int = -2) -> Hypervectors:
    """The sum along an axis, as integers."""
    guest = guest_of(input)
    terms = np.moveaxis(input.addresses, batch_axis(dim, input.ndim), -1)
    count = terms.shape[-1]
    if input.kind == "bits":
        return _bundle_lists(guest, "bundle_list", terms, count)
    result = Hypervectors.zeros(guest, terms.shape[:-1])

    def add(start: int, stop: int) -> None:
        sums = np.broadcast_to(result.addresses[..., None], terms.shape)[..., start:stop]
        guest.for_each("vector_update_halves", sums, terms[..., start:stop], 1)

    result.storages[0].accumulate(count, input.bound(count), add)
    return result


def hash_table(keys: Hypervectors, values: Hypervectors) -> Hypervectors:
    """A record: the sum of each key bound to its value."""
    guest = guest_of(keys, values)
    batch = broadcast(keys.batch, values.batch)
    if not batch:
        raise RvhdError("hash_table needs a batch of keys or values; bind joins a single pair")
    if "integers" in (keys.kind, values.kind):
        return multiset(keys * values)
    key_lists = np.broadcast_to(keys.addresses, (*keys.batch[:-1], batch[-1]))
    value_lists = np.broadcast_to(values.addresses, batch)
    return _bundle_lists(guest, "bundle_record", value_lists, batch[-1], keys=key_lists)


def ngrams(input: Hypervectors, n: int = 3) -> Hypervectors:
    """The sum of `bind_sequence` over every n vectors in a row."""
    length = _sequence_length(input)
    n = whole_number(f"for a sequence of {length:,} vectors, n", n, 1, length)
    count = length - n + 1
    if input.kind == "bits":
        return _bundle_lists(input.guest, "bundle_ngrams", input.addresses, count, n=n)
    return multiset(_bound_in_order(input[..., i : i + count, :] for i in range(n)))


def bind_sequence(input: Hypervectors) -> Hypervectors:
    """The product of the vectors, each permuted once for every one that follows it."""
    steps = _steps(input)
    return _bound_in_order(steps) if len(steps) > 1 else steps[0].clone()


def multibind(input: Hypervectors) -> Hypervectors:
    """The product of the vectors."""
    steps = _steps(input)
    return reduce(bind, steps) if len(steps) > 1 else steps[0].clone()


def cat(batches: Iterable[Hypervectors], dim: int = 0) -> Hypervectors:
    """Joined along an axis that they have."""
    parts = list(batches)
    if not parts:
        raise RvhdError("there are no hypervectors to join")
    guest = guest_of(*parts)
    if len({part.kind for part in parts}) > 1:
        raise RvhdError("cannot join bits with integers; use to_integers() or normalize first")
    axis = batch_axis(dim, parts[0].ndim)
    try:
        addresses = np.concatenate([part.addresses for part in parts], axis)
    except ValueError:
        shapes = " and ".join(map(str, dict.fromkeys(part.shape for part in parts)))
        raise RvhdError(f"cannot join the shapes {shapes} along dim={dim}") from None
    storages = {storage for part in parts for storage in part.storages}
    return Hypervectors(guest, sorted(storages, key=lambda s: s.start), addresses, is_borrowed=True)


def stack(batches: Iterable[Hypervectors], dim: int = 0) -> Hypervectors:
    """Joined along a new axis."""
    parts = list(batches)
    for part in parts:
        guest_of(part)  # refuses anything but hypervectors
    return cat([part.unsqueeze(dim) for part in parts], dim)


def _sequence_length(input: Hypervectors) -> int:
    guest_of(input)
    if not input.batch or not input.batch[-1]:
        raise RvhdError(f"the shape {input.shape} has no sequence of vectors along axis -2")
    return input.batch[-1]


def _steps(input: Hypervectors) -> Sequence[Hypervectors]:
    return [input[..., step, :] for step in range(_sequence_length(input))]


def _bound_in_order(steps: Iterable[Hypervectors]) -> Hypervectors:
    return reduce(lambda earlier, step: permute(earlier) * step, steps)


def _bundle_lists(
    guest: Guest, routine: str, lists: Array, count: int, keys: Array | None = None, n: int = 0
) -> Hypervectors:
    """A routine of kernels/lib/encoders.inc on each list of addresses along the last axis."""
    result = Hypervectors.zeros(guest, lists.shape[:-1])
    if not count:
        return result
    blocks = []

    def place(addresses: Array) -> Array:
        blocks.append(guest.place(addresses))
        return addresses_in(blocks[-1], addresses.shape[:-1], WORD_BYTES * addresses.shape[-1])

    starts = place(lists)
    key_starts = None if keys is None else place(keys)

    def add(start: int, stop: int) -> None:
        skipped = WORD_BYTES * start
        others = n if key_starts is None else key_starts + skipped
        guest.for_each(routine, result.addresses, starts + skipped, others, count=stop - start)

    result.storages[0].accumulate(count, 1, add)
    return result
