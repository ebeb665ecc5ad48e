"""SRAM macros of our own making, and memories of them, against figures worked by hand."""

import math
import tomllib

import pytest

from rvhd import Machine, RvhdError, assemble_text, load_system
from rvhd.rtl_model.gates.library import Library
from rvhd.rtl_model.gates.macros import macro_entries
from rvhd.rtl_model.gates.toml_writer import toml_text
from rvhd.system.cost_table import checked_table, shipped_table
from rvhd.system.sram import Macro, MacroLibrary, Wiring, build_sram

MACRO = """library({name}) {{
  time_unit: "1ps"; capacitive_load_unit(1, ff); leakage_power_unit: "1nW"; nom_voltage: 2;
  cell({name}) {{
    area: {area}; cell_leakage_power: {words};
    memory() {{ type: ram; address_width: {address}; word_width: {bits}; }}
    pin(clk) {{ direction: input; clock: true; capacitance: 250;
      timing() {{ timing_type: minimum_period; rise_constraint(scalar) {{ values("9000"); }} }}
      internal_power() {{ when: "{reading}"; rise_power(scalar) {{ values("{read}"); }} }}
      internal_power() {{ when: "{writing}"; rise_power(scalar) {{ values("{write}"); }} }}
      internal_power() {{ when: "{idle}"; rise_power(scalar) {{ values("10"); }} }}
    }}
    bus(a) {{ timing() {{ timing_type: setup_rising;
      rise_constraint(scalar) {{ values("200"); }} }} }}
    bus(q) {{ timing() {{ timing_type: rising_edge; cell_rise(scalar) {{ values("3000"); }}
      rise_transition(scalar) {{ values("7777"); }} }} }}
  }}
}}"""
STATES = [
    ("ce & !we", "ce & we", "!ce"),
    ("!csb0 & web0", "!csb0 & !web0", "csb0"),
    ("!CEN & WEN", "!CEN & !WEN", "CEN"),
    ("A_MEN & !A_WEN & A_REN", "A_MEN & A_WEN & !A_REN", "!A_MEN"),
]


def write_macro(folder, address, bits, read, write, states=STATES[0]):
    name = f"ram_{1 << address}x{bits}"
    shape = {"address": address, "words": 1 << address, "bits": bits, "area": bits << address}
    conditions = dict(zip(("reading", "writing", "idle"), states, strict=True))
    text = MACRO.format(name=name, read=read * 1000, write=write * 1000, **shape, **conditions)
    (folder / f"{name}.lib").write_text(text)
    return name


@pytest.fixture(scope="module")
def cells(osu018):
    return Library(osu018)


@pytest.mark.parametrize("states", STATES)
def test_a_macro_is_read_in_its_own_units_and_pins(tmp_path, cells, states):
    name = write_macro(tmp_path, 9, 32, 20, 30, states)
    row = macro_entries([tmp_path], cells)["macros"][name]
    # The clock pin takes 250 fF x (2 V)^2 = 1 pJ more.
    assert Macro(**row) == pytest.approx(Macro(512, 32, 21, 31, 3.2, 9, 0.512, 16384))


def test_a_hole_is_filled_by_the_rule_of_the_rest(tmp_path, cells):
    for address in (7, 8, 9):
        for bits in (16, 32, 64):
            energy = bits / 2 + (1 << address) / 100
            is_hole = (address, bits) == (8, 32)
            write_macro(tmp_path, address, bits, energy, 0 if is_hole else 2 * energy)
    row = macro_entries([tmp_path], cells)["macros"]["ram_256x32"]
    assert (row["read_pj"], row["write_pj"]) == pytest.approx((19.56, 38.12))


def test_what_is_no_macro_is_refused(tmp_path, cells, osu018):
    with pytest.raises(RvhdError, match="has no Liberty file"):
        macro_entries([tmp_path], cells)
    with pytest.raises(RvhdError, match="no cell has a memory group"):
        macro_entries([osu018], cells)


def test_banks_pay_for_their_wires_and_selectors():
    macro = Macro(256, 64, 40, 50, 3, 2, 0.5, 250_000)
    library = MacroLibrary("test", (macro,), Wiring(0.4, 0.3, 0.01, 0.1, 0))
    one = build_sram(library, 2048, 64)
    assert (one.access_pj(64, writes=False), one.latency_ns) == (40, 3)
    sram = build_sram(library, 30_000, 256)
    assert (sram.columns, sram.banks, sram.size, sram.area_mm2) == (4, 4, 32 << 10, 4)
    # The array is 2 mm across and a macro 0.5 mm; there are 10 address bits and two levels.
    toggle = 0.75 * 1.5 * 0.4 + 2 * 0.01
    assert sram.access_pj(256, writes=True) == pytest.approx(4 * 50 + 266 / 2 * toggle)
    assert sram.access_pj(32, writes=False) == pytest.approx(40 + 42 / 2 * toggle)
    assert sram.latency_ns == pytest.approx(3 + 2 * (1.5 * 1.5 * 0.3 + 2 * 0.1))


def priced_with(memory):
    entries = shipped_table("pipeline", 0).entries | {"memory": memory}
    entries = tomllib.loads(toml_text({k: v for k, v in entries.items() if v is not None}))
    system = load_system(cost_table=checked_table(entries, "mine"))
    machine = Machine(assemble_text("lw a0, 0(sp)\nsw a0, 0(sp)"), system=system)
    machine.run()
    return machine.report()


def test_a_table_carries_its_macros_and_their_cycle_time_bounds_the_clock(tmp_path, cells):
    write_macro(tmp_path, 10, 32, 20, 30)
    memory = macro_entries([tmp_path], cells)
    memory["macros"]["ram_1024x32"]["cycle_ns"] = 50
    report = priced_with(memory)
    assert report.memory_split == pytest.approx({"fetch": 2 * 21, "data": 21 + 31})
    assert report.description["clock_mhz"] == 20 and "CACTI" not in repr(report)


def test_without_macros_cacti_is_scaled_and_named():
    report = priced_with(None)
    scale = 130 / 90 * (1.8 / 1.3) ** 2
    assert math.isclose(report.memory_split["data"], (8.279 + 18.82) * scale)
    assert "SRAM is scaled from CACTI" in repr(report)
