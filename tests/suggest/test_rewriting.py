"""A rewritten program must do what the original does on inputs that the search never saw."""

import io
import subprocess
from pathlib import Path

import pytest
from tangled_programs import Tangle

from rvhd.isa import load_isa
from rvhd.simulator import Host, Machine, load_program
from rvhd.suggest import selection, suggest
from rvhd.system import load_system

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def behaviour(program, system, number):
    output = io.BytesIO()
    host = Host(io.BytesIO(b"%d\n" % number), output, arguments=[str(number)])
    outcome = Machine(program, system=system, host=host, engine="interpreter").run(10**7)
    return outcome.reason, outcome.exit_code, output.getvalue()


def rewritten_alike(path, numbers, march=None, **options):
    """Profiles with the first number, and compares with all of them."""
    system = load_system(march=march)
    program = load_program(path, system=system)
    given = {"stdin": io.BytesIO(b"%d\n" % numbers[0]), "arguments": [str(numbers[0])]}
    suggestion = suggest(program, system=system, **given, **options)
    (gain,) = suggestion.programs
    path.with_name("extension.py").write_text(suggestion.extension)
    path.with_name("new.elf").write_bytes(gain.elf)
    extended = load_system(march=march, isa=load_isa(path.with_name("extension.py")))
    new = load_program(path.with_name("new.elf"), system=extended)
    for number in numbers:
        expected = behaviour(program, system, number)
        assert expected[0] == "exit"
        assert behaviour(new, extended, number) == expected, number
    assert gain.unproved == 0
    return suggestion


def compiled(sources, flags, folder, tool):
    command = [tool("riscv64-unknown-elf-gcc"), "-march=rv32im", "-mabi=ilp32", *flags.split()]
    command += ["--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost"]
    command += [f"-I{BENCHMARKS / 'workloads/support'}", *sources, "-o", folder / "p.elf"]
    subprocess.run(command, check=True)
    return folder / "p.elf"


