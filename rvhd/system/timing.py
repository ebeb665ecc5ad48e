"""A core's timing rules, and the only place where they become cycles.

An instruction takes the cycles of its cost class, and those of every stall whose condition holds.
`stalls` decides which do, and gives each address a `Charge`. The engines add its numbers to their
clocks and count events; reports, traces and diagrams ask `cycles_by_cause` what those counts cost.

Memory adds cycles that depend on addresses: for vectors that share a single-port memory, and for
whatever lies off chip. `traffic` says which of a stream's lines pay them.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple, get_args

from rvhd.isa import UNIT_WIDTHS, Decoded, Instruction, InstructionSet, Value, maximum, minimum
from rvhd.isa.behaviour import Stream
from rvhd.isa.coprocessing import coprocessor_cycles
from rvhd.isa.declaration import CostClass
from rvhd.system import formulas, tally
from rvhd.system.hierarchy import Hierarchy
from rvhd.system.sram import WORD_BITS
from rvhd.system.stalls import Charge, Effect, PathRules, Stall, StallRules, Surroundings
from rvhd.system.tally import Events, Place, Wait

CLASSES = get_args(CostClass)
MAX_CYCLES = 1000
#: Narrower kinds of trap: a fault of a load or store that spans two words, and an illegal
#: instruction that is encoded as an access to a CSR.
SPLIT_FAULT = "split_fault"
ILLEGAL_CSR = "illegal_csr"
#: The causes of the cycles that memory adds.
CONFLICT = "conflict"
OFF_CHIP = "off-chip"
FETCH_WAIT = "fetch-wait"
FETCH_MISS = "fetch-miss"
DATA_WAIT = "data-wait"
DATA_MISS = "data-miss"
WAITS = (FETCH_WAIT, FETCH_MISS, DATA_WAIT, DATA_MISS)
#: The causes of those that devices add.
INTERRUPT = "interrupt"
SLEEP = "sleep"
DEVICE = "device"


class OffChip(NamedTuple):
    #: The cycles that a burst waits before it starts.
    latency: int = 10
    #: Bytes a cycle.
    bandwidth: int = 4

    def wait(self, bits: int) -> int:
        """The cycles beyond its first that an access takes within a burst."""
        return (bits // 8 - 1) // self.bandwidth


class Lines(NamedTuple):
    """Adds the lines of one of a stream's vectors to a counter or, without one, those of `bits`."""

    counter: int
    vector: int | None
    bits: int = 1


def traffic(stream: Stream, places: Sequence[Place]) -> list[Lines]:
    """What a stream counts when its vectors lie in these places."""
    vectors, sources = stream.vectors, range(len(stream.sources))
    counted = [Lines(tally.LINES_READ + places[source], source) for source in sources]
    if len(sources) == 2 and places[0] == places[1]:
        counted.append(Lines(tally.CONFLICTS, min(sources, key=lambda n: vectors[n].width)))
    if stream.destination:
        counted.append(Lines(tally.LINES_WRITTEN + places[-1], len(sources)))
        if places[-1] in places[:-1]:
            counted.append(Lines(tally.CONFLICTS, len(sources)))
    # Vectors, parts or rows that take turns at the off-chip port break each other's bursts.
    off_chip = [index for index, place in enumerate(places) if place == Place.OFF_CHIP]
    is_scattered = len(off_chip) > 1 or stream.parts > 1
    for index in off_chip:
        counted.append(
            Lines(tally.BURSTS, index if is_scattered or vectors[index].stride else None)
        )
    # A result waits for its group, or for a line of each part, and in the registers between adders.
    if stream.group > 1:
        counted += [Lines(tally.LAG, None, stream.group * stream.widest), Lines(tally.LAG, None)]
    elif stream.parts > 1:
        counted += [Lines(tally.LAG, None) for _ in range(stream.parts)]
    for source in sources:
        if vectors[source].rotated:  # its last line is read first, for the element that wraps
            counted.append(Lines(tally.LINES_READ + places[source], None))
            counted.append(Lines(tally.CONFLICTS, None))
            if source in off_chip:
                counted.append(Lines(tally.BURSTS, None))
    return counted


