"""Walks a stream along its vectors, a beat a cycle while they lie in different memories.

| Stage | |
|---|---|
| check | the first cycle: decodes, finds each vector's memory, and looks for faults |
| read | asks for the lines that a beat needs; a narrow source only once a line |
| arrive | takes them into the operand registers; memory that answers at once has no such cycle |
| compute | the lanes work, and a line of results is written once it is full |

Sources in one memory are read one after the other. A line for a memory that holds a source is
written in a cycle of its own. In that cycle, and while a line waits for its memory, no stage
moves, and each memory keeps at its output what it last read.

Where results `lag` behind their sources, a stream has that many more beats: the first write
nothing, and the last read nothing. Parts, and a matrix's rows, give a line each in turn. Before its
first beat, a user's stream reads the last line of each rotated source.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.utils import exact_log2

from rvhd.isa.behaviour import PART_COUNTS
from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.logic import any_of, gate, is_zero, one_hot, register, unless, wire
from rvhd.rtl_model.modules.memory_switch import MAIN, OFF_CHIP, Request
from rvhd.rtl_model.modules.stream_shape import OUT, RATIOS, ROW_BITS, A, B, StreamShape

#: Xhd's lanes take and give lines in sixteenths.
_POSITION_BITS = 4


class _ReadBeat(NamedTuple):
    """What the read stage passes on."""

    #: The number of the sources' beat, and that of the results'. They differ where results lag.
    source_beat: Value
    result_beat: Value
    #: The beat's lines have been asked for.
    has_read: Value
    #: It will have a result, and that is the stream's last.
    is_due: Value
    is_last: Value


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
        lag: Value,
    ) -> None:
        self._m = m
        self._controls = controls
        self._shape = shape
        self._requests = requests
        self._latency = latency
        self.lanes = len(requests[OUT].write_data)
        self._line_bits = exact_log2(self.lanes)
        self._moving = Signal(name="moving")
        self._waiting = Signal(name="waiting_off_chip")
        self._only_writing = Signal(name="only_writing")
        self._memories = {name: gate(controls[name], shape.memories[name]) for name in requests}
        a, b, out = (memories[OFF_CHIP] for memories in self._memories.values())
        self._has_parts = controls.any(*(f"parts_{count}" for count in PART_COUNTS))
        self._interleaved = wire(m, "interleaved", a & b | (a | b) & out)
        self._last_beat = shape.last_bits["widest"][self._line_bits :]

        self.operands: dict[str, Value] = {}
        #: Whether a rotated source's operand register holds its last line, ahead of the beats.
        self.has_last_line: dict[str, Value] = {}
        read = self._read(lag)
        source_beat = self._arrived("source_beat", read.source_beat[:_POSITION_BITS])
        beat = self._arrived("beat", read.result_beat)
        has_read = self._arrived("beat_read", read.has_read)
        is_due = self._arrived("result_due", read.is_due)
        has_read_all = self._arrived("last_read", read.is_last)
        taking = wire(m, "taking", has_read & self._moving)
        last_bit = Mux(controls[OUT], shape.last_bits[OUT], shape.last_bits["widest"])
        b_position = gate(~controls["matrix"], self._position(B, source_beat))
        position = any_of([b_position, gate(controls["unpack"], beat[0] << 3)])

        # These registers are what the compute stage sees.
        self.computing = self._staged("computing", has_read)
        self.has_result = self._staged("has_result", is_due)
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
        out_bits = _POSITION_BITS + 1 if f"{OUT}_lasts_32" in controls else _POSITION_BITS
        self.out_position = register(m, "out_position", self._position(OUT, beat, out_bits), taking)
        #: The beat, and the whole stream, leave the compute stage at this clock edge.
        self.computed = wire(m, "computed", self.computing & self._moving)
        self.all_computed = wire(m, "all_computed", self.is_last & self._moving)

        self._write()
        asking = any_of(request.at[OFF_CHIP] for request in requests.values())
        m.d.comb += [
            self._waiting.eq(any_of([asking & ~ready, requests[OUT].held])),
            self._moving.eq(~self._waiting & ~self._only_writing),
        ]

    def _read(self, lag: Value) -> _ReadBeat:
        """The read stage, and the operand registers that its lines arrive in."""
        m, controls, shape = self._m, self._controls, self._shape
        running, beat = Signal(), Signal(len(self._last_beat), name="read_beat")
        draining, lagged = Signal(), Signal(len(lag))
        result_beat = beat if is_zero(lag) else Signal.like(beat, name="result_beat")
        wrapping = self._read_last_lines(running)
        beating = running & ~any_of(wrapping.values()) if wrapping else running
        reading = wire(m, "reading", beating & ~draining)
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
        has_read = wire(m, "has_read", beating & ~only_b)
        is_due = wire(m, "is_due", has_read & (lagged == lag))
        has_read_all = is_due & (result_beat == self._last_beat) | shape.checking & shape.empty
        has_read_all = wire(m, "has_read_all", has_read_all)
        with m.If(self._moving):
            m.d.sync += [
                running.eq((shape.checking & ~shape.refusing | running) & ~has_read_all),
                has_read_b.eq(only_b),
            ]
            with m.If(has_read):
                m.d.sync += beat.eq(gate(~has_read_all, beat + 1))
                if result_beat is not beat:
                    m.d.sync += [
                        result_beat.eq(gate(~has_read_all, result_beat + is_due)),
                        lagged.eq(gate(~has_read_all, lagged + ~is_due)),
                        draining.eq(~has_read_all & (draining | (beat == self._last_beat))),
                    ]

        in_parts = self._line_in_parts(A, beat, has_read & self._moving)
        for name, wanted in ((A, needs_a & ~only_b), (B, needs_b)):
            number = self._line(name, beat, in_parts)
            if name in wrapping:
                wanted |= wrapping[name]
                number |= gate(wrapping[name], shape.last_bits[name][self._line_bits :])
            at = gate(wanted & ~self._only_writing, memories[name])
            self._ask(name, at, number, beat.any())
            arriving = self._arrived(f"{name}_arriving", wanted) & self._moving
            line = self._requests[name].read_data
            self.operands[name] = register(m, f"{name}_operand", line, arriving)
        return _ReadBeat(beat, result_beat, has_read, is_due, has_read_all)

    def _read_last_lines(self, running: Value) -> dict[str, Value]:
        """For each source that may be rotated, whether this is the cycle for its last line."""
        m = self._m
        wrapping: dict[str, Value] = {}
        for name in (name for name in (A, B) if f"{name}_rotated" in self._controls):
            has_wrapped = Signal(name=f"{name}_has_wrapped")
            is_next = running & ~has_wrapped & ~any_of(wrapping.values())
            wrapping[name] = wire(m, "wrapping", is_next & self._controls[f"{name}_rotated"])
            with m.If(self._moving):
                m.d.sync += has_wrapped.eq(running & (has_wrapped | wrapping[name]))
            arrived = self._arrived("last_line_read", wrapping[name])
            self.has_last_line[name] = self._staged("has_last_line", arrived)
        return wrapping

    def _write(self) -> None:
        m, controls, beat, memories = self._m, self._controls, self.beat, self._memories
        has_written = Signal()
        filled = lasting(controls, OUT, [beat[:bits].all() for bits in range(len(RATIOS))])
        writing = self.has_result & controls[OUT] & (filled | self.is_last) & ~has_written
        writing = wire(m, "writing", writing)
        shares = (memories[OUT] & (memories[A] | memories[B])).any()
        m.d.comb += self._only_writing.eq(writing & shares)
        with m.If(~self._waiting):
            m.d.sync += has_written.eq(self._only_writing)
        in_parts = self._line_in_parts(OUT, beat, self.has_result & self._moving)
        line = wire(m, "out_line", self._line(OUT, beat, in_parts))
        self._ask(OUT, gate(writing, memories[OUT]), line, line.any())

    def _ask(self, name: str, at: Value, line: Value, is_past_first: Value) -> None:
        """On chip, an access waits for the cycle in which the one off chip is ready."""
        m, controls, shape, request = self._m, self._controls, self._shape, self._requests[name]
        byte_bits = self._line_bits - 3
        pointer = shape.pointers[name]
        if name == B:
            pointer |= gate(controls["rotate"], shape.pointers[A])
            line |= gate(controls["rotate"], shape.last_bits[A][self._line_bits :])
        at = wire(m, f"{name}_wanted_at", at)
        if not is_zero(request.held):
            m.d.comb += request.wants_main.eq(at[MAIN])
        m.d.comb += [
            request.at[:OFF_CHIP].eq(gate(~self._waiting, at[:OFF_CHIP])),
            request.at[OFF_CHIP].eq(unless(request.held, at[OFF_CHIP])),
            request.address.eq((pointer[byte_bits:] + line).shift_left(byte_bits)),
            request.continues.eq(is_past_first & ~self._interleaved & ~self._hops(name)),
        ]

    def _line(self, name: str, beat: Value, in_parts: Value) -> Value:
        in_order = lasting(self._controls, name, [beat[bits:] for bits in range(len(RATIOS))])
        return one_hot((self._hops(name), in_parts), (~self._hops(name), in_order))

    def _hops(self, name: str) -> Value:
        """Whether the vector is taken a line from each part, or row, in turn."""
        has_rows = self._controls.any("matrix", *(f"rows_{count}" for count in PART_COUNTS))
        return any_of([self._has_parts, has_rows]) if name == A else self._has_parts

    def _line_in_parts(self, name: str, beat: Value, advancing: Value) -> Value:
        """After a line comes the same one of the next part, or else the next one of the first."""
        m, controls = self._m, self._controls
        choices = [(controls[f"parts_{n}"], exact_log2(n)) for n in PART_COUNTS]
        part_lines = (
            one_hot(*((chosen, self._last_beat[bits:]) for chosen, bits in choices))
            + self._has_parts
        )
        if name == A:
            choices.append((controls["matrix"], ROW_BITS))
            choices += [(controls[f"rows_{n}"], exact_log2(n)) for n in PART_COUNTS]
            part_lines |= self._shape.stride[self._line_bits - 3 :]
        line = Signal(len(beat), name=f"{name}_line_in_parts", reset_less=True)
        is_last_part = wire(m, f"{name}_last", one_hot(*((c, beat[:n].all()) for c, n in choices)))
        in_first_part = one_hot(*((chosen, beat[bits:]) for chosen, bits in choices))
        with m.If(self._shape.checking):
            m.d.sync += line.eq(0)
        with m.Elif(advancing & self._hops(name)):
            m.d.sync += line.eq(Mux(is_last_part, in_first_part + 1, line + part_lines))
        return line

    def _position(self, name: str, beat: Value, width: int = _POSITION_BITS) -> Value:
        starts = [Cat(Const(0, width - bits), beat[:bits]) for bits in range(width + 1)]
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
    return one_hot(*zip(lines, by_ratio, strict=False))
