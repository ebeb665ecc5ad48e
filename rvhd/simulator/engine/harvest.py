"""Reads the counters of slots, of calling contexts and of translations into packed tallies.

Native code lists the sites and finds those whose counters are equal, so Python works out the events
of each distinct record, and not of each site.
"""

from __future__ import annotations

import ctypes
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rvhd.isa import Instruction, InstructionSet
from rvhd.native import address_of, reserve
from rvhd.simulator import layout, records, wait_layout
from rvhd.simulator.calls import call_layout
from rvhd.simulator.engine import harvest_layout as at
from rvhd.simulator.engine.decoder import Decoder
from rvhd.simulator.layout import Arena, Slot
from rvhd.system.fetching import fetch_shape, spared_fetches
from rvhd.system.packed_tally import PackedTally, Row, runs_in
from rvhd.system.stalls import MAX_GATED
from rvhd.system.tally import STREAM_ROW, WORD_ROW, Events, Site, Tally, Wait, new_tally
from rvhd.system.timing import Timing, stream_row

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker
    from rvhd.simulator.engine.counting import Counted

_STREAM_ROW = struct.Struct(f"={STREAM_ROW}q")
_GATHER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
#: The masks `Charge.stalls` and `Charge.event_stalls`.
_Stalls = tuple[int, int]


class _Counters(NamedTuple):
    """One kind of counters that a slot has, and that a context has a row of."""

    #: Turns the counters of an instruction with these stalls into events.
    events: Callable[[Timing, Instruction, _Stalls, Sequence[int]], Events]
    width: int
    #: Where the counters of the first slot are, as an offset from base.
    start: int
    kind_of_row: int
    offset_in_row: int = call_layout.ROW_HEADER
    #: The offset in a slot of a halfword that is zero if the slot has no such counters.
    flag: int = Slot.OWN_HANDLER.offset
    slot_stride: int = Slot.SIZE
    counter_stride: int = 8


class _Job(NamedTuple):
    """The first fields of `harvest_layout.JOB`, which explains them."""

    start: int
    end: int
    choice: int
    counters: int
    slot_stride: int = 0
    counter_stride: int = 8


class _Entries(NamedTuple):
    addresses: array[int]
    numbers: array[int]
    contexts: array[int]


def _executions(
    timing: Timing, instruction: Instruction, stalls: _Stalls, counters: Sequence[int]
) -> Events:
    events = Events(counters[0])
    if instruction.effects.access:
        events.crossings = counters[2]
    else:
        _, events.taken, events.latency = counters
    events.stalls = timing.stall_counts(*stalls, events.count, events.taken + events.crossings)
    return events


def _path_changes(timing: Timing, _: Instruction, __: _Stalls, changes: Sequence[int]) -> Events:
    return Events(stalls=timing.corrections(changes))


def _words(_: Timing, instruction: Instruction, __: _Stalls, words: Sequence[int]) -> Events:
    """A stream's row in a context is of the same kind, and is read by `_stream_events`."""
    return Events(elsewhere=tuple(words)) if instruction.effects.access else Events()


def _waits(_: Timing, __: Instruction, ___: _Stalls, waits: Sequence[int]) -> Events:
    return Events(waits=tuple(waits))


_COUNT = Slot.COUNT.offset
_EXECUTIONS = _Counters(_executions, 3, layout.SLOTS + _COUNT, call_layout.INSTRUCTION, _COUNT)
_PATH_CHANGES = _Counters(
    _path_changes, MAX_GATED, layout.PATH_ROWS, call_layout.PATH, flag=Slot.HAS_PATH.offset
)
_WORDS = _Counters(
    _words, WORD_ROW, layout.WORD_ROWS, call_layout.MEMORY, flag=Slot.ELSEWHERE.offset
)
_WAITS = _Counters(
    _waits,
    len(Wait),
    wait_layout.ROWS,
    call_layout.WAITS,
    slot_stride=wait_layout.COUNTER_SIZE,
    counter_stride=wait_layout.COLUMN_SIZE,
)


