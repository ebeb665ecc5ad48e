"""The hypervector extension."""

from rvhd.isa.behaviour import VECTOR_LENGTH, Hart
from rvhd.isa.declaration import BuiltIn
from rvhd.isa.encoding import CUSTOM_0, encoding
from rvhd.isa.values import Value, choose, concat, select

XHD = BuiltIn(
    "Xhd",
    """\
Hypervector instructions stream vectors from memory to memory. Registers hold addresses and scalars.
Results never depend on the number of lanes; only cycles and energy do.

- **Length.** Each instruction processes as many elements as `hv.length` last set. At length zero it
  touches no memory, cannot trap, and its sum is zero. Some instructions need the length to be a
  multiple of some number, and are illegal at other lengths.
- **Elements.** A mnemonic's suffix gives the type of its source: `.p` is packed bits, `.n` is int4,
  `.b` is int8 and `.h` is int16. Bits and nibbles fill a byte from its low end. Where a bit is read
  as a sign, a clear bit means +1 and a set bit means -1. Counters are int16.
- **Tails.** Nothing past a vector's last byte is written. Spare bits in the last byte of a packed
  vector are ignored when read and written as zero.
- **Rounding.** Only `hv.narrow.h` and `hv.narrow4.h` round. Other results are exact, then saturate
  or wrap as stated.
- **Alignment.** Every vector starts on a multiple of 128 bytes.
- **Overlap.** Sources may overlap each other. The destination may start exactly where a source with
  the same element width does; otherwise it shares no byte with a source.
- **Faults.** An instruction that faults writes nothing. It checks first for a misaligned vector
  (`mcause` 4 or 6), then for a forbidden overlap (`mcause` 2), and then for a vector that leaves
  memory (`mcause` 5 or 7). The sources are checked in their order, and the destination last. For
  causes 4 to 7, `mtval` is the vector's address.
- **Beats.** The unit works through a vector in steps, called beats. A beat moves `lanes / w`
  elements, where w is the number of bits in the instruction's widest element.
  It takes a cycle while the vectors lie in different memories on chip; see
  [the memory system](hardware.md#the-memory-system).
""",
)
XHD.states.append(VECTOR_LENGTH)
HIGH = XHD.state("high")
TABLE = [XHD.state(f"table{quarter}") for quarter in range(4)]
SUMS = [XHD.state(f"hv_sum{row}") for row in range(8)]

# funct3 names the element type and funct7 the operation.
SCALAR, PACKED, BYTE, HALF, HALF_BYTE, NIBBLE = range(6)


def _negated_where(bit: Value, value: Value) -> Value:
    return select(bit, -value, value)


def _accumulate(x: Hart, counter: Value, addend: Value) -> None:
    x.write_vector(x.rd, (counter.sext(32) + addend.sext(32)).saturate(16))


def _dot(x: Hart, a: Value, b: Value) -> None:
    total = x.sum(a.sext(32) * b.sext(32))
    x.rd = total[:32]
    x[HIGH] = total[32:]


def _table_entry(x: Hart, angle: Value) -> Value:
    entries = [x[quarter][bit : bit + 8] for quarter in TABLE for bit in range(0, 32, 8)]
    return choose(angle[12:], entries)


def _hadamard_stage(x: Hart, value: Value, **pairing: int) -> Value:
    other, is_second = x.partner(value, **pairing)
    return select(is_second, other - value, other + value)


def _across_parts(x: Hart, *part_counts: int) -> None:
    value = x.vector(x.rs1, 16)
    for parts in part_counts:
        value = _hadamard_stage(x, value, parts=parts)
    x.write_vector(x.rd, value)


@XHD.instruction("hv.length rd, rs1", encoding(CUSTOM_0, SCALAR, 0))
def length(x: Hart) -> None:
    """Set the length to rs1 elements and return the old one. 2^24 or more is illegal."""
    x.require(x.rs1[VECTOR_LENGTH.width :] == 0)
    x.rd = x[VECTOR_LENGTH].zext(32)
    x[VECTOR_LENGTH] = x.rs1[: VECTOR_LENGTH.width]


