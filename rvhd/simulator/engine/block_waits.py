"""Wait states and caches in translated code, where most look-ups are known to be needless."""

from rvhd.isa.behaviour import Access
from rvhd.isa.words import WORD
from rvhd.native import Function, Term
from rvhd.simulator import wait_layout
from rvhd.simulator.engine import runtime, wait_code
from rvhd.simulator.engine.guest_state import GuestState
from rvhd.simulator.engine.regions import Block
from rvhd.simulator.engine.semantics import Lowered
from rvhd.simulator.layout import CLOCK_BITS, control
from rvhd.system.hierarchy import WORD_BYTES, wait_states_at
from rvhd.system.tally import Wait
from rvhd.system.timing import Timing


def fetching_positions(block: Block, timing: Timing) -> set[int]:
    """The first instruction of a block, and each that reaches into another line or word."""
    if not timing.hierarchy.slows_fetch:
        return set()
    cache = timing.hierarchy.instruction_cache
    if timing.prefetch and not cache:  # each has its part in emptying the queue
        return set(range(len(block.addresses)))
    unit = cache.line if cache else WORD_BYTES
    lasts = [(end - 1) // unit for end in (*block.addresses[1:], block.end)]
    return {n for n, last in enumerate(lasts) if n == 0 or last != lasts[n - 1]}


class BlockWaits:
    """Its methods are called for the block's instructions in order."""

    def __init__(
        self, f: Function, block: Block, timing: Timing, alignment: int, is_tracking: bool
    ) -> None:
        self._f, self._block, self._timing = f, block, timing
        self._alignment, self._is_tracking = alignment, is_tracking
        self._fetching = fetching_positions(block, timing)
        #: What `overlap` holds, where that is known.
        self._overlap: int | None = None

    def before(self, position: int, state: GuestState) -> None:
        if position not in self._fetching:
            return
        f, pc = self._f, self._block.addresses[position]
        size = self._block.instructions[position].size
        if cache := self._timing.hierarchy.instruction_cache:
            # Within a block, only the line that it reaches into can be missing.
            first = pc if position == 0 else pc + size - 1
            lines = sorted({address >> cache.line_bits for address in (first, pc + size - 1)})
            with f.when(wait_code.lacks_lines(f, lines)):
                if len(lines) > 1 or self._is_tracking:
                    wait_code.fetch(f, pc, size, self._row(pc), 0)
                else:
                    waits = wait_states_at(self._timing.hierarchy.fetch_map, first & WORD)
                    wait_code.fetch_line(f, lines[0], self._row(pc), cache.miss_cycles(waits))
        elif position and not (self._timing.prefetch or self._is_tracking):
            self._wait_for_word(position)
        else:
            spent = f.let(f"and i64 {state.now()}, {(1 << CLOCK_BITS) - 1}")
            cycles = f.let(f"add i64 {spent}, {f.get(control('cycles'))}")
            wait_code.fetch(f, pc, size, self._row(pc), cycles)

    def _wait_for_word(self, position: int) -> None:
        """Within a block, and without prefetching, the wait for the next word is known now."""
        f, block, timing = self._f, self._block, self._timing
        pc = block.addresses[position]
        last = pc + block.instructions[position].size - 1
        waits = wait_states_at(timing.hierarchy.fetch_map, last & WORD) - (self._overlap or 0)
        f.set(wait_layout.field("held_word"), last // WORD_BYTES)
        if waits > 0:
            f.add_to(control("event_cycles"), waits)
            f.add_to(wait_code.counter(Wait.FETCH_CYCLES), waits, self._row(pc))

    def after(self, position: int, lowered: Lowered) -> None:
        if not self._fetching:
            return
        f, block, overlap = self._f, self._block, 0
        if lowered.target is None:
            overlap = int(bool(block.charges[position].stalls & self._timing.bubble_stalls))
        elif not self._timing.hierarchy.instruction_cache:
            wait_code.note_jump(f, lowered.condition)
        if self._timing.prefetch and not self._timing.hierarchy.instruction_cache:
            decoded = block.instructions[position]
            rereads = int(bool(decoded.reads & decoded.writes))
            wait_code.describe_previous(f, decoded.instruction, rereads, overlap)
        is_read_next = position + 1 in (*self._fetching, len(block.instructions))
        if is_read_next and overlap != self._overlap:
            f.set(wait_layout.field("overlap"), overlap)
            self._overlap = overlap

    def serve(self, pc: int, access: Access, address: Term, is_aligned: bool) -> None:
        f, hierarchy = self._f, self._timing.hierarchy
        bits = wait_layout.line_bits(hierarchy, "data")
        state = wait_code.data_state(f, access, address, bits, is_aligned)
        served = wait_layout.FREE
        usual_cycles = max(hierarchy.data_wait_states, int(self._timing.caches_main))
        if not self._is_tracking and access.stored is None and hierarchy.data_cache:
            wait_code.count_hit(f, state, self._row(pc))
            served |= wait_layout.CACHED
        elif not self._is_tracking and usual_cycles:
            looks_up = int(bool(hierarchy.data_cache))
            wait_code.count_usual(f, state, self._row(pc), usual_cycles, looks_up)
            served |= wait_layout.USUAL
        with f.when(f.lacks_bits("i8", state, served)):
            wait_code.serve(f, pc, self._slot(pc), access, address)

    def _slot(self, pc: int) -> str:
        return runtime.find_slot(self._f, pc, self._alignment)[0]

    def _row(self, pc: int) -> str:
        return wait_code.row_at(self._f, pc, self._alignment)
