"""What GCC emits gives GNU's bytes, and runs to the result that the host's build gives."""

import subprocess
from pathlib import Path

import pytest
from assembler.helpers import error, run

from rvhd.assembler import assemble_text
from rvhd.assembler.support import SUPPORT_SOURCE

WORKLOAD = Path(__file__).with_name("workload.c")


@pytest.fixture(scope="module")
def compiled(binutils):
    def compiled(flags, source=WORKLOAD, target="-march=rv32im -mabi=ilp32"):
        if isinstance(source, str):
            (binutils.folder / "input.c").write_text(source)
            source = binutils.folder / "input.c"
        options = f"{target} {flags} --specs=picolibc.specs".split()
        return binutils.call("gcc", *options, "-w", "-S", source, "-o-").stdout

    return compiled


@pytest.fixture(scope="module")
def expected(tool, tmp_path_factory):
    binary = tmp_path_factory.mktemp("host") / "workload"

    def expected(*flags):
        subprocess.run([tool("gcc"), "-w", *flags, WORKLOAD, "-o", binary], check=True)
        return subprocess.run([binary]).returncode

    return {"plain": expected(), "start-up": expected("-DNEEDS_START_UP")}


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -g",
        "-O1 -mcmodel=medany -mexplicit-relocs -fverbose-asm",
        "-O2",
        "-O3 -g3 -ffunction-sections -fdata-sections",
        "-Os -g -mcmodel=medany -msmall-data-limit=0",
    ],
)
def test_bytes_and_result(binutils, compiled, expected, flags):
    source = compiled(flags)
    names = [
        "memcpy",
        "memmove",
        "memset",
        "memcmp",
        "strlen",
        "__ashldi3",
        "__lshrdi3",
        "__ashrdi3",
    ]
    library = "".join(f"NEED_{name} = 1\n" for name in names) + SUPPORT_SOURCE.read_text()
    binutils.agrees(source, library)
    program = assemble_text(source)
    assert run(program) == ("", expected["plain"])
    assert program.entry == program.symbol("main").address
    assert program.symbol("twice").kind == "function"
    assert (program.symbol("a0").kind, program.symbol("a0").size) == ("object", 160)


@pytest.mark.parametrize(
    "flags", ["-O1 -fcommon", "-O1 -fPIE", "-Os -fPIC -ftls-model=initial-exec"]
)
def test_constructors_thread_local_data_and_position_independent_code(compiled, expected, flags):
    program = assemble_text(compiled(f"{flags} -DNEEDS_START_UP"))
    assert run(program) == ("", expected["start-up"])
    assert "_start" in program.remarks[0]


def test_hand_written_source_gets_no_library():
    assert "undefined symbol 'strlen'" in error("call strlen")


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ('int main() { printf("%d", 1); }', "-march=rv32im -mabi=ilp32", "C library"),
        ("float f(float x) { return x * x; }", "-march=rv32im -mabi=ilp32", "floating-point"),
        ("float f(float x) { return x * x; }", "-march=rv32imf -mabi=ilp32f", "floating-point"),
        ("long long f(long long x) { return 9 / x; }", "-march=rv32im -mabi=ilp32", "libgcc"),
        ("long f(long x) { return x + 1; }", "-march=rv64im -mabi=lp64", "RV64"),
    ],
)
def test_what_cannot_run_names_its_cause(compiled, source, target, cause):
    assert cause in error(compiled("-O1", source, target))
