"""Decides what stays in host registers round each loop, and which checks move out of it.

Elsewhere a guest register is stored as soon as its value is final, so leaving translated code costs
nothing and LLVM has little to allocate.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from rvhd.flow import inputs_of, registers_in, written_by
from rvhd.simulator.engine.regions import Block, Region
from rvhd.simulator.engine.windows import Window, merge, window_of

#: Counter n is treated as a register with the number FIRST_COUNTER + n.
FIRST_COUNTER = 32
#: What x86-64 has to spare beside base, the clock and scratch values.
_MAX_CARRIED = 11


@dataclass
class Scope:
    """What holds wherever paths join in a loop."""

    carried: list[int] = field(default_factory=list)
    #: The carried registers whose stored copy may be out of date.
    dirty: set[int] = field(default_factory=set)
    windows: dict[int, Window] = field(default_factory=dict)


def plan_scopes(region: Region) -> dict[Block, Scope]:
    """The scope of each block's innermost loop."""
    bodies = {b: _body(b) for b in region.blocks if any(edge.is_back for edge in b.incoming)}
    header_of: dict[Block, Block] = {}
    for header in sorted(bodies, key=lambda header: -len(bodies[header])):
        header_of.update(dict.fromkeys(bodies[header], header))
    scopes = dict.fromkeys(region.blocks, Scope())
    for header, body in bodies.items():
        own = [b for b in sorted(body, key=lambda b: b.rank) if header_of[b] is header]
        scope = _carry(own)
        if not any(block.flow == "call" or block.takes_slow_path for block in body):
            scope.windows = _invariant_windows(header, own, body)
        scopes.update(dict.fromkeys(own, scope))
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


def _carry(blocks: list[Block]) -> Scope:
    members = set(blocks)
    saved: Counter[int] = Counter()
    written: set[int] = set()
    reloads = 0
    for block in blocks:
        reads, writes = inputs_of(block.instructions), written_by(block.instructions)
        written.update(registers_in(writes))
        # A saved load counts double: something is usually waiting for it.
        for register in registers_in(reads) * 2 + registers_in(writes):
            saved[register] += block.count
        for edge in block.outgoing:
            if edge.counter is not None and edge.target in members:
                saved[FIRST_COUNTER + edge.counter] += 2 * edge.weight
                written.add(FIRST_COUNTER + edge.counter)
        if block.flow == "call":
            reloads += block.count
        reloads += sum(edge.weight for edge in block.incoming if edge.source not in members)
    carried = [
        register
        for register, gain in saved.most_common(_MAX_CARRIED)
        if gain > reloads * (3 if register in written else 2)
    ]
    return Scope(carried, written.intersection(carried))


def _invariant_windows(header: Block, own: list[Block], body: set[Block]) -> dict[int, Window]:
    written = written_by(decoded for block in body for decoded in block.instructions)
    wanted: dict[int, list[Window]] = {}
    for block in own:
        if 4 * block.count >= header.count:
            for register, window in filter(None, map(window_of, block.instructions)):
                if not written >> register & 1:
                    wanted.setdefault(register, []).append(window)
    return {register: merge(windows) for register, windows in wanted.items()}
