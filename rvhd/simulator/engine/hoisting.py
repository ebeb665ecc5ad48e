"""Moves the checks of loads and stores out of loops that make no calls.

An address that stays within a fixed range is checked on the way into the outermost loop for which
that holds. One that moves by a bounded stride is checked for many rounds at once; see `leases`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rvhd.flow import written_by
from rvhd.simulator.engine import affine
from rvhd.simulator.engine.affine import Affine, Known, Terms
from rvhd.simulator.engine.loops import Scope
from rvhd.simulator.engine.regions import Block
from rvhd.simulator.engine.windows import Window, merge, window_of
from rvhd.simulator.layout import PAGE_SIZE

#: With a longer stride a page lasts so few rounds that renewing costs more than checking.
_MAX_STRIDE = 256
#: Taking a lease costs about as much as checking an access this often.
_LEASE_COST = 2.5


class Range(NamedTuple):
    """A window on a sum of registers, as they are at a loop's header."""

    terms: Terms
    window: Window
    #: The furthest that the sum can move in one round. It never moves the other way.
    stride: int

    def covers(self, other: Range) -> bool:
        is_alike = (self.terms, self.stride) == (other.terms, other.stride)
        return is_alike and self.window.covers(other.window)


class Hoisting:
    def __init__(self, scopes: dict[Block, Scope]) -> None:
        #: The ranges that are checked on every way into a loop.
        self.fixed: dict[Scope, list[Range]] = defaultdict(list)
        #: The ranges that a simple loop's leases cover.
        self.moving: dict[Scope, list[Range]] = defaultdict(list)
        #: The block and position of each access that needs no check of its own.
        self.covered: set[tuple[Block, int]] = set()
        #: For each covered access that adds a bounded index to a fixed register: that register.
        self.tables: dict[tuple[Block, int], int] = {}

        loops = dict.fromkeys(loop for scope in scopes.values() for loop in scope.loops())
        self._written = {
            loop: written_by(decoded for block in loop.blocks for decoded in block.instructions)
            for loop in loops
            if _can_hoist(loop)
        }
        self._entries = {loop: loop.entries() for loop in self._written}
        accesses = [access for loop in self._written for access in self._accesses(loop)]
        wanted: dict[Scope, list[Range]] = defaultdict(list)
        for block, _, needed in accesses:
            if loop := self._best_loop(scopes[block], block.count, needed):
                wanted[loop].append(needed)
        for loop, ranges in wanted.items():
            merged = _merged(ranges)
            self.moving[loop] = [each for each in merged if each.stride]
            self.fixed[loop] = [each for each in merged if not each.stride]
        for block, position, needed in accesses:
            own = scopes[block]
            checked = [*self.moving[own], *(r for loop in own.loops() for r in self.fixed[loop])]
            if any(known.covers(needed) for known in checked):
                self.covered.add((block, position))
                self._note_table(own, block, position, needed)

    def windows_in(self, scope: Scope) -> Iterator[tuple[int, Window]]:
        """The windows on single registers that have been checked anywhere in a scope."""
        for terms, window, _ in (fixed for loop in scope.loops() for fixed in self.fixed[loop]):
            if len(terms) == 1 and terms[0][1] == 1:
                yield terms[0][0], window

    def _note_table(self, loop: Scope, block: Block, position: int, needed: Range) -> None:
        """The index must start at zero, so that the register itself lies beside checked memory."""
        match needed.terms, window_of(block.instructions[position]):
            case ((register, 1),), (_, own) if not self._written[loop] >> register & 1:
                if own.low == needed.window.low < needed.window.high:
                    self.tables[block, position] = register

    def _accesses(self, loop: Scope) -> Iterator[tuple[Block, int, Range]]:
        """The accesses in the loop's own blocks whose addresses can be bounded."""
        at_header = {register: affine.itself(register) for register in range(32)}
        anywhere = {r: value for r, value in at_header.items() if not self._written[loop] >> r & 1}
        at_end: dict[Block | None, Known] = defaultdict(lambda: anywhere)
        found: list[tuple[Block, int, Affine, Window]] = []
        for block in loop.own:
            ways_in = [at_end[edge.source] for edge in block.incoming]
            known = dict(at_header) if block is loop.header else _joined(ways_in)
            for position, decoded in enumerate(block.instructions):
                needed = window_of(decoded)
                if needed and needed[0] in known and not block.takes_slow_path:
                    found.append((block, position, known[needed[0]], needed[1]))
                affine.advance(known, decoded, block.addresses[position])
            at_end[block] = known
        at_latch: Known = anywhere
        if loop.header and loop.is_simple():
            latches = (edge.source for edge in loop.header.incoming if edge.source in loop.own)
            at_latch = _joined([at_end[latch] for latch in latches] or [anywhere])
        for block, position, base, window in found:
            if bounded := _range_of(base, window, at_latch, _MAX_STRIDE * loop.turns()):
                yield block, position, bounded

    def _best_loop(self, innermost: Scope, count: int, needed: Range) -> Scope | None:
        """The loop that should check an access which ran `count` times, if any should."""
        if needed.stride:
            return innermost if count >= _LEASE_COST * self._entries[innermost] else None
        best = None
        for loop in innermost.loops():
            if loop not in self._written or count < self._entries[loop]:
                break
            if any(self._written[loop] >> register & 1 for register, _ in needed.terms):
                break
            best = loop
        return best


