"""The hypervector unit: decodes Xhd, and walks the lanes along the vectors.

A stream spends its first cycle on checks, then reads a beat a cycle. With synchronous memory a beat
is computed and written in the cycle after its read, and added to the sum in the next. A narrow
source is read, and a narrow result written, only once a line.
"""

from collections.abc import Mapping, Sequence

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value

from rvhd.isa import VECTOR_LENGTH, Instruction
from rvhd.isa.behaviour import State
from rvhd.isa.csrs import Cause
from rvhd.isa.xhd import HIGH, TABLE
from rvhd.rtl_model.modules.controls import HYPERVECTOR_CONTROLS
from rvhd.rtl_model.modules.decoder import Controls, Decoder, Operation
from rvhd.rtl_model.modules.lane_array import SUM, Beat, LaneArray
from rvhd.rtl_model.modules.logic import any_of, delayed, extend, gate, one_hot, register, wire
from rvhd.rtl_model.modules.private_state import StateWrite
from rvhd.rtl_model.modules.stream_shape import OUT, RATIOS, A, B, StreamShape, shape_lines


def _datapath_lines(instruction: Instruction) -> list[str]:
    return HYPERVECTOR_CONTROLS[instruction.mnemonic].split()


class HypervectorUnit(Elaboratable):
    def __init__(
        self,
        instructions: Sequence[Instruction],
        operation: Operation,
        states: Mapping[State, Value],
        ports: Mapping[str, Signal],
        latency: int,
    ) -> None:
        self._instructions, self._operation = instructions, operation
        self._states, self._ports, self._latency = states, ports, latency
        self.result = Signal(32, name="hypervector_result")
        self.busy = Signal(name="streaming")
        self.fault = Signal(name="hypervector_fault")
        self.cause = Signal(4, name="hypervector_cause", init=Cause.ILLEGAL_INSTRUCTION)
        self.fault_address = Signal(32)
        self._writes = {
            state: StateWrite(
                state,
                Signal(name=f"write_{state.name}"),
                Signal(state.width, name=f"new_{state.name}"),
            )
            for state in (VECTOR_LENGTH, HIGH, *TABLE)
            if state in states
        }
        self.state_writes = list(self._writes.values())

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operation, enable = self._operation, self._operation.controls["hypervector"]
        m.submodules.decoder = decoder = Decoder(
            self._instructions,
            lambda instruction: [*_datapath_lines(instruction), *shape_lines(instruction)],
            wire(m, "hypervector_word", gate(enable, operation.word)),
            enable,
        )
        controls, (rs1, rs2, _) = decoder.controls, operation.sources
        too_long = wire(
            m, "too_long", gate(controls["set_length"], rs1[VECTOR_LENGTH.width :].any())
        )
        self._write(m, VECTOR_LENGTH, controls["set_length"] & ~too_long, rs1)
        for quarter, state in enumerate(TABLE):
            self._write(m, state, gate(controls["set_table"], rs2[:2] == quarter), rs1)
        results = [
            gate(controls["set_length"], self._state(VECTOR_LENGTH)),
            gate(controls["read_high"], self._state(HIGH)),
        ]
        faults = [too_long]
        if "stream" in controls:
            shape = StreamShape(operation, controls, self._state(VECTOR_LENGTH), self._ports)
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

    def _write(self, m: Module, state: State, enable: Value, value: Value) -> None:
        if write := self._writes.get(state):
            m.d.comb += [write.enable.eq(enable), write.value.eq(value)]

    def _stream(self, m: Module, controls: Controls, shape: StreamShape) -> Value:
        """Sequence the beats, and give the low half of the sum."""
        latency = self._latency
        line_bits = len(self._ports["vector_out_write_data"]).bit_length() - 1
        last_beat = shape.last_bits["widest"][line_bits:]
        started, reading, read_beat = Signal(), Signal(), Signal(len(last_beat))
        starting = wire(m, "starting", controls["stream"] & ~started & ~shape.fault)
        reading_last = wire(m, "reading_last", reading & (read_beat == last_beat))
        all_read = wire(m, "all_read", reading_last | starting & shape.empty)
        finishing = delayed(m, "finishing", all_read, 2 * latency)
        m.d.comb += self.busy.eq((starting | started) & ~finishing)
        m.d.sync += [started.eq(self.busy), reading.eq((starting | reading) & ~all_read)]
        with m.If(reading):
            m.d.sync += read_beat.eq(gate(~reading_last, read_beat + 1))
        self._read(m, controls, shape, reading, read_beat)

        computing = delayed(m, "computing", reading, latency)
        is_last = delayed(m, "computing_last", reading_last, latency)
        beat = register(m, "beat", read_beat, reading) if latency else read_beat
        last_bit = Mux(controls[OUT], shape.last_bits[OUT], shape.last_bits["widest"])
        last_bit = wire(m, "last_bit", last_bit[:line_bits])
        present_bits, present_bytes = _present(m, is_last, last_bit)
        streams = (i for i in self._instructions if i.effects.stream)
        lines = sorted({name for i in streams for name in _datapath_lines(i)})
        active = Controls({n: wire(m, f"do_{n}", controls[n] & computing) for n in lines})
        inputs = Beat(
            self._ports[f"{A}_read_data"],
            self._ports[f"{B}_read_data"],
            any_of([_position(m, controls, B, beat), gate(controls["unpack"], beat[0] << 3)]),
            present_bits,
            present_bytes,
            wire(m, "first_beat", beat == 0),
            last_bit,
            self._scalar(m, controls),
            wire(m, "entries", Cat(self._state(quarter) for quarter in TABLE)),
        )
        m.submodules.lanes = lanes = LaneArray(active, inputs, latency, starting & ~controls[OUT])

        line = _gathered(m, controls, lanes.line, computing, beat)
        filled = _lasting(controls, OUT, [beat[:bits].all() for bits in range(len(RATIOS))])
        m.d.comb += [
            self._ports[f"{OUT}_address"].eq(self._address(controls, shape, OUT, beat)),
            self._ports[f"{OUT}_write_data"].eq(line & present_bits),
            self._ports[f"{OUT}_write_mask"].eq(
                gate(computing & controls[OUT] & (filled | is_last), present_bytes)
            ),
        ]

        accumulator = Signal(SUM)
        accumulated = wire(m, "accumulated", (accumulator + lanes.sum)[: SUM.width])
        with m.If(~controls[OUT] & (delayed(m, "adding", computing, latency) | finishing)):
            m.d.sync += accumulator.eq(gate(~finishing, accumulated))
        answer = wire(m, "answer", gate(finishing, accumulated))
        is_dot = controls.any("dot_nibbles", "dot_bytes", "dot_halves", "dot_mixed")
        self._write(m, HIGH, gate(is_dot, finishing), extend(answer[32:], 32))
        return answer[:32]

    def _read(
        self, m: Module, controls: Controls, shape: StreamShape, reading: Value, beat: Value
    ) -> None:
        for name in (A, B):
            # Synchronous memory keeps a line at its output; the other kind must be kept reading.
            fresh = [~beat[: bits * self._latency].any() for bits in range(len(RATIOS))]
            needed = _lasting(controls, name, fresh)
            if name == B:
                needed = any_of([needed, gate(controls["rotate"], beat == 0)])
            m.d.comb += [
                self._ports[f"{name}_read"].eq(reading & needed),
                self._ports[f"{name}_address"].eq(self._address(controls, shape, name, beat)),
            ]

    def _address(self, controls: Controls, shape: StreamShape, name: str, beat: Value) -> Value:
        byte_bits = len(self._ports[f"{OUT}_write_mask"]).bit_length() - 1
        pointer = shape.pointers[name]
        line = _lasting(controls, name, [beat[bits:] for bits in range(len(RATIOS))])
        if name == B:  # free during a rotation, to read the line with the bit that wraps
            pointer |= gate(controls["rotate"], shape.pointers[A])
            line |= gate(controls["rotate"], shape.last_bits[A][byte_bits + 3 :])
        return (pointer[byte_bits:] + line).shift_left(byte_bits)

    def _scalar(self, m: Module, controls: Controls) -> Value:
        rs1, rs2, _ = self._operation.sources
        half = Mux(controls["scalar_is_rs1"], rs1[:16], rs2[:16])
        given = Mux(controls["bytewise"], rs2[:8].replicate(2), half)
        needed = controls.any("right_scalar", "right_product", "narrow")
        return wire(m, "scalar", gate(needed, Mux(controls["one"], 1, given)))


