"""Counts toggles in windows of a run, and estimates each site's activity from them.

A window is run by the tracing interpreter, whose records native code then reads. Windows start and
end at exact instruction counts, so the result is the same however the program is run.
"""

import ctypes
import hashlib
import mmap
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import count
from operator import sub
from pathlib import Path
from typing import NamedTuple

from rvhd.isa import LANE_WIDTHS, STANDARD_ISA
from rvhd.simulator.energy import meter_layout as at
from rvhd.simulator.energy.toggles import FIRST_OWN, FIRST_STREAM, PER_WIDTH, Traits, traits_of
from rvhd.simulator.engine import jit, layout
from rvhd.simulator.engine.engine import Engine, Runner
from rvhd.simulator.engine.layout import Arena, Field
from rvhd.simulator.engine.tally import Site, Tally, column_sums

#: For each site, weighted sums in the order of an activity.
Samples = dict[Site, tuple[int, ...]]

_NEVER = 1 << 62
#: Instructions before a window that are followed but not counted, to give the first a predecessor.
_WARM_UP = 16
_KEY = struct.Struct("=II")
_SHORT_ROW, _LONG_ROW = struct.Struct(f"={FIRST_OWN}q"), struct.Struct(f"={FIRST_STREAM}q")
_STREAM_ROW = struct.Struct(f"={PER_WIDTH * len(LANE_WIDTHS)}q")
_COUNT = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Sampling(NamedTuple):
    """After the first `whole` instructions, a window now and then."""

    whole: int = 1 << 15
    window: int = 512
    #: Windows lie apart by the instructions so far over `density`, but on average at most `gap`.
    density: int = 16
    gap: int = 1 << 24
    #: About how many 64-byte pieces of a longer vector are looked at.
    chunks: int = 8

    def stretches(self) -> Iterator[tuple[int, int | None]]:
        """Where each ends, and its weight: None if it is skipped."""
        done = self.whole
        yield done, 1
        for number in count() if self.window else ():
            weight = max(min(done // self.density, self.gap) // self.window, 2)
            # A window falls anywhere in the stretch that it stands for, lest it follow a loop.
            room = (weight - 1) * self.window - _WARM_UP
            start = done + (number * 0x9E3779B9 % (1 << 32) * room >> 32)
            yield start, None
            yield start + _WARM_UP, 0
            yield start + _WARM_UP + self.window, weight
            done += weight * self.window
        yield _NEVER, None


SAMPLINGS = {
    "sampled": Sampling(),
    "data": Sampling(whole=_NEVER, chunks=_NEVER),
    "counts": Sampling(whole=0, window=0),
}


class Meter:
    def __init__(self, arena: Arena, engine: Engine, sampling: Sampling) -> None:
        self._base, self._control, self._engine = arena.base, arena.control, engine
        self._registers = arena.view(layout.REGISTERS, 128)
        self._sampling, self._stretches = sampling, sampling.stretches()
        self._memory: mmap.mmap | None = None
        self.is_exhaustive = sampling.whole == _NEVER
        #: The instruction count at which `next_stretch` is due, and what holds until then.
        self.until, self.is_counting = 0, False

    def next_stretch(self) -> None:
        while self.until <= self._control.instructions:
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
            return self._runner(self._base, fuel if fuel < at.BATCH else at.BATCH)
        finally:
            control.meter = control.unwatched_records = 0
            self._count(self._address, start, control.record)

    def samples(self) -> Samples:
        if (memory := self._memory) is None:
            return {}
        instructions = list(self._engine.isa)
        scalars, streams = Samples(), Samples()
        (rows,) = struct.unpack_from("=q", memory, at.ROW_COUNT.offset)
        for start in range(at.ROWS + at.ROW_SIZE, at.ROWS + (rows + 1) * at.ROW_SIZE, at.ROW_SIZE):
            key, index = _KEY.unpack_from(memory, start)
            site = key & -4, instructions[index]
            if key & at.STREAM_KEY:
                streams[site] = _STREAM_ROW.unpack_from(memory, start + at.SUMS)
            elif (sums := self._rows[index].unpack_from(memory, start + at.SUMS))[0]:
                scalars[site] = sums
        for site, sums in scalars.items():
            if site[1] and site[1].effects.stream:
                scalars[site] = sums + streams.get(site, (0,) * PER_WIDTH * len(LANE_WIDTHS))
        return scalars

    def _set(self, field: Field, value: int) -> None:
        struct.pack_into("=q", self._memory or self._open(), field.offset, value)

    def _open(self) -> mmap.mmap:
        memory = layout.reserve(at.SIZE)
        self._memory, self._address = memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))
        library = _library()
        self._count = _COUNT(library["count"])
        self._runner: Runner = self._engine.tracing_runner()
        self._set(at.MAX_CHUNKS, self._sampling.chunks)
        self._set(at.SEE_SOURCES, library["see_sources"])
        self._set(at.SEE_RESULT, library["see_result"])
        traits = [traits_of(instruction) for instruction in self._engine.isa]
        struct.pack_into(f"={len(traits)}I", memory, at.TRAITS, *traits)
        long = int(Traits.OWN_UNIT | Traits.STREAMS)
        self._rows = [_LONG_ROW if has & long else _SHORT_ROW for has in traits]
        return memory


def estimate(tally: Tally, samples: Mapping[Site, tuple[int, ...]]) -> None:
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
            for index, lanes in enumerate(LANE_WIDTHS):
                seen, *part = sums[FIRST_STREAM + index * PER_WIDTH :][:PER_WIDTH]
                beats = events.lines(stream.widest, lanes) if seen else 0
                activity += [beats, *[total * beats / (seen or 1) for total in part]]
        events.activity = tuple(activity)


def samples_between(earlier: Samples, later: Samples) -> Samples:
    """A site that has no sample in between keeps all that it has."""
    return {
        site: tuple(map(sub, sums, earlier[site])) if earlier.get(site, sums)[0] < sums[0] else sums
        for site, sums in later.items()
    }


@cache
def _library() -> jit.Library:
    def make() -> bytes:
        from rvhd.simulator.energy.meter_code import find_row
        from rvhd.simulator.energy.scalar_toggles import count_function
        from rvhd.simulator.energy.stream_toggles import stream_functions

        return jit.compile_module(find_row() + count_function() + stream_functions(), "full")

    here = Path(__file__).parent
    sources = sorted([*here.glob("meter_*.py"), *here.glob("*toggles.py")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
    exports = ("count", "see_sources", "see_result")
    return jit.cached_library(jit.cache_key(STANDARD_ISA, "meter", digest), make, exports)
