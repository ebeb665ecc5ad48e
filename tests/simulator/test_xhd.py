"""Every hypervector instruction, on both engines and at every unit width, against NumPy."""

import os
import platform
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import TEXT, encode, program_of
from scipy.linalg import hadamard

from rvhd.isa import STANDARD_ISA, UNIT_WIDTHS
from rvhd.simulator import GuestFault, Machine

pytestmark = pytest.mark.usefixtures("unsampled")

RD, RS1, RS2, LENGTH = 10, 11, 12, 13
ROOM = 1 << 17
TABLE = np.array([1, -2, 3, 127, -128, 0, 9, 8, 7, -6, 5, 4, -33, 22, 11, -1], np.int8)


def low(scalar, bits):
    return (scalar + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def counters(values):
    return np.clip(values, -32768, 32767)


def signs(bits):
    return 1 - 2 * bits


def pairs(a, b):
    return (a + b) % 65536 + (a - b) % 65536 * 65536


def joined(parts):
    return lambda d, a, b: (hadamard(parts) @ a.reshape(parts, -1)).ravel()


def transformed(values):
    return (values.reshape(-1, 128) @ hadamard(128)).ravel()


# The element widths at rd, rs1 and rs2 (0 for a scalar), and the result from their values.
MODELS = {
    "hv.bind.p": ((1, 1, 1), lambda d, a, b: a != b),
    "hv.bind.b": ((8, 8, 1), lambda d, a, b: a * signs(b)),
    "hv.bind.h": ((16, 16, 1), lambda d, a, b: a * signs(b)),
    "hv.bundle.p": ((16, 1, 0), lambda d, a, b: counters(d + signs(a))),
    "hv.bundle.b": ((16, 8, 0), lambda d, a, b: counters(d + a)),
    "hv.bundle.h": ((16, 16, 0), lambda d, a, b: counters(d + a)),
    "hv.sim.p": ((0, 1, 1), lambda d, a, b: np.count_nonzero(a == b)),
    "hv.update.p": ((16, 1, 0), lambda d, a, w: counters(d + low(w, 16) * signs(a))),
    "hv.update.b": ((16, 8, 0), lambda d, a, w: counters(d + low(w, 16) * a)),
    "hv.dot.b": ((0, 8, 8), lambda d, a, b: a @ b),
    "hv.dot.n": ((0, 4, 4), lambda d, a, b: a @ b),
    "hv.dot.h": ((0, 16, 16), lambda d, a, b: a @ b),
    "hv.dot.hb": ((0, 16, 8), lambda d, a, b: a @ b),
    "hv.threshold.b": ((1, 8, 0), lambda d, a, t: a < low(t, 8)),
    "hv.threshold.h": ((1, 16, 0), lambda d, a, t: a < low(t, 16)),
    "hv.permute.p": ((1, 1, 0), lambda d, a, b: np.roll(a, 1)),
    "hv.butterfly.h": ((32, 16, 16), lambda d, a, b: pairs(a, b)),
    "hv.lookup.h": ((8, 16, 16), lambda d, a, b: TABLE[(a + b) % 65536 // 4096]),
    "hv.narrow.h": ((8, 16, 0), lambda d, a, s: np.clip(a // 2 ** (s % 16), -128, 127)),
    "hv.pack.b": ((4, 8, 0), lambda d, a, b: np.clip(a, -8, 7)),
    "hv.unpack.n": ((8, 4, 0), lambda d, a, b: a),
    "hv.copy.b": ((8, 8, 0), lambda d, a, b: a),
    "hv.fill.h": ((16, 0, 0), lambda d, a, b: np.full(len(d), a)),
    "hv.hadamard.h": ((16, 16, 1), lambda d, a, b: transformed(a * signs(b))),
    "hv.radix2.h": ((16, 16, 0), joined(2)),
    "hv.radix4.h": ((16, 16, 0), joined(4)),
    "hv.radix8.h": ((16, 16, 0), joined(8)),
    "hv.wave.h": ((4, 16, 0), lambda d, a, s: TABLE[(a + s * np.arange(len(a))) % 65536 // 4096]),
    "hv.narrow4.h": ((4, 16, 0), lambda d, a, s: np.clip(a // 2 ** (s % 16), -8, 7)),
    "hv.update.n": ((16, 4, 0), lambda d, a, w: counters(d + low(w, 16) * a)),
}
MULTIPLES = {"hv.hadamard.h": 128, "hv.radix2.h": 128, "hv.radix4.h": 256, "hv.radix8.h": 512}


def unpack(data, width, length):
    if width >= 8:
        return data.view(f"<i{width // 8}")[:length].astype(np.int64)
    bits = np.unpackbits(data, bitorder="little")[: length * width].astype(np.int64)
    values = bits.reshape(length, width) @ 2 ** np.arange(width)
    return values if width == 1 else low(values, width)


def pack(values, width):
    bits = np.asarray(values, np.int64)[:, None] >> np.arange(width) & 1
    return np.packbits(bits.ravel().astype(np.uint8), bitorder="little")


@cache
def bench(mnemonic, engine="interpreter", lanes=256):
    """A function of rd, rs1, rs2 and the length that leaves `hv.high` in a1; and three buffers."""
    registers = {"rd": RD, "rs1": RS1, "rs2": RS2}
    code = []
    for quarter, entries in enumerate(TABLE.view("<u4").tolist()):
        upper = (entries + 0x800) >> 12
        code += [encode("lui", 5, upper), encode("addi", 5, 5, entries)]
        code += [encode("addi", 6, 0, quarter + 4), encode("hv.table", 5, 6)]
    code += [encode("hv.length", 0, LENGTH), STANDARD_ISA[mnemonic].encode(**registers)]
    code += [encode("hv.high", RS1), encode("jalr", 0, 0, 1)]
    machine = Machine(program_of(code), engine=engine, lanes=lanes)
    return machine, [machine.allocate(ROOM) for _ in range(3)]


def check(mnemonic, engine, lanes, length, scalar, contents, in_place=False):
    (machine, addresses), (widths, model) = bench(mnemonic, engine, lanes), MODELS[mnemonic]
    length -= length % MULTIPLES.get(mnemonic, 1)
    if in_place and widths[0] == widths[1]:
        addresses, contents = [addresses[1], *addresses[1:]], [contents[1], *contents[1:]]
    for address, data in zip(addresses, contents, strict=True):
        machine.write(address, data)
    operands = [a if width else scalar for a, width in zip(addresses, widths, strict=True)]
    before = machine.report()
    result = machine.call(TEXT, *operands, length)

    inputs = (unpack(c, w, length) if w else scalar for c, w in zip(contents, widths, strict=True))
    expected, after = model(*inputs), contents[0].copy()
    if widths[0]:
        written = pack(expected, widths[0])
        after[: len(written)] = written
    else:
        assert result == low(int(expected), 32)
        assert "dot" not in mnemonic or machine.registers.signed(RS1) == expected >> 32
    assert (machine.read(addresses[0], "u1", len(after)) == after).all()
    out, first, second = (-(-length * width // lanes) for width in widths)
    if mnemonic.startswith(("hv.bundle", "hv.update")):
        second = out  # the counters are a source too
    # All lie in one memory. Only a fill has no source to share it with.
    conflicts = min(first, second) + (out if first else 0) + (length > 0 and "permute" in mnemonic)
    cycles = (3 if widths[0] else 4) + max(out, first, second) + conflicts
    if length and mnemonic in MULTIPLES:
        cycles += 2048 // lanes + 1 if "hadamard" in mnemonic else MULTIPLES[mnemonic] // 64
    report = machine.report()
    assert (report - before).by_instruction[mnemonic].cycles == cycles
    assert report.cycles == machine.cycles
    assert bool(machine.translated_instructions) == (engine == "translator")


def test_the_models_cover_every_streaming_instruction():
    assert {*MODELS, "hv.dot8.n"} == {i.mnemonic for i in STANDARD_ISA if i.effects.stream}


@pytest.mark.parametrize("mnemonic", MODELS)
@settings(max_examples=25)
@given(
    st.sampled_from(UNIT_WIDTHS),
    st.one_of(st.integers(0, 200), st.integers(0, 3000)),
    st.one_of(st.sampled_from([0, 1, -1, 127, -128, 32767, -32768]), st.integers(0, 2**32 - 1)),
    st.sampled_from([range(256), [0, 1, 0x7F, 0x80, 0xFF]]),
    st.booleans(),
)
def test_against_numpy(mnemonic, lanes, length, scalar, octets, in_place):
    random = np.random.default_rng(length)
    contents = random.choice(np.array(octets, np.uint8), (3, 4 * length + 300))
    check(mnemonic, "interpreter", lanes, length, scalar, contents, in_place)
    check(mnemonic, "translator", 32 if lanes > 128 else 1024, length, scalar, contents, in_place)


@pytest.mark.parametrize("mnemonic", ["hv.dot.b", "hv.dot.h", "hv.dot.hb"])
@pytest.mark.parametrize("fill", [(0x80, 0x80), (0x00, 0x80), (0xFF, 0x7F)])
def test_long_sums_of_extreme_products_do_not_overflow(mnemonic, fill):
    halves = np.tile(np.array(fill, np.uint8), ROOM // 2)
    second = halves if mnemonic == "hv.dot.h" else np.full(ROOM, 0x80, np.uint8)
    check(mnemonic, "interpreter", 256, ROOM // 2 - 3, 0, [halves, halves, second])


def test_butterflies_make_the_hadamard_transform():
    machine, (first, second, _) = bench("hv.butterfly.h")
    values = np.random.default_rng(0).integers(-99, 99, 256).astype(np.int16)
    machine.write(first, values)
    for _ in range(8):
        machine.call(TEXT, second, first, first + 256, 128)
        first, second = second, first
    matrix = np.array([[(-1) ** (i & j).bit_count() for j in range(256)] for i in range(256)])
    assert (machine.read(first, "<i2", 256) == matrix @ values).all()


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
@pytest.mark.parametrize(
    ("offsets", "length", "message"),
    [
        ((0, ROOM + 64, ROOM), 8, "not aligned to 128"),
        ((4, ROOM, ROOM), 8, "not aligned to 128"),
        ((128, 0, ROOM), 65, "overlaps a source"),
        ((0, ROOM, 0), 8, "overlaps a source"),
        ((3 * ROOM - 128, 0, ROOM), 65, "store to .* runs past the end"),
        ((0, 1 << 28, ROOM), 8, "load from"),
        ((0, ROOM, ROOM), 1 << 24, "hv.length does not allow"),
    ],
)
def test_a_fault_writes_nothing(engine, offsets, length, message):
    machine, (start, *_) = bench("hv.bind.h", engine)
    before = np.random.default_rng(1).integers(1, 256, 3 * ROOM, np.uint8)
    machine.write(start, before)
    with pytest.raises(GuestFault, match=message):
        machine.call(TEXT, *(start + offset for offset in offsets), length)
    assert (machine.read(start, "u1", 3 * ROOM) == before).all()


@pytest.mark.parametrize("mnemonic", MULTIPLES)
def test_transforms_refuse_a_ragged_length(mnemonic):
    machine, addresses = bench(mnemonic)
    with pytest.raises(GuestFault, match=f"{mnemonic} does not allow"):
        machine.call(TEXT, *addresses, MULTIPLES[mnemonic] * 3 // 2)


def eight_rows(engine="interpreter", lanes=256):
    """A function of the stride, the matrix, the vector and the length, with its sums in s2 on."""
    code = [encode("hv.length", 0, LENGTH), encode("hv.dot8.n", RD, RS1, RS2)]
    code += [*(encode("hv.sum", 18 + row, row) for row in range(8)), encode("jalr", 0, 0, 1)]
    return Machine(program_of(code), engine=engine, lanes=lanes)


@pytest.mark.parametrize("lanes", UNIT_WIDTHS)
@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_eight_rows_against_numpy(engine, lanes):
    machine, random = eight_rows(engine, lanes), np.random.default_rng(lanes)
    for length, stride in ((256, 128), (768, 1152), (0, 5), (1 << 14, 1 << 13)):
        rows, vector = random.integers(-8, 8, (8, length)), random.integers(-8, 8, length)
        rows[3], rows[4] = -8, vector
        matrix = machine.allocate(random.bytes(8 * stride))
        for number, row in enumerate(rows):
            machine.write(matrix + number * stride, pack(row, 4))
        query = machine.allocate(np.pad(pack(vector, 4), (0, 1)), scratch=0)
        before = machine.report()
        assert machine.call(TEXT, stride, matrix, query, length) == stride
        assert [machine.registers.signed(18 + row) for row in range(8)] == list(rows @ vector)
        cycles = (machine.report() - before).by_instruction["hv.dot8.n"].cycles
        assert cycles == 4 + 8 * 4 * length // lanes


@pytest.mark.parametrize(
    ("stride", "length", "message"),
    [
        (192, 256, "does not allow"),
        (128, 512, "does not allow"),
        (1 << 22, 256, "does not allow"),
        (256, 384, "does not allow"),
        (1 << 20, 256, "load from"),
    ],
)
def test_eight_rows_must_be_whole_and_apart(stride, length, message):
    machine = eight_rows()
    address = machine.allocate(4096)
    machine.state["hv_sum7"] = 5
    with pytest.raises(GuestFault, match=message):
        machine.call(TEXT, stride, address, address, length)
    assert machine.state["hv_sum7"] == 5


def test_length_zero_ignores_its_addresses_and_hv_length_returns_the_old_one():
    assert bench("hv.dot.b")[0].call(TEXT, 7, 1, 3, 0) == 0
    machine = Machine(program_of([encode("hv.length", RD, RD), encode("jalr", 0, 0, 1)]))
    assert [machine.call(TEXT, length) for length in (5, 2**24 - 1, 0)] == [0, 5, 2**24 - 1]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3"])
def test_hosts_with_narrower_vectors(cpu):
    script = (
        "import numpy, simulator.test_xhd as t\n"
        "data = numpy.random.default_rng(0).integers(0, 256, (3, 4096), numpy.uint8)\n"
        "for mnemonic in t.MODELS: t.check(mnemonic, 'interpreter', 256, 777, 1234, data)"
    )
    tests = os.path.dirname(os.path.dirname(__file__))
    environment = os.environ | {"RVHD_HOST_CPU": cpu, "PYTHONPATH": tests}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
