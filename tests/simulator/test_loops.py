"""Hoisted checks, leases and inlined calls change nothing that the interpreter shows."""

import random
from dataclasses import replace
from itertools import product

import pytest
from loop_programs import DATA_SIZE, loop_program

from rvhd.assembler import assemble_text
from rvhd.simulator import Machine
from rvhd.simulator.engine.modules import Module

pytestmark = pytest.mark.usefixtures("unsampled")

#: For each: how the program is built, and the machine's options.
SETUPS = {
    "plain": ({}, {}),
    "foreign": ({"foreign": True}, {}),
    "compressed": ({"foreign": True, "march": "rv32imc"}, {}),
    "tangled": ({"is_tangled": True}, {}),
    "measured": ({}, {"measure": "work"}),
    "timer": ({"has_timer": True}, {"system": "virt"}),
    "cv32e40p": ({"foreign": True}, {"core": "cv32e40p"}),
    "ibex": ({}, {"core": "ibex"}),
    "cached": ({"foreign": True}, {"system": "cached"}),
    "flash": ({}, {"system": "flash"}),
}
QUICK = ["plain", "foreign"]


def seen(machine):
    report, data = machine.report(), machine.address_of("data")
    state = list(machine.registers.values), machine.pc, machine.memory.read(data, DATA_SIZE)
    return machine.instructions, machine.cycles, state, dict(report.tally), report.total


def run_to(machine, count):
    """Gives the stops on the way."""
    stops = []
    while machine.instructions < count and len(stops) < 40:
        outcome = machine.run(count - machine.instructions)
        # Once code is overwritten, the callers that a message goes on to list are guesses.
        outcome = outcome._replace(message=outcome.message.partition("\n")[0])
        stops.append((outcome, machine.instructions, machine.cycles, machine.pc))
        if outcome.reason not in ("limit", "watchpoint"):
            break
    return stops


def compare(seed, setup):
    """Gives the machine that translated."""
    built, options = SETUPS[setup]
    program, pick = loop_program(seed, **built), random.Random(seed)
    is_profiled = seed % 4 != 0
    interpreted = Machine(program, engine="interpreter", **options)
    translated = Machine(program, engine="auto" if is_profiled else "translator", **options)
    machines = interpreted, translated
    limit = pick.randrange(2000, 6000)
    for stage in range(5):
        expected = run_to(interpreted, limit)
        assert run_to(translated, limit) == expected
        assert seen(translated) == seen(interpreted)
        if expected[-1][0].reason not in ("limit", "watchpoint"):
            break
        if is_profiled and stage in (0, 2):
            translated._engine._tiering.translate_everything()
        if stage == 1 and pick.random() < 0.3:
            watched = interpreted.address_of("data") + pick.randrange(DATA_SIZE)
            kind = pick.choice(["read", "write"])
            for machine in machines:
                machine.watchpoints.add(watched, 4, kind)
        limit += pick.randrange(20_000, 120_000)
    return translated


WALKS = [
    "lw a1, 0(a0); addi a0, a0, 4",
    "sw a1, 0(a0); lw a1, 100(a0); addi a0, a0, 88",
    "addi a0, a0, -6; sh a1, 0(a0); sh a1, -20(a0)",
    "andi a1, a2, 252; add a1, a1, a0; lw a1, 0(a1); addi a0, a0, 16",
    "lbu a1, 0(a0); addi a0, a0, -40; andi a1, a2, 7; beqz a1, 2f; addi a0, a0, 50; 2:",
    "lw a1, 0(a0); addi a0, a0, 4; andi a1, a2, 63; bnez a1, 2f; addi a0, a0, 2; 2:",
    "andi a1, a2, 255; andi a1, a1, 508; sub a1, a0, a1; addi a1, a1, 255; lw a1, 0(a1);"
    "addi a0, a0, 8",
    "lw a1, 0(a0); addi a1, a0, 2; lw a1, 0(a1); lw a0, 0(a3); addi a0, a0, 4; sw a0, 0(a3)",
]


@pytest.mark.parametrize("body", WALKS)
def test_a_walk_faults_at_the_same_place_from_every_distance(body):
    """Memory is three pages, and the walks start on both sides of each border between them."""
    source = f"""
        .globl walk
        walk: sw a0, 0(a3); 1: {body}; addi a2, a2, -1; bnez a2, 1b; ret
        .data
        cell: .word 0
    """
    program = assemble_text(source)
    machines = [Machine(program, engine=engine) for engine in ("interpreter", "translator")]
    (start,) = {machine.allocate(3 * 4096) for machine in machines}
    for border, distance in product((4096, 8192), (-256, -104, -8, -4, -2, 0, 4, 24)):
        ends = []
        for machine in machines:
            machine.pc = machine.address_of("walk")
            arguments = start + border + distance, 0, 5000, machine.address_of("cell")
            for number, value in enumerate(arguments):
                machine.registers[f"a{number}"] = value
            ends.append((machine.run(), machine.cycles, list(machine.registers.values)))
        assert ends[0] == ends[1]
        assert ends[0][0].reason == "fault"
    assert machines[1].translated_instructions
    assert machines[0].report().total == machines[1].report().total


def profiled(source, march=None, **options):
    """An interpreter, and a machine that has translated from a profile, both part of the way in."""
    program = assemble_text(source, dialect="gnu", march=march)
    machines = [Machine(program, engine=engine, **options) for engine in ("interpreter", "auto")]
    for machine in machines:
        machine.run(2000)
    machines[1]._engine._tiering.translate_everything()
    return machines


