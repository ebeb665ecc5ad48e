"""Counts toggles in windows of a run, and estimates each site's activity from them.

A window is run by an interpreter that notes values, which native code then reads. Windows start and
end at exact instruction counts, so the result is the same however the program is run. When a
function is measured, only its calls' instructions count, so it is sampled as a run of its own is.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING

from rvhd.cache import fetch
from rvhd.costs.samples import Samples
from rvhd.costs.sampling import NEVER, Sampling
from rvhd.isa import InstructionSet
from rvhd.isa.stamps import describe_isa
from rvhd.native import Field, Library, address_of, code_key, load_library, reserve
from rvhd.simulator.calls import call_layout
from rvhd.simulator.layout import Arena
from rvhd.simulator.meter import meter_layout as at
from rvhd.simulator.meter.weighing import collect
from rvhd.system.toggles import Traits, traits_of

if TYPE_CHECKING:
    from rvhd.simulator.engine import Engine, Runner

#: A window follows so many instructions after a measured call, to see what leads to the next.
_BETWEEN_CALLS = 256
#: Native code returns after so many instructions and elements of streams, for Ctrl-C.
_BATCH = 1 << 20
_RUN = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
)
_SETTLE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Meter:
    def __init__(self, arena: Arena, engine: Engine, sampling: Sampling, is_timed: bool) -> None:
        self._is_timed = is_timed
        self._base = arena.base
        self._control = arena.control
        self._engine = engine
        self._sampling = sampling
        self._stretches = sampling.stretches()
        self._memory: mmap.mmap | None = None
        #: By whether the run is traced.
        self._interpreters: dict[bool, Runner] = {}
        self.is_exhaustive = sampling.whole == NEVER
        #: The instruction count at which `next_stretch` is due, and what holds until then.
        self.until = 0
        self.is_counting = False
        self.is_measuring = False

    def next_stretch(self, done: int) -> None:
        while self.until <= done:
            self.until, weight = next(self._stretches)
            self.is_counting = weight is not None and self.until > 0
            if self.is_counting:
                self._set(at.WEIGHT, weight or 0)

    def run(self, fuel: int, is_traced: bool) -> int:
        """Run and count at most `fuel` instructions, and give the `Exit`."""
        interpreter = self._interpreters.get(is_traced) or self._load_interpreter(is_traced)
        most = at.BURST if is_traced else _BATCH  # a trace must see every pause
        return self._run(self._address, self._base, interpreter, fuel if fuel < most else most)

    def run_measuring(self, runner: Runner, fuel: int, is_traced: bool) -> int:
        """Like `run`, but only measured instructions count towards `until`."""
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
        """The samples so far by context, which is 0 unless calls are tracked."""
        if self._memory is None:
            return {}
        _SETTLE(self._library["settle"])(self._address)
        return collect(self._library, self._memory, list(self._engine.isa), self._streams)

    def _load_interpreter(self, is_traced: bool) -> Runner:
        engine = self._engine
        runner = engine.tracing_runner() if is_traced else engine.metering_runner()
        return self._interpreters.setdefault(is_traced, runner)

    def _set(self, field: Field, value: int) -> None:
        struct.pack_into("=q", self._memory or self._open(), field.offset, value)

    def _open(self) -> mmap.mmap:
        memory = reserve(at.SIZE)
        self._memory, self._address = memory, address_of(memory)
        library = self._library = _library()
        self._run: Callable[[int, int, Runner, int], int] = _RUN(library["run"])
        self._set(at.IS_TIMED, self._is_timed)
        self._set(at.ROW_COUNT, at.STREAM_ROWS)
        self._set(at.ROW_BYTES, at.STREAM_ROWS * at.LONG_ROW_SIZE)
        self._set(at.MAX_CHUNKS, self._sampling.chunks)
        self._set(at.COUNT_SOURCES, library["count_sources"])
        self._set(at.COUNT_RESULT, library["count_result"])
        traits = _traits(self._engine.isa)
        struct.pack_into(f"={len(traits)}I", memory, at.TRAITS, *traits)
        streams = int(Traits.STREAMS)
        self._streams = {index for index, has in enumerate(traits) if has & streams}
        return memory


def _traits(isa: InstructionSet) -> array[int]:
    """Cached, since finding them runs the behaviour of every instruction."""
    key = code_key("traits", describe_isa(isa))
    return array("I", fetch(key, lambda: array("I", map(traits_of, isa)).tobytes()))


def meter_module() -> str:
    from rvhd.simulator.meter.bursts import burst_functions
    from rvhd.simulator.meter.meter_code import search_function
    from rvhd.simulator.meter.stream_toggles import stream_functions
    from rvhd.simulator.meter.weighing_code import weighing_functions

    return search_function() + burst_functions() + stream_functions() + weighing_functions()


def _library() -> Library:
    exports = ("run", "settle", "count_sources", "count_result", "collect", "weigh")
    return load_library(code_key("meter"), meter_module, "full", exports)
