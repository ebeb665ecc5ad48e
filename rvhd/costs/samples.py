"""What the meter has seen of each site, and the activity that this implies for its exact counts."""

from __future__ import annotations

import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import sub

from rvhd.isa import UNIT_WIDTHS, Instruction
from rvhd.isa.words import WORD
from rvhd.system.packed_tally import PackedTally
from rvhd.system.tally import Site, Tally, column_sums
from rvhd.system.toggles import (
    FIRST_DEDICATED,
    FIRST_STREAM,
    PER_WIDTH,
    Activity,
    has_dedicated_logic,
)

#: For each site, weighted sums in the order of an activity.
Sums = dict[Site, Activity]
#: A key is an address, and above it the index of an instruction.
INDEX_SHIFT = 32


class Samples:
    """Sites are many, so the sums of scalar instructions stay in rows of memory.

    A site may have several rows, which add up.
    """

    def __init__(
        self,
        instructions: Sequence[Instruction] = (),
        rows: bytearray | None = None,
        weigh: Callable[[Samples, PackedTally], dict[Instruction, Activity]] | None = None,
    ) -> None:
        self.instructions = instructions
        #: 64-bit integers.
        self.rows = rows or bytearray()
        #: For each row, its key and where it starts.
        self.keys, self.starts = array("Q"), array("Q")
        self.streams: Sums = {}
        self._weigh = weigh

    def activities(self, tally: PackedTally) -> dict[Instruction, Activity]:
        """For each scalar instruction, the sum of what `estimate` would give its sites."""
        return self._weigh(self, tally) if self._weigh and self.keys else {}

    def scalars(self) -> Iterator[tuple[tuple[int, Instruction], Activity]]:
        """The site and the sums of each row."""
        for key, start in zip(self.keys, self.starts, strict=True):
            instruction = self.instructions[key >> INDEX_SHIFT]
            yield (key & WORD, instruction), _layout_of(instruction).unpack_from(self.rows, start)

    def unpacked(self) -> Sums:
        return summed_by_site(self.scalars()) | self.streams

    def since(self, earlier: Samples) -> Samples:
        """A site that has no sample in between keeps all that it has."""
        before = earlier.unpacked()
        indexes = {instruction: index for index, instruction in enumerate(self.instructions)}
        result = Samples(self.instructions, weigh=self._weigh)
        rows = bytearray()
        for site, sums in self.unpacked().items():
            if before.get(site, sums)[0] < sums[0]:
                sums = tuple(map(sub, sums, before[site]))
            if site[1] is None or site in self.streams:
                result.streams[site] = sums
            else:
                result.keys.append(site[0] | indexes[site[1]] << INDEX_SHIFT)
                result.starts.append(len(rows))
                rows += struct.pack(f"={len(sums)}q", *sums)
        result.rows = rows
        return result


def pooled(parts: Iterable[Samples]) -> Samples:
    """Parts that one meter gave at one time, and that therefore share their rows."""
    parts = [part for part in parts if part.instructions]
    if not parts:
        return Samples()
    whole = Samples(parts[0].instructions, parts[0].rows, parts[0]._weigh)
    for part in parts:
        whole.keys += part.keys
        whole.starts += part.starts
    whole.streams = summed_by_site(item for part in parts for item in part.streams.items())
    return whole


def width_of(instruction: Instruction) -> int:
    """How many sums a scalar instruction has."""
    return FIRST_STREAM if has_dedicated_logic(instruction) else FIRST_DEDICATED


@lru_cache(256)
def _layout_of(instruction: Instruction) -> struct.Struct:
    return struct.Struct(f"={width_of(instruction)}q")


def summed_by_site(rows: Iterable[tuple[Site, Activity]]) -> Sums:
    sums: Sums = {}
    for site, row in rows:
        sums[site] = column_sums([sums[site], row]) if site in sums else row
    return sums


def estimate(tally: Tally, samples: Mapping[Site, Activity]) -> None:
    """Give each site the activity that its samples' mean implies for its exact counts.

    A site that no window met takes the mean of the same instruction elsewhere, if there is one.
    """
    unmet = {site[1] for site in tally if site not in samples}
    alike = defaultdict(list)
    for (_, instruction), sums in samples.items():
        if instruction in unmet:
            alike[instruction].append(sums)
    usual = {instruction: column_sums(rows) for instruction, rows in alike.items()}
    for site, events in tally.items():
        sums = events.activity = samples.get(site) or usual.get(site[1], ())
        if not sums or (sums[0] == events.count and len(sums) <= FIRST_STREAM):
            continue
        scale = events.count / sums[0]
        activity = [events.count, *map(scale.__mul__, sums[1:FIRST_STREAM])]
        if len(sums) > FIRST_STREAM and site[1] and (stream := site[1].effects.stream):
            for index, lanes in enumerate(UNIT_WIDTHS):
                seen, *part = sums[FIRST_STREAM + index * PER_WIDTH :][:PER_WIDTH]
                beats = events.lines(stream.widest, lanes) if seen else 0
                activity += [beats, *[total * beats / (seen or 1) for total in part]]
        events.activity = tuple(activity)
