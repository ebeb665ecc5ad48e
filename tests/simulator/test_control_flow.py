"""Unusual control flow, rewritten code, traps and counters give the same on every engine."""

import io

import pytest

from rvhd.assembler import assemble_text
from rvhd.simulator import Host, Machine

pytestmark = pytest.mark.usefixtures("unsampled")


def run_everywhere(source, settle=None, core="pipeline"):
    """Checks that the engines agree, and returns the translator's machine."""
    program = assemble_text(source, "case.s")
    machines, results = [], []
    for engine in (
        ["interpreter", "auto", "translator"] if settle else ["interpreter", "translator"]
    ):
        machine = Machine(program, engine=engine, core=core, host=Host(stdout=io.BytesIO()))
        while machine.run(3_000_000).reason == "limit":
            assert machine.instructions < 500_000_000
            if settle:
                settle()
        report = machine.report()
        assert (report.instructions, report.cycles) == (machine.instructions, machine.cycles)
        state = machine.outcome, machine.pc, list(machine.registers.values)
        results.append((state, dict(report.tally), report.total))
        machines.append(machine)
    assert all(result == results[0] for result in results)
    assert all(machine.translated_instructions for machine in machines[1:])
    return machine


def test_recursion_far_deeper_than_the_host_stack(settle):
    machine = run_everywhere(
        """
        .globl main
        main:   li a0, 2000000
        depth:  beqz a0, 1f
                addi sp, sp, -16
                sw ra, 0(sp)
                addi a0, a0, -1
                jal depth
                addi a0, a0, 1
                lw ra, 0(sp)
                addi sp, sp, 16
        1:      ret
        """,
        settle,
    )
    assert machine.outcome.exit_code == 2_000_000


def test_longjmp_and_a_changed_return_address(settle):
    machine = run_everywhere(
        """
        _start: li s0, 600000
        again:  jal setjmp
                bnez a0, landed
                jal outer
                ebreak
        landed: jal skip_next
                addi s1, s1, 1000
                addi s1, s1, 1
                addi s0, s0, -1
                bnez s0, again
                mv a0, s1
                li a7, 93
                ecall
        setjmp: mv s2, ra
                li a0, 0
                ret
        outer:  jal inner
                ebreak
        inner:  mv ra, s2
                li a0, 1
                ret
        skip_next:
                addi ra, ra, 4
                ret
        """,
        settle,
    )
    assert machine.outcome.exit_code == 600_000


def test_code_rewritten_after_translation(settle):
    machine = run_everywhere(
        """
        _start: li s0, 4
        outer:  li t0, 1500000
        step:   addi a0, a0, 1
                addi t0, t0, -1
                bnez t0, step
                la t1, step
                lw t2, 0(t1)
                li t3, 1 << 20
                add t2, t2, t3          # the immediate goes up by one
                sw t2, 0(t1)
                fence.i
                addi s0, s0, -1
                bnez s0, outer
                ret
        """,
        settle,
    )
    assert machine.outcome.exit_code == 1_500_000 * (1 + 2 + 3 + 4)


def test_a_rewritten_instruction_has_its_own_row_and_changes_the_stall_before_it():
    machine = run_everywhere(
        """
        _start: li s0, 2
                la t1, victim
        again:  lw t2, 12(t1)
        victim: xor a0, t2, t2
                sw t2, 0(t1)
                j 1f
                mul a0, s0, s0
        1:      addi s0, s0, -1
                bnez s0, again
                ret
        """
    )
    rows = machine.report().by_instruction
    assert (rows["xor"].count, rows["mul"].count, rows["lw"].cycles) == (1, 1, 3)
    assert machine.outcome.exit_code == 1


def test_python_can_rewrite_code_between_calls():
    machine = Machine(assemble_text("f: li a0, 1\nret\ng: li a0, 2\nret"), engine="translator")
    assert machine.call("f") == 1
    machine.write("f", machine.read("g"))
    assert machine.call("f") == 2


