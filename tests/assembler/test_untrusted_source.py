"""What source may read, and how far it may expand."""

import os
import subprocess

import pytest
from assembler.helpers import code, read
from click.testing import CliRunner

from rvhd.assembler import AssemblyError, assemble, assemble_text, elf_bytes
from rvhd.cli import main
from rvhd.errors import RvhdError
from rvhd.simulator import Machine, load_program
from rvhd.views.page import run_page

SECRET = "swordfish"


@pytest.fixture
def student(tmp_path, monkeypatch, tool):
    """Writes a student's file, in a folder beside the grader's."""
    tool("cpp")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "student").mkdir()
    (tmp_path / "key.txt").write_text(f"#error {SECRET}\n{SECRET}\n")
    (tmp_path / "common.inc").write_text("li a0, 7\n")
    (tmp_path / "nested.inc").write_text('.incbin "key.txt"\n')
    (tmp_path / "student/link.inc").symlink_to("../key.txt")
    (tmp_path / "student/up").symlink_to("..")
    os.mkfifo(tmp_path / "student/pipe.inc")

    def write(text, name="a.S"):
        (tmp_path / "student" / name).write_text(text)
        return f"student/{name}"

    return write


SPELLINGS = [
    '.incbin "{}"',
    '.include "{}"',
    ".import {}",
    '#include "{}"',
    '#import "{}"',
    '#include_next "student/{}"',
    '#define NAME "{}"\n#include NAME',
    '/* a\n */ # /* b\n */ inc\\\nlude /* c */ "{}"',
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_spelling_reads_the_graders_file(spelling, student, tmp_path):
    names = ["../key.txt", "key.txt", "link.inc", "up/key.txt", "pipe.inc", "/dev/zero"]
    for name in [*names, tmp_path / "key.txt"]:
        with pytest.raises(AssemblyError, match=r"a\.S:\d: error: cannot (read|find)") as error:
            assemble(student("#define CPP\n" + spelling.format(name)))
        assert SECRET not in str(error.value)


@pytest.mark.parametrize("spelling", [s for s in SPELLINGS[1:] if "next" not in s])
def test_other_source_is_read_unless_confined(spelling, student):
    path = student("#define CPP\n" + spelling.format("../common.inc"))
    assert assemble(path).segments[0].data == code("li a0, 7")
    assert assemble(path, confined=True, include_dirs=["."]).segments[0].data == code("li a0, 7")
    with pytest.raises(AssemblyError, match=r"cannot (read|find) '../common.inc'"):
        assemble(path, confined=True)


def test_incbin_gains_nothing_from_an_include_or_a_suffix(student):
    for text in ('.include "../nested.inc"', '.incbin "../common.inc"'):
        with pytest.raises(AssemblyError, match=r"cannot (read|find)"):
            assemble(student(text))
    program = assemble(student('.data\nkey: .incbin "key.txt"'), include_dirs=["."])
    assert read(program, "key", 6) == b"#error"


def test_a_link_handed_in_as_the_source_is_held_to_the_same_rule(student, tmp_path):
    (tmp_path / "student/a.s").symlink_to("../common.inc")
    assert assemble("student/a.s").segments[0].data == code("li a0, 7")
    for name, confined in (("student/a.s", True), ("student/link.inc", False)):
        with pytest.raises(RvhdError, match="is a link out of its folder"):
            assemble(name, confined=confined)


def test_text_without_a_name_has_no_folder(student):
    with pytest.raises(AssemblyError, match=r"cannot read 'key.txt'"):
        assemble_text('.incbin "key.txt"')


def test_other_ways_to_name_a_file_show_nothing(student):
    text = """#define CPP
#if __has_include("../key.txt") || !__has_include("../common.inc")
#include "../key.txt"
#endif
#pragma GCC dependency "pipe.inc"
#line 1 "../key.txt"
.file 1 "../key.txt"
.loc 1 2
# 2 "../key.txt"
"""
    program = assemble(student(text + "li a0, 0"))
    assert program.inputs == ["student/a.S"] and program.lines[0].file == "student/a.S"
    with pytest.raises(AssemblyError) as error:
        assemble(student(text + "bad"))
    assert SECRET not in str(error.value)


@pytest.mark.parametrize(
    "words",
    [
        *(f"{name} --folder student" for name in ("run", "cosim", "compare student/a.S")),
        *(f"{name} --confine" for name in ("asm", "disasm", "run", "tailor")),
        "rtl --confine --tailor",
    ],
)
def test_every_command_can_be_confined(words, student):
    result = CliRunner().invoke(main, [*words.split(), student('.include "../common.inc"')])
    assert result.exit_code == 1 and "cannot read '../common.inc'" in result.stderr


def test_a_confined_elf_files_page_shows_no_source_from_outside(student, tmp_path):
    (tmp_path / "answer.s").write_text(f"nop # {SECRET}\n")
    (tmp_path / "student/a.elf").write_bytes(elf_bytes(assemble_text("nop", "answer.s")))
    for confined in (False, True):
        machine = Machine(load_program("student/a.elf", confined=confined))
        machine.run()
        assert (SECRET in run_page(machine).html) != confined


def test_includes_mean_what_they_do_to_cpp(student, tmp_path):
    for folder, text in {"one": "#include_next <n.h>\n.word 1", "two": ".word 2"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "n.h").write_text(text)
    student("#pragma once\n.word __LINE__ + 10", "once.h")
    student("#include BODY // twice, with two meanings", "template.h")
    student(".word 3", "x y.h")
    path = student(
        '#include <n.h>\n#include "once.h"\n#include "./once.h"\n#if 0\n#include "absent"\n#endif\n'
        '#define BODY "x y.h"\n#include "template.h"\n#undef BODY\n#define BODY \\\n <n.h>\n'
        '#include "template.h"\n.string "#include <n.h>"\n.word __LINE__\n'
    )
    cpp = ["cpp", "-P", "-x", "assembler-with-cpp", "-Ione", "-Itwo", path]
    expected = code(subprocess.check_output(cpp, text=True), dialect="gnu")
    assert assemble(path, include_dirs=["one", "two"]).segments[0].data == expected


def doubling(first, step, last):
    return "\n".join([first, *(step.format(n=n + 1, m=n) for n in range(40)), last])


@pytest.mark.parametrize(
    "text",
    [
        doubling("#define A0 nop;", "#define A{n} A{m} A{m}", "A40"),
        doubling("#define A0 1,", "#define A{n} A{m} A{m}", ".byte A17 1"),
        doubling("#define A0", "#define A{n} A{m} A{m}", "A40"),
        "#define D(x) x x\n" + "D(" * 40 + "nop;" + ")" * 40,
        '#include "a.S"\n#include "a.S"',
        '#define SELF "a.S"\n#include SELF',
        ".rept 1000\n.word " + "x, " * 1000 + "x\n.endr\nx:",
    ],
    ids=["statements", "one statement", "nothing", "arguments", "includes", "computed", "symbols"],
)
def test_the_preprocessor_stops_at_a_limit(text, student, monkeypatch):
    monkeypatch.setattr("rvhd.assembler.limits.PREPROCESSOR_SECONDS", 1)
    monkeypatch.setattr("rvhd.assembler.limits.COMPUTED_INCLUDES", 5)
    monkeypatch.setattr("rvhd.assembler.limits.SYMBOL_USES", 10_000)
    with pytest.raises(AssemblyError, match=r"limit|exceeds maximum"):
        assemble(student(text))
