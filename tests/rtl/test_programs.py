"""Compiled C, host calls, and the ways in which a run ends."""

import subprocess
from pathlib import Path

import pytest
from rtl.helpers import CORES, agree, at_each_width, machine_for

from rvhd.errors import RvhdError
from rvhd.rtl_model import Cosimulation, Design, cosimulate, instruction_table, tailor
from rvhd.rtl_model.harness.base import Harness
from rvhd.simulator import load_program

WORKLOAD = Path(__file__).with_name("workload.c")


@pytest.fixture(scope="module")
def compiled(tool, tmp_path_factory):
    """The workload for RISC-V, and what it prints when built for the host."""
    folder = tmp_path_factory.mktemp("c")
    target = ["-march=rv32im", "-mabi=ilp32", "-mno-strict-align", "-mtune=size"]
    library = ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=hosted"]
    gcc = tool("riscv64-unknown-elf-gcc")
    subprocess.run([gcc, *target, *library, "-O2", "-o", folder / "guest", WORKLOAD], check=True)
    subprocess.run([tool("gcc"), "-o", folder / "host", WORKLOAD], check=True)
    printed = subprocess.run([folder / "host"], input=b"200\n", capture_output=True).stdout
    return load_program(folder / "guest"), printed


@at_each_width
@pytest.mark.parametrize("core", CORES)
def test_compiled_c(verilator, compiled, core, lanes):
    program, printed = compiled
    machine = machine_for(program, core, lanes, stdin=b"200\n")
    comparison = agree(machine)
    assert (machine.output.getvalue(), comparison.outcome.exit_code) == (printed, 3)
    assert comparison.instructions > 50_000


def test_a_core_tailored_to_compiled_c_misses_nothing_that_runs(compiled):
    machine = machine_for(compiled[0], stdin=b"200\n")
    machine.run()
    needed = {row.instruction for row in instruction_table(compiled[0])}
    assert set(machine.report().by_instruction) <= needed
    assert not any(mnemonic.startswith(("hv.", "csr")) for mnemonic in needed)


@pytest.mark.parametrize("core", CORES)
def test_input_and_a_growing_heap_reach_the_hardware(backend, core):
    source = """
_start: li a0, 0
        li a7, 214          # brk: the second call changes no register, only what memory exists
        ecall
        mv s0, a0
        addi a0, a0, 100
        ecall
        sw a0, 96(s0)
        li a0, 0
        addi a1, s0, 1
        li a2, 8
        li a7, 63
        ecall
        lw a0, 1(s0)
        li a7, 34
        ecall
    """
    machine = machine_for(source, core, stdin=b"\x78\x56\x34\x12")
    agree(machine, backend)
    assert machine.output.getvalue() == b"0x12345678"


TOHOST = """
        .data
        .balign 8
tohost: .word 0, 0
fromhost: .word 0, 0
        .text
_start: la s0, tohost
        li t0, 'k'
        li t1, 0x01010000
        sw t0, 0(s0)
        sw t1, 4(s0)
        lw t2, 8(s0)        # the host's answer is there at once
        andi t2, t2, 0xff
        slli t2, t2, 1
        ori t2, t2, 1
        sw t2, 0(s0)
        sw zero, 4(s0)
1:      nop
        j 1b
"""


@pytest.mark.parametrize("core", CORES)
def test_tohost(backend, core):
    machine = machine_for(TOHOST, core)
    assert agree(machine, backend).outcome.exit_code == ord("k")
    assert machine.output.getvalue() == b"k"


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    "code",
    [
        "lw t0, 0(zero)",
        "sw t0, 0(zero)",
        ".word 0xffffffff",
        "ebreak",
        "jr t0",
        "li a7, 9999\necall",  # in RARS's dialect
        "li t1, 4; csrw mtvec, t1; ecall",
        "hv.length zero, t0; hv.copy.b t0, sp",
    ],
)
def test_faults_stop_both(verilator, core, code):
    agree(machine_for(f"li t0, 64\n{code}\nnop", core), ending="fault")


@pytest.mark.parametrize("core", CORES)
def test_a_limit_and_a_jump_to_itself(verilator, core):
    endless = machine_for("1: addi t0, t0, 1\nj 1b", core)
    assert agree(endless, ending="limit", max_instructions=9001).instructions == 9001
    agree(machine_for("nop\n1: j 1b", core))
    agree(machine_for("nop", core), ending="limit", max_instructions=0)


def test_code_stored_without_a_fence_is_explained():
    source = "la t0, 1f\nli t1, 0x00100513\nsw t1, 0(t0)\n1: nop"
    machine = machine_for(source)
    comparison = cosimulate(machine, Design(isa=tailor(machine.program)), backend="amaranth")
    assert "needs a fence.i" in comparison.summary()


def test_an_interrupt_ends_the_comparison(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    machine = machine_for("1: nop\nj 1b")
    with Cosimulation(machine, Design(isa=tailor(machine.program)), backend="amaranth"):
        monkeypatch.setattr(Harness, "take", interrupt)
        assert machine.run().reason == "interrupt"
        with pytest.raises(RvhdError, match="start a new Cosimulation"):
            machine.run()
    assert machine.run(10).reason == "limit"


def test_pages_that_go_off_chip_at_their_first_use(verilator):
    """A host call ends a batch, so the hardware meets the next pages before they have a place."""
    source = """
        li t0, 2100; hv.length zero, t0; andi s0, sp, -128; li t1, 8192
        sub s0, s0, t1; sub s1, s0, t1; li a7, 30; ecall
        hv.fill.h s1, t0
    """
    machine = machine_for(source, lanes=256, memory_bytes=8 << 10, off_chip_bandwidth=128)
    agree(machine)
    assert machine.report().description["spilled_bytes"]