class Harvest:
    def __init__(
        self,
        arena: Arena,
        decoder: Decoder,
        isa: InstructionSet,
        timing: Timing,
        word_at: Callable[[int], int],
    ) -> None:
        self._base = arena.base
        self._origin = arena.origin
        self._arena = memoryview(arena.map)
        self._decoder = decoder
        self._timing = timing
        self._word_at = word_at
        self._instructions = list(isa)
        self._shares_words = bool(isa.compressed)
        self._extents = arena.view(layout.EXTENTS, layout.CODE_PAGES - layout.EXTENTS)
        self._kinds = [_EXECUTIONS, _WORDS]
        if timing.path_rules.gated:
            self._kinds.append(_PATH_CHANGES)
        if timing.hierarchy:
            self._kinds.append(_WAITS)
        #: The streams that are decoded, by address: each instruction, and its `Slot.SITE`.
        self.streams: dict[int, tuple[Instruction, int]] = {}
        #: Counts from code that has since been overwritten or dropped, and from traps.
        self.retired = new_tally()
        self.tracker: CallTracker | None = None

    def tally(self, translated: Iterable[Counted], slots: range) -> PackedTally:
        """`slots` are the offsets in SLOTS that are in use."""
        tally = PackedTally()
        self._add_translated(translated, tally, {})
        self._add(self.retired.items(), tally)
        for kind in self._kinds:
            job = _Job(
                start=self._base + layout.SLOTS + slots.start,
                end=self._base + layout.SLOTS + slots.stop,
                choice=kind.flag,
                counters=self._base + kind.start + slots.start // Slot.SIZE * kind.slot_stride,
                slot_stride=kind.slot_stride,
                counter_stride=kind.counter_stride,
            )
            entries = self._gather("gather_slots", kind, job, len(slots) // Slot.SIZE, tally.rows)
            tally.extend(entries.addresses, entries.numbers)
        for pc, (instruction, _) in self.streams.items():
            self._add((((pc, instruction), each) for each in self._stream_events(pc)), tally)
        return tally

    def by_context(
        self, translated: Iterable[tuple[int, Iterable[Counted]]]
    ) -> dict[int, PackedTally]:
        """The counts of each calling context. The tallies share one list of rows."""
        assert self.tracker is not None
        tracker = self.tracker
        known: dict[tuple[object, ...], int] = {}
        rows: list[Row] = []
        tallies: dict[int, PackedTally] = defaultdict(partial(PackedTally, rows))
        used = tracker.used_rows()
        for context, retired in tracker.retired.items():
            self._add(retired.items(), tallies[context])
        for context, counts in translated:
            self._add_translated(counts, tallies[context], known)
        for kind in self._kinds:
            job = _Job(used.start, used.stop, choice=kind.kind_of_row, counters=kind.offset_in_row)
            most = len(used) // (kind.offset_in_row + 8 * kind.width)
            addresses, numbers, contexts = self._gather("gather_rows", kind, job, most, rows)
            for context, run in runs_in(contexts):
                tallies[context].extend(addresses[run], numbers[run])
        for pc, (instruction, _) in self.streams.items():
            for context, events in self._stream_events_by_context(tracker, pc):
                self._add([((pc, instruction), events)], tallies[context])
        return dict(tallies)

    def retire_translated(self, counts: Iterable[Counted]) -> None:
        for pc, index, count, taken, stalls in counts:
            if count:
                instruction = self._instructions[index]
                events = _executions(self._timing, instruction, stalls, (count, taken, 0))
                self.retired[pc, instruction].add(events)

    def retire_slot(self, site: tuple[int, Instruction], stalls: _Stalls, slot: int) -> None:
        """Move all that an instruction has counted to `retired`, and clear its counters."""
        pc, instruction = site
        fields = self._arena[self._origin + layout.SLOTS + slot :]
        for kind in [kind for kind in self._kinds if any(fields[kind.flag : kind.flag + 2])]:
            for retired, counters in self._counters_of(kind, pc, slot):
                if any(counters):
                    retired[site].add(kind.events(self._timing, instruction, stalls, counters))
                    counters[:] = array("q", bytes(8 * kind.width))
        if pc in self.streams:
            self._retire_stream(site)
        if self.tracker:
            self.tracker.clear_rows(pc)

    def _counters_of(
        self, kind: _Counters, pc: int, slot: int
    ) -> Iterator[tuple[Tally, memoryview]]:
        """Yield the counters of a slot and of each context, with the tally that they retire to."""
        start = self._origin + kind.start + slot // Slot.SIZE * kind.slot_stride
        end = start + (kind.width - 1) * kind.counter_stride + 8
        yield self.retired, self._arena[start:end].cast("q")[:: kind.counter_stride // 8]
        if tracker := self.tracker:
            for context, row in tracker.rows_of(call_layout.owner(pc, kind.kind_of_row)):
                first = (row + kind.offset_in_row) // 8
                yield tracker.retired[context], tracker.longs[first : first + kind.width]

    def _retire_stream(self, site: Site) -> None:
        pc, _ = site
        for events in self._stream_events(pc):
            self.retired[site].add(events)
        if tracker := self.tracker:
            for context, events in self._stream_events_by_context(tracker, pc):
                tracker.retired[context][site].add(events)
        self._extents_of(pc)[:] = bytes(layout.SITE_SIZE)
        del self.streams[pc]

    def _gather(
        self, routine: str, kind: _Counters, job: _Job, most: int, rows: list[Row]
    ) -> _Entries:
        """Run a native routine that finds at most `most` entries, and add their rows to `rows`."""
        record = struct.Struct(at.RECORD_FORMAT.format(width=kind.width))
        capacity = 2 << most.bit_length()
        first_record = at.COLUMNS + 4 * at.RECORDS * capacity
        memory = reserve(first_record + (most + 1) * record.size)
        at.JOB.pack_into(memory, 0, *job, kind.width, capacity, len(rows))
        _GATHER(self._decoder.library[routine])(self._base, address_of(memory))
        entries, distinct = at.RESULT.unpack_from(memory, at.ENTRY_COUNT.offset)
        found = memory[first_record : first_record + distinct * record.size]
        for pc, handler, stalls, event_stalls, *counters in record.iter_unpack(found):
            instruction = self._decoder.instructions[handler]
            events = kind.events(self._timing, instruction, (stalls, event_stalls), counters)
            rows.append(self._row(pc, instruction, events))
        starts = (at.COLUMNS + 4 * n * capacity for n in (at.ADDRESSES, at.NUMBERS, at.CONTEXTS))
        return _Entries._make(array("I", memory[start : start + 4 * entries]) for start in starts)

    def _row(self, pc: int, instruction: Instruction | None, events: Events) -> Row:
        """Where code has been overwritten, the sizes are those of what stands there now."""
        if self._shares_words:
            shape = fetch_shape(pc, self._word_at)
            events.spared_fetches = spared_fetches(shape, instruction, events)
        return instruction, events

    def _add(self, sites: Iterable[tuple[Site, Events]], tally: PackedTally) -> None:
        for site, events in sites:
            copy = Events()
            copy.add(events)
            tally.add(site, self._row(*site, copy)[1])

    def _add_translated(
        self, counts: Iterable[Counted], tally: PackedTally, known: dict[tuple[object, ...], int]
    ) -> None:
        for pc, index, count, taken, stalls in counts:
            if count:
                shape = self._shares_words and fetch_shape(pc, self._word_at)
                key = index, count, taken, stalls, shape
                number = known.get(key)
                if number is None:
                    instruction = self._instructions[index]
                    events = _executions(self._timing, instruction, stalls, (count, taken, 0))
                    number = known[key] = tally.new_row(*self._row(pc, instruction, events))
                tally.addresses.append(pc)
                tally.numbers.append(number)

    def _extents_of(self, pc: int) -> memoryview:
        start = self.streams[pc][1] * layout.SITE_SIZE
        return self._extents[start : start + layout.SITE_SIZE]

    def _stream_events(self, pc: int) -> Iterator[Events]:
        """Yield a stream's row, and what the repeats of each shape would have added to it."""
        extents = self._extents_of(pc)
        stream = self.streams[pc][0].effects.stream
        if any(row := _STREAM_ROW.unpack_from(extents)):
            yield Events(stream=row)
        for shape, _, repeats in struct.iter_unpack("=3q", extents[layout.ROW_SIZE :]):
            if repeats and stream:
                length, places = divmod(shape, 1 << layout.SHAPE_LENGTH_SHIFT)
                row = stream_row(stream, length, records.placement(places, len(stream.vectors)))
                yield Events(stream=tuple(repeats * counter for counter in row))

    def _stream_events_by_context(
        self, tracker: CallTracker, pc: int
    ) -> Iterator[tuple[int, Events]]:
        for context, start in tracker.rows_of(call_layout.owner(pc, call_layout.MEMORY)):
            if any(row := _STREAM_ROW.unpack_from(tracker.bytes, start + call_layout.ROW_HEADER)):
                yield context, Events(stream=row)
