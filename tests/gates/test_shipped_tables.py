import re

import pytest

from rvhd.errors import RvhdError
from rvhd.rtl_model import Design
from rvhd.rtl_model.design import without_unit
from rvhd.rtl_model.gates.hierarchy import split
from rvhd.rtl_model.gates.shipping import shipped_designs
from rvhd.rtl_model.gates.toml_writer import table_text
from rvhd.system.cost_table import SHIPPED, SHIPPED_LIBRARIES, TECHNOLOGIES, load_table

DESIGNS = dict(shipped_designs())
TEXT = (SHIPPED / "sky130" / "pipeline-256.toml").read_text()


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.slow
def test_the_tables_describe_the_rtl_as_it_is(name):
    design = DESIGNS[name]
    built = Design(design.core, design.lanes, design.isa, retirement_port=False)
    fingerprint = split(built.rtlil()).fingerprint
    for technology in TECHNOLOGIES:
        table = load_table(SHIPPED / technology / name)
        assert table.entries["rtl"] == fingerprint and table.has_wires, "stale: run `make tables`"
        assert SHIPPED_LIBRARIES[table.technology] == technology
        assert list(table.rows) == list(design.isa.by_mnemonic)
        assert table_text(table) == (SHIPPED / technology / name).read_text()


def test_the_fingerprint_follows_hardware_and_not_names():
    rtlil = Design(isa=without_unit(), retirement_port=False).rtlil()
    renamed = rtlil.replace("multiplicand", "left_factor").replace("shifter", "barrel")
    assert renamed != rtlil and split(renamed).fingerprint == split(rtlil).fingerprint
    assert split(rtlil.replace("cell $xor", "cell $or", 1)).fingerprint != split(rtlil).fingerprint


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"^sub = .*", "", "instructions.sub is missing"),
        (r"^sub = { each = [^,]*", "sub = { each = -1", "instructions.sub.each is -1; it must be"),
        (r"^sub = { each", "sub = { eech", "unknown entry instructions.sub.eech"),
        (r", beat = [^,]*", "", "instructions.hv.bind.p.beat is missing"),
        (r"^cycle = .*", "cycle = nan", "event_pj.cycle is nan"),
        (r"^carries = .*", 'carries = "1 pJ"', "toggle_pj.carries is '1 pJ'"),
        (r"^logic = .*", "logic = 0", "paths_ns.logic is 0; it must be a number above 0"),
        (r"^voltage = .*", "", "voltage is missing"),
        (r"^lanes = .*", "lanes = 100", "lanes is 100; it must be one of"),
        (r"^format = .", "format = 2\nclock_mhz = 200", "unknown entry clock_mhz"),
        (r"^format = .", "format = 2\ntools = " + "[" * 5000, "not a TOML file"),
        (r"^format = .", "format = 9", "format is 9"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_entry_is_refused_by_name(tmp_path, pattern, replacement, message):
    (tmp_path / "t.toml").write_text(re.sub(pattern, replacement, TEXT, count=1, flags=re.M))
    with pytest.raises(RvhdError, match=re.escape(f"t.toml: {message}")):
        load_table(tmp_path / "t.toml")
