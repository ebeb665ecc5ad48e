"""Python's view of the block that `check_layout` describes."""

import ctypes
from typing import NamedTuple

from rvhd.native import Field, Library, address_of, reserve
from rvhd.simulator import check_layout as at
from rvhd.simulator import layout
from rvhd.simulator.check_layout import ALL_BITS, Frame, Kind, Object, Origin, Row
from rvhd.simulator.layout import Arena, Slot

_WORD = ctypes.c_uint32
_PUSH = ctypes.CFUNCTYPE(None, ctypes.c_void_p, _WORD, _WORD)
_NEW_OBJECT = ctypes.CFUNCTYPE(_WORD, ctypes.c_void_p, _WORD, _WORD, _WORD, _WORD)
#: Shadow memory is compared and filled so many bytes at a time.
_PIECE = 1 << 20


class Bounds(NamedTuple):
    """The fields of an `Object`, in its order."""

    tag: int
    start: int
    end: int
    kind: Kind
    site: int


class Source(NamedTuple):
    """An unpacked `Origin`. `pc` is None if no instruction has read or caused the value."""

    cause: int
    was_read: bool
    register: int
    pc: int | None


class State:
    def __init__(self, arena: Arena) -> None:
        self._base = arena.base
        self._slots = arena.view(layout.SLOTS, layout.SLOTS_SIZE).cast("I")
        self._memory = reserve(at.SIZE)
        self._words = memoryview(self._memory).cast("I")
        arena.control.check_block = address_of(self._memory)
        #: By register.
        self.unset = self.registers(at.REGISTER_UNSET)
        self.tags = self.registers(at.REGISTER_TAGS)
        # The tag 0 names no object, and the bottom frame has none.
        self.set(Object.TAG, ALL_BITS, at.OBJECTS)
        self.set(Frame.TAG, 1 << Object.INDEX_BITS, at.FRAMES)
        self.set(Frame.RETURN_ADDRESS, at.UNKNOWN_RETURN, at.FRAMES)
        self.forget_frames()

    def link(self, library: Library) -> None:
        self._push = _PUSH(library["check_push"])
        self._new_object = _NEW_OBJECT(library["check_new_object"])

    def get(self, field: Field, owner: int = 0) -> int:
        """`owner` is the offset of a frame, a row or an object."""
        return self._words[(owner + field.offset) >> 2]

    def set(self, field: Field, value: int, owner: int = 0) -> None:
        self._words[(owner + field.offset) >> 2] = value

    def fill_row(self, row: int, *prepared: int) -> None:
        Row.PREPARED.pack_into(self._memory, row, *prepared)

    def add_bits(self, field: Field, bits: int, owner: int) -> None:
        self.set(field, self.get(field, owner) | bits, owner)

    def registers(self, offset: int) -> memoryview:
        return self._words[offset >> 2 : (offset >> 2) + 32]

    def set_register(self, number: int, tag: int = 0) -> None:
        self.unset[number], self.tags[number] = 0, tag

    def unset_register(self, number: int) -> None:
        self.unset[number], self.tags[number] = ALL_BITS, Origin.NEVER_SET

    def source(self, origin: int) -> Source:
        slot = (origin >> Origin.SLOT_SHIFT) * Slot.SIZE
        pc = self._slots[(slot + Slot.PC.offset) >> 2] if 0 < slot < layout.SLOTS_SIZE else None
        register = origin >> Origin.REGISTER_SHIFT & 31
        return Source(origin & Origin.CAUSE, bool(origin & Origin.WAS_READ), register, pc)

    @property
    def frames(self) -> range:
        """The frames' offsets, from the top down, without the bottom one."""
        return range(self.get(at.TOP), at.FRAMES, -Frame.SIZE)

    def push(self, return_address: int, callee: int) -> int:
        self._push(self._base, return_address, callee)
        return self.get(at.TOP)

    def forget_frames(self) -> None:
        self.set(at.TOP, at.FRAMES)
        self.set(at.ALLOCATOR_FRAME, 0)

    def new_object(self, start: int, size: int, kind: Kind, site: int = 0) -> int:
        return int(self._new_object(self._base, start, size, kind, site))

    def entry_of(self, tag: int) -> int:
        return at.OBJECTS + Object.SIZE * (tag % (1 << Object.INDEX_BITS))

    def frame_of(self, tag: int) -> int:
        return at.FRAMES + Frame.SIZE * (tag % (1 << Object.INDEX_BITS))

    def bounds(self, tag: int) -> Bounds | None:
        first = self.entry_of(tag) >> 2
        its_tag, start, end, kind, site = self._words[first : first + len(Bounds._fields)]
        return Bounds(tag, start, end, Kind(kind), site) if its_tag == tag else None

    def fill(self, address: int, size: int, is_set: bool) -> None:
        """Shadow pages that are already right stay untouched, and so cost nothing."""
        words = range(address & -4, address + size + 3 & -4)
        for table, span, byte in (
            (at.UNSET, range(address, address + size), b"\0" if is_set else b"\xff"),
            (at.TAGS, words, b"\0"),
        ):
            for start in span[::_PIECE]:
                piece = slice(table + start, table + min(start + _PIECE, span.stop))
                if self._memory[piece] != (wanted := byte * (piece.stop - piece.start)):
                    self._memory[piece] = wanted

    def copy(self, target: int, source: int, size: int) -> None:
        for table in (at.UNSET, at.TAGS):
            self._memory.move(table + target, table + source, size)

    def first_unset(self, address: int, size: int) -> int | None:
        found = self._memory.find(b"\xff", at.UNSET + address, at.UNSET + address + size)
        return None if found < 0 else found - at.UNSET

    def tag_word(self, address: int, tag: int) -> None:
        self._words[(at.TAGS + address) >> 2] = tag