def stream_row(stream: Stream, length: int, places: Sequence[Place]) -> tuple[int, ...]:
    """`Events.stream` for one execution."""
    row = [-(-length >> k) for k in range(tally.EXTENT_COUNT)]
    row += [0] * (tally.STREAM_ROW - len(row))
    for counter, vector, fixed_bits in traffic(stream, places) if length else ():
        bits = fixed_bits if vector is None else length * stream.vectors[vector].width
        for index, lanes in enumerate(UNIT_WIDTHS, tally.counter_start(counter)):
            row[index] += -(-bits // lanes)
    return tuple(row)


@dataclass(frozen=True)
class Timing:
    """A core's timing rules, with those of the memories that it is attached to."""

    #: For each cost class, and for some mnemonics, a number or a formula of the operands.
    cycles: dict[str, int | str]
    beat: int
    trap: int
    #: Added for a stream that gives a sum, and for one that traps.
    sum: int
    check: int
    stalls: tuple[Stall, ...]
    off_chip: OffChip = field(default_factory=OffChip)
    #: The words that fetch may run ahead of the instruction that starts.
    prefetch: int = 0
    stages: int = 5
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    #: Main memory goes through the data cache even without wait states, as nothing is slower.
    caches_main: bool = False
    #: There is a timer, so the engines must be able to stop at a given cycle.
    is_interruptible: bool = False
    #: In place of `trap`, for these kinds of trap.
    traps: dict[str, int] = field(default_factory=dict)
    #: Added for a user's instruction, on its way through a coprocessor port.
    coprocessor: int = 0
    #: There are compressed instructions, so a longer one may lie in two words.
    can_straddle: bool = True

    @property
    def is_exact(self) -> bool:
        """How far a prefetching core gets ahead of a slow memory is only estimated."""
        return not (self.prefetch and self.hierarchy)

    def cycles_of(self, instruction: Instruction) -> int:
        """The fewest cycles that it can take, without any stall or beat."""
        if self.coprocessor and instruction.is_user_defined:
            return self.coprocessor + coprocessor_cycles(instruction)
        cycles = instruction.latency or self.cycles[_entry(self.cycles, instruction)]
        if isinstance(cycles, str):
            return 1
        stream = instruction.effects.stream
        if not stream:
            return cycles
        summing = 0 if stream.summand is None else self.sum
        least = int(self.cycles["stream"]) + summing  # what the unit itself takes
        return max(cycles if instruction.latency else cycles + summing, least)

    def sleep_cycles(self, wfi: Instruction, until_pending: int) -> int:
        """What a `wfi` adds to its own cycles. Those pass while it waits, all but the last."""
        return max(until_pending - (self.cycles_of(wfi) - 1), 0)

    def trap_cycles(self, instruction: Instruction | None, kind: str = "") -> int:
        """All the cycles that an instruction takes if it traps."""
        cycles = self.traps.get(kind, self.trap)
        return cycles + self.check if instruction and instruction.effects.stream else cycles

    @cached_property
    def latencies(self) -> dict[str, str]:
        """The formulas among `cycles`. An empty one exempts a mnemonic from that of its class."""
        texts = {name: text for name, text in self.cycles.items() if isinstance(text, str)}
        mnemonics = [name for name in self.cycles if name not in CLASSES]
        return (dict.fromkeys(mnemonics, "") | texts) if texts else {}

    def slowest(self, instruction: Instruction) -> int:
        """The most that it can take, without beats, a trap or going off chip."""
        own = MAX_CYCLES if self.varies(instruction) else self.cycles_of(instruction)
        return own + sum(stall.cycles for stall in self.stalls)

    def slowest_in(self, isa: InstructionSet) -> int:
        """An upper bound on `slowest` that does not run the built-in behaviours, to save time."""
        built_in = max(MAX_CYCLES if isinstance(c, str) else c for c in self.cycles.values())
        built_in += self.sum + sum(stall.cycles for stall in self.stalls)
        return max([built_in, *(self.slowest(i) for i in isa if i.is_user_defined)])

    def longest(self, instruction: Instruction) -> int:
        """`slowest`, plus all that memory can add. It is not valid for a stream."""
        hierarchy = self.hierarchy
        word = max(self.off_chip.wait(WORD_BITS), hierarchy.longest_data_wait)
        if cache := hierarchy.data_cache:
            word = cache.miss_cycles(word)
        cycles = self.slowest(instruction) + hierarchy.longest_fetch
        if instruction.effects.access:  # two words, each perhaps in a burst of its own
            cycles += 2 * (self.off_chip.latency + word)
        return cycles

    @cached_property
    def bubble_stalls(self) -> int:
        """The mask of the stalls that keep the next instruction waiting, and so hide its fetch."""
        numbered = enumerate(self.stalls)
        return sum(1 << n for n, stall in numbered if stall.effect == "bubble" and stall.cycles)

    def varies(self, instruction: Instruction) -> bool:
        """Whether its latency depends on its operands."""
        return _has_formula(self.latencies, instruction)

    def reach(self, instruction: Instruction) -> int:
        """How many of the bytes after it its charge may depend on."""
        return self.longest_reach if self._rules[instruction].undecided else 0

    @property
    def longest_reach(self) -> int:
        return self._rules.reach

    def charge(
        self,
        decoded: Decoded,
        pc: int,
        code: Surroundings,
        knows_target: bool = False,
        previous: int | None = None,
    ) -> Charge:
        """With `knows_target`, it may also depend on the word that runs next.

        `previous` is the part of the situation that the previous instruction gives, if it is known.
        """
        return self._rules[decoded.instruction].charge(decoded, pc, code, knows_target, previous)

    def fixed_charge(self, instruction: Instruction) -> Charge | None:
        """Its charge, if that is the same at every address."""
        return self._rules[instruction].fixed

    @property
    def path_rules(self) -> PathRules:
        return self._rules.path

    def widest_path(self, instruction: Instruction) -> int:
        """All that its `Charge.path` can hold, at any address."""
        return self._rules[instruction].widest_path

    def corrections(self, changes: Sequence[int]) -> tuple[int, ...]:
        """`Events.stalls`, given how many more times each stall with a gate has applied."""
        numbers = (number for number, _, _ in self.path_rules.gated)
        by_number = dict(zip(numbers, changes, strict=False))
        return tuple(by_number.get(number, 0) for number in range(len(self.stalls)))

    def stall_counts(
        self, stalls: int, event_stalls: int, count: int, events: int
    ) -> tuple[int, ...]:
        """How often each rule applied in `count` executions, of which `events` had the event."""
        if not stalls and not (event_stalls and events):
            return ()
        return _stall_counts(len(self.stalls), stalls, event_stalls, count - events, events)

    def counts_like(self, other: Timing) -> bool:
        """Whether a run under one's rules has counted all that the other's need."""
        if [stall.when for stall in self.stalls] != [stall.when for stall in other.stalls]:
            return False
        if self.traps != other.traps or (self.traps and self.trap != other.trap):
            return False
        return self.latencies == other.latencies

    def cycles_by_cause(
        self, instruction: Instruction | None, events: Events, lanes: int
    ) -> dict[str, int]:
        """The cycles beyond one for each execution and each trap.

        What an instruction takes by itself, and a stream's beats, go by the name of its cost class.
        """
        lost = {stall.cause: times * stall.cycles for stall, times in self._applied(events)}
        lost["trap"] = (events.traps - events.interrupts) * (self.trap_cycles(instruction) - 1)
        lost["trap"] += events.trap_excess
        lost[INTERRUPT] = events.interrupts * (self.trap_cycles(None, INTERRUPT) - 1)
        lost[SLEEP] = events.sleep
        lost[DEVICE] = events.device_wait
        if instruction:
            own = events.count * (self.cycles_of(instruction) - 1) + events.latency
            if stream := instruction.effects.stream:
                beats = events.lines(stream.widest, lanes) + events.stream_counter(tally.LAG, lanes)
                own += beats * self.beat
            lost[instruction.cost] = own
        if waits := events.waits:
            fetch = FETCH_MISS if self.hierarchy.instruction_cache else FETCH_WAIT
            lost[fetch] = waits[Wait.FETCH_CYCLES]
            lost[DATA_WAIT] = waits[Wait.DATA_CYCLES]
            lost[DATA_MISS] = waits[Wait.MISS_CYCLES]
        if events.stream or events.elsewhere:
            lost |= self.memory_cycles(events, lanes)
        return {cause: cycles for cause, cycles in lost.items() if cycles}

    def total_cycles(self, instruction: Instruction | None, events: Events, lanes: int) -> int:
        lost = self.cycles_by_cause(instruction, events, lanes)
        return events.count + events.traps + sum(lost.values())

    def cycles_with(self, effect: Effect, events: Events) -> int:
        return sum(n * stall.cycles for stall, n in self._applied(events) if stall.effect == effect)

    def bubbles(self, events: Events) -> int:
        """How often the next instruction was kept waiting."""
        return sum(times for stall, times in self._applied(events) if stall.effect == "bubble")

    def fetches(self, events: Events) -> int:
        """How many words were fetched. Each cycle of a flush except its last wastes a fetch.

        Without prefetching or a cache, a fetch that must wait is dropped before it is made.
        """
        hierarchy = self.hierarchy
        flushes = ((s.cycles, times) for s, times in self._applied(events) if s.effect == "flush")
        wasted = sum(max(cycles - 1, 0) * n for cycles, n in flushes)
        spared, spared_waste = events.spared_fetches or (0, 0)
        if hierarchy.usual_fetch_wait and not (self.prefetch or hierarchy.instruction_cache):
            wasted = 0
        return events.count + events.traps - spared + max(wasted - spared_waste, 0)

    def memory_cycles(self, events: Events, lanes: int) -> dict[str, int]:
        latency, wait = self.off_chip.latency, self.off_chip.wait
        place = Place.OFF_CHIP
        if events.elsewhere:
            bursts = events.elsewhere[tally.WORD_BURSTS]
            return {OFF_CHIP: bursts * latency + events.words(place) * wait(WORD_BITS)}
        lines = events.lines_read(place, lanes) + events.lines_written(place, lanes)
        return {
            CONFLICT: events.stream_counter(tally.CONFLICTS, lanes) * self.beat,
            OFF_CHIP: events.stream_counter(tally.BURSTS, lanes) * latency + lines * wait(lanes),
        }

    @property
    def has_slow_data(self) -> bool:
        """What conditions call `slow_data`."""
        hierarchy = self.hierarchy
        only_data_waits = not (hierarchy.slows_fetch or hierarchy.data_cache)
        return only_data_waits and hierarchy.data_wait_states > 0

    @cached_property
    def _rules(self) -> StallRules:
        slow_data = self.has_slow_data
        return StallRules(self.stalls, self.cycles_of, self.beat, self.can_straddle, slow_data)

    def _applied(self, events: Events) -> zip[tuple[Stall, int]]:
        return zip(self.stalls, events.stalls, strict=False)


@lru_cache(1024)  # neighbouring instructions have run equally often
def _stall_counts(
    rules: int, stalls: int, event_stalls: int, plain: int, events: int
) -> tuple[int, ...]:
    return tuple(plain * (stalls >> n & 1) + events * (event_stalls >> n & 1) for n in range(rules))


def added_latency(latencies: dict[str, str], instruction: Instruction) -> Value | None:
    """The cycles beyond its first, where `Timing.latencies` makes them depend on its operands."""
    if not _has_formula(latencies, instruction):
        return None
    cycles = formulas.latency(latencies[_entry(latencies, instruction)], instruction)
    return minimum(maximum(cycles, 1), MAX_CYCLES) - 1


def _has_formula(latencies: dict[str, str], instruction: Instruction) -> bool:
    if instruction.latency or not latencies.get(_entry(latencies, instruction)):
        return False
    return not instruction.effects.access  # asked last, since finding the effects takes time


def _entry(cycles: Container[str], instruction: Instruction) -> str:
    """A standard instruction may have an entry of its own."""
    has_own = instruction.mnemonic in cycles and not instruction.is_user_defined
    return instruction.mnemonic if has_own else instruction.cost
