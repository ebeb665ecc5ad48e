"""The hypervector unit: decodes Xhd and users' streams, and walks the lanes along the vectors.

The sequencer brings each beat's lines to the operand registers, and the lanes work from those. In
the pipeline, a beat's products are added to the sum in the cycle after that.
"""

from collections.abc import Mapping, Sequence

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.isa import VECTOR_LENGTH, Instruction
from rvhd.isa.behaviour import State
from rvhd.isa.csrs import Cause
from rvhd.isa.xhd import HIGH, SUMS, TABLE
from rvhd.rtl_model.modules.controls import HYPERVECTOR_CONTROLS, own_line
from rvhd.rtl_model.modules.decoder import Controls, Decoder, Operation
from rvhd.rtl_model.modules.generated import lanes as generated
from rvhd.rtl_model.modules.generated.units import GeneratedUnits
from rvhd.rtl_model.modules.hadamard import hadamard_lag
from rvhd.rtl_model.modules.lane_array import SUM, Beat, LaneArray
from rvhd.rtl_model.modules.logic import (
    any_of,
    delayed,
    extend,
    gate,
    is_zero,
    one_hot,
    register,
    wire,
)
from rvhd.rtl_model.modules.memory_switch import Request
from rvhd.rtl_model.modules.private_state import StateWrite
from rvhd.rtl_model.modules.sequencer import Sequencer, lasting
from rvhd.rtl_model.modules.stream_shape import (
    OUT,
    RATIOS,
    ROW_BITS,
    A,
    B,
    StreamShape,
    shape_lines,
)


def _datapath_lines(instruction: Instruction) -> list[str]:
    if instruction.is_user_defined:
        return ["generated", own_line(instruction)]
    return HYPERVECTOR_CONTROLS[instruction.mnemonic].split()


