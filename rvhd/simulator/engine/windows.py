"""The offsets for which translated code checks a base register once, for many accesses."""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd
from typing import NamedTuple

from rvhd.flow import shape_of
from rvhd.isa import Decoded
from rvhd.simulator.engine import runtime


class Window(NamedTuple):
    """Offsets from an aligned base at which aligned accesses need no further check.

    Each permission implies the lower ones.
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

    def seen_from(self, offset: int) -> Window:
        """The same bytes, from a base that lies so much higher."""
        alignment = gcd(self.alignment, offset)
        high = self.high + self.alignment - alignment
        return Window(self.low - offset, high - offset, alignment, self.permission)


def window_of(decoded: Decoded) -> tuple[int, Window] | None:
    """The base register of an ordinary load or store, and the window that it needs."""
    access, operands = decoded.instruction.effects.access, shape_of(decoded.instruction).address
    if access is None or operands is None:
        return None
    register, offset = decoded.fields[operands[0]], decoded.fields[operands[1]]
    if register == 0 or offset % access.size or not -2048 <= offset < 2048:
        return None
    return register, Window(
        offset, offset, access.size, runtime.fast_bit(access.stored is not None)
    )


def merge(windows: Iterable[Window], alignment: int = 0) -> Window:
    """The least window that holds them all, with the greatest alignment unless one is given."""
    lows, highs, alignments, permissions = zip(*windows, strict=True)
    alignment = alignment or max(alignments)
    return Window(min(lows) & -alignment, max(highs) & -alignment, alignment, max(permissions))
