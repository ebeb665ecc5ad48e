"""What the translator knows at one point in a region: where registers are, and what is checked."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field

from rvhd.simulator.engine import layout, runtime
from rvhd.simulator.engine.emitter import Function, Term
from rvhd.simulator.engine.loops import FIRST_COUNTER, Window


def type_of(register: int) -> str:
    return "i32" if register < FIRST_COUNTER else "i64"


def home_of(register: int) -> str:
    """Where it is stored. The function's entry block defines `%x1` and so on."""
    if register < FIRST_COUNTER:
        return f"%x{register}"
    return f"getelementptr (i64, ptr @counters, i64 {register - FIRST_COUNTER})"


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
    windows: dict[int, Window] = field(default_factory=dict)

    def copy(self) -> GuestState:
        return GuestState(
            self.f, self.clock, self.pending, dict(self.values), set(self.dirty), dict(self.windows)
        )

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

    def count(self, counter: int, carried: Container[int]) -> None:
        register = FIRST_COUNTER + counter
        total = self.f.let(f"add i64 {self.read(register)}, 1")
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
        return register in self.windows and self.windows[register].covers(window)

    def check(self, register: int, window: Window) -> str:
        """An i1 that is set if the window is not all ordinary memory. Assumes that it is."""
        f, base = self.f, self.read(register)
        ends = [
            runtime.permissions(f, f.let(f"add i32 {base}, {offset}"), window.alignment)
            for offset in {window.low: None, window.high: None}
        ]
        granted = ends[0] if len(ends) == 1 else f.let(f"and i8 {ends[0]}, {ends[1]}")
        self.windows[register] = window
        # A page that allows fast stores allows fast loads too.
        return f.lacks_bits("i8", granted, 1 << window.permission.bit_length() - 1)

    def _store(self, register: int) -> None:
        self.f.store(type_of(register), self.values[register], home_of(register))
        self.dirty.discard(register)
