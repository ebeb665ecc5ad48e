"""Files written for RARS, Venus and Ripes run as they do there."""

import pytest
from assembler.helpers import code, data, error, read, run, words

from rvhd.assembler import assemble, assemble_text

PRINT_A0 = "\nli a7, 1\necall\n"

SAME_CODE = [
    ("addi a0 a0 -1", "addi a0, a0, -1"),
    ("addi a0,a0 -1,", "addi a0, a0, -1"),
    ("ADDI A0, X0, +5", "addi a0, zero, 5"),
    ("addi, a0, a0, 1", "addi a0, a0, 1"),
    ("lw t0 -4(sp)", "lw t0, -4(sp)"),
    ("lw t0 (sp)", "lw t0, 0(sp)"),
    ("lw t0, 8 (sp)", "lw t0, 8(sp)"),
    ("sw t0 -8 ( sp )", "sw t0, -8(sp)"),
    ("lw t0 8 sp", "lw t0, 8(sp)"),
    ("li t0 -7", "li t0, -7"),
    ("li a0 ' '\nli a1 '\\0'\nli a2 ','", "li a0, 32\nli a1, 0\nli a2, 44"),
    ("li a0, 'é'", "li a0, 233"),
    ("li\u00a0a0,\u00a05", "li a0, 5"),
    (
        "jalr x0 x1 0\njalr ra t0 -4\njalr t0 8\njalr x0, 4, t1",
        "ret\njalr -4(t0)\njalr 8(t0)\njr 4(t1)",
    ),
    ("x:b x", "j ."),
    ("x: beq a0 a1 x\njal ra x", "beq a0, a1, .\njal .-4"),
    ("csrw t0, mtvec", "csrw mtvec, t0"),
    ("csrrw zero, 0x305, t0", "csrw mtvec, t0"),
    ("lui t0 %hi(0x12345)\naddi t0 t0 %lo(0x12345)", "li t0, 0x12345"),
    (
        "li a0, N\nli a1, BIG\nlw a2, N(sp)\n.equ N, 8\n.equ BIG 0x12345",
        "li a0, 8\nli a1, 0x12345\nlw a2, 8(sp)",
    ),
    (".eqv i, t0\n.eqv STEP -4\naddi i i STEP", "addi t0, t0, -4"),
    (".equ i, t0\nmv i, a0\n.equ i, t1\nmv i, a0", "mv t0, a0\nmv t1, a0"),
    (
        ".eqv SLOT 4(sp)\n.eqv CLEAR add t2, zero, zero\nlw a0, SLOT\nCLEAR",
        "lw a0, 4(sp)\nadd t2, x0, x0",
    ),
    ("#define N 4\n#define i s0 # index\nli i N", "li s0, 4"),
    ("#define t0 4\n#define N 4\n.ifndef N\nN = 5\n.endif\nli t0, N", "li t0, 5"),
    (".data:\n.word 1\n.text:\nnop", "nop"),
    (".eqv A s0\n.eqv B A\nmv B, a0", "mv s0, a0"),
]


@pytest.mark.parametrize(("course", "gnu"), SAME_CODE)
def test_spellings(course, gnu):
    assert code(course) == code(gnu)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (".word 7:3", words(7, 7, 7)),
        (".eqv N 2\n.word -1 : N, 5", words(-1, -1, 5)),
        (".word 1 2\n 3, 4\n\n # more\n -5 -6\n 9:2", words(1, 2, 3, 4, -5, -6, 9, 9)),
        ("t: .word\n 1, 2,\n 3,", words(1, 2, 3)),
        (".word 1\nnext: 2\n next, next", words(1, 2, 0x10010004, 0x10010004)),
        (".byte 'a' 'b'\n '\\n'", b"ab\n"),
        ('.string "a"\n "b", "c"', b"a\0b\0c\0"),
        (
            '.asciz "é#;"\n.byte 1\n.half 2\n.byte 3\n.dword 4',
            b"\xc3\xa9#;\0\1\2\0\3" + bytes(3) + words(4, 0),
        ),
        ('.asciiz "a"\n.align 0\n.word 1', b"a\0" + words(1)),
        (".float 1.5 -2\n 1e0:2", words(0x3FC00000, 0xC0000000, 0x3F800000, 0x3F800000)),
        ('.base64 "AQID"\n.byte 4 5', b"\1\2\3\4\5"),
        (".word 1 2 -3", words(1, 2, -3)),
    ],
)
def test_data(source, expected):
    assert data(".data\n" + source) == expected


