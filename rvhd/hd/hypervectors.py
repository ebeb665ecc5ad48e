"""A batch of hypervectors: an array of their addresses, with indexing and arithmetic.

Indexing only picks addresses. As in NumPy, slices are views and other selections are copies, but a
copy borrows the original's memory until one of the two is changed. A view's addresses are a NumPy
view of its base's, so it follows when the base moves to memory of its own.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rvhd.errors import RvhdError
from rvhd.hd.guest import Guest, Kind
from rvhd.hd.storage import LIMIT, Overflow, Storage, peak
from rvhd.learn.data.dataset import Array

Shape = tuple[int, ...]


class Hypervectors:
    """Any number of axes, and last that of the elements: bits, as +1 and -1, or integers."""

    #: This makes NumPy leave `weights * vectors` to this class.
    __array_ufunc__ = None

    def __init__(
        self,
        guest: Guest,
        storages: Sequence[Storage],
        addresses: Array,
        is_borrowed: bool = False,
        base: Hypervectors | None = None,
    ) -> None:
        """Made by a `Space` and by operations. A borrower may have several storages, by address."""
        self.guest, self._storages, self.addresses = guest, storages, addresses
        self.kind: Kind = storages[0].kind
        self._is_borrowed = is_borrowed
        #: If this is a view of a borrower, that borrower.
        self._base = base
        for storage in storages if is_borrowed else ():
            storage.borrowers[id(self)] = self

    @classmethod
    def allocate(cls, guest: Guest, kind: Kind, batch: Shape, bound: int = 1) -> Hypervectors:
        """With elements that are yet to be written."""
        storage = Storage(guest, kind, batch, bound)
        return cls(guest, [storage], storage.addresses)

    @classmethod
    def zeros(cls, guest: Guest, batch: Shape) -> Hypervectors:
        result = cls.allocate(guest, "integers", batch, bound=0)
        guest.for_each("vector_clear", result.addresses)
        return result

    @property
    def storages(self) -> Sequence[Storage]:
        """In the order of their addresses."""
        if self._base is not None and not self._base._is_borrowed:
            return self._base.storages
        return self._storages

    @property
    def batch(self) -> Shape:
        """The shape without the axis of elements."""
        return self.addresses.shape

    @property
    def shape(self) -> Shape:
        return (*self.batch, self.guest.dim)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<Hypervectors of {self.kind}, shape {self.shape}>"

    def numpy(self) -> Array:
        """A copy: int8 that are +1 or -1 for bits, and int16 for integers."""
        memory, size = self.guest.machine.memory.raw, self.guest.size(self.kind)
        data = bytearray().join(memory[a : a + size] for a in self.addresses.ravel().tolist())
        if self.kind == "integers":
            return np.frombuffer(data, np.int16).reshape(self.shape)
        rows = np.frombuffer(data, np.uint8).reshape(*self.batch, size)
        bits = np.unpackbits(rows, axis=-1, count=self.guest.dim, bitorder="little")
        return 1 - 2 * bits.view(np.int8)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __eq__(self, other: object) -> Any:
        """Element by element, in NumPy."""
        return self.numpy() == np.asarray(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def clone(self) -> Hypervectors:
        result = self.allocate(self.guest, self.kind, self.batch, self.bound())
        self._copy_to(result.addresses)
        return result

    def __copy__(self) -> Hypervectors:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Hypervectors:
        return self.clone()

    def __reduce__(self) -> Any:
        raise RvhdError("hypervectors live in a simulated machine; save their .numpy() instead")

    def to_integers(self) -> Hypervectors:
        """A copy that can be updated."""
        return self.clone() if self.kind == "integers" else self * 1

    def reshape(self, *sizes: int | Shape) -> Hypervectors:
        """A view where NumPy would give one. The last size is the dimension."""
        shape = tuple(np.ravel(np.array(sizes)).tolist())
        if shape[-1:] != (self.guest.dim,):
            raise RvhdError(f"the shape {shape} must end with the dimension, {self.guest.dim}")
        try:
            return self._with(self.addresses.reshape(shape[:-1]))
        except ValueError:
            raise RvhdError(f"cannot reshape {self.shape} into {shape}") from None

    def unsqueeze(self, dim: int) -> Hypervectors:
        axis = batch_axis(dim, self.ndim + 1)
        return self._with(np.expand_dims(self.addresses, axis))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Hypervectors]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Hypervectors:
        return self._with(self.addresses[self._batch_index(index)])

    def __setitem__(self, index: Any, value: Hypervectors) -> None:
        guest_of(self, value)
        if self.kind == "bits" and value.kind != "bits":
            raise RvhdError("cannot store integers among bits; normalize them first")
        storage, addresses = self._destinations(index)
        _require_fit(value.batch, addresses.shape)
        if np.array_equal(value.addresses, addresses):  # as after `vectors[3] += x`
            return
        if value.kind != self.kind or storage in value.storages:
            value = value.to_integers() if self.kind == "integers" else value.clone()
        storage.bound = max(storage.bound, value.bound())
        value._copy_to(addresses)

    def __mul__(self, other: Hypervectors | ArrayLike) -> Hypervectors:
        """Bind, or scale by whole numbers: one, or an array whose last axis has size 1."""
        if isinstance(other, Hypervectors):
            return self._bound_to(other)
        weights = _for_each_vector("weight", other)
        result = self.zeros(self.guest, broadcast(self.batch, weights.shape))
        result.update(self, weights)
        return result

    __rmul__ = __mul__

    def __imul__(self, other: Hypervectors | ArrayLike) -> Hypervectors:
        self[...] = self * other
        return self

    def __neg__(self) -> Hypervectors:
        minus_ones = self.allocate(self.guest, "bits", ())
        minus_ones.storages[0].load(np.full((1, self.guest.dim), -1))
        return self * minus_ones

    def __add__(self, other: Hypervectors) -> Hypervectors:
        return self._widened_for(other).update(other)

    def __radd__(self, other: Any) -> Hypervectors:
        """For Python's `sum`, which starts from 0."""
        return self.to_integers() if isinstance(other, int) and not other else self + other

    def __sub__(self, other: Hypervectors) -> Hypervectors:
        return self._widened_for(other).update(other, -1)

    def __iadd__(self, other: Hypervectors) -> Hypervectors:
        return self.update(other)

    def __isub__(self, other: Hypervectors) -> Hypervectors:
        return self.update(other, -1)

    def update(self, terms: Hypervectors, weight: ArrayLike = 1, index: Any = ...) -> Hypervectors:
        """`self[index] += weight * terms`, where a vector that is named twice gets both terms."""
        guest = guest_of(self, terms)
        if self.kind == "bits":
            raise RvhdError("bits cannot hold a sum; start from to_integers() or Space.empty()")
        storage, addresses = self._destinations(index)
        weights = _for_each_vector("weight", weight, addresses.shape)
        _require_fit(broadcast(terms.batch, weights.shape), addresses.shape)
        if storage in terms.storages:
            terms = terms.clone()
        growth = terms._largest_product(weights)
        routine = "vector_update_bits" if terms.kind == "bits" else "vector_update_halves"
        operands = np.broadcast_arrays(addresses, terms.addresses, weights)
        # Each row of these changes no vector twice.
        rounds = addresses.size if index is not ... else min(addresses.size, 1)
        rows = [operand.reshape(rounds, addresses.size // max(rounds, 1)) for operand in operands]
        storage.accumulate(
            rounds, growth, lambda i, j: guest.for_each(routine, *(row[i:j] for row in rows))
        )
        return self

    def below(self, level: ArrayLike) -> Hypervectors:
        """Bits that are -1 where an element is below the level."""
        levels = _for_each_vector("threshold", level, self.batch)
        if self.kind == "bits" and not levels.shape and levels in (0, 1):
            return self.clone()
        source = self if self.kind == "integers" else self.to_integers()
        result = self.allocate(self.guest, "bits", broadcast(self.batch, levels.shape))
        routine = "vector_below" if levels.any() else "vector_signs_of_halves"
        self.guest.for_each(routine, result.addresses, source.addresses, levels)
        return result

    def bound(self, times: int = 1) -> int:
        """No element is larger in size. It is made exact if so many `times` it would overflow."""
        loose = max(storage.bound for storage in self.storages)
        return loose if loose * times <= LIMIT else max(s.tighten() for s in self.storages)

    def detach(self) -> None:
        """Make the copy that was put off."""
        if self._base is not None:
            self._base.detach()
        elif self._is_borrowed:
            own = self.clone()
            for storage in self._storages:
                del storage.borrowers[id(self)]
            self.addresses[...] = own.addresses
            self._storages, self._is_borrowed = own.storages, False

    def _with(self, addresses: Array) -> Hypervectors:
        """A view if these addresses are a view of its own, and otherwise a borrower."""
        storages = self.storages
        if addresses.size < len(storages):  # or a loop over a long stack would take quadratic time
            places = {bisect_right(storages, a, key=lambda s: s.start) for a in addresses.flat}
            storages = [storages[place - 1] for place in sorted(places)] or storages[:1]
        if not np.may_share_memory(addresses, self.addresses):
            return Hypervectors(self.guest, storages, addresses.copy(), is_borrowed=True)
        base = self if self._is_borrowed else self._base
        return Hypervectors(self.guest, storages, addresses, base=base)

    def _batch_index(self, index: Any) -> tuple[Any, ...]:
        """Without the `:` that may stand for the elements, and with `...`, to give no scalar."""
        items = index if isinstance(index, tuple) else (index,)
        has_ellipsis = any(item is ... for item in items)
        if has_ellipsis:
            reaches_elements = items[-1] is not ...
        else:
            reaches_elements = sum(map(_axes_taken, items)) > len(self.batch)
        if reaches_elements:
            if not isinstance(items[-1], slice) or items[-1] != slice(None):
                raise RvhdError(
                    f"an index picks whole vectors, and the last axis of {self.shape} is their "
                    "elements; use .numpy() to look at those"
                )
            items = items[:-1]
        return items if has_ellipsis else (*items, ...)

    def _destinations(self, index: Any) -> tuple[Storage, Array]:
        """The storage and the addresses of some vectors that are about to change."""
        self.detach()
        for borrower in list(self.storages[0].borrowers.values()):
            borrower.detach()
        return self.storages[0], self.addresses[self._batch_index(index)]

    def _copy_to(self, addresses: Array) -> None:
        size = self.guest.size(self.kind)
        self.guest.for_each("vector_copy", addresses, self.addresses, length=size)

    def _widened_for(self, other: Hypervectors) -> Hypervectors:
        guest_of(self, other)
        addresses = np.broadcast_to(self.addresses, broadcast(self.batch, other.batch))
        return self._with(addresses).to_integers()

    def _bound_to(self, other: Hypervectors) -> Hypervectors:
        guest = guest_of(self, other)
        first, second = (other, self) if self.kind == "bits" else (self, other)
        routine = "vector_xor" if first.kind == "bits" else "vector_bind_halves"
        if second.kind == "integers":
            routine = "vector_multiply"
        batch, bound = broadcast(self.batch, other.batch), first.bound() * second.bound()
        result = self.allocate(guest, first.kind, batch, bound)
        guest.for_each(routine, result.addresses, first.addresses, second.addresses)
        if result.bound() > LIMIT:
            raise Overflow
        return result

    def _largest_product(self, weights: Array) -> int:
        """A bound on the elements times the weights, which must themselves be in range."""
        heaviest = int(peak(weights))
        largest = heaviest * self.bound(heaviest)
        if largest > LIMIT:
            largest = int(peak(weights * peak(self.numpy(), axis=-1)))
        if largest > LIMIT:
            raise Overflow
        return largest


def guest_of(*operands: Hypervectors) -> Guest:
    """The guest that the operands share. Anything but hypervectors of one space is refused."""
    for operand in operands:
        if not isinstance(operand, Hypervectors):
            raise RvhdError(
                f"expected hypervectors, not {type(operand).__name__}; Space.from_numpy converts "
                "an array, and hd.stack a list of hypervectors"
            )
        if operand.guest is not operands[0].guest:
            raise RvhdError(
                f"hypervectors of shapes {operands[0].shape} and {operand.shape} belong to "
                "different spaces, each with its own machine; move one with space.from_numpy(x)"
            )
    return operands[0].guest


def broadcast(*batches: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*batches)
    except ValueError:
        shapes = " and ".join(map(str, batches))
        raise RvhdError(f"batches of shapes {shapes} do not broadcast together") from None


def batch_axis(dim: int, ndim: int) -> int:
    """`dim` counts all `ndim` axes, as in PyTorch, but may not name that of the elements."""
    if dim not in range(-ndim, ndim - 1) or dim == -1:
        raise RvhdError(
            f"dim={dim} names no axis of a batch with ndim={ndim}, whose last is that of elements"
        )
    return int(dim) % ndim


def whole_numbers(name: str, values: ArrayLike, dtype: DTypeLike = np.int64) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or (
        array.dtype.kind == "f" and (array != np.rint(array)).any()
    ):
        raise RvhdError(f"{name} must be a whole number; scale and round fractions first")
    if array.size and not -LIMIT <= float(array.min()) <= float(array.max()) <= LIMIT:
        raise RvhdError(f"{name} must be from {-LIMIT:,} to {LIMIT:,}")
    return array.astype(dtype)


def _for_each_vector(name: str, values: ArrayLike, batch: Shape = ()) -> Array:
    """Numbers that broadcast over whole vectors, or a list with one for each along `batch`."""
    numbers = whole_numbers(f"a {name}", values)
    if numbers.shape == batch[-1:]:
        return numbers
    if numbers.shape[-1:] not in ((), (1,)):
        raise RvhdError(
            f"a {name} applies to a whole vector, so {name}s of shape {numbers.shape} need a last "
            f"axis of size 1, as {name}s[:, None] has; from_numpy turns an array into hypervectors"
        )
    return numbers.reshape(numbers.shape[:-1])


def _require_fit(source: Shape, destination: Shape) -> None:
    if broadcast(source, destination) != destination:
        raise RvhdError(f"a batch of shape {source} does not fit into one of shape {destination}")


def _axes_taken(item: Any) -> int:
    if item is None:
        return 0
    if isinstance(item, slice):
        return 1
    array = np.asarray(item)
    return array.ndim if array.dtype == bool else 1
