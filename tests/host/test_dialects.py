"""Each dialect's table, from the signs that choose it to what a program then sees."""

import json
import struct
from dataclasses import replace
from io import BytesIO

import pytest
from click.testing import CliRunner

from rvhd.assembler import AssemblyError, assemble_text, elf_bytes
from rvhd.assembler.disassembler import disassemble
from rvhd.assembler.host_calls import SERVED
from rvhd.cli import main
from rvhd.dialects import TABLES, VENUS
from rvhd.elf.note import note_bytes, read_note
from rvhd.simulator import Host, Machine, load_program


def run(source, dialect=None, stdin=b"", **options):
    program = assemble_text(source, "t.s", dialect=dialect) if isinstance(source, str) else source
    output = BytesIO()
    host = Host(BytesIO(stdin), output, output, **options)
    machine = Machine(program, engine="interpreter", host=host)
    return machine.run(100_000), output.getvalue().decode(), machine


def printed(*arguments, **options):
    outcome, output, _ = run(*arguments, **options)
    assert outcome.reason == "exit", outcome.message
    return output


def call(number):
    return f"\nli a7, {number}\necall\n"


HEX = call(34)
INT = call(1)
EXIT = call(93)
WORD = ".data\nw: .word 42\n.text\n"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("nop", "rars"),
        (EXIT, "rars"),
        (f"jal f{EXIT}f: ret", "rars"),
        (f".globl _start\n_start: {INT}", "rars"),
        (f".globl _start\n_start: {EXIT}", "gnu"),
        (f".option norvc{INT}", "gnu"),
        ("f: ret", "gnu"),
        ("1: j 1b", "gnu"),
        ("csrr a0, mscratch", "gnu"),
        (call(214) + INT, "gnu"),
        (call(260), "gnu"),
        (f"{WORD}li a0, -100\nla a1, w{HEX}", "gnu"),
        ("li t0, 0x10000000\nsb a0, 0(t0)", "gnu"),
        (".option norvc\nli a0, 10\necall", "venus"),
        ('.data\n.asciiz "a"', "venus"),
        (f'.data\n.asciiz "a"\n.text{INT}', "rars"),
        (f"sw a0 -4 sp{INT}", "ripes"),
        (f"sw a0 -4 sp{call(5)}", "rars"),
        (call(31), "ripes"),
        (f"{WORD}lui t0, 0x10000\nlw a0, 0(t0){INT}", "ripes"),
        (f"{WORD}lw a0, w\nlui t0, 0x10000\nsw a0, 0(t0){INT}", "rars"),
        (f"{WORD}lw a0, w\nlui t0, 0x10000\nor a0, a0, t0{INT}", "rars"),
    ],
)
def test_signs(source, name):
    assert assemble_text(source).dialect.name == name


@pytest.mark.parametrize(
    ("name", "addresses"),
    [
        ("gnu", [0x10000, 0x11000, 0x7FFFDFF0, 0, 0x12000]),
        ("rars", [0x400000, 0x10010000, 0x7FFFEFFC, 0x10008000, 0x10040000]),
        ("venus", [0, 0x10000000, 0x7FFFFFF0, 0x10000000, 0x10008000]),
        ("ripes", [0, 0x10000000, 0x7FFFFFF0, 0x10000000, 0x10001000]),
    ],
)
def test_memory_maps_hold_for_source_and_its_elf_file(name, addresses, tmp_path):
    program = assemble_text(f"{WORD}auipc s0, 0\nla s1, w\nsw s0, 0(sp)", dialect=name)
    (tmp_path / "t.elf").write_bytes(elf_bytes(program))
    for each in (program, load_program(tmp_path / "t.elf")):
        outcome, _, machine = run(each)
        registers = [machine.registers[register] for register in ("s0", "s1", "sp", "gp")]
        assert (outcome.reason, [*registers, machine.memory.brk]) == ("exit", addresses)


def test_disassembled_code_stays_at_address_zero():
    program = assemble_text(f"{WORD}lw a0, w{INT}", dialect="ripes")
    assert assemble_text("\n".join(disassemble(program))).segments == program.segments


def test_a_note_of_version_1_still_tells_venus():
    note = bytearray(note_bytes(replace(assemble_text("nop"), dialect=VENUS)))
    struct.pack_into("<I", note, 20, 1)
    assert read_note(bytes(note))["dialect"] is VENUS


def test_the_assembler_knows_every_call_that_the_host_serves():
    assert set(Machine(assemble_text("nop", dialect="gnu")).host._calls) == SERVED


@pytest.mark.parametrize("dialect", TABLES[1:], ids=lambda dialect: dialect.name)
def test_every_call_in_a_table_is_served(dialect):
    machine = Machine(replace(assemble_text("nop"), dialect=dialect))
    assert set(machine.host._calls) == dialect.calls.numbers