def test_comparisons_that_venus_adds():
    for name, results in {"seq": "010", "sne": "101", "sge": "011", "sle": "110"}.items():
        lines = (f"li t0, {n}\nli t1, 5\n{name} a0, t0, t1{PRINT_A0}" for n in (-1, 5, 6))
        assert run("".join(lines))[0] == results


STRING_THEN_WORD = '.data\ns: .string "ab"\nw:\n.word 1\n.text\n'


@pytest.mark.parametrize(
    ("rest", "dialect", "offset"),
    [
        ("ret", None, 3),
        ("li a7, 93\necall", None, 4),
        ("li a7, 10\necall", None, 4),
        ("li a0 1", None, 4),
        (".type s, @object\nli a7, 10\necall", None, 3),
        ("nop", "rars", 4),
        ("li a0 1", "gnu", 3),
        ("nop", "venus", 3),
    ],
)
def test_words_are_aligned_in_files_that_are_not_gnus(rest, dialect, offset):
    program = assemble_text(STRING_THEN_WORD + rest, dialect=dialect)
    assert program.symbol("w").address - program.symbol("s").address == offset
    assert read(program, "w", 4) == words(1)


def test_align_counts_bytes_in_ripes():
    assert len(data(".data\n.byte 1\n.align 4\n.byte 2", dialect="ripes")) == 5


def test_leading_zeros_are_decimal_in_venus():
    assert code("li a0, 010\nli a1, 09", dialect="venus") == code("li a0, 10\nli a1, 9")
    assert run("li a1, 010\nli a0, 17\necall") == ("", 10)


@pytest.mark.parametrize("alignment", [".align 2\n", ""])
def test_code_after_a_string_in_the_text_section(alignment):
    source = f'.globl main\ntext: .string "hi"\n{alignment}main: la a0, text\nli a7, 4\necall'
    assert run(source) == ("hi", 0)


def test_rars_macros():
    source = r"""
        .macro done
            li a7, 10
            ecall
        .end_macro
        .macro print (%text)
            .data
        label: .string %text
            .text
            la a0, label
            li a7, 4
            ecall
        .end_macro
        .macro print %text, %value
            print (%text)
            add a0, zero, %value
            li a7, 1
            ecall
        .end_macro
        .macro for (%i, %from, %to, %body)
            li %i, %from
        again: %body ()
            addi %i, %i, 1
            li t6, %to
            ble %i, t6, again
        .end_macro
        .macro body()
            print(", %i=", t0)
        .end_macro
            print ("(a, b)")
            for (t0, 1, 2, body)
            for t0 7 7 body
            print "!" -3
            done
            print("never")
    """
    assert run(source) == ("(a, b), %i=1, %i=2, %i=7!-3", 0)


@pytest.mark.parametrize(
    ("source", "readings"),
    [
        (".data\n.word 5 -2", ["one value, 3", "5 and -2"]),
        ("nop\nbeq a0, a1, 8", ["absolute address 0x8", "8 bytes from"]),
        ("nop\njal ra, -4", ["0xfffffffc", "'.-4'"]),
        ("nop\nli a0, 1 ; load one", ["'load one' is another statement", "comment"]),
        ("nop\nli a0, 1 ; add the first number\nnop ; it's done", ["comment"]),
        ("nop\n; li a0, 5", ["another statement", "comment"]),
        (".data\n.word 5 ; 10", ["another statement", "comment"]),
        ('.data\n.word 5 -2\n.asciiz "a"\n.type x, @object', ["one value"]),
    ],
)
def test_two_readings_stop_with_both(source, readings):
    message = error(source)
    assert message.count("error:") == 1
    for part in ["t.s:2:", "--dialect gnu", "--dialect rars", *readings]:
        assert part in message


