"""Ibex, CV32E40P and PicoRV32 in the simulator. The cycles here are those that their RTL takes."""

import io
from pathlib import Path

import numpy as np
import pytest
from hazard_programs import hazard_program

import rvhd
from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.simulator import Host

FILES = Path(rvhd.__file__).parent / "system" / "cores"


def machine(source, core, **options):
    host = Host(stdout=io.BytesIO())
    return rvhd.Machine(assemble_text(source), core=core, host=host, **options)


def cycles(source, core):
    records = np.concatenate([batch.records for batch in machine(source, core).trace()])
    return records["cycles"].tolist()


@pytest.mark.parametrize(
    ("core", "source", "expected"),
    [
        ("ibex", "mulh a0, a0, a0; div a0, a0, zero; div a0, a0, sp", [4, 2, 37]),
        ("ibex", "csrsi mstatus, 8; csrci mstatus, 8; lw a0, -7(sp)", [3, 1, 3]),
        ("ibex", ".option rvc; beqz a0, 1f; c.nop; c.nop; 1: mul a0, a0, a0; c.nop", [4, 3, 1]),
        (
            "cv32e40p",
            "li a1, -2; div a0, a0, a1; divu a0, a0, a1; rem a0, a0, zero",
            [1, 33, 3, 35],
        ),
        ("cv32e40p", "lw a0, -4(sp); li a0, 1; lw a0, -4(sp); lw a0, -4(sp)", [2, 1, 1, 1]),
        ("cv32e40p", "sw ra, -4(sp); lw ra, -4(sp); nop; ret", [1, 1, 2, 2]),
        ("cv32e40p", "sw ra, -4(sp); j 1f; lw ra, -4(sp); 1: nop; ret", [1, 2, 1, 2]),
        ("cv32e40p", "mulh a0, a0, a0; j 1f; 1: lw a0, -7(sp); j 2f; 2: nop", [5, 1, 2, 1, 1]),
        ("cv32e40p", "sw ra, -7(sp); lw ra, -7(sp); j 1f; 1: ret", [2, 2, 1, 3]),
        ("picorv32", ".option rvc; c.nop; mul a0, a0, a0; c.nop; rdcycle a0", [4, 6, 3, 4]),
    ],
)
def test_cycles_follow_the_rules(core, source, expected):
    assert cycles(source, core) == expected


def stalls(report):
    return {
        site: report.pricing.cycles_by_cause(site[1], events)
        for site, events in report.tally.items()
    }


@pytest.mark.parametrize(
    ("core", "wait_states"),
    [
        pytest.param("cv32e40p", 0, marks=pytest.mark.slow),
        pytest.param("cv32e40p", 2, marks=pytest.mark.slow),
        pytest.param("picorv32", 2, marks=pytest.mark.slow),
    ],
)
def test_engines_traces_and_measured_calls_count_alike(core, wait_states):
    kinds = ("alu", "move", "load", "load", "store", "div", "branch", "jal", "jalr", "jalr")
    if core != "picorv32":
        kinds += ("split_load",)
    source = hazard_program(core, 1, 150, kinds)
    system = rvhd.load_system(core=core, wait_states=wait_states)
    traced = machine(source, None, system=system)
    total = sum(int(batch.records["cycles"].sum()) for batch in traced.trace())
    assert traced.outcome.reason == "exit"
    for options in ({"engine": "translator"}, {"engine": "translator", "measure": "_start"}):
        other = machine(source, None, system=system, energy="counts", **options)
        other.run()
        assert other.translated_instructions > other.instructions / 2
        assert other.cycles == other.report().cycles == total
        assert stalls(other.report()) == stalls(traced.report())


def test_a_jump_follows_its_rewritten_target():
    source = """.option rvc; .option norvc
        li s0, 2; la s1, 2f; li s2, 0x00010001
    1:  j 2f
        .half 0
    2:  nop
        sw s2, 0(s1); fence.i; addi s0, s0, -1; bnez s0, 1b"""
    records = np.concatenate([batch.records for batch in machine(source, "ibex").trace()])
    assert records["cycles"][records["word"] & 0x7F == 0x6F].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("core", "source", "complaint"),
    [
        ("ibex", "rdcycle a0", "lacks the CSR cycle, but it has mcycle"),
        ("ibex", "la a0, 1f; csrw mepc, a0; mret; 1: csrr a0, mepc", "entered user mode"),
        ("ibex", "wfi", "nothing can wake this wfi"),
        ("ibex", "clz a0, a0", "Zbb extension, which the ibex core lacks"),
        ("cv32e40p", "la a0, 1f; csrw mtvec, a0; lw a0, 0(zero); 1: nop", "outside the program"),
        ("picorv32", "fence.i", "the picorv32 core lacks fence.i"),
        ("picorv32", "csrw mtvec, a0", "lacks the CSR mtvec"),
        ("picorv32", "lh a0, -3(sp)", "the picorv32 core cannot split such an access"),
    ],
)
def test_what_a_core_lacks_is_named(core, source, complaint):
    outcome = machine(source, core).run()
    assert outcome.reason == "fault"
    assert complaint in outcome.message


