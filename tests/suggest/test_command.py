"""`rvhd suggest`, as people use it."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.simulator import load_program

SUMMING = """
        .data
words:  .rept 64
        .word 0x12345, 0x6789a
        .endr
        .text
main:   jal  total
        {}
        li   a7, 1
        ecall
        li   a7, 10
        ecall
total:  la   a1, words
        addi a2, a1, 512
        li   a0, 1
loop:   lw   t0, 0(a1)
        slli t1, a0, {}
        srli t2, a0, {}
        or   t1, t1, t2
        add  a0, t1, t0
        addi a1, a1, 4
        bne  a1, a2, loop
done:   ret
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RVHD_LIBERTY", raising=False)
    Path("a.s").write_text(SUMMING.format("", 5, 27))
    Path("b.s").write_text(SUMMING.format("", 7, 25))
    Path("timed.s").write_text(SUMMING.format("rdcycle a0", 5, 27))


def rvhd(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def test_two_programs_share_one_set_and_the_report_is_what_a_run_measures():
    assert rvhd("suggest a.s b.s -o out --area 4").exit_code == 0
    names = {"a.s", "b.s", "extension.py", "intrinsics.h", "report.txt", "report.json", "gains.png"}
    assert {path.name for path in Path("out").iterdir()} == names
    report = json.loads(Path("out/report.json").read_text())
    assert 0 < report["added_area"] <= 0.04
    for name, entry in zip(("a.s", "b.s"), report["programs"], strict=True):
        compared = json.loads(rvhd(f"compare {name} out/{name} --ext out --json -").stdout)
        assert compared["matches"]
        assert compared["ratios"]["cycles"] == entry["ratios"]["cycles"] > 1.3
        assert compared["a"]["clock_mhz"] == compared["b"]["clock_mhz"]
        saved = sum(each["cycles_saved"][name] for each in report["instructions"])
        assert saved == compared["a"]["cycles"] - compared["b"]["cycles"]

    old, new = load_program("a.s"), load_program("out/a.s")
    assert new.locate("total") == old.locate("total") and new.locate("done") < old.locate("done")
    assert new.line_at(new.locate("done")).number == old.line_at(old.locate("done")).number


def test_a_program_that_differs_is_not_written():
    result = rvhd("suggest timed.s -o out/deep")
    assert result.exit_code == 1 and "differs in its output" in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.s -o .", "is an input"),
        ("a.s ./a.s -o out", "would be named a.s"),
        ("a.s -o out --max-instructions 9", "must run to its end"),
        ("a.s -o out --area nan", "area"),
        ("a.s -o out --measure absent", "absent"),
    ],
)
def test_mistakes(words, message):
    result = rvhd(f"suggest {words}")
    assert result.exit_code == 1 and message in result.stderr
    assert not Path("out").exists()


def test_without_area_nothing_is_suggested_and_the_program_still_runs():
    assert "No instruction" in rvhd("suggest a.s -o out --area 0").stdout
    assert rvhd("compare a.s out/a.s --ext out").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("core", ["ibex", "picorv32"])
def test_other_cores_get_only_what_they_can_take(core):
    assert rvhd(f"suggest a.s -o out --core {core} --objective energy").exit_code == 0
    compared = json.loads(rvhd(f"compare a.s out/a.s --ext out --core {core} --json -").stdout)
    assert compared["matches"] and compared["ratios"]["energy_pj"] > 1


@pytest.mark.slow
def test_a_standard_instruction_is_named():
    Path("c.s").write_text(Path("a.s").read_text().replace("add  a0, t1, t0", "mv a0, t1"))
    assert "Zbb has x.rori, as rori" in rvhd("suggest c.s -o out").stdout


@pytest.mark.slow
def test_the_rtl_agrees():
    assert rvhd("suggest a.s -o out").exit_code == 0
    assert "agree" in rvhd("cosim out/a.s --ext out --tailor --backend amaranth").stderr
