"""Where extensions come from, and which encodings they get."""

import importlib
import os
import py_compile
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.isa import CUSTOM_2, STANDARD_ISA, Extension, load_isa
from rvhd.simulator import Machine

ONE = """\
from rvhd.isa import Extension
mine = Extension("X{0}")

@mine.instruction("{0} rd, rs1"{1})
def op(x):
    '''Adds five, déjà vu.'''
    x.rd = x.rs1 + 5
"""
SHAPES = ("rs1, rs2", "rs1, rs2, rs3", "rs1, imm12", "rs1, rs2, uimm3", "rs1, near", "uimm15", "")


def declare(*syntaxes, **keywords):
    extension = Extension("Xmine")
    for syntax in syntaxes:
        extension.instruction(syntax, **keywords)(lambda x: None)
    return {i.mnemonic: i.match for i in load_isa(extension) if i.is_user_defined}


def test_a_free_encoding_is_the_same_in_every_release():
    assert declare("mac rs1, rs2", "lw.post imm12(rs1)") == {"mac": 0xCA00207B, "lw.post": 0x202B}


@given(st.lists(st.sampled_from(SHAPES), min_size=2, max_size=14))
def test_it_stays_as_the_file_grows(shapes):
    syntaxes = [f"op{number} {shape}" for number, shape in enumerate(shapes)]
    assert declare(*syntaxes[:-1]).items() < declare(*syntaxes).items()


def test_it_does_not_depend_on_the_order_or_on_other_files():
    names = ["mac rs1, rs2", "crc rs1, rs2", "sad rs1, rs2", "clip rs1, imm12"]
    alone = {mnemonic: match for name in names for mnemonic, match in declare(name).items()}
    assert declare(*names) == declare(*reversed(names)) == alone


@given(st.lists(st.sampled_from(SHAPES), min_size=2, max_size=14))
def test_an_encoding_without_a_note_is_the_one_that_it_gets_alone(shapes):
    extension = Extension("Xmine")
    for number, shape in enumerate(shapes):
        syntax = f"op{number} {shape}"
        new = extension.instruction(syntax)(lambda x: None)
        is_noted = any(f"that op{number} would" in note for note in extension.unsettled())
        assert is_noted == (declare(syntax) != {new.mnemonic: new.match})


def test_a_move_is_reported_and_the_advice_undoes_it(rvhd, tmp_path):
    def notes(*declarations):
        lines = [f"mine.instruction({text})(lambda x: None)\n" for text in declarations]
        (tmp_path / "mine.py").write_text(ONE.format("five", "") + "".join(lines))
        return rvhd("isa", "--ext", "mine.py", "--format", "opcodes").stderr

    first = declare("old rs1, imm12")["old"]
    name = next(n for k in range(999) if declare(f"{(n := f'new{k}')} rs1, imm12")[n] == first)
    old, new = "'old rs1, imm12'", f"'{name} rs1, imm12'"
    assert notes(new, old).startswith(f"mine.py:9: note: {name} has the encoding that old would")
    keywords = notes(old, new).partition("give it ")[2].strip()
    assert notes(f"{new}, {keywords}", old) == ""
    assert load_isa("mine.py")["old"].match == first


def test_there_is_room_for_hundreds():
    assert len(set(declare(*(f"op{n} rs1, rs2" for n in range(600))).values())) == 600


def test_given_fields_are_kept_and_the_rest_are_chosen():
    assert declare("a rs1", opcode=CUSTOM_2, funct3=5, funct7=9) == {"a": 9 << 25 | 0x505B}
    matches = declare("a rs1", "b rs1", "c rs1", opcode=CUSTOM_2, funct3=5).values()
    assert {match & 0x1FFFFFF for match in matches} == {0x505B} and len(set(matches)) == 3
    assert declare("a imm20") == {"a": 0x2B} or declare("a imm20") == {"a": 0x5B}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: f"# coding: cp1252\n{text}".encode("cp1252"),
        lambda text: f"print('loading')\n{text}\nif __name__ == '__main__': 1 / 0".encode(),
    ],
)
def test_a_file_as_people_save_it(rvhd, tmp_path, saved):
    (tmp_path / "my file.v2.py").write_bytes(saved(ONE.format("five", "")))
    shown = rvhd("isa", "five", "--ext", "my file.v2.py", "--ext", "./my file.v2.py").stdout
    assert shown.startswith("five rd, rs1\n\nAdds five, déjà vu.")
    assert shown.endswith("    x.rd = x.rs1 + 5\n")


def test_each_folder_imports_its_own_neighbours(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "shared.py").write_text(ONE.format(name, ""))
        (tmp_path / name / "extension.py").write_text("from shared import mine")
    path = list(sys.path)
    isa = load_isa(tmp_path / "first", tmp_path / "second")
    assert [extension.name for extension in isa.extensions[-2:]] == ["Xfirst", "Xsecond"]
    assert len(isa.inputs) == 4 and sys.path == path and "shared" not in sys.modules


