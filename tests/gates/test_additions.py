"""Optional parts: how their additions sum, what is marked, and how they compare with the gates."""

from dataclasses import replace

import pytest

from rvhd.assembler import assemble_text
from rvhd.costs.summary import describe
from rvhd.rtl_model.design import CORES
from rvhd.rtl_model.gates import parts
from rvhd.rtl_model.gates.hierarchy import split
from rvhd.simulator import Machine
from rvhd.system import load_system
from rvhd.system.additions import Addition, added, shipped_additions
from rvhd.system.cost_table import SHIPPED, TECHNOLOGIES, shipped_table
from rvhd.system.toggles import SIGNALS

PLAIN = shipped_table("pipeline", 0)


def addition(logic_ns=0.0, **entries):
    paths = {"logic": logic_ns, "one_access": 0, "two_accesses": 0}
    return Addition([], 0, 0, paths, {}, {}, 0, 0, {})._replace(**entries)


def test_areas_and_prices_add_up_and_the_slowest_part_sets_the_clock():
    new = {"new": {"like": "xor", "each": 5}}
    first = addition(0.5, area_um2=100, event_pj={"cycle": 1}, each=2, instructions=new)
    second = addition(0.25, area_um2=10, leakage_uw=1, toggle_pj={"word": 0.5}, each=1)
    table, word = added(PLAIN, [(first, 1), (second, 1)]), SIGNALS.index("word")
    assert table.core_um2 - PLAIN.core_um2 == 110
    assert table.leakage_uw - PLAIN.leakage_uw == pytest.approx(1)
    assert table.paths_ns[0] - PLAIN.paths_ns[0] == pytest.approx(0.5)
    assert table.events["cycle"] - PLAIN.events["cycle"] == pytest.approx(1)
    assert table.signals[word] - PLAIN.signals[word] == pytest.approx(0.5)
    assert table.rows["lw"].each - PLAIN.rows["lw"].each == pytest.approx(3)
    assert table.rows["new"].each - PLAIN.rows["xor"].each == pytest.approx(8)


def test_parts_on_the_way_from_an_address_to_a_stall_slow_the_clock_together():
    def longest(**fields):
        return max(load_system("virt", lanes="none", **fields).table.paths_ns)

    atomics, cache = {"march": "rv32ima"}, {"data_cache": "4K"}
    assert longest(**atomics, **cache) > longest(**cache) > longest(**atomics) > longest()


def test_leaving_the_divider_out_does_not_speed_the_unit_up():
    alone, beside = (
        load_system(core="single", lanes=lanes, march="rv32i").table for lanes in ("none", 256)
    )
    assert max(alone.paths_ns) < max(shipped_table("single", 0).paths_ns) / 3
    assert max(beside.paths_ns) >= beside.entries["delay_ns"]["stream"] > max(alone.paths_ns)


@pytest.mark.parametrize("technology", TECHNOLOGIES)
@pytest.mark.parametrize("core", CORES)
def test_every_part_is_priced_on_shipped_hardware(core, technology):
    plain = load_system(core=core, technology=technology)
    for name, part in parts.parts_of(core).items():
        system = replace(plain, **part.fields)
        assert name in system.parts and system.table.parts == system.parts
        assert system.isa.by_mnemonic.keys() <= system.table.rows.keys()
        assert (system.table.core_um2 < plain.table.core_um2) == name.startswith("no-")


def test_a_caches_controller_is_worked_out_from_those_that_were_measured():
    def area(geometry):
        return load_system(lanes="none", instruction_cache=geometry).table.core_um2 - PLAIN.core_um2

    measured = shipped_additions("pipeline", "sky130")
    assert area("4K:32:4") == pytest.approx(measured["icache-4096-32-4"].area_um2)
    assert area("4K:32:1") == pytest.approx(measured["icache-4096-32-1"].area_um2)
    assert area("2K:64:1") == pytest.approx(area("1K:32:1"))  # as many lines
    assert area("4K:32:1") < area("4K:32:2") < area("4K:32:4") < area("64K:32:4")


def test_a_table_of_ones_own_is_marked_with_the_parts_that_it_lacks():
    program = assemble_text("li a0, 5\ncpop a0, a0\nsh1add a0, a0, a0")
    shipped = Machine(program)
    own = Machine(program, system=load_system(cost_table=SHIPPED / "sky130"))
    shipped.run(), own.run()
    assert shipped.report().description["unmeasured_parts"] == []
    assert shipped.report().description["estimated"] == []
    assert own.report().to_json()["unmeasured_parts"] == ["zba", "zbb"]
    assert "a cost table made without: zba, zbb" in describe(own.report().description)
    assert own.report().area.core < shipped.report().area.core


@pytest.mark.slow
@pytest.mark.parametrize("core", CORES)
def test_the_additions_describe_the_rtl_as_it_is(core):
    designs = {name: parts.design_with(core, name) for name in (None, *parts.parts_of(core))}
    fingerprints = {
        name: split(replace(design, retirement_port=False).rtlil()).fingerprint
        for name, design in designs.items()
    }
    for technology in TECHNOLOGIES:
        origins = {n: a.origin[:2] for n, a in shipped_additions(core, technology).items()}
        wanted = {
            n: [fingerprints[p.upon], fingerprints[n]] for n, p in parts.parts_of(core).items()
        }
        assert origins == wanted, "stale: run `make tables`"
