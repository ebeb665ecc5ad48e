"""The disassembler agrees with objdump, its output reassembles, and extensions need no work."""

import re
from pathlib import Path

import pytest
from assembler.helpers import code, error, read, run
from hypothesis import given, settings
from hypothesis import strategies as st

from rvhd.assembler import assemble_text
from rvhd.assembler.disassembler import disassemble, disassemble_word
from rvhd.isa import CUSTOM_3, STANDARD_ISA, XHD, Extension, InstructionSet
from rvhd.isa.encoding import encoding
from rvhd.simulator import load_program


@pytest.fixture(scope="module")
def picolibc(binutils):
    """Every function of the library, linked into one file."""
    flags = ["-march=rv32im", "-mabi=ilp32", "--specs=picolibc.specs"]
    elf = binutils.folder / "libc.elf"
    link = "-Wl,--whole-archive,-lc,--no-whole-archive,--no-gc-sections,-z,muldefs"
    loose = "-Wl,--unresolved-symbols=ignore-all,--defsym=__flash_size=16M,--defsym=__ram_size=16M"
    binutils.call("gcc", *flags, "-nostartfiles", link, loose, "-o", elf)
    return Path(elf)


def test_picolibc_reads_as_objdump_reads_it(binutils, picolibc):
    dump = binutils.call("objdump", "-d", "-Mno-aliases", picolibc).stdout
    pattern = r"(?m)^ *(\w+):\t(\w{8}) +\t([a-z][\w.]*)\t?([^ \n]*)"
    found = {word: (int(pc, 16), name, rest) for pc, word, name, rest in re.findall(pattern, dump)}
    compared = 0
    for word, (pc, name, rest) in found.items():
        ours = disassemble_word(int(word, 16), pc)
        if ours.startswith((".word", "csr")):  # constants among the code
            assert not STANDARD_ISA.find(int(word, 16)) or name.startswith(
                ("fence", "csr", "unimp")
            )
            continue
        ours = re.sub(r"\.([-+]\d+)$", lambda m, pc=pc: f"{(pc + int(m[1])) % 2**32:x}", ours)
        if name in ("slli", "srli", "srai"):
            rest = re.sub(r"0x\w+", lambda m: str(int(m[0], 16)), rest)
        assert ours.replace(", ", ",") == f"{name} {rest}".strip()
        compared += 1
    assert compared > 30_000


def test_picolibc_reassembles_here_and_with_gnu_as(binutils, picolibc):
    original = load_program(picolibc)
    known_to_gnu = InstructionSet(e for e in STANDARD_ISA.extensions if e is not XHD)
    source = "\n".join(disassemble(original, known_to_gnu)) + "\n"
    again = assemble_text(source)
    for segment in original.segments:
        if segment.data:
            assert read(again, segment.address, len(segment.data)) == segment.data
    (binutils.folder / "again.s").write_text(source)
    text = next(segment for segment in original.segments if segment.executable)
    elf = binutils.link([binutils.folder / "again.s"], {".text": text.address})
    assert elf.get_section_by_name(".text").data().startswith(text.data)


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_any_word_reassembles(random):
    near_misses = [i.match | random.getrandbits(32) & ~i.mask for i in [*STANDARD_ISA] * 3]
    for word in [*near_misses[::7], *(random.getrandbits(32) for _ in range(30))]:
        assert code(disassemble_word(word, 0x10000)) == word.to_bytes(4, "little")
    program = assemble_text("\n".join(f".word {word}" for word in near_misses))
    assert code("\n".join(disassemble(program))) == program.segments[0].data


def test_targets_are_named_after_labels():
    program = assemble_text("loop: nop\nnop\nj loop")
    assert disassemble_word(0xFF9FF06F, 0x10008, program=program) == "jal zero, loop"
    assert disassemble_word(0xFFDFF06F, 0x10008, program=program) == "jal zero, loop+0x4"
    assert disassemble_word(0xFF9FF06F, 0x10008) == "jal zero, .-8"


@pytest.mark.parametrize("spelling", ["li a0, 4", "li a0 4"])
def test_a_disassembled_program_runs_as_before(spelling):
    source = f'.data\ns: .string "hi"\n.bss\n.skip 9\n.text\nret\n.globl main\nmain: {spelling}\n'
    program = assemble_text(source + "la a1, s\necall\nli a0, 17\nli a1, 3\necall")
    again = assemble_text("\n".join(disassemble(program)))
    assert again.entry == program.entry
    for address, _, size, _ in program.segments:
        assert read(again, address, size) == read(program, address, size)
    assert run(again) == ("hi", 3)


@pytest.mark.parametrize(
    ("syntax", "written", "fields"),
    [
        ("rd, rs1, rs2, rs3", "a0, a1, a2, a3", {"rd": 10, "rs1": 11, "rs2": 12, "rs3": 13}),
        ("rd, imm12(rs1!)", "a0, -4(sp!)", {"rd": 10, "imm12": -4, "rs1": 2}),
        ("rs2, offset12(rs1)+", "a0, 8(sp)+", {"rs2": 10, "offset12": 8, "rs1": 2}),
        ("rd, rs2(rs1)", "a0, a1(a2)", {"rd": 10, "rs2": 11, "rs1": 12}),
        ("rd, (rs1), shamt", "a0, (a1), 31", {"rd": 10, "rs1": 11, "shamt": 31}),
        ("rd, [rs1, imm12]", "a0, [a1, 5]", {"rd": 10, "rs1": 11, "imm12": 5}),
        ("rs1, near", "a0, .+16", {"rs1": 10, "near": 16}),
        ("", "", {}),
    ],
)
def test_an_extension_with_any_syntax(syntax, written, fields):
    extension = Extension("Xmine")

    @extension.instruction(f"my.op {syntax}".strip(), encoding(CUSTOM_3))
    def instruction(x):
        if "rd" in fields:
            x.rd = 1

    isa = InstructionSet([*STANDARD_ISA.extensions, extension])
    word, text = instruction.encode(**fields), f"my.op {written}".strip()
    assert code(text, isa=isa) == word.to_bytes(4, "little")
    assert disassemble_word(word, 0, isa) == text
    assert "my.op" in error("my.op a0, a0, a0, a0, a0", isa=isa)
    assert "unknown instruction" in error(text)