class HypervectorUnit(Elaboratable):
    def __init__(
        self,
        instructions: Sequence[Instruction],
        operation: Operation,
        states: Mapping[State, Value],
        ports: Mapping[str, Signal],
        latency: int,
        users: GeneratedUnits,
    ) -> None:
        self._users = users
        self._row_sums = generated.row_sum_writes(i for i in instructions if i.is_user_defined)
        self._instructions = instructions
        self._operation = operation
        self._states = states
        self._ports = ports
        self._latency = latency
        self.result = Signal(32, name="hypervector_result")
        self.busy = Signal(name="hypervector_busy")
        self.requests: dict[str, Request] = {}
        if any(instruction.effects.stream for instruction in instructions):
            self.requests = {name: Request(name, len(ports["write_data"])) for name in (A, B, OUT)}
        self.fault = Signal(name="hypervector_fault")
        self.cause = Signal(4, name="hypervector_cause", init=Cause.ILLEGAL_INSTRUCTION)
        self.fault_address = Signal(32)
        self._writes = {
            state: StateWrite(
                state,
                Signal(name=f"write_{state.name}"),
                Signal(state.width, name=f"new_{state.name}"),
            )
            for state in (VECTOR_LENGTH, HIGH, *TABLE, *SUMS)
            if state in states
        }
        self.state_writes = list(self._writes.values())
        self.state_writes += [write for writes in self._row_sums.values() for write in writes]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operation, enable = self._operation, self._operation.controls["hypervector"]
        m.submodules.decoder = decoder = Decoder(
            self._instructions,
            lambda instruction: [*_datapath_lines(instruction), *shape_lines(instruction)],
            wire(m, "hypervector_word", gate(enable, operation.word)),
            enable,
        )
        controls, (rs1, rs2, *_) = decoder.controls, operation.sources
        too_long = wire(
            m, "too_long", gate(controls["set_length"], rs1[VECTOR_LENGTH.width :].any())
        )
        self._write(m, VECTOR_LENGTH, controls["set_length"] & ~too_long, rs1)
        for quarter, state in enumerate(TABLE):
            self._write(m, state, gate(controls["set_table"], rs2[:2] == quarter), rs1)
        results = [
            gate(controls["set_length"], self._state(VECTOR_LENGTH)),
            gate(controls["read_high"], self._state(HIGH)),
            self._row_sum(controls["read_sum"], operation.word[20 : 20 + ROW_BITS]),
        ]
        faults = [too_long]
        if "stream" in controls:
            length, unmet = self._state(VECTOR_LENGTH), self._users.stream_illegal
            shape = StreamShape(operation, controls, length, self._ports, unmet)
            m.submodules.shape = shape
            results.append(self._stream(m, controls, shape))
            faults.append(shape.fault)
            m.d.comb += self.fault_address.eq(shape.fault_address)
            with m.If(shape.fault):
                m.d.comb += self.cause.eq(shape.cause)
        m.d.comb += [self.result.eq(any_of(results)), self.fault.eq(any_of(faults))]
        return m

    def _state(self, state: State) -> Value:
        return self._states.get(state, Const(0, state.width))

    def _row_sum(self, enable: Value, row: Value) -> Value:
        return one_hot(*((gate(enable, row == n), self._state(s)) for n, s in enumerate(SUMS)))

    def _write(self, m: Module, state: State, enable: Value, value: Value) -> None:
        if write := self._writes.get(state):
            m.d.comb += [write.enable.eq(enable), write.value.eq(value)]

    def _stream(self, m: Module, decoded: Controls, shape: StreamShape) -> Value:
        """Run the beats through the lanes, and give the low half of the sum."""
        started, checking = self._ports["streaming"], shape.checking
        m.d.comb += checking.eq(decoded["stream"] & ~started)
        m.d.sync += started.eq(self.busy)
        # These stay as they are between streams, so that nothing in the lanes switches.
        controls = Controls({n: register(m, f"do_{n}", v, checking) for n, v in decoded.items()})
        ready, out = self._ports["off_chip_ready"], self.requests[OUT]
        width = len(out.write_data)
        lags = hadamard_lag(controls, width), generated.lag(self._row_sums, controls, width)
        lag = wire(m, "lag", any_of(lags))
        sequencer = Sequencer(m, controls, shape, self.requests, ready, self._latency, lag)

        starting = delayed(m, "starting", checking)
        present_bits, present_bytes = _present(m, sequencer.last_present)
        beat = Beat(
            a=sequencer.operands[A],
            b=sequencer.operands[B],
            position=sequencer.position,
            present_bits=present_bits,
            present_bytes=present_bytes,
            is_starting=starting,
            is_first=wire(m, "first_beat", sequencer.beat == 0),
            last_bit=sequencer.last_bit,
            scalar=register(m, "scalar", self._scalar(decoded), checking),
            table=wire(m, "entries", Cat(self._state(quarter) for quarter in TABLE)),
        )
        m.submodules.lanes = lanes = LaneArray(controls, beat, self._latency, sequencer.computed)
        users_lanes = self._place_users_lanes(m, controls, shape, sequencer)
        fresh: Value = lanes.line
        if users_lanes and not is_zero(users_lanes.line):
            fresh = wire(m, "fresh", fresh | users_lanes.line)
        line = _gathered(m, controls, fresh, sequencer.computed, sequencer.out_position)
        kept = wire(m, "kept_bits", gate(started & controls[OUT], present_bits))
        m.d.comb += [out.write_data.eq(line & kept), out.write_mask.eq(present_bytes)]

        adding = delayed(m, "adding", sequencer.computed & ~controls[OUT], self._latency)
        summed = delayed(m, "summed", sequencer.all_computed & ~controls[OUT], self._latency)
        ends_later, ends_at_once = summed, controls[OUT]
        if users_lanes:  # `all_computed` comes late, so it passes through no selector
            ends_later = Mux(controls["generated"], users_lanes.has_waited, ends_later)
            ends_at_once = Mux(controls["generated"], users_lanes.ends_at_once, ends_at_once)
        finishing = ends_later | sequencer.all_computed & ends_at_once | shape.fault
        m.d.comb += self.busy.eq(decoded["stream"] & ~(started & finishing))
        return self._accumulate(
            m, controls, sequencer, lanes.sum, adding, summed, starting, shape.fault
        )

    def _accumulate(
        self,
        m: Module,
        controls: Controls,
        sequencer: Sequencer,
        term: Value,
        adding: Value,
        summed: Value,
        starting: Value,
        fault: Value,
    ) -> Value:
        """Add each beat's `term` while `adding`. Gives the low half of the sum once `summed`."""
        # A matrix's rows take turns at the adder, each with its own state for an accumulator.
        matrix, row = controls["matrix"], sequencer.beat[:ROW_BITS]
        if self._latency:
            row = register(m, "added_row", row, gate(matrix, sequencer.computed))
        accumulator = Signal(SUM)
        so_far = wire(m, "so_far", accumulator | self._row_sum(matrix, row))
        accumulated = wire(m, "accumulated", (so_far + term)[: SUM.width])
        with m.If(adding & ~matrix):
            m.d.sync += accumulator.eq(gate(~summed, accumulated))
        clearing = wire(m, "clearing_sums", matrix & starting & ~fault)
        row_sum = wire(m, "row_sum", gate(matrix & adding, accumulated[:32]))
        for number, state in enumerate(SUMS):
            self._write(m, state, clearing | matrix & adding & (row == number), row_sum)
        answer = wire(m, "answer", gate(summed & adding & ~matrix, accumulated))
        is_dot = controls.any("dot_nibbles", "dot_bytes", "dot_halves", "dot_mixed") & ~matrix
        self._write(m, HIGH, gate(is_dot, summed), extend(answer[32:], 32))
        return answer[:32]

    def _place_users_lanes(
        self, m: Module, controls: Controls, shape: StreamShape, sequencer: Sequencer
    ) -> generated.GeneratedLanes | None:
        if not self._row_sums:
            return None
        unit = generated.Unit(
            self._operation, self._states, controls, shape, sequencer, self._latency
        )
        lanes = generated.GeneratedLanes(self._row_sums, unit)
        m.submodules.users_lanes = lanes
        m.d.comb += self._users.sum.eq(lanes.sum)
        return lanes

    def _scalar(self, controls: Controls) -> Value:
        rs1, rs2, *_ = self._operation.sources
        half = Mux(controls["scalar_is_rs1"], rs1[:16], rs2[:16])
        given = Mux(controls["bytewise"], rs2[:8].replicate(2), half)
        needed = controls.any("right_scalar", "right_product", "narrow", "phase_ramp")
        return gate(needed, Mux(controls["one"], 1, given))


