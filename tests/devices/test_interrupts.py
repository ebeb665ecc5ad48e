import io
from functools import partial

import pytest
from device_programs import interrupted_program, on_virt

from rvhd.assembler import assemble_text
from rvhd.simulator import Machine, records
from rvhd.simulator.trace import write_trace
from rvhd.system import load_system
from rvhd.views.breakdowns import stalls

ARM = "li t0, MTIMECMP; li t1, {}; sw t1, 0(t0); li t0, 0x80; csrs mie, t0\n"
HANDLED = "la t0, handler; csrw mtvec, t0\n"


def ending(machine):
    report = machine.report()
    assert machine.outcome.reason == "exit", machine.outcome.message
    assert report.cycles == machine.cycles
    return machine.cycles, machine.instructions, machine.registers.values.tolist(), stalls(report)


def traced(machine):
    return [record for batch in machine.trace() for record in batch.records]


@pytest.mark.parametrize(
    ("seed", "period", "fields"),
    [
        (0, 80, {}),
        (1, 700, {}),
        (2, 6000, {}),
        pytest.param(
            3, 5000, {"flash": 3, "instruction_cache": "256:16:1"}, marks=pytest.mark.slow
        ),
    ],
)
def test_interrupts_come_at_the_same_cycles_however_the_program_is_run(seed, period, fields):
    run_on = partial(on_virt, system=load_system("virt", **fields))
    source = interrupted_program(
        seed, rounds=period // 100 + 10, period=period, streams=seed == 1, compressed=seed == 2
    )
    machine = run_on(source, engine="interpreter", energy="counts")
    machine.run()
    expected = ending(machine)
    assert machine.report().interrupts > 20

    translated = run_on(source, engine="translator", energy="counts")
    translated.run()
    assert translated.translated_instructions and ending(translated) == expected

    split = run_on(source)
    while split.run(7 + 30 * seed).reason == "limit":
        pass
    assert ending(split) == expected

    tracing = run_on(source)
    assert sum(int(batch.records["cycles"].sum()) for batch in tracing.trace()) == expected[0]
    assert ending(tracing) == expected

    if seed == 1:
        profiled = run_on(source, engine="translator", energy="counts")
        profiled.profile_calls()
        profiled.run()
        assert ending(profiled) == expected
        assert sum(cost.cycles for cost in profiled.report().by_chain.values()) == expected[0]


@pytest.mark.parametrize("when", range(20, 64, 7))
def test_an_interrupt_waits_for_the_instruction_that_is_under_way(when):
    source = HANDLED + ARM.format(when) + "csrsi mstatus, 8; 1: div a0, a0, a0; j 1b; handler: nop"
    *_, before, interrupt, _ = traced(on_virt(source))
    assert interrupt["flags"] == records.TRAPPED and interrupt["data"] == 0x80000007
    assert before["cycle"] < when <= interrupt["cycle"]


def test_stepping_and_breakpoints_do_not_move_interrupts():
    source = interrupted_program(4, rounds=2)
    plain, stepped, stopped = (on_virt(source) for _ in range(3))
    plain.run()
    while stepped.step().reason == "limit":
        pass
    for label in ("handler", "work", "leaf"):
        stopped.breakpoints.add(label)
    while stopped.run().reason == "breakpoint":
        pass
    assert ending(stepped) == ending(stopped) == ending(plain)


def test_a_vectored_software_interrupt_goes_before_the_timer():
    machine = on_virt(
        """li t0, MSIP; li t1, 1; sw t1, 0(t0); la t0, table + 1; csrw mtvec, t0
        li t0, 0x88; csrw mie, t0; csrsi mstatus, 8
after:  j .
table:  .rept 8; addi a0, a0, 1; .endr"""
    )
    machine.run()
    assert machine.registers["a0"] == 8 - 3 and machine.csrs["mcause"] == 0x80000003
    assert machine.csrs["mepc"] == machine.address_of("after")


@pytest.mark.slow
@pytest.mark.parametrize("core", ["single", "pipeline", "ibex"])
def test_the_instruction_after_a_long_sleep_starts_a_cycle_after_the_waking(core):
    *_, after = traced(on_virt(ARM.format(100) + "wfi; nop", core=core))
    assert after["cycle"] == 101


def test_sleep_takes_no_host_time_and_little_energy():
    source = "li t0, MTIMECMP; li t1, 200; sw t1, 4(t0); li t0, 0x80; csrs mie, t0; wfi; rdtimeh a0"
    machine = on_virt(source)
    machine.run()
    report = machine.report()
    assert machine.registers["a0"] == 200 and report.cycles == (200 << 32) + 2
    assert report.device_cycles["sleep"] == report.cycles - report.instructions
    assert "asleep for" in repr(report)
    spinning = on_virt("1: nop; j 1b")
    spinning.run(100)
    awake = spinning.report()
    assert report.energy_pj / report.cycles < awake.energy_pj / awake.cycles / 4


