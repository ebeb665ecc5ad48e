"""The output of GCC and clang, with picolibc."""

import io
import subprocess
from pathlib import Path

import pytest

from rvhd import Host, Machine, load_program

HERE = Path(__file__).parent
GCC = "riscv64-unknown-elf-gcc"
CLANG = "clang-19"


def checked(program):
    machine = Machine(program, check=True, host=Host(stdout=io.BytesIO()), energy="counts")
    return machine.run(10_000_000), machine.findings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (GCC, "-O0"),
        (GCC, "-O1 -march=rv32i"),
        (GCC, "-O2 -march=rv32imac_zba_zbb"),
        (GCC, "-O3 -funroll-loops"),
        (GCC, "-Os -msave-restore"),
        (CLANG, "-O0"),
        (CLANG, "-O2 -march=rv32im_zicond"),
        (CLANG, "-Oz -msave-restore -march=rv32imac"),
    ],
)
def test_correct_c_passes(tool, compiler, flags):
    tool(GCC)
    tool(compiler)
    outcome, findings = checked(load_program(HERE / "correct.c", compiler=compiler, cflags=flags))
    assert findings == []
    assert outcome[:2] == ("exit", 0)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-g", "-s"])
def test_picolibcs_own_start_up_passes(tool, tmp_path, flag):
    command = [tool(GCC), "-march=rv32imac", "-mabi=ilp32", "-O2", flag, "--specs=picolibc.specs"]
    command += ["--oslib=semihost", "--crt0=hosted", "-Wl,--defsym=__flash_size=0x100000"]
    subprocess.run([*command, HERE / "correct.c", "-o", tmp_path / "a.elf"], check=True)
    outcome, findings = checked(load_program(tmp_path / "a.elf"))
    assert (outcome[:2], findings) == (("exit", 0), [])


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_mistakes_in_c_are_found(tool, level):
    tool(GCC)
    _, findings = checked(load_program(HERE / "faulty.c", cflags=level))
    assert [(f.kind, f.subject, f.function, f.line) for f in findings] == [
        ("out-of-bounds", "table", "past_global", 9),
        ("out-of-bounds", "heap", "past_block", 10),
        ("unset", "memory", "never_set", 12),
        ("out-of-bounds", "heap", "after_free", 11),
        ("double-free", "heap", "main", 22),
        ("double-free", "heap", "main", 23),
    ]


@pytest.mark.slow
def test_compiler_output_as_source_may_keep_temporaries(tool, tmp_path):
    (tmp_path / "a.c").write_text(
        "static __attribute__((noinline)) int f(int x) { return x + 1; }\n"
        "int main(int n, char **v) { return f(n) * (n + 3) + f((int)v) * n - f((int)v); }\n"
    )
    command = [tool(GCC), "-march=rv32im", "-mabi=ilp32", "-O2", "-S", "a.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    outcome, findings = checked(load_program(tmp_path / "a.s"))
    assert (outcome.exit_code, findings) == (8, [])


@pytest.mark.slow
def test_assembly_beside_c_is_held_to_the_convention(tool, tmp_path):
    tool(GCC)
    (tmp_path / "a.c").write_text("int f(void);\nint main(void) { return f() + 1; }\n")
    (tmp_path / "f.s").write_text(
        ".globl f\n.type f, @function\nf: li s5, 1\nli a0, 0\nret\n.size f, . - f\n"
    )
    _, findings = checked(load_program(tmp_path / "a.c", tmp_path / "f.s"))
    assert [(f.subject, f.function, f.line) for f in findings] == [("s5", "f", 5)]
