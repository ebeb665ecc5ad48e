"""What the translator knows at one point in a region: where registers are, and what is checked."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field

from rvhd.native import Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.loops import FIRST_COUNTER
from rvhd.simulator.engine.windows import AROUND, Window


def type_of(register: int) -> str:
    return "i32" if register < FIRST_COUNTER else "i64"


def home_of(register: int) -> str:
    """Where it is stored. The function's entry block defines `%x1` and so on."""
    return f"%x{register}"


def counter_homes(counters: range, pointer: str) -> str:
    """The lines that define `home_of` for these counters of an array."""
    return "\n".join(
        f"{home_of(FIRST_COUNTER + n)} = getelementptr i64, ptr {pointer}, i64 {n}"
        for n in counters
    )


def define_homes(f: Function) -> None:
    for register in range(1, FIRST_COUNTER):
        f.do(f"%x{register} = getelementptr i8, ptr %base, i64 {layout.REGISTERS + 4 * register}")


@dataclass
class GuestState:
    f: Function
    #: The true clock is this value plus `pending`, so straight-line code never updates it.
    clock: str
    pending: int = 0
    values: dict[int, Term] = field(default_factory=dict)
    dirty: set[int] = field(default_factory=set)
    windows: dict[int, tuple[Window, ...]] = field(default_factory=dict)
    #: The permission found for pages at constant addresses.
    pages: dict[int, int] = field(default_factory=dict)

    def copy(self) -> GuestState:
        known = dict(self.values), set(self.dirty), dict(self.windows), dict(self.pages)
        return GuestState(self.f, self.clock, self.pending, *known)

    def read(self, register: int) -> Term:
        if register == 0:
            return 0
        if register not in self.values:
            self.values[register] = self.f.load(type_of(register), home_of(register))
        return self.values[register]

    def write(self, register: int, value: Term, store_now: bool) -> None:
        if register == 0:
            return
        self.values[register] = value
        self.windows.pop(register, None)
        self.dirty.add(register)
        if store_now:
            self._store(register)

    def count(self, counter: int, carried: Container[int], amount: Term = 1) -> None:
        register = FIRST_COUNTER + counter
        total = self.f.let(f"add i64 {self.read(register)}, {amount}")
        self.write(register, total, register not in carried)
        if register not in carried:
            del self.values[register]

    def flush(self, keep: Container[int] = ()) -> None:
        for register in sorted(self.dirty):
            if register not in keep:
                self._store(register)

    def settle_clock(self, pending: int = 0) -> str:
        """Update the clock's value so that exactly `pending` is left over."""
        if pending != self.pending:
            self.clock = self.f.let(f"add i64 {self.clock}, {self.pending - pending}")
            self.pending = pending
        return self.clock

    def is_checked(self, register: int, window: Window) -> bool:
        if any(known.covers(window) for known in self.windows.get(register, ())):
            return True
        base = self.values.get(register)
        return (
            isinstance(base, int)
            and base % window.alignment == 0
            and all(self.pages.get(page, 0) >= window.permission for page in _pages(base, window))
        )

    def check(self, windows: dict[int, Window]) -> str:
        """An i1 that is set unless all are ordinary memory, which is assumed from here on.

        The windows must need the same permission.
        """
        f, granted = self.f, None
        for register, window in windows.items():
            base = self.read(register)
            for offset in _ends(window):
                bits = runtime.permissions(f, f.add(base, offset), window.alignment)
                granted = f.let(f"and i8 {granted}, {bits}") if granted else bits
            self.windows[register] = (*self.windows.get(register, ()), window)
            if isinstance(base, int):
                self.pages |= dict.fromkeys(_pages(base, window), window.permission)
        return f.lacks_bits("i8", granted or 0, window.permission)

    def _store(self, register: int) -> None:
        self.f.store(type_of(register), self.values[register], home_of(register))
        self.dirty.discard(register)


def _ends(window: Window) -> list[int]:
    return [0] if window == AROUND else sorted({window.low, window.high})


def _pages(base: int, window: Window) -> list[int]:
    return [(base + offset & 0xFFFFFFFF) >> layout.PAGE_BITS for offset in _ends(window)]
