"""The hypervector datapath: a beat's source lines in, a line of results and a sum out.

A source that is narrower than the instruction's widest element lasts several beats, and `position`
says which part of its line, in sixteenths, belongs to this one. Narrow results come out repeated
across the line, for the sequencer to gather.
"""

from typing import NamedTuple

from amaranth.hdl import Cat, Const, Elaboratable, Module, Mux, Signal, Value, signed

from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.hadamard import TRANSFORMS, HadamardPipeline
from rvhd.rtl_model.modules.lane_slice import NibbleSlice, Slice, SliceInputs
from rvhd.rtl_model.modules.logic import (
    any_of,
    count_ones,
    extend,
    gate,
    is_zero,
    one_hot,
    register,
    total,
    wire,
)

#: Enough for 2^24 products of 16-bit numbers.
SUM = signed(56)
#: The slices whose products are added in the cycle that makes them.
_GROUP = 2


class Beat(NamedTuple):
    a: Value
    b: Value
    position: Value
    #: A bit for each bit of the line that lies within the vector, and one for each such byte.
    present_bits: Value
    present_bytes: Value
    #: Raised in the cycle after a stream's check, and in its first beat.
    is_starting: Value
    is_first: Value
    #: Where the vector's last bit is in its line.
    last_bit: Value
    scalar: Value
    table: Value


