"""Guest memory: which addresses exist, and the permission table that generated code consults.

Permissions are granted on first touch, 2 MiB at a time, which is also how the cap is counted.
"""

from collections.abc import Callable
from weakref import WeakMethod

from rvhd.errors import RvhdError
from rvhd.isa import INSTRUCTION_ALIGNMENT, VECTOR_ALIGNMENT
from rvhd.isa.sizes import size_of, word_reader
from rvhd.native import HUGE_PAGE
from rvhd.program import Program
from rvhd.simulator import layout
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, Arena
from rvhd.simulator.stops import GuestFault

MAX_TOUCHED = 2 << 30
#: Where sp starts. A page above it forgives a store at 0(sp), as course simulators do.
STACK_TOP = 0x7FFFDFF0
STACK = range(0x7FFFF000 - (64 << 20), 0x7FFFF000)
#: Where `allocate` puts things.
ON_CHIP = range(0x70000000, 0x7B000000)
OFF_CHIP = range(0xA0000000, 0xF0000000)
#: Below this, even a foreign ELF has no memory outside its image.
NULL_GUARD = 0x10000
_TOP = 1 << 32
_PAGE_COUNT = _TOP >> PAGE_BITS


class Memory:
    def __init__(self, arena: Arena, program: Program) -> None:
        self._arena = arena
        #: All 4 GiB, unchecked.
        self.raw = arena.view(0, _TOP)
        #: The instruction word at an aligned address, unchecked.
        self.word_at = word_reader(self.raw)
        self._permissions = arena.view(layout.PERMISSIONS, _PAGE_COUNT)
        self._watches = arena.view(layout.WATCHES, 1 << 30)
        #: For each page with watched words, the fast accesses that it has lost.
        self._guarded: dict[int, int] = {}
        self._touched: set[int] = set()
        self._listeners: list[WeakMethod[Callable[[int, int], None]]] = []
        #: While this is a list, `write` adds to it.
        self.journal: list[tuple[int, bytes]] | None = None

        self._image = [_pages(s.address, s.address + s.size) for s in program.segments if s.size]
        self._fixed = [*self._image, range(NULL_GUARD, _TOP) if program.foreign else STACK]
        image_end = max((s.address + s.size for s in program.segments), default=NULL_GUARD)
        self.heap_start = self.brk = self._heap_top = _pages(0, image_end).stop
        self._heap_limit = ON_CHIP.start if image_end <= ON_CHIP.start else _TOP - PAGE_SIZE
        self._allocated = {ON_CHIP: ON_CHIP.start, OFF_CHIP: OFF_CHIP.start}
        self._ranges: list[range] = []
        self._merge_ranges()
        for segment in program.segments:
            self.write(segment.address, segment.data)

    @property
    def ranges(self) -> list[range]:
        """The addresses that exist, in order."""
        return self._ranges

    @property
    def touched(self) -> list[range]:
        """Outside these addresses, nothing has ever been written."""
        return [range(c * HUGE_PAGE, (c + 1) * HUGE_PAGE) for c in sorted(self._touched)]

    @property
    def allocated_on_chip(self) -> int:
        return self._allocated[ON_CHIP] - ON_CHIP.start

    @property
    def off_chip_end(self) -> int:
        return self._allocated[OFF_CHIP]

    @property
    def heap_top(self) -> int:
        """The highest that `brk` has been."""
        return self._heap_top

    def contains(self, address: int, size: int = 1) -> bool:
        return any(r.start <= address <= address + size <= r.stop for r in self._ranges)

    def fetch(self, pc: int) -> int | None:
        """The instruction word at `pc`, or None if no instruction can lie there."""
        if pc % INSTRUCTION_ALIGNMENT:
            return None
        word = self.word_at(pc)
        return word if self.contains(pc, size_of(word)) else None

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.view(address, size))

    def view(self, address: int, size: int) -> memoryview:
        """The guest's own bytes, to be read."""
        if size and not self.contains(address, size):
            raise GuestFault(f"{_bytes_at(address, size)} outside the program's memory")
        return self.raw[address : address + size]

    def write(self, address: int, data: bytes | bytearray | memoryview) -> None:
        size = len(data)
        if not size:
            return
        view = self.view(address, size)
        self.touch(address, size)
        pages = range(address >> PAGE_BITS, ((address + size - 1) >> PAGE_BITS) + 1)
        view[:] = data
        if not self._guarded.keys().isdisjoint(pages):
            for listener in self._listeners:
                if method := listener():
                    method(address, size)
        if self.journal is not None:
            self.journal.append((address, bytes(data)))

    def on_guarded_write(self, method: Callable[[int, int], None]) -> None:
        """While its owner lives, tell `method` what Python writes on pages with watched words."""
        self._listeners.append(WeakMethod(method))

    def string(self, address: int) -> bytes:
        """The bytes up to the next zero."""
        for area in self._ranges:
            if address in area:
                origin = self._arena.origin
                end = self._arena.map.find(b"\0", origin + address, origin + area.stop)
                if end < 0:
                    raise GuestFault(f"the string at {address:#010x} runs off the end of memory")
                return self._arena.map[origin + address : end]
        raise GuestFault(f"the string at {address:#010x} is outside the program's memory")

    def set_brk(self, address: int) -> bool:
        """Move the end of the heap, if it can go there."""
        if not self.heap_start <= address <= self._heap_limit:
            return False
        if self.brk < self._heap_top and self.brk < address:  # given back before: new again
            for start in range(self.brk, min(address, self._heap_top), PAGE_SIZE):
                if self._permissions[start >> PAGE_BITS]:
                    self.write(start, bytes(min(PAGE_SIZE, address - start)))
        self.brk = address
        if address > self._heap_top:
            self._heap_top = address
            self._merge_ranges()
        return True

    def allocate(self, size: int, off_chip: bool = False) -> int:
        area = OFF_CHIP if off_chip else ON_CHIP
        address = self._allocated[area]
        end = address + -(-max(size, 1) // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT
        if size < 0 or end > area.stop:
            where = "off-chip" if off_chip else "on-chip"
            raise RvhdError(
                f"cannot allocate {size:,} bytes: {area.stop - address:,} of the "
                f"{len(area) >> 20} MiB of {where} memory are left"
            )
        if any(address < taken.stop and taken.start < end for taken in self._image):
            raise RvhdError(f"cannot allocate at {address:#010x}: the program itself is there")
        self._allocated[area] = end
        self._merge_ranges()
        if off_chip:  # to a foreign ELF, these pages were ordinary RAM until now
            for chunk in self._touched.intersection(_chunks(address - PAGE_SIZE, end + PAGE_SIZE)):
                self._grant(chunk)
        return address

    def touch(self, address: int, size: int) -> None:
        """Let generated code at these bytes, which must exist."""
        first, last = address >> PAGE_BITS, (address + size - 1) >> PAGE_BITS
        if all(self._permissions[first : last + 1]):
            return
        for chunk in _chunks(address, address + size):
            self._grant(chunk)

    def watch(self, address: int, size: int, kind: int) -> None:
        """Have the engine stop before it stores to these words, or with WATCH_LOAD, reads them."""
        for word in _watch_indexes(address, size):
            self._watches[word] |= kind
        self._guard(address, size, layout.FAST_LOAD if kind == layout.WATCH_LOAD else 0)

    def unwatch(self, address: int, size: int, kind: int) -> None:
        for word in _watch_indexes(address, size):
            self._watches[word] &= ~kind

    def watched(self, address: int, size: int, kind: int) -> list[int]:
        """The addresses of the words in a range that have this kind of watch."""
        words = _watch_indexes(address, size)
        marks = enumerate(self._watches[words.start : words.stop], words.start)
        return [word * layout.WATCH_SIZE for word, mark in marks if mark & kind]

    def _guard(self, address: int, size: int, also_lost: int) -> None:
        for page in range(address >> PAGE_BITS, ((address + size - 1) >> PAGE_BITS) + 1):
            before = self._guarded.get(page, 0)
            self._guarded[page] = before | layout.FAST_STORE | also_lost
            if self._guarded[page] != before:
                self._restrict(page)

    def _restrict(self, page: int) -> None:
        if bits := self._permissions[page]:
            self._permissions[page] = bits & ~self._guarded[page] | layout.GUARDED
        for near in range(max(page - 1, 0), min(page + 2, _PAGE_COUNT)):
            self._permissions[near] &= ~layout.FAST_AROUND

    def _grant(self, chunk: int) -> None:
        start, stop = chunk * HUGE_PAGE, (chunk + 1) * HUGE_PAGE
        if chunk not in self._touched:
            if len(self._touched) >= MAX_TOUCHED // HUGE_PAGE:
                raise GuestFault(f"the program has touched its limit of {MAX_TOUCHED >> 30} GiB")
            self._touched.add(chunk)
            if not self._touched.isdisjoint((chunk - 1, chunk + 1)):
                self._arena.prefer_huge_page(start)  # the program is working through a large area
        fast = layout.PRESENT | layout.FAST_LOAD | layout.FAST_STORE
        off_chip = _pages(OFF_CHIP.start, self._allocated[OFF_CHIP])
        grants = [(area, fast) for area in self._ranges]
        for area in self._ranges:
            inner = range(area.start + PAGE_SIZE, area.stop - PAGE_SIZE)
            grants.append((inner, fast | layout.FAST_AROUND))
        grants.append((off_chip, layout.PRESENT | layout.OFF_CHIP))
        slow = [range(PAGE_SIZE), range(_TOP - PAGE_SIZE, _TOP)]
        if off_chip:
            slow.append(off_chip)
        for area, bits in grants:
            first, end = max(area.start, start) >> PAGE_BITS, min(area.stop, stop) >> PAGE_BITS
            if first < end:
                self._permissions[first:end] = bytes([bits]) * (end - first)
        # Fast accesses add their offset without wrapping, which only matters on these two pages.
        for page in (0, _PAGE_COUNT - 1):
            self._permissions[page] &= ~(layout.FAST_LOAD | layout.FAST_STORE)
        for area in slow:
            for page in ((area.start >> PAGE_BITS) - 1, area.stop >> PAGE_BITS):
                self._permissions[page % _PAGE_COUNT] &= ~layout.FAST_AROUND
        for page in self._guarded.keys() & range((start >> PAGE_BITS) - 1, (stop >> PAGE_BITS) + 1):
            self._restrict(page)

    def _merge_ranges(self) -> None:
        grown = [(self.heap_start, self._heap_top)]
        grown += [(area.start, end) for area, end in self._allocated.items()]
        areas = [*self._fixed, *(_pages(start, end) for start, end in grown if start < end)]
        self._ranges = []
        for area in sorted(areas, key=lambda area: area.start):
            if self._ranges and area.start <= self._ranges[-1].stop:
                last = self._ranges.pop()
                area = range(last.start, max(last.stop, area.stop))
            self._ranges.append(area)


def _pages(start: int, end: int) -> range:
    return range(start & -PAGE_SIZE, -(-end // PAGE_SIZE) * PAGE_SIZE)


def _watch_indexes(address: int, size: int) -> range:
    return range(address // layout.WATCH_SIZE, -(-(address + size) // layout.WATCH_SIZE))


def _chunks(start: int, end: int) -> range:
    return range(start // HUGE_PAGE, -(-end // HUGE_PAGE))


def _bytes_at(address: int, size: int) -> str:
    if size == 1:
        return f"the byte at {address:#010x} is"
    return f"the {size:,} bytes at {address:#010x} reach"
