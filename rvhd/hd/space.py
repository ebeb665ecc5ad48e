"""A space: a dimension, a stream of random bits, and the machine where its vectors live."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from rvhd.costs.sampling import EnergyLevel
from rvhd.errors import RvhdError
from rvhd.hd.guest import Guest, Kind
from rvhd.hd.hypervectors import Hypervectors, whole_numbers
from rvhd.hd.storage import peak
from rvhd.learn.onlinehd.settings import Settings
from rvhd.learn.settings import Hardware, one_of, whole_number
from rvhd.simulator import Machine, Report
from rvhd.system import Lanes, System

#: A vector of integers is rotated as so many bits, and they must stay far below 2^31.
MAX_DIM = 1 << 20
MAX_LEVELS = 1 << 16
_MAX_VECTORS = 1 << 24


class Span:
    """The part of a run inside a `with` block."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._start = machine.report()
        self._end: Report | None = None

    def close(self) -> None:
        self._end = self._machine.report()

    @property
    def report(self) -> Report:
        """Inside the block, the costs so far."""
        return (self._end or self._machine.report()) - self._start

    def __repr__(self) -> str:
        return repr(self.report)


class Space:
    def __init__(
        self,
        dim: int = 10_000,
        *,
        seed: int = 0,
        system: System | str | Path | None = None,
        core: str | Path | None = None,
        lanes: Lanes | None = None,
        energy: EnergyLevel | None = None,
    ) -> None:
        """`core` and `lanes` set fields of the system, which changes costs and never results."""
        self.dim = whole_number("dim", dim, 1, MAX_DIM)
        hardware = Hardware(core=core, lanes=lanes, system=system, energy=energy)
        self._guest = Guest(self.dim, Settings(seed=seed).encoder_seed, hardware)

    def random(self, count: int | None = None) -> Hypervectors:
        """So many vectors of random bits, or a single one."""
        result = Hypervectors.allocate(self._guest, "bits", _batch_of(count))
        self._guest.for_each("next_vector", result.addresses)
        return result

    def level(self, count: int) -> Hypervectors:
        """Bits whose similarity falls evenly with their distance, to none between the two ends."""
        count = whole_number("the number of levels", count, 1, MAX_LEVELS)
        result = Hypervectors.allocate(self._guest, "bits", (count,))
        self._guest.for_each("next_levels", result.addresses[:1], others=count)
        return result

    def empty(self, count: int | None = None) -> Hypervectors:
        """Integers that are all zero, to add to."""
        return Hypervectors.zeros(self._guest, _batch_of(count))

    def from_numpy(self, values: ArrayLike, kind: Kind | None = None) -> Hypervectors:
        """Booleans become bits, with True as -1, and numbers integers, unless `kind` says bits."""
        if isinstance(values, Hypervectors):
            kind = kind or values.kind
        try:
            array = np.asarray(values)
        except ValueError:
            raise RvhdError("the vectors differ in length") from None
        if array.shape[-1:] != (self.dim,):
            raise RvhdError(f"the shape {array.shape} must end with the dimension, {self.dim}")
        if array.dtype == bool:
            array, kind = 1 - 2 * array.astype(np.int8), kind or "bits"
        kind = one_of("kind", kind or "integers", get_args(Kind))
        array = whole_numbers("an element", array, np.int16).reshape(-1, self.dim)
        if kind == "bits" and (np.abs(array) != 1).any():
            raise RvhdError("bits must be +1 or -1; give zeros and ones as booleans")
        result = Hypervectors.allocate(self._guest, kind, np.shape(values)[:-1], int(peak(array)))
        result.storages[0].load(array)
        return result

    @contextmanager
    def measure(self) -> Iterator[Span]:
        """The costs of the operations inside a `with` block. Blocks may nest."""
        span = Span(self._guest.machine)
        try:
            yield span
        finally:
            span.close()

    def report(self) -> Report:
        """The costs of every operation so far."""
        return self._guest.machine.report()


def _batch_of(count: int | None) -> tuple[int, ...]:
    if count is None:
        return ()
    return (whole_number("the number of vectors", count, 0, _MAX_VECTORS),)
