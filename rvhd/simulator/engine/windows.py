"""The offsets for which translated code checks a base register once, for many accesses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rvhd.flow import shape_of
from rvhd.isa import Decoded
from rvhd.simulator import layout
from rvhd.simulator.engine import runtime

_STACK_POINTER = 2


class Window(NamedTuple):
    """Offsets from a register at which aligned accesses need no further check.

    It is no wider than a page, so checking its two ends is enough. Each permission implies the
    lower ones.
    """

    low: int
    high: int
    alignment: int
    permission: int

    def covers(self, other: Window) -> bool:
        return (
            self.low <= other.low
            and other.high < self.high + self.alignment
            and other.alignment <= self.alignment
            and other.permission <= self.permission
        )


#: Every offset at once, by one look-up. Stacks are seldom near code or the edge of memory.
AROUND = Window(-2048, 2044, 4, layout.FAST_AROUND)


def window_of(decoded: Decoded) -> tuple[int, Window] | None:
    """The base register of an ordinary load or store, and the window that it needs."""
    access, operands = decoded.instruction.effects.access, shape_of(decoded.instruction).address
    if access is None or operands is None:
        return None
    register, offset = decoded.fields[operands[0]], decoded.fields[operands[1]]
    if register == 0 or offset % access.size or not -2048 <= offset < 2048:
        return None
    if register == _STACK_POINTER:
        return register, AROUND
    return register, Window(
        offset, offset, access.size, runtime.fast_bit(access.stored is not None)
    )


def merge(windows: Iterable[Window]) -> Window:
    lows, highs, alignments, permissions = zip(*windows, strict=True)
    alignment = max(alignments)
    return Window(min(lows) & -alignment, max(highs) & -alignment, alignment, max(permissions))