@XHD.instruction("hv.high rd", encoding(CUSTOM_0, SCALAR, 1))
def high(x: Hart) -> None:
    """Read the upper 32 bits of the last dot product."""
    x.rd = x[HIGH]


@XHD.instruction("hv.table rs1, rs2", encoding(CUSTOM_0, SCALAR, 2))
def table(x: Hart) -> None:
    """Set look-up entries 4k to 4k + 3, where k = rs2 mod 4, to the bytes of rs1, lowest first."""
    for k, quarter in enumerate(TABLE):
        x[quarter] = select(x.rs2[:2] == k, x.rs1, x[quarter])


@XHD.instruction("hv.bind.p rd, rs1, rs2", encoding(CUSTOM_0, PACKED, 0), "stream")
def bind_packed(x: Hart) -> None:
    """Bind two bit vectors: exclusive or."""
    x.write_vector(x.rd, x.vector(x.rs1, 1) ^ x.vector(x.rs2, 1))


@XHD.instruction("hv.bind.b rd, rs1, rs2", encoding(CUSTOM_0, BYTE, 0), "stream")
def bind_byte(x: Hart) -> None:
    """Negate the int8 at rs1 where the bit at rs2 is set. -128 stays -128."""
    value = x.vector(x.rs1, 8)
    x.write_vector(x.rd, _negated_where(x.vector(x.rs2, 1), value))


