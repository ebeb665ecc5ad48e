"""The exported header and macros, under stock GCC and GNU as."""

import re
import subprocess
from pathlib import Path
from random import Random

import pytest

from rvhd.assembler import assemble_text
from rvhd.assembler.disassembler import disassemble_word
from rvhd.simulator import load_program

FLAGS = ["-march=rv32im", "-mabi=ilp32", "-nostdlib", "-ffreestanding", "-mno-relax", "-I."]


@pytest.fixture
def gcc(rvhd, tool, zoo_file):
    for name, format in (("intrinsics.h", "c-header"), ("macros.inc", "gnu-macros")):
        Path(name).write_text(rvhd("isa", "--ext", zoo_file, "--format", format).stdout)

    def run(*arguments):
        command = [tool("riscv64-unknown-elf-gcc"), *FLAGS, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stderr

    return run


@pytest.mark.parametrize("options", ["-O0", "-O2", "-O2 -flto", "-O2 -S"])
def test_c_calls_xhd_and_a_users_instructions(gcc, rvhd, zoo_file, options):
    source = Path(__file__).with_name("intrinsics.c")
    strict = "-std=c11", "-Wall", "-Wextra", "-pedantic"
    assert gcc(source, *options.split(), *strict, "-o", "built") == ""
    rvhd("run", "built", "--ext", zoo_file)


def test_c_refuses_an_immediate_that_does_not_fit(gcc):
    Path("p.c").write_text('#include "intrinsics.h"\nint f(int n) { return rvhd_field(n, 32, 1); }')
    assert "field takes 0 to 31 as uimm5a" in gcc("-c", "p.c")


def test_a_program_built_with_a_stale_header_is_refused(gcc, rvhd, zoo_file):
    Path("p.c").write_text(
        '#include "intrinsics.h"\nint _start(void) { return rvhd_mac(1, 2, 3); }'
    )
    assert gcc("-O2", "p.c", "-Wl,--gc-sections", "-s") == ""
    rvhd("run", "a.out", "--ext", zoo_file, status=7)
    Path("new.py").write_text(zoo_file.read_text().replace("latency=3", "funct7=0"))
    assert "mac had another encoding" in rvhd("run", "a.out", "--ext", "new.py", status=1).stderr


def test_gnu_as_gives_the_same_bytes(gcc, zoo):
    random, lines = Random(0), []
    for instruction in (i for e in zoo.extensions[-2:] for i in e.instructions * 8):
        fields = {o.name: random.choice(o.values) for o in instruction.operands}
        lines.append(disassemble_word(instruction.encode(**fields), 0, zoo))
    text = "\n".join([".globl _start", "_start: loop a0, 1f", "1: beqi a0, -1, _start", *lines, ""])
    plain = re.sub(r"(lw\.indexed \w+, \w+)\((\w+)\)", r"\1, \2", text)
    Path("p.s").write_text(f'.include "macros.inc"\n{plain}')
    assert gcc("p.s") == ""
    expected = assemble_text(f'.include "macros.inc"\n{text}', isa=zoo).segments[0].data
    assert expected in load_program("a.out", isa=zoo).segments[0].data

    Path("p.s").write_text('.include "macros.inc"\nfield a0, a0, 1, 32\n')
    assert "field takes 0 to 31 as uimm5b" in gcc("-c", "p.s")
    Path("p.s").write_text('.include "macros.inc"\nfield a0, a9, 1, 3\n')
    assert "Error" in gcc("-c", "p.s")


def test_opcode_lines_fix_every_bit_that_is_no_operand(rvhd, zoo, zoo_file):
    text = rvhd("isa", "--ext", zoo_file, "--format", "opcodes").stdout
    lines = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line[:1].isalpha()}
    assert " ".join(lines["sw"]) == "rs2 imm12hi imm12lo rs1 14..12=2 6..2=0x08 1..0=3"
    assert '# "imm_29_25", 29, 25' in text and "imm_29_25" in lines["field"]
    for instruction in zoo:
        match = mask = 0
        for high, low, value in re.findall(
            r"(\d+)(?:\.\.(\d+))?=(\d\w*)", " ".join(lines[instruction.mnemonic])
        ):
            match |= int(value, 0) << int(low or high)
            mask |= (2 << int(high)) - (1 << int(low or high))
        assert (match, mask) == (instruction.match, instruction.mask), instruction


def test_names_narrow_every_format(rvhd, zoo_file):
    def show(*arguments):
        return rvhd("isa", "--ext", zoo_file, *arguments).stdout

    assert "latency 3\nopcode=0x7b, funct3=2, funct7=101" in show("mac")
    assert "stated 0.5 pJ, 4 ns, 9000 µm²" in show("Xzoo", "--format", "markdown")
    assert "hv_" not in show("xzoo", "--format", "c-header")
    assert "did you mean hv.dot" in rvhd("isa", "hv.dot", status=1).stderr
