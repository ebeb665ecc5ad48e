"""`rvhd compare`, and the examples, whose results are worked out here too."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest

from rvhd.compare import Setup, compare
from rvhd.experiments.comparison.streams import KEPT_BYTES
from rvhd.isa import load_isa
from rvhd.simulator import Machine, load_program

ROOT = Path(__file__).parents[2]
PRINT = "li a0, {}\nli a7, 1\necall\nli a0, {}\nret"


def expected_output(name, read):
    if name == "mac":
        products = read("weights", "i1", 2048).reshape(8, 256) @ read("input", "i1", 256)
        return "".join(f"{product}\n" for product in products)
    if name == "random":
        number, hits = 2463534242, 0
        for _ in range(1024):
            number ^= number << 13 & 0xFFFFFFFF
            number ^= number >> 17
            number ^= number << 5 & 0xFFFFFFFF
            hits += math.hypot(number >> 17, number % 2**15) < 2**15
        return f"{hits}\n"
    if name == "crc":
        return f"0xcbf43926\n{zlib.crc32(bytes(read('message', 'u1', 2048).tolist())):#010x}\n"
    distances = abs(read("blocks", "u1", 4096).reshape(16, 256) - read("target", "u1", 256)).sum(1)
    return f"{distances.argmin()} {distances.min()}\n"


@pytest.mark.parametrize(
    "name", sorted(p.parent.name for p in ROOT.glob("examples/*/extension.py"))
)
def test_an_example_prints_the_right_result_for_less(name):
    folder = ROOT / "examples" / name
    isa = load_isa(folder)
    programs = load_program(folder / "baseline.s"), load_program(folder / "program.s", isa=isa)
    comparison = compare(*(Setup(program, isa=isa) for program in programs))
    fresh = Machine(programs[0])
    expected = expected_output(name, lambda *where: fresh.read(*where).astype(np.int64))
    assert comparison.matches and comparison.b.output.decode() == expected
    assert comparison.ratios["cycles"] > 1.4 and comparison.ratios["energy_pj"] > 1.2
    row = f"| `{name}` | {comparison.a.report.cycles:,} | {comparison.b.report.cycles:,} |"
    assert row in (ROOT / "examples" / "README.md").read_text("utf-8")
    assert (comparison.a.extensions, comparison.b.extensions) == ((), (f"X{name}",))

    fresh.run()  # the baseline pays nothing for the extension
    assert comparison.a.report.to_json() == fresh.report().to_json()


def test_two_machines_give_the_figures_of_two_runs(rvhd):
    program = ROOT / "kernels" / "matvec.s"
    shown = rvhd("compare", program, "--core", "single", "--core", "pipeline", "--json", "c.json")
    results = json.loads(Path("c.json").read_text())
    for side, core in (("a", "single"), ("b", "pipeline")):
        rvhd("run", program, "--core", core, "--json", "run.json")
        assert json.loads(Path("run.json").read_text()).items() <= results[side].items()
    a, b = results["a"], results["b"]
    assert results["ratios"]["edp_js"] == a["edp_js"] / b["edp_js"]
    cycles = [side["by_function"]["matvec"]["cycles"] for side in (a, b)]
    assert results["ratios_by_function"]["matvec"]["cycles"] == cycles[0] / cycles[1]
    assert "The output is the same: 9 bytes." in shown.stdout


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (PRINT.format(124, 0), "The outputs differ, first in line 1:\n  A: 123\n  B: 124"),
        ("li a0, 0\nret", "  B: (ends here)"),
        (PRINT.format(123, 3), "The exit statuses differ: A 0, B 3."),
        (PRINT.format(123, 0).replace("ret", "lw a0, 0(zero)"), "B did not finish"),
        (PRINT.format(123, 0).replace("ret", "1: nop\nj 1b"), "the instruction limit"),
    ],
)
def test_any_difference_is_named_and_fails(rvhd, second, verdict):
    Path("a.s").write_text(PRINT.format(123, 0))
    Path("b.s").write_text(second)
    assert verdict in rvhd("compare", "a.s", "b.s", "--max-instructions", 99, status=1).stdout


def test_both_read_the_same_input(rvhd):
    Path("a.s").write_text("li a7, 5\necall\nli a7, 1\necall\nli a0, 0\nret")
    shown = rvhd("compare", "a.s", "--lanes", 32, "--lanes", 64, input="12345\n6\n").stdout
    assert "The output is the same: 5 bytes." in shown


def test_output_is_compared_beyond_what_is_kept(rvhd):
    source = f"""
        li s0, {(KEPT_BYTES >> 20) + 1}
    1:  li a0, 1; la a1, zeros; li a2, 1 << 20; li a7, 64; ecall
        addi s0, s0, -1; bnez s0, 1b
        {PRINT}
        .bss; zeros: .space 1 << 20"""
    for name in "12":
        Path(f"{name}.s").write_text(source.format(name, 0))
    assert "differ, after their first 16 MiB" in rvhd("compare", "1.s", "2.s", status=1).stdout


def test_there_must_be_two_things_to_compare(rvhd):
    assert "give a second program" in rvhd("compare", "a.s", "--core", "single", status=1).stderr
    assert "or twice" in rvhd("compare", "a.s", *["--measure", "f"] * 3, status=1).stderr
