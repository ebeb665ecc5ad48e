"""Which bytes of a program are instructions, in source and in ELF files from either assembler."""

import re
import subprocess
from collections import Counter

import pytest

from rvhd import assemble_text, load_program
from rvhd.assembler import elf_bytes
from rvhd.flow import instruction_uses, instructions_in
from rvhd.isa import STANDARD_ISA

HV = STANDARD_ISA["hv.dot.b"].encode(rd=10, rs1=10, rs2=11)
TARGET = ["-march=rv32im", "-mabi=ilp32"]

DATA = {
    "after a return": f"ret; table: .word {HV}, {HV}",
    "after an exit": f"li a7, 93; ecall; table: .word {HV}; next: ret",
    "after a call that ends": f"jal next; table: .word {HV}; next: ret",
    "jumped over": f"j 1f; table: .word {HV}; 1: ret",
    "a string": 'ret; text: .string "\\013\\100\\265\\010"; .align 2; next: ret',
    "an object": f"ret; .type table, @object; table: .word {HV}; .size table, 4",
    "read-only data": f"ret; .section .rodata; table: .word {HV}",
}
CODE = {
    "between instructions": f"nop; .word {HV}; ret",
    "at the entry": f".word {HV}; next: ret",
    "at the head of a loop": f"nop; loop: .word {HV}; next: j loop",
    "after a call": f"jal next; .word {HV}; next: ret",
    "called": f"call f; ret; f: .word {HV}; next: ret",
    "behind a pointer": f"la a0, f; jr a0; f: .word {HV}; ret",
    "before another, behind a pointer": f"la a0, f; jr a0; f: .word {HV}; .word 0x13; ret",
    "after a table": f"j f; table: .word 0; f: .word {HV}; next: ret",
    "after another": f"nop; .word 0x13; .word {HV}; next: ret",
    "unreached": "ret; .insn r 0x0b, 2, 4, a0, a0, a1",
}


@pytest.fixture(params=["source", "our ELF", "GNU's ELF"])
def build(request, tool, tmp_path):
    def program(text):
        text = f".globl _start\n_start: {text}\n".replace("; ", "\n")
        if request.param == "source":
            return assemble_text(text)
        if request.param == "our ELF":
            (tmp_path / "p").write_bytes(elf_bytes(assemble_text(text)))
        else:
            command = [tool("riscv64-unknown-elf-gcc"), *TARGET, "-nostdlib", "-xassembler", "-"]
            subprocess.run([*command, "-o", tmp_path / "p"], input=text.encode(), check=True)
        return load_program(tmp_path / "p")

    return program


def has_xhd(program):
    return any(instruction.extension == "Xhd" for instruction in instructions_in(program))


@pytest.mark.parametrize("case", DATA)
def test_data_among_the_code_is_no_instruction(build, case):
    assert not has_xhd(build(DATA[case]))


@pytest.mark.parametrize("case", CODE)
def test_a_word_that_control_can_reach_is_an_instruction(build, case):
    assert has_xhd(build(CODE[case]))


def test_compiled_c_has_the_instructions_that_objdump_shows(tool, tmp_path):
    """Picolibc's linker script puts the constants in `.text`."""
    source = f"""
        #include <stdio.h>
        const unsigned table[] = {{{HV}, {HV}, 11, 43}};
        int main(int count, char **_) {{ printf("+[{{%u", table[count]); }}
    """
    library = ["--specs=picolibc.specs", "--oslib=semihost"]
    command = [tool("riscv64-unknown-elf-gcc"), *TARGET, *library, "-O2", "-xc", "-"]
    subprocess.run([*command, "-o", tmp_path / "p"], input=source.encode(), check=True)
    subprocess.run([tool("riscv64-unknown-elf-strip"), "p", "-o", "bare"], cwd=tmp_path, check=True)
    program = load_program(tmp_path / "p")
    end = max(s.address + s.size for s in program.symbols if s.kind == "function")
    objdump = [tool("riscv64-unknown-elf-objdump"), "-dMno-aliases", f"--stop-address={end}"]
    listing = subprocess.run([*objdump, tmp_path / "p"], capture_output=True, text=True).stdout
    shown = Counter(re.findall(r"^ *\w+:\t\w{8} +\t([a-z][\w.]*)", listing, re.MULTILINE))
    for name in ("p", "bare"):
        uses = instruction_uses(load_program(tmp_path / name))
        assert {instruction.mnemonic: count for instruction, count in uses.items()} == shown
