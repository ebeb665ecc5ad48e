"""The pipeline with wait states and caches, against the simulator."""

import numpy as np
import pytest
from compressed.programs import random_program as compressed_program
from device_programs import SHOUT, interrupted_program, on_virt
from rtl.helpers import (
    KERNELS,
    OFF_CHIP,
    agree_in_steps,
    agree_with_all_parts,
    machine_for,
    run_written_bench,
)
from rtl.random_programs import random_program
from rtl.test_programs import TOHOST, compiled  # noqa: F401
from rtl.test_standard_extensions import ISA

from rvhd.rtl_model import Cosimulation
from rvhd.simulator import load_program
from rvhd.system import load_system

CACHES = {"instruction_cache": "256:16:2", "data_cache": "256:8:4"}
#: Reads a line into memory that the cache holds.
READS = """
        la s0, buffer; lw t0, (s0)
        li a0, 0; mv a1, s0; li a2, 4; li a7, 63; ecall
        lbu a0, 1(s0); la t0, table; lbu t1, 3(t0); add a0, a0, t1
        li a7, 93; ecall
        .section .rodata
table:  .fill 64, 1, 2
        .data
buffer: .space 4
"""


def agree(machine, backend="verilator"):
    agree_with_all_parts(machine, backend)
    report = machine.report()
    assert report.cycles == machine.cycles
    return report.waiting


def test_what_the_host_writes_reaches_the_cache():
    machine = machine_for(READS, lanes="none", stdin=b"abcd", flash=1, wait_states=1, **CACHES)
    assert agree(machine, "amaranth").data_hits == 1
    assert machine.outcome.exit_code == ord("b") + 2


@pytest.mark.slow
def test_random_programs_kernels_and_c(verilator, compiled, tmp_path):  # noqa: F811
    regions = tmp_path / "regions.toml"
    regions.write_text(
        "format = 1\nmemory.regions = [{ start = 0x2000f00, size = 512, wait_states = 4 },\n"
        "{ start = 0x2001100, size = 256, wait_states = 0 },\n"
        "{ start = 0xc35400, size = 1024, wait_states = 0 }]"
    )
    fields = {"lanes": 128, "isa": ISA, "memory_bytes": 16 << 10, **CACHES}
    for seed, memory in enumerate(OFF_CHIP):
        program = random_program(seed, 1500, isa=ISA)
        machine = machine_for(program, system=regions, wait_states=seed, **fields, **memory)
        waiting = agree(machine)
        assert waiting.data_wait_cycles and waiting.data_misses
    agree_in_steps(machine_for(random_program(3, 150, isa=ISA), wait_states=2, **fields), 17)

    program, printed = compiled
    machine = machine_for(program, stdin=b"200\n", flash=3, **fields)
    agree(machine)
    assert machine.output.getvalue() == printed
    agree(machine_for(TOHOST, wait_states=1, **fields))
    agree(machine_for(load_program(KERNELS / "matvec_int8.s"), flash=2, **fields))

    source = "f: hv.dot.b a0, a0, a1; ret\n.section .rodata\n.balign 128\nw: .fill 300, 1, 2"
    machine = machine_for(source, flash=2, **fields)
    machine.state["length"] = 300
    with Cosimulation(machine):
        assert machine.call("f", "w", machine.allocate(np.ones(300, np.int8))) == 600
    assert machine.report().waiting.data_wait_cycles == 2 * -(-300 * 8 // 128)


@pytest.mark.slow
@pytest.mark.parametrize(
    "caches", [{}, {"instruction_cache": "64:8", "data_cache": "128:32"}], ids=["waits", "caches"]
)
def test_compressed_code_and_interrupts(verilator, caches):
    def system(waits):
        return load_system("virt", march="rv32imc", lanes="none", wait_states=waits, **caches)

    for seed in range(4):
        program = compressed_program(seed, 400, privileged=True)
        agree(machine_for(program, lanes="none", system=system(1 + seed)))
        source = interrupted_program(seed, rounds=6, period=900 + 170 * seed, compressed=True)
        machine = on_virt(source, system=system(1 + seed % 2))
        agree(machine)
        assert machine.report().interrupts > 3
    agree(on_virt(SHOUT, b"quiet.", system=system(2)))
    source = interrupted_program(1, rounds=2, period=900, compressed=True)
    agree_in_steps(on_virt(source, system=system(1)), 13)


@pytest.mark.slow
def test_the_written_bench(tool, tmp_path):
    machine = machine_for(READS, lanes="none", stdin=b"abcd", flash=2, wait_states=1, **CACHES)
    done = run_written_bench(machine, tool, tmp_path)
    assert done.stderr.startswith(f"PASS: 15 instructions in {machine.cycles} cycles".encode())
