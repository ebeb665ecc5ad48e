"""The lanes for users' streams: a copy of the element's logic for each element of a beat.

The hypervector unit checks the vectors, and brings and takes their lines. A stream with partners
gathers all the beats of a group, or a line of each part, works on that window at once, and gives
the results out while it gathers the next.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Shape, Signal, Value
from amaranth.utils import exact_log2

from rvhd import isa
from rvhd.isa.behaviour import VECTOR_LENGTH, State, Stream, Vector
from rvhd.rtl_model.modules.controls import own_line
from rvhd.rtl_model.modules.decoder import Controls, Operation
from rvhd.rtl_model.modules.generated.bits import Bits, Net, constant_bits, value_of
from rvhd.rtl_model.modules.generated.datapath import Datapath, Lowering, steps
from rvhd.rtl_model.modules.generated.inputs import Inputs
from rvhd.rtl_model.modules.generated.units import execute_cycles, module_names
from rvhd.rtl_model.modules.logic import (
    NEVER,
    any_of,
    delayed,
    gate,
    one_hot,
    register,
    total,
    wire,
)
from rvhd.rtl_model.modules.private_state import StateWrite
from rvhd.rtl_model.modules.sequencer import Sequencer
from rvhd.rtl_model.modules.stream_shape import StreamShape, source_ports

#: The cycles for the check and for the operand registers. Memory's latency comes on top.
_LEAST_CYCLES = 2
#: The pipeline adds a beat's terms into this many partial sums, and those in the next cycle.
_PARTIAL_SUMS = 8


def _stream(instruction: isa.Instruction) -> Stream:
    assert instruction.effects.stream
    return instruction.effects.stream


def _window_beats(stream: Stream, lanes: int) -> int:
    return stream.parts if stream.parts > 1 else -(-stream.group * stream.widest // lanes)


def lag(instructions: Iterable[isa.Instruction], controls: Controls, lanes: int) -> Value:
    """The beats between a line and its result."""
    lags = []
    for instruction in instructions:
        stream, line = _stream(instruction), controls[own_line(instruction)]
        if stream.parts > 1:
            lags.append((line, stream.parts))
        elif stream.group > 1:
            lags.append((line, _window_beats(stream, lanes) + 1))
    return one_hot(*lags)


def row_sum_writes(
    instructions: Iterable[isa.Instruction],
) -> dict[isa.Instruction, list[StateWrite]]:
    return {
        instruction: [
            StateWrite(state, Signal(name="write_row"), Signal(state.width, name="new_row"))
            for state in _stream(instruction).row_sums
        ]
        for instruction in instructions
    }


class Unit(NamedTuple):
    """What the hypervector unit offers. `controls` are those that its check stage registered."""

    operation: Operation
    states: Mapping[State, Value]
    controls: Controls
    shape: StreamShape
    sequencer: Sequencer
    latency: int


class GeneratedLanes(Elaboratable):
    """`row_sums` has an entry for each of the users' streams."""

    def __init__(
        self, row_sums: Mapping[isa.Instruction, Sequence[StateWrite]], unit: Unit
    ) -> None:
        self._row_sums = row_sums
        self._unit = unit
        self.line: Value = NEVER
        if any(_stream(instruction).destination for instruction in row_sums):
            self.line = Signal(unit.sequencer.lanes, name="generated_line")
        self.sum = Signal(64, name="generated_sum")
        #: The stream ends with its last beat, or else in the cycle in which it `has_waited`.
        self.ends_at_once = Signal()
        self.has_waited = Signal()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        unit, sequencer = self._unit, self._unit.sequencer
        beat = Signal(len(sequencer.beat), name="source_beat", reset_less=True)
        with m.If(unit.shape.checking):
            m.d.sync += beat.eq(0)
        with m.Elif(sequencer.computed & unit.controls["generated"]):
            m.d.sync += beat.eq(beat + 1)
        lines, sums = [], []
        for instruction, name in module_names(self._row_sums).items():
            m.submodules[name] = lanes = _Lanes(instruction, unit, beat)
            if _stream(instruction).destination:
                lines.append(lanes.line)
            if _stream(instruction).summand is not None:
                sums.append(self._add_up(m, instruction, lanes.partial_sums))
        if lines:
            m.d.comb += self.line.eq(any_of(lines))
        m.d.comb += self.sum.eq(any_of(sums))
        self._finish(m)
        return m

    def _add_up(self, m: Module, instruction: isa.Instruction, terms: Sequence[Value]) -> Value:
        """In the pipeline, a beat's sum is added in the cycle after it. Gives the sum so far."""
        unit, writes = self._unit, self._row_sums[instruction]
        enable, sequencer = unit.controls[own_line(instruction)], unit.sequencer
        adding = wire(m, "has_term", enable & sequencer.computed & sequencer.has_result)
        row = sequencer.beat[: exact_log2(len(writes) or 1)]
        if unit.latency:
            terms = [register(m, "partial_sum", term, adding) for term in terms]
            row = register(m, "row", row, adding) if writes else row
            adding = delayed(m, "adding", adding)
        term = wire(m, "beat_sum", total(terms))
        if writes:
            clearing = delayed(m, "starting", unit.shape.checking) & enable & ~unit.shape.fault
            so_far = one_hot(*((row == n, unit.states[w.state]) for n, w in enumerate(writes)))
            added = wire(m, "row_sum", gate(adding, so_far + term))
            for number, write in enumerate(writes):
                chosen = clearing | adding & (row == number)
                m.d.comb += [write.enable.eq(chosen), write.value.eq(added.as_signed())]
            return Const(0, 64)
        accumulator = Signal(64, reset_less=True)
        added = wire(m, "accumulated", (accumulator + gate(adding, term))[:64])
        with m.If(unit.shape.checking):
            m.d.sync += accumulator.eq(0)
        with m.Elif(adding):
            m.d.sync += accumulator.eq(added)
        return gate(enable, added)

    def _finish(self, m: Module) -> None:
        """After the last beat come the cycle of the sum, and what is left of a stated latency."""
        unit, least = self._unit, _LEAST_CYCLES + self._unit.latency
        waits = {i: execute_cycles(i, unit.latency) - least for i in self._row_sums}
        wait = one_hot(*((unit.controls[own_line(i)], cycles) for i, cycles in waits.items()))
        left = Signal(range(max(waits.values()) + 2), name="cycles_left")
        with m.If(unit.shape.checking):
            m.d.sync += left.eq(0)
        with m.Elif(unit.sequencer.all_computed):
            m.d.sync += left.eq(wait)
        with m.Elif(left.any()):
            m.d.sync += left.eq(left - 1)
        m.d.comb += [self.ends_at_once.eq(wait == 0), self.has_waited.eq(left == 1)]


