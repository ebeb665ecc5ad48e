"""`rvhd compare` as a table of many programs on many systems."""

import csv
import io
import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd import Machine, RvhdError, load_program, load_system
from rvhd.cli import main
from rvhd.compare import Column, Workers, tabulate
from rvhd.system.cost_table import SHIPPED

ROOT = Path(__file__).parents[2]
LOOP = "li t0, {}\n1: addi t0, t0, -1\nbnez t0, 1b\nli a0, 0\nret\n"
PRINTS_CYCLES = LOOP.format(3).replace("li a0, 0", "rdcycle a0\nli a7, 1\necall\nli a0, 0")
ECHOES_A_LOOP = "li a7, 5\necall\n" + LOOP.replace("li t0, {}", "mv t0, a0")
CORES = {"pipeline": Column(core="pipeline"), "single": Column(core="single")}
EXTENSION = """
from rvhd.isa import Extension
mine = Extension("Xmine")

@mine.instruction("less rd, rs1", area_um2={area})
def less(x):
    x.rd = x.rs1 - {step}
"""


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("short.s").write_text(LOOP.format(2))
    Path("long.s").write_text(LOOP.format(50))


def table_of(programs, systems=CORES, **options):
    return tabulate(programs, systems, workers=Workers(1), energy="counts", **options)


