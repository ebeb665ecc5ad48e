"""Generated code that checks whole windows of memory."""

from __future__ import annotations

from collections.abc import Iterable

from rvhd.isa.registers import SP
from rvhd.native import Function, Term
from rvhd.simulator import layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.affine import Terms
from rvhd.simulator.engine.guest_state import GuestState
from rvhd.simulator.engine.windows import Window
from rvhd.simulator.layout import PAGE_SIZE

#: What one look-up shows for sp. Stacks are seldom near code or the edge of memory.
_AROUND = Window(-PAGE_SIZE, PAGE_SIZE, 4, layout.FAST_STORE)


class Guard:
    """Gathers look-ups in the permission table, to be tested by one branch."""

    def __init__(self, f: Function, state: GuestState, is_roomy: bool = False) -> None:
        """Where memory is roomy, a window may be checked together with the page after it."""
        self._f = f
        self._state = state
        self._is_roomy = is_roomy
        #: For each mask of bits that are needed: what has been found, all ANDed together.
        self._found: dict[int, str] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add_register(self, register: int, window: Window) -> None:
        """Check a window on a register. The state takes it as checked from here on."""
        state = self._state
        if state.is_checked(register, window):
            return
        base = state.read(register)
        if register == SP and _AROUND.covers(window):
            self._look_up(base, 0, _AROUND._replace(permission=layout.FAST_AROUND))
            state.note_checked(register, _AROUND)
        else:
            state.note_checked(register, self._add_window(base, window))

    def add_range(self, terms: Terms, window: Window) -> None:
        match terms:
            case ():
                self.add_register(0, window)
            case ((register, 1),):
                self.add_register(register, window)
            case _:
                self._add_window(sum_of(self._f, self._state, terms), window)

    def add_two_pages(self, base: Term, offset: int, window: Window) -> None:
        """Check the page at that offset and the next, whose permissions one load finds."""
        self._look_up(base, offset, window._replace(permission=window.permission * 0x101), "i16")

    def fails(self) -> str:
        """An i1 that is set if any look-up lacked a permission."""
        f = self._f
        missing = None
        for mask, found in self._found.items():
            if len(self._found) == 1 and mask.bit_count() == 1:
                return f.lacks_bits("i8", found, mask)
            found = f.let(f"zext {'i8' if mask < 0x100 else 'i16'} {found} to i32")
            lacking = f.let(f"and i32 {f.let(f'xor i32 {found}, -1')}, {mask}")
            missing = f.let(f"or i32 {missing}, {lacking}") if missing else lacking
        return f.let(f"icmp ne i32 {missing}, 0")

    def _add_window(self, base: Term, window: Window) -> Window:
        """Gives the window that is checked, which may be wider."""
        low, high = window.low, window.high
        if self._is_roomy and low < high <= low + PAGE_SIZE and isinstance(base, str):
            self.add_two_pages(base, low, window)
            return window._replace(high=low + PAGE_SIZE)
        offsets: Iterable[int] = (*range(low, high, PAGE_SIZE), high)
        if isinstance(base, int):
            offsets = {(base + offset) // PAGE_SIZE: offset for offset in offsets}.values()
        for offset in offsets:
            self._look_up(base, offset, window)
        return window

    def _look_up(self, base: Term, offset: int, window: Window, type: str = "i8") -> None:
        f, mask = self._f, window.permission
        found = runtime.permissions(f, f.add(base, offset), window.alignment, type)
        if mask in self._found:
            found = f.let(f"and {type} {self._found[mask]}, {found}")
        self._found[mask] = found


def sum_of(f: Function, state: GuestState, terms: Terms) -> Term:
    total: Term = 0
    for register, factor in terms:
        value = state.read(register)
        term = value if factor == 1 else f.let(f"mul i32 {value}, {factor}")
        total = f.let(f"add i32 {total}, {term}") if total else term
    return total
