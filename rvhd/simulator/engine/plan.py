"""What the translator decides about a region before it writes any code."""

from collections.abc import Iterator

from rvhd.flow import registers_in, written_by
from rvhd.simulator.engine import counting
from rvhd.simulator.engine.diamonds import find_diamonds
from rvhd.simulator.engine.hoisting import Hoisting
from rvhd.simulator.engine.leases import LeasedLoop
from rvhd.simulator.engine.loops import FIRST_COUNTER, Scope, choose_carried, find_scopes
from rvhd.simulator.engine.regions import Block, Edge, Region
from rvhd.simulator.engine.stores import DelayedStores
from rvhd.simulator.engine.windows import Window, merge, window_of
from rvhd.simulator.layout import CLOCK_BITS
from rvhd.system.stalls import Charge
from rvhd.system.timing import Timing

#: A register that is read within this many instructions of a join is carried over it.
_LOOKAHEAD = 16
_LIKELY = 0.7
#: A lease costs as much as the bookkeeping of about so many rounds.
_MIN_LEASED_ROUNDS = 6


def tick(charge: Charge) -> int:
    """What an instruction adds to the clock."""
    return charge.cycles - (1 << CLOCK_BITS)


def _only_back_edge(loop: Scope) -> Edge | None:
    back = [edge for edge in loop.own[0].incoming if edge.is_back]
    return back[0] if len(back) == 1 else None


def _widen(windows: dict[int, Window], register: int, window: Window) -> None:
    known = windows.setdefault(register, window)
    if not known.covers(window):
        windows[register] = merge([known, window])


