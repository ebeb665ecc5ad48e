"""`rvhd run program.c`, with the compilers that are installed."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.isa import Extension, load_isa
from rvhd.simulator import Machine, load_program
from rvhd.system import load_system

HOSTED = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
_Thread_local int step = 2, zero;
static int total;
__attribute__((constructor)) static void begin(void) { total = 100; }
int main(int argc, char **argv) {
    int *number = malloc(sizeof *number);
    while (scanf("%d", number) == 1) total += *number * step + zero++;
    strtol("99999999999", 0, 10);
    printf("%s %d %d %.2f\n", argv[argc - 1], total, errno == ERANGE, total / 8.0);
    fputs("aside\n", stderr);
    return __builtin_popcount(total);
}
"""


@pytest.fixture(autouse=True)
def folder(tool, tmp_path, monkeypatch):
    tool("riscv64-unknown-elf-gcc")
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text)
    return name


def rvhd(*words, stdin=b""):
    return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "compiler", "march"),
    [
        ([], "riscv64-unknown-elf-gcc", "rv32im"),
        pytest.param(
            ["--march", "rv32imc_zbb", "--system", "virt"],
            "riscv64-unknown-elf-gcc",
            "rv32imc_zbb",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            ["--march", "rv32i_zicond", "--compiler", "clang-19"],
            "clang-19",
            "rv32i_zicond",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_hosted_program(tool, options, compiler, march):
    tool(compiler)
    words = write("sum.c", HOSTED), "two words", "-q", "--json", "costs.json", *options
    ran = rvhd("run", *words, stdin=b"1 2 3")
    assert (ran.stdout, ran.exit_code) == ("two words 115 1 14.38\n", 5)
    command, aside = ran.stderr.splitlines()
    assert command.startswith(compiler) and f"-march={march}_" in command and aside == "aside"
    assert f'"{march}"' in json.dumps(json.loads(Path("costs.json").read_text()))


def test_the_command_that_is_shown_builds_the_same_program():
    name = write("@a $(b) 'c'.c", "int main(void) { return SIZE; }")
    program = load_program(name, defines={"SIZE": 3}, system=load_system("virt"))
    subprocess.run(program.remarks[0], shell=True, check=True)
    again = load_program(shlex.split(program.remarks[0])[-1])
    assert again.segments == program.segments and program.entry == 0x80000000
    assert program.line_at(program.locate("main")).number == 1


def test_c_and_assembly_with_a_users_instruction():
    mine = Extension("Xmine")
    mine.instruction("thrice rd, rs1")(lambda x: setattr(x, "rd", x.rs1 * 3))
    isa = load_isa(mine)
    write("f.S", '.include "intrinsics.inc"\n.globl f\nf: thrice a0, a0; addi a0, a0, ONE; ret\n')
    write("own.h", "int f(int);")
    source = '#include "intrinsics.h"\n#include "own.h"\nint main() { return rvhd_thrice(f(2)); }'
    program = load_program(write("main.c", source), "f.S", isa=isa, cflags="-O1 -DONE=1")
    assert Machine(program, isa=isa).run().exit_code == 21
    assert "own.h" in program.inputs


def test_a_program_may_have_its_own_start():
    source = 'void _start(void) { __asm__("li a0, 9; li a7, 93; ecall"); }'
    assert Machine(load_program(write("bare.c", source))).run().exit_code == 9


def test_the_compilers_errors_come_through():
    ran = rvhd("run", write("bad.c", "int main(void) {\n    return missing;\n}\n"))
    assert ran.exit_code == 1 and "bad.c:2:12: error:" in ran.stderr


def test_without_a_compiler_the_package_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RvhdError, match="apt install gcc-riscv64-unknown-elf picolibc"):
        load_program(write("main.c", "int main(void) {}"))


@pytest.mark.parametrize(
    "source",
    [
        '#include "../answers"',
        '#define NAME "../answers"\n#include NAME',
        '__asm__(".inc" "lude \\"../answers\\"");',
        '#line 1 "../answers"\nwrong',
        '#ifdef __GCC_HAVE_DWARF2_CFI_ASM\n__asm__(".incbin \\"../answers\\"");\n#endif',
        '#pragma GCC optimize "O0"\n#ifndef __OPTIMIZE__\n#include "../answers"\n#endif\nwrong',
    ],
)
def test_a_confined_build_reads_nothing_outside(source):
    write("answers", "forty-two\n#forty-two")
    Path("student").mkdir()
    source = source.replace("..", str(Path.cwd()))
    with pytest.raises(RvhdError) as raised:
        load_program(write("student/main.c", source + "\nint main(void) {}"), confined=True)
    assert "forty" not in str(raised.value)


def test_a_confined_build_checks_what_the_start_up_code_includes():
    answers = Path(write("answers", "forty-two")).absolute()
    Path("student").mkdir()
    write("student/semihost.h", f'#include "{answers}"')
    source = write("student/main.c", "int main(void) {}")
    with pytest.raises(RvhdError, match="leads outside"):
        load_program(source, confined=True, include_dirs=["student"])


@pytest.mark.parametrize("compiler", ["riscv64-unknown-elf-gcc", "clang-19"])
def test_a_confined_build_keeps_lines_and_warnings(tool, compiler):
    tool(compiler)
    source = "int f(void);\nint main(void) { int idle; return f(); }"
    if compiler == "clang-19":  # lld would read this file as a script
        section = '.pushsection .x, \\"MS\\", @llvm_dependent_libraries, 1'
        answers = Path(write("answers", "forty-two")).absolute()
        source += f'\n__asm__("{section}; .asciz \\"{answers}\\"; .popsection");'
    files = write("main.c", source), write("f.S", ".globl f\nf: li a0, 7\nret\n")
    program = load_program(*files, confined=True, compiler=compiler, cflags="-Wall")
    assert Machine(program).run().exit_code == 7
    assert program.line_at(program.locate("main")).number == 2
    assert sum("warning:" in line for line in program.remarks) == 1


def test_picolibc_is_found_where_the_compilers_specs_say(tmp_path):
    (tmp_path / "elsewhere").symlink_to("/usr/lib/picolibc/riscv64-unknown-elf")
    write("picolibc.specs", f"*cpp:\n-isystem {tmp_path}/elsewhere/include %(picolibc_cpp)\n")
    write("cc", f'#!/bin/sh\nexec riscv64-unknown-elf-gcc -B{tmp_path}/ "$@"\n')
    Path("cc").chmod(0o755)
    program = load_program(write("main.c", "int main(void) { return 3; }"), compiler="./cc")
    assert "elsewhere/lib/rv32im/" in program.remarks[0]
    assert Machine(program).run().exit_code == 3