class _Lanes(Elaboratable):
    """The lanes of one instruction. Narrow results come out repeated across the line."""

    def __init__(self, instruction: isa.Instruction, unit: Unit, beat: Value) -> None:
        self._instruction = instruction
        self._stream = _stream(instruction)
        self._unit = unit
        self._beat = beat
        self._enable = unit.controls[own_line(instruction)]
        lanes, summand = unit.sequencer.lanes, self._stream.summand
        self._rows = len(self._stream.row_sums) or 1
        #: The elements of a beat, and the beats of a window.
        self._count = lanes * self._rows // self._stream.widest
        self._beats = _window_beats(self._stream, lanes)
        self.line = Signal(lanes, name="own_line")
        self.partial_sums: list[Signal] = []
        if summand is not None:
            sums = min(self._count, _PARTIAL_SUMS)
            shape = Shape(summand.width + exact_log2(self._count // sums), summand.is_signed)
            self.partial_sums = [Signal(shape, name="terms") for _ in range(sums)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stream, sequencer = self._stream, self._unit.sequencer
        self._advancing = wire(m, "advancing", self._enable & sequencer.computed)
        windows = [
            Net(self._window(m, self._share(m, port, source))).bits
            for port, source in zip(source_ports(stream), stream.sources, strict=True)
        ]
        lowered = self._lower(m, windows)
        if stream.result is not None:
            results = self._given_out(m, lowered[id(stream.result)])
            repeats = sequencer.lanes // len(results)
            m.d.comb += self.line.eq(gate(self._enable, results).replicate(repeats))
        if stream.summand is not None:
            terms = self._given_out(m, lowered[id(stream.summand)])
            present = self._present(terms, stream.summand)
            for number, partial_sum in enumerate(self.partial_sums):
                m.d.comb += partial_sum.eq(total(present[number :: len(self.partial_sums)]))
        return m

    def _share(self, m: Module, port: str, source: Vector) -> Value:
        """This beat's elements of a source."""
        sequencer, width = self._unit.sequencer, source.width // source.rows
        line = wire(m, "source_line", gate(self._enable, sequencer.operands[port]))
        bits = self._count * width
        share = wire(
            m, "share", line.word_select(self._beat[: exact_log2(len(line) // bits)], bits)
        )
        if not source.rotated:
            return share
        previous = Signal(width, name="previous_element", reset_less=True)
        last = self._unit.shape.last_bits[port][exact_log2(width) : exact_log2(len(line))]
        with m.If(sequencer.has_last_line[port]):
            m.d.sync += previous.eq(line.word_select(last, width))
        with m.Elif(self._advancing):
            m.d.sync += previous.eq(share[-width:])
        return Cat(previous, share[:-width])

    def _window(self, m: Module, share: Value) -> Value:
        """A source's elements over the beats of a window. It is complete in the last beat."""
        if self._beats == 1:
            return share
        slot = self._beat[: exact_log2(self._beats)]
        earlier = [
            register(m, "gathered", share, self._advancing & (slot == number))
            for number in range(self._beats - 1)
        ]
        return wire(m, "window", Cat(*earlier, share))

    def _lower(self, m: Module, windows: Sequence[Bits]) -> dict[int, list[Bits]]:
        """Each node's value at each position of the window."""
        stream, operation, size = self._stream, self._unit.operation, self._count * self._beats
        datapath = Datapath()
        inputs = Inputs(operation, self._unit.states)
        executing = operation.controls[own_line(self._instruction)]
        lowering = Lowering(datapath, "", executing, shares=False)
        lowered: dict[int, list[Bits]] = {}
        for step in steps(*(root for root in (stream.result, stream.summand) if root is not None)):
            node, args = step.node, [lowered[id(arg)] for arg in step.args]
            if node.op == "element":
                window, width = windows[node.detail], node.width
                values = [window[start : start + width] for start in range(0, len(window), width)]
            elif node.op == "index":
                values = self._indices(m)
            elif node.op in ("partner", "is_second"):
                distance = size // node.detail if stream.parts > 1 else node.detail
                if node.op == "partner":
                    values = [args[0][at ^ distance] for at in range(size)]
                else:
                    values = [constant_bits(at // distance, 1) for at in range(size)]
            elif args:
                values = [lowering.apply(step, operands) for operands in zip(*args, strict=True)]
            else:
                values = [lowering.input(inputs.read(self._instruction, node))] * size
            lowered[id(node)] = values
        datapath.place(lambda _: m)
        return lowered

    def _indices(self, m: Module) -> list[Bits]:
        stream, count, beats = self._stream, self._count, self._beats
        passed = self._beat[exact_log2(beats * self._rows) :]
        part_lines = self._unit.states[VECTOR_LENGTH][exact_log2(count * beats) :]
        indices = []
        for slot in range(beats):
            line = passed + slot * part_lines if stream.parts > 1 else passed * beats + slot
            high = Net(
                wire(m, "line_number", Cat(line, Const(0, 32))[: 32 - exact_log2(count)])
            ).bits
            indices += [
                constant_bits(element, exact_log2(count)) + high for element in range(count)
            ]
        return indices

    def _given_out(self, m: Module, values: Sequence[Bits]) -> Value:
        """The values of the beat whose results are due."""
        whole = wire(m, "window_values", Cat(map(value_of, values)))
        if self._stream.group == self._stream.parts == 1:
            return whole
        size, waiting = len(whole) // self._beats, Signal(len(whole), reset_less=True)
        with m.If(self._advancing):
            is_whole = self._beat[: exact_log2(self._beats)].all()
            m.d.sync += waiting.eq(Mux(is_whole, whole, waiting[size:]))
        if self._stream.parts > 1:
            return waiting[:size]
        return register(m, "due", waiting[:size], self._advancing)

    def _present(self, terms: Value, summand: isa.Value) -> list[Value]:
        """Each element's term, or zero for an element past the end of the vector."""
        last_bit = self._unit.shape.last_bits["widest"]
        last = last_bit[exact_log2(self._stream.widest) :][: exact_log2(self._count)]
        present = []
        for element in range(self._count):
            term = terms.word_select(element, summand.width)
            if element:
                term = gate(~self._unit.sequencer.is_last | (last >= element), term)
            present.append(term.as_signed() if summand.is_signed else term)
        return present