@pytest.mark.parametrize("idle", ["j .", "beqz zero, .", "1: wfi; j 1b"])
def test_an_idle_loop_waits_for_its_interrupt_and_halts_once_none_can_come(idle):
    handler = "\nhandler: addi a0, a0, 1; csrw mie, zero; mret"
    machine = on_virt(HANDLED + ARM.format(100_000) + f"csrsi mstatus, 8; {idle}{handler}")
    assert machine.run()[:2] == ("exit", 0)
    assert machine.registers["a0"] == 1 and 100_000 < machine.cycles < 100_030


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("wfi; nop", 125, "nothing can wake this wfi: mie is 0x0"),
        ("li t0, MTIMECMP; li t1, -1; sw t1, 4(t0); li t0, 0x80; csrs mie, t0; wfi", 125, "never"),
        ("1: wfi; j 1b", 0, "nothing can wake it"),
        ("li t0, 0x80; csrs mie, t0; csrsi mstatus, 8; nop", 125, "timer interrupt has come"),
    ],
)
def test_waiting_in_vain_ends_the_run(source, status, message):
    outcome = on_virt(source).run()
    assert outcome.exit_code == status and message in outcome.message


@pytest.mark.parametrize(
    ("source", "status"), [("wfi; wfi; nop", 0), ("1: wfi; j 1b", 0), ("1: wfi; beqz a0, 1b", 125)]
)
def test_without_a_timer_wfi_does_nothing_but_never_hangs(source, status):
    assert Machine(assemble_text(source)).run(10_000).exit_code == status


def test_time_is_mtime_and_not_mcycle():
    source = "li t0, MTIME; li t1, 5000; sw t1, 0(t0); lw a0, 0(t0); csrw mcycle, zero; rdtime a1"
    machine = on_virt(source)
    machine.run()
    assert (machine.registers["a0"], machine.registers["a1"]) == (5000, 5002)


SCHEDULER = """
        la t0, switch; csrw mtvec, t0
        la s2, other; addi s3, sp, -64; li s4, MTIMECMP; li s5, MTIME
        li t0, 0x80; csrs mie, t0; csrsi mstatus, 8
        call work; call work
        csrw mtvec, zero; csrci mstatus, 8; li a7, 10; ecall
work:   li a0, 3000
1:      addi a0, a0, -1; bnez a0, 1b
        ret
other:  addi a1, a1, 1; j other
switch: csrrw s2, mepc, s2; mv t3, sp; mv sp, s3; mv s3, t3
        lw t3, 0(s5); addi t3, t3, 500; sw t3, 0(s4)
        mret
"""


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_a_measured_function_is_not_charged_for_handlers_or_other_tasks(engine):
    machine = on_virt(SCHEDULER, measure="work", engine=engine)
    machine.run()
    report = machine.report()
    assert machine.registers["a1"] > 1000
    assert (report.measurement.calls, report.instructions) == (2, 2 * (2 + 2 * 3000 + 1))
    assert report.interrupts == 0


def test_a_handler_can_be_measured():
    machine = on_virt(SCHEDULER, measure="switch")
    machine.run()
    report = machine.report()
    assert report.measurement.calls == report.interrupts > 50
    assert report.instructions == 8 * report.interrupts


def test_a_trace_shows_sleep_and_interrupts():
    machine = on_virt(HANDLED + ARM.format(100) + "csrsi mstatus, 8; wfi; nop; handler: nop")
    text = io.BytesIO()
    write_trace(machine, text)
    assert b"+91 sleep" in text.getvalue()
    assert b"+2 interrupt" in text.getvalue() and b"trap: timer interrupt" in text.getvalue()


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_an_indirect_jump_to_itself_waits_for_an_interrupt(engine):
    def spinning(enabling, jump):
        start = f"{HANDLED}{ARM.format(20_000)}{enabling}; la t2, 1f; 1: {jump}\n"
        machine = on_virt(start + "handler: li a0, 5; finish a0", engine=engine)
        return machine.run(), machine.cycles

    assert spinning("csrsi mstatus, 8", "jr t2") == spinning("csrsi mstatus, 8", "j 1b")
    assert spinning("csrsi mstatus, 8", "jr t2")[0].exit_code == 5
    outcome, cycles = spinning("nop", "jr t2")
    assert "endless loop" in outcome.message and cycles < 100
