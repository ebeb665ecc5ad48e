"""Files that release 0.1.0 wrote or shipped. They are never regenerated."""

import json
from pathlib import Path

import pytest

from rvhd import Machine, load_program, load_system
from rvhd.isa import load_isa
from rvhd.system.core import load_core

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["pipeline", "single"])
def test_a_timing_file_is_the_shipped_core(name):
    core = load_core(HERE / f"{name}-timing.toml")
    assert core == load_core(name) and not core.is_borrowing


def test_an_elf_file_and_a_cost_table_give_the_report_that_they_gave():
    isa = load_isa(HERE / "mac.py")
    system = load_system(isa=isa, cost_table=HERE / "mac-costs.toml")
    machine = Machine(load_program(HERE / "mac.elf", isa=isa), system=system)
    assert machine.run().exit_code == 43
    report, stored = machine.report().to_json(), json.loads((HERE / "report.json").read_text())
    assert stored.keys() - report.keys() == {"exit_code", "stop"}
    for key in ("instructions", "cycles", "has_unit", "estimated", "technology"):
        assert report[key] == stored[key]
    assert not report["has_wires"] and "without wires" in str(machine.report())
    assert report["by_line"].keys() == stored["by_line"].keys()
    for split in ("energy_split_pj", "area_mm2"):
        assert report[split].keys() == stored[split].keys()
        assert report[split]["core"] == pytest.approx(stored[split]["core"])
