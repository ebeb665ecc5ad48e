"""Walks a stream along its vectors, a beat a cycle while they lie in different memories.

| Stage | |
|---|---|
| check | the first cycle: decodes, finds each vector's memory, and looks for faults |
| read | asks for the lines that a beat needs; a narrow source only once a line |
| arrive | takes them into the operand registers; memory that answers at once has no such cycle |
| compute | the lanes work, and a line of results is written once it is full |

Sources in one memory are read one after the other. A line for a memory that holds a source is
written in a cycle of its own. In that cycle, and while the off-chip port is not ready, no stage
moves, and each memory keeps at its output what it last read.
"""

from collections.abc import Mapping, Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value

from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.logic import any_of, gate, one_hot, register, wire
from rvhd.rtl_model.modules.memory_switch import OFF_CHIP, Request
from rvhd.rtl_model.modules.stream_shape import OUT, RATIOS, A, B, StreamShape


class Sequencer:
    """Adds its logic to `m`. `controls` are those that the check stage has registered."""

    def __init__(
        self,
        m: Module,
        controls: Controls,
        shape: StreamShape,
        requests: Mapping[str, Request],
        ready: Value,
        latency: int,
    ) -> None:
        self._m, self._controls, self._shape = m, controls, shape
        self._requests, self._latency = requests, latency
        self._line_bits = len(requests[OUT].write_data).bit_length() - 1
        self._moving = Signal(name="moving")
        self._waiting = Signal(name="waiting_off_chip")
        self._only_writing = Signal(name="only_writing")
        self._memories = {name: gate(controls[name], shape.memories[name]) for name in requests}
        a, b, out = (memories[OFF_CHIP] for memories in self._memories.values())
        self._interleaved = wire(m, "interleaved", a & b | (a | b) & out)

        self.operands: dict[str, Value] = {}
        beat, has_read, has_read_all = self._read()
        beat, has_read, has_read_all = (
            self._arrived("beat", beat),
            self._arrived("beat_read", has_read),
            self._arrived("last_read", has_read_all),
        )
        taking = wire(m, "taking", has_read & self._moving)
        last_bit = Mux(controls[OUT], shape.last_bits[OUT], shape.last_bits["widest"])
        position = any_of([self._position(B, beat), gate(controls["unpack"], beat[0] << 3)])

        # What the compute stage sees
        self.computing = self._staged("computing", has_read)
        self.is_last = self._staged("computing_last", has_read_all)
        self.beat = register(m, "computed_beat", beat, taking)
        #: Where the vector's last bit is in its line, and the last bit of this line that counts.
        self.last_bit = register(m, "last_bit", last_bit[: self._line_bits], taking)
        last_present = Mux(has_read_all, last_bit[: self._line_bits], (1 << self._line_bits) - 1)
        self.last_present = register(m, "last_present", last_present, taking)
        #: The sixteenth of its line at which the second source's share of this beat starts. A
        #: rotation reads the vector's last line as that source, for the bit that wraps.
        position = Mux(controls["rotate"], last_bit[: self._line_bits][-4:], position)
        self.position = register(m, "position", position, taking)
        self.out_position = register(m, "out_position", self._position(OUT, beat), taking)
        #: The beat, and the whole stream, leave the compute stage at this clock edge.
        self.computed = wire(m, "computed", self.computing & self._moving)
        self.all_computed = wire(m, "all_computed", self.is_last & self._moving)

        self._write()
        asking = any_of(request.at[OFF_CHIP] for request in requests.values())
        m.d.comb += [
            self._waiting.eq(asking & ~ready),
            self._moving.eq(~self._waiting & ~self._only_writing),
        ]

    def _read(self) -> tuple[Value, Value, Value]:
        """Gives the beat, whether its lines have been asked for, and whether all have."""
        m, controls, shape = self._m, self._controls, self._shape
        last_beat = shape.last_bits["widest"][self._line_bits :]
        reading, beat = Signal(), Signal(len(last_beat), name="read_beat")
        starts_line = [~beat[:bits].any() for bits in range(len(RATIOS))]
        wraps = gate(controls["rotate"], beat == 0)
        memories = {
            A: self._memories[A],
            B: self._memories[B] | gate(controls["rotate"], self._memories[A]),
        }
        has_read_b = Signal()
        needs_a = wire(m, "needs_a", reading & lasting(controls, A, starts_line))
        needs_b = reading & ~has_read_b & any_of([lasting(controls, B, starts_line), wraps])
        needs_b = wire(m, "needs_b", needs_b)
        only_b = wire(m, "only_b", needs_a & needs_b & (memories[A] & memories[B]).any())
        has_read = wire(m, "has_read", reading & ~only_b)
        has_read_all = has_read & (beat == last_beat) | shape.checking & shape.empty
        has_read_all = wire(m, "has_read_all", has_read_all)
        with m.If(self._moving):
            m.d.sync += [
                reading.eq((shape.checking & ~shape.refusing | reading) & ~has_read_all),
                has_read_b.eq(only_b),
            ]
            with m.If(has_read):
                m.d.sync += beat.eq(gate(~has_read_all, beat + 1))

        for name, wanted in ((A, needs_a & ~only_b), (B, needs_b)):
            self._ask(name, gate(wanted & ~self._only_writing, memories[name]), beat, beat.any())
            arriving = self._arrived(f"{name}_arriving", wanted) & self._moving
            line = self._requests[name].read_data
            self.operands[name] = register(m, f"{name}_operand", line, arriving)
        return beat, has_read, has_read_all

    def _write(self) -> None:
        m, controls, beat, memories = self._m, self._controls, self.beat, self._memories
        has_written = Signal()
        filled = lasting(controls, OUT, [beat[:bits].all() for bits in range(len(RATIOS))])
        writing = self.computing & controls[OUT] & (filled | self.is_last) & ~has_written
        writing = wire(m, "writing", writing)
        shares = (memories[OUT] & (memories[A] | memories[B])).any()
        m.d.comb += self._only_writing.eq(writing & shares)
        with m.If(~self._waiting):
            m.d.sync += has_written.eq(self._only_writing)
        self._ask(OUT, gate(writing, memories[OUT]), beat, self._line(OUT, beat).any())

    def _ask(self, name: str, at: Value, beat: Value, is_past_first: Value) -> None:
        """On chip, an access waits for the cycle in which the one off chip is ready."""
        m, controls, shape, request = self._m, self._controls, self._shape, self._requests[name]
        byte_bits = self._line_bits - 3
        pointer, line = shape.pointers[name], self._line(name, beat)
        if name == B:
            pointer |= gate(controls["rotate"], shape.pointers[A])
            line |= gate(controls["rotate"], shape.last_bits[A][self._line_bits :])
        at = wire(m, f"{name}_wanted_at", at)
        m.d.comb += [
            request.at[:OFF_CHIP].eq(gate(~self._waiting, at[:OFF_CHIP])),
            request.at[OFF_CHIP].eq(at[OFF_CHIP]),
            request.address.eq((pointer[byte_bits:] + line).shift_left(byte_bits)),
            request.continues.eq(is_past_first & ~self._interleaved),
        ]

    def _line(self, name: str, beat: Value) -> Value:
        return lasting(self._controls, name, [beat[bits:] for bits in range(len(RATIOS))])

    def _position(self, name: str, beat: Value) -> Value:
        starts = [Cat(Const(0, 4 - bits), beat[:bits]) for bits in range(len(RATIOS))]
        return lasting(self._controls, name, starts)

    def _arrived(self, name: str, value: Value) -> Value:
        return self._staged(name, value) if self._latency else value

    def _staged(self, name: str, value: Value) -> Value:
        later = Signal(len(value), name=name)
        with self._m.If(self._moving):
            self._m.d.sync += later.eq(value)
        return later


def lasting(controls: Controls, name: str, by_ratio: Sequence[Value | int]) -> Value:
    """The value that goes with the number of beats that a line of this vector lasts."""
    lines = (controls[f"{name}_lasts_{ratio}"] for ratio in RATIOS)
    return one_hot(*zip(lines, by_ratio, strict=True))
