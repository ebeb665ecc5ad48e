"""How much memory a run uses, which decides the SRAM that it is priced with.

What the program declares or asks for counts whole. The rest, which is its stack and any heap that
it manages itself, is found from what it has left there.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rvhd.program import SCRATCH, Program
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.memory import STACK, Memory, code_areas, data_areas, without
from rvhd.system.sram import Footprint
from rvhd.system.tally import Place

#: More zeros than this lie between two memories, not within an array.
_WIDEST_GAP = 4 << 20
#: Where the `sbrk` of picolibc, and that of newlib, keep the end of the heap.
_BREAK_VARIABLES = ("brk", "heap_end")
#: A device's registers take no more bytes than this.
_WIDEST_STRAY = 256
_BLANK_PAGE = bytes(PAGE_SIZE)


def image_footprint(program: Program, flash: Sequence[range] = ()) -> Footprint:
    data = data_areas(program)
    scratch = [
        max((area.stop - memory.start for area in data if area.start in memory), default=0)
        for memory in SCRATCH
    ]
    code = _size(code_areas(program))
    in_main = _size(without(data, [*SCRATCH, *flash]))
    return Footprint(code, in_main, scratch[0], scratch[1], flash=_flash_size(program, flash))


def footprint(program: Program, memory: Memory, stack_top: int, sp: int) -> Footprint:
    """Above `stack_top` lie the arguments that the host has put there."""
    code = code_areas(program)
    used = without(data_areas(program), SCRATCH)
    used += [range(memory.heap_start, memory.heap_top), memory.allocated(Place.MAIN)]
    used += without(_library_heap(program, memory, used), used)
    elsewhere = [*SCRATCH, memory.allocated(Place.OFF_CHIP), range(stack_top, memory.stack_end)]
    expected = [*code, *used, range(sp, sp), range(stack_top, stack_top)]
    undeclared = []
    for area in without(memory.ranges, [*code, *used, *elsewhere]):
        if pieces := list(_written(memory, area)):
            undeclared += pieces
            if area.stop == stack_top:
                pieces.append(range(stack_top, stack_top))
            used += pieces
            if program.foreign or area.start in STACK or area.stop == stack_top:
                used += _zeros_in_use(area, pieces, sp)
    scratch = []
    for place in (Place.SCRATCH_0, Place.SCRATCH_1):
        taken = memory.allocated(place)
        written = _written(memory, SCRATCH[place - Place.SCRATCH_0])
        scratch.append(max(area.stop for area in (taken, *written)) - taken.start)
    used = without(used, memory.flash)
    data = _size(without(used, memory.off_chip))
    spilled = _size(used) - data + memory.spilled
    flash = _flash_size(program, memory.flash)
    stray = _stray(undeclared, expected) if program.foreign else 0
    return Footprint(_size(code), data, scratch[0], scratch[1], spilled, flash, stray)


def _stray(pieces: list[range], expected: list[range]) -> int:
    """The start of the first small piece with nothing else within a page of it, or zero."""

    def is_near(piece: range, other: range) -> bool:
        return other.start - PAGE_SIZE <= piece.stop and piece.start <= other.stop + PAGE_SIZE

    for index, piece in enumerate(pieces):
        if len(piece) <= _WIDEST_STRAY:
            neighbours = pieces[max(index - 1, 0) : index] + pieces[index + 1 : index + 2]
            if not any(is_near(piece, other) for other in (*neighbours, *expected)):
                return piece.start
    return 0


def _flash_size(program: Program, flash: Sequence[range]) -> int:
    """Flash also holds the first values of the variables."""
    if not flash:
        return 0
    stored = sum(section.size for section in program.sections if section.kind != "zero")
    return stored or sum(len(segment.data) for segment in program.segments)


def _size(areas: list[range]) -> int:
    return sum(map(len, areas))


def _library_heap(program: Program, memory: Memory, declared: list[range]) -> list[range]:
    """What the C library's own `sbrk` has given out, if the symbols show where it keeps count."""
    if program.foreign and program.symbols_by_name.keys() & {"sbrk", "_sbrk"}:
        for symbol in program.symbols:
            if symbol.size == 4 and symbol.name.partition(".")[0] in _BREAK_VARIABLES:
                end = int.from_bytes(memory.raw[symbol.address : symbol.address + 4], "little")
                ends_below = [area.stop for area in declared if area and area.stop <= end]
                if ends_below and end > symbol.address:
                    return [range(max(ends_below), end)]
    return []


def _written(memory: Memory, area: range) -> Iterator[range]:
    """For each page that is not blank, the range from its first nonzero byte to its last."""
    for chunk in memory.touched:
        start, stop = max(area.start, chunk.start), min(area.stop, chunk.stop)
        for page in range(start, stop, PAGE_SIZE):
            if not _BLANK_PAGE.startswith(view := memory.raw[page : min(page + PAGE_SIZE, stop)]):
                contents = view.tobytes()
                first = len(contents) - len(contents.lstrip(b"\0"))
                yield range(page + first, page + len(contents.rstrip(b"\0")))


def _zeros_in_use(area: range, pieces: list[range], sp: int) -> list[range]:
    """Zeros between what is written belong to arrays, except those between heap and stack."""
    gaps = [range(below.stop, above.start) for below, above in pairwise(pieces)]
    has_heap = pieces[0].start - area.start < PAGE_SIZE
    has_stack = area.start <= sp <= area.stop
    if gaps and has_heap and has_stack:
        gaps.remove(max(gaps, key=len))
    return [gap for gap in gaps if len(gap) < _WIDEST_GAP]
