"""The guest memory behind a batch of vectors, and the guard against overflow.

The routines saturate without a sign of it. So each storage has a bound on the size of its integers,
which operations work out from their operands' bounds. Only when that passes the limit does the
host look at the values, so the guard costs no cycles and little time.
"""

from collections.abc import Callable
from math import prod
from typing import Protocol
from weakref import WeakValueDictionary

import numpy as np

from rvhd.errors import RvhdError
from rvhd.hd.guest import Guest, Kind, addresses_in
from rvhd.learn.data.dataset import Array

#: One less than where an int16 saturates, so that saturation shows.
LIMIT = 32766


class Overflow(RvhdError):
    def __init__(self) -> None:
        super().__init__(
            f"an element would pass ±{LIMIT:,}, the limit of integer hypervectors; normalize the "
            "terms before you add or bind them, or use smaller weights"
        )


class Borrower(Protocol):
    def detach(self) -> None: ...


class Storage:
    def __init__(self, guest: Guest, kind: Kind, shape: tuple[int, ...], bound: int) -> None:
        count, stride = prod(shape), guest.stride(kind)
        try:
            self._block = guest.on_chip.take(count * stride)
        except RvhdError as error:
            raise RvhdError(
                f"no room for {count:,} vectors of {kind}, so work in smaller batches; {error}"
            ) from None
        self.kind = kind
        self.start = self._block.start
        self.addresses = addresses_in(self._block, shape, stride)
        #: The guest's own bytes, a row for each vector.
        self.rows = guest.view(self._block)[: count * stride].reshape(count, stride)
        self._memory = guest.machine.memory
        self._write(np.s_[:, guest.size(kind) :], 0)  # scalar routines run on into the padding
        #: No element is larger in size.
        self.bound = bound
        #: By id, the copies that have not been made yet. They must be before this changes.
        self.borrowers: WeakValueDictionary[int, Borrower] = WeakValueDictionary()

    def load(self, values: Array) -> None:
        """Put these rows of numbers in place, as a loader would."""
        if self.kind == "bits":
            data = np.packbits(values < 0, axis=1, bitorder="little")
        else:
            data = np.ascontiguousarray(values, np.int16).view(np.uint8)
        self._write(np.s_[:, : data.shape[1]], data)

    def tighten(self) -> int:
        """Make the bound exact."""
        if self.kind == "integers":
            self.bound = int(peak(self.rows.view(np.int16)))
        return self.bound

    def accumulate(self, terms: int, growth: int, add: Callable[[int, int], None]) -> None:
        """`add(start, stop)` adds those terms, each of size `growth` at most.

        Terms go in as many at a time as cannot saturate, or else singly, where saturation shows.
        """
        if self.bound + terms * growth > LIMIT:
            self.tighten()
        if self.bound + terms * growth <= LIMIT:
            self.bound += terms * growth
            add(0, terms)
            return
        before, done = self.rows.copy(), 0
        while done < terms:
            stop = min(done + max((LIMIT - self.bound) // growth, 1), terms)
            self.bound = LIMIT
            add(done, stop)
            done = stop
            if self.tighten() > LIMIT:
                self._write(np.s_[:, :], before)
                self.tighten()
                raise Overflow

    def _write(self, part: tuple[slice, slice], data: Array | int) -> None:
        self.rows[part] = data
        if self._memory.journal is not None:  # the RTL keeps a copy, and hears only of `write`
            self._memory.write(self.start, self.rows.tobytes())


def peak(values: Array, axis: int | None = None) -> Array:
    """The largest size, even of the lowest number of a type."""
    highest, lowest = values.max(axis, initial=0), values.min(axis, initial=0)
    return np.asarray(np.maximum(np.int64(highest), -np.int64(lowest)))
