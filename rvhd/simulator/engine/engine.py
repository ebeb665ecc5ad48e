"""The two engines behind one interface: run some instructions, and say why you stopped."""

from __future__ import annotations

import ctypes
import hashlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from rvhd import cache
from rvhd.flow import Code, is_self_jump
from rvhd.isa import Decoded, Instruction, InstructionSet
from rvhd.isa.sizes import BASE_SIZE, SHORT_SIZE
from rvhd.isa.stamps import describe_isa
from rvhd.isa.words import WORD
from rvhd.native import Library, code_key, load_library
from rvhd.program import Program
from rvhd.simulator import layout, wait_layout
from rvhd.simulator.calls import call_layout
from rvhd.simulator.engine import handlers
from rvhd.simulator.engine.slots import SlotTable
from rvhd.simulator.engine.tiering import FIRST_LOOK, Tiering
from rvhd.simulator.layout import Arena
from rvhd.simulator.memory import Memory
from rvhd.simulator.waits import Waits
from rvhd.system.architecture import Architecture
from rvhd.system.packed_tally import PackedTally
from rvhd.system.sram import WORD_BITS
from rvhd.system.tally import Events, Site
from rvhd.system.timing import Timing

if TYPE_CHECKING:
    from rvhd.simulator.calls import CallTracker

#: `auto` translates hot code in the background; `translator` translates code as it is reached.
EngineChoice = Literal["auto", "interpreter", "translator"]
#: Takes base and the most instructions to run, and returns an `Exit`.
Runner = Callable[[int, int], int]

_WORTH_COMPILING_PAIRS = 200_000_000
_RUN = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)