def test_data_beside_hot_code_and_misaligned_loops_end_up_translated(settle):
    source = """
        _start: li t0, 8000000
                la t1, cell
                addi t2, sp, -7
        loop:   sw t0, 0(t1)
                lw a0, 0(t2)
                addi t0, t0, -1
                bnez t0, loop
                ret
        cell:   .word 0
        """
    run_everywhere(source, settle)
    machine = Machine(assemble_text(source))
    for _ in range(8):
        machine.run(2_500_000)
        settle()
    before = machine.translated_instructions
    machine.run(5_000_000)
    assert machine.translated_instructions - before > 4_900_000


TRAPS = """
    _start: la t0, handler
            csrw mtvec, t0
            li s0, 50
    again:  {}
            addi s0, s0, -1
            bnez s0, again
            mv a0, s1
            ret
    handler:
            addi s1, s1, 1
            csrr t0, mepc
            addi t0, t0, 4
            csrw mepc, t0
            mret
    """


@pytest.mark.parametrize(
    ("instruction", "cause", "value"),
    [
        ("ecall", 11, 0),
        (".word 0xffffffff", 2, 0xFFFFFFFF),
        ("csrw cycle, zero", 2, 0xC0001073),
        ("csrr a0, 0x7c0", 2, 0x7C002573),
        ("lw a0, 8(s0)", 5, 9),
        ("sb a0, -3(zero)", 7, 0xFFFFFFFD),
        ("jalr a0, 0x402(zero)", 0, 0x402),
    ],
)
def test_traps_reach_the_handler(instruction, cause, value):
    machine = run_everywhere(TRAPS.format(instruction))
    assert machine.outcome.exit_code == 50
    assert (machine.csrs["mcause"], machine.csrs["mtval"]) == (cause, value)


@pytest.mark.parametrize("core", ["single", "pipeline"])
def test_counters_agree_with_the_report(core, settle):
    machine = run_everywhere(
        """
        _start: li t0, 1000000
                li t1, 1000
                hv.length zero, t1
                andi t1, sp, -128
                addi t1, t1, -1024
        loop:   lw t2, 2(t1)
                div t2, t2, t0
                hv.sim.p t2, t1, t1
                addi t0, t0, -1
                bnez t0, loop
                rdinstret s1
                rdcycle s0
        """,
        settle,
        core,
    )
    report = machine.report()
    assert machine.registers["s0"] == report.cycles - machine.timing.cycles["csr"]
    assert machine.registers["s1"] == report.instructions - 2


def test_a_written_counter_reads_back_and_carries_into_its_high_half():
    machine = run_everywhere(
        """
        li t0, -2
        csrw minstret, t0
        csrr s0, minstret
        nop
        csrr s1, minstreth
        csrw mcycle, t0
        rdcycle s2
        """
    )
    assert [machine.registers.signed(name) for name in ("s0", "s1", "s2")] == [-2, 1, -2]


@pytest.mark.parametrize(
    ("source", "pipeline", "single"),
    [
        ("lw t0, 0(sp); add t1, t0, t0", 3, 2),
        ("lw t0, 0(sp); lui t1, 0x28", 2, 2),  # the immediate looks like rs1 = t0
        ("lw t0, 0(sp); nop; add t1, t0, t0", 3, 3),
        ("lw zero, 0(sp); add t1, zero, zero", 2, 2),
        ("lw t0, 2(sp)", 2, 2),
        ("lh t0, 1(sp)", 1, 1),
        ("beq zero, zero, 1f; 1: bne zero, zero, 1b", 4, 2),
        ("j 1f; 1: mul t0, t0, t0", 4, 2),
    ],
)
def test_timing_rules(source, pipeline, single):
    assert run_everywhere(source).cycles == pipeline
    assert run_everywhere(source, core="single").cycles == single


def test_a_store_just_before_rewritten_code_keeps_its_events(settle):
    source = "f: nop; nop; sw a0, -6(sp); site: nop; addi a0, a0, -1; bnez a0, f; ret"
    machine = Machine(assemble_text(source))
    for rounds in [1_000_000] * 5 + [10_000]:
        machine.write("site", machine.read("site"))
        machine.call("f", rounds)
        settle()
    assert machine.translated_instructions
    assert machine.report().cycles == machine.cycles
