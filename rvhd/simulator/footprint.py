"""How much memory a run uses, which decides the SRAM that it is priced with.

What the program declares or asks for counts whole. The rest, which is its stack and any heap that
it manages itself, is found from what it has left there.
"""

from collections.abc import Iterator
from itertools import pairwise

from rvhd.program import Program
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.memory import OFF_CHIP, ON_CHIP, STACK, Memory
from rvhd.system.sram import SIZES, Footprint

_BLANK_PAGE = bytes(PAGE_SIZE)
#: Sections that only set room aside: a linker script's, and a course simulator's static area.
_RESERVES = ("stack", "heap", ".static")


def image_footprint(program: Program) -> Footprint:
    code = sum(len(segment.data) for segment in program.segments if segment.executable)
    return Footprint(code, sum(map(len, _declared(program))) - code)


def footprint(program: Program, memory: Memory, stack_top: int, sp: int) -> Footprint:
    """Above `stack_top` lie the arguments that the host has put there."""
    code, data = image_footprint(program)
    asked_for = [
        range(memory.heap_start, memory.heap_top),
        range(ON_CHIP.start, ON_CHIP.start + memory.allocated_on_chip),
    ]
    elsewhere = [range(OFF_CHIP.start, memory.off_chip_end), range(stack_top, STACK.stop)]
    data += sum(map(len, asked_for))
    for area in _without(memory.ranges, [*_declared(program), *asked_for, *elsewhere]):
        if pieces := list(_written(memory, area)):
            data += sum(map(len, pieces))
            if program.foreign or area.start in STACK:
                data += _zeros_in_use(area, pieces, sp)
    return Footprint(code, data)


def _declared(program: Program) -> list[range]:
    reserves = [
        range(section.address, section.address + section.size)
        for section in program.sections
        if section.kind == "zero" and any(word in section.name for word in _RESERVES)
    ]
    return _without([range(s.address, s.address + s.size) for s in program.segments], reserves)


def _without(areas: list[range], holes: list[range]) -> list[range]:
    for hole in filter(None, holes):
        sides = (
            (range(a.start, min(a.stop, hole.start)), range(max(a.start, hole.stop), a.stop))
            for a in areas
        )
        areas = [side for pair in sides for side in pair if side]
    return areas


def _written(memory: Memory, area: range) -> Iterator[range]:
    """Of each page that is not blank, from its first byte that is not zero to its last."""
    for chunk in memory.touched:
        start, stop = max(area.start, chunk.start), min(area.stop, chunk.stop)
        for page in range(start, stop, PAGE_SIZE):
            contents = memory.raw[page : min(page + PAGE_SIZE, stop)].tobytes()
            if not _BLANK_PAGE.startswith(contents):
                first = len(contents) - len(contents.lstrip(b"\0"))
                yield range(page + first, page + len(contents.rstrip(b"\0")))


def _zeros_in_use(area: range, pieces: list[range], sp: int) -> int:
    """Zeros between what is written belong to arrays, but for the room between heap and stack."""
    gaps = [range(below.stop, above.start) for below, above in pairwise(pieces)]
    gaps = [gap for gap in gaps if len(gap) < SIZES[-1]]
    has_heap = pieces[0].start - area.start < PAGE_SIZE
    has_stack = area.start <= sp <= area.stop
    free = max(map(len, gaps), default=0) if has_heap and has_stack else 0
    return sum(map(len, gaps)) - free
