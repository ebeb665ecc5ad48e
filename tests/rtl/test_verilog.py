"""The Verilog and its test bench, under Icarus and Yosys, and the lecture's exercise."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner
from rtl.helpers import CORES, KERNELS, design, machine_for
from rtl.random_programs import random_program
from rtl.test_programs import TOHOST

from rvhd.cli import main
from rvhd.isa import STANDARD_ISA
from rvhd.rtl_model import Design, bench_verilog, tailor
from rvhd.rtl_model.harness import open_harness
from rvhd.simulator import load_program

MATVEC = str(KERNELS / "matvec.s")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def icarus(tool):
    def run():
        subprocess.run([tool("iverilog"), "-o", "bench", "core.v", "bench.v"], check=True)
        return subprocess.run([tool("vvp"), "-n", "bench"], capture_output=True, timeout=300)

    return run


def rtl(*arguments):
    result = CliRunner().invoke(main, ["rtl", "-o", "core.v", *arguments])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("core", CORES)
def test_the_tailored_core_computes_the_product(icarus, core):
    rtl("--core", core, "--tailor", MATVEC, "--testbench", "bench.v")
    done = icarus()
    assert (done.returncode, done.stdout) == (0, b"13 20 11\n")
    assert done.stderr.startswith(b"PASS")


@pytest.mark.parametrize("core", CORES)
def test_verilator_takes_core_and_bench_with_its_default_warnings(verilator, core):
    rtl("--core", core, "--lanes", "32", "--program", MATVEC, "--testbench", "bench.v")
    for files in (["core.v"], ["--timing", "core.v", "bench.v"]):
        subprocess.run([verilator, "--lint-only", *files], check=True)


def test_a_string_among_the_code_is_not_taken_for_instructions():
    source = 'j 1f\ntext: .asciz "shel3333abc"  # csrrsi and more\n1: .word 0x00008067'
    needed = tailor(machine_for(source).program)
    assert {instruction.mnemonic for instruction in needed} == {"jal", "jalr"}


def test_the_bench_fails_on_a_wrong_core(icarus, tmp_path):
    rtl("--core", "single", "--tailor", MATVEC, "--testbench", "bench.v")
    verilog = (tmp_path / "core.v").read_text()
    assert verilog.count(" * ") == 1
    (tmp_path / "core.v").write_text(verilog.replace(" * ", " + "))
    done = icarus()
    assert done.returncode == 1
    assert re.match(rb"FAIL at instruction \d+, 03de0e33", done.stderr)  # mul t3, t3, t4


def test_the_bench_shows_a_tailored_core_trapping(icarus, tmp_path):
    (tmp_path / "other.s").write_text("li t0, 1\nsub t0, t0, t0\n")
    rtl("--core", "single", "--tailor", MATVEC, "--testbench", "bench.v", "--program", "other.s")
    assert b"FAIL at instruction 2, 405282b3\n  the core traps with mcause 2" in icarus().stderr


@pytest.mark.parametrize("core", CORES)
def test_the_tailored_core_traps_on_every_other_instruction(core):
    isa = tailor(load_program(MATVEC))
    harness = open_harness(Design(core, isa=isa), "amaranth")
    harness.set_ranges([range(0x1000)])
    for instruction in STANDARD_ISA:
        harness.reset()
        harness.write(0, instruction.match.to_bytes(4, "little"))
        harness.resume()
        harness.advance(1, 100)
        first = harness.take(1).retired[0]
        is_illegal = first["rvfi_trap"] and first["rvfi_halt"] and first["rvfi_cause"] == 2
        assert is_illegal == (instruction.mnemonic not in isa.by_mnemonic), instruction


@pytest.mark.parametrize("core", CORES)
@pytest.mark.slow
def test_the_whole_core_under_icarus_from_an_unknown_state(icarus, tmp_path, core):
    """Silicon has no initial values, so reset alone must be enough."""
    verilog, initialised = re.subn(r"(\n  reg .*) = \d+'[hd]\w+;", r"\1;", design(core).verilog())
    verilog, filled = re.subn(r"\n    registers\[\d+\] = .*", "", verilog)
    assert (initialised > 40, filled) == (True, 32)
    (tmp_path / "core.v").write_text(verilog)
    programs = [random_program(3, 150, rounds=1, longest=40), TOHOST, "nop\nlw t0, 0(zero)"]
    for program in [*programs, "1: bnez sp, 1b"]:
        machine = machine_for(program, core, memory_bytes=16 << 10, off_chip_latency=2)
        (tmp_path / "bench.v").write_text(bench_verilog(machine, design(core)))
        done = icarus()
        assert done.returncode == 0, done.stderr
        assert f" in {machine.cycles} cycles".encode() in done.stderr
        assert program is TOHOST or done.stdout == machine.output.getvalue()


def synthesise(tool, script):
    command = f"read_verilog core.v; {script}; check -assert; tee -q -o stat.json stat -json"
    subprocess.run([tool("yosys"), "-q", "-p", command], check=True)
    with open("stat.json") as file:
        return json.load(file)["design"]["num_cells_by_type"]


@pytest.mark.slow
def test_yosys_finds_the_tailored_core_smaller(tool, tmp_path):
    rtl("--core", "single", "--lanes", "32")
    script = "prep -flatten -top rvhd_core"
    whole = synthesise(tool, script)
    assert not any("latch" in cell for cell in whole)

    rtl("--core", "single", "--tailor", MATVEC)
    units = re.findall(
        r"^module \\rvhd_core\.execute\.(\S+)", (tmp_path / "core.v").read_text(), re.M
    )
    assert units == ["alu", "load_store", "memory_switch", "multiplier"]
    assert sum(synthesise(tool, script).values()) < 0.5 * sum(whole.values())


@pytest.mark.parametrize("core", CORES)
def test_the_header_lists_exactly_the_ports(core):
    verilog = Design(core, 32, retirement_port=False).verilog()
    listed = re.findall(r"^// (input|output) +(\d+) (\w+)", verilog, re.M)
    top = verilog[verilog.index("module rvhd_core(") : verilog.index("endmodule")]
    declared = re.findall(r"^  (input|output) (?:\[(\d+):0\] )?(\w+);", top, re.M)
    assert sorted(listed) == sorted((way, str(int(n or 0) + 1), name) for way, n, name in declared)
    assert "rvfi" not in verilog