def _can_hoist(loop: Scope) -> bool:
    """A failed check is blamed on the header, which takes the slow path if that goes on."""
    has_failed = loop.header is None or loop.header.takes_slow_path
    return not has_failed and not loop.makes_calls()


def _joined(ways: list[Known]) -> dict[int, Affine]:
    known = dict(ways[0])
    for way in ways[1:]:
        known = affine.either(known, way)
    return known


def _range_of(base: Affine, window: Window, at_latch: Known, max_stride: int) -> Range | None:
    """None unless each round moves the address a short way, in one direction, and aligned."""
    least = most = 0  # how far the sum of the terms can move in one round
    offsets = [base.low, base.step]
    for register, factor in base.terms:
        after = at_latch.get(register)
        if after is None or after.terms != ((register, 1),):
            return None
        least += min(factor * after.low, factor * after.high)
        most += max(factor * after.low, factor * after.high)
        offsets += [factor * after.low, factor * after.step]
    stride = most if least >= 0 else least
    if least < 0 < most or abs(stride) > max_stride:
        return None
    if any(offset % window.alignment for offset in offsets):
        return None
    if base.high - base.low > _widest(stride):
        return None
    window = window._replace(low=window.low + base.low, high=window.high + base.high)
    return Range(base.terms, window, stride)


def _widest(stride: int) -> int:
    """A moving range must leave itself room to move within the two pages that are checked."""
    return PAGE_SIZE // 2 if stride else affine.MAX_SPREAD


def _merged(ranges: list[Range]) -> list[Range]:
    """Neighbouring windows on one sum become one."""
    merged: list[Range] = []
    for new in sorted(ranges, key=lambda r: (r.terms, r.stride, r.window)):
        if merged and _can_merge(merged[-1], new):
            new = new._replace(window=merge([merged.pop().window, new.window]))
        merged.append(new)
    return merged


def _can_merge(lower: Range, upper: Range) -> bool:
    a, b = lower.window, upper.window
    if (lower.terms, lower.stride) != (upper.terms, upper.stride):
        return False
    if not lower.terms and a.permission != b.permission:  # constants may share a page with code
        return False
    if lower.stride and a.alignment != b.alignment:  # the stride may suit only the lesser
        return lower.covers(upper)
    return b.low - a.high <= PAGE_SIZE and b.high - a.low <= _widest(lower.stride)
