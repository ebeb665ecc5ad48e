"""A tally as columns, so that a million sites need no million objects.

Most sites have counted just what many others have, such as one execution of an `add`. Those share
a row, and whatever follows from the counts is worked out once for the row.
"""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, islice
from operator import eq, lt

from rvhd.isa import Instruction
from rvhd.system.tally import Events, Site, Tally, merged, new_tally

#: The events are shared, so nothing may change them.
Row = tuple[Instruction | None, Events]


class PackedTally:
    """An entry is an address and the number of a row. A site's counts are the sum of its entries.

    Several tallies may share one list of rows, which only ever grows.
    """

    def __init__(self, rows: list[Row] | None = None) -> None:
        self.rows = [] if rows is None else rows
        self.addresses = array("I")
        self.numbers = array("I")

    @classmethod
    def of(cls, tally: Tally) -> PackedTally:
        packed = cls()
        for site, events in tally.items():
            packed.add(site, events)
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
        wanted = [bool(is_wanted(*row)) for row in self.rows]
        part = PackedTally(self.rows)
        if any(wanted):
            chosen = bytes(map(wanted.__getitem__, self.numbers))
            part.extend(compress(self.addresses, chosen), compress(self.numbers, chosen))
        return part

    def by_instruction(self) -> dict[Instruction | None, Events]:
        totals: dict[Instruction | None, Events] = defaultdict(Events)
        for number, times in Counter(self.numbers).items():
            instruction, events = self.rows[number]
            totals[instruction].add(events, times)
        return dict(totals)

    def in_order(self) -> PackedTally:
        """By address, with one entry for each site. So it is the same whichever engine counted."""
        addresses, numbers = self.addresses, self.numbers
        if all(map(lt, addresses, islice(addresses, 1, None))):
            return self
        order = sorted(range(len(addresses)), key=addresses.tolist().__getitem__)
        addresses = array("I", map(addresses.__getitem__, order))
        numbers = array("I", map(numbers.__getitem__, order))
        result, done = PackedTally(self.rows), 0
        joined: dict[bytes, list[int]] = {}
        for start, stop in repeats_in(addresses):
            group = numbers[start:stop]
            if (key := group.tobytes()) not in joined:
                joined[key] = self._joined(group)
            result.extend(addresses[done:start], numbers[done:start])
            result.extend([addresses[start]] * len(joined[key]), joined[key])
            done = stop
        result.extend(addresses[done:], numbers[done:])
        return result

    def unpacked(self) -> Tally:
        tally = new_tally()
        for pc, (instruction, events) in self.items():
            tally[pc, instruction].add(events)
        return tally

    def _joined(self, numbers: Iterable[int]) -> list[int]:
        """A row for each instruction among these rows."""
        groups = defaultdict(list)
        for instruction, events in map(self.rows.__getitem__, numbers):
            groups[instruction].append(events)
        return [self.new_row(instruction, merged(group)) for instruction, group in groups.items()]


def repeats_in(column: array[int] | list[str]) -> Iterator[tuple[int, int]]:
    """Where each run of two or more equal items starts and stops."""
    start = stop = 0
    for index in compress(range(len(column)), map(eq, column, islice(column, 1, None))):
        if index != stop - 1:
            if stop:
                yield start, stop
            start = index
        stop = index + 2
    if stop:
        yield start, stop
