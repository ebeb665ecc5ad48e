"""Exact counts from few counters.

As much flows out of a block as into it, so the edges of a spanning tree need no counters: their
counts follow from the others (Knuth and Stevenson). The tree takes the busiest edges. Flow balances
whenever translated code is not running, because every way out of a region is an edge too.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rvhd.isa import InstructionSet

if TYPE_CHECKING:
    from rvhd.simulator.engine.regions import Block, Edge, Region

_OUTSIDE = -1
_WHOLE_BLOCK = -1

Counted = tuple[int, int, int, int, tuple[int, int]]


class Ledger(NamedTuple):
    """How to recover a region's counts, in plain values that can be cached. Blocks are ranks."""

    #: For the instructions of each block: their addresses, indexes and masks of stalls.
    blocks: list[tuple[list[int], list[int], list[tuple[int, int]]]]
    #: Source, target, whether it is a jump, the counter, and where in the block it leaves.
    counted: list[tuple[int, int, bool, int, int]]
    #: Source, target, whether it is a jump, and the end further from the root; leaves first.
    tree: list[tuple[int, int, bool, int]]


def choose_tree(region: Region, counters: Iterator[int], free: Container[Edge]) -> None:
    """Give a counter to each edge off a heaviest spanning tree, and to all `free` ones."""
    leader = {rank: rank for rank in range(_OUTSIDE, len(region.blocks))}

    def find(node: int) -> int:
        while leader[node] != node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for edge in sorted(_edges(region), key=lambda edge: -edge.weight):
        source, target = find(_rank(edge.source)), find(_rank(edge.target))
        if source == target or is_cold_exit(edge) or edge in free:
            edge.counter = next(counters)
        else:
            leader[source] = target


def is_cold_exit(edge: Edge) -> bool:
    """It leads to code that is not translated, through the exit path that always counts."""
    return edge.target is None and edge.address is not None and not edge.weight


def make_ledger(region: Region, exits: list[Edge], isa: InstructionSet) -> Ledger:
    blocks = [
        (
            block.addresses,
            [isa.index(d.instruction) for d in block.instructions],
            [(charge.stalls, charge.event_stalls) for charge in block.charges],
        )
        for block in region.blocks
    ]
    counted = []
    neighbours: dict[int, list[tuple[int, int, bool]]] = {}
    for edge in (*_edges(region), *exits):
        ends = _rank(edge.source), _rank(edge.target), edge.taken
        if edge.counter is None:
            neighbours.setdefault(ends[0], []).append(ends)
            neighbours.setdefault(ends[1], []).append(ends)
        else:
            position = _WHOLE_BLOCK if edge.position is None else edge.position
            counted.append((*ends, edge.counter, position))
    tree, reached, seen = [], [_OUTSIDE], {_OUTSIDE}
    for node in reached:
        for source, target, taken in neighbours[node]:
            other = target if source == node else source
            if other not in seen:
                seen.add(other)
                reached.append(other)
                tree.append((source, target, taken, other))
    return Ledger(blocks, counted, tree[::-1])


def recover(ledger: Ledger, counters: Sequence[int]) -> Iterator[Counted]:
    """For every instruction: its address and index, how often it ran and jumped, and its stalls."""
    size = len(ledger.blocks) + 1  # the last entry is the outside
    surplus, entered, jumped = [0] * size, [0] * size, [0] * size
    left_early: dict[int, list[tuple[int, int]]] = {}

    def flow(source: int, target: int, taken: bool, amount: int) -> None:
        surplus[source] -= amount
        surplus[target] += amount
        entered[target] += amount
        if taken:
            jumped[source] += amount

    for source, target, taken, counter, position in ledger.counted:
        if amount := counters[counter]:
            flow(source, target, taken, amount)
            if position != _WHOLE_BLOCK:
                left_early.setdefault(source, []).append((position, amount))
    for source, target, taken, leaf in ledger.tree:
        flow(source, target, taken, surplus[leaf] if leaf == source else -surplus[leaf])

    for rank, (addresses, instructions, stalls) in enumerate(ledger.blocks):
        count, last, exits = entered[rank], len(instructions) - 1, left_early.get(rank)
        for index, instruction in enumerate(instructions):
            if exits:
                count -= sum(amount for position, amount in exits if position == index)
            jumps = jumped[rank] if index == last else 0
            yield addresses[index], instruction, count, jumps, stalls[index]


def _edges(region: Region) -> Iterator[Edge]:
    yield from region.entries
    for block in region.blocks:
        yield from block.outgoing


def _rank(block: Block | None) -> int:
    return block.rank if block else _OUTSIDE
