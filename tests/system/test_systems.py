"""The default system is the smallest, and every command reads the same description."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from rvhd import Machine, RvhdError, assemble_text, load_program, load_system
from rvhd.cli import main
from rvhd.isa import STANDARD_ISA
from rvhd.system.cost_table import SHIPPED

ROOT = Path(__file__).parents[2]
SCALAR, VECTOR = ROOT / "kernels/matvec.s", ROOT / "kernels/matvec_int8.s"
BOARD = """
format = 1
core = "single"
extensions = ["mac.py"]
lanes = 64
clock_mhz = 10
memory = { code = "16K", data = 65536 }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    released = (ROOT / "tests/released/pipeline-timing.toml").read_text()
    Path("ibex.toml").write_text(released.replace('"pipeline"', '"ibex"'))
    Path("boards").mkdir()
    Path("boards/board.toml").write_text(BOARD)
    Path("boards/mac.py").write_text((ROOT / "examples/mac/extension.py").read_text())
    Path("mac.s").write_text("mac4 a0, a0, a0")


def rvhd(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == status, result.stderr
    return result


def report_of(*words):
    rvhd(*words, "--json", "r.json")
    return json.loads(Path("r.json").read_text())


def test_the_unit_is_there_only_if_it_is_needed_or_asked_for():
    plain, asked = report_of("run", SCALAR), report_of("run", SCALAR, "--lanes", 256)
    assert (plain["has_unit"], plain["lanes"], plain["area_mm2"]["unit"]) == (False, 0, 0)
    assert asked["has_unit"] and asked["cycles"] == plain["cycles"]
    assert asked["energy_pj"] > plain["energy_pj"] and asked["delay_ns"] > plain["delay_ns"]
    assert report_of("run", SCALAR, "--lanes", "none") == plain
    assert report_of("run", VECTOR)["lanes"] == 256
    for refusal in (["--lanes", "none"], ["--system", "scalar"]):
        assert "has no hypervector unit" in rvhd("run", VECTOR, *refusal, status=1).stderr


def test_code_written_while_running_brings_the_unit():
    machine = Machine(assemble_text("f: nop\nret"))
    assert not machine.report().system.lanes
    machine.write("f", [STANDARD_ISA["hv.high"].encode(rd=10)])
    machine.call("f")
    assert machine.report().system.lanes == 256


def test_fetch_and_data_make_up_the_memory_energy():
    report = report_of("run", SCALAR)
    split = report["memory_split_pj"]
    assert split["fetch"] + split["data"] == pytest.approx(report["energy_split_pj"]["memory"])
    assert split["fetch"] > split["data"] > 0
    machine = Machine(assemble_text("nop"))
    machine.run()
    assert machine.report().memory_split["data"] == 0


def test_a_file_describes_the_system_and_options_change_it():
    keys = "system", "core", "lanes", "clock_mhz", "code_memory_bytes", "memory_bytes"
    report = report_of("run", "mac.s", "--system", "boards/board.toml")
    assert [report[key] for key in keys] == ["board", "single", 64, 10, 16 << 10, 64 << 10]
    report = report_of("run", "mac.s", "--system", "boards/board.toml", "--lanes", "none")
    assert (report["lanes"], report["clock_mhz"]) == (0, 10)
    verilog = rvhd("rtl", "--system", "boards/board.toml", "--tailor", "mac.s").stdout
    assert "the single core" in verilog and "mac4" in verilog
    over = "--json", "boards/board.toml"
    rvhd("run", "mac.s", "--system", "boards/board.toml", *over, status=1)
    assert Path("boards/board.toml").read_text() == BOARD


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("lanes = 100", "lanes is 100; it must be one of none, 32"),
        ("lane = 64", "unknown entry lane"),
        ('memory = { data = "lots" }', "memory.data is 'lots'; it must be a size"),
        ('memory = { data = "101K" }', "a multiple of 4 KiB"),
        ('core = "absent.toml"', "unknown core"),
        ("clock_mhz = 0", "the clock must be"),
    ],
)
def test_mistakes_name_the_file(entry, complaint):
    Path("bad.toml").write_text(f"format = 1\n{entry}")
    with pytest.raises(RvhdError, match=f"bad.toml: .*{complaint}"):
        load_system("bad.toml")


def test_code_that_does_not_fit_is_refused():
    with pytest.raises(RvhdError, match="8,000 bytes of code"):
        Machine(assemble_text(".rept 2000\nnop\n.endr"), system=load_system(code_memory_bytes=4096))


