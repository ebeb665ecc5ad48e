"""Includes, several files, definitions, the C preprocessor, and what a Program records."""

import subprocess
import sys

import pytest
from assembler.helpers import code, read, run, words

from rvhd.assembler import AssemblyError, assemble, assemble_text


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_includes_are_found_beside_their_file_and_in_the_given_folders(write, tmp_path):
    inner = write("lib/inner.s", "li a0, SIZE")
    outer = write("lib/outer.s", '.include "inner.s"\n.data\nblob: .incbin "blob.txt", 1, 3')
    blob = write("lib/blob.txt", "abcdef")
    main = write("src/main.s", 'nop\n.include "outer.s"')
    program = assemble(main, include_dirs=[tmp_path / "lib"], defines={"SIZE": 7})
    assert program.segments[0].data == code("nop; li a0, 7")
    assert read(program, "blob", 3) == b"bcd"
    assert [(line.file, line.number) for line in program.lines] == [(str(main), 1), (str(inner), 1)]
    assert set(program.inputs) == {str(path) for path in (main, outer, inner, blob)}


def test_a_file_that_includes_itself_is_refused(write):
    with pytest.raises(AssemblyError, match="nest deeper"):
        assemble(write("a.s", '.include "a.s"'))


def test_definitions_may_be_numbers_or_text():
    source = ".ifdef N\nli REG, N\n.endif\n.ifdef REG\nret\n.endif"
    assert code(source, defines={"N": "1<<4", "REG": "a3"}) == code("li a3, 16; ret")


def test_symbols_are_private_to_their_file_unless_global(write):
    first = write("a.s", ".globl main\nmain: j helper\n")
    with pytest.raises(AssemblyError, match=r"b\.s has it, but needs '\.globl helper'"):
        assemble(first, write("b.s", "helper: ret"))
    with pytest.raises(
        AssemblyError, match=r"b\.s:2: error: 'main' is already defined at .*a\.s:2"
    ):
        assemble(first, write("b.s", ".globl main, helper\nmain: helper: ret"))
    assert (
        run(assemble(first, write("b.s", ".globl helper\nmain: nop\nhelper: li a0, 4\nret")))[1]
        == 4
    )


def test_the_c_preprocessor(write, tmp_path, tool):
    tool("cpp")
    write("inc/case.h", "#define CASE(n, code...) case_ ## n: li gp, n; code;\n#define SCALE 2\n")
    write("src/near.h", "#if __riscv_xlen == 32\n#define LOAD lw\n#endif\n")
    main = write(
        "src/main.S",
        '#include <case.h>\n#include "near.h"\n# don\'t mind this comment\n'
        "CASE(3, li a0, SCALE * N; \\\n  LOAD a1, 0(sp))\n1: j 1b // done\n",
    )
    program = assemble(main, include_dirs=[tmp_path / "inc"], defines={"N": 5})
    assert program.segments[0].data == code("li gp, 3; li a0, 10; lw a1, 0(sp); j .")
    assert program.symbol("case_3").address == 0x10000
    assert [(line.file, line.number) for line in program.lines] == [(str(main), 4), (str(main), 6)]
    with pytest.raises(AssemblyError, match=r"main\.S:1: error: .*case\.h"):
        assemble(main)
    with pytest.raises(AssemblyError, match=r"bad\.S:3: error: 5000 "):
        assemble(write("bad.S", "#define N 5000\n\naddi a0, a0, N"))


def test_comments_in_a_course_file_named_dot_capital_s(write):
    source = "# if it is zero\n# define the array\n# else stop\nli a0 1\n"
    assert assemble(write("lab.S", source)).segments[0].data == code("li a0, 1")


def test_lines_are_those_that_the_user_wrote():
    source = (
        ".macro two\nnop\nnop\n.endm\nli a0, 0x12345 # big\ntwo\n.rept 2\nret\n.endr\nbeqz a0, d"
    )
    program = assemble_text(source + "\n.data\nd: .word 1", "a.s")
    assert [(line.address - 0x10000, *line[1:]) for line in program.lines] == [
        (0, 8, "a.s", 5, "li a0, 0x12345 # big"),
        (8, 8, "a.s", 6, "two"),
        (16, 8, "a.s", 8, "ret"),
        (24, 8, "a.s", 10, "beqz a0, d"),
    ]


def test_data_never_shares_a_page_with_code_or_its_end():
    program = assemble_text(
        ".rept 1024\nnop\n.endr\n.section .rodata\n.word 1\n.bss\n.skip 1 << 30"
    )
    assert list(program.code_ends) == [0x11000]
    assert program.segments[1] == (0x12000, words(1), 4 + 2**30, False)


def test_sizes_that_are_known_only_later():
    program = assemble_text("li a0, e - s\nli a1, e\n.data\ns: .uleb128 e - s\n.skip 200\ne:")
    assert program.segments[0].data == code("li a0, 202; li a1, 0x110ca")
    assert read(program, "s", 2) == b"\xca\x01"


def test_local_names_in_alternate_macros():
    source = ".altmacro\n.macro spin\nLOCAL again\nagain: j again\n.endm\nspin\nspin"
    assert code(source) == code("j .; j .")


def test_remarks_are_kept():
    assert assemble_text('nop\n.warning "slow"', "a.s").remarks == ["a.s:2: slow"]


def test_only_what_is_needed_is_imported():
    script = """
import sys, rvhd.assembler.disassembler
assert "lark" not in sys.modules
rvhd.assembler.assemble_text("la a0, v; li a7, 1; ecall; .data; v: .word 1")
assert not {"numpy", "elftools", "difflib", "subprocess", "rvhd.assembler.hints"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
