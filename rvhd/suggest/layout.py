"""Lays rewritten regions out where the old ones were, and corrects the jumps.

The code falls into *pieces*: runs of movable instructions that end at a pin, or after a jump that
never falls through. A piece keeps its start and its end. What it has saved becomes a gap after
that last jump, where nothing runs; without one, the gap is skipped where that is rarest.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from rvhd.flow import direct_target, falls_through, shape_of
from rvhd.isa import Instruction, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, size_of, word_bytes
from rvhd.suggest.regions import Region, Regions

#: A gap of more no-ops than this is jumped over.
_MAX_NOPS = 2


class Item(NamedTuple):
    """An instruction that has no address yet."""

    instruction: Instruction
    fields: dict[str, int]
    #: The old address of the instruction that it replaces.
    origin: int
    #: The old address that it jumps to.
    target: int | None = None
    #: Its old word, if nothing but a jump's distance is to change.
    word: int | None = None
    #: In place of a target: the index of the item, in the same replacement, that it jumps to.
    target_index: int | None = None


class Replacement(NamedTuple):
    end: int
    items: list[Item]
    #: The cycles that it should save over the profiled run.
    saving: float


@dataclass
class Layout:
    #: New bytes, by address.
    patches: dict[int, bytes] = field(default_factory=dict)
    #: The new address of each old one that has moved.
    moved: dict[int, int] = field(default_factory=dict)
    #: For each instruction in `patches`: its size, and the old address of what it replaces.
    origins: dict[int, tuple[int, int]] = field(default_factory=dict)
    #: The starts of the regions that were replaced.
    replaced: set[int] = field(default_factory=set)


class _DoesNotFit(Exception):
    """The piece that holds the given address cannot be rewritten, and must stay as it was."""


def _with_distance(item: Item, distance: int) -> Item:
    return item._replace(fields=item.fields | {shape_of(item.instruction).distance or "": distance})


def rotated_loop(items: list[Item], count: int, isa: InstructionSet) -> list[Item]:
    """Move the last `count` items before the branch to after it, on both of its paths."""
    *body, branch = items
    head, tail = body[:-count], body[-count:]
    entry = Item(isa["jal"], {"rd": 0, "far": 0}, head[0].origin, target_index=1 + count)
    return [entry, *tail, *head, branch._replace(target=None, target_index=1), *tail]


class Arranger:
    """`fall_throughs` counts how often each instruction was followed by the next in memory."""

    def __init__(
        self,
        regions: Regions,
        hot: list[Region],
        fall_throughs: Mapping[int, int],
        isa: InstructionSet,
    ) -> None:
        self._code = regions.code
        self._fall_throughs = fall_throughs
        self._isa = isa
        # A jump within a diamond does not end a piece.
        spanned = {pc for r in hot if r.diamonds for pc in range(r.start, r.end, isa.alignment)}
        self._pieces: dict[int, list[int]] = {}
        continues_at = None
        for pc, decoded in self._code.items():
            if pc != continues_at or pc in regions.pins:
                piece = self._pieces[pc] = []
            piece.append(pc)
            continues_at = pc + decoded.size if falls_through(decoded) or pc in spanned else None
        self._starts = list(self._pieces)
        self._jumps = {
            pc: target
            for pc, decoded in self._code.items()
            if (target := direct_target(decoded, pc)) is not None
        }

    def arrange(self, replacements: Mapping[int, Replacement]) -> Layout:
        changed = {self._piece_of(start) for start in replacements}
        #: The compressed jumps that no longer reach.
        widened: set[int] = set()
        while True:
            kept = {s: r for s, r in replacements.items() if self._piece_of(s) in changed}
            try:
                if layout := self._attempt(sorted(changed), kept, widened):
                    return layout
            except _DoesNotFit as failure:
                changed.remove(self._piece_of(failure.args[0]))

    def _piece_of(self, pc: int) -> int:
        return self._starts[bisect_right(self._starts, pc) - 1]

    def _attempt(
        self, changed: list[int], replacements: Mapping[int, Replacement], widened: set[int]
    ) -> Layout | None:
        """Lay out the changed pieces. Return None after adding a jump to `widened`."""
        layout = Layout(replaced=set(replacements))
        placed: list[tuple[int, Item, int]] = []
        for start in changed:
            placed += self._place(start, replacements, widened, layout)
        rewritten = {pc for start in changed for pc in self._pieces[start]}
        for pc, target in self._jumps.items():
            if target in layout.moved and pc not in rewritten:
                placed.append((pc, self._kept(pc), self._code[pc].size))
        for address, item, size in placed:
            if item.target is not None:
                item = _with_distance(item, layout.moved.get(item.target, item.target) - address)
            word = self._encoded(item, size)
            if word is None and item.origin not in rewritten:
                raise _DoesNotFit(item.target)
            if word is None and size == BASE_SIZE:
                raise _DoesNotFit(item.origin)
            if word is None:
                widened.add(item.origin)
                return None
            layout.patches[address] = word_bytes(word)
            layout.origins[address] = size, item.origin
        return layout

    def _place(
        self, start: int, replacements: Mapping[int, Replacement], widened: set[int], layout: Layout
    ) -> list[tuple[int, Item, int]]:
        """The address and size of each item of one piece."""
        addresses = self._pieces[start]
        end = addresses[-1] + self._code[addresses[-1]].size
        #: Each region or single instruction: its old addresses, and its items.
        groups: list[tuple[list[int], list[Item]]] = []
        group_end = start
        for pc in addresses:
            if pc >= group_end:
                new = replacements.get(pc)
                group_end = new.end if new else pc + self._code[pc].size
                groups.append(([], new.items if new else [self._kept(pc)]))
            groups[-1][0].append(pc)
        sizes = [[self._size(item, widened) for item in items] for _, items in groups]
        gap = end - start - sum(map(sum, sizes))
        # On a tie, the last is best: it leaves the rest in one run.
        before_gap = min(reversed([old[-1] for old, _ in groups]), key=self._fall_through_count)
        saving = sum(replacements[pc].saving for pc in addresses if pc in replacements)
        gap_cycles = min(math.ceil(gap / BASE_SIZE), _MAX_NOPS + 1)
        if gap < 0 or self._fall_through_count(before_gap) * gap_cycles >= saving:
            raise _DoesNotFit(start)

        placed = []
        address = start
        for (old, items), own_sizes in zip(groups, sizes, strict=True):
            layout.moved.update({pc: address for pc in old if pc != address})
            starts = list(accumulate(own_sizes, initial=address))
            for item, size in zip(items, own_sizes, strict=True):
                if item.target_index is not None:
                    item = _with_distance(item, starts[item.target_index] - address)
                placed.append((address, item, size))
                address += size
            if old[-1] == before_gap and gap:
                self._fill(layout, address, gap, before_gap)
                address += gap
        return placed

    def _fall_through_count(self, pc: int) -> int:
        """How often a gap after this instruction would run, or -1 if it never could."""
        return self._fall_throughs.get(pc, 0) if falls_through(self._code[pc]) else -1

    def _fill(self, layout: Layout, address: int, gap: int, origin: int) -> None:
        nop = self._isa["addi"].encode(rd=0, rs1=0, imm12=0)
        words = [nop] * (gap // BASE_SIZE)
        if gap % BASE_SIZE:
            words.append(self._compressed(nop) or nop)
        if len(words) > _MAX_NOPS and falls_through(self._code[origin]):
            words[0] = self._isa["jal"].encode(rd=0, far=gap)
        layout.patches[address] = b"".join(map(word_bytes, words))
        layout.origins[address] = gap, origin

    def _kept(self, pc: int) -> Item:
        decoded = self._code[pc]
        return Item(decoded.instruction, decoded.fields, pc, self._jumps.get(pc), decoded.word)

    def _size(self, item: Item, widened: set[int]) -> int:
        if item.target_index is not None or (item.target is not None and item.origin in widened):
            return BASE_SIZE
        if item.word is not None:
            return size_of(item.word)
        word = item.instruction.encode(**item.fields)
        return size_of(self._compressed(word) or word)

    def _encoded(self, item: Item, size: int) -> int | None:
        """Its word at this size, or None if its distance does not fit."""
        if item.word is not None and item.target is None:
            return item.word
        targets = (operand for operand in item.instruction.operands if operand.kind == "target")
        if any(item.fields[target.name] not in target.values for target in targets):
            return None
        word = item.instruction.encode(**item.fields)
        return word if size == BASE_SIZE else self._compressed(word)

    def _compressed(self, word: int) -> int | None:
        instruction = self._isa.find(word)
        forms = (short for short in self._isa.compressed if short.base is instruction)
        halfwords = (short.compress(word) for short in forms)
        return next((h for h in halfwords if h and self._isa.expand(h) == word), None)
