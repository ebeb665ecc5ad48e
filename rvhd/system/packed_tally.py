"""A tally as columns, so that a million sites need no million objects.

Most sites have counted just what many others have, such as one execution of an `add`. Those share
a row, and whatever follows from the counts is worked out once for the row.
"""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, count, islice, pairwise
from operator import eq, lt, ne
from typing import TypeVar

from rvhd.isa import Instruction
from rvhd.system.tally import Events, Site, Tally, merged, new_tally

#: The events are shared, so nothing may change them.
Row = tuple[Instruction | None, Events]
_Key = TypeVar("_Key", int, str)
_Value = TypeVar("_Value")


class PackedTally:
    """An entry is an address and the number of a row. A site's counts are the sum of its entries.

    Several tallies may share one list of rows, which only ever grows.
    """

    def __init__(self, rows: list[Row] | None = None) -> None:
        self.rows = [] if rows is None else rows
        self.addresses = array("I")
        self.numbers = array("I")

    @classmethod
    def of(cls, tally: Mapping[Site, Events]) -> PackedTally:
        packed = cls()
        for site in sorted(tally, key=lambda site: site[0]):  # so that sums round the same way
            packed.add(site, tally[site])
        return packed

    def add(self, site: Site, events: Events) -> None:
        self.addresses.append(site[0])
        self.numbers.append(self.new_row(site[1], events))

    def new_row(self, instruction: Instruction | None, events: Events) -> int:
        self.rows.append((instruction, events))
        return len(self.rows) - 1

    def extend(self, addresses: Iterable[int], numbers: Iterable[int]) -> None:
        self.addresses.extend(addresses)
        self.numbers.extend(numbers)

    def __iter__(self) -> Iterator[Site]:
        """The site of each entry."""
        return ((pc, self.rows[n][0]) for pc, n in zip(self.addresses, self.numbers, strict=True))

    def items(self) -> Iterator[tuple[int, Row]]:
        """The address and the row of each entry."""
        return zip(self.addresses, map(self.rows.__getitem__, self.numbers), strict=True)

    def where(self, is_wanted: Callable[[Instruction | None, Events], object]) -> PackedTally:
        """The entries of some rows."""
        wanted = {number for number in set(self.numbers) if is_wanted(*self.rows[number])}
        return self.selection(bytes(map(wanted.__contains__, self.numbers)) if wanted else b"")

    def selection(self, chosen: bytes) -> PackedTally:
        """The entries whose byte is not zero."""
        part = PackedTally(self.rows)
        part.extend(compress(self.addresses, chosen), compress(self.numbers, chosen))
        return part

    def jumps(self) -> PackedTally:
        """The entries of the instructions that always jump, which include all calls."""
        return self.where(lambda i, _: i and i.effects.jump and i.effects.jump.condition is None)

    def by_instruction(self) -> dict[Instruction | None, Events]:
        totals: dict[Instruction | None, Events] = defaultdict(Events)
        for number, times in Counter(self.numbers).items():
            instruction, events = self.rows[number]
            totals[instruction].add(events, times)
        return dict(totals)

    def in_order(self) -> PackedTally:
        """The tally by address, with one entry for each site, whichever engine counted it."""
        if all(map(lt, self.addresses, islice(self.addresses, 1, None))):
            return self
        join = cache(self._joined)
        addresses, numbers = collapsed(self.addresses.tolist(), self.numbers, lambda g: join(*g))
        result = PackedTally(self.rows)
        result.extend(addresses, numbers)
        return result

    def unpacked(self) -> Tally:
        tally = new_tally()
        for pc, (instruction, events) in self.items():
            tally[pc, instruction].add(events)
        return tally

    def _joined(self, *numbers: int) -> list[int]:
        """A row for each instruction among these rows."""
        groups = defaultdict(list)
        for instruction, events in map(self.rows.__getitem__, numbers):
            groups[instruction].append(events)
        return [self.new_row(instruction, merged(group)) for instruction, group in groups.items()]


def joined(parts: Sequence[PackedTally]) -> PackedTally:
    """The sum of tallies that share their rows."""
    whole = PackedTally(parts[0].rows if parts else None)
    for part in parts:
        whole.extend(part.addresses, part.numbers)
    return whole


def runs_in(column: Sequence[_Key]) -> Iterator[tuple[_Key, slice]]:
    """Each run of equal items: their value, and where they are."""
    changes: Iterator[int] = compress(count(1), map(ne, column, islice(column, 1, None)))
    for start, stop in pairwise([0, *changes, len(column)]) if column else ():
        yield column[start], slice(start, stop)


def collapsed(
    keys: list[_Key], values: Sequence[_Value], join: Callable[[list[_Value]], list[_Value]]
) -> tuple[list[_Key], list[_Value]]:
    """Sort keys and values by key. Where a key repeats, `join` replaces its values."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    keys = list(map(keys.__getitem__, order))
    values = list(map(values.__getitem__, order))
    new_keys: list[_Key] = []
    new_values: list[_Value] = []
    done = 0
    for start in compress(count(), map(eq, keys, islice(keys, 1, None))):
        if start >= done:
            stop = start + 2
            while stop < len(keys) and keys[stop] == keys[start]:
                stop += 1
            replacements = join(values[start:stop])
            new_keys += keys[done : start + len(replacements)]
            new_values += values[done:start]
            new_values += replacements
            done = stop
    return new_keys + keys[done:], new_values + values[done:]