@pytest.mark.parametrize(
    ("source", "dialect", "output"),
    [
        (f"li a0, 5{call(9)}li a0, 1{call(9)}{HEX}", None, "0x10040008"),
        (f"{WORD}la t0, w\nli t1, 0x9000\nadd t0, t0, t1\nlw a0, 0(t0){INT}", None, "0"),
        (f".data\nb: .byte 1\n.dword 7\n.text\nlw a0, b + 4{INT}", None, "7"),
        (f".data\nb: .byte 0x105\n.text\nlbu a0, b{INT}", None, "5"),
        (f"nop\nhere: la a0, here{HEX}", None, "0x00400004"),
        (f"jal f\nf: mv a0, ra{HEX}", None, "0x00400004"),
        (f"lw a0, t{HEX}.data\nt: .word end\n.text\nend:", None, "0x00400010"),
        (f"lui a0, -1{INT}", None, "-4096"),
        (f".data\nw: .word 5 -2\n.text\nlw a0, w + 4{INT}", None, "-2"),
        (f"li a0, 3\nebreak{INT}ebreak", None, "3"),
        (f"li a0, -100{HEX}li a0, -100{call(35)}", None, f"0xffffff9c{2**32 - 100:b}"),
        (f".globl main\n.type main, @function\nmain: li a0, -100{HEX}", None, "0xffffff9c"),
        (f"li a0, -100\naddi a1, a0, 1{HEX}{call(10)}", None, "0xffffff9c"),
        (f"{WORD}lw a1, w\nli a0, -100{HEX}", None, "0xffffff9c"),
        (f"li a1, 0x12345\nli a0, -100{call(35)}", None, f"{2**32 - 100:b}"),
        (f"li a0, 7\nli a2, 0{call(63)}{INT}li a0, 7{call(57)}{INT}", None, "-17"),
        (f"li a0, 0xab{HEX}li a0, 5{call(35)}", "ripes", f"0x00ab0b{5:032b}"),
        (f"li t0, 9\nsw t0, 200(x0)\nsw t0, -8(x0)\nlw a0, 200(x0){INT}", "ripes", "9"),
        (f"li a0, 0x1ff\nandi a0, a0, MASK{INT}.equ MASK, 0xf0f", "ripes", "271"),
        (f"jal f{INT}j end\nf: li a0, 8\njalr x0, ra(0)\nend:", None, "8"),
        ("li t0, 6\nsw t0 -4 sp\nlw a1 -4 sp\nxori a1, a1, 0xfff\nli a0, 1\necall", None, "-7"),
        (
            "li a1, 3\nli a0, 9\necall\nli a0, 9\necall\nmv a1, a0\nli a0, 34\necall",
            None,
            "0x10008003",
        ),
    ],
)
def test_what_programs_print(source, dialect, output):
    assert printed(source, dialect) == output


FUNCTION = "double: add a0, a0, a0\nret\n"
MAIN = f".globl main\nmain: addi a0, a0, 1{INT}{call(10)}"


@pytest.mark.parametrize(
    ("before", "dialect", "output"),
    [
        ("li a0, 20\n", None, "21"),
        (f"li a0, 20\ncall main{call(10)}", None, "21"),
        (f"li a0, 20\njal setup\nj main\nsetup: j double\n{FUNCTION}", None, "41"),
        (FUNCTION, None, "1"),
        (FUNCTION, "rars", ""),
        ("li a0, 20\n", "gnu", "1"),
    ],
)
def test_where_a_program_with_a_main_starts(before, dialect, output):
    assert printed(before + MAIN, dialect) == output


def test_two_starts_stop_with_both():
    source = f"li a0, 20{INT}{call(10)}{MAIN}"
    with pytest.raises(AssemblyError, match=r"(?s)t\.s:\d+.*--dialect rars.*--entry main"):
        assemble_text(source, "t.s")
    assert printed(assemble_text(source, entry="main")) == "1"
    assert printed(f"quit: {call(10)}{MAIN}j quit") == "1"


def test_jupiters_read_is_not_taken_for_atoi():
    source = ".globl __start\n__start: li a0, 5\necall"
    with pytest.raises(AssemblyError, match=r"(?s)t\.s:3.*Jupiter.*--dialect venus"):
        assemble_text(source, "t.s")
    assert "reads no input" in run(source, "venus")[0].message


