"""The simulator against the RTL of Ibex, CV32E40P and PicoRV32, as their makers give it."""

import io
import sys
from pathlib import Path

import pytest
from hazard_programs import hazard_program

import rvhd
from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.rtl_model import Cosimulation, cosimulate
from rvhd.simulator import Host

CORES = ("ibex", "cv32e40p", "picorv32")
FILES = Path(rvhd.__file__).parent / "system" / "cores"


def compare(program, measure=None, **fields):
    host, system = Host(stdout=io.BytesIO()), rvhd.load_system(**fields)
    machine = rvhd.Machine(program, system=system, host=host, measure=measure)
    return cosimulate(machine, max_instructions=100_000)


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_every_triple_of_instructions_takes_the_same_cycles(verilator, core):
    comparison = compare(assemble_text(hazard_program(core, seed=7)), core=core)
    assert comparison.matches, comparison.summary()
    assert comparison.outcome.reason == "exit"
    assert comparison.cycles_simulator == comparison.cycles_rtl > 10_000


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("wait_states", ["1", "3:1", "0:1"])
def test_wait_states_are_within_two_percent(verilator, core, wait_states):
    kinds = ("alu", "alu", "move", "constant", "load", "store", "mul", "branch", "jal")
    program = assemble_text(hazard_program(core, 3, 1000, kinds))
    comparison = compare(program, core=core, wait_states=wait_states)
    assert comparison.matches, comparison.summary()
    assert comparison.cycles_simulator == pytest.approx(comparison.cycles_rtl, rel=0.02)
    assert not comparison.to_json()["cycles_are_exact"]


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_a_measured_call_a_host_call_and_a_fault(verilator, core):
    source = """
        _start: li s0, 9000
        1:      addi s0, s0, -1; bnez s0, 1b
                call work; lw a0, 0(zero)
        work:   j 1f; nop
        1:      li a0, 0; li a7, 214; ecall; mulh a0, a0, a0; ret"""
    comparison = compare(assemble_text(source), "work", core=core)
    assert comparison.matches, comparison.summary()
    assert comparison.instructions == 6
    comparison = compare(assemble_text(source), core=core)
    assert comparison.matches, comparison.summary()
    assert comparison.outcome.reason == "fault"


@pytest.mark.slow
def test_jumps_behind_loads_and_long_instructions_on_cv32e40p(verilator):
    kinds = ("load", "split_load", "split_store", "div", "untaken", "jal", "jalr", "jalr")
    comparison = compare(
        assemble_text(hazard_program("cv32e40p", 11, 4000, kinds)), core="cv32e40p"
    )
    assert comparison.matches, comparison.summary()


@pytest.mark.slow
def test_a_wrong_rule_in_a_copy_is_found(verilator, tmp_path):
    copy = tmp_path / "copy.toml"
    copy.write_text((FILES / "picorv32.toml").read_text().replace("jalr = 6", "jalr = 5"))
    comparison = compare(assemble_text("nop; ret"), core=copy)
    assert comparison.mismatch.index == 1
    assert comparison.mismatch.differences == [("cycles", "5", "6")]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythondata_cpu_ibex", None)
    with pytest.raises(RvhdError, match=r"pip install 'rvhd\[cores\]'"):
        compare(assemble_text("nop"), core="ibex")


@pytest.mark.slow
def test_ibex_enters_and_leaves_user_mode(verilator):
    source = """
                la t0, handler; csrw mtvec, t0; la t0, user; csrw mepc, t0; mret
        user:   csrr a0, mscratch; mret; ecall
                .balign 256
        handler: csrr a1, mstatus; csrr t0, mcause; li t1, 8; beq t0, t1, 1f
                csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret
        1:      ret"""
    comparison = compare(assemble_text(source), core="ibex")
    assert comparison.matches, comparison.summary()
    assert (comparison.traps, comparison.outcome.reason) == (3, "exit")


@pytest.mark.slow
@pytest.mark.parametrize("is_disturbed", [False, True])
def test_cv32e40p_can_be_stepped(verilator, is_disturbed):
    program = assemble_text(hazard_program("cv32e40p", 5, 200, ("load", "div", "jal", "jalr")))
    stepped, whole = (rvhd.Machine(program, core="cv32e40p") for _ in range(2))
    with Cosimulation(stepped) as cosimulation:
        while stepped.run(1).reason == "limit":
            if is_disturbed:
                stepped.registers["t4"] += 1
        comparison = cosimulation.comparison
    whole.run()
    assert comparison.cycles_rtl == stepped.cycles
    assert is_disturbed or stepped.cycles == whole.cycles
