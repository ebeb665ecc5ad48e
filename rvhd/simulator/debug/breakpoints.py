"""Breakpoints and watchpoints. Both stop a run before the instruction, and change no count.

What a host call writes is known only once it has, so that stops the run after the call.
"""

from collections.abc import Callable, Iterable, Iterator, MutableSet
from contextlib import contextmanager
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError
from rvhd.simulator import layout
from rvhd.simulator.engine import Engine
from rvhd.simulator.memory import Memory

Kind = Literal["write", "read", "access"]
MAX_WATCHED_BYTES = 1 << 24
_MARKS = {
    "write": [layout.WATCH_STORE],
    "read": [layout.WATCH_LOAD],
    "access": [layout.WATCH_STORE, layout.WATCH_LOAD],
}


class Breakpoints(MutableSet[int | str]):
    """A set of addresses, which also takes symbols and `file:line`. Other code keeps its speed."""

    def __init__(self, engine: Engine, resolve: Callable[[int | str], int]) -> None:
        self._engine = engine
        self._resolve = resolve
        self._addresses: set[int] = set()
        self._permanent = frozenset(engine.stops)

    def add(self, where: int | str) -> None:
        address = self._resolve(where)
        if address % self._engine.isa.alignment or not 0 <= address < 1 << 32:
            raise RvhdError(f"no instruction can start at {address:#x}")
        if address not in self._engine.stops:
            self._engine.add_stop(address)
        self._addresses.add(address)

    def discard(self, where: int | str) -> None:
        address = self._resolve(where)
        self._addresses.discard(address)
        if address not in self._permanent:
            self._engine.stops.discard(address)

    @contextmanager
    def temporarily(self, addresses: Iterable[int]) -> Iterator[set[int]]:
        """Gives those of them that were not breakpoints already."""
        added = set(addresses) - self._addresses
        for address in added:
            self.add(address)
        try:
            yield added
        finally:
            for address in added:
                self.discard(address)

    def retire(self, address: int) -> None:
        """No breakpoint will come back to this address, so it is worth translating again."""
        if address not in self._engine.stops:
            self._engine.untranslated.discard(address)

    def __contains__(self, where: object) -> bool:
        return isinstance(where, int | str) and self._resolve(where) in self._addresses

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._addresses))

    def __len__(self) -> int:
        return len(self._addresses)


class Watchpoint(NamedTuple):
    address: int
    size: int
    kind: Kind


class Watchpoints:
    """They see loads, stores and streams, and what a host call writes."""

    def __init__(self, memory: Memory, resolve: Callable[[int | str], int]) -> None:
        self._memory = memory
        self._resolve = resolve
        self._points: list[Watchpoint] = []
        #: The watchpoint that last stopped a run, and the first of its bytes that was accessed.
        self.hit: tuple[Watchpoint, int] | None = None
        #: The same for writes from Python, since this was last cleared.
        self.written: tuple[Watchpoint, int] | None = None

    def add(self, where: int | str, size: int = 4, kind: Kind = "write") -> None:
        point = Watchpoint(self._resolve(where), size, kind)
        if kind not in _MARKS or not 0 < size <= MAX_WATCHED_BYTES:
            raise RvhdError(f"watch 1 to {MAX_WATCHED_BYTES:,} bytes, for write, read or access")
        if not 0 <= point.address <= (1 << 32) - size:
            raise RvhdError(f"cannot watch {point.address:#x}: it is not a 32-bit address")
        self._points.append(point)
        self._mark(point)

    def discard(self, where: int | str, size: int = 4, kind: Kind = "write") -> None:
        point = Watchpoint(self._resolve(where), size, kind)
        if point in self._points:
            self._points.remove(point)
            self._memory.unwatch(point.address, size, layout.WATCH_STORE | layout.WATCH_LOAD)
            for other in self._points:  # it may have shared words with them
                self._mark(other)

    def __iter__(self) -> Iterator[Watchpoint]:
        return iter(self._points.copy())

    def stops(self, address: int, size: int, is_store: bool) -> bool:
        found = self._find(address, size, is_store)
        self.hit = found or self.hit
        return found is not None

    def note_write(self, address: int, size: int) -> None:
        self.written = self.written or self._find(address, size, True)

    def _find(self, address: int, size: int, is_store: bool) -> tuple[Watchpoint, int] | None:
        for point in self._points:
            wanted = point.kind == "access" or (point.kind == "write") == is_store
            if wanted and point.address < address + size and address < point.address + point.size:
                return point, max(address, point.address)
        return None

    def _mark(self, point: Watchpoint) -> None:
        for mark in _MARKS[point.kind]:
            self._memory.watch(point.address, point.size, mark)
