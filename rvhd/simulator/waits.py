"""Python's side of wait states and caches: it sets them up, and fetches for what Python runs."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence

from rvhd.native import Library
from rvhd.simulator import layout
from rvhd.simulator import wait_layout as at
from rvhd.simulator.layout import Arena
from rvhd.system.hierarchy import WORD_BYTES, Cache, wait_states_at
from rvhd.system.tally import Events, Wait
from rvhd.system.timing import Timing

_NO_COUNTS = memoryview(bytes(len(Wait) * at.COUNTER_SIZE)).cast("q")
_FETCH = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32)


class CacheState:
    def __init__(self, arena: Arena, side: str, cache: Cache) -> None:
        self.cache = cache
        self._lines = arena.view(at.LINES[side], at.LINES_SIZE)
        self._entries = arena.view(at.SETS[side], cache.sets * (1 + cache.ways) * at.ENTRY_SIZE)

    def __contains__(self, address: int) -> bool:
        return self._lines[address >> self.cache.line_bits] & at.CACHED != 0

    def holds_any(self, address: int, size: int) -> bool:
        bits = self.cache.line_bits
        lines = self._lines[address >> bits : (address + size - 1 >> bits) + 1]
        return any(state & at.CACHED for state in set(bytes(lines)))

    def addresses(self) -> list[int]:
        """The addresses of the lines that it holds, each set's oldest first."""
        found = []
        for oldest, *ways in struct.iter_unpack(f"={1 + self.cache.ways}I", self._entries):
            found += [entry - 1 for entry in ways[oldest:] + ways[:oldest] if entry]
        return [line << self.cache.line_bits for line in found]

    def empty(self) -> None:
        for address in self.addresses():
            self._lines[address >> self.cache.line_bits] = 0
        self._entries[:] = bytes(len(self._entries))


class Waits:
    def __init__(self, arena: Arena, timing: Timing, in_flash: Sequence[range]) -> None:
        hierarchy = timing.hierarchy
        self._base, self._machine_control = arena.base, arena.control
        self._control = at.WaitControl.from_buffer(arena.map, arena.origin + layout.WAIT_CONTROL)
        self._counters = arena.view(at.ROWS, at.ROWS_SIZE).cast("q")
        self._slows_fetch = hierarchy.slows_fetch
        #: The address map of each side: "fetch" and "data".
        self.maps = {"fetch": hierarchy.fetch_map, "data": hierarchy.data_map(in_flash)}
        self.caches: dict[str, CacheState] = {}
        for side, cache in (("fetch", hierarchy.instruction_cache), ("data", hierarchy.data_cache)):
            spans = b"".join(at.SPAN.pack(*span) for span in self.maps[side])
            arena.view(at.MAPS[side], len(spans))[:] = spans
            setattr(self._control, f"{side}_line_bits", at.line_bits(hierarchy, side))
            if cache:
                setattr(self._control, f"{side}_set_mask", cache.sets - 1)
                setattr(self._control, f"{side}_ways", cache.ways)
                self.caches[side] = CacheState(arena, side, cache)
        if not hierarchy.slows_fetch:
            arena.view(at.LINES["fetch"], 1)[0] = at.FREE
        self._control.caches_main = timing.caches_main
        self._control.usual_data_wait = hierarchy.data_wait_states
        self._control.store_cycles = max(hierarchy.data_wait_states, timing.caches_main)
        self._control.looks_up = bool(hierarchy.data_cache)
        self._control.prefetch = timing.prefetch
        self._control.stages = timing.stages
        self._control.bubbles = timing.bubble_stalls
        self._control.arrival = -layout.NO_DEADLINE
        self._control.next_word = timing.prefetch  # so that no word is under way
        self.redirect()

    def link(self, library: Library) -> None:
        self._library = library
        for name in at.HELPERS:
            setattr(self._control, name, library[name])
        self._fetch = _FETCH(library["fetch_for_python"])

    def fetch(self, pc: int, size: int) -> Events | None:
        """Wait for an instruction that no engine has fetched. Gives what there is to count."""
        if not self._slows_fetch:
            return None
        control = self._machine_control
        context, control.context = control.context, 0  # the caller counts for the context
        self._fetch(self._base, pc, size)
        control.context = context
        row = self._counters[:: at.COLUMN_SIZE // at.COUNTER_SIZE]
        counts, row[:] = tuple(row), _NO_COUNTS
        return Events(waits=counts) if any(counts) else None

    def after_system(self, action: str | None) -> None:
        """Python has carried out an instruction. All but `wfi` have the next fetched anew."""
        self._control.overlap = self._control.previous = 0
        if action:
            self.redirect()
        if action == "fence.i" and "fetch" in self.caches:
            self.caches["fetch"].empty()

    def redirect(self) -> None:
        """What is fetched next is fetched anew."""
        self._control.held_word, self._control.overlap = at.REDIRECTED, 0
        self._control.previous = 0

    @property
    def unrecorded_wait(self) -> int:
        """In a traced run: how long the instruction at pc has waited for its words so far."""
        return int(self._control.fetch_wait)

    def take_record(self) -> tuple[int, int]:
        """The fetch wait and the flags that the next trace record would have."""
        control = self._control
        taken = control.fetch_wait, control.served
        control.fetch_wait = control.served = 0
        return taken

    def upcoming_wait(self, pc: int, size: int, is_target: bool = False) -> int:
        """What fetching an instruction would take now, on a core that does not prefetch."""
        state, control, spans = self.caches.get("fetch"), self._control, self.maps["fetch"]
        unit = state.cache.line if state else WORD_BYTES
        cycles = 0
        for address in {pc & -unit, (pc + size - 1) % (1 << 32) & -unit}:
            waits = wait_states_at(spans, address)
            if state and address not in state:
                cycles += state.cache.miss_cycles(waits)
            elif not state and (is_target or control.held_word - address // unit not in (0, 1)):
                cycles += waits
        return cycles if is_target else max(cycles - int(control.overlap), 0)