#: Each is the body of a loop that runs 40 times. s1 has the input, and s2 is printed at the end.
#: With an input of zero, none of them takes its awkward path.
TRAPS = {
    "a branch into a pattern": """
        mv t0, s2; bnez s1, 1f
        slli t0, s0, 3
    1:  xor t0, t0, s0; srli t1, t0, 2; add s2, s2, t1""",
    "a table into a pattern": """
        .data; table: .word 1f, 2f; .text
        la t2, table; andi t1, s1, 1; slli t1, t1, 2; add t2, t2, t1; lw t2, (t2); mv t0, s2; jr t2
    1:  slli t0, s0, 3; xor t0, t0, s2; slli t0, t0, 1
    2:  xor t0, t0, s0; srli t1, t0, 2; add s2, s2, t1; xori s2, s2, 5""",
    "a table of records": """
        .section .rodata; table: .word 1f, 7, 2f, 7; .text
        slli t0, s0, 3; xor t3, t0, s2; srli t1, t3, 2; add s2, s2, t1
        la t2, table; andi t1, s1, 1; slli t1, t1, 3; add t2, t2, t1; lw t2, (t2); jr t2
    2:  add s2, s2, t0
    1:  li t0, 0; li t3, 0""",
    "a table of records with functions": """
        .section .rodata; table: .word mix, 7, 2f, 7; .text
        slli t5, s0, 3; xor t3, t5, s2; srli t1, t3, 2; add s2, s2, t1
        la t2, table; andi t1, s1, 1; slli t1, t1, 3; add t2, t2, t1; lw t2, (t2); jalr t2; j 1f
    2:  add s2, s2, t5; ret
    1:  li t5, 0""",
    "a tail call through a table of records": """
        .section .rodata; table: .word mix, 7, 2f, 7; .text
        jal 3f; j 1f
    2:  add s2, s2, t5; ret
    3:  slli t5, s0, 3; xor t3, t5, s2; srli t1, t3, 2; add s2, s2, t1
        la t2, table; andi t1, s1, 1; slli t1, t1, 3; add t2, t2, t1; lw t2, (t2); jr t2
    1:  li t5, 0""",
    "a constant, where a copy from a table leads too": """
        .section .rodata; table: .word 2f; .text
        la t2, table; andi t1, s1, 0; add t2, t2, t1; lw t4, (t2); sw t4, -4(sp); bnez s1, 1f
        li t3, 0xf0f0; jr t4
    1:  li t3, 0x3c3c; lw t2, -4(sp); jr t2
    2:  slli t0, s0, 3; and t0, t0, t3; xor t0, t0, s2; srli t1, t0, 2; add s2, s2, t1""",
    "a jump that looks like a return": """
        la t1, 1f; beqz s1, 3f; la t1, 2f
    3:  sw t1, -4(sp); slli t2, s0, 3; xor t3, t2, s2; srli t1, t3, 2; add s2, s2, t1
        beqz s1, 1f; lw ra, -4(sp); ret
    2:  add s2, s2, t2
    1:  li t2, 0; li t3, 0""",
    "a pointer made of two halves that are kept apart": """
        lui t2, %hi(2f); sw t2, -4(sp); mv t0, s2; beqz s1, 1f
        lw t2, -4(sp); addi t2, t2, %lo(2f); sw t2, -8(sp); lw t3, -8(sp); jr t3
    1:  slli t0, s0, 3; xor t0, t0, s2; slli t0, t0, 1
    2:  xor t0, t0, s0; srli t1, t0, 2; add s2, s2, t1; xori s2, s2, 5""",
    "a computed jump": """
        jal mix; la t2, 1f; slli t1, s1, 2; add t2, t2, t1; mv t0, s2; jr t2
    1:  slli t0, s0, 3; xor t0, t0, s0; srli t0, t0, 2; add s2, s2, t0""",
    "a result in a temporary, which only a rare path reads": """
        jal mix; beqz s1, 1f; add s2, s2, t0
    1:  li t0, 0; li t1, 0""",
    "an argument of a host call that only a rare path makes": """
        slli a0, s0, 3; xor t1, a0, s2; srli t1, t1, 1; add s2, s2, t1; beqz s1, 1f
        li a7, 1; ecall
    1:  li a0, 0""",
    "a store that only sometimes aliases": """
        slli t2, s1, 2; sub t2, sp, t2; lw t0, -4(sp); sw s0, (t2)
        slli t1, s2, 1; xor t1, t1, s0; add s2, t1, t0; lw t0, -4(sp); add s2, s2, t0""",
    "a constant that a rare path changes": """
        li t3, 0xf0f0; beqz s1, 1f; sw s1, -4(sp); li t3, 0x3c3c
    1:  jal t4, 2f
    2:  slli t0, s0, 3; and t0, t0, t3; xor t0, t0, s2; srli t1, t0, 2; add s2, s2, t1""",
    "code that a rare path reads": """
        jal mix; beqz s1, 1f; lw t2, 2f; add s2, s2, t2
    1:  slli t0, s0, 3
    2:  xor t0, t0, s2; srli t1, t0, 2; add s2, s2, t1""",
    "a semihosting call": """
        slli t0, s0, 3; xor t0, t0, s2; srli t1, t0, 2; add s2, s2, t1; li a0, 3; addi a1, sp, -4
        slli zero, zero, 31; ebreak; srai zero, zero, 7""",
    "data after a call": """
        jal mix; beqz s1, 1f; jal skip; .word 0xfe0008e3
    1:  slli t0, s0, 3; xor t0, t0, s2; srli t1, t0, 2; add s2, s2, t1""",
}
AROUND = """
    .globl _start
_start: li a7, 5; ecall; mv s1, a0; li s0, 40; jal loop
    mv a0, s2; li a7, 1; ecall; li a7, 10; ecall; j _start
mix: slli t0, s2, 5; xor t1, t0, s0; srli t1, t1, 3; add s2, s2, t1; xori s2, s2, 9; ret
loop: mv s3, ra
again: {}
    addi s0, s0, -1; bnez s0, again; mv ra, s3; ret
"""
SKIP = "skip: lw t2, (ra); add s2, s2, t2; jr 4(ra)\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAPS)
def test_a_path_that_the_profile_missed_still_works(name, tmp_path):
    text = AROUND.format(TRAPS[name]) + (SKIP if "skip" in TRAPS[name] else "")
    (tmp_path / "p.s").write_text(text)
    suggestion = rewritten_alike(tmp_path / "p.s", [0, 1, 2], area=0.04)
    assert suggestion.ratio() > 1 or name == "data after a call"


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 4, 15])
def test_random_programs(seed, tmp_path):
    march = ["rv32im", "rv32imc", "rv32im", "rv32imc_zba_zbb_zbs_zicond"][seed % 4]
    (tmp_path / "p.s").write_text(Tangle(seed, "zb" in march).text())
    assert rewritten_alike(tmp_path / "p.s", range(1, 9), march, area=1).instructions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "least"),
    [("sha256", "-O2 -g", 2.0), ("scanner", "-O2 -s -mcmodel=medany -march=rv32imac", 1.1)],
)
def test_compiled_c(name, flags, least, tmp_path, tool):
    sources = [BENCHMARKS / f"suggest/tuned/{name}.c", BENCHMARKS / "suggest/main.c"]
    assert rewritten_alike(compiled(sources, flags, tmp_path, tool), [10, 1, 23]).ratio() > least


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-O2 -s", "-Os -msave-restore -mcmodel=medany -march=rv32imac"])
def test_c_that_jumps_in_every_way(flags, tmp_path, tool):
    path = compiled([Path(__file__).with_name("jumping.c")], flags, tmp_path, tool)
    assert rewritten_alike(path, range(12), area=1).ratio() > 1.1


#: A dot product, of as many elements as the input says.
DOT = """
    .data
a:  .rept 50
    .word 3, -7, 11, 5
    .endr
    .text
    .globl _start
_start: li a7, 5; ecall; la s2, a; addi s3, s2, 4; slli a0, a0, 2; add s4, s2, a0; li s5, 1
    jal dot; mv a0, s5; li a7, 1; ecall; li a7, 10; ecall
dot: lw t1, (s2); lw t2, (s3); addi s2, s2, 4; addi s3, s3, 4
    mul t1, t1, t2; add s5, s5, t1; bne s2, s4, dot
    ret
"""


@pytest.mark.slow
def test_the_branch_fills_the_slot_that_a_stepping_load_leaves(tmp_path):
    (tmp_path / "p.s").write_text(DOT)
    (gain,) = rewritten_alike(tmp_path / "p.s", [190, 1, 2, 7]).programs
    # Two loads, a product and a taken branch, where there were nine cycles. A stall would add one.
    assert gain.before.cycles - gain.after.cycles == pytest.approx(3 * 190, abs=10)


@pytest.mark.slow
def test_a_choice_that_runs_out_of_effort_keeps_what_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "_EFFORT", 20)
    (tmp_path / "p.s").write_text(DOT)
    assert 1 < rewritten_alike(tmp_path / "p.s", [190, 1]).ratio() < 1.4