def compare(words, status=0, input=None):
    words = ["compare", "-j", "1", "--energy", "counts", *words.split()]
    result = CliRunner().invoke(main, words, input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows_of(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8"))))


def test_cells_are_single_runs_and_means_are_geometric():
    table = table_of(["short.s", "long.s"])
    for (program, core), cell in table.cells.items():
        machine = Machine(load_program(f"{program}.s"), core=core, energy="counts")
        machine.run()
        report = machine.report()
        assert cell.figures["cycles"] == report.cycles
        assert table.figure(program, core, "energy") == report.energy_pj
        assert table.figure(program, core, "time") == report.delay_ns
    # A cycle an instruction, and in the pipeline two more for each jump.
    assert table.mean("single") == pytest.approx(math.sqrt(11 / 7 * 203 / 103))
    assert table_of(["long.s"], baseline="single").mean("pipeline") == pytest.approx(103 / 203)


@pytest.mark.parametrize(
    ("words", "columns"),
    [
        ("--core pipeline --flash none,2", ["no flash", "flash 2"]),
        ("--system scalar --system flash,accelerator", ["scalar", "flash", "accelerator"]),
        (
            "--core pipeline,single --tech sky130,ihp130",
            ["pipeline sky130", "pipeline ihp130", "single sky130", "single ihp130"],
        ),
        (
            "--core pipeline,single --flash none,2 --one-at-a-time",
            ["pipeline", "single", "flash 2"],
        ),
    ],
)
def test_lists_make_the_columns(words, columns):
    results = json.loads(compare(f"short.s {words} --over 2 --json -").stdout)
    assert (results["format"], results["systems"]) == (1, columns)
    assert results["baselines"] == dict.fromkeys(columns, columns[1])


def test_a_cell_that_differs_or_fails_is_in_no_mean():
    Path("timed.s").write_text(PRINTS_CYCLES)
    Path("broken.s").write_text("lw a0, 0(zero)")
    shown = compare("long.s timed.s broken.s --core pipeline,single -o t.csv -o t.tex", status=1)
    assert "timed on single: unlike on pipeline, it prints something else" in shown.stderr
    assert "broken on pipeline and 1 more: broken.s:1: fault" in shown.stderr
    for text in (shown.stdout, Path("t.csv").read_text(), Path("t.tex").read_text()):
        assert all(words in text for words in ("differs", "failed", "leave out: broken, timed"))
    rows = {(row["program"], row["system"]): row for row in rows_of("t.csv")}
    assert rows["timed", "single"]["cycles"] == rows["timed", "single"]["cycles_ratio"] == ""
    assert float(rows["geometric mean", "single"]["cycles_ratio"]) == pytest.approx(203 / 103)
    assert "not compared" in compare("timed.s --core pipeline,single --ignore-output").stdout


def test_a_system_that_cannot_be_built_spoils_no_other_mean():
    table = table_of(["short.s", "long.s"], CORES | {"odd": Column(core="single", flash=2)})
    assert set(table.problems) == {("short", "odd"), ("long", "odd")}
    assert table.mean("odd") is None and table.averaged_programs == ["short", "long"]


def test_only_what_has_changed_runs_again():
    Path("count.inc").write_text(".equ COUNT, 8")
    Path("own.s").write_text(
        '.include "count.inc"\n' + LOOP.format("COUNT").replace("addi t0, t0, -1", "less t0, t0")
    )
    Path("mine.py").write_text(EXTENSION.format(area=100, step=1))
    Path("chip.toml").write_text('format = 1\ncore = "core.toml"\nextensions = ["mine.py"]\n')
    shutil.copy(ROOT / "rvhd/system/cores/pipeline.toml", "core.toml")

    def figures(simulated):
        table = table_of(["own.s"], ["chip.toml"])
        assert table.simulated == simulated and not table.problems
        return table.cells["own", "chip"].figures

    seen = [figures(1)]
    assert figures(0) == seen[0]
    for file, old, new in [
        ("count.inc", "8", "12"),
        ("mine.py", "- 1", "- 2"),
        ("mine.py", "100", "900"),
        ("core.toml", "cycles = 2", "cycles = 3"),
        ("chip.toml", "format = 1", "format = 1\nclock_mhz = 5"),
    ]:
        Path(file).write_text(Path(file).read_text().replace(old, new))
        assert figures(1) not in seen, file
        seen.append(figures(0))


def test_input_is_read_only_if_a_program_asks():
    class Endless:
        def read(self, size):
            raise AssertionError("this would wait for ever")

    assert not table_of(["short.s"], stdin=Endless()).problems
    Path("echo.s").write_text(ECHOES_A_LOOP)
    for count, simulated in ((5, 4), (9, 2), (5, 0)):
        table = table_of(["echo.s", "long.s"], stdin=b"%d\n" % count)
        assert (table.figure("echo", "single"), table.simulated) == (5 + 2 * count, simulated)


def test_each_run_has_its_own_copy_of_the_folder():
    Path("given").mkdir()
    Path("append.s").write_text("""
        j 1f; 1: la a0, name; li a1, 9; li a7, 1024; ecall
        la a1, name; rdcycle a2; li a7, 64; ecall
        li a0, 0; ret
        .data; name: .string "log"; .space 99""")
    assert "other files" in table_of(["append.s"], folder="given").problems["append", "single"]
    assert not os.listdir("given")
    Path("given/new").touch()
    assert table_of(["append.s"], folder="given").simulated == 2


def test_one_function_is_measured():
    Path("calls.s").write_text("mv s0, ra\njal f\nmv ra, s0\nret\nf:\n" + LOOP.format(4))
    table = table_of(["calls.s", "short.s"], measure="f")
    assert table.figure("calls", "single") == 11 and "calls of f" in table.text()
    assert "cannot measure f" in table.problems["short", "single"]


def test_borrowed_figures_are_marked_in_every_format():
    core = (ROOT / "rvhd/system/cores/pipeline.toml").read_text()
    Path("mine.toml").write_text(core.replace("cycles = 2", "cycles = 1"))
    table = table_of(["long.s"], {"ours": Column(), "mine": Column(core="mine.toml")})
    names = ["t.csv", "t.md", "t.tex", "t.txt", "t.svg"]
    table.save(*names, show=["energy"])
    assert all("are borrowed from" in Path(name).read_text("utf-8") for name in names)
    assert "mine [a]" in table.text(["energy"]) and "borrowed" not in table.text(["cycles"])


def test_names_stay_text():
    name = r"=1+1|$\bad{$_%<b>é中"
    table = table_of({name: "short.s", "[x": "long.s"}, {"@a": Column(), "_b": Column(flash=1)})
    table.save("t.csv", "t.md", "t.tex", "t.svg")
    assert (rows_of("t.csv")[0]["program"], rows_of("t.csv")[0]["system"]) == ("'" + name, "'@a")
    assert r"| =1+1\|\$\\bad{\$\_%\<b\>é中 |" in Path("t.md").read_text("utf-8")
    latex = Path("t.tex").read_text("ascii")
    assert r"=1+1\textbar{}\$\textbackslash{}bad\{\$\_\%\textless{}b\textgreater{}\'{e}" in latex
    assert "\n{[}x &" in latex
    assert "<!-- _b" in Path("t.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("short.s -o t.xlsx", "the suffix chooses the format"),
        ("short.s -o no/t.csv", "there is no folder"),
        ("short.s --show speed", "unknown measure 'speed'"),
        ("short.s --core single,pipeline --over ibex", "choose single, pipeline"),
        ("short.s absent.s", "absent.s: cannot read"),
        ("short.s --suggested absent", "is not a folder"),
        ("short.s --core single,absent", "unknown core 'absent'"),
    ],
)
def test_mistakes_are_refused_before_any_run(words, message):
    assert message in compare(words, status=1).stderr
    assert sorted(os.listdir()) == ["long.s", "short.s"]


def test_no_input_is_replaced():
    Path("part.txt").write_text("nop")
    Path("whole.s").write_text('.include "part.txt"\n' + LOOP.format(1))
    with pytest.raises(RvhdError, match="is an input"):
        table_of(["whole.s"], {"a": load_system()}).save("t.csv", "part.txt")
    assert Path("part.txt").read_text() == "nop" and not Path("t.csv").exists()


def test_each_program_may_have_its_own_instructions_and_each_system_its_own_baseline():
    for name, count in (("short", 2), ("long", 50)):
        Path("sets", name).mkdir(parents=True)
        Path("sets", name, "extension.py").write_text(EXTENSION.format(area=100 * count, step=2))
        Path("sets", name, f"{name}.s").write_text(
            LOOP.format(count).replace("addi t0, t0, -1", "less t0, t0")
        )
    words = "short.s long.s --core pipeline,single --suggested sets --over own --show cycles,area"
    assert "costs as stated: less" in compare(words + " -o t.csv").stdout
    rows = {(row["program"], row["system"]): row for row in rows_of("t.csv")}
    before, after = rows["long", "single"], rows["long", "single + sets"]
    assert float(after["cycles_ratio"]) == 103 / 53 and after["baseline"] == "single"
    assert float(after["area_um2"]) - float(before["area_um2"]) == pytest.approx(5000)


@pytest.mark.slow
def test_suggested_programs_are_compared_with_their_originals():
    mixing = "1: slli t1, t2, 13\nxor t2, t2, t1\nadd t2, t2, t0\n"
    printing = "mv a0, t2\nli a7, 1\necall\nli a0, 0\nli a7, 93\necall"
    Path("dice.s").write_text(
        LOOP.format(500).replace("1: ", mixing).replace("li a0, 0\nret", printing)
    )
    assert CliRunner().invoke(main, ["suggest", "dice.s", "-o", "faster"]).exit_code == 0
    (promised,) = json.loads(Path("faster/report.json").read_text())["programs"]
    results = json.loads(compare("dice.s --suggested faster --json -").stdout)
    assert results["systems"] == ["pipeline", "pipeline + faster"]
    before, after = results["cells"]
    assert after["ratios"]["cycles"] == promised["ratios"]["cycles"] > 1
    assert after["area_um2"] > before["area_um2"]
    assert "not for this system" in compare("dice.s --suggested faster --march rv32imc").stdout

    # A table from gates that is left over from another set of instructions is not used.
    shipped = (SHIPPED / "sky130" / "pipeline-scalar.toml").read_text("utf-8")
    stale = shipped + '\n[instructions.gone]\neach = 1\ntypical = 1\ndeclaration = "0"\n'
    Path("faster/costs.toml").write_text(stale.replace("\ncore = 2", "\ncore = 3"), "utf-8")
    again = json.loads(compare("dice.s --suggested faster --json -").stdout)["cells"][1]
    assert again == after

    Path("dice.s").write_text(Path("dice.s").read_text() + "\n.text\nnop\n")
    assert "another version of dice.s" in compare("dice.s --suggested faster", status=1).stderr


@pytest.mark.slow
def test_processes_build_c_for_each_system_and_resume(tool):
    tool("riscv64-unknown-elf-gcc")
    Path("seed.h").write_text("#define SEED 77")
    Path("ones.c").write_text(
        '#include "seed.h"\nvolatile int x = SEED;\nint main() { return __builtin_popcount(x); }'
    )

    def run(hash_seed):
        words = "compare ones.c --core pipeline,ibex --march rv32im,rv32im_zbb --one-at-a-time"
        command = [
            sys.executable,
            "-m",
            "rvhd",
            *words.split(),
            "-j2",
            "--energy=counts",
            "-ot.csv",
        ]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stderr

    assert "3 cells, 3 new" in run("1")
    assert float(rows_of("t.csv")[2]["cycles_ratio"]) > 1
    assert "3 cells, 0 new" in run("2")
    Path("seed.h").write_text("#define SEED 79")
    assert "3 cells, 3 new" in run("1")
