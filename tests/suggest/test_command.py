"""`rvhd suggest`, as people use it."""

import json
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from tokenize import detect_encoding

import pytest
from click.testing import CliRunner

from rvhd.cli import main
from rvhd.simulator import load_program
from rvhd.suggest import suggest, synthesis
from rvhd.suggest.declaring import extension_text
from rvhd.system.cost_table import checked_table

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


def rvhd(words, stdin=None):
    return CliRunner().invoke(main, words.split(), stdin, catch_exceptions=False)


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
    assert "--ignore-timing" in result.stderr
    assert not Path("out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "reading",
    [
        "rdcycle a0",
        "csrr a0, minstret",
        "li a7, 403; li a0, 1; addi a1, sp, -16; ecall; lw a0, 8(a1)",
    ],
)
def test_a_program_may_print_its_timing_if_told(reading):
    Path("timed.s").write_text(SUMMING.format(reading, 5, 27))
    result = rvhd("suggest timed.s -o out --ignore-timing --area 4")
    assert result.exit_code == 0 and "counters stopped, for timed.s" in result.stdout
    old, new = (int(rvhd(f"run {p} --ext out --quiet").stdout) for p in ("timed.s", "out/timed.s"))
    assert 0 < new < old


@pytest.mark.slow
def test_ignoring_timing_excuses_no_other_difference():
    reading = "rdcycle t0; la a1, total; sw a1, -4(sp); lw a1, -4(sp); lw a0, 24(a1)"
    Path("reads.s").write_text(SUMMING.format(reading, 5, 27))
    result = rvhd("suggest reads.s -o out --ignore-timing --area 4")
    assert result.exit_code == 1 and "reads its own code" in result.stderr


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


def test_a_name_in_a_comment_is_kept_and_sets_no_encoding():
    text = extension_text("Xmine", "For encoding.c, and coding:absent.s", [])
    assert "encoding.c" in text
    assert detect_encoding(BytesIO(text.encode()).readline)[0] == "utf-8"


def test_without_area_nothing_is_suggested_and_the_program_still_runs():
    assert "No instruction" in rvhd("suggest a.s -o out --area 0").stdout
    assert rvhd("compare a.s out/a.s --ext out").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("core", ["ibex", "picorv32"])
def test_other_cores_get_only_what_they_can_take(core):
    result = rvhd(f"suggest a.s -o out --core {core} --objective energy")
    assert result.exit_code == 0 and ("execute stage" in result.stdout) == (core == "ibex")
    compared = json.loads(rvhd(f"compare a.s out/a.s --ext out --core {core} --json -").stdout)
    assert compared["matches"] and compared["ratios"]["energy_pj"] > 1


@pytest.mark.slow
def test_a_standard_instruction_is_named():
    Path("c.s").write_text(Path("a.s").read_text().replace("add  a0, t1, t0", "mv a0, t1"))
    assert "Zbb has x.rori, as rori" in rvhd("suggest c.s -o out").stdout


@pytest.mark.slow
def test_a_clock_that_the_sram_sets_is_not_said_to_stay():
    result = rvhd("suggest a.s -o out --area 4 --memory 256K")
    report = json.loads(Path("out/report.json").read_text())
    assert report["clock_mhz"] < report["programs"][0]["before"]["clock_mhz"]
    assert f"to {report['clock_mhz']:.1f} MHz" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["large", "slow"])
def test_a_set_that_fails_in_gates_gives_way_to_a_smaller(fault, monkeypatch):
    """These gates find the first set far over the budget or the clock, and any other free."""
    tried = []

    def tables(self, plain, extended):
        tried.append([i.mnemonic for i in extended.isa if i.is_user_defined])
        entries = deepcopy(plain.table.entries)
        if tried[-1] == tried[0] and fault == "large":
            entries["area_um2"]["core"] *= 2.1
        elif tried[-1] == tried[0]:
            entries["paths_ns"]["logic"] *= 1.1
        return plain.table, checked_table(entries, "gates")

    monkeypatch.setattr(synthesis, "yosys", lambda: None)
    monkeypatch.setattr(synthesis, "Library", lambda path: None)
    monkeypatch.setattr(synthesis.Gates, "_tables", tables)
    suggestion = suggest("a.s", area=1, liberty=["cells.lib"])
    first, second = tried
    assert [each.instruction.mnemonic for each in suggestion.instructions] == second != first
    assert suggestion.to_json()["area_and_clock_from"] == "gates"


#: It fills a buffer while it is profiled, and sends to the UART on any other input.
SENDING = """
main:   li a7, 5; ecall
        addi a1, sp, -4
        beqz a0, 1f
        li a1, 0x10000000
1:      li a2, 200
2:      andi t0, a2, 15; xori t0, t0, 0x60; sb t0, 0(a1)
        addi a2, a2, -1; bnez a2, 2b
        li a7, 10; ecall
"""


@pytest.mark.slow
def test_a_new_store_reaches_a_device():
    Path("c.s").write_text(SENDING)
    assert rvhd("suggest c.s -o out --system virt --area 4", "0\n").exit_code == 0
    assert "x.store(" in Path("out/extension.py").read_text()
    expected = "".join(chr(n & 15 ^ 0x60) for n in range(200, 0, -1))
    for engine in ("interpreter", "translator"):
        command = f"run out/c.s --ext out --system virt --quiet --engine {engine}"
        assert rvhd(command, "1\n").stdout == expected
    command = "cosim out/c.s --ext out --system virt --tailor --backend amaranth"
    assert "agree" in rvhd(f"{command} --max-instructions 20", "1\n").stderr


@pytest.mark.slow
def test_the_rtl_agrees():
    assert rvhd("suggest a.s -o out").exit_code == 0
    assert "agree" in rvhd("cosim out/a.s --ext out --tailor --backend amaranth").stderr
