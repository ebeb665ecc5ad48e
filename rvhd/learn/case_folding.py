"""What `plain_text` does to single characters, as runs of them, for exported C and assembly."""

from functools import cache
from typing import NamedTuple

from rvhd.learn.data.spans import plain_text

#: No later character has a case, or is white space.
_CHARACTERS = 0x20000
_MAX_EXTENT = 255


class Folding(NamedTuple):
    """Every `stride`th character from `first` to `first + extent` has `change` added to it."""

    first: int
    change: int
    extent: int
    #: 1 or 2, or 0 for characters that are all white space.
    stride: int


@cache
def foldings() -> tuple[Folding, ...]:
    runs: list[Folding] = []
    for code in range(_CHARACTERS):
        character = chr(code)
        if character.isspace():
            _extend(runs, Folding(code, 0, 0, 0))
        elif character.upper() != character.lower():
            change = ord(plain_text(character).decode()[0]) - code
            if change:
                _extend(runs, Folding(code, change, 0, 1))
    return tuple(runs)


def _extend(runs: list[Folding], single: Folding) -> None:
    """Add one character to the last run if it carries that on, or else as a new run."""
    if runs and runs[-1].change == single.change:
        last = runs[-1]
        extent = single.first - last.first
        if last.stride == 0:
            stride, fits = 0, extent == last.extent + 1
        else:
            stride = last.stride if last.extent else extent
            fits = stride <= 2 and extent == last.extent + stride
        if fits and extent <= _MAX_EXTENT:
            runs[-1] = last._replace(extent=extent, stride=stride)
            return
    runs.append(single)
