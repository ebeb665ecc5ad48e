"""Compressed code in both engines, against Unicorn and Spike, and at the corners."""

import io
import subprocess

import pytest
from compressed.programs import random_program, wide
from engine_checks import accounts, assert_engines_agree_with_unicorn, state

from rvhd.assembler import assemble_text
from rvhd.elf.writer import write_elf
from rvhd.program import Program, Segment
from rvhd.simulator import Host, Machine, load_program
from rvhd.simulator.trace import write_trace

pytestmark = pytest.mark.usefixtures("unsampled")
ENGINES = ("interpreter", "translator")


def machine_for(source, **options):
    program = assemble_text(source, "t.s", march="rv32imc") if isinstance(source, str) else source
    return Machine(program, host=Host(stdout=io.BytesIO()), **options)


@pytest.mark.parametrize("seed", range(2))
def test_every_engine_agrees_with_unicorn_and_counts_alike(seed):
    assert_engines_agree_with_unicorn(random_program(seed))


def test_the_engines_agree_on_traps_and_rewritten_code():
    program = random_program(1, privileged=True)
    interpreted, translated = (machine_for(program, engine=engine) for engine in ENGINES)
    assert interpreted.run() == translated.run() == ("exit", 0, "")
    assert (state(interpreted), accounts(interpreted)) == (state(translated), accounts(translated))


@pytest.mark.slow
def test_the_handlers_of_pairs_agree_with_the_translator(monkeypatch):
    monkeypatch.setattr("rvhd.simulator.engine.engine._WORTH_COMPILING_PAIRS", 1)
    program = random_program(2, 2000, 1500)
    interpreted, translated = (machine_for(program, engine=engine) for engine in ENGINES)
    assert interpreted.run() == translated.run() == ("exit", 0, "")
    assert interpreted.instructions > 4_000_000
    assert (state(interpreted), accounts(interpreted)) == (state(translated), accounts(translated))


SPIKE_SOURCE = f"""
        .globl _start, tohost, fromhost
_start: la t0, handler; csrw mtvec, t0; la s0, cell; mv sp, s0
        c.li a0, -7; c.lui a1, 0xfffe1; c.addi4spn a2, sp, 8; c.swsp a1, 4(sp); c.lw a3, 4(s0)
        c.li zero, 1; c.slli64 a0; c.srai a1, 3; c.mv zero, a0; c.nop 5
        c.jal 1f; c.nop
1:      la t1, 2f; c.jalr t1
2:      c.ebreak; c.unimp; .half 0x8002, 0x6101, 0x1502, 0x6000, 0x4002
        csrw mepc, a0; csrr a4, mepc
        c.j 3f; .balign 4096; .skip 4094
3:      {wide("addi a0, a0, 1")}
        li t1, 1; la t0, tohost; sw t1, 0(t0); sw zero, 4(t0)
4:      j 4b
        .balign 4
handler:
        csrr a5, mtval; csrr a5, mcause; csrr t0, mepc; addi t0, t0, 2; csrw mepc, t0; mret
        .data
cell:   .zero 16
        .balign 64
tohost: .dword 0
fromhost: .dword 0
"""


def test_the_commit_log_is_spikes(binutils, tool):
    source, elf = binutils.folder / "spike.s", binutils.folder / "gnu.elf"
    source.write_text(SPIKE_SOURCE)
    binutils.link([source], {".text": 0x80000000}, "-N", "--no-warn-rwx-segments")
    ours = io.BytesIO()
    assert write_trace(Machine(load_program(elf)), ours, "spike")[:2] == ("exit", 0)
    core = ["--isa=rv32imc_zicsr_zifencei", "--priv=m", "-m16", "--triggers=0", "--log-commits"]
    theirs = subprocess.run([tool("spike"), *core, elf], input=b"", capture_output=True, timeout=20)
    lines = ours.getvalue().splitlines()
    assert len(lines) > 60
    assert lines == theirs.stderr.splitlines()[5 : 5 + len(lines)]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_instruction_whose_second_half_is_missing(engine):
    code = b"\1\0" * 2047 + b"\x13\0"
    program = Program("t", [Segment(0x10000, code, len(code), True)], 0x10000)
    machine = Machine(program, system=None, isa=machine_for("nop").isa, engine=engine)
    assert "no code at 0x00011000" in machine.run().message
    assert (machine.pc, machine.instructions, machine.fault_trap) == (0x10FFE, 2047, (1, 0x11000))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("offset", [2, 4092])
def test_a_store_to_either_half_of_an_instruction(engine, offset):
    source = f"""
        li a0, 0; c.jal body; la t0, body
        li t1, 0x0645; sh t1, 4(t0); c.jal body       # addi a0, a0, 100
        li t1, 0x0509; sh t1, 2(t0)                   # c.addi a0, 2
        li t1, 0x0511; sh t1, 4(t0); c.jal body       # c.addi a0, 4
        li a7, 93; ecall
        .balign 4096; .skip {offset}
body:   c.nop; {wide("addi a0, a0, 1")}; ret
    """.replace("c.jal", "jal")
    assert machine_for(source, engine=engine).run().exit_code == 1 + 100 + 2 + 4


def test_only_the_full_ebreak_calls_the_host():
    sequence = "c.nop; li a0, 0x18; li a1, 0x20026; slli zero, zero, 31; {}; srai zero, zero, 7"
    assert machine_for(sequence.format(wide("ebreak"))).run() == ("exit", 0, "")
    assert "ebreak, with no debugger" in machine_for(sequence.format("c.ebreak")).run().message


def test_c_is_there_only_if_the_code_has_it(tmp_path):
    def misa(source):
        path = tmp_path / "t.elf"
        path.write_bytes(write_elf(assemble_text(f"{source}; csrr a0, misa; jalr zero, 0(ra)")))
        return Machine(load_program(path)).run().exit_code

    assert misa(".option rvc; nop") & 4
    assert not misa(".option rvc; .option norvc; nop") & 4


def test_a_system_without_c_says_so():
    from rvhd.system import load_system

    program = assemble_text("c.li a0, 1; c.nop", "t.s")
    message = Machine(program, system=load_system(march="rv32im")).run().message
    assert "c.li needs the C extension, which rv32im lacks; give --march rv32imc" in message
    assert message.endswith("c.li a0, 1")


RECURSION = """
        .globl _start
_start: c.nop; li a0, 5; c.jal down; li a7, 93; ecall
down:   addi sp, sp, -16; sw ra, 12(sp); addi a0, a0, -1; beqz a0, bottom
        andi a1, a0, 1; beqz a1, 1f; c.jal down; j 2f
1:      call down
2:      lw ra, 12(sp); addi sp, sp, 16; ret
bottom: nop; j 2b
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_calls_of_both_sizes_are_measured_and_unwound(engine):
    machine = machine_for(RECURSION, engine=engine, measure="down")
    assert machine.address_of("down") % 4 == 2
    machine.breakpoints.add("bottom")
    assert machine.run().reason == "breakpoint"
    sizes = [machine.code.at(pc).size for pc in machine.call_stack()[1:]]
    assert sizes == [2, 4, 2, 4, 2]
    assert machine.run().reason == "exit"
    assert machine.report().instructions == machine.instructions - 5
