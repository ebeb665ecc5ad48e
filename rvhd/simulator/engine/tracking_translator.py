"""Translates a region for a machine that follows calls; see `rvhd.simulator.calls`."""

from collections.abc import Iterator

from rvhd.flow import RA_BIT
from rvhd.isa import InstructionSet
from rvhd.isa.registers import SP
from rvhd.native import USUALLY, Term
from rvhd.simulator.calls import Tracking, call_code, call_layout
from rvhd.simulator.engine import convention
from rvhd.simulator.engine.guest_state import GuestState, counter_homes
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.simulator.engine.semantics import Lowered
from rvhd.simulator.engine.translator import RegionTranslator
from rvhd.simulator.layout import CLOCK_BITS, NATIVE_MARGIN
from rvhd.system.timing import Timing


class TrackingTranslator(RegionTranslator):
    """Counts in the row of the context that the region is entered in, and leaves if that changes.

    Regions are cut at marked addresses, so only a region's first block can be marked.
    """

    is_tracking = True

    def __init__(
        self,
        region: Region,
        isa: InstructionSet,
        timing: Timing,
        counters: Iterator[int],
        tracking: Tracking,
    ) -> None:
        super().__init__(region, isa, timing, counters)
        self._tracking = tracking

    def may_call_unmarked(self, block: Block, target: Term) -> bool:
        is_seen = block.flow == "call" and self._tracking.sees_every_call
        return is_seen and target not in self._tracking.marks

    def _enter(self, state: GuestState) -> None:
        f, start = self.f, self.region.start

        def interpret() -> None:
            convention.return_from_region(f, start | 1, "%clock", state.read)

        def start_measuring() -> None:
            left = f.let(f"ashr i64 %clock, {CLOCK_BITS}")
            spare = f.let(f"sub i64 {f.get(call_code.MEASURED_LEFT)}, {left}")
            with f.when(f.let(f"icmp sle i64 {spare}, {NATIVE_MARGIN}")):
                interpret()
            f.set(call_code.MEASURED_LEFT, spare)

        if start in self._tracking.marks:
            with f.when(f.let(f"icmp eq i32 %pc, {start}"), USUALLY):
                if self._tracking.sees_every_call:
                    following = call_code.next_context(f, start, interpret)
                else:
                    following = f.let(f"or i64 {f.get(call_code.CONTEXT)}, {call_layout.MEASURED}")
                call_code.arrive(f, following, start_measuring)
        self._context = f.get(call_code.CONTEXT)
        self._size_line = f.reserve_line()
        cells = f.at(8 * self._first_counter, "@counters")
        find_row = call_code.region_row if self._tracking.sees_every_call else call_code.either_row
        row = find_row(f, cells, "%row_size")
        self._counter_array = f.at(call_layout.ROW_HEADER - 8 * self._first_counter, row)

    def _define_counters(self) -> None:
        size = call_layout.ROW_HEADER + 8 * len(self.counters)
        self.f.lines[self._size_line] = f"%row_size = add i64 {size}, 0"
        self.f.lines[self._homes_line] = counter_homes(self.counters, self._counter_array)

    def _lower_block(self, block: Block, state: GuestState) -> Lowered:
        f = self.f
        if block.start in self._tracking.marks and len(block.incoming) > 1:
            # A jump within the region must pass the mark, unless the way in did.
            with f.when(f.let(f"icmp ne i32 %pc, {block.start}")):
                counter = self._add_exit(block, taken=False, position=0)
                way_out = Edge(None, None, block.start, 1, counter=counter)
                self._leave(way_out, state.copy(), block.start)
        return super()._lower_block(block, state)

    def _call(self, block: Block, target: Term, state: GuestState) -> GuestState:
        call_code.push(self.f, block.end & 0xFFFFFFFF, state.read(SP))
        if self.may_call_unmarked(block, target):
            call_code.enter_callee(self.f, target)
        return super()._call(block, target, state)

    def _unchanged_by_calls(self) -> list[str]:
        return [f"icmp eq i64 {self.f.get(call_code.CONTEXT)}, {self._context}"]

    def _select_edge(self, block: Block, target: Term, state: GuestState) -> None:
        f, edges = self.f, block.outgoing
        if block.flow in ("indirect", "return"):
            is_ret = bool(block.instructions[-1].reads & RA_BIT)
            if is_ret:
                state.flush()
            call_code.pop(f, target, "true" if is_ret else "false")
            context = f.get(call_code.CONTEXT)
            with f.when(call_code.differ_in_measuring(f, context, self._context), None):
                clock = state.now()
                f.add_to(call_code.MEASURED_LEFT, f.let(f"ashr i64 {clock}, {CLOCK_BITS}"))
            if len(edges) > 1:
                with f.when(f.let(f"icmp ne i64 {context}, {self._context}")):
                    self._follow(edges[-1], state.copy(), target)
        super()._select_edge(block, target, state)