class Engine:
    def __init__(
        self,
        arena: Arena,
        memory: Memory,
        program: Program,
        isa: InstructionSet,
        timing: Timing,
        lanes: int,
        choice: EngineChoice,
        architecture: Architecture,
    ) -> None:
        self._memory = memory
        self.isa = isa
        self.code = Code(memory.fetch, isa)
        self.choice = choice
        self._timing = timing
        self._architecture = architecture
        self._libraries: list[Library] = []
        self.tracker: CallTracker | None = None
        #: None without wait states or caches.
        self.waits = Waits(arena, timing, memory.flash) if timing.hierarchy else None
        if self.waits:
            self.waits.link(_wait_helpers())
        routines = _StreamRoutines(arena, isa, bool(self.waits))
        self.slots = SlotTable(arena, memory, isa, timing, routines.prepare, architecture.lacks)
        self.slots.decode_when_reached(choice != "translator")
        image = hashlib.sha256()
        for segment in program.segments:
            if segment.executable:
                image.update(segment.address.to_bytes(4) + segment.data)
        self._key = code_key(
            "translations", describe_isa(isa), image.digest(), timing, sorted(architecture.lacks)
        )
        self._tiering = Tiering(arena, memory, self.slots, isa, timing, self._key)
        self._installed = self._tiering.installed
        #: Addresses at which Python has started the engine, and those that are never translated.
        self.starts, self.untranslated = self._installed.starts, self._installed.untranslated
        #: Addresses that stay undecoded, so that reaching one comes back to Python.
        self.stops: set[int] = set()

        self._control = arena.control
        self._handlers = arena.view(layout.HANDLERS, layout.ROUTINES - layout.HANDLERS).cast("Q")
        self._load_interpreter()
        # Pairs look neither at the deadline nor at caches.
        self._pairs_due: float = math.inf if timing.is_interruptible or self.waits else FIRST_LOOK
        control = arena.control
        control.lane_bits = lanes.bit_length() - 1
        control.alignment_traps = not architecture.splits_misaligned
        control.csr_cycles = timing.cycles["csr"]
        control.burst_cycles = timing.off_chip.latency
        control.word_cycles = timing.off_chip.wait(WORD_BITS)
        control.line_cycles = timing.off_chip.wait(lanes)
        slowest = timing.slowest_in(isa)
        control.native_budget = (1 << layout.CLOCK_BITS) // slowest - layout.NATIVE_MARGIN

    def track_calls(self, tracker: CallTracker) -> None:
        """Change to code that tracks calls. Nothing may have run yet."""
        self.tracker = self.slots.harvest.tracker = tracker
        marks, sees_every_call = tracker.contexts.tracking
        key = code_key("translations", self._key, sorted(marks), sees_every_call)
        self._tiering.track_calls(tracker, key)
        tracker.link(self._load_interpreter())
        self._pairs_due = math.inf  # they count only in slots

    def check(self, prepare: Callable[[int, Decoded, int], None]) -> Library:
        """Change to the checking interpreter. `prepare` hears of each instruction and its slot."""
        self.slots.on_decode = prepare
        self.slots.decode_when_reached(False)
        self.choice, self._pairs_due = "interpreter", math.inf
        return self._load_interpreter()

    def drop_pairs(self) -> None:
        """From here on, interpret one instruction at a time."""
        self._pairs_due = math.inf
        self._split_pairs()

    def accounts(self, site: Site, context: int) -> tuple[Events, ...]:
        """Python adds what it counts to each of these, which stay the same objects."""
        whole = self.slots.harvest.retired[site]
        return (whole, self.tracker.retired[context][site]) if self.tracker else (whole,)

    def poll(self) -> None:
        """Between slices: bring in faster code, if the run has gone on long enough to want it."""
        interpreted = self._control.instructions - self._control.translated
        if interpreted >= self._pairs_due:
            # Compiling them would hold up the translator, for as long as that has work.
            self._pairs_due = self._tiering.last_arrival + _WORTH_COMPILING_PAIRS
            if interpreted >= self._pairs_due or cache.keys(_pairs_key(self.isa)):
                self._libraries.append(_pairs(self.isa))
                count = len(handlers.pairs(self.isa))
                self._copy_handlers(self._libraries[-1], layout.FIRST_PAIR, count)
                self._pairs_due = math.inf
        self._control.pause_requested = 0
        if self.choice == "auto":
            self._tiering.poll()

    def tracing_runner(self) -> Runner:
        runner: Runner = _RUN(self._interpreter(tracing=True)["run"])
        return runner

    def metering_runner(self) -> Runner:
        runner: Runner = _RUN(self._interpreter(metering=True)["run"])
        return runner

    def prepare(self, pc: int) -> None:
        """Make the instruction at `pc` and those that follow it executable."""
        if self.choice != "translator":
            self.slots.decode_block(pc, self.stops)
            return
        self.starts.add(pc)
        waiting = [pc]
        while waiting:
            pc = waiting.pop()
            if pc in self.slots.decoded or pc in self.stops:
                continue
            decoded = self.code.at(pc)
            if decoded and not is_self_jump(decoded, pc) and self.slots.decode(pc):
                waiting += self.code.successors(pc)
                if (callee := self.code.callee(pc)) is not None:
                    waiting.append(callee)
        self._tiering.translate_new_code()

    def add_stop(self, pc: int) -> None:
        self.stops.add(pc)
        self._memory.mark(pc & WORD, 1, layout.STOP_MARK << (pc & SHORT_SIZE))
        self.untranslated.add(pc)
        self._installed.drop([pc])
        self.slots.forget(pc)

    def invalidate(self, address: int, size: int) -> None:
        """Forget whatever was derived from these bytes, which have been written."""
        changed: list[int] = []
        alignment = self.isa.alignment
        for word in self._memory.watched(address, size, layout.WATCH_CODE):
            self._memory.unwatch(word, layout.WATCH_SIZE, layout.WATCH_CODE)
            first = word - BASE_SIZE + alignment
            changed += range(first, word + layout.WATCH_SIZE, alignment)
        if not changed:
            return
        self._installed.drop(changed)
        for pc in changed:
            self.slots.forget(pc)
            for earlier in range(pc - 2 * BASE_SIZE, pc, alignment):
                before = self.slots.instruction_at(earlier)
                if before and self._timing.reach(before):
                    self.slots.forget(earlier)

    def indirect_jumps(self) -> set[tuple[int, int]]:
        return self._installed.indirect_jumps()

    def tally(self) -> PackedTally:
        return self.slots.harvest.tally(self._installed.counts(), self.slots.used)

    def tallies_by_context(self) -> dict[int, PackedTally]:
        """Only a machine that tracks calls has these. Together they make `tally`."""
        return self.slots.harvest.by_context(self._installed.counts_by_context())

    def _interpreter(self, tracing: bool = False, metering: bool = False) -> Library:
        timing = self._timing
        variant = handlers.Variant(
            tracing=tracing,
            metering=metering,
            tracking=self.tracker is not None,
            checking=self.slots.on_decode is not None,
            timed=timing.is_interruptible,
            has_waits=bool(timing.hierarchy),
            paths=timing if timing.path_rules.gated else None,
        )
        stored = self._architecture.stored
        self._libraries.append(_interpreter(self.isa, timing.latencies, variant, stored))
        return self._libraries[-1]

    def _load_interpreter(self) -> Library:
        library, isa = self._interpreter(), self.isa
        self.run: Runner = _RUN(library["run"])
        self._control.check_range = library["check_range"]
        self._control.slow_access = library["slow_access"]
        self._copy_handlers(library, 0, layout.FIRST_INSTRUCTION + len(handlers.singles(isa)))
        self._split_pairs()
        return library

    def _split_pairs(self) -> None:
        """Have each pair served by its first instruction's handler."""
        singles = handlers.singles(self.isa)
        for (first, _), pair in handlers.pairs(self.isa).items():
            if first in singles:
                self._handlers[pair] = self._handlers[singles[first]]

    def _copy_handlers(self, library: Library, first: int, count: int) -> None:
        table = ctypes.string_at(library["handlers"], 8 * count)
        self._handlers[first : first + count] = memoryview(table).cast("Q")


