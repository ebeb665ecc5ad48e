"""Every scalar instruction, on both engines, against plain Python arithmetic."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import CORNERS, DATA, TEXT, encode, program_of

from rvhd.isa import STANDARD_ISA
from rvhd.simulator import Machine

pytestmark = pytest.mark.usefixtures("unsampled")

RETURN = encode("jalr", 0, 0, 1)
A0, A1 = 10, 11
MASK = 0xFFFFFFFF
words = st.one_of(st.sampled_from(CORNERS), st.integers(0, MASK))
engines = pytest.mark.parametrize("engine", ["interpreter", "translator"])


def signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


BINARY = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "sll": lambda a, b: a * 2 ** (b % 32),
    "slt": lambda a, b: signed(a) < signed(b),
    "sltu": lambda a, b: a < b,
    "xor": lambda a, b: a ^ b,
    "srl": lambda a, b: a // 2 ** (b % 32),
    "sra": lambda a, b: signed(a) // 2 ** (b % 32),
    "or": lambda a, b: a | b,
    "and": lambda a, b: a & b,
    "mul": lambda a, b: a * b,
    "mulh": lambda a, b: signed(a) * signed(b) // 2**32,
    "mulhsu": lambda a, b: signed(a) * b // 2**32,
    "mulhu": lambda a, b: a * b // 2**32,
    "div": lambda a, b: truncated(signed(a), signed(b)) if b else -1,
    "divu": lambda a, b: a // b if b else -1,
    "rem": lambda a, b: signed(a) - signed(b) * truncated(signed(a), signed(b)) if b else a,
    "remu": lambda a, b: a % b if b else a,
}
WITH_IMMEDIATE = {"addi": "add", "slti": "slt", "sltiu": "sltu", "xori": "xor", "ori": "or"}
WITH_IMMEDIATE |= {"andi": "and", "slli": "sll", "srli": "srl", "srai": "sra"}
BRANCHES = {
    "beq": lambda a, b: a == b,
    "bne": lambda a, b: a != b,
    "blt": lambda a, b: signed(a) < signed(b),
    "bge": lambda a, b: signed(a) >= signed(b),
    "bltu": lambda a, b: a < b,
    "bgeu": lambda a, b: a >= b,
}
LOADS = {"lb": (1, True), "lbu": (1, False), "lh": (2, True), "lhu": (2, False), "lw": (4, True)}
STORES = {"sb": 1, "sh": 2, "sw": 4}


@cache
def machine_for(engine, *code):
    return Machine(program_of([*code, RETURN]), engine=engine)


def call(engine, code, *arguments):
    machine = machine_for(engine, *code)
    result = machine.call(TEXT, *arguments) & MASK
    assert bool(machine.translated_instructions) == (engine == "translator")
    return result


def test_these_tables_cover_rv32im():
    elsewhere = {"lui", "auipc", "jal", "jalr", "fence", "ecall", "ebreak"}
    covered = {*BINARY, *WITH_IMMEDIATE, *BRANCHES, *LOADS, *STORES, *elsewhere}
    assert covered == {i.mnemonic for i in STANDARD_ISA if i.extension in ("RV32I", "M")}


@engines
@settings(max_examples=150)
@given(words, words)
def test_register_operations_and_branches(engine, a, b):
    for mnemonic, model in BINARY.items():
        assert call(engine, [encode(mnemonic, A0, A0, A1)], a, b) == model(a, b) & MASK, mnemonic
    for mnemonic, model in BRANCHES.items():
        code = [encode(mnemonic, A0, A1, 12), encode("addi", A0, 0, 0), RETURN]
        assert call(engine, [*code, encode("addi", A0, 0, 1)], a, b) == model(a, b), mnemonic


@engines
@pytest.mark.parametrize("mnemonic", ["div", "divu", "rem", "remu", "mulh", "mulhsu", "sra"])
def test_every_pair_of_corners(engine, mnemonic):
    for a in CORNERS:
        for b in CORNERS:
            result = call(engine, [encode(mnemonic, A0, A0, A1)], a, b)
            assert result == BINARY[mnemonic](a, b) & MASK


@engines
@settings(max_examples=30)
@given(words, st.sampled_from([0, 1, 31, -1, 2047, -2048]))
def test_immediates(engine, a, immediate):
    for mnemonic, plain in WITH_IMMEDIATE.items():
        field = immediate % 32 if plain in ("sll", "srl", "sra") else immediate
        expected = BINARY[plain](a, field & MASK) & MASK
        assert call(engine, [encode(mnemonic, A0, A0, field)], a) == expected, mnemonic


@engines
@pytest.mark.parametrize("upper", [0, 1, 0x7FFFF, 0x80000, 0xFFFFF])
def test_upper_immediates(engine, upper):
    assert call(engine, [encode("lui", A0, upper)]) == upper * 4096
    assert call(engine, [encode("auipc", A0, upper)]) == (TEXT + upper * 4096) % 2**32


@engines
def test_jumps_link_and_jalr_clears_bit_zero_and_reads_before_it_writes(engine):
    assert call(engine, [encode("jal", A0, 8), 0, encode("fence", 15, 15)]) == TEXT + 4
    assert call(engine, [encode("jalr", A0, 5, A0), 0], TEXT + 4) == TEXT + 4


@engines
@settings(max_examples=40)
@given(st.binary(min_size=12, max_size=12), words, st.integers(0, 7), st.sampled_from([64, 4092]))
def test_loads_and_stores_at_any_alignment_and_across_pages(engine, data, value, offset, start):
    for mnemonic, (size, is_signed) in LOADS.items():
        machine = machine_for(engine, encode(mnemonic, A0, -4, A0))
        machine.write(DATA + start, data)
        expected = int.from_bytes(data[offset : offset + size], "little", signed=is_signed)
        before = machine.cycles
        assert machine.call(TEXT, DATA + start + offset + 4) == expected
        assert machine.cycles - before == 4 + (offset % 4 + size > 4)
    for mnemonic, size in STORES.items():
        machine = machine_for(engine, encode(mnemonic, A1, 4, A0))
        machine.write(DATA + start, data)
        machine.call(TEXT, DATA + start + offset - 4, value)
        stored = value.to_bytes(4, "little")[:size]
        assert (
            machine.memory.read(DATA + start, 12) == data[:offset] + stored + data[offset + size :]
        )


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
@settings(max_examples=20)
@given(words, words, st.sampled_from([0, 5, 31]))
def test_csr_instructions(engine, old, operand, small):
    models = {"csrrw": lambda b: b, "csrrs": lambda b: old | b, "csrrc": lambda b: old & ~b}
    for mnemonic, model in models.items():
        for suffix, field, value in (("", A1, operand), ("i", small, small)):
            code = encode("csrrw", 0, 0x340, A0), encode(mnemonic + suffix, A0, 0x340, field)
            machine = machine_for(engine, *code)
            assert machine.call(TEXT, old, operand) & MASK == old
            assert machine.csrs["mscratch"] == model(value)
