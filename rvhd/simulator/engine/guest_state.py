"""What the translator knows at one point in a region: where registers are, and what is checked."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from rvhd.isa.words import WORD
from rvhd.native import Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine.loops import FIRST_COUNTER
from rvhd.simulator.engine.windows import Window
from rvhd.simulator.layout import PAGE_BITS

#: Quotients and remainders by their operation, width, dividend and divisor.
Divisions = dict[tuple[str, int, Term, Term], Term]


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


class Lease(NamedTuple):
    """Rounds of a loop that have been charged for and have not begun; see `leases`."""

    rounds: Term
    #: What each has taken off the clock, and the counter that holds one for each.
    price: int
    counter: int | None


@dataclass
class GuestState:
    f: Function
    #: The true clock is this value plus `pending`, so straight-line code never updates it.
    clock: Term
    pending: int = 0
    values: dict[int, Term] = field(default_factory=dict)
    dirty: set[int] = field(default_factory=set)
    windows: dict[int, tuple[Window, ...]] = field(default_factory=dict)
    #: The permission found for pages at constant addresses.
    pages: dict[int, int] = field(default_factory=dict)
    lease: Lease | None = None
    divisions: Divisions = field(default_factory=dict)

    def copy(self) -> GuestState:
        known = dict(self.values), set(self.dirty), dict(self.windows), dict(self.pages)
        return GuestState(self.f, self.clock, self.pending, *known, self.lease)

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

    def settle_clock(self, pending: int = 0) -> Term:
        """Update the clock's value so that exactly `pending` is left over."""
        if pending != self.pending:
            self.clock = self.f.let(f"add i64 {self.clock}, {self.pending - pending}")
            self.pending = pending
        return self.clock

    def now(self) -> str:
        """The true clock."""
        clock = self.f.let(f"add i64 {self.clock}, {self.pending}")
        return self.f.let(f"add i64 {clock}, {self._worth(self.lease)}") if self.lease else clock

    def take_lease(self, lease: Lease) -> None:
        self.clock = self.f.let(f"sub i64 {self.clock}, {self._worth(lease)}")
        self.lease = lease

    def end_lease(self) -> None:
        if lease := self.lease:
            self.clock = self.f.let(f"add i64 {self.clock}, {self._worth(lease)}")
            if lease.counter is not None:
                self.count(lease.counter, (), self.f.let(f"sub i64 0, {lease.rounds}"))
            self.lease = None

    def start_round(self, pending: int) -> str:
        """At a leased loop's header. Gives how many rounds are left after this one."""
        assert self.lease is not None
        left = self.f.let(f"sub i64 {self.lease.rounds}, 1")
        self.lease, self.pending = self.lease._replace(rounds=left), pending
        return left

    def is_checked(self, register: int, window: Window) -> bool:
        for known in self.windows.get(register, ()):
            if known.covers(window):
                return True
        base = self.values.get(register) if register else 0
        return (
            isinstance(base, int)
            and base % window.alignment == 0
            and all(self.pages.get(page, 0) >= window.permission for page in _pages(base, window))
        )

    def note_checked(self, register: int, window: Window) -> None:
        self.windows[register] = (*self.windows.get(register, ()), window)
        if isinstance(base := self.values.get(register) if register else 0, int):
            for page in _pages(base, window):
                self.pages[page] = max(window.permission, self.pages.get(page, 0))

    def _worth(self, lease: Lease) -> str:
        return self.f.let(f"mul i64 {lease.rounds}, {lease.price}")

    def _store(self, register: int) -> None:
        self.f.store(type_of(register), self.values[register], home_of(register))
        self.dirty.discard(register)


def _pages(base: int, window: Window) -> range:
    first = base + window.low & WORD
    return range(first >> PAGE_BITS, (first + window.high - window.low >> PAGE_BITS) + 1)