def _present(m: Module, last: Value) -> tuple[Value, Value]:
    """Masks of the bits and of the bytes of this beat's line that lie within the vector."""
    masks = []
    for name, index in (("present_bits", last), ("present_bytes", last[3:])):
        mask = Const(1, 1)
        for bit in index:  # each bit of the index doubles the thermometer code
            ones = Const((1 << len(mask)) - 1, len(mask))
            mask = wire(m, name, Cat(Mux(bit, ones, mask), gate(bit, mask)))
        masks.append(mask)
    return masks[0], masks[1]


def _gathered(
    m: Module, controls: Controls, fresh: Value, computed: Value, position: Value
) -> Value:
    """The line to write: this beat's results, with the narrow results of earlier beats."""
    narrow = controls.any(*(f"{OUT}_lasts_{ratio}" for ratio in RATIOS[1:]))
    if isinstance(narrow, Const):
        return fresh
    width = len(position)
    parts = [fresh.word_select(index, len(fresh) >> width) for index in range(1 << width)]
    for index, part in enumerate(parts[:-1]):
        earlier = wire(m, f"part{index}_earlier", position > index)
        shares = [position[low:] == index >> low for low in range(width, -1, -1)]
        arriving = computed & narrow & lasting(controls, OUT, shares)
        parts[index] = Mux(earlier, register(m, f"part{index}", part, arriving), part)
    return Cat(parts)
