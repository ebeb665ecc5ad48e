"""Lets an innermost loop count its rounds, and do no other bookkeeping.

On the way in the loop takes a *lease* of so many rounds: few enough that the clock lasts, and that
no moving range of `hoisting` leaves the pages that were checked. They are charged in advance to the
clock and to the back edge's counter, and what is left of them is refunded on the way out. When they
are used up the loop takes another lease, so no trip count has to be known.
"""

from __future__ import annotations

from typing import NamedTuple

from rvhd.native import Function, Term
from rvhd.simulator.engine.guards import Guard, sum_of
from rvhd.simulator.engine.guest_state import GuestState, Lease
from rvhd.simulator.engine.hoisting import Range
from rvhd.simulator.layout import CLOCK_BITS, MAX_REGION_SIZE, NATIVE_MARGIN, PAGE_SIZE

#: A first lease is refused when less of the clock is left, so it must be small beside a budget.
_MAX_FIRST_LEASE = 4096 << CLOCK_BITS
#: What its rounds may cost beyond the charge. The rest of the margin is for the ways into the
#: loop, out of the region and through a callee.
_MAX_OVERRUN = (NATIVE_MARGIN - 3 * MAX_REGION_SIZE - 1) << CLOCK_BITS


class LeasedLoop(NamedTuple):
    moving: list[Range]
    #: What the usual round takes off the clock, and the most that any does.
    usual: int
    longest: int
    #: The back edge's counter, if the loop has only one back edge.
    counter: int | None

    def lease(self, rounds: Term) -> Lease:
        return Lease(rounds, self.usual, self.counter)

    def first_lease(self, f: Function, state: GuestState) -> str:
        """Take a lease of a fixed length. Gives an i1 that is set if it must not be used."""
        rounds = min(
            _MAX_FIRST_LEASE // self.usual, _MAX_OVERRUN // max(self.longest - self.usual, 1)
        )
        guard = Guard(f, state)
        for terms, window, stride in self.moving:
            lowest = window.low if stride > 0 else window.high - PAGE_SIZE
            guard.add_two_pages(sum_of(f, state, terms), lowest, window)
            rounds = min(rounds, (PAGE_SIZE - (window.high - window.low)) // abs(stride) + 1)
        state.take_lease(self.lease(rounds))
        is_spent = f.let(f"icmp slt i64 {state.clock}, 0")
        return f.let(f"or i1 {guard.fails()}, {is_spent}") if guard else is_spent

    def renew(self, f: Function, state: GuestState) -> None:
        """Lease the round that has just been checked, and all that stay in the same pages."""
        more = f.let(f"lshr i64 {state.clock}, {self.longest.bit_length()}")
        for terms, window, stride in self.moving:
            edge = f.add(sum_of(f, state, terms), window.high if stride > 0 else window.low)
            room = f.let(f"and i32 {edge}, {PAGE_SIZE - 1}")
            if stride > 0:
                room = f.let(f"xor i32 {room}, {PAGE_SIZE - 1}")
            lasts = f.wide(f.let(f"udiv i32 {room}, {abs(stride)}"))
            more = f.let(f"call i64 @llvm.umin(i64 {more}, i64 {lasts})")
        state.take_lease(self.lease(f.let(f"add i64 {more}, 1")))