@pytest.mark.parametrize(
    ("source", "dialect", "advice"),
    [
        ("sw a0, 64(x0)", None, "--dialect venus or ripes has memory there"),
        ("li t0, 0x10010000\nsw a0, 0(t0)", "gnu", "--dialect rars, venus or ripes has memory"),
        ("li t0, 0x80000000\nsw a0, 0(t0)", None, "--system virt has memory there"),
        ("li t0, 0xffff0000\nsw a0, 12(t0)", "gnu", "--dialect rars has it"),
        ("ebreak", "gnu", "--dialect rars, venus or ripes passes it"),
        (call(5), "ripes", "--dialect rars has such a call"),
        (call(222), "rars", "--dialect gnu has such a call"),
        ("li a0, 17\necall", "rars", "--dialect venus has such a call"),
    ],
)
def test_a_fault_names_what_would_avoid_it(source, dialect, advice):
    outcome = run(source, dialect)[0]
    assert outcome.reason == "fault" and advice in outcome.message


def test_an_unknown_linux_call_fails_with_one_note():
    outcome, output, _ = run(call(260) + call(261) + EXIT)
    assert (outcome.exit_code, output.count("\n")) == (-38, 1)
    assert "no host call 260" in output


def test_rars_console():
    source = f"""
        li s0, 0xffff0000
        sb s0, 16(s0)
        next: lw t0, 0(s0)
        beqz t0, next
        lw a0, 4(s0)
        busy: lw t0, 8(s0)
        beqz t0, busy
        xori t1, a0, 32
        sw t1, 12(s0)
        li t0, 'z'
        bne a0, t0, next
        {EXIT}
    """
    _, output, machine = run(source, stdin=b"quiz!")
    assert output == "QUIZ"
    assert not machine.report().system.devices


def test_ripes_open_flags(tmp_path):
    def write(flags):
        opening = f"la a0, name\nli a1, {flags}{call(1024)}"
        return f"{opening}la a1, name\nli a2, 2{call(64)}{INT}"

    source = '.data\nname: .string "log"\n.text\n'
    source += write(0x1101) + write(0x2001) + write(0x301) + write(1)
    assert printed(source, "ripes", folder=tmp_path) == "22-12"
    assert (tmp_path / "log").read_text() == "lolo"


@pytest.mark.parametrize(
    ("source", "status", "ending"),
    [
        (f"li a0, 4{EXIT}", 4, "an exit call"),
        ("li a0, 4\nret", 4, "a return from the entry point"),
        ("main: jal cube\nj main\ncube: li a0, 4", 0, "running off the end of cube"),
        ("main: jal f\nj end\nf: ret\nend: li a0, 4", 0, "running off the end of main"),
        ("main: li a0, 1\necall\nli a0, 4", 4, "running off the end of main"),
        ("park: j park", 0, "a jump to itself"),
    ],
)
def test_endings(source, status, ending):
    outcome, _, machine = run(source)
    assert (outcome.exit_code, str(machine.ending)) == (status, ending)


LIBRARY = """
#define OPEN 13
.globl read_all, scramble
read_all:
    li a2 0
    li a0 OPEN
    ecall
    #OPEN_HOOK
    bltz a0 leave
    mv s0 a0
    li s1 0
more:
    mv a1 s0
    addi a2 sp -8
    li a3 4
    li a0 14
    ecall
    addi s1 s1 1
    bgez a0 more
    mv a0 s1
leave:
    ret
scramble:
    li a7 0x7ea57ea5
    ret
"""
DRIVER = """
.import ../src/library.s
lw a1 4(a1)
jal scramble
jal read_all
mv a1 a0
li a0 17
ecall
"""


def test_a_venus_project_with_imports_hooks_and_files(tmp_path, monkeypatch):
    for name, text in {"src/library.s": LIBRARY, "tests/t.s": DRIVER, "input": "sevenb!"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "tests")
    words = ["run", "t.s", "../input", "--folder", "..", "--cwd", ".", "--json", "report.json"]
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 3, result.stderr
    assert "venus dialect, by its host calls; entered at t.s:3; ended by an exit" in result.stderr
    report = json.loads((tmp_path / "tests/report.json").read_text())
    assert (report["dialect"], report["entry"], report["ending"]["kind"]) == (
        "venus",
        0,
        "exit call",
    )
    assert CliRunner().invoke(main, [*words, "--def", "A=1;#OPEN_HOOK=li a0 -2"]).exit_code == 254


@pytest.mark.parametrize("directive", [".equ N, 1", ".zero 4", ".long 0"])
def test_a_directive_that_ripes_shares_with_gnu_keeps_gnus_alignment_and_digits(directive):
    data = f".data\n.byte 1\n.align 2\nv: .byte 2\n{directive}\n.text\n"
    source = f"{data}la a0, v\nandi a0, a0, 7{HEX}"
    assert printed(source) == "0x00000004"
