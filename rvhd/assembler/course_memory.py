"""Where a course file expects its data.

RARS puts `.data` at 0x10010000, and Venus and Ripes at 0x10000000. Exercises often write these
numbers out, sometimes with no `.data` at all. A file that does gets its data there, and the whole
static area as memory.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rvhd.assembler.dialects import Dialect
from rvhd.assembler.unit import Unit
from rvhd.isa.encoding import LUI

_STATIC_AREA = range(0x10000000, 0x10400000)
_RARS_DATA = 0x10010000
#: Where RARS starts its heap: the highest address that exercises spell out.
_RARS_HEAP = 0x10040000


class DataPlan(NamedTuple):
    #: None: on the page after the code.
    address: int | None = None
    #: Memory that the program may use without declaring it.
    spare: range = range(0)


def plan_data(dialect: Dialect, units: Sequence[Unit]) -> DataPlan:
    if dialect.is_surely_gnu:
        return DataPlan()
    named = _named_addresses(units)
    if not named and not dialect.is_course:
        return DataPlan()
    is_rars = dialect.name == "rars"
    if named and not dialect.stated:
        is_rars = max(named) >= _RARS_DATA or "rars" in dialect.marks
    return DataPlan(
        _RARS_DATA if is_rars else _STATIC_AREA.start, _STATIC_AREA if named else range(0)
    )


def _named_addresses(units: Sequence[Unit]) -> list[int]:
    """The upper halves that `lui` and `li` load and that lie in the static area."""
    words: set[int] = set()
    for unit in units:
        for section in unit.sections.values():
            if section.kind == "code":
                words.update(memoryview(bytes(section.data[: len(section.data) & ~3])).cast("I"))
    uppers = (word & ~0xFFF for word in words if word & 0x7F == LUI)
    return [upper for upper in uppers if _STATIC_AREA.start <= upper <= _RARS_HEAP]
