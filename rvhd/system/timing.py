"""A core's timing rules, and the only place where they become cycles.

An instruction takes the cycles of its cost class, and those of every stall whose condition holds.
Conditions look at the code and at one event: whether the instruction jumps, or whether its access
spans two words. So each address has a fixed `Charge`. The engines add its numbers to their clocks
and count events; reports, traces and diagrams ask `cycles_by_cause` what those counts cost.

Memory adds cycles that depend on addresses: for vectors that share a single-port memory, and for
whatever lies off chip. `traffic` says which of a stream's lines pay them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, NoReturn

from rvhd.flow import shape_of
from rvhd.isa import LANE_WIDTHS, Decoded, Instruction, Value, maximum, minimum
from rvhd.isa.behaviour import Stream
from rvhd.system import formulas, tally
from rvhd.system.sram import WORD_BITS
from rvhd.system.tally import Events, Place

MAX_CYCLES = 1000
#: A set of stalls is a 16-bit mask.
MAX_STALLS = 16
#: The causes of the cycles that memory adds.
CONFLICT = "conflict"
OFF_CHIP = "off-chip"
#: The causes of those that devices add.
INTERRUPT = "interrupt"
SLEEP = "sleep"
DEVICE = "device"

#: What the pipeline does meanwhile: the instruction stays in execute, the next one waits in
#: decode, or what was fetched behind it is dropped.
Effect = Literal["hold", "bubble", "flush"]


class Stall(NamedTuple):
    cause: str
    when: str
    cycles: int
    effect: Effect


class Charge(NamedTuple):
    """What the instruction at one address costs. Stalls are masks, with a bit for each rule."""

    cycles: int
    #: Added for each event: a jump, an access that spans two words, or a stream's beat.
    event_cycles: int
    stalls: int
    #: In place of `stalls`, for an execution with such a jump or access.
    event_stalls: int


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
        for index, lanes in enumerate(LANE_WIDTHS, tally.counter_start(counter)):
            row[index] += -(-bits // lanes)
    return tuple(row)


@dataclass(frozen=True)
class Timing:
    #: For each cost class, a number or a formula of the operands.
    cycles: dict[str, int | str]
    beat: int
    trap: int
    #: Added for a stream that gives a sum, and for one that traps.
    sum: int
    check: int
    stalls: tuple[Stall, ...]
    off_chip: OffChip = field(default_factory=OffChip)
    #: There is a timer, so the engines must be able to stop at a given cycle.
    is_interruptible: bool = False

    def cycles_of(self, instruction: Instruction) -> int:
        """What it takes without any stall or beat, and at least."""
        cycles = instruction.latency or self.cycles[instruction.cost]
        if isinstance(cycles, str):
            return 1
        stream = instruction.effects.stream
        if not stream:
            return cycles
        summing = 0 if stream.summand is None else self.sum
        least = int(self.cycles["stream"]) + summing  # what the unit itself takes
        return max(cycles if instruction.latency else cycles + summing, least)

    def trap_cycles(self, instruction: Instruction | None) -> int:
        """What it takes if it traps, in place of all else."""
        return self.trap + self.check if instruction and instruction.effects.stream else self.trap

    @cached_property
    def latencies(self) -> dict[str, str]:
        """The formulas among `cycles`."""
        return {cost: text for cost, text in self.cycles.items() if isinstance(text, str)}

    def slowest(self, instruction: Instruction) -> int:
        """The most that it can take, without beats, a trap or going off chip."""
        own = MAX_CYCLES if self.varies(instruction) else self.cycles_of(instruction)
        return own + sum(stall.cycles for stall in self.stalls)

    def longest(self, instruction: Instruction) -> int:
        """As `slowest`, with all that memory can add. It does not hold for a stream."""
        cycles = self.slowest(instruction)
        if instruction.effects.access:  # two words, each perhaps in a burst of its own
            cycles += 2 * (self.off_chip.latency + self.off_chip.wait(WORD_BITS))
        return cycles

    def varies(self, instruction: Instruction) -> bool:
        """Whether its latency depends on its operands."""
        return _has_formula(self.latencies, instruction)

    def looks_ahead(self, instruction: Instruction) -> bool:
        """Whether its charge may depend on the instruction after it."""
        return bool(self._rules[instruction].undecided)

    def charge(self, decoded: Decoded, following: Decoded | None) -> Charge:
        """`following` is the next instruction in memory, which matters only if `looks_ahead`."""
        return self._rules[decoded.instruction].charge(decoded, following)

    def fixed_charge(self, instruction: Instruction) -> Charge | None:
        """Its charge at every address, unless it `looks_ahead`."""
        rules = self._rules[instruction]
        return None if rules.undecided else rules.priced(rules.decided)

    def stall_counts(
        self, stalls: int, event_stalls: int, count: int, events: int
    ) -> tuple[int, ...]:
        """How often each rule applied in `count` executions, of which `events` had the event."""
        if not stalls and not (event_stalls and events):
            return ()
        return _stall_counts(len(self.stalls), stalls, event_stalls, count - events, events)

    def counts_like(self, other: Timing) -> bool:
        """Whether a run under one's rules has counted all that the other's need."""
        conditions = [[stall.when for stall in timing.stalls] for timing in (self, other)]
        return conditions[0] == conditions[1] and self.latencies == other.latencies

    def cycles_by_cause(
        self, instruction: Instruction | None, events: Events, lanes: int
    ) -> dict[str, int]:
        """The cycles beyond one for each execution and each trap.

        What an instruction takes by itself, and a stream's beats, go by the name of its cost class.
        """
        lost = {stall.cause: times * stall.cycles for stall, times in self._applied(events)}
        lost["trap"] = (events.traps - events.interrupts) * (self.trap_cycles(instruction) - 1)
        lost[INTERRUPT] = events.interrupts * (self.trap_cycles(None) - 1)
        lost[SLEEP], lost[DEVICE] = events.sleep, events.device_wait
        if instruction:
            own = events.count * (self.cycles_of(instruction) - 1) + events.latency
            if stream := instruction.effects.stream:
                beats = events.lines(stream.widest, lanes) + events.stream_counter(tally.LAG, lanes)
                own += beats * self.beat
            lost[instruction.cost] = own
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
        """Every cycle of a flush but its last fetches a word in vain."""
        flushes = ((s.cycles, times) for s, times in self._applied(events) if s.effect == "flush")
        in_vain = sum(max(cycles - 1, 0) * n for cycles, n in flushes)
        spared, spared_in_vain = events.spared_fetches or (0, 0)
        return events.count + events.traps - spared + max(in_vain - spared_in_vain, 0)

    def memory_cycles(self, events: Events, lanes: int) -> dict[str, int]:
        latency, wait, place = self.off_chip.latency, self.off_chip.wait, Place.OFF_CHIP
        if events.elsewhere:
            bursts = events.elsewhere[tally.WORD_BURSTS]
            return {OFF_CHIP: bursts * latency + events.words(place) * wait(WORD_BITS)}
        lines = events.lines_read(place, lanes) + events.lines_written(place, lanes)
        return {
            CONFLICT: events.stream_counter(tally.CONFLICTS, lanes) * self.beat,
            OFF_CHIP: events.stream_counter(tally.BURSTS, lanes) * latency + lines * wait(lanes),
        }

    @cached_property
    def _rules(self) -> _RulesByInstruction:
        return _RulesByInstruction(self)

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
    cycles = formulas.latency(latencies[instruction.cost], instruction)
    return minimum(maximum(cycles, 1), MAX_CYCLES) - 1


def _has_formula(latencies: dict[str, str], instruction: Instruction) -> bool:
    return instruction.cost in latencies and not (instruction.latency or instruction.effects.access)


class _RulesByInstruction(dict[Instruction, "_Rules"]):
    def __init__(self, timing: Timing) -> None:
        self._timing = timing

    def __missing__(self, instruction: Instruction) -> _Rules:
        return self.setdefault(instruction, _Rules(self._timing, instruction))


class _Rules:
    """The stalls of one kind of instruction. Most are decided by its declaration, and only once."""

    def __init__(self, timing: Timing, instruction: Instruction) -> None:
        self._timing, self._instruction = timing, instruction
        self._jumps = instruction.effects.jump is not None
        self._accesses = instruction.effects.access is not None
        self._charges: dict[int, Charge] = {}
        self.decided = 0
        self.undecided: list[tuple[int, formulas.Condition]] = []
        for number, stall in enumerate(timing.stalls):
            holds = formulas.condition(stall.when)
            try:
                self.decided |= self._test(holds, _Declared(instruction), _Unknown()) << number
            except _Undecided:
                self.undecided.append((number, holds))

    def charge(self, decoded: Decoded, following: Decoded | None) -> Charge:
        masks = self.decided
        for number, holds in self.undecided:
            masks |= (
                self._test(holds, _Facts(decoded), _Facts(following) if following else _Nothing)
                << number
            )
        return self._charges.get(masks) or self._charges.setdefault(masks, self.priced(masks))

    def _test(self, holds: formulas.Condition, this: object, following: object) -> int:
        """The lowest bit of `Charge.stalls`, and above that mask, the lowest of `event_stalls`."""
        plainly = holds(this, following, False, False)
        with_event = holds(
            this, _Nothing if self._jumps else following, self._jumps, self._accesses
        )
        return bool(plainly) | bool(with_event) << MAX_STALLS

    def priced(self, masks: int) -> Charge:
        timing, instruction = self._timing, self._instruction
        event_stalls, stalls = divmod(masks, 1 << MAX_STALLS)
        plainly, with_event = (
            sum(stall.cycles for number, stall in enumerate(timing.stalls) if mask >> number & 1)
            for mask in (stalls, event_stalls)
        )
        event_cycles = timing.beat if instruction.effects.stream else with_event - plainly
        return Charge(timing.cycles_of(instruction) + plainly, event_cycles, stalls, event_stalls)


# What conditions see as `this` and `next`


class _Undecided(Exception):
    """A condition has asked for more than a declaration says."""


class _Unknown:
    def __getattr__(self, fact: str) -> NoReturn:
        raise _Undecided


class _Declared(_Unknown):
    def __init__(self, instruction: Instruction) -> None:
        self.instruction = instruction

    @property
    def mnemonic(self) -> str:
        return self.instruction.mnemonic

    @property
    def cost(self) -> str:
        return self.instruction.cost

    @property
    def loads(self) -> bool:
        return shape_of(self.instruction).is_load

    @property
    def stores(self) -> bool:
        return self.instruction.effects.access is not None and not self.loads


class _Facts(_Declared):
    def __init__(self, decoded: Decoded) -> None:
        self.instruction, self._fields = decoded.instruction, decoded.fields
        self.size, self.reads, self.writes = decoded.size, decoded.reads, decoded.writes

    @property
    def loaded(self) -> int:
        registers = 0
        for operand in shape_of(self.instruction).loaded_into:
            registers |= 1 << self._fields[operand]
        return registers & self.writes


class _Nothing:
    """After a jump, or ahead of a word that is no instruction."""

    mnemonic = cost = ""
    loads = stores = size = reads = writes = loaded = 0