def rewrite(path, amount):
    """At the same size and time, with bytecode cached for what was there before."""
    path.parent.mkdir(exist_ok=True)
    if path.exists():
        py_compile.compile(path)
    path.write_text(f"AMOUNT = {amount}\n")
    os.utime(path, (1e9, 1e9))


def added_by(path):
    isa = load_isa(path)
    return Machine(assemble_text("f: op a0, a0\nret", isa=isa), isa=isa).call("f", 0)


@pytest.mark.parametrize(
    ("helper", "statement"),
    [
        ("own/tuning.py", "import tuning"),
        ("own/parts/tuning.py", "from parts import tuning"),
        ("elsewhere/tuning.py", "import tuning"),
    ],
)
def test_an_edited_helper_is_read_again(tmp_path, monkeypatch, helper, statement):
    (tmp_path / "own").mkdir()
    extension = tmp_path / "own/extension.py"
    extension.write_text(f"{statement}\n" + ONE.format("op", "").replace("5", "tuning.AMOUNT"))
    rewrite(tmp_path / helper, 0)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    for amount in (1, 2):
        rewrite(tmp_path / helper, amount)
        assert added_by(extension) == amount
    assert str(tmp_path / helper) in load_isa(extension).inputs


def test_a_helper_that_the_caller_imported_is_shared_until_it_is_edited(tmp_path, monkeypatch):
    extension = tmp_path / "extension.py"
    extension.write_text("import knob\n" + ONE.format("op", "").replace("5", "knob.AMOUNT"))
    rewrite(tmp_path / "knob.py", 1)
    monkeypatch.syspath_prepend(tmp_path)
    knob = importlib.import_module("knob")
    monkeypatch.setattr("rvhd.isa.importing._STARTED", float("inf"))
    knob.AMOUNT = 3
    assert added_by(extension) == 3
    monkeypatch.setattr("rvhd.isa.importing._STARTED", 0)
    rewrite(tmp_path / "knob.py", 2)
    assert added_by(extension) == 2
    assert sys.modules.pop("knob") is knob


def test_an_installed_package_offers_extensions_by_name(rvhd, tmp_path, monkeypatch):
    (tmp_path / "offered_five.py").write_text(ONE.format("five", ""))
    (metadata := tmp_path / "offered-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: offered\nVersion: 1.0\n")
    entries = "five = offered_five:mine\nwhole = offered_five\nbroken = offered_five:absent\n"
    (metadata / "entry_points.txt").write_text(f"[rvhd.extensions]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)
    assert load_isa("five", "whole")["five"].extension == "Xfive"
    assert rvhd("isa").stdout.endswith("--ext NAME: broken, five, whole\n")
    with pytest.raises(RvhdError, match="installed: broken, five, whole"):
        load_isa("six")
    with pytest.raises(RvhdError, match="the installed extension broken: AttributeError"):
        load_isa("broken")


def test_without_extensions_nothing_is_looked_for():
    assert load_isa() is STANDARD_ISA
    code = "import sys, rvhd.cli.run, rvhd.isa; rvhd.isa.load_isa(); print(*sys.modules)"
    assert b"importlib.metadata" not in subprocess.check_output([sys.executable, "-c", code])


@pytest.mark.parametrize(
    "command", ["asm p.s -o", "rtl -o", "run p.s --json", "run p.elf --json", "tailor p.s --json"]
)
def test_the_extension_is_never_overwritten(rvhd, tmp_path, command):
    (tmp_path / "mine.py").write_text(ONE.format("five", ""))
    (tmp_path / "p.s").write_text("nop")
    rvhd("asm", "p.s")
    assert "is an input" in rvhd(*command.split(), "mine.py", "--ext", "mine.py", status=1).stderr


def test_an_elf_file_does_not_run_as_something_else(rvhd, tmp_path):
    def write(mnemonic, funct7):
        fields = f", opcode=0x2b, funct3=0, funct7={funct7}"
        (tmp_path / "mine.py").write_text(ONE.format(mnemonic, fields))

    (tmp_path / "p.s").write_text("five a0, zero\nret")
    assert "load its extension with --ext" in rvhd("asm", "p.s", status=1).stderr
    write("five", 1)
    rvhd("asm", "p.s", "--ext", "mine.py")
    rvhd("run", "p.elf", "--ext", "mine.py", status=5)
    assert "load its extension with --ext" in rvhd("run", "p.elf", status=125).stderr
    write("five", 2)
    assert "five had another encoding" in rvhd("run", "p.elf", "--ext", "mine.py", status=1).stderr
    write("other", 1)
    assert "now belongs to other" in rvhd("disasm", "p.elf", "--ext", "mine.py", status=1).stderr
