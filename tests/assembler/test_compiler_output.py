"""What GCC emits gives GNU's bytes, and runs to the result that the host's build gives."""

import random
import subprocess
from pathlib import Path

import pytest
from assembler.helpers import error, run

from rvhd.assembler import assemble_text
from rvhd.assembler.support import SUPPORT_SOURCE
from rvhd.errors import RvhdError
from rvhd.simulator import Machine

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


def test_64_bit_division_and_built_ins_on_bits(compiled):
    def signed(x):
        return x - (x >> 63 << 64)

    def quotient(x, y):
        return abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)

    cases = {
        "x / y": lambda x, y: x // y,
        "x % y": lambda x, y: x % y,
        "(long long)x / (long long)y": lambda x, y: quotient(signed(x), signed(y)),
        "(long long)x % (long long)y": lambda x, y: x - y * quotient(signed(x), signed(y)),
    }
    on_digits = {
        "popcount": lambda digits: digits.count("1"),
        "parity": lambda digits: digits.count("1") % 2,
        "clz": lambda digits: digits.index("1") if "1" in digits else None,
        "ctz": lambda digits: digits[::-1].index("1") if "1" in digits else None,
        "ffs": lambda digits: digits[::-1].find("1") + 1,
    }
    for name, count in on_digits.items():
        cases[f"__builtin_{name}ll(x)"] = lambda x, y, count=count: count(f"{x:064b}")
        cases[f"__builtin_{name}(x)"] = lambda x, y, count=count: count(f"{x:064b}"[32:])
    cases["__builtin_bswap64(x)"] = lambda x, y: int.from_bytes(x.to_bytes(8), "little")
    cases["__builtin_bswap32(x)"] = lambda x, y: int.from_bytes(x.to_bytes(8)[4:], "little")
    source = "typedef unsigned long long u;" + "".join(
        f"u f{index}(u x, u y) {{ return {text}; }}" for index, text in enumerate(cases)
    )
    machine, draw = Machine(assemble_text(compiled("-O1", source))), random.Random(0)
    values = [0, 1, 1 << 31, 1 << 32, 1 << 63, *(draw.getrandbits(n) for n in (9, 32, 40, 63, 64))]
    values += [-value % 2**64 for value in values[1:]]
    for index, (text, expected) in enumerate(cases.items()):
        for x, y in ((x, y) for x in values for y in (values[1:] if text.endswith("y") else [1])):
            machine.call(f"f{index}", *divmod(x, 2**32)[::-1], *divmod(y, 2**32)[::-1])
            result = machine.registers["a1"] << 32 | machine.registers["a0"]
            assert expected(x, y) is None or result == expected(x, y) % 2**64, (text, x, y)


def test_c_source_is_sent_to_a_compiler():
    with pytest.raises(RvhdError, match=r"gcc -S .* lab\.c"):
        assemble_text("int main(void) { return 0; }", "lab.c")


def test_hand_written_source_gets_no_library():
    assert "undefined symbol 'strlen'" in error("call strlen")


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ('int main() { printf("%d", 1); }', "-march=rv32im -mabi=ilp32", "C library"),
        ("float f(float x) { return x * x; }", "-march=rv32im -mabi=ilp32", "floating-point"),
        ("float f(float x) { return x * x; }", "-march=rv32imf -mabi=ilp32f", "floating-point"),
        ("int f(int x) { return __builtin_clrsb(x); }", "-march=rv32im -mabi=ilp32", "libgcc"),
        ("long f(long x) { return x + 1; }", "-march=rv64im -mabi=lp64", "RV64"),
    ],
)
def test_what_cannot_run_names_its_cause(compiled, source, target, cause):
    assert cause in error(compiled("-O1", source, target))
