"""A, Zba, Zbb, Zbs and Zicond in both engines, against Spike."""

import io
import json
import random
from itertools import product

import pytest

from rvhd.assembler import assemble_text, elf_bytes
from rvhd.isa import STANDARD_ISA
from rvhd.isa.march import parse_march, with_march
from rvhd.simulator import Machine, load_program
from rvhd.simulator.trace import write_trace
from rvhd.system import load_system

MARCH = "rv32ima_zicond_zba_zbb_zbs"
ISA = with_march(STANDARD_ISA, parse_march(MARCH))
ADDED = [i for i in ISA if i.mnemonic not in STANDARD_ISA.by_mnemonic]
EDGES = (0, 1, 31, 32, 0x80, 0x8000, 0x00FF0100, 2**31 - 1, 2**31, 2**32 - 1)
FRAME = """
        .globl _start, tohost, fromhost
_start: la t0, handler; csrw mtvec, t0; la s0, cell; li s1, 0
{}
        li t1, 1; la t0, tohost; sw t1, 0(t0); sw zero, 4(t0)
1:      j 1b
handler:
        csrr t0, mcause; csrr t0, mtval; csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret
{}
        .data
cell:   .zero 16
        .balign 64
tohost: .dword 0
fromhost: .dword 0
"""


@pytest.fixture
def spike_agrees(spike, tmp_path):
    """Every line of the commit log is Spike's. Gives the program, and the registers at its end."""

    def check(body, functions=""):
        program = assemble_text(FRAME.format(body, functions), origin=0x80000000)
        elf = tmp_path / "program.elf"
        elf.write_bytes(elf_bytes(program))
        ours, machine = io.BytesIO(), Machine(load_program(elf))
        assert write_trace(machine, ours, "spike")[:2] == ("exit", 0)
        lines = ours.getvalue().splitlines()
        theirs = spike(
            f"--isa={MARCH}_zicsr", "--triggers=0", "--log-commits", elf
        ).stderr.splitlines()
        assert lines == theirs[5 : 5 + len(lines)]
        return program, machine

    return check


def test_every_instruction_on_edge_operands(spike_agrees, unsampled):
    generator = random.Random(1)
    lines = ["each:"]
    for instruction in (i for i in ADDED if i.mnemonic != "sc.w"):
        text = instruction.written.replace("(rs1)", "(s0)").replace("rd", "a2")
        text = text.replace("rs1", "a0").replace("rs2", "a1")
        for amount in (0, 13, 31) if "shamt" in text else (0,):
            lines += ["sw a0, 0(s0)"] if instruction.is_atomic else []
            lines += [text.replace("shamt", str(amount)), "rori s1, s1, 5; add s1, s1, a2"]
            lines += ["lw a2, 0(s0); add s1, s1, a2"] if instruction.is_atomic else []
    pairs = [*product(EDGES, repeat=2)]
    pairs += [(generator.getrandbits(32), generator.getrandbits(32)) for _ in range(20)]
    calls = "\n".join(f"li a0, {a}; li a1, {b}; call each" for a, b in pairs)
    program, traced = spike_agrees(calls, "\n".join([*lines, "ret"]))

    translated = Machine(program, engine="translator")
    translated.run()
    assert translated.registers["s1"] == traced.registers["s1"]
    assert translated.cycles == traced.cycles == translated.report().cycles


def test_reservations_and_traps(spike_agrees):
    spike_agrees("""
        li a1, 7; addi s2, s0, 4
        sc.w a0, a1, (s0)                               # nothing is reserved
        lr.w.aq a0, (s0); sc.w.rl a0, a1, (s0); sc.w a0, s0, (s0)
        lr.w a0, (s0); sc.w a0, a1, (s2); sc.w a0, a1, (s0)
        lr.w a0, (s0); lr.w a0, (s2); sc.w a0, a1, (s0)
        lr.w zero, (s2); sw a1, 0(s0); sc.w zero, s0, (s2)
        mv a0, s0; amoadd.w.aqrl a0, a0, (a0); amoor.w zero, a1, 0(s0)
        addi s2, s0, 2; lr.w a0, (s2); sc.w a0, a1, (s2); amoswap.w a0, a1, (s2)
    """)


def test_an_atomic_access_to_absent_memory_is_a_store_fault():
    for text, cause in (("lr.w a0,", 5), ("sc.w a0, a0,", 7), ("amoadd.w a0, a0,", 7)):
        machine = Machine(assemble_text(f"li a1, 8; {text} (a1)"), engine="interpreter")
        assert machine.run().reason == "fault" and machine.fault_trap == (cause, 8)


def test_a_misaligned_atomic_is_explained(run):
    assert "is not aligned to 4 bytes" in run("addi a1, sp, -6; amoadd.w a0, a0, (a1)").message


def test_a_trap_handler_ends_a_reservation(run):
    source = """
        la t0, handler; csrw mtvec, t0; addi sp, sp, -4
        lr.w a0, (sp); ebreak; sc.w a0, a0, (sp); ret
    handler: csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret"""
    assert run(source).status == 1


LOOP = """
        la s0, cell; li s1, 3000
1:      amoadd.w a0, s1, (s0); lr.w a1, (s0); andi a2, s1, 1; slli a2, a2, 2; add a2, a2, s0
        addi a1, a1, 1; sc.w a3, a1, (a2); add s2, s2, a3; addi s1, s1, -1; bnez s1, 1b
        lw a0, 0(s0); ret
        .data
        .zero 16384
cell:   .zero 8
"""


@pytest.mark.parametrize(
    "memory",
    [{}, {"memory_bytes": 4096}, {"wait_states": 2}, {"wait_states": 3, "data_cache": "1K:16:1"}],
)
def test_both_engines_count_atomics_alike(unsampled, memory):
    system = load_system(**memory)
    reports = []
    for engine in ("interpreter", "translator"):
        machine = Machine(assemble_text(LOOP), system=system, engine=engine)
        assert machine.run().exit_code == sum(range(3001)) + 1500
        assert machine.registers["s2"] == 1500 and machine.report().cycles == machine.cycles
        reports.append(machine.report().by_instruction)
    assert machine.translated_instructions and reports[0] == reports[1]
    ours = io.BytesIO()
    write_trace(Machine(assemble_text(LOOP), system=system), ours, "jsonl", max_instructions=30)
    for line in map(json.loads, ours.getvalue().splitlines()):
        assert line["cycles"] == 1 + sum(line["stalls"].values()), line


@pytest.mark.parametrize("kind", ["read", "write", "access"])
def test_watchpoints_see_both_halves(kind):
    machine = Machine(assemble_text(LOOP), engine="interpreter")
    machine.watchpoints.add("cell", 4, kind)
    assert machine.run().reason == "watchpoint"
    assert machine.code.at(machine.pc).instruction.mnemonic == "amoadd.w"
    machine.step()
    assert machine.read("cell")[0] == 3000


def test_a_trace_shows_what_is_read_and_written():
    ours = io.BytesIO()
    write_trace(Machine(assemble_text(LOOP)), ours, "jsonl", max_instructions=25)
    lines = [json.loads(line) for line in ours.getvalue().splitlines()]
    second = [line for line in lines if "amoadd" in line["instruction"]][1]
    assert (second["load"]["value"], second["store"]["value"]) == (3001, 6000)
    assert ["store" in line for line in lines if "sc.w" in line["instruction"]] == [True, False]
