"""A slice of 16 lanes of the unit: two multipliers and one adder, shared by all instructions.

The adder splits in two for bytes. The main multiplier takes 16 by 8 bits; the spare one takes the
other byte of `hv.dot.b`, and the low byte of the second operand of `hv.dot.h`. The look-up has an
adder of its own, so that no path leads from a multiplier to the table.
"""

from typing import NamedTuple

from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal, Value, signed

from rvhd.rtl_model.modules.decoder import Controls
from rvhd.rtl_model.modules.logic import any_of, extend, gate, one_hot, total, wire


class SliceInputs(NamedTuple):
    """The slice's share of a beat, for each way of reading the source lines."""

    a: Value
    b: Value
    #: What multiplies the scalar or a mixed source: a byte, or a nibble.
    byte: Value
    #: The two elements of a first source of nibbles.
    nibbles: Value
    #: The bits of a packed second source, for the slice's low and high byte.
    signs: Value
    #: The elements for a butterfly, which two neighbouring slices share.
    pair_a: Value
    pair_b: Value
    #: Which of the slice's bytes lie within the vector.
    present: Value
    scalar: Value
    table: Value
    #: For `hv.wave.h`, the phase of the beat's first element, and this one's lead over it.
    phase: Value
    phase_lead: Value


class Slice(Elaboratable):
    def __init__(self, controls: Controls, inputs: SliceInputs, is_odd: bool) -> None:
        self._controls = controls
        self._inputs = inputs
        self._is_odd = is_odd
        self.half = Signal(16)
        #: Whether the low byte, and the high byte or whole slice, is below the threshold.
        self.below = Signal(2)
        self.byte = Signal(8)
        self.nibble = Signal(4)
        self.main_product = Signal(signed(24))
        self.spare_product = Signal(signed(24))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controls, inputs = self._controls, self._inputs
        product = self._multiply(m)
        addend = wire(m, "addend", gate(controls["right_product"], product.as_unsigned()))

        left = one_hot((controls["left_a"], inputs.a), (controls["butterfly"], inputs.pair_a))
        right = one_hot(
            (controls["right_a"], inputs.a),
            (controls["right_b"], inputs.b),
            (controls["right_scalar"], inputs.scalar),
            (controls["butterfly"], inputs.pair_b),
        )
        left = wire(m, "left", left)
        right = wire(m, "right", any_of([extend(wire(m, "half_right", right), 17), addend[:17]]))
        subtract = controls.any("subtract", "butterfly") if self._is_odd else controls["subtract"]
        negate = wire(m, "negate", gate(subtract, 0b11) | gate(controls["signs"], inputs.signs))
        low_right = wire(m, "low_right", Mux(negate[0], ~right[:8], right[:8]))
        high_right = Mux(negate[1], ~right[8:], right[8:])
        low = wire(m, "low", (left[:8] + low_right + negate[0])[:9])
        carry = Mux(controls["bytewise"], negate[1], low[8])
        high = wire(m, "high", (left[8:].as_signed() + high_right.as_signed() + carry)[:10])
        wrapped = wire(m, "wrapped_sum", Cat(low[:8], high[:8]))

        # A product beyond 17 bits saturates any counter, so the adder need not be wider.
        huge = wire(m, "huge", _overflows(addend[16:]))
        limit = Mux(Mux(huge, addend[-1], high[9]), 0x8000, 0x7FFF)
        clamp = controls["saturated"] & (huge | _overflows(high[7:]))
        result = gate(controls.any("saturated", "wrapped"), Mux(clamp, limit, wrapped))
        unpacked = Cat(extend(inputs.nibbles[:4], 8), extend(inputs.nibbles[4:], 8))
        entry, shifted = wire(m, "entry", self._look_up(m)), self._shift(m)
        narrow, to_nibble = controls["narrow"], controls["to_nibble"]
        byte = entry | gate(narrow, _saturated(shifted, 8))
        m.d.comb += [
            self.half.eq(any_of([result, gate(controls["unpack"], unpacked)])),
            self.below.eq(Cat(left[7] ^ low_right[7] ^ low[8], high[9])),
            self.byte.eq(gate(~to_nibble, byte) | self._pack()),
            self.nibble.eq(gate(to_nibble, entry[:4] | gate(narrow, _saturated(shifted, 4)))),
        ]
        return m

    def _look_up(self, m: Module) -> Value:
        enable, inputs, table = self._controls["lookup"], self._inputs, self._inputs.table
        own_phase = gate(self._controls["phase_b"], inputs.b) | inputs.phase_lead
        index = wire(m, "index", (gate(enable, inputs.a) + own_phase + inputs.phase)[12:16])
        return gate(enable, Mux(index[3], table[64:], table[:64]).word_select(index[:3], 8))

    def _shift(self, m: Module) -> Value:
        narrow, inputs = self._controls["narrow"], self._inputs
        source = wire(m, "to_narrow", gate(narrow, inputs.a))
        return wire(m, "shifted", (source.as_signed() >> inputs.scalar[:4]).as_unsigned())

    def _pack(self) -> Value:
        octets = self._inputs.a[:8], self._inputs.a[8:]
        return gate(self._controls["pack"], Cat(_saturated(octet, 4) for octet in octets))

    def _multiply(self, m: Module) -> Value:
        controls, inputs = self._controls, self._inputs
        a, b, (low_present, high_present) = inputs.a, inputs.b, inputs.present
        dot_bytes, dot_halves = controls["dot_bytes"], controls["dot_halves"]
        main_wide = one_hot(
            (gate(controls.any("dot_halves", "dot_mixed"), high_present), a),
            (gate(dot_bytes, high_present), extend(a[8:], 16)),
            (controls["right_product"], inputs.scalar),
        )
        main_narrow = one_hot(
            (controls.any("dot_bytes", "dot_halves"), b[8:]),
            (controls.any("dot_mixed", "right_product"), inputs.byte),
        )
        spare_wide = one_hot(
            (gate(dot_halves, low_present), a), (gate(dot_bytes, low_present), extend(a[:8], 16))
        )
        spare_narrow = gate(controls.any("dot_bytes", "dot_halves"), extend(b[:8], 9, dot_bytes))
        product = wire(m, "product", main_wide.as_signed() * main_narrow.as_signed())
        m.d.comb += [
            self.main_product.eq(
                gate(controls.any("dot_bytes", "dot_halves", "dot_mixed"), product)
            ),
            self.spare_product.eq(spare_wide.as_signed() * spare_narrow.as_signed()),
        ]
        return product


class NibbleSlice(Elaboratable):
    """Four small multipliers. They lie apart, so that their operands load no other logic."""

    def __init__(self, a: Value, b: Value) -> None:
        self._a = a
        self._b = b
        self.products = Signal(signed(10))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pairs = ((self._a.word_select(k, 4), self._b.word_select(k, 4)) for k in range(4))
        m.d.comb += self.products.eq(total([a.as_signed() * b.as_signed() for a, b in pairs]))
        return m


def _saturated(value: Value, width: int) -> Value:
    lowest = 1 << (width - 1)
    return Mux(_overflows(value[width - 1 :]), Mux(value[-1], lowest, lowest - 1), value[:width])


def _overflows(top_bits: Value) -> Value:
    """Whether the bits are more than copies of one sign."""
    return top_bits.any() & ~top_bits.all()
