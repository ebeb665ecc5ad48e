"""Messages say where, what and how to mend it; no input gives a traceback or hangs."""

import re

import pytest
from assembler.helpers import error
from assembler.test_against_binutils import CASES
from assembler.test_course_files import SAME_CODE
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.assembler import DIALECTS, AssemblyError, assemble, assemble_text, elf_bytes, limits
from rvhd.assembler.data import DATA
from rvhd.assembler.directives import DESCRIPTIVE, DIRECTIVES
from rvhd.assembler.formats import listing
from rvhd.errors import RvhdError


def test_all_errors_come_at_once_in_order():
    source = "\tj finnish\n\tmull a0, a0, a0  # twice\nfinish:\tori t0, t0, 5000\n"
    assert error(source).splitlines() == [
        "t.s:1: error: undefined symbol 'finnish'; did you mean 'finish'?",
        "        j finnish",
        "          ^~~~~~~",
        "t.s:2: error: unknown instruction 'mull'; did you mean 'mul'?",
        "        mull a0, a0, a0  # twice",
        "        ^~~~",
        "t.s:3: error: 5000 (0x1388) is out of range: this operand takes -2048 to 2047; "
        "load it with 'li', then use 'or'",
        "    finish: ori t0, t0, 5000",
        "                        ^~~~",
        "3 errors",
    ]
    with pytest.raises(AssemblyError) as raised:
        assemble_text(source, "t.s")
    assert [(d.file, d.line) for d in raised.value.diagnostics] == [("t.s", n) for n in (1, 2, 3)]


