"""Compressed code has the bytes that GNU as gives it, and reads as objdump reads it."""

import random
import re
from itertools import product
from pathlib import Path

import pytest
from assembler.helpers import Binutils, code, error, read, run
from compressed.programs import ISA, random_source

from rvhd.assembler import assemble_text
from rvhd.assembler.disassembler import disassemble, disassemble_word
from rvhd.assembler.formats import listing

HALFWORDS = [halfword for halfword in range(1 << 16) if halfword & 3 != 3]
WORKLOAD = Path(__file__).parents[1] / "assembler" / "workload.c"


def test_every_halfword_reads_as_objdump_reads_it(binutils):
    image = binutils.folder / "halfwords.bin"
    image.write_bytes(b"".join(halfword.to_bytes(2, "little") for halfword in HALFWORDS))
    dump = binutils.call("objdump", "-Dz", "-bbinary", "-mriscv:rv32", "-Mno-aliases", image).stdout
    rows = re.findall(r"(?m)^ *(\w+):\t(\w{4}) +\t(\S+)\t?([^ \n]*)", dump)
    assert len(rows) == len(HALFWORDS)
    for address, digits, name, operands in rows:
        pc, halfword = int(address, 16), int(digits, 16)
        ours = disassemble_word(halfword, pc, ISA).replace(", ", ",")
        if name in ("c.slli", "c.srli", "c.srai"):
            register, amount = operands.split(",")
            operands = f"{register},{int(amount, 16)}"
        # objdump also names floating point, and two kinds of encoding that RV32 reserves.
        is_reserved = (name[:3] == "c.s" and halfword & 0x1000 and name[-1] == "i") or (
            halfword == 0x6101  # c.addi16sp sp, 0
        )
        if name.startswith((".", "c.f")) or is_reserved:
            assert ours == f".half {halfword:#06x}"
            continue
        if jump := re.fullmatch(r"(.*)\.([-+]\d+)", ours):
            ours = f"{jump[1]}{(pc + int(jump[2])) % 2**32:#x}"
        assert ours == f"{name} {operands}".strip()


def test_one_mapping_runs_both_ways():
    for halfword in random.Random(0).sample(HALFWORDS, 4000):
        fitting = [short for short in ISA.compressed if short.matches(halfword)]
        assert len(fitting) <= 1
        for short in fitting:
            assert short.compress(short.expand(halfword)) == halfword
            assert short.encode(short.fields(halfword)) == halfword


def test_every_mnemonic_written_out(binutils):
    halfwords = [*random.Random(1).sample(HALFWORDS, 1500), 0, 1, 2, 0x8001, 0x8401, 0x9002]
    texts = [disassemble_word(halfword, 0, ISA) for halfword in halfwords]
    program = binutils.agrees("\n".join([*texts, "c.nop; c.nop -3; c.lw a0, (a1)"]))
    expected = b"".join(halfword.to_bytes(2, "little") for halfword in halfwords)
    assert program.segments[0].data.startswith(expected)


def test_what_is_shortened_depends_on_the_spelling(binutils):
    registers = ("zero", "ra", "sp", "s0", "a5", "a6")
    pairs = list(product(registers, repeat=2))
    numbers = (0, 1, 4, 16, 31, 32, -32, -33, 124, 128, 252, 256, 496, -512, 1020, 1024, 0xFFFFFFFF)
    lines = ["nop; ret; ebreak; sbreak; unimp; addi a0, a0, %lo(3); lw a0, %lo(4)(a1)"]
    for a, b in pairs:
        lines += [f"{name} {a}, {b}" for name in ("mv", "move", "neg", "not", "jalr")]
        lines += [f"{name} {a}, {b}" for name in ("zext.b", "zext.h", "sext.b", "sext.h")]
        lines += [f"{name} {a}, {b}, {n}" for name in ("addi", "add") for n in numbers]
        lines += [f"{name} {a}, {b}, {n}" for name in ("andi", "and") for n in (0, -32, 32)]
        lines += [f"{name} {a}, {n}({b})" for name in ("lw", "sw") for n in (0, 2, 124, 128, 256)]
        lines += [f"{name} {a}, {b}, {n}" for name in ("slli", "srl", "srai") for n in (0, 31)]
        for name in ("add", "sub", "and", "or", "xor"):
            lines += [f"{name} {a}, {a}, {b}; {name} {a}, {b}, {a}; {name} {a}, zero, {b}"]
        lines += [f"1: beq {a}, {b}, 1b; bne {a}, {b}, 1b; bge {a}, {b}, 1b"]
    for a in registers:
        large = (4096, 4097, 31 << 12, 32 << 12, -4096, 0xFFFE0000, 0x12345040, 0x1FFFF)
        lines += [f"{name} {a}, {n}" for name in ("li", "la") for n in (*numbers, *large)]
        lines += [f"lui {a}, {n}" for n in (0, 1, 31, 32, 0xFFFDF, 0xFFFE0, "%hi(4096)")]
        lines += [f"jr {a}; jalr {a}; jr 0({a}); jalr 0({a}); jalr zero, 0({a})"]
        lines += [f"1: beqz {a}, 1b; bnez {a}, 1b; j 1b; jal 1b; jal {a}, 1b; call 1b; tail 1b"]
    binutils.agrees("\n".join(lines))


