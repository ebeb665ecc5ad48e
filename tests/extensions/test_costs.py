"""Where the costs of a user's instruction come from, and what each side of a comparison pays."""

import json
from pathlib import Path

import pytest

from rvhd.isa import load_isa
from rvhd.system.cost_table import SHIPPED, declaration_digest

EXTENSION = """\
from rvhd.isa import Extension
mine = Extension("Xmine")

@mine.instruction("twice rd, rs1"{})
def twice(x):
    x.rd = x.rs1 + x.rs1
"""


@pytest.fixture
def compare(rvhd):
    Path("a.s").write_text("add a1, a0, a0\nret")
    Path("b.s").write_text("twice a1, a0\nret")

    def run(keywords, *options, status=0):
        Path("mine.py").write_text(EXTENSION.format(keywords))
        arguments = "a.s", "b.s", "--ext", "mine.py", "--json", "c.json", *options
        shown = rvhd("compare", *arguments, status=status).output
        return shown, status or json.loads(Path("c.json").read_text())

    return run


def test_stated_costs_are_marked_and_only_their_side_pays(compare):
    shown, results = compare(", latency=2, delay_ns=100, area_um2=5000")
    a, b = results["a"], results["b"]
    assert "costs as stated: twice" in shown and (a["stated"], b["stated"]) == ([], ["twice"])
    assert b["area_um2"] == pytest.approx(a["area_um2"] + 5000)
    assert a["clock_mhz"] > b["clock_mhz"] == 20


def test_unknown_costs_are_not_passed_off_as_none(compare):
    shown, _ = compare("")
    assert "not from gates: twice" in shown and "B's area and clock leave out twice" in shown


def test_a_measured_table_serves_its_side_until_the_declaration_changes(compare):
    _, plain = compare("")
    digest = declaration_digest(load_isa("mine.py")["twice"])
    row = f'\ntwice = {{ each = 900, typical = 0, declaration = "{digest}" }}\n'
    table = (SHIPPED / "sky130" / "pipeline-scalar.toml").read_text() + row
    Path("t.toml").write_text(table.replace("leakage_uw = ", "leakage_uw = 1"))
    shown, measured = compare("", "--cost-table", "t.toml")
    assert measured["a"] == plain["a"] and "leave out" not in shown
    assert measured["b"]["by_instruction"]["twice"]["energy_pj"] > 900
    assert (
        "twice has changed since" in compare(", latency=2", "--cost-table", "t.toml", status=1)[0]
    )

    Path("t.toml").write_text(table.replace('library_sha256 = "', 'library_sha256 = "other'))
    assert "A's cost table is of a core with twice" in compare("", "--cost-table", "t.toml")[0]


def test_clock_and_memory_can_differ(compare):
    _, results = compare("", "--clock", 10, "--clock", 20, "--memory", "1M", "--memory", "8K")
    assert results["ratios"]["delay_ns"] == 2
    assert [results[side]["memory_bytes"] for side in "ab"] == [1 << 20, 8 << 10]
