"""Python's side of call tracking: it answers native code, follows traps, and reads the rows."""

import ctypes
import struct
import threading
from collections import defaultdict

from rvhd.costs.sampling import NEVER
from rvhd.errors import RvhdError
from rvhd.isa.registers import SP
from rvhd.isa.words import WORD
from rvhd.native import Library, address_of, reserve
from rvhd.simulator import layout
from rvhd.simulator.calls import call_layout as at
from rvhd.simulator.calls.contexts import Contexts
from rvhd.simulator.layout import Arena
from rvhd.system.tally import Events, Site, Tally, new_tally

#: The return address, sp, the caller's context, and whether a trap has opened the frame.
_FRAME = struct.Struct("=4I")
#: A row's key and size.
_HEADER = struct.Struct("=QQ")
_FIND_ROW = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
#: The bottom frame's return address. It is odd, so no jump leads there.
_NO_ADDRESS = 1
#: Beyond so many suspended tasks, the oldest is taken to have ended.
_MAX_SUSPENDED = 10_000


class CallTracker:
    def __init__(self, arena: Arena, contexts: Contexts) -> None:
        self.contexts = contexts
        self._base, self._control = arena.base, arena.control
        self._registers = arena.view(layout.REGISTERS, 128).cast("I")
        memory = reserve(at.SIZE)
        self.bytes, self.longs = memoryview(memory), memoryview(memory).cast("q")
        self._address = address_of(memory)
        self._rows: dict[int, list[tuple[int, int]]] = {}
        self._rows_end = at.ROWS
        self._lock = threading.Lock()
        #: The frames and the context of what was interrupted, by the pc and sp that resume it.
        self._suspended: dict[tuple[int, int], tuple[bytes, int]] = {}
        self._was_interrupted = False
        #: By context: what Python counted, and the counts of code that has been overwritten.
        self.retired: defaultdict[int, Tally] = defaultdict(new_tally)

        watches = arena.view(layout.WATCHES, 1 << 30)
        for mark in contexts.tracking.marks:
            word, within = divmod(mark, layout.WATCH_SIZE)
            watches[word] |= layout.CALL_MARK << within
        _FRAME.pack_into(self.bytes, at.STACK, _NO_ADDRESS, 0, at.ROOT, 0)
        self._control.call_block = self._address
        self._control.last_frame = self._address + at.STACK + at.STACK_SIZE - at.FRAME_SIZE
        self._control.measured_left = NEVER

    def link(self, library: Library) -> None:
        for name in at.HELPERS:
            setattr(self._control, name, library[name])
        self._find_row = _FIND_ROW(library["find_row_for_python"])

    def restart(self) -> None:
        """Python has called the code at pc, so no earlier call is under way."""
        self._suspended.clear()
        self._start_at(self._control.pc)

    def choose_context(self, address: int) -> None:
        """Tell native code which context follows the current one at an address."""
        row = self._find_row(self._base, at.owner(address, at.TRANSITION), at.TRANSITION_SIZE)
        self._check_room()
        following = self.contexts.after(self._control.context, address)
        self.longs[(row - self._address + at.NEXT_CONTEXT.offset) >> 3] = following

    def count_system_instruction(self, site: Site, stalls: tuple[int, ...]) -> None:
        control = self._control
        self.retired[control.context][site].add(Events(1, stalls=stalls))
        if control.context & at.MEASURED:
            control.measured_left -= 1
            control.last_measured = control.instructions + 1

    def arrive(self, pc: int) -> None:
        """Change context at a marked address where native code has stopped before doing so."""
        control = self._control
        if pc in self.contexts.tracking.marks:
            following = self.contexts.after(control.context, pc)
            if following & at.MEASURED and not control.context & at.MEASURED:
                control.measured_calls += 1
            control.context = following

    def enter_trap(self, site: Site, size: int, handler: int) -> None:
        """The handler runs as if the instruction that trapped had called it."""
        control = self._control
        top = control.call_top - self._address + at.FRAME_SIZE
        if self._address + top >= control.last_frame:  # handlers that never return
            top -= at.FRAME_SIZE
        following = site[0] + size & WORD
        _FRAME.pack_into(self.bytes, top, following, self._registers[SP], control.context, 1)
        control.call_top = self._address + top
        self._enter_callee(handler)

    def enter_interrupt(self, pc: int, handler: int) -> None:
        """Nothing has called the handler, so it runs outside all calls that are under way."""
        self.arrive(pc)
        self._was_interrupted = True
        self._suspend(pc, self._registers[SP])
        self._start_at(handler)
        self.arrive(handler)

    def leave_trap(self, target: int) -> None:
        """An `mret` outside any handler is a mere jump. Among interrupts, it may change tasks."""
        control, sp = self._control, self._registers[SP]
        for top in range(control.call_top - self._address, at.STACK, -at.FRAME_SIZE):
            following, its_sp, context, is_trap = _FRAME.unpack_from(self.bytes, top)
            if is_trap:
                control.call_top, control.context = self._address + top - at.FRAME_SIZE, context
                if sp == its_sp or not self._was_interrupted:
                    return
                self._suspend(following, its_sp)
                break
        if task := self._suspended.pop((target, sp), None):
            frames, control.context = task
            self.bytes[at.STACK : at.STACK + len(frames)] = frames
            control.call_top = self._address + at.STACK + len(frames) - at.FRAME_SIZE
        elif self._was_interrupted:
            self._start_at(target)

    def rows_of(self, owner: int) -> list[tuple[int, int]]:
        """Each context, and its row's offset in `bytes`. Safe to call from another thread."""
        with self._lock:
            end = at.ROWS + self.longs[at.USED.offset >> 3]
            while self._rows_end < end:
                key, size = _HEADER.unpack_from(self.bytes, self._rows_end)
                context, its_owner = divmod(key, 1 << at.CONTEXT_SHIFT)
                self._rows.setdefault(its_owner, []).append((context, self._rows_end))
                self._rows_end += size
            return list(self._rows.get(owner, ()))

    def clear_rows(self, pc: int) -> None:
        for kind in (at.INSTRUCTION, at.MEMORY, at.PATH, at.WAITS):
            for _, row in self.rows_of(at.owner(pc, kind)):
                _, size = _HEADER.unpack_from(self.bytes, row)
                self.bytes[row + at.ROW_HEADER : row + size] = bytes(size - at.ROW_HEADER)

    def used_rows(self) -> range:
        """The host addresses of all rows."""
        self._check_room()
        start = self._address + at.ROWS
        return range(start, start + self.longs[at.USED.offset >> 3])

    def _start_at(self, address: int) -> None:
        self._control.call_top, self._control.context = self._address + at.STACK, at.ROOT
        self._enter_callee(address)

    def _suspend(self, pc: int, sp: int) -> None:
        if len(self._suspended) >= _MAX_SUSPENDED:
            del self._suspended[next(iter(self._suspended))]
        end = self._control.call_top - self._address + at.FRAME_SIZE
        self._suspended[pc, sp] = bytes(self.bytes[at.STACK : end]), self._control.context

    def _enter_callee(self, address: int) -> None:
        """A marked address is left to native code, which must see a measured call begin."""
        if address not in self.contexts.tracking.marks:
            self._control.context = self.contexts.after(self._control.context, address)

    def _check_room(self) -> None:
        if self.longs[at.SPARE_ROW >> 3]:
            limit = at.ROWS_SIZE >> 20
            raise RvhdError(f"the counts of this run's calls take more than {limit} MiB")