@pytest.mark.parametrize("seed", range(3))
def test_branches_and_padding_settle_as_in_gnu_as(binutils, seed):
    r, lines = random.Random(seed), []
    for number in range(200):
        near = min(max(number + r.randint(-3, 3) * r.choice([1, 1, 5, 20]), 0), 199)
        jump = r.choice(["beqz a0,", "c.bnez a1,", "j", "c.j", "c.jal", "bltz a0,", "jal"])
        filler = r.choice(
            [
                f".skip {2 * r.randrange(r.choice([8, 64, 128]))}",
                f".skip {2 * r.randrange(r.choice([8, 64, 128]))}",
                f".align {r.randint(1, 4)}",
                ".balign 8, 0xff; .p2align 4, , 6",
                ".option norvc; nop; .align 2; nop; .option rvc",
                "nop",
            ]
        )
        lines.append(f"l{number}: {jump} {r.choice([f'l{near}'] * 9 + ['other'])}; {filler}")
    binutils.agrees("\n".join(lines), ".globl other\nother: nop")


def test_a_branch_at_each_edge_of_its_reach(binutils):
    edges = {"beqz a0,": (256, 4096), "j": (2048,)}
    lines = [
        f"{jump} 2f; 1: .skip {edge + slack}; 2: {jump} 1b"
        for jump, reaches in edges.items()
        for edge in reaches
        for slack in range(-8, 4, 2)
    ]
    binutils.agrees("\n".join(lines))


@pytest.mark.parametrize(
    "source",
    [
        ".option rvc; nop",
        ".option arch, +c; nop; .option arch, -c; nop; .align 2; nop; .align 3; nop",
        '.attribute arch, "rv32i2p1_m2p0_c2p0"; nop; .align 2; li a0, 1',
        ".option push; .option rvc; nop; .option pop; nop",
        # Only the end shows that the instruction on the edge of the page can stay where it is.
        ".align 2; j 1f; .align 12; .skip 4094; 1: addi a1, a1, 1; .option rvc; nop",
        """.option rvc; .insn cr 2, 8, a0, a1; .insn ci C1, 0, a0, -3; .insn ciw 0, 0, a0, 77
        .insn css 2, 6, a0, 21; .insn cl 0, 2, a0, 13(a1); .insn cs 0, 6, a0, 22(a1)
        .insn ca 1, 0x23, 3, a0, a1; 1: .insn cb 1, 6, a0, 1b; .insn cj 1, 5, 1b
        .insn 0x4501; .insn 2, 0x4505; .insn i 0x13, 0, a0, a0, 1""",
    ],
)
def test_source_that_switches_it_on(tool, tmp_path, source):
    assert "c" in Binutils(tool, tmp_path).agrees(source).march


def test_a_random_program(binutils):
    binutils.agrees(random_source(0, 400, privileged=True))


@pytest.mark.parametrize("flags", ["-O0", "-Os -g -ffunction-sections"])
def test_compiler_output_and_its_disassembly(binutils, flags):
    options = f"-march=rv32imc -mabi=ilp32 {flags} --specs=picolibc.specs -w -S".split()
    source = binutils.call("gcc", *options, WORKLOAD, "-o-").stdout
    program = assemble_text(source)
    needed = set(re.findall(r"\b(?:call|tail)\s+(\w+)", source))
    stubs = needed - set(re.findall(r"(?m)^(?:\s*\.set\s+)?(\w+)[:,]", source))
    binutils.agrees(source, "".join(f".globl {name}\n{name}: ret\n" for name in sorted(stubs)))
    wide = assemble_text(source, march="rv32im")
    assert len(program.segments[0].data) < 0.9 * len(wide.segments[0].data)
    assert run(program) == run(wide)

    text = "\n".join(disassemble(program))
    for again in (assemble_text(text), binutils.agrees(text)):
        for segment in program.segments:
            assert read(again, segment.address, len(segment.data)) == segment.data


def test_a_mnemonic_alone_shortens_nothing_else():
    assert code("c.li a0, 1; li a0, 1; c.nop") == bytes.fromhex("0545 13051000 0100")


def test_the_listing_shows_each_size():
    lines = list(listing(assemble_text("li a0, 0x12345001\n.byte 3, 0", march="rv32ic")))
    assert [line[:34].split() for line in lines[1:4]] == [
        ["00010000", "12345537", "lui", "a0,", "0x1234"],
        ["00010004", "0505", "c.addi", "a0,", "1"],
        ["00010006", "03", "00"],
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("c.lw t0, 0(a0)", "c.lw cannot name t0; it takes s0, s1, a0"),
        ("c.lw a0, 2(a0)", "takes 0 to 124 in steps of 4"),
        ("c.addi16sp sp, 0", "takes -512 to 496 in steps of 16, but not 0"),
        ("c.lwsp a0, 0(a1)", "written as 'c.lwsp rd, uimm(sp)'"),
        ("c.lui sp, 1", "c.lui cannot have sp as rd"),
        ("c.lui a0, 32", "takes 1 to 31, and 0xfffe0 to 0xfffff"),
        ("c.mv a0, zero", "c.mv cannot have zero as rs2"),
        ("c.li a0, later\nlater:", "known by this line"),
        ("c.add a0, a0, a1", "c.add rd, rs2"),
        ("c.addii a0, 1", "did you mean 'c.addi'"),
        ("c.ld a0, 0(a1)", "RV64"),
        ("c.flw fa0, 0(a1)", "floating-point"),
        (".option norvc; c.nop", "needs the C extension"),
        (".insn 4, 0x4501", "2 bytes"),
        (".insn cj 0, 4, .", "no jump or branch"),
        (".option rvc; j 1f; .byte 1; 1:", "odd address"),
    ],
)
def test_mistakes(source, message):
    assert message in error(source)
