"""Decides what stays in host registers round each loop, and which checks move out of it.

Elsewhere a guest register is stored as soon as its value is final, so leaving translated code costs
nothing and LLVM has little to allocate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rvhd.flow import inputs_of, registers_in, shape_of, written_by
from rvhd.isa import Decoded
from rvhd.simulator import layout
from rvhd.simulator.engine import runtime
from rvhd.simulator.engine.regions import Block, Region

#: Counter n is treated as a register with the number FIRST_COUNTER + n.
FIRST_COUNTER = 32
#: What x86-64 has to spare beside base, the clock and scratch values.
_MAX_CARRIED = 11
_STACK_POINTER = 2


class Window(NamedTuple):
    """Offsets from a register at which aligned accesses need no further check.

    It is no wider than a page, so checking its two ends is enough. Each permission implies the
    lower ones.
    """

    low: int
    high: int
    alignment: int
    permission: int

    def covers(self, other: Window) -> bool:
        return (
            self.low <= other.low
            and other.high < self.high + self.alignment
            and other.alignment <= self.alignment
            and other.permission <= self.permission
        )


#: Every offset at once, by one look-up. Stacks are seldom near code or the edge of memory.
AROUND = Window(-2048, 2044, 4, layout.FAST_AROUND)


def window_of(decoded: Decoded) -> tuple[int, Window] | None:
    """The base register of an ordinary load or store, and the window that it needs."""
    access, operands = decoded.instruction.effects.access, shape_of(decoded.instruction).address
    if access is None or operands is None:
        return None
    register, offset = decoded.fields[operands[0]], decoded.fields[operands[1]]
    if register == 0 or offset % access.size or not -2048 <= offset < 2048:
        return None
    if register == _STACK_POINTER:
        return register, AROUND
    return register, Window(
        offset, offset, access.size, runtime.fast_bit(access.stored is not None)
    )


def merge(windows: Iterable[Window]) -> Window:
    lows, highs, alignments, permissions = zip(*windows, strict=True)
    alignment = max(alignments)
    return Window(min(lows) & -alignment, max(highs) & -alignment, alignment, max(permissions))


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