class Plan:
    def __init__(self, region: Region, timing: Timing, counters: Iterator[int]) -> None:
        self.scopes = find_scopes(region)
        self.hoisting = Hoisting(self.scopes)
        loops = [scope for scope in dict.fromkeys(self.scopes.values()) if scope.header]
        #: The loops that take leases, each with its back edge if it has only one.
        leasing = {loop: _only_back_edge(loop) for loop in loops if self._is_worth_leasing(loop)}
        counting.choose_tree(region, counters, free=set(filter(None, leasing.values())))
        free_counters = {loop: edge.counter if edge else None for loop, edge in leasing.items()}
        for loop in loops:
            choose_carried(loop, free_counters.get(loop))
        self.diamonds = find_diamonds(region, self.scopes, timing)
        #: Blocks that are translated as part of a diamond.
        self.arms = {arm.block for d in self.diamonds.values() for arm in (d.taken, d.not_taken)}
        self._ways_in = {block: len(block.incoming) for block in region.blocks}
        for diamond in self.diamonds.values():
            self._ways_in[diamond.join] -= 1

        #: The clock's `pending` at each block's start, such that its busiest way in adds nothing.
        self.pending: dict[Block, int] = {}
        for block in region.blocks:
            forward = (edge for edge in block.incoming if not edge.is_back)
            self.pending[block] = self._pending_after(max(forward, key=lambda edge: edge.weight))
        # A loop's header does the bookkeeping for its busiest back edge, which can then be a bare
        # branch. The other ways in take back in advance what the header will add.
        #: The clock's `pending` with which every edge arrives at a join.
        self.arriving = dict(self.pending)
        #: The counter that a loop's header increments.
        self.header_counters: dict[Block, int] = {}
        for block in region.blocks:
            if back := [edge for edge in block.incoming if edge.is_back]:
                busiest = max(back, key=lambda edge: edge.weight)
                self.arriving[block] = self._pending_after(busiest)
                counter, carried = busiest.counter, self.scopes[block].carried
                if len(back) == 1 and counter is not None and FIRST_COUNTER + counter in carried:
                    self.header_counters[block] = counter
        self.leased = {loop: self._leased(loop, counter) for loop, counter in free_counters.items()}

        #: The registers read and written by each instruction of a block and a few likely next.
        self._ahead: dict[Block, list[tuple[int, int]]] = {}
        for block in reversed(region.blocks):
            own = [(decoded.reads, decoded.writes) for decoded in block.instructions]
            self._ahead[block] = own + self._likely_after(block)[:_LOOKAHEAD]

        #: By position, the base register and window of each access that is checked in its block.
        self.unhoisted: dict[Block, dict[int, tuple[int, Window]]] = {}
        #: The windows that the blocks after a block are likely to need, by base register.
        self.windows_after: dict[Block, dict[int, Window]] = {}
        self._plan_windows(region)
        self.stores = DelayedStores(region, self.diamonds, self.unhoisted)

    def loops_entered(self, edge: Edge) -> list[Scope]:
        """The loops that an edge leads into, outermost first."""
        assert edge.target is not None
        already = set(self.scopes[edge.source].loops()) if edge.source else set()
        return [loop for loop in self.scopes[edge.target].loops() if loop not in already][::-1]

    def joins(self, block: Block) -> bool:
        return self._ways_in[block] > 1

    def can_delay_store(self, register: int, block: Block, position: int) -> bool:
        """Whether what the instruction there writes to a register need not be stored yet."""
        if block in self.arms:  # it may turn out not to count, so it must store nothing
            return True
        is_overwritten = self.stores.results[block][position] >> register & 1
        return bool(is_overwritten) or register in self.scopes[block].dirty

    def table_read_at(self, block: Block, position: int) -> int | None:
        """The register of a table that is indexed there, if a host register can point to it."""
        if self.unhoisted[block] or not self.scopes[block].has_spare_registers():
            return None
        return self.hoisting.tables.get((block, position))

    def unstored_on_arrival(self, block: Block) -> set[int]:
        return self.scopes[block].dirty.union(self.stores.on_arrival(block))

    def read_soon(self, block: Block) -> list[int]:
        """The registers whose values at the block's start are likely to be wanted."""
        wanted = written = 0
        for reads, writes in self._ahead[block][:_LOOKAHEAD]:
            wanted |= reads & ~written
            written |= writes
        return registers_in(wanted)

    def _is_worth_leasing(self, loop: Scope) -> bool:
        if loop.header is None or loop.makes_calls() or not loop.is_simple():
            return False
        is_long = loop.header.count >= _MIN_LEASED_ROUNDS * loop.entries()
        return is_long or bool(self.hoisting.moving[loop])

    def _leased(self, loop: Scope, counter: int | None) -> LeasedLoop:
        longest: dict[Block | None, int] = {}  # from each block's start to the end of the round
        for block in reversed(loop.own):
            onward = max((longest.get(edge.target, 0) for edge in block.outgoing), default=0)
            longest[block] = onward + (len(block.instructions) << CLOCK_BITS)
        header = loop.own[0]
        usual = self.pending[header] - self.arriving[header]
        return LeasedLoop(self.hoisting.moving[loop], usual, longest[header], counter)

    def _plan_windows(self, region: Region) -> None:
        at_start: dict[Block | None, dict[int, Window]] = {}
        for block in reversed(region.blocks):
            after = self.windows_after[block] = {}
            for edge in block.usual_edges():
                for register, window in at_start.get(edge.target, {}).items():
                    _widen(after, register, window)
            written = written_by(block.instructions)
            wanted = at_start[block] = {r: w for r, w in after.items() if not written >> r & 1}
            unhoisted = self.unhoisted[block] = {}
            written = 0
            for position, decoded in enumerate(block.instructions):
                needed = window_of(decoded)
                if needed and (block, position) not in self.hoisting.covered:
                    unhoisted[position] = needed
                    if not written >> needed[0] & 1 and not block.takes_slow_path:
                        _widen(wanted, *needed)
                written |= decoded.writes

    def _pending_after(self, edge: Edge) -> int:
        source = edge.source
        if source is None or source.flow == "call":
            return 0
        return self.pending[source] + sum(map(tick, source.charges)) + edge.cycles

    def _likely_after(self, block: Block) -> list[tuple[int, int]]:
        """The reads and writes along the likely path, as far as the next join or call."""
        if diamond := self.diamonds.get(block):
            rest = [] if self.joins(diamond.join) else self._ahead[diamond.join]
            return [(0, diamond.writes), *rest]
        edge = max(block.outgoing, key=lambda edge: edge.weight)
        if block.flow == "call" or edge.weight < _LIKELY * block.count:
            return []
        if edge.target is None or self.joins(edge.target):
            return []
        return self._ahead[edge.target]
