import csv
import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from rtl.helpers import KERNELS, machine_for

from rvhd import cache
from rvhd.cli import main
from rvhd.rtl_model import cosimulate, instruction_table
from rvhd.rtl_model.harness import verilator_build

MATVEC = str(KERNELS / "matvec.s")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rvhd(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_cosim_agrees_with_run_and_writes_waves(backend):
    options = ("--tailor", "--backend", backend, "--vcd", "waves.vcd", "--json", "cosim.json")
    result = rvhd("cosim", MATVEC, *options)
    assert (result.exit_code, result.stdout) == (0, "13 20 11\n")
    rvhd("run", MATVEC, "--json", "run.json")
    run, cosim = (json.loads(Path(name).read_text()) for name in ("run.json", "cosim.json"))
    assert cosim["matches"] is True
    assert cosim["instructions"] == run["instructions"]
    assert cosim["cycles_rtl"] == cosim["cycles_simulator"] == run["cycles"]
    waves = Path("waves.vcd").read_text()
    assert "rvfi_rd_wdata" in waves
    assert waves.count("\n#") > 2 * run["cycles"]


def test_cosim_needs_no_tools(monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = rvhd("cosim", MATVEC, "--core", "single", "--lanes", "32")
    assert result.exit_code == 0
    assert "under Amaranth" in result.stderr
    assert "without verilator" in rvhd("cosim", MATVEC, "--backend", "verilator").stderr


def test_a_mismatch_exits_1_and_keeps_its_waves():
    table = (KERNELS.parent / "rvhd/system/cores/pipeline.toml").read_text()
    Path("mine.toml").write_text(table.replace("mul = 1", "mul = 2"))
    options = ("--core", "mine.toml", "--tailor", "--backend", "amaranth", "--vcd", "waves.vcd")
    result = rvhd("cosim", MATVEC, *options)
    assert result.exit_code == 1
    assert "mul   t3, t3, t4" in result.stderr
    assert "cycles: simulator 2, RTL 1" in result.stderr
    assert Path("waves.vcd").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("cosim missing.s", "missing.s"),
        ("cosim ok.s --vcd ok.s", "is an input"),
        ("cosim ok.s --vcd absent/waves.vcd", "cannot write"),
        ("cosim ok.s --core other.toml", "rtl is 'x'; it must be one of single, pipeline"),
        ("rtl --tailor ok.s -o ok.s", "is an input"),
        ("rtl --testbench bench.v", "needs a program"),
        ("rtl --program ok.s", "give --testbench"),
        ("rtl --tailor ok.s -o same.v --testbench same.v", "the same file"),
        ("rtl --tailor ok.s --testbench bench.v --no-retirement-port", "retirement port"),
        ("tailor junk.s", "has no instructions"),
    ],
)
def test_refusals_leave_nothing_behind(arguments, complaint):
    table = (KERNELS.parent / "rvhd/system/cores/single.toml").read_text()
    files = {"ok.s": "nop\n", "junk.s": ".word 0\n", "other.toml": table.replace('"single"', '"x"')}
    for name, text in files.items():
        Path(name).write_text(text)
    result = rvhd(*arguments.split())
    assert result.exit_code == 1
    assert complaint in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.slow
def test_a_build_is_reused_unless_it_is_damaged(verilator, monkeypatch, tmp_path):
    assert cosimulate(machine_for("nop"), backend="verilator").matches
    monkeypatch.setattr(verilator_build, "_loaded", {})
    monkeypatch.setattr(verilator_build, "_build", lambda *_: pytest.fail("built again"))
    assert cosimulate(machine_for("nop"), backend="verilator").matches

    (key,) = verilator_build._loaded
    library = (cache.folder() / key).read_bytes()
    monkeypatch.setenv("RVHD_CACHE_DIR", str(tmp_path))
    (cache.folder() / key).write_bytes(library[:5000])
    verilator_build._loaded.clear()
    with pytest.raises(pytest.fail.Exception, match="built again"):
        cosimulate(machine_for("nop"), backend="verilator")


def test_the_table_has_the_encodings_of_the_specification():
    source = "1: lui t0, 1; jal 1b; bne t0, t1, 1b; sw t0, 0(t1); srai t0, t0, 1; mul t0, t0, t0"
    rows = instruction_table(machine_for(f"{source}; mul t1, t1, t1; ecall").program)
    assert [(row.instruction, row.format, row.uses, row.fields) for row in rows] == [
        ("lui", "U", 1, "imm[31:12] rd 0110111"),
        ("jal", "J", 1, "imm[20] imm[10:1] imm[11] imm[19:12] rd 1101111"),
        ("bne", "B", 1, "imm[12] imm[10:5] rs2 rs1 001 imm[4:1] imm[11] 1100011"),
        ("sw", "S", 1, "imm[11:5] rs2 rs1 010 imm[4:0] 0100011"),
        ("srai", "I", 1, "0100000 shamt rs1 101 rd 0010011"),
        ("ecall", "I", 1, "0000000 00000 00000 000 00000 1110011"),
        ("mul", "R", 2, "0000001 rs2 rs1 000 rd 0110011"),
    ]


def test_the_table_in_each_format():
    text = rvhd("tailor", MATVEC, "--json", "table.json").stdout.splitlines()
    markdown = rvhd("tailor", MATVEC, "--format", "markdown").stdout.splitlines()
    rows = list(csv.DictReader(rvhd("tailor", MATVEC, "--format", "csv").stdout.splitlines()))
    names = [
        row["instruction"] for row in json.loads(Path("table.json").read_text())["instructions"]
    ]
    assert {"lw", "mul", "sw", "bne"} <= set(names)
    assert [line.split()[0] for line in text[1:]] == names
    assert [line.split("`")[1] for line in markdown[2:]] == names
    assert [row["instruction"] for row in rows] == names
    mul = rows[names.index("mul")]
    assert (mul["opcode"], mul["funct3"], mul["funct7"]) == ("0b0110011", "0b000", "0b0000001")


@pytest.mark.parametrize(("function", "calls"), [("often", 40), ("seldom", 3)])
def test_cosim_of_a_function_counts_what_run_does(tool, function, calls):
    """Between the calls of `seldom`, memory changes where the RTL is not following."""
    tool("verilator")
    Path("calls.s").write_text("""
        _start: li   s0, 40
        1:      jal  often
                addi s0, s0, -1
                bnez s0, 1b
                li   s0, 3
        2:      li   t1, 200000
        3:      addi t1, t1, -1
                sw   s0, 0(sp)
                bnez t1, 3b
                jal  seldom
                addi s0, s0, -1
                bnez s0, 2b
                li   a7, 10
                ecall
        seldom: lw   a0, 0(sp)
                mul  a0, a0, a0
                ret
        often:  div  a0, s0, s0
                ret
    """)
    options = "calls.s", "--measure", function, "--json"
    result = rvhd("cosim", *options, "cosim.json")
    assert result.exit_code == 0 and f"measured: {calls} calls of {function}" in result.stderr
    rvhd("run", *options, "run.json")
    run, cosim = (json.loads(Path(name).read_text()) for name in ("run.json", "cosim.json"))
    assert cosim["measured"] == run["measured"] == {"function": function, "calls": calls}
    assert (cosim["instructions"], cosim["stop"]) == (run["instructions"], "exit")
    assert cosim["cycles_rtl"] == cosim["cycles_simulator"] == run["cycles"]
