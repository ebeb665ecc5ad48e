"""The aligner and the expander, against the simulator."""

import numpy as np
import pytest
from amaranth.hdl import Module, Signal
from amaranth.sim import Simulator
from compressed.programs import ISA, random_program, wide
from device_programs import interrupted_program, on_virt
from rtl.helpers import CORES, machine_for, run_written_bench

from rvhd.assembler import assemble_text
from rvhd.program import Program, Segment
from rvhd.rtl_model import Cosimulation, cosimulate
from rvhd.rtl_model.modules.expander import Expander
from rvhd.simulator import Machine
from rvhd.simulator.records import HOST_CALL, TRAPPED
from rvhd.views.pipeline import PipelineDiagram


def machine_with_c(program, core):
    if isinstance(program, str):
        program = assemble_text(program, "t.s", march="rv32imc")
    return machine_for(program, core, "none", isa=ISA)


def agree(machine, backend="verilator", ending="exit"):
    comparison = cosimulate(machine, backend=backend)
    assert comparison.matches, comparison.summary()
    assert comparison.outcome.reason == ending
    assert comparison.cycles_rtl == machine.cycles


@pytest.mark.slow
def test_every_halfword_expands_as_it_is_declared():
    m, halfword = Module(), Signal(16)
    m.submodules.expander = expander = Expander(halfword)

    async def bench(context):
        for value in (value for value in range(1 << 16) if value & 3 != 3):
            context.set(halfword, value)
            assert context.get(expander.word) == ISA.expand(value), hex(value)

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("core", ["pipeline", pytest.param("single", marks=pytest.mark.slow)])
def test_a_short_program_agrees_under_amaranth(core):
    agree(machine_with_c(random_program(3, 60, 1, privileged=True), core), "amaranth")


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_random_programs_agree_to_the_cycle(tool, core):
    tool("verilator")
    batches = []
    for seed in range(3):
        machine = machine_with_c(random_program(seed, 1500, 2, privileged=True), core)
        with Cosimulation(machine, backend="verilator") as cosimulation:
            for _ in range(20):  # the core is started again wherever these stop
                machine.run(7)
            batches += [batch.records for batch in machine.trace()]
        assert machine.outcome.reason == "exit"
        assert cosimulation.comparison.cycles_rtl == machine.cycles == machine.report().cycles
    records = np.concatenate(batches)
    met = set(map(ISA.find_compressed, set(records["word"].tolist())))
    assert met == {None, *ISA.compressed}
    for flag in (HOST_CALL, TRAPPED):
        assert set(records["pc"][records["flags"] & flag != 0] % 4) == {0, 2}


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("start", [b"\1\0", b"\xfd\xaf"], ids=["run into", "jumped to"])
@pytest.mark.parametrize("end", [b"\x13\0", b"\1\0"], ids=["half", "whole"])
def test_the_end_of_memory(tool, core, start, end):
    tool("verilator")
    code = b"\1\0" * 1024 + start + b"\1\0" * 1022 + end
    program = Program("t", [Segment(0x10000, code, len(code), True)], 0x10000)
    agree(machine_with_c(program, core), ending="fault")


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_the_fetches_that_are_priced_are_the_cores(tool, core):
    tool("verilator")
    machine = machine_with_c(random_program(5, 800), core)
    with Cosimulation(machine, backend="verilator", record_ports=True) as cosimulation:
        machine.run()
        ports, counted = cosimulation.stimulus()
    priced = sum(map(machine.timing.fetches, machine.report().tally.values()))
    assert abs(priced - ports["fetch_read"][counted].sum()) <= 2  # the pipeline runs ahead
    assert priced < machine.instructions


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_interrupts_return_to_either_half_of_a_word(core):
    agree(on_virt(interrupted_program(2, rounds=2, compressed=True), core=core), "amaranth")


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_the_written_bench(tool, tmp_path, core):
    machine = machine_with_c(random_program(4, 200, 1, privileged=True), core)
    done = run_written_bench(machine, tool, tmp_path)
    assert done.stderr.startswith(b"PASS"), done.stderr
    assert done.stdout == machine.output.getvalue()


@pytest.mark.slow
def test_a_jump_costs_less_once_its_target_is_rewritten_shorter():
    source = f"""
        li s0, 3; la t0, target; li t1, 0x10001
again:  j target; .balign 4; nop
target: {wide("nop")}; sw t1, 0(t0); fence.i; addi s0, s0, -1; bnez s0, again
    """
    machine = machine_with_c(source, "pipeline")
    agree(machine, "amaranth")
    translated = Machine(machine.program, engine="translator", energy="counts")
    translated.run()
    assert translated.cycles == translated.report().cycles == machine.cycles


def test_a_jump_to_an_instruction_in_two_words_takes_a_cycle_more():
    def run(padding, core):
        machine = machine_with_c(f"j 1f; {padding}; 1: {wide('li a0, 0')}; nop", core)
        diagram = PipelineDiagram(machine)
        for batch in machine.trace():
            diagram.take(batch.records, machine.pc)
        return machine.cycles, diagram.rows[-2].stages

    assert run("", "single")[0] == run("nop", "single")[0] + 1
    (straddling, stages), (whole, _) = run("", "pipeline"), run("nop", "pipeline")
    assert straddling == whole + 1
    assert [stages[name] for name in ("IF", "ID", "EX")] == [range(1, 3), range(3, 4), range(4, 5)]
