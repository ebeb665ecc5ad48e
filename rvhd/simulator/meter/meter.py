"""Counts toggles in windows of a run, and estimates each site's activity from them.

A window is run by the tracing interpreter, whose records native code then reads. Windows start and
end at exact instruction counts, so the result is the same however the program is run. When a
function is measured, only its calls' instructions count, so it is sampled as a run of its own is.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from array import array
from collections import defaultdict
from typing import TYPE_CHECKING

from rvhd.cache import fetch
from rvhd.costs.sampling import NEVER, Samples, Sampling
from rvhd.isa import LANE_WIDTHS, InstructionSet
from rvhd.isa.stamps import describe_isa
from rvhd.isa.words import WORD
from rvhd.native import Field, Library, address_of, code_key, load_library, reserve
from rvhd.simulator import layout
from rvhd.simulator.calls import call_layout
from rvhd.simulator.layout import Arena
from rvhd.simulator.meter import meter_layout as at
from rvhd.system.toggles import FIRST_DEDICATED, FIRST_STREAM, PER_WIDTH, Traits, traits_of

if TYPE_CHECKING:
    from rvhd.simulator.engine import Engine, Runner

#: A window follows so many instructions after a measured call, to see what leads to the next.
_BETWEEN_CALLS = 256
_KEY = struct.Struct("=Q")
_SHORT_ROW = struct.Struct(f"={FIRST_DEDICATED}q")
_LONG_ROW = struct.Struct(f"={FIRST_STREAM}q")
_STREAM_ROW = struct.Struct(f"={PER_WIDTH * len(LANE_WIDTHS)}d")
_COUNT = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Meter:
    def __init__(self, arena: Arena, engine: Engine, sampling: Sampling) -> None:
        self._base, self._control, self._engine = arena.base, arena.control, engine
        self._registers = arena.view(layout.REGISTERS, 128)
        self._sampling, self._stretches = sampling, sampling.stretches()
        self._memory: mmap.mmap | None = None
        self.is_exhaustive = sampling.whole == NEVER
        # Long batches save calls, but a sampled run would spend that on touching their pages.
        self._batch = at.BATCH if self.is_exhaustive else at.BATCH // 4
        #: The instruction count at which `next_stretch` is due, and what holds until then.
        self.until, self.is_counting = 0, False
        self.is_measuring = False

    def next_stretch(self, done: int) -> None:
        while self.until <= done:
            self.until, weight = next(self._stretches)
            self.is_counting = weight is not None and self.until > 0
            if self.is_counting:
                self._set(at.WEIGHT, weight or 0)

    def run(self, fuel: int, is_traced: bool) -> int:
        """As a `Runner`. A trace has a buffer of its own, which is shared."""
        control, memory = self._control, self._memory
        assert memory is not None
        memory[at.REGISTERS : at.REGISTERS + 128] = self._registers
        if not is_traced:
            control.record, control.unwatched_records = self._address + at.RECORDS, 1
        start, control.meter = control.record, self._address
        try:
            return self._runner(self._base, fuel if fuel < self._batch else self._batch)
        finally:
            control.meter = control.unwatched_records = 0
            self._count(self._address, start, control.record)

    def run_measuring(self, runner: Runner, fuel: int, is_traced: bool) -> int:
        """As a `Runner`. Native code counts the measured instructions down to `until`."""
        control = self._control
        is_inside = control.context & call_layout.MEASURED
        if not self.until or (is_inside and not control.measured_left):
            done = self.until
            self.next_stretch(done)
            control.measured_left = self.until - done
        if not self.is_counting:
            return runner(self._base, fuel)
        now = control.instructions
        latest = now if is_inside else control.last_measured
        horizon = max(latest + _BETWEEN_CALLS, self._sampling.whole)
        if now < horizon:
            return self.run(min(fuel, horizon - now), is_traced)
        left, control.measured_left = control.measured_left, 0  # full speed, up to the next call
        try:
            return runner(self._base, fuel)
        finally:
            control.measured_left = left

    def samples(self) -> dict[int, Samples]:
        """By context, which is 0 unless calls are tracked."""
        if (memory := self._memory) is None:
            return {}
        instructions = list(self._engine.isa)
        scalars: dict[int, Samples] = defaultdict(Samples)
        streams: dict[int, Samples] = defaultdict(Samples)
        (rows,) = struct.unpack_from("=q", memory, at.ROW_COUNT.offset)
        start, end = (at.ROWS + row * at.ROW_SIZE for row in (at.STREAM_ROWS, rows))
        widths = len(LANE_WIDTHS)
        while start < end:
            (key,) = _KEY.unpack_from(memory, start)
            context, index = key >> at.CONTEXT_SHIFT, (key >> 32) % layout.MAX_INSTRUCTIONS
            site = key & WORD, instructions[index]
            if key & at.STREAM_KEY:
                sums = _STREAM_ROW.unpack_from(memory, start + at.SUMS)
                streams[context][site] = sum((sums[w::widths] for w in range(widths)), ())
                start += (at.STREAM_ROWS - 1) * at.ROW_SIZE
            elif (sums := self._rows[index].unpack_from(memory, start + at.SUMS))[0]:
                scalars[context][site] = sums
            start += at.ROW_SIZE
        no_beats = (0,) * PER_WIDTH * widths
        for context, samples in scalars.items():
            for site, sums in samples.items():
                if site[1] and site[1].effects.stream:
                    samples[site] = sums + streams[context].get(site, no_beats)
        return scalars

    def _set(self, field: Field, value: int) -> None:
        struct.pack_into("=q", self._memory or self._open(), field.offset, value)

    def _open(self) -> mmap.mmap:
        memory = reserve(at.SIZE)
        self._memory, self._address = memory, address_of(memory)
        library = self._library = _library()
        self._count = _COUNT(library["count"])
        self._runner: Runner = self._engine.tracing_runner()
        self._set(at.ROW_COUNT, at.STREAM_ROWS)
        self._set(at.MAX_CHUNKS, self._sampling.chunks)
        self._set(at.COUNT_SOURCES, library["count_sources"])
        self._set(at.COUNT_RESULT, library["count_result"])
        traits = _traits(self._engine.isa)
        struct.pack_into(f"={len(traits)}I", memory, at.TRAITS, *traits)
        long = int(Traits.DEDICATED_LOGIC | Traits.STREAMS)
        self._rows = [_LONG_ROW if has & long else _SHORT_ROW for has in traits]
        return memory


def _traits(isa: InstructionSet) -> array[int]:
    """Cached, since finding them runs the behaviour of every instruction."""
    key = code_key("traits", describe_isa(isa))
    return array("I", fetch(key, lambda: array("I", map(traits_of, isa)).tobytes()))


def _library() -> Library:
    def generate() -> str:
        from rvhd.simulator.meter.meter_code import find_row
        from rvhd.simulator.meter.scalar_toggles import count_function
        from rvhd.simulator.meter.stream_toggles import stream_functions

        return find_row() + count_function() + stream_functions()

    return load_library(
        code_key("meter"), generate, "full", ("count", "count_sources", "count_result")
    )