def test_an_error_in_a_macro_shows_the_body_and_the_use():
    assert error(".macro m r\n  mv \\r, a0\n.endm\nm a1\nm a9").splitlines() == [
        "t.s:2: error: expected a register, not 'a9'; there are x0-x31, a0-a7, s0-s11 and t0-t6",
        "    mv a9, a0",
        "       ^~",
        "  in the macro used at t.s:5: m a9",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("li $t0, 4\nsyscall\nmflo $t1", "MIPS"),
        ("addiu $sp, $sp, -8", "MIPS"),
        ("lw $a0, 4($sp)", "MIPS"),
        (".set noreorder", "MIPS"),
        ("syscall", "'ecall'"),
        ("movl %eax, %ebx", "x86"),
        ("ldr r0, [r1]", "Arm"),
        ("fadd.s f0, f1, f2", "floating-point"),
        ("flw fa0, 0(a0)", "floating-point"),
        ("sd ra, 8(sp)", "RV64"),
        ("addiw a0, a0, 1", "RV64"),
        ("slli a0, a0, 32", "RV64"),
        ("li a0, 0x100000000", "RV64"),
        ("amoadd.d a0, a1, (a2)", "RV64"),
        ("call printf\ncall printf", "C library"),
        (".wrod 1", "unknown directive '.wrod'; did you mean '.word'?"),
        (".section .debug_info\n.bogus", "unknown directive"),
        ("hv.bnid.p a0, a1, a2", "did you mean 'hv.bind.p'?"),
        ("subi a0, a0, 1", "negated"),
        ("loop addi a0, a0, 1", "write 'loop:'"),
        ('.data\n.word 1\ntext .string "a"', "write 'text:'"),
        ("addi a0, a0, a1", "did you mean 'add'?"),
        ("li a0, a1", "did you mean 'mv'?"),
        ("mul a0, a0, 2", "with 'li' first"),
        ("add a0, a1", "write 'add rd, rs1, rs2' or 'add rd, rs1, imm'"),
        ("ecall 1", "write 'ecall'"),
        ("mv a0, zer0", "did you mean 'zero'?"),
        ("lw a0, 4(x32)", "x0-x31"),
        ("lw a0, a1", "0(a1)"),
        ("j ra", "'jr'"),
        ("lw a0, v(t0)\n.data\nv: .word 1", "load it with 'la'"),
        ("sw a0, v\n.data\nv: .word 1", "'sw rs2, label, rs1'"),
        ("csrr a0, mcuase", "did you mean 'mcause'?"),
        ("j Loop\nloop:", "did you mean 'loop'?"),
        ("j end", "undefined symbol 'end'"),
        ("#define N (2 * 2)\nli a0, N", "ends in .S"),
        ("j 1f", "no label '1:' after"),
        ("j 1b", "no label '1:' before"),
        ("a: nop\na: nop", "already defined at t.s:1"),
        ("j far\n.skip 1 << 20\nfar:", "'call' and 'tail'"),
        ("addi a0, a0, %pcrel_lo(.)", "label of the auipc"),
        ("li a0, 09", "octal"),
        ("li a0, 1.5", "not a whole number"),
        (".string 'hi'", "double quotes"),
        ("_start = begin", "undefined symbol 'begin'"),
        ("li a0, 1/0", "division by zero"),
        ("li a0, (1", "incomplete"),
        ('li a0, "a"', "'c'"),
        ("li a0, \u20131", "en dash"),
        (".string \u201chi\u201d", "quotation mark"),
        ('.string "hi', "no closing quote"),
        ("nop /* open\nret", "no closing */"),
        (".byte 256", "-128 to 255"),
        (".balign 3", "power of two"),
        (".align 64", ".balign"),
        (".skip 8\n.org 4", "move back"),
        (".bss\n.word 1", "only zeros"),
        (".data\nmain: li a0, 1", "put '.text'"),
        (".globl main\n.data\nmain: .word 1", "put '.text'"),
        ('.globl main\n.string "a"\nmain: li a7, 93\n.option norvc', "'.align 2'"),
        (".data 0x10100\n.word 1\n.text\n.skip 512", "overlaps .text"),
        (".if later\n.endif\nlater = 1", "known by this line"),
        (".if 1", "no .endif"),
        (".rept 2\nnop", "no .endr"),
        (".macro m\nnop", "no .endm"),
        (".endif", "no .if"),
        (".macro m a\n.endm\nm 1, 2", "too many arguments"),
        (".macro m(%a)\n.end_macro\nm(1, 2)", "takes 1 argument"),
        ('.include "absent.s"', "-I"),
        ('.error "too big"', "too big"),
        (".set a, b\n.set b, a\n.word a", "by itself"),
        ("a: .skip b - a + 1\nb:", "depends on itself"),
        # Limits
        (".macro m\nm\n.endm\nm", f"limit of {limits.NESTING}"),
        (".rept 1 << 40\nnop\n.endr", "statements"),
        (".macro m a\nm \\a\\a\n.endm\nm x", "characters"),
        (".irp a," + "x" * 60_000 + "\n" + ".word \\a\n" * 100_000 + ".endr", "64 MiB"),
        (".eqv A " + "x" * 60_000 + "\n" + ".ident A\n" * 1200, "64 MiB"),
        (".rept 100\n" * 5 + "la t0, x\n" + ".endr\n" * 5, "statements"),
        (".irp a, 0, 1, 2, 3\n" * 12 + "li t0, \\a\n" + ".endr\n" * 12, "statements"),
        (".skip 1 << 30", "256 MiB"),
        (".data\n.skip n\nn = 1 << 29", "256 MiB"),
        (".data\n.word 1:0x7fffffff", "256 MiB"),
        (".bss\n.skip 0x6fff0000\n.skip 0x8000", "0x70000000"),
        ("li a0, " + "-(" * 3000 + "x" + ")" * 3000, "nests too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_one_message_names_the_cause(source, message):
    report = error(source)
    assert message in report
    assert len(re.findall(r"^t\.s:\d+: error:", report, re.MULTILINE)) == 1


@pytest.mark.parametrize(
    "source",
    [
        "n = 1\n.rept 600\n.if n\n.rept 2000\nnop\n.endr\n.endif\nn = 0\n.endr",
        "n = 2000\n.rept 600\n.rept n\nnop\n.endr\nn = 0\n.endr",
        ".irp n, 2000" + ", 0" * 600 + "\n.rept \\n\nnop\n.endr\n.endr",
    ],
    ids=["condition", "symbol", "parameter"],
)
def test_an_inner_repeat_that_runs_once_is_counted_once(source):
    assert assemble_text(source).segments[0].size == 2000 * 4


def test_messages_stop_at_a_limit_and_hold_no_control_characters():
    report = error("bad\x1b[2J\n" * 5000)
    assert report.endswith(f"stopped after {limits.ERRORS} errors")
    assert "\x1b" not in report


def test_files_that_are_not_source(tmp_path):
    contents = {"UTF-8": "nop".encode("utf-16"), "ELF": b"\x7fELF\1", "no instructions": b"# x\n"}
    for message, content in contents.items():
        (tmp_path / "a.s").write_bytes(content)
        with pytest.raises(RvhdError, match=message):
            assemble(tmp_path / "a.s")
    for path in (tmp_path, tmp_path / "absent.s"):
        with pytest.raises(RvhdError, match="cannot read"):
            assemble(path)


TOKEN = re.compile(r"[\w.]+|\s+|.")
SEEDS = [*CASES.values(), *(course for course, _ in SAME_CODE)]
SEEDS += [f".data\nx: {name} 4, 2\n.word x" for name in sorted({*DATA, *DIRECTIVES} - DESCRIPTIVE)]
TOKENS = sorted({token for seed in SEEDS for token in TOKEN.findall(seed)})
TOKENS += ["\n", ",", " ", "-1", "0xffffffff", "1<<62", "²", "\udc80", "٣", '""', ".end_macro"] * 6


def mutated(random):
    tokens = TOKEN.findall("\n".join(random.choices(SEEDS, k=random.randint(1, 2))))
    for _ in range(random.randint(1, 4)):
        at = random.randrange(len(tokens) + 1)
        tokens[at : at + random.randrange(3)] = random.choices(TOKENS, k=random.randrange(3))
    return "".join(tokens)


def survives(source, dialect=None):
    try:
        program = assemble_text(source, dialect=dialect)
    except RvhdError as refusal:
        assert str(refusal).startswith("<text>:")
        return
    if sum(len(segment.data) for segment in program.segments) < 1 << 14:
        assert elf_bytes(program).startswith(b"\x7fELF")
        assert "Symbols:" in listing(program)


@settings(max_examples=30)
@given(st.randoms(use_true_random=True))
def test_damaged_programs_assemble_or_are_refused(random):
    for _ in range(40):
        survives(mutated(random), random.choice([None, None, None, *DIALECTS]))


@given(st.text())
def test_any_text_assembles_or_is_refused(text):
    survives(text)