def test_the_dialect_or_the_rest_of_the_file_settles_two_readings():
    pair = ".data\n.word 5 -2\n.text\n"
    assert data(pair, dialect="gnu") == data(pair + ".option norvc") == words(3)
    assert data(pair, dialect="ripes") == data(pair + "li a0 1") == words(5, -2)
    assert data(pair + "li a0, 10\necall") == words(5, -2)
    assert data(".data\n.word 5 - 2, 5-2, (5 -2)") == words(3, 3, 3)
    assert code("beq a0, a1, 8\njal ra -4", dialect="venus") == code("beq a0, a1, .+8\njal .-4")
    assert code("beq a0 a1 8") == code("beq a0, a1, .+8")
    assert code("nop ; ret /* it's\n; ret\nret", dialect="rars") == code("nop; ret")


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        ("li a7, 1\nli a0, 10\necall\nli a0, 4\necall", "a7"),
        ("li a7, 1\nj 1f\n1: li a0, 10\necall", "a7"),
        ("li a7, 11\ncall f\nret\nf: li a0, 10\necall\nret", "a7"),
        ("jal f\nli a0, 4\necall\nf: li a7, 1\nret", "a7"),
        ("lw a7, 0(sp)\nli a0, 1\necall", "a7"),
        ("mv a7, a0\nbeqz a1, 1f\nj 1f\n1: mv a0, a1\necall", "a7"),
        ("nop", "a7"),
        ("li a0, 10\necall", "venus"),
        ("mv a0, s0\necall", "venus"),
        ("li a0, 10\necall\nli a7, 1", "venus"),
        ("li a7, 10\n1: addi t0, t0, 1\nblt t0, a7, 1b\nli a0, 1\necall", "venus"),
        ("lw a7, 0(sp)\nmv a1, a7\nli a0, 1\necall", "venus"),
        ("li a7, 4\njal f\nli a0, 1\necall\nf: add a1, a6, a7\nret", "venus"),
        ("li a7, 4\n1: beqz t0, 2f\nadd a1, a1, a7\nj 1b\n2: li a0, 1\necall", "venus"),
        ("li a7, 10\nli a1, 3\nli a0, 1\necall\nli a0, 10\necall", "venus"),
        ("jal f\nmv a0, s0\necall\nli a0, 17\necall\nf: li a7, 0x5eed1234\nret", "venus"),
        ("li a0, 1\nli a1, 0\nli a7, 64\necall\nli a0, 10\nli a7, 93\necall", "a7"),
        ("csrw mtvec, t0\nli a0, 1\necall", "a7"),
    ],
)
def test_host_calls_are_decided_once(source, calls):
    assert assemble_text(source).dialect.calls.number_register == (10 if calls == "venus" else 17)


@pytest.mark.parametrize(
    ("source", "entry"),
    [
        ("ret\n.globl main\nmain: nop\n_start: nop", 8),
        ("ret\n.globl main\nmain: nop", 4),
        (".globl __start, main\nmain: nop\n__start: nop", 4),
        ("nop\nmain: nop", 0),
        (".word 7\nnop", 4),
    ],
)
def test_entry(source, entry):
    assert assemble_text(source).entry == 0x10000 + entry


@pytest.mark.parametrize(
    "source",
    [
        ".data\n.word 42\n.text\nlui t0, 0x10010\nlw a0, 0(t0)",
        ".data\n.word 42\n.text\nli t0, 0x10000000\nlw a0, 0(t0)",
        ".data\n.word 0, 42\n.text\nlw a0, 0x10010004",
        "li t0, 0x10010000\nli t1, 42\nsw t1, 0x100(t0)\nlw a0, 0x10010100",
        "li t1, 42\nsw t1, 0x10040000, t0\nlw a0, 0(t0)",
        ".data 0x10010100\n.word 42\n.text 0x400000\nli t0, 0x10010100\nlw a0, (t0)",
        "li t1, 42\nsw t1, -8(gp)\nlw a0, -8(gp)",
        ".extern total 4\nli t1, 42\nsw t1, total, t0\nlw a0, total",
    ],
)
def test_data_lies_where_the_course_tool_has_it(source):
    assert run(source + PRINT_A0) == ("42", 0)


def test_venus_imports_each_file_once(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "main.s").write_text(
        ".import lib/a.s\n.import lib/b.s\n.globl main\nmain: jal a\nloop: li a0 17\necall"
    )
    (tmp_path / "lib/a.s").write_text(".import ../lib/b.s\n.globl a\na: loop: j b")
    (tmp_path / "lib/b.s").write_text(".globl b\nb: li a1 9\nret")
    assert run(assemble(tmp_path / "main.s")) == ("", 9)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_files_as_editors_save_them(tmp_path, ending, encoding):
    text = ending.join([".data", 's: .string "é" # café', ".text", "nop # größer", ""])
    (tmp_path / "a.S").write_bytes(text.encode(encoding))
    program = assemble(tmp_path / "a.S")
    assert program.segments[1].data == "é\0".encode(encoding.removesuffix("-sig"))
    assert [line.number for line in program.lines] == [4]
    assert program.lines[0].text.encode().startswith(b"nop # gr")