SHORT_LOOP = """
_start: la s1, data + 8; li s0, 0; mv a3, s1
1:      mv a0, s1; andi a2, s0, 7; addi a2, a2, 20
turn:   {}
        addi a2, a2, -1; bnez a2, turn
        addi s0, s0, 1; addi s1, s1, 36; j 1b
        .data
        .balign 4096
data:   .rept 0x500; .word 0x80000000, -1, 0, 0x12345677; .endr
"""
SHORT_BODIES = [
    "lw a1, 0(a0); add a4, a4, a1; sw a4, 0(a3); addi a0, a0, 4",
    "lh a1, 2(a0); sub a4, a1, a4; sh a4, 0(a0); addi a0, a0, 200",
    "add a4, a4, a2; andi a1, a4, 255; slli a1, a1, 2; add a1, a1, a0; lw a4, -8(a1)",
    "lw a1, 0(a0); lw a5, 4(a0); div t0, a1, a5; rem t1, a1, a5; remu t2, a1, a5; addi a0, a0, 4;"
    "add a4, a4, t0; xor a4, a4, t1; add a4, a4, t2",
]


@pytest.mark.parametrize(
    "core", ["pipeline", *(pytest.param(c, marks=pytest.mark.slow) for c in ("ibex", "cv32e40p"))]
)
@pytest.mark.parametrize("body", SHORT_BODIES)
def test_an_unrolled_loop_runs_as_interpreted_up_to_its_fault(body, core):
    interpreted, translated = profiled(SHORT_LOOP.format(body), core=core)
    (module,) = translated._engine._tiering.installed._modules
    starts = [addresses[0] for addresses, _, _ in module.translations[0].ledger.blocks]
    assert starts.count(translated.address_of("turn")) == 2
    for limit in (9_001, 20_002, 1_000_000):
        assert run_to(translated, limit) == run_to(interpreted, limit)
        assert seen(translated) == seen(interpreted)
    assert translated.outcome.reason == "fault"
    assert translated.translated_instructions > 20_000


def test_a_look_up_in_a_table_may_wrap_round_the_top_of_memory():
    source = SHORT_LOOP.format(SHORT_BODIES[2]).replace("la s1, data + 8", "li s1, -20000")
    program = replace(assemble_text(source), foreign=True)
    interpreted, translated = (Machine(program, engine=e) for e in ("interpreter", "auto"))
    for machine in (interpreted, translated):
        machine.memory.write(2**32 - 20480, random.Random(0).randbytes(20480))
        machine.run(2000)
    translated._engine._tiering.translate_everything()
    assert translated.run(150_000) == interpreted.run(150_000)
    assert seen(translated) == seen(interpreted)
    assert translated.translated_instructions > 50_000


CALLER = """
_start: la s1, data; li s0, 5000
1:      jal callee; addi s0, s0, -1; bnez s0, 1b
        li a7, 93; ecall
callee: lw a1, 0(s1); add a0, a0, a1; addi s1, s1, 4; li t0, 1000
middle: beq s0, t0, rare
        ret
rare:   {}
        .data
data:   .fill 0x1400, 4, 3
"""


@pytest.mark.parametrize(
    "rare",
    [
        "addi ra, ra, 4; ret",
        "addi ra, ra, 2; ret",
        "li s1, 0; ret",
        "la t0, callee; li t1, 0x00450513; sw t1, 4(t0); ret",  # addi a0, a0, 4
    ],
)
def test_an_inlined_callee_may_do_something_new(rare):
    interpreted, translated = profiled(CALLER.format(rare))
    start, callee = map(translated.address_of, ("_start", "callee"))
    (caller,) = (
        translation
        for module in translated._engine._tiering.installed._modules
        for translation in module.translations
        if translation.covers(start)
    )
    assert caller.covers(callee)
    assert translated.run() == interpreted.run()
    assert seen(translated) == seen(interpreted)
    assert translated.translated_instructions > 30_000


@pytest.mark.parametrize("padding", ["", "c.nop"])
def test_an_inlined_callee_may_read_the_word_after_a_compressed_call(padding):
    """With one of the paddings the load is misaligned, and takes a cycle more."""
    source = f"""
        _start: li s0, 5000; {padding}
        1:      c.jal callee; addi s0, s0, -1; bnez s0, 1b
                li a7, 93; ecall
        callee: lw a1, 0(ra); add a0, a0, a1; ret
                .data
        data:   .space {DATA_SIZE}
    """
    interpreted, translated = profiled(source, "rv32imc")
    assert translated.run() == interpreted.run()
    assert seen(translated) == seen(interpreted)
    assert translated.translated_instructions


def test_a_breakpoint_stops_an_inlined_callee():
    machines = profiled(CALLER.format("ret"))
    for machine in machines:
        machine.run(20_000)
        machine.breakpoints.add("middle")
        assert machine.run().reason == "breakpoint"
    assert seen(machines[0]) == seen(machines[1])


@pytest.mark.parametrize("setup", QUICK)
def test_loops_that_go_astray_run_as_interpreted(setup):
    translated = [compare(seed, setup).translated_instructions for seed in range(4)]
    assert sum(translated) > 50_000


@pytest.mark.slow
@pytest.mark.parametrize("setup", SETUPS)
def test_loops_in_quick_code_on_every_kind_of_system(setup, monkeypatch):
    monkeypatch.setattr(Module, "compiled", Module.compiled_quickly)
    assert sum(compare(seed, setup).translated_instructions for seed in range(12, 15))


@pytest.mark.slow
@pytest.mark.parametrize("setup", SETUPS)
def test_more_loops_on_every_kind_of_system(setup):
    translated = [compare(seed, setup).translated_instructions for seed in range(4, 12)]
    assert sum(translated) > 50_000