class _StreamRoutines:
    """Loads a streaming instruction's routine when it is first decoded."""

    def __init__(self, arena: Arena, isa: InstructionSet, has_waits: bool) -> None:
        self._isa, self._has_waits = isa, has_waits
        self._addresses = arena.view(layout.ROUTINES, 8 * layout.MAX_INSTRUCTIONS).cast("Q")
        self._libraries: list[Library] = []

    def prepare(self, instruction: Instruction) -> None:
        index = self._isa.index(instruction)
        if not self._addresses[index]:
            self._libraries.append(_stream_routine(self._isa, instruction, self._has_waits))
            self._addresses[index] = self._libraries[-1]["stream"]


def _interpreter(
    isa: InstructionSet,
    latencies: dict[str, str],
    variant: handlers.Variant,
    stored: tuple[tuple[int, str], ...],
) -> Library:
    def generate() -> str:
        from rvhd.simulator.engine.interpreter import interpreter_module

        return interpreter_module(isa, latencies, variant, stored)

    # Timings that differ only in what the slots hold share an interpreter.
    stalls = variant.paths and variant.paths.stalls
    flags = variant._replace(paths=None)
    key = code_key("interpreter", describe_isa(isa), latencies, flags, stalls, stored)
    exports = ["run", "handlers", "check_range", "slow_access"]
    if variant.tracking:
        exports += [*call_layout.HELPERS, "find_row_for_python"]
    if variant.checking:
        from rvhd.simulator.check_layout import HELPERS

        exports += HELPERS
    return load_library(key, generate, "light", exports)


def _pairs_key(isa: InstructionSet) -> str:
    return code_key("pairs", isa.alignment)


def _pairs(isa: InstructionSet) -> Library:
    def generate() -> str:
        from rvhd.simulator.engine.interpreter import pairs_module

        return pairs_module(isa)

    return load_library(_pairs_key(isa), generate, "light", ("handlers",))


def _wait_helpers() -> Library:
    def generate() -> str:
        from rvhd.simulator.engine.wait_helpers import helpers_module

        return helpers_module()

    return load_library(
        code_key("waits"), generate, "light", (*wait_layout.HELPERS, "fetch_for_python")
    )


def _stream_routine(isa: InstructionSet, instruction: Instruction, has_waits: bool) -> Library:
    def generate() -> str:
        from rvhd.simulator.engine.streams import stream_module

        return stream_module(instruction, isa, has_waits)

    key = code_key("stream", describe_isa(isa), instruction.mnemonic, has_waits)
    return load_library(key, generate, "full", ("stream",))
