"""Decides in which stretches of a run toggles are counted."""

from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple

from rvhd.errors import RvhdError

#: Count toggles in windows, everywhere, or not at all.
EnergyLevel = Literal["sampled", "data", "counts"]

NEVER = 1 << 62
#: Instructions before a window that are followed but not counted, to give the first a predecessor.
_WARM_UP = 16
#: As a 32-bit fraction. Its multiples spread evenly and never repeat a pattern.
_GOLDEN_RATIO = 0x9E3779B9


class Sampling(NamedTuple):
    """The first `whole` instructions are all measured. After those, only windows are."""

    whole: int = 1 << 15
    window: int = 256
    #: The mean gap between windows is 1/`density` of the instructions so far, capped at `gap`.
    density: int = 32
    gap: int = 1 << 24
    #: About how many 64-byte pieces of a longer vector are looked at.
    chunks: int = 8

    def stretches(self) -> Iterator[tuple[int, int | None]]:
        """Yield the instruction count at which each ends, and its weight, or None to skip it."""
        done = self.whole
        yield done, 1
        for number in count() if self.window else ():
            weight = max(min(done // self.density, self.gap) // self.window, 2)
            # A window falls anywhere in the stretch that it represents, so that it follows no loop.
            room = (weight - 1) * self.window - _WARM_UP
            fraction = number * _GOLDEN_RATIO % (1 << 32)
            start = done + (fraction * room >> 32)
            yield start, None
            yield start + _WARM_UP, 0
            yield start + _WARM_UP + self.window, weight
            done += weight * self.window
        yield NEVER, None


SAMPLINGS = {
    "sampled": Sampling(),
    "data": Sampling(whole=NEVER, chunks=NEVER),
    "counts": Sampling(whole=0, window=0),
}


def sampling_of(energy: EnergyLevel | Sampling) -> Sampling:
    if isinstance(energy, Sampling):
        return energy
    if energy not in SAMPLINGS:
        raise RvhdError(f"energy must be one of {', '.join(SAMPLINGS)}, not {energy!r}")
    return SAMPLINGS[energy]
