"""The native decoder against Python's decoding and charging, which the translator uses."""

import struct
from importlib.resources import files
from random import Random

import pytest

from rvhd.flow import direct_target, shape_of
from rvhd.isa import Extension, load_isa
from rvhd.isa.sizes import word_bytes
from rvhd.program import Program, Segment
from rvhd.simulator import Machine, layout
from rvhd.system import load_system
from rvhd.system.core import CORES
from rvhd.system.stalls import Surroundings

START = 0x10000
#: Few registers, so that neighbours often depend on each other.
FEW_REGISTERS = ~(0b11100 << 7 | 0b11100 << 15 | 0b11100 << 20)


def random_words(isa, random, count):
    encodings = [*(i for i in isa if not i.effects.stream), *isa.compressed]
    loads = [isa["lw"], isa["lbu"], isa["jalr"]]
    for _ in range(count):
        encoding = random.choice(loads if random.random() < 0.3 else encodings)
        bits = random.getrandbits(32 if encoding.mask >> 16 or encoding.match & 3 == 3 else 16)
        bits &= random.choice([-1, FEW_REGISTERS])
        yield encoding.match | bits & ~encoding.mask


def check_slots(system, words):
    code = b"".join(word_bytes(word) for word in words)
    program = Program("words", [Segment(START, code, len(code) + 16)], START)
    machine = Machine(program, system=system)
    isa, slots, word_at = machine.isa, machine._engine.slots, machine.memory.word_at
    view = machine._arena.view(layout.SLOTS, layout.SLOTS_SIZE)
    pc = START
    for word in words:
        slots.decode_block(pc, ())
        decoded = isa.decode(word)
        is_runnable = decoded is not None and decoded.instruction.mnemonic not in slots.lacks
        assert (pc in slots.decoded) == is_runnable, hex(word)
        if is_runnable:
            _, charge, slot = slots.decoded[pc]
            assert slots.instruction_at(pc) is decoded.instruction, hex(word)
            assert charge == machine.timing.charge(decoded, pc, Surroundings(isa, word_at))
            names = *layout.REGISTER_OPERANDS, shape_of(decoded.instruction).immediate
            operands = struct.unpack_from("=4Bi", view, slot + layout.Slot.REGISTERS)
            assert operands == tuple(decoded.fields.get(name, 0) for name in names), hex(word)
            if (target := direct_target(decoded, pc)) is not None:
                (held,) = struct.unpack_from("=i", view, slot + layout.Slot.TARGET.offset)
                assert held == layout.SLOTS + slots.decoded.slot_of(target)
        pc += len(word_bytes(word))


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("march", ["rv32im", "rv32imc"])
def test_slots_hold_what_python_decodes_and_charges(core, march):
    system = load_system(core=core, march=march)
    check_slots(system, list(random_words(system.isa, Random(1), 1500)))


def test_a_jump_whose_distance_follows_another_immediate():
    mine = Extension("Xmine")

    @mine.instruction("bltui rs1, uimm4, near")
    def bltui(x):
        x.jump(x.pc + x.near, when=x.rs1 < x.uimm4)

    words = [bltui.encode(rs1=5, uimm4=limit, near=-8) for limit in range(16)]
    check_slots(load_system(isa=load_isa(mine)), words)


def test_every_halfword():
    halfwords = [word for word in range(1 << 16) if word & 3 != 3]
    Random(2).shuffle(halfwords)
    check_slots(load_system(march="rv32imc"), halfwords)


CONDITIONS = [
    "this.word >> 7 & 31 in (1, 2, 3) and not next.stores",
    "(this.reads or next.writes) & 6 and behind.size == 2",
    "0x400000000000000000 >> (64 | next.word & 7) & 9",
    "after_next.cost not in ('alu', 'load') or this.destination & register(next.word >> 15)",
    "next.csr != '' or after_next.writes_csr",
    "this.loads and crosses and next.mnemonic != 'lw'",
    "taken and (behind.straddles or next.size)",
]


def test_a_cores_own_conditions(tmp_path):
    shipped = (files("rvhd.system") / "cores" / "pipeline.toml").read_text()
    own = "".join(
        f'[stalls.own{number}]\nwhen = "{when}"\ncycles = {number + 1}\n'
        for number, when in enumerate(CONDITIONS)
    )
    (tmp_path / "own.toml").write_text(f"{shipped}\n{own}")
    system = load_system(core=tmp_path / "own.toml", march="rv32imc")
    check_slots(system, list(random_words(system.isa, Random(4), 3000)))