def test_borrowed_figures_are_marked_wherever_they_are_shown():
    mark, ibex = "borrowed from rvhd's pipeline core", ["--core", "ibex.toml"]
    assert mark in rvhd("run", SCALAR, *ibex, "--html", "r.html").stderr
    assert "borrowed from rvhd" in Path("r.html").read_text()
    assert report_of("run", SCALAR, *ibex)["borrowed_from"] == "pipeline"
    assert report_of("run", SCALAR)["borrowed_from"] is None
    assert rvhd("compare", SCALAR, "--core", "pipeline", *ibex).stdout.count(mark) == 1
    small = "digits", "--dim", 64, "--epochs", 0
    assert mark in rvhd("train", *small, *ibex).stdout
    assert mark in rvhd("sweep", *small, *ibex, "--jobs", 1, "--plots", "svg").stdout
    for table in ("points", "designs"):
        rows = csv.DictReader(Path(f"sweep/{table}.csv").read_text().splitlines())
        assert [row["borrowed_from"] for row in rows] == ["pipeline"]
    assert "there is RTL for" in rvhd("rtl", *ibex, status=1).stderr


def test_a_table_and_a_core_cannot_disagree():
    table = "--cost-table", SHIPPED / "sky130/pipeline-scalar.toml"
    assert "lanes is none, but" in rvhd("cosim", SCALAR, "--lanes", 256, *table, status=1).stderr
    assert "has no hypervector unit" in rvhd("run", VECTOR, *table, status=1).stderr


def test_no_lanes_works_for_kernels_too():
    none = "--lanes", "none"
    trained = report_of("train", "digits", "--dim", 64, "--epochs", 0, *none)
    assert trained["scalar"] and not trained["has_unit"]
    assert "no hypervector unit" in rvhd("kernels", "matvec", "matvec_int8", *none).stdout
    assert "hv." not in rvhd("rtl", *none).stdout


def test_a_scalar_kernel_is_priced_without_the_unit():
    assert "no hypervector unit" in rvhd("kernels", "matvec").stdout


@pytest.mark.parametrize(
    ("body", "ram", "least", "most"),
    [
        ("static volatile int v[16]; v[3] = 1;", 4 << 10, 0, 2 << 10),
        ('volatile char a[20000] = {0}; a[5] = 0; puts("");', 1 << 20, 20_000, 23_000),
        ("volatile char *p = calloc(100000, 1); p[99999] = 1;", 1 << 20, 100_000, 103_000),
        ("volatile char *p = calloc(100000, 1); p[5] = 1;", 1 << 20, 100_000, 103_000),
        ("static volatile int v[16]; v[3] = 1;", 32 << 10, 0, 2 << 10),
    ],
)
def test_memory_is_what_a_c_program_uses(tool, body, ram, least, most):
    Path("p.c").write_text(f"#include <stdio.h>\n#include <stdlib.h>\nint main() {{ {body} }}")
    flags = "-march=rv32im -mabi=ilp32 -O1 --specs=picolibc.specs --oslib=semihost --crt0=semihost"
    build = [tool("riscv64-unknown-elf-gcc"), *flags.split(), f"-Wl,--defsym=__ram_size={ram}"]
    subprocess.run([*build, "p.c", "-o", "p.elf"], check=True)
    machine = Machine(load_program("p.elf"))
    machine.run()
    report = machine.report()
    assert least < report.description["data_bytes"] < most and not report.energy_split.off_chip
    pages = report.description["data_bytes"] // 4096 + 1
    if "calloc" in body:
        pages += 1  # a heap takes whole pages
    given = Machine(machine.program, system=load_system(memory_bytes=4096 * pages))
    given.run()
    assert given.cycles == report.cycles and not given.report().energy_split.off_chip


@pytest.mark.parametrize(("size", "memory"), [(4000, 4096), (16000, 16384)])
def test_data_that_fits_the_given_memory_stays_on_chip(size, memory):
    code = f"la t0, last; sw t0, 0(t0); sw t0, -4(sp); .data; .space {size}; last: .word 0"
    machine = Machine(assemble_text(code), system=load_system(memory_bytes=memory))
    machine.run()
    assert not machine.report().energy_split.off_chip


def test_a_stack_counts_from_its_deepest_byte_to_its_top():
    machine = Machine(assemble_text("li t0, 40000; sub t1, sp, t0; sw t0, 0(t1)"))
    machine.run()
    assert machine.report().description["data_bytes"] == 40000