@XHD.instruction("hv.bind.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 0), "stream")
def bind_half(x: Hart) -> None:
    """Negate the int16 at rs1 where the bit at rs2 is set. -32768 stays -32768."""
    value = x.vector(x.rs1, 16)
    x.write_vector(x.rd, _negated_where(x.vector(x.rs2, 1), value))


@XHD.instruction("hv.bundle.p rd, rs1", encoding(CUSTOM_0, PACKED, 1), "stream")
def bundle_packed(x: Hart) -> None:
    """Add the signs at rs1 to the counters at rd, saturating."""
    _accumulate(x, x.vector(x.rd, 16), x.vector(x.rs1, 1).sext(2) | 1)


@XHD.instruction("hv.bundle.b rd, rs1", encoding(CUSTOM_0, BYTE, 1), "stream")
def bundle_byte(x: Hart) -> None:
    """Add the int8 at rs1 to the counters at rd, saturating."""
    _accumulate(x, x.vector(x.rd, 16), x.vector(x.rs1, 8))


@XHD.instruction("hv.bundle.h rd, rs1", encoding(CUSTOM_0, HALF, 1), "stream")
def bundle_half(x: Hart) -> None:
    """Add the int16 at rs1 to the counters at rd, saturating."""
    _accumulate(x, x.vector(x.rd, 16), x.vector(x.rs1, 16))


@XHD.instruction("hv.sim.p rd, rs1, rs2", encoding(CUSTOM_0, PACKED, 2), "stream")
def similarity(x: Hart) -> None:
    """Count the positions where two bit vectors agree: the length minus the Hamming distance."""
    x.rd = x.sum(~(x.vector(x.rs1, 1) ^ x.vector(x.rs2, 1)))[:32]


@XHD.instruction("hv.update.p rd, rs1, rs2", encoding(CUSTOM_0, PACKED, 3), "stream")
def update_packed(x: Hart) -> None:
    """Add w times the signs at rs1 to the counters at rd, saturating. w is rs2's low int16."""
    _accumulate(x, x.vector(x.rd, 16), _negated_where(x.vector(x.rs1, 1), x.rs2[:16].sext(32)))


@XHD.instruction("hv.update.b rd, rs1, rs2", encoding(CUSTOM_0, BYTE, 3), "stream")
def update_byte(x: Hart) -> None:
    """Add w times the int8 at rs1 to the counters at rd, saturating. w is rs2's low int16."""
    _accumulate(x, x.vector(x.rd, 16), x.vector(x.rs1, 8).sext(32) * x.rs2[:16].sext(32))


@XHD.instruction("hv.dot.b rd, rs1, rs2", encoding(CUSTOM_0, BYTE, 4), "stream")
def dot_byte(x: Hart) -> None:
    """Dot product of int8 vectors. rd gets the low half of the 64-bit sum, `hv.high` the rest."""
    _dot(x, x.vector(x.rs1, 8), x.vector(x.rs2, 8))


@XHD.instruction("hv.dot.n rd, rs1, rs2", encoding(CUSTOM_0, NIBBLE, 4), "stream")
def dot_nibble(x: Hart) -> None:
    """Dot product of int4 vectors, returned as by `hv.dot.b`."""
    _dot(x, x.vector(x.rs1, 4), x.vector(x.rs2, 4))


@XHD.instruction("hv.dot.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 4), "stream")
def dot_half(x: Hart) -> None:
    """Dot product of int16 vectors, returned as by `hv.dot.b`."""
    _dot(x, x.vector(x.rs1, 16), x.vector(x.rs2, 16))


@XHD.instruction("hv.dot.hb rd, rs1, rs2", encoding(CUSTOM_0, HALF_BYTE, 4), "stream")
def dot_half_byte(x: Hart) -> None:
    """Dot product of the int16 at rs1 and the int8 at rs2, returned as by `hv.dot.b`."""
    _dot(x, x.vector(x.rs1, 16), x.vector(x.rs2, 8))


@XHD.instruction("hv.threshold.b rd, rs1, rs2", encoding(CUSTOM_0, BYTE, 5), "stream")
def threshold_byte(x: Hart) -> None:
    """Set a bit at rd where the int8 at rs1 is below rs2's low int8. A tie clears the bit."""
    x.write_vector(x.rd, x.vector(x.rs1, 8).signed < x.rs2[:8].signed)


@XHD.instruction("hv.threshold.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 5), "stream")
def threshold_half(x: Hart) -> None:
    """Set a bit at rd where the int16 at rs1 is below rs2's low int16. A tie clears the bit."""
    x.write_vector(x.rd, x.vector(x.rs1, 16).signed < x.rs2[:16].signed)


@XHD.instruction("hv.permute.p rd, rs1", encoding(CUSTOM_0, PACKED, 6), "stream")
def permute(x: Hart) -> None:
    """Rotate a bit vector by one place: bit i moves to i + 1, and the last bit to 0."""
    x.write_vector(x.rd, x.vector(x.rs1, 1, rotated=True))


@XHD.instruction("hv.butterfly.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 7), "stream")
def butterfly(x: Hart) -> None:
    """One Hadamard stage: write the int16 pairs a + b, a - b, wrapping.

    Applied k times to the two halves of 2^k values, it gives their Hadamard transform.
    """
    a, b = x.vector(x.rs1, 16), x.vector(x.rs2, 16)
    x.write_vector(x.rd, concat(a + b, a - b))


@XHD.instruction("hv.lookup.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 8), "stream")
def lookup(x: Hart) -> None:
    """Write the int8 table entry named by the top four bits of the wrapping int16 sum a + b."""
    x.write_vector(x.rd, _table_entry(x, x.vector(x.rs1, 16) + x.vector(x.rs2, 16)))


@XHD.instruction("hv.copy.b rd, rs1", encoding(CUSTOM_0, BYTE, 9), "stream")
def copy(x: Hart) -> None:
    """Copy bytes."""
    x.write_vector(x.rd, x.vector(x.rs1, 8))


@XHD.instruction("hv.fill.h rd, rs1", encoding(CUSTOM_0, HALF, 10), "stream")
def fill(x: Hart) -> None:
    """Set every int16 at rd to the low half of rs1."""
    x.write_vector(x.rd, x.rs1[:16])


@XHD.instruction("hv.narrow.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 11), "stream")
def narrow(x: Hart) -> None:
    """Shift the int16 at rs1 right by rs2 mod 16, rounding down, and saturate to int8."""
    x.write_vector(x.rd, (x.vector(x.rs1, 16).signed >> x.rs2[:4]).saturate(8))


@XHD.instruction("hv.pack.b rd, rs1", encoding(CUSTOM_0, BYTE, 12), "stream")
def pack(x: Hart) -> None:
    """Saturate the int8 at rs1 to int4."""
    x.write_vector(x.rd, x.vector(x.rs1, 8).signed.saturate(4))


@XHD.instruction("hv.unpack.n rd, rs1", encoding(CUSTOM_0, NIBBLE, 12), "stream")
def unpack(x: Hart) -> None:
    """Widen the int4 at rs1 to int8."""
    x.write_vector(x.rd, x.vector(x.rs1, 4).sext(8))


@XHD.instruction("hv.hadamard.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 13), "stream")
def hadamard(x: Hart) -> None:
    """Bind as `hv.bind.h` does, and write the wrapping Hadamard transform of each 128 values.

    The length is a multiple of 128.
    """
    value = x.vector(x.rs1, 16)
    value = _negated_where(x.vector(x.rs2, 1), value)
    for stage in range(7):
        value = _hadamard_stage(x, value, apart=1 << stage)
    x.write_vector(x.rd, value)


@XHD.instruction("hv.radix2.h rd, rs1", encoding(CUSTOM_0, HALF, 14), "stream")
def radix2(x: Hart) -> None:
    """Join the Hadamard transforms in the two halves of an int16 vector into one, wrapping.

    The halves a and b become a + b and a - b. The length is a multiple of 128.
    """
    _across_parts(x, 2)


@XHD.instruction("hv.radix4.h rd, rs1", encoding(CUSTOM_0, HALF, 15), "stream")
def radix4(x: Hart) -> None:
    """As `hv.radix2.h`, for the transforms in four quarters. The length is a multiple of 256."""
    _across_parts(x, 2, 4)


@XHD.instruction("hv.radix8.h rd, rs1", encoding(CUSTOM_0, HALF, 16), "stream")
def radix8(x: Hart) -> None:
    """As `hv.radix2.h`, for the transforms in eight eighths. The length is a multiple of 512."""
    _across_parts(x, 2, 4, 8)


@XHD.instruction("hv.wave.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 17), "stream")
def wave(x: Hart) -> None:
    """As `hv.lookup.h`, where b is i times rs2 for element i. Write each entry's low int4."""
    x.write_vector(x.rd, _table_entry(x, x.vector(x.rs1, 16) + x.index[:16] * x.rs2[:16])[:4])


@XHD.instruction("hv.narrow4.h rd, rs1, rs2", encoding(CUSTOM_0, HALF, 18), "stream")
def narrow_to_nibble(x: Hart) -> None:
    """Shift the int16 at rs1 right by rs2 mod 16, rounding down, and saturate to int4."""
    x.write_vector(x.rd, (x.vector(x.rs1, 16).signed >> x.rs2[:4]).saturate(4))


@XHD.instruction("hv.dot8.n rd, rs1, rs2", encoding(CUSTOM_0, NIBBLE, 19), "stream")
def dot_eight_rows(x: Hart) -> None:
    """Dot products of eight rows of int4, from rs1 on, with the int4 at rs2, for `hv.sum` to read.

    rd is not changed. It holds the bytes from one row to the next: a multiple of 128, no less than
    a row, and less than 2^22. The length is a multiple of 256.
    """
    row = x.matrix(x.rs1, 4, rows=8, stride=x.rd)
    x.sum_rows(row.sext(32) * x.vector(x.rs2, 4).sext(32), SUMS)


@XHD.instruction("hv.sum rd, uimm3", encoding(CUSTOM_0, SCALAR, 3))
def read_sum(x: Hart) -> None:
    """Read that row's result from the last `hv.dot8.n`."""
    x.rd = choose(x.imm[:3], [x[state].signed for state in SUMS])


@XHD.instruction("hv.update.n rd, rs1, rs2", encoding(CUSTOM_0, NIBBLE, 3), "stream")
def update_nibble(x: Hart) -> None:
    """Add w times the int4 at rs1 to the counters at rd, saturating. w is rs2's low int16."""
    _accumulate(x, x.vector(x.rd, 16), x.vector(x.rs1, 4).sext(32) * x.rs2[:16].sext(32))
