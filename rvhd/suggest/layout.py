"""Lays rewritten regions out where the old ones were, and corrects the jumps.

The code falls into *pieces*: runs of movable instructions that end at a pin, or after a jump that
never falls through. A piece keeps its start and its end. What it has saved becomes a gap after
that last jump, where nothing runs; without one, the gap is skipped where that is rarest.
"""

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
_MOST_NOPS = 2


class Item(NamedTuple):
    instruction: Instruction
    fields: dict[str, int]
    #: The old address of the instruction that it stands for, and of where it jumps.
    origin: int
    target: int | None = None
    #: Its old word, if it is to stay as it was but for the distance.
    word: int | None = None
    #: In place of a target: the index of the item, in the same replacement, that it jumps to.
    leads_to: int | None = None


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
    #: For each new instruction in `patches`: its size, and the old address that it stands for.
    origins: dict[int, tuple[int, int]] = field(default_factory=dict)
    #: The starts of the regions that were replaced.
    replaced: set[int] = field(default_factory=set)


class _Unfit(Exception):
    """The piece with this address must stay as it was."""


def _aimed(item: Item, distance: int) -> Item:
    return item._replace(fields=item.fields | {shape_of(item.instruction).distance or "": distance})


def rotated_loop(items: list[Item], count: int, isa: InstructionSet) -> list[Item]:
    """The last `count` items before the branch follow it instead, whether it is taken or not."""
    *body, branch = items
    head, tail = body[:-count], body[-count:]
    entry = Item(isa["jal"], {"rd": 0, "far": 0}, head[0].origin, leads_to=1 + count)
    return [entry, *tail, *head, branch._replace(target=None, leads_to=1), *tail]


class Arranger:
    """`falls` says how often the instruction at each address was followed by the next in memory."""

    def __init__(
        self, regions: Regions, hot: list[Region], falls: Mapping[int, int], isa: InstructionSet
    ) -> None:
        self._code, self._falls, self._isa = regions.code, falls, isa
        spanned = {pc for r in hot if r.forks for pc in range(r.start, r.end, isa.alignment)}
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
            except _Unfit as unfit:
                changed.remove(self._piece_of(unfit.args[0]))

    def _piece_of(self, pc: int) -> int:
        return self._starts[bisect_right(self._starts, pc) - 1]

    def _attempt(
        self, changed: list[int], replacements: Mapping[int, Replacement], widened: set[int]
    ) -> Layout | None:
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
                item = _aimed(item, layout.moved.get(item.target, item.target) - address)
            word = self._encoded(item, item.fields, size)
            if word is None and item.origin not in rewritten:
                raise _Unfit(item.target)
            if word is None and size == BASE_SIZE:
                raise _Unfit(item.origin)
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
        before_gap = min(reversed([old[-1] for old, _ in groups]), key=self._fell)
        saving = sum(replacements[pc].saving for pc in addresses if pc in replacements)
        if gap < 0 or self._fell(before_gap) * min(-(-gap // BASE_SIZE), _MOST_NOPS + 1) >= saving:
            raise _Unfit(start)

        placed, address = [], start
        for (old, items), own_sizes in zip(groups, sizes, strict=True):
            layout.moved.update({pc: address for pc in old if pc != address})
            starts = list(accumulate(own_sizes, initial=address))
            for item, size in zip(items, own_sizes, strict=True):
                if item.leads_to is not None:
                    item = _aimed(item, starts[item.leads_to] - address)
                placed.append((address, item, size))
                address += size
            if old[-1] == before_gap and gap:
                self._fill(layout, address, gap, before_gap)
                address += gap
        return placed

    def _fell(self, pc: int) -> int:
        return self._falls.get(pc, 0) if falls_through(self._code[pc]) else -1

    def _fill(self, layout: Layout, address: int, gap: int, origin: int) -> None:
        nop = self._isa["addi"].encode(rd=0, rs1=0, imm12=0)
        words = [nop] * (gap // BASE_SIZE)
        if gap % BASE_SIZE:
            words.append(self._compressed(nop) or nop)
        if len(words) > _MOST_NOPS and falls_through(self._code[origin]):
            words[0] = self._isa["jal"].encode(rd=0, far=gap)
        layout.patches[address] = b"".join(map(word_bytes, words))
        layout.origins[address] = gap, origin

    def _kept(self, pc: int) -> Item:
        decoded = self._code[pc]
        return Item(decoded.instruction, decoded.fields, pc, self._jumps.get(pc), decoded.word)

    def _size(self, item: Item, widened: set[int]) -> int:
        if item.leads_to is not None or (item.target is not None and item.origin in widened):
            return BASE_SIZE
        if item.word is not None:
            return size_of(item.word)
        word = item.instruction.encode(**item.fields)
        return size_of(self._compressed(word) or word)

    def _encoded(self, item: Item, fields: dict[str, int], size: int) -> int | None:
        if item.word is not None and item.target is None:
            return item.word
        if any(o.kind == "target" and fields[o.name] not in o.values for o in item[0].operands):
            return None
        word = item.instruction.encode(**fields)
        return word if size == BASE_SIZE else self._compressed(word)

    def _compressed(self, word: int) -> int | None:
        instruction = self._isa.find(word)
        forms = (short for short in self._isa.compressed if short.base is instruction)
        halfwords = (short.compress(word) for short in forms)
        return next((h for h in halfwords if h and self._isa.expand(h) == word), None)
