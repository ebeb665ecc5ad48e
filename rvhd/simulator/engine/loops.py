"""Finds a region's loops, and decides what stays in host registers round each.

Elsewhere a guest register is stored as soon as its value is final, so leaving translated code costs
nothing and LLVM has little to allocate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rvhd.flow import inputs_of, registers_in, written_by
from rvhd.simulator.engine.regions import Block, Region

#: Counter n is treated as a register with the number FIRST_COUNTER + n.
FIRST_COUNTER = 32
#: What x86-64 has to spare beside base, the clock and scratch values.
_MAX_CARRIED = 11


class Scope:
    """A loop or, without a header, all that lies outside the loops."""

    def __init__(self, header: Block | None = None, outer: Scope | None = None) -> None:
        self.header = header
        self.outer = outer
        #: In reverse postorder: its blocks with those of inner loops, and without them.
        self.blocks: list[Block] = []
        self.own: list[Block] = []
        #: The registers that are in host registers wherever paths join.
        self.carried: list[int] = []
        #: The carried registers whose stored copy may be out of date.
        self.dirty: set[int] = set()

    def loops(self) -> Iterator[Scope]:
        """This loop, and then those around it."""
        scope = self
        while scope.outer:
            yield scope
            scope = scope.outer

    def entries(self) -> int:
        """How often it has been entered."""
        members = set(self.blocks)
        inner = sum(e.weight for b in self.blocks for e in b.outgoing if e.target in members)
        return sum(block.count for block in self.blocks) - inner

    def turns(self) -> int:
        """How many of the guest's turns one round makes; see `unrolling`."""
        return sum(block.start == self.own[0].start for block in self.own)

    def makes_calls(self) -> bool:
        return any(block.flow == "call" for block in self.blocks)

    def has_spare_registers(self) -> bool:
        return len(self.carried) < _MAX_CARRIED

    def is_simple(self) -> bool:
        """It is a loop with no inner loop, and is entered only at its header."""
        members = set(self.own)
        if self.header not in members or self.own != self.blocks:
            return False
        if any(edge.is_back and edge.source not in members for edge in self.own[0].incoming):
            return False
        others = (edge for block in self.own if block is not self.header for edge in block.incoming)
        return all(edge.source in members and not edge.is_back for edge in others)


def find_scopes(region: Region) -> dict[Block, Scope]:
    """The scope of each block's innermost loop."""
    bodies = {b: _body(b) for b in region.blocks if b.is_header}
    scopes = dict.fromkeys(region.blocks, Scope())
    for header in sorted(bodies, key=lambda header: -len(bodies[header])):
        scopes.update(dict.fromkeys(bodies[header], Scope(header, scopes[header])))
    for block, scope in scopes.items():
        scope.own.append(block)
        for loop in scope.loops():
            loop.blocks.append(block)
    return scopes


def _body(header: Block) -> set[Block]:
    body = {header}
    stack = [edge.source for edge in header.incoming if edge.is_back]
    while stack:
        block = stack.pop()
        if block and block not in body and block.rank > header.rank:
            body.add(block)
            stack.extend(edge.source for edge in block.incoming)
    return body


def choose_carried(loop: Scope, free_counter: int | None) -> None:
    """`free_counter` is one that the loop does not have to increment."""
    members = set(loop.own)
    saved: Counter[int] = Counter()
    written: set[int] = set()
    reloads = 0
    for block in loop.own:
        reads, writes = inputs_of(block.instructions), written_by(block.instructions)
        written.update(registers_in(writes))
        # A saved load counts double: something is usually waiting for it.
        for register in registers_in(reads) * 2 + registers_in(writes):
            saved[register] += block.count
        for edge in block.outgoing:
            if edge.counter is not None and edge.counter != free_counter and edge.target in members:
                saved[FIRST_COUNTER + edge.counter] += 2 * edge.weight
                written.add(FIRST_COUNTER + edge.counter)
        if block.flow == "call":
            reloads += block.count
        reloads += sum(edge.weight for edge in block.incoming if edge.source not in members)
    loop.carried = [
        register
        for register, gain in saved.most_common(_MAX_CARRIED)
        if gain > reloads * (3 if register in written else 2)
    ]
    loop.dirty = written.intersection(loop.carried)
