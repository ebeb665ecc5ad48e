"""How much memory a run needs, which decides the SRAM that it is priced with."""

from rvhd.program import Program
from rvhd.simulator.layout import PAGE_SIZE
from rvhd.simulator.memory import OFF_CHIP, ON_CHIP, Memory
from rvhd.system.sram import Footprint

#: The least that is set aside for the stack.
STACK_BYTES = PAGE_SIZE
_BLANK_PAGE = bytes(PAGE_SIZE)


def image_footprint(program: Program) -> Footprint:
    code = sum(len(segment.data) for segment in program.segments if segment.executable)
    return Footprint(code, sum(segment.size for segment in program.segments) - code + STACK_BYTES)


def footprint(program: Program, memory: Memory) -> Footprint:
    """The image, the heap, allocations, and other pages that hold anything, such as the stack's."""
    code, data = image_footprint(program)
    data += memory.heap_top - memory.heap_start + memory.allocated_on_chip
    known = [(s.address & -PAGE_SIZE, s.address + s.size) for s in program.segments]
    known += [(memory.heap_start, memory.heap_top), (OFF_CHIP.start, memory.off_chip_end)]
    known.append((ON_CHIP.start, ON_CHIP.start + memory.allocated_on_chip))
    others = 0
    for chunk in memory.touched:
        pages = set(chunk[::PAGE_SIZE])
        for start, stop in known:
            pages.difference_update(
                range(max(start, chunk.start), min(stop, chunk.stop), PAGE_SIZE)
            )
        others += sum(
            memory.raw[page : page + PAGE_SIZE].tobytes() != _BLANK_PAGE
            for area in memory.ranges
            for page in pages.intersection(
                range(max(area.start, chunk.start), min(area.stop, chunk.stop), PAGE_SIZE)
            )
        )
    return Footprint(code, data + max(others * PAGE_SIZE - STACK_BYTES, 0))