def _lasting(controls: Controls, name: str, by_ratio: Sequence[Value | int]) -> Value:
    """The value that goes with the number of beats that a line of this vector lasts."""
    lines = (controls[f"{name}_lasts_{ratio}"] for ratio in RATIOS)
    return one_hot(*zip(lines, by_ratio, strict=True))


def _position(m: Module, controls: Controls, name: str, beat: Value) -> Value:
    """The sixteenth of its line at which a vector's share of this beat starts."""
    starts = [Cat(Const(0, 4 - bits), beat[:bits]) for bits in range(len(RATIOS))]
    return wire(m, f"{name}_position", _lasting(controls, name, starts))


def _present(m: Module, is_last: Value, last_bit: Value) -> tuple[Value, Value]:
    """Masks of the bits and of the bytes of this beat's line that lie within the vector."""
    last = wire(m, "last_present", Mux(is_last, last_bit, (1 << len(last_bit)) - 1))
    masks = []
    for name, index in (("present_bits", last), ("present_bytes", last[3:])):
        mask = Const(1, 1)
        for bit in index:  # each bit of the index doubles the thermometer code
            ones = Const((1 << len(mask)) - 1, len(mask))
            mask = wire(m, name, Cat(Mux(bit, ones, mask), gate(bit, mask)))
        masks.append(mask)
    return masks[0], masks[1]


def _gathered(m: Module, controls: Controls, fresh: Value, computing: Value, beat: Value) -> Value:
    """The line to write: this beat's results, with the narrow results of earlier beats."""
    narrow = controls.any(*(f"{OUT}_lasts_{ratio}" for ratio in RATIOS[1:]))
    if isinstance(narrow, Const):
        return fresh
    position = _position(m, controls, OUT, beat)
    parts = [fresh.word_select(index, len(fresh) // 16) for index in range(16)]
    for index, part in enumerate(parts[:-1]):
        earlier = wire(m, f"part{index}_earlier", position > index)
        shares = [position[4 - bits :] == index >> (4 - bits) for bits in range(len(RATIOS))]
        arriving = computing & narrow & _lasting(controls, OUT, shares)
        parts[index] = Mux(earlier, register(m, f"part{index}", part, arriving), part)
    return Cat(parts)