def test_there_is_no_hypervector_unit():
    with pytest.raises(RvhdError, match="ibex core cannot have a hypervector unit"):
        rvhd.Machine(rvhd.load_program(FILES.parents[2] / "kernels/matvec_int8.s"), core="ibex")


def test_counters_are_stopped_until_they_are_started():
    run = machine("nop; rdcycle a0; csrwi mcountinhibit, 0; rdcycle a1; rdinstret a2", "cv32e40p")
    run.run()
    assert [run.registers[name] for name in ("a0", "a1", "a2")] == [0, 3, 1]
    assert "only after `csrwi mcountinhibit, 0`" in run.outcome.message


@pytest.mark.parametrize("inhibited", [0, 5])
def test_a_program_that_sets_its_counters_gets_no_remark(inhibited):
    run = machine(f"csrwi mcountinhibit, {inhibited}; rdcycle a1; rdinstret a2", "cv32e40p")
    assert run.run() == ("exit", 0, "")


def test_waiting_for_a_stopped_counter_is_an_endless_loop():
    source = "li t2, 1000; 1: rdcycle t1; addi t3, t3, 0; bltu t1, t2, 1b"
    run, traced = machine(source, "cv32e40p"), machine(source, "cv32e40p")
    run.run()
    for _ in traced.trace():
        pass
    for outcome in (run.outcome, traced.outcome):
        assert outcome.reason == "fault"
        assert "waits for a counter that stands still" in outcome.message
    counted = machine("li t2, 200000; 1: rdcycle t1; addi t2, t2, -1; bnez t2, 1b", "cv32e40p")
    for _ in counted.trace():
        pass
    assert counted.outcome.reason == "exit"


@pytest.mark.parametrize("core", ["ibex", "cv32e40p"])
@pytest.mark.parametrize(
    ("start", "complaint"),
    [("", "again and again"), ("bnez s0, spin; li s0, 1", "has not returned")],
)
def test_a_trap_that_misses_its_handler_is_explained(core, start, complaint):
    source = f"""
        _start:  {start}
                 la t0, handler; csrw mtvec, t0; ebreak
        spin:    addi a0, a0, 1; j spin
        handler: mret"""
    outcome = machine(source, core).run()
    assert outcome.reason == "fault"
    assert complaint in outcome.message
    assert "went to 0x00010000 <_start>, and not to" in outcome.message
    assert "needs `.balign 256` before the handler" in outcome.message


@pytest.mark.slow
def test_ibex_takes_interrupts_through_a_table():
    def run(handler):
        system = rvhd.load_system("virt", core="ibex")
        source = f"""
            _start: la t0, tick; csrw mtvec, t0; li t0, 0x80; csrs mie, t0; csrsi mstatus, 8
            1:      wfi; j 1b
                    .balign 256
            tick:   {handler}
            done:   csrw mtvec, zero; li a0, 7; li a7, 93; ecall"""
        return rvhd.Machine(assemble_text(source, origin=system.ram_start), system=system)

    with_table = run(".rept 8; j done; .endr")
    assert with_table.run() == ("exit", 7, "")
    assert "cycles are estimated on this core, with interrupts" in repr(with_table.report())
    assert "takes interrupt n at mtvec + 4n" in run(".fill 9, 4, 0x13").run().message
    assert "again and again" in run(".fill 7, 4, 0x13; mret").run().message


def test_a_jump_fetches_its_target_while_a_store_waits():
    system = rvhd.load_system(core="cv32e40p", wait_states="0:1")
    run = machine("sw a0, -4(sp); j 1f; 1: nop; j 2f; 2: nop", None, system=system)
    assert next(run.trace()).records["cycles"].tolist() == [2, 1, 1, 2, 1]


def test_a_report_with_wait_states_says_that_it_estimates():
    for wait_states in (0, 1):
        run = machine("nop", None, system=rvhd.load_system(core="ibex", wait_states=wait_states))
        run.run()
        assert run.report().description["cycles_are_exact"] == (wait_states == 0)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("previous.feeds", "previous.fed", "previous.fed is unknown"),
        ("straddles and (taken", "straddles or (taken", "join those to the rest"),
        ("mulhsu = 5", "mulsu = 5", "unknown entry cycles.mulsu"),
        ("'mscratch'", "'mscrach'", "'mscrach' is not a standard CSR"),
        ('"load_fault"', '"load"', "architecture.fatal has 'load'"),
        ("{ number = 0x7a8 }", "{}", "csrs.mcontext.number is missing"),
        ("long = ", "next = ", "cannot name a term"),
    ],
)
def test_mistakes_in_a_copy_are_named(tmp_path, old, new, complaint):
    copy = tmp_path / "copy.toml"
    copy.write_text((FILES / "cv32e40p.toml").read_text().replace(old, new, 1))
    with pytest.raises(RvhdError, match=complaint):
        rvhd.load_system(core=copy)
