"""Random and chosen programs give the bytes and symbols that GNU as and ld give."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.assembler.csr_names import CSR_NUMBERS
from rvhd.isa import REGISTER_NUMBERS

# The spellings are listed here afresh, so that none is missed by both the table and its test.
SPELLINGS = {
    "add sub sll slt sltu xor srl sra or and sgt sgtu": ["r,r,r"],
    "mul mulh mulhsu mulhu div divu rem remu": ["r,r,r"],
    "addi slti sltiu xori ori andi add slt sltu xor or and": ["r,r,i", "r,r,%lo(d)"],
    "slli srli srai sll srl sra": ["r,r,u"],
    "lui auipc": ["r,U", "r,%hi(d)", "r,%hi(w)"],
    "lb lh lw lbu lhu": ["r,i(r)", "r,(r)", "r,d", "r,%lo(d)(r)", "r,(i)(r)", "r,%lo(w)(r)"],
    "sb sh sw": ["r,i(r)", "r,(r)", "r,d,r", "r,%lo(d)(r)", "r,(%lo(d))(r)"],
    "beq bne blt bge bltu bgeu bgt ble bgtu bleu": ["r,r,l"],
    "beqz bnez blez bgez bltz bgtz jal": ["r,l"],
    "j jal call tail": ["l"],
    "call": ["r,l", "l@plt"],
    "jump": ["l,r"],
    "jr jalr": ["r", "r,i", "i(r)", "(r)"],
    "jalr": ["r,r", "r,r,i", "r,i(r)"],
    "mv move not neg seqz snez sltz sgtz zext.b zext.h sext.b sext.h": ["r,r"],
    "li": ["r,w", "r,i", "r,%lo(d)"],
    "la lla": ["r,w", "r,d", "r,l"],
    "nop ret ecall ebreak scall sbreak unimp fence fence.i fence.tso mret sret wfi": [""],
    "fence": ["o,o"],
    "csrrw csrrs csrrc": ["r,c,r", "r,c,u"],
    "csrrwi csrrsi csrrci": ["r,c,u"],
    "csrw csrs csrc": ["c,r", "c,u"],
    "csrwi csrsi csrci": ["c,u"],
    "csrr": ["r,c"],
    "rdcycle rdcycleh rdtime rdtimeh rdinstret rdinstreth": ["r"],
    ".insn": [
        *("r CUSTOM_0,3,u,r,r,r", "r 0x43,1,2,r,r,r,r", "r4 MADD,1,2,r,r,r,r"),
        *("i OP_IMM,7,r,r,i", "i LOAD,2,r,i(r)", "s STORE,1,r,i(r)", "sb BRANCH,1,r,r,l"),
        *("b 0x63,5,r,r,l", "u LUI,r,U", "uj JAL,r,l", "j 0x6f,r,l", "0x00a00513", "4,0x13"),
    ],
}
FORMS = [(m, f) for names, forms in SPELLINGS.items() for m in names.split() for f in forms]
LABELS = 6


def number(random, low, high):
    value = random.choice([low, high, 0, random.randint(low, high), random.randint(low, high)])
    return random.choice([str, hex, bin, lambda n: f"{n:#o}".replace("0o", "0")])(value)


def operands(random, form):
    word = random.choice([0x7FF, 0x800, 0xFFF, 0x1000, 0x7FFFF800, 0xFFFFF800, 0x12345000])
    choices = {
        "r": lambda: random.choice(list(REGISTER_NUMBERS)),
        "i": lambda: number(random, -2048, 2047),
        "u": lambda: number(random, 0, 31),
        "U": lambda: number(random, 0, 0xFFFFF),
        "w": lambda: random.choice([str(word), number(random, -(2**31), 2**32 - 1)]),
        "d": lambda: f"table{random.randint(-8, 5000):+}",
        "l": lambda: f"label{random.randrange(LABELS)}",
        "o": lambda: random.choice(["iorw", "rw", "r", "w", "io", "ow", "i"]),
        "c": lambda: random.choice([*CSR_NUMBERS][:-4] if random.random() < 0.8 else ["0x7c0"]),
    }
    separator = random.choice([",", ", ", " , ", ",\t"])
    text = re.sub(r"(?<![\w%@])[riuUwdloc]\b(?! \w)", lambda m: choices[m[0]](), form)
    return text.replace(",", separator)


def with_labels(random, lines):
    for label in range(LABELS):
        lines.insert(random.randint(0, len(lines)), f"label{label}:")
    return "\n".join([*lines, ".data", "table: .word 1"])


@settings(max_examples=12)
@given(st.randoms(use_true_random=True))
def test_every_spelling_of_every_instruction(binutils, random):
    lines = [f"{mnemonic} {operands(random, form)}" for mnemonic, form in FORMS * 3]
    random.shuffle(lines)
    # A random `li a0` before an `ecall` can look like one of Venus's calls.
    binutils.agrees(with_labels(random, lines), dialect="gnu")


def test_every_csr_name(binutils):
    older = ("mbadaddr", "sbadaddr", "sptbr", "mucounteren")
    binutils.agrees("\n".join(f"csrr a0, {name}" for name in CSR_NUMBERS if name not in older))


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_branches_at_the_edge_of_their_reach(binutils, random):
    pieces = [
        lambda: f"beq a0, a1, label{random.randrange(LABELS)}",
        lambda: f"bltz a0, label{random.randrange(LABELS)}",
        lambda: f".skip {4 * random.choice([1, 2, 500, 508, 510, 1010, 1016, 1018, 1020, 1022])}",
        lambda: random.choice(["nop", "nop", ".align 3", ".balign 16", ".p2align 4,,8"]),
    ]
    lines = [random.choice(pieces)() for _ in range(random.randint(4, 24))]
    binutils.agrees(with_labels(random, lines))


OPERATORS = ["+", "-", "*", "|", "&", "^", "!", "==", "!=", "<>", "<", ">", "<=", ">=", "&&", "||"]


def expression(random, depth):
    if depth == 0 or random.random() < 0.2:
        return random.choice([number(random, 0, 40), number(random, 0, 2**33), "'a'", "K", "'\\n'"])
    left, right = expression(random, depth - 1), expression(random, depth - 1)
    shape = random.randrange(6)
    if shape == 0:
        return random.choice("-~!+") + left
    if shape == 1:
        return f"({left})"
    if shape == 2:
        return f"{left} {random.choice(['<<', '>>', '/', '%'])} {random.randint(1, 40)}"
    return f"{left} {random.choice(OPERATORS)} ({right})"


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_operators_and_their_precedence(binutils, random):
    lines = [f".quad {expression(random, 4)}" for _ in range(150)]
    binutils.agrees("\n".join([".data", "K = -77", *lines]))


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_data_sections_and_files(binutils, random):
    def line(file):
        other = f"shared{random.randrange(2)}"
        return random.choice(
            [
                f".byte {number(random, -128, 255)}, {number(random, 0, 255)}",
                f".half {number(random, -32768, 65535)}",
                f".word {number(random, -(2**31), 2**32 - 1)}, {other} + 3, ., own - .",
                f".dword {number(random, 0, 2**64 - 1)}",
                '.ascii "a\\tb\\\\\\"\\101\\x41 # ;", "é"',
                '.string "one", "two"',
                f".zero {random.randrange(1, 9)}",
                f".space {random.randrange(1, 9)}, 0xAB",
                f".fill {random.randrange(4)}, {random.randrange(1, 9)}, 0x01020304",
                f".align {random.randrange(6)}",
                f".balign {2 ** random.randrange(5)}, 7, {random.randrange(1, 9)}",
                f".uleb128 {number(random, 0, 2**40)}; .sleb128 {number(random, -(2**40), 99)}",
                f".float {random.randrange(-999, 999) / 8}; .double {random.random()}",
                ".section " + random.choice([".data", ".rodata", '.sdata,"aw"', ".data.x"]),
                f".data {random.randrange(3)}",
                f".pushsection .bss; .skip {random.randrange(1, 9)}; .popsection",
                f".pushsection .text; la a0, {other}; lw a1, own; .popsection",
                f".pushsection .text; bnez a0, entry{file}; .popsection",
            ]
        )

    def source(file):
        lines = [line(file) for _ in range(25)]
        for label in ("own: .byte 1", f".globl shared{file}; shared{file}: .byte 2"):
            lines.insert(random.randint(0, len(lines)), label)
        return "\n".join([f".globl entry{1 - file}", f"entry{1 - file}: nop", ".data", *lines])

    binutils.agrees(source(0), source(1))


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_merged_strings_and_constants(binutils, random):
    def source(file):
        lines = []
        for index in range(random.randint(1, 12)):
            name = f"s{file}_{index}"
            text = "".join(random.choices("ab", k=random.choice([0, 1, 1, 2, 4, 5, 5, 9])))
            lines += random.choice(
                [
                    [
                        '.section .rodata.str1.4,"aMS",@progbits,1',
                        ".align 2",
                        f'{name}: .string "{text}"',
                    ],
                    ['.section .rodata.str1.1,"aMS",@progbits,1', f'{name}: .string "{text}"'],
                    [
                        '.section .srodata.cst4,"aM",@progbits,4',
                        ".align 2",
                        f"{name}: .word {len(text)}",
                    ],
                ]
            )
            lines += [".text", f"la a0, {name}"]
        return "\n".join(lines)

    binutils.agrees(source(0), source(1))


CASES = {
    "numeric labels": "1: j 1f; 2: j 1b; 1: j 2b; j 1b; 10: j 10b; j 0f; 0: beqz a0, 0b",
    "pc-relative pairs": """
        j 2f
        3: lw a1, %pcrel_lo(2f)(a0)
        1: auipc a0, %pcrel_hi(v + 0x800)
        nop
        sw a1, %pcrel_lo(1b)(a0)
        2: auipc a0, %pcrel_hi(v); j 3b
        .data; v: .word 1""",
    "%lo takes what follows": "lui a0, %hi(v)+4096; addi a0, a0, %lo(v)+4; .data; v: .word 1",
    "symbols named as registers": """
        lui a0, %hi(s1); lw a0, %lo(s1+4)(a0); la a1, x1; call t0; lla a0, s1 +4; lw a0, a1
        t0: j t0
        .size t0, .-t0
        .data; s1: .word s1+4, x1; x1: a1: .word (s1)""",
    "redefinition": """
        .data; .word late; .set n, 1; .word n; n = n + 1; .word n; .equ n, n * 8; .word n
        late = 5; late = 6; .word late
        .eqv twice, n * 2; .word twice; n = 1; .word twice; .equiv once, 3; .byte once""",
    "differences": """
        li a0, 5
        .data; a: .ascii "hello"; length = . - a; .align 3; b: .word c - b, b - a, length
        .skip d - c; c: .byte 1, 2; d: .skip 200; e: .half (e - a) / 2
        f: .byte 1, 2; g: .text; li a1, length; .if g - f == 2; ret; .endif""",
    "a branch that fits only if it stays short": """
        bltz a0, 1f; bltz a0, 1f; beqz a0, 1f; .skip 4084; beqz a0, 1f; 1: .skip 4088
        2: bltz a0, 3f; beqz a0, 2b; .skip 4084; 3: nop""",
    "aliases": "f: nop; .set g, f + 4; .set h, later; beqz a0, g; beqz a0, h; later: call g",
    "org": ".data; a: .byte 1; .org 8; .byte 2; .org a + 20, 7; . = . + 3; .byte 3",
    "padding in code": "nop; .byte 1; .align 3; nop; .half 1; .align 4; nop; .balign 8, 0; .byte 1",
    "data in code": "nop; .byte 1; .align 2; .word 5; .byte 1; .balignw 8, 0x1234; .p2alignl 4, 5",
    "sections": """
        .section .text.b; nop; .section .text.startup,"ax"; ret; .section .init,"ax"; ecall
        .text; j 1f; .text 1; 1: li a0, 1; .text 0; li a0, 2; .section .text.unlikely; wfi
        .section .mine,"aw"; .word 1; .previous; mret; .section .fast,"ax",@progbits; ret
        .section .sbss,"aw",@nobits; z: .zero 4; .section .srodata,"a"; .word z
        .section .rodata; .word _end, __bss_start, _edata; .subsection 1; .byte 1""",
    "common": "nop; .local a; .comm a,5,4; .lcomm b,3; .lcomm c,16; .comm d,8,8; .bss; e: .zero 1",
    "weak": ".weak absent, w; la a0, absent; beqz a0, w; w: ret; .data; .word absent, w",
    "global pointer": 'la gp, __global_pointer$; .data; .skip 5000; .section .sdata,"aw"; .word 1',
    "thread-local": """
        .globl _start
        _start: lui a0, %tprel_hi(.Lt); add a0, a0, tp, %tprel_add(.Lt)
        lw a0, %tprel_lo(.Lt)(a0)
        .section .tdata,"awT",@progbits; .skip 3000; .Lt: .word 1""",
    "macros": r"""
        .macro put a, b=7, c:req, rest:vararg
          .word \a, \b, \c
          .ifnb \rest
            .byte \rest
          .endif
        .endm
        .macro count n
          .if \n == 0
            .exitm
          .endif
          name\@: .byte \n
          count "(\n - 1)"
        .endm
        .macro outer name
          .macro \name\()_inner x
            .ascii "\name\x"
          .endm
        .endm
        .data
        put 1, 2, 3
        put 1 2 3 4, 5
        PUT 1,, c=9
        put 1 + 2, 3 * 4 5
        put 1 -2, (3), 4
        count 3
        outer my
        my_inner 5
        .purgem put
        .macro put s; 1: .asciz "\s"; .endm
        put "a, b c"
        .word 1b""",
    "a macro replaces an instruction": r"nop; .macro nop; ret; .endm; nop",
    "statements as arguments": r'.macro twice code; \code; \code; .endm; twice "nop; ret"',
    "alternate macros": r"""
        .altmacro
        .macro save n
          sw x\n, n*4(sp)
        .endm
        .set i, 3
        .rept 3; save %i; .set i, i + 1; .endr""",
    "repeats": r"""
        .irp r, a0, a1 a2
          .irpc n, 123
            addi \r, \r, \n
          .endr
          .rept 2; nop; .endr
        .endr
        .rept 0; bad; .endr
        .irp x; li a0, 1\x; .endr
        i = 0; .data; .rept 300; .half i * i % 999; i = i + 1; .endr""",
    "conditions": r"""
        .data; A = 2
        .if A == 1; .byte 1; .elseif A == 2; .byte 2; .if 0; x; .else; .byte 3; .endif
        .else; .byte 4; .endif
        .ifdef A; .byte 5; .endif; .ifndef B; .byte 6; .endif; .ifdef later; .byte 7; .endif
        .ifc a,a; .byte 8; .endif; .ifnc a,b; .byte 9; .endif; .ifeqs "x","x"; .byte 10; .endif
        .ifeq 0; .byte 11; .endif; .ifgt -1; .byte 12; .endif; .ifle 0; .byte 13; .endif
        .if 0; .if 1; bad; .else; worse; .endif; .endif
        later: .byte 14
        .end
        not read""",
    "comments": """
        li a0, '#' # a "quote
        /* several
           lines */ li a1, /* within */ ';'
        li a2, '"'; li a3, '\\''; li a4, 'a; li a5, ','
        .data; .ascii "/* kept */ // too"
        spaced : .WORD 1U, 2ULL, 1,,2""",
    "absolute targets": ".type f, @function; f: j 0x10000; beqz a0, 0x10010; call 0x20000; j .+8",
    "strings": '.data; .string16 "ab"; .string32 "c"; .asciz "a" "b"; .ascii "\\q\\1234\\x4142"',
}


@pytest.mark.parametrize("source", CASES.values(), ids=CASES)
def test_chosen_programs(binutils, source):
    binutils.agrees(source)


def test_a_strong_definition_replaces_weak_and_common_ones(binutils):
    binutils.agrees(
        ".weak f; f: ret; call f; la a0, v; la a0, c; .comm v, 4; .comm c, 4, 4",
        ".globl f, v; nop; f: ret; .comm c, 32, 4; .data; v: .word 9; .size v, 4",
    )