class LaneArray(Elaboratable):
    """With a `latency` of 1, the sum comes in the cycle after its beat is `done`."""

    def __init__(self, controls: Controls, beat: Beat, latency: int, done: Value) -> None:
        self._controls = controls
        self._beat = beat
        self._latency = latency
        self._done = done
        self.line = Signal(len(beat.a), name="result_line")
        self.sum = Signal(SUM, name="beat_sum")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, position = self._controls, self._beat.position
        # The busiest streams need none of the shared logic, so its long wires stay still for them.
        beat = self._beat._replace(
            a=wire(m, "shared_a", gate(~controls.any("dot_nibbles", *TRANSFORMS), self._beat.a)),
            b=wire(m, "shared_b", gate(~controls["dot_nibbles"], self._beat.b)),
        )
        b_half = _half(m, "b_half", beat.b, position[3])
        b_quarter = _half(m, "b_quarter", b_half, position[2])
        b_eighth = _half(m, "b_eighth", b_quarter, position[1])
        b_sixteenth = _half(m, "b_sixteenth", b_eighth, position[0])
        a_half = _half(m, "a_half", beat.a, controls.any("butterfly", "unpack") & position[3])
        b_parts = (b_half, b_quarter, b_eighth, b_sixteenth)
        phase, leads = self._ramp(m)

        arithmetic = controls.keys() - {"bitwise", "differing", "agreeing", "rotate"}
        slices = [
            self._slice(m, index, beat, a_half, b_parts, phase, leads[index])
            for index in range(len(beat.a) // 16 if arithmetic else 0)
        ]

        logical = wire(
            m,
            "logical",
            gate(controls.any("bitwise", "differing"), beat.a)
            ^ gate(controls["differing"], beat.b),
        )
        carried = register(m, "carried_bit", beat.a[-1], controls["rotate"] & self._done)
        entering = Mux(beat.is_first, b_sixteenth.bit_select(beat.last_bit[:-4], 1), carried)
        lines = [
            gate(controls["bitwise"], logical),
            gate(controls["rotate"], Cat(entering, beat.a[:-1])),
        ]
        if controls.keys() & TRANSFORMS:
            pipeline = HadamardPipeline(
                controls, self._beat.a, b_sixteenth, beat.is_starting, self._done
            )
            m.submodules.hadamard = pipeline
            lines.append(pipeline.line)
        sums: list[Value] = []  # of which only one is not zero
        spare: Value = Const(0)
        if "agreeing" in controls:
            agreeing = gate(controls["agreeing"], ~logical & beat.present_bits)
            count = count_ones(m, wire(m, "agreeing_bits", agreeing))
            sums.append(self._total(m, [count], "agreeing"))
        if "dot_nibbles" in controls:
            sums.append(self._total(m, self._nibble_products(m), "dot_nibbles"))
        if slices:
            lines.append(self._slice_results(m, slices))
            dots = "dot_bytes", "dot_halves", "dot_mixed"
            main = self._total(m, [each.main_product for each in slices], *dots)
            sums.append(Mux(controls["dot_halves"], main.shift_left(8), main))
            spare = self._total(m, [each.spare_product for each in slices], *dots[:2])
        m.d.comb += [self.line.eq(any_of(lines)), self.sum.eq(any_of(sums) + spare)]
        return m

    def _ramp(self, m: Module) -> tuple[Value, list[Value]]:
        """The phase of the beat's first element, and each slice's lead. Zeros in other streams."""
        enable, count = self._controls["phase_ramp"], len(self._beat.a) // 16
        step = wire(m, "phase_step", gate(enable, self._beat.scalar))
        multiples: list[Value] = [Const(0, 16), step]
        for n in range(2, count + 1):
            multiple = step * n if n % 2 else multiples[n // 2].shift_left(1)
            multiples.append(wire(m, f"phase_steps{n}", multiple[:16]))
        phase = Signal(16, reset_less=True)
        with m.If(self._beat.is_starting):
            m.d.sync += phase.eq(0)
        with m.Elif(enable & self._done):
            m.d.sync += phase.eq(phase + multiples[count])
        return gate(enable, phase), multiples[:count]

    def _nibble_products(self, m: Module) -> list[Value]:
        enable, beat = self._controls["dot_nibbles"], self._beat
        present = Cat(gate(enable, bit).replicate(4) for bit in beat.present_bits[::4])
        a, b = wire(m, "nibbles_a", beat.a & present), wire(m, "nibbles_b", gate(enable, beat.b))
        products: list[Value] = []
        for index in range(len(a) // 16):
            own_a = wire(m, f"nibble_slice{index}_a", a.word_select(index, 16))
            own_b = wire(m, f"nibble_slice{index}_b", b.word_select(index, 16))
            m.submodules[f"nibble_slice{index}"] = placed = NibbleSlice(own_a, own_b)
            products.append(placed.products)
        return products

    def _total(self, m: Module, terms: list[Value], *lines: str) -> Value:
        """Zero unless one of these lines is raised. Registers cut the tree of adders in two."""
        used = self._controls.any(*lines)
        if is_zero(used):
            return used
        if self._latency:
            enable = wire(m, "holding", used & self._done)
            groups = (terms[first : first + _GROUP] for first in range(0, len(terms), _GROUP))
            terms = [register(m, "term", total(group), enable) for group in groups]
        return wire(m, "total", gate(used, total(terms)))

    def _slice(
        self,
        m: Module,
        index: int,
        beat: Beat,
        a_half: Value,
        b_parts: tuple[Value, ...],
        phase: Value,
        lead: Value,
    ) -> Slice:
        controls = self._controls
        b_half, b_quarter, b_eighth, b_sixteenth = b_parts
        byte_signs, sign = b_eighth.word_select(index, 2), b_sixteenth[index]
        nibble = extend(b_quarter.word_select(index, 4), 8)
        shares = {
            "a": beat.a.word_select(index, 16),
            "b": beat.b.word_select(index, 16),
            "byte": Mux(controls["from_nibble"], nibble, b_half.word_select(index, 8)),
            "phase_lead": lead,
            "nibbles": a_half.word_select(index, 8),
            "signs": Mux(controls["bytewise"], byte_signs, Cat(sign, sign)),
            "pair_a": a_half.word_select(index // 2, 16),
            "pair_b": b_half.word_select(index // 2, 16),
            "present": beat.present_bytes.word_select(index, 2),
        }
        named = {name: wire(m, f"slice{index}_{name}", share) for name, share in shares.items()}
        inputs = SliceInputs(**named, scalar=beat.scalar, table=beat.table, phase=phase)
        m.submodules[f"slice{index}"] = placed = Slice(controls, inputs, is_odd=bool(index % 2))
        return placed

    def _slice_results(self, m: Module, slices: list[Slice]) -> Value:
        controls = self._controls
        by_half = wire(m, "halves_below", Cat(each.below[1] for each in slices))
        bits = one_hot(
            (controls["below_halves"], by_half.replicate(2)),
            (controls["below_bytes"], Cat(each.below for each in slices)),
        )
        nibbles = wire(m, "below", bits).replicate(2) | Cat(each.nibble for each in slices)
        narrow = wire(m, "nibbles", nibbles).replicate(2) | Cat(each.byte for each in slices)
        return wire(m, "narrow", narrow).replicate(2) | Cat(each.half for each in slices)


def _half(m: Module, name: str, bits: Value, upper: Value) -> Value:
    middle = len(bits) // 2
    return wire(m, name, Mux(upper, bits[middle:], bits[:middle]))
