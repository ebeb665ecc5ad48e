"""Guest memory: which addresses exist, and the permission table that generated code consults.

Permissions are granted on first touch, 2 MiB at a time, which is also how the cap is counted.

A data SRAM of a given size goes to the top of the stack, then to the image, and then to whatever is
allocated or touched first. A page never moves, and all that comes too late is off chip.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol
from weakref import WeakMethod

from rvhd.dialects import GNU, MemoryMap
from rvhd.errors import RvhdError
from rvhd.isa import VECTOR_ALIGNMENT
from rvhd.isa.sizes import size_of, word_reader
from rvhd.native import HUGE_PAGE
from rvhd.program import SCRATCH, Program
from rvhd.simulator import layout
from rvhd.simulator.layout import PAGE_BITS, PAGE_SIZE, Arena
from rvhd.simulator.stops import GuestFault
from rvhd.system.devices import RESERVED, TITLES, Device
from rvhd.system.hierarchy import LONGEST_LINE
from rvhd.system.tally import Place
from rvhd.text import memory_size

MAX_TOUCHED = 2 << 30
STACK_TOP = GNU.memory.stack_top
STACK = range(0x7FFFF000 - (64 << 20), 0x7FFFF000)
#: Where `allocate` puts things.
ON_CHIP = range(0x70000000, 0x7B000000)
OFF_CHIP = range(0xA0000000, 0xF0000000)
_AREAS = {
    Place.MAIN: ON_CHIP,
    Place.SCRATCH_0: SCRATCH[0],
    Place.SCRATCH_1: SCRATCH[1],
    Place.OFF_CHIP: OFF_CHIP,
}
#: Sections that only set room aside: a linker script's, and the static area in older course files.
_RESERVES = ("stack", "heap", ".static")
#: Below this, even a foreign ELF has no memory outside its image.
NULL_GUARD = 0x10000
_TOP = 1 << 32
_PAGE_COUNT = _TOP >> PAGE_BITS


class AddressMap(NamedTuple):
    #: If given, there is memory from here up, and below it only the image and the stack.
    ram_start: int | None = None
    devices: Sequence[Device] = ()
    #: Areas that get no permission until they are touched themselves.
    suspects: Sequence[range] = ()
    #: The dialect's, unless the system has a map of its own.
    memory: MemoryMap = GNU.memory
    #: Wait states and caches count each access themselves, so every memory can be fast.
    has_waits: bool = False
    flash: Sequence[range] = ()


class Witness(Protocol):
    """Hears of what Python does with guest memory."""

    def note_write(self, address: int, size: int) -> None: ...
    def note_read(self, address: int, size: int, is_text: bool) -> None: ...
    def note_copy(self, target: int, source: int, size: int) -> None: ...
    def note_block(self, address: int, size: int, is_set: bool) -> None: ...
    def note_argument(self, number: int) -> None: ...
    def note_sbrk(self, address: int, size: int) -> None: ...
    def note_free(self, address: int) -> None: ...


class Memory:
    def __init__(
        self,
        arena: Arena,
        program: Program,
        sram_bytes: int | None,
        alignment: int,
        address_map: AddressMap,
    ) -> None:
        self._arena = arena
        self._alignment = alignment
        #: All 4 GiB, unchecked.
        self.raw = arena.view(0, _TOP)
        #: The instruction word at an aligned address, unchecked.
        self.word_at = word_reader(self.raw, alignment)
        self._permissions = arena.view(layout.PERMISSIONS, _PAGE_COUNT)
        self._watches = arena.view(layout.WATCHES, 1 << 30)
        #: For each page with watched words, the fast accesses that it has lost.
        self._guarded: dict[int, int] = {}
        self._touched: set[int] = set()
        self._listeners: list[WeakMethod[Callable[[int, int], None]]] = []
        #: While this is a list, `write` adds to it.
        self.journal: list[tuple[int, bytes]] | None = None
        self.witness: Witness | None = None

        self._image = [_pages(s.address, s.address + s.size) for s in program.segments if s.size]
        self._fixed = [*self._image, *_ram(program, address_map)]
        #: Where sp starts, and the end of the memory just above that.
        self.stack_top = address_map.memory.stack_top
        self.stack_end = RESERVED.stop if address_map.memory.ram else STACK.stop
        self._holes = [device.span for device in address_map.devices]
        self._suspects = list(address_map.suspects)
        self._has_waits, self.flash = address_map.has_waits, address_map.flash
        for device in address_map.devices:
            if without(self._image, [device.span]) != self._image:
                raise RvhdError(
                    f"{program.name} lies at {device.address:#010x}, where this system has its "
                    f"{TITLES[device.kind]}; link it elsewhere"
                    + (f", such as at {address_map.ram_start:#x}" if address_map.ram_start else "")
                )
        ends = [s.address + s.size for s in program.segments]
        in_main = (end for end in ends if not any(end - 1 in area for area in SCRATCH))
        image_end = max(in_main, default=NULL_GUARD)
        image_end = max(image_end, address_map.ram_start or 0, address_map.memory.heap)
        self.heap_start = self.brk = self._heap_top = _pages(0, image_end).stop
        self._heap_limit = ON_CHIP.start if image_end <= ON_CHIP.start else _TOP - PAGE_SIZE
        above = (hole.start for hole in self._holes if hole.start >= self.heap_start)
        self._heap_limit = min([self._heap_limit, *above])
        self._allocated = {area: area.start for area in _AREAS.values()}
        for area in SCRATCH:
            self._allocated[area] = max([area.start, *(end for end in ends if end - 1 in area)])
        #: The bytes that `allocate` has put off chip for want of room.
        self.spilled = 0
        #: What is left of a data SRAM of a given size, and the pages that it holds.
        self._room = sram_bytes
        self._in_sram: list[range] = []
        if sram_bytes:
            self._place_image(program, sram_bytes)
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
    def is_filling(self) -> bool:
        """Whether a given SRAM has pages left, so that unused pages have no place yet."""
        return (self._room or 0) >= PAGE_SIZE

    @property
    def is_roomy(self) -> bool:
        """Whether ordinary RAM goes on past the program's data, as it does for a foreign ELF."""
        return self._room is None and self.contains(self._heap_top, PAGE_SIZE)

    @property
    def off_chip(self) -> list[range]:
        """The pages that lie off chip."""
        allocated = _pages(OFF_CHIP.start, self._allocated[OFF_CHIP])
        if self._room is None or self.is_filling:
            return _merged([allocated])
        return _merged([allocated, *without(self._ranges, [*self._in_sram, *SCRATCH])])

    def allocated(self, place: Place) -> range:
        """What `allocate` has given out there. In a scratch memory, that follows the image."""
        return range(_AREAS[place].start, self._allocated[_AREAS[place]])

    @property
    def heap_top(self) -> int:
        """The highest that `brk` has been."""
        return self._heap_top

    def contains(self, address: int, size: int = 1) -> bool:
        return any(r.start <= address <= address + size <= r.stop for r in self._ranges)

    def is_declared(self, address: int) -> bool:
        """Whether it lies in the image, or in the heap that the program has asked for."""
        return any(address in area for area in (*self._image, _pages(self.heap_start, self.brk)))

    def fetch(self, pc: int) -> int | None:
        """The instruction word at `pc`, or None if no instruction can lie there."""
        if pc % self._alignment:
            return None
        word = self.word_at(pc)
        return word if self.contains(pc, size_of(word, self._alignment)) else None

    def read(self, address: int, size: int) -> bytes:
        if self.witness and size:
            self.witness.note_read(address, size, is_text=False)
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
        if self.witness:
            self.witness.note_write(address, size)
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
                if self.witness:
                    self.witness.note_read(address, end + 1 - origin - address, is_text=True)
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

    def allocate(self, size: int, place: Place = Place.MAIN) -> int:
        rounded = -(-max(size, 1) // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT
        is_spilled = place == Place.MAIN and self._room is not None and rounded > self._room
        area = OFF_CHIP if is_spilled else _AREAS[place]
        address = -(-self._allocated[area] // VECTOR_ALIGNMENT) * VECTOR_ALIGNMENT
        end = address + rounded
        if size < 0 or end > area.stop:
            where = {ON_CHIP: "on-chip", OFF_CHIP: "off-chip"}.get(area, "scratch")
            raise RvhdError(
                f"cannot allocate {size:,} bytes: {area.stop - address:,} of the "
                f"{memory_size(len(area))} of {where} memory are left"
            )
        if area not in SCRATCH and any(address < t.stop and t.start < end for t in self._image):
            raise RvhdError(f"cannot allocate at {address:#010x}: the program itself is there")
        self._allocated[area] = end
        self._merge_ranges()
        if is_spilled:
            self.spilled += rounded
        if area == ON_CHIP:
            self._take_sram(_pages(address, end), rounded)
        if area == OFF_CHIP:  # to a foreign ELF, these pages were ordinary RAM until now
            for chunk in self._touched.intersection(_chunks(address - PAGE_SIZE, end + PAGE_SIZE)):
                self._grant(chunk)
        return address

    def touch(self, address: int, size: int) -> None:
        """Give generated code access to these bytes, which must exist."""
        first, last = address >> PAGE_BITS, (address + size - 1) >> PAGE_BITS
        if all(self._permissions[first : last + 1]):
            return
        self._suspects = [
            s for s in self._suspects if s.stop <= address or address + size <= s.start
        ]
        if self.is_filling:
            placed = [*self._in_sram, *self.off_chip, *SCRATCH]
            for pages in without([_pages(address, address + size)], placed):
                pages = pages[: (self._room or 0) & -PAGE_SIZE]
                self._take_sram(pages, len(pages))
        for chunk in _chunks(address, address + size):
            self._grant(chunk)

    def watch(self, address: int, size: int, kind: int) -> None:
        """Have the engine stop before it stores to these words, or with WATCH_LOAD, reads them."""
        self.mark(address, size, kind)
        self.guard(address, size, layout.FAST_LOAD if kind == layout.WATCH_LOAD else 0)

    def mark(self, address: int, size: int, bits: int) -> None:
        """Set these bits in WATCHES. Accesses look there only on pages that are guarded."""
        words = _watch_indexes(address, size)
        marks = self._watches[words.start : words.stop]
        in_each = int.from_bytes(bits.to_bytes() * len(marks))  # one long `|` in place of a loop
        marks[:] = (int.from_bytes(marks) | in_each).to_bytes(len(marks))

    def guard(self, address: int, size: int, also_lost: int = 0) -> None:
        """Have stores to these pages, and accesses that need `also_lost`, take the slow path."""
        for page in range(address >> PAGE_BITS, ((address + size - 1) >> PAGE_BITS) + 1):
            before = self._guarded.get(page, 0)
            self._guarded[page] = before | layout.FAST_STORE | also_lost
            if self._guarded[page] != before:
                self._restrict(page)

    def unwatch(self, address: int, size: int, kind: int) -> None:
        for word in _watch_indexes(address, size):
            self._watches[word] &= ~kind

    def watched(self, address: int, size: int, kind: int) -> list[int]:
        """The addresses of the words in a range that have this kind of watch."""
        words = _watch_indexes(address, size)
        marks = enumerate(self._watches[words.start : words.stop], words.start)
        return [word * layout.WATCH_SIZE for word, mark in marks if mark & kind]

    def _place_image(self, program: Program, room: int) -> None:
        """Give the SRAM to the top of the stack and to as much of the image as fits.

        The stack's first page is rarely full. So it counts as a quarter of a small SRAM, and
        never displaces an image that fits.
        """
        own = [s for s in program.sections if s.kind == "zero" and "stack" in s.name and s.size]
        top = own[0].address + own[0].size if own else self.stack_top
        if symbol := program.symbols_by_name.get("__stack"):  # picolibc's is not in its section
            top = symbol.address
        self._in_sram = [_pages(top - 1, top), _pages(self.stack_top, self.stack_end)]
        self._in_sram += [
            _pages(area.start, area.stop) for area in (*code_areas(program), *self.flash)
        ]
        image = without(data_areas(program), [*SCRATCH, *self.flash])
        for_stack = min(PAGE_SIZE, room // 4)
        left = room - sum(map(len, image))
        room -= min(for_stack, left) if left > 0 else for_stack
        for area in image:
            if len(area) > room:
                area = area[: max((area.start + room & -PAGE_SIZE) - area.start, 0)]
                room = len(area)
            if area:
                self._in_sram.append(_pages(area.start, area.stop))
            room -= len(area)
        self._room = room
        self._in_sram = _merged(self._in_sram)

    def _take_sram(self, pages: range, size: int) -> None:
        if self._room is not None:
            self._room -= size
            self._in_sram = _merged([*self._in_sram, pages])
            for chunk in self._touched.intersection(_chunks(pages.start, pages.stop)):
                self._grant(chunk)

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
        off_chip = self.off_chip
        main = self._ranges if self._room is None else self._in_sram
        grants = []
        for area in without(main, [*off_chip, *SCRATCH, *self._suspects]):
            inner = range(area.start + PAGE_SIZE, area.stop - PAGE_SIZE)
            grants += [(area, fast), (inner, fast | layout.FAST_AROUND)]
        for place in (Place.SCRATCH_0, Place.SCRATCH_1, Place.OFF_CHIP):
            absent = without([_AREAS[place]], self._ranges)
            areas = off_chip if place == Place.OFF_CHIP else without([_AREAS[place]], absent)
            areas = without(areas, self._suspects)
            bits = (fast if self._has_waits else layout.PRESENT) | place << layout.PLACE_SHIFT
            grants += [(area, bits) for area in areas]
        for area, bits in grants:
            first, end = max(area.start, start) >> PAGE_BITS, min(area.stop, stop) >> PAGE_BITS
            if first < end:
                self._permissions[first:end] = bytes([bits]) * (end - first)
        # Fast accesses add their offset without wrapping, which only matters on these two pages.
        for page in (0, _PAGE_COUNT - 1):
            self._permissions[page] &= ~(layout.FAST_LOAD | layout.FAST_STORE)
        for page in (1, _PAGE_COUNT - 2):
            self._permissions[page] &= ~layout.FAST_AROUND
        for page in self._guarded.keys() & range((start >> PAGE_BITS) - 1, (stop >> PAGE_BITS) + 1):
            self._restrict(page)

    def _merge_ranges(self) -> None:
        grown = [(self.heap_start, self._heap_top)]
        grown += [(area.start, end) for area, end in self._allocated.items()]
        areas = [*self._fixed, *(_pages(start, end) for start, end in grown if start < end)]
        self._ranges = _merged(without(areas, self._holes))


def code_areas(program: Program) -> list[range]:
    """What the code memory holds: executable segments, without the sections of data there."""
    segments = [range(s.address, s.address + len(s.data)) for s in program.segments if s.executable]
    data = [range(s.address, s.address + s.size) for s in program.sections if s.kind != "code"]
    return without(segments, data)


def flash_areas(program: Program) -> list[range]:
    """What a system with flash keeps there: code and constants, and the padding between them."""
    areas: list[range] = []
    follows_flash = False
    for _, kind, address, size, _ in program.sections:
        if not size:
            continue
        is_flash = kind in ("code", "constant")
        if is_flash:
            is_joined = follows_flash and 0 <= address - areas[-1].stop < PAGE_SIZE
            areas.append(range(areas.pop().start if is_joined else address, address + size))
        follows_flash = is_flash
    # A cache's line is in flash only if all of it is, so the areas grow as far as variables allow.
    whole_lines = (
        range(area.start & -LONGEST_LINE, area.stop + LONGEST_LINE - 1 & -LONGEST_LINE)
        for area in areas
    )
    variables = [
        range(s.address, s.address + s.size) for s in program.sections if s.kind in ("data", "zero")
    ]
    return without(_merged([*whole_lines, *code_areas(program)]), [*SCRATCH, *variables])


def data_areas(program: Program) -> list[range]:
    """The image's data. Loads never read the code memory, so tables in the code count too."""
    reserves = [
        range(section.address, section.address + section.size)
        for section in program.sections
        if section.kind == "zero" and any(word in section.name for word in _RESERVES)
    ]
    segments = [range(s.address, s.address + s.size) for s in program.segments]
    return [*program.data_in_code, *without(segments, [*reserves, *code_areas(program)])]


def without(areas: Iterable[range], holes: Iterable[range]) -> list[range]:
    for hole in filter(None, holes):
        sides = (
            (range(a.start, min(a.stop, hole.start)), range(max(a.start, hole.stop), a.stop))
            for a in areas
        )
        areas = [side for pair in sides for side in pair if side]
    return list(areas)


def _merged(areas: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for area in sorted(filter(None, areas), key=lambda area: area.start):
        if merged and area.start <= merged[-1].stop:
            last = merged.pop()
            area = range(last.start, max(last.stop, area.stop))
        merged.append(area)
    return merged


def _ram(program: Program, address_map: AddressMap) -> list[range]:
    start, areas = address_map.ram_start, [STACK, *address_map.memory.ram]
    if start is not None or program.foreign:
        areas.append(range(max(start or 0, NULL_GUARD), _TOP))
    return [*_around_scratch(areas), *(() if start is None else SCRATCH)]


def _around_scratch(areas: list[range]) -> list[range]:
    """A page is missing on each side of a scratch memory, so that no access runs out of one."""
    edges = [edge for area in SCRATCH for edge in (area.start - PAGE_SIZE, area.stop)]
    return without(areas, [range(edge, edge + PAGE_SIZE) for edge in edges])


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
