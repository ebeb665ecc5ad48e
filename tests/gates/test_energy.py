"""Counting toggles and pricing memory, with the shipped tables."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.costs.sampling import Sampling
from rvhd.errors import RvhdError
from rvhd.isa import UNIT_WIDTHS, load_isa
from rvhd.learn.guest import kernel_path
from rvhd.simulator import CostOptions, Machine
from rvhd.system import toggles
from rvhd.system.core import load_core
from rvhd.system.cost_table import SHIPPED

# Its values grow as it goes, and it ends after a0 rounds.
CHURN = assemble_text("""
        .data
        .balign 128
v:      .space 4096
        .text
churn:  la   s0, v
        addi s1, s0, 1024
        li   t0, 500
        hv.length zero, t0
1:      addi t1, t1, 77
        mul  t2, t1, t1
        andi t3, t2, 1020
        add  t3, t3, s0
        sw   t2, 0(t3)
        andi t4, a0, 63
        bnez t4, 2f
        hv.bundle.b s1, s0
        hv.dot.b t5, s0, s1
2:      addi a0, a0, -1
        bnez a0, 1b
        ret
""")
DENSE = Sampling(whole=300, window=40, density=4, gap=9000)


def churned(rounds, energy="sampled", **options):
    machine = Machine(CHURN, costs=CostOptions(energy), **options)
    machine.prepare_call("churn", rounds)
    return machine


def finished(machine):
    assert machine.run().reason == "exit"
    return machine.report()


def test_energy_is_the_same_however_a_program_is_run():
    expected = finished(churned(6000, DENSE, engine="interpreter")).energy_pj
    translated, traced, stepped = (
        churned(6000, DENSE, engine=e) for e in ("translator", "auto", "auto")
    )
    assert sum(len(batch.records) for batch in traced.trace()) > 50_000
    for count in [1] * 700 + [997] * 30:
        stepped.run(count)
    stepped.report()
    assert [finished(m).energy_pj for m in (translated, traced, stepped)] == [expected] * 3
    assert translated.translated_instructions > 0


def test_a_short_run_is_measured_whole_and_a_long_one_closely():
    assert finished(churned(50)).energy_pj == finished(churned(50, "data")).energy_pj
    sampled, data = (finished(churned(400_000, level)) for level in ("sampled", "data"))
    assert sampled.energy_pj != data.energy_pj
    assert sampled.energy_split[:2] == pytest.approx(data.energy_split[:2], rel=0.03)


def test_a_short_phase_of_a_long_run_is_priced_by_itself():
    phases = []
    for level in ("sampled", "data"):
        before = finished(machine := churned(200_000, level))
        machine.call("churn", 640)
        phases.append(machine.report() - before)
    assert phases[0].energy_pj == pytest.approx(phases[1].energy_pj, rel=0.05)
    assert (before + phases[1]).energy_pj == pytest.approx(machine.report().energy_pj)


def test_one_run_can_be_priced_for_other_hardware():
    report = finished(churned(9000)).repriced(timing=load_core("single"), lanes=64)
    other = finished(churned(9000, core="single", lanes=64))
    assert (report.total, report.area) == (other.total, other.area)
    assert sum(other.energy_split) == pytest.approx(other.energy_pj)


def ones(array):
    return int(np.unpackbits(np.ascontiguousarray(array).view(np.uint8)).sum())


def test_scalar_toggles_are_those_of_the_trace():
    machine = churned(300, "data")
    records = np.concatenate([batch.records for batch in machine.trace()])
    counted = np.sum([e.activity[: toggles.OWN] for e in machine.report().tally.values()], 0)
    found = dict(zip(toggles.SIGNALS, counted[toggles.FIRST_SIGNAL :], strict=True))
    instructions = [[*machine.isa][index] for index in records["instruction"]]

    def flips(values):
        return ones(values ^ np.append(np.uint32(0), values[:-1]))

    assert found["word"] == flips(records["word"])
    assert found["operand2"] == flips(
        records["rs2"][["rs2" in i.effects.reads for i in instructions]]
    )
    writing = [bool(i.effects.writes) for i in instructions] & (records["word"] >> 7 & 31 > 0)
    assert found["written"] == flips(records["result"][writing])
    (store,) = (e for (_, i), e in machine.report().tally.items() if i.mnemonic == "sw")
    stores = [i.mnemonic == "sw" for i in instructions]
    assert store.activity[toggles.OWN] == ones(records["rs2"][stores])


@pytest.mark.parametrize("step", [7, 500, None])
def test_no_toggle_is_lost_when_every_bit_flips_thousands_of_times(step):
    text = "f: li t0, 0\n1: not t0, t0\nmul t1, t0, t0\naddi a0, a0, -1\nbnez a0, 1b\nret"
    machine = Machine(assemble_text(text), costs=CostOptions("data"))
    machine.prepare_call("f", 5000)
    while machine.run(step).reason == "limit":
        pass
    activity = {i.mnemonic: e.activity for (_, i), e in machine.report().tally.items()}
    inverting = dict(zip(toggles.SIGNALS, activity["xori"][toggles.FIRST_SIGNAL :], strict=False))
    assert inverting["overwritten"] == 32 * 5000
    product = dict(zip(toggles.DEDICATED, activity["mul"][toggles.FIRST_DEDICATED :], strict=True))
    assert product["ones_a*ones_b"] == product["ones_last_a*ones_last_b"] == 32 * 32 * 2500


@pytest.mark.parametrize("length", [1, 100, 3000])
def test_stream_toggles_are_those_between_lines(length):
    machine = Machine(
        assemble_text("f: hv.length zero, a2\nhv.bundle.b a0, a1\nret"), costs=CostOptions("data")
    )
    random = np.random.default_rng(length)
    counters, addends = random.integers(0, 999, length, "i2"), random.integers(-9, 9, length, "i1")
    machine.call("f", machine.allocate(counters), machine.allocate(addends), length)
    (events,) = (events for events in machine.report().tally.values() if events.stream)
    for lanes in UNIT_WIDTHS:
        found = dict(
            zip(toggles.STREAM, toggles.stream_part(events.activity, lanes)[1:], strict=True)
        )
        for name, vector in {"a": counters, "b": addends, "out": counters + addends}.items():
            step = max(lanes // 16 * vector.itemsize, 4)
            octets = np.pad(vector.view(np.uint8), step)
            assert found[name] == ones(octets[step:] ^ octets[:-step])


def test_a_stream_counts_its_stalls_and_what_ran_before_it():
    text = "f: hv.length zero, a2\nhv.dot.b t0, a0, a1\nhv.dot.b t0, a0, a3\nhv.copy.b a0, a4\nret"
    machine = Machine(assemble_text(text), costs=CostOptions("data"))
    vector = np.random.default_rng(0).integers(-2, 2, 512, "i1")
    places = {}, {}, {"scratch": 0}, {"off_chip": True}
    first, second, *others = (machine.allocate(vector, **place) for place in places)
    machine.call("f", first, second, 512, *others)
    tally = machine.report().tally
    shared, apart, copied = (
        dict(zip(toggles.STREAM, toggles.stream_part(tally[site].activity, 256)[1:], strict=True))
        for site in sorted((site for site in tally if tally[site].stream), key=lambda s: s[0])
    )
    assert [found["staggered"] for found in (shared, apart, copied)] == [16, 0, 0]
    assert [found["off_chip"] for found in (shared, apart, copied)] == [0, 0, 16]
    assert [found["switched"] for found in (shared, apart, copied)] == [1, 0, 1]
    assert copied["switched_products"] == apart["beat_crossed"] > 0
    assert shared["ones_a"] == ones(vector)
    assert shared["negative_a"] == pytest.approx((vector < 0).sum() * (vector != 0).mean(), abs=1)


def test_a_multiply_pays_for_the_operands_that_follow_it():
    text = "f: mul a0, a0, a1\nadd a2, a2, a3\nret"
    machine = Machine(assemble_text(text), costs=CostOptions("data"))
    machine.call("f", 0b11, 0b10101, 0b1111, 0b11111)
    (activity,) = (e.activity for (_, i), e in machine.report().tally.items() if i.cost == "mul")
    found = dict(zip(toggles.DEDICATED, activity[toggles.FIRST_DEDICATED :], strict=True))
    assert found["ones_last_a*ones_last_b"] == 2 * 3 and found["ones_next_a*ones_next_b"] == 4 * 5
    assert found["ones_written_a*ones_written_b"] == 6 * 3  # the product is 0b111111


def test_only_toggles_tell_small_values_from_random_ones():
    def dot(high, level):
        machine = Machine(
            assemble_text("f: hv.length zero, a2\nhv.dot.b a0, a0, a1\nret"),
            costs=CostOptions(level),
        )
        vectors = np.random.default_rng(0).integers(0, high, (2, 4096)).astype(np.int8)
        machine.call("f", *map(machine.allocate, vectors), 4096)
        return machine.report().energy_split.unit

    assert dot(4, "counts") == dot(256, "counts")
    assert dot(4, "sampled") < dot(256, "sampled") / 3


LOADS = assemble_text("f: lw t0, 0(a0)\naddi a1, a1, -1\nbnez a1, f\nret")


def loads(size, off_chip=False, **options):
    machine = Machine(LOADS, costs=CostOptions(**options))
    machine.call("f", machine.allocate(size, off_chip), 1000)
    return machine.report()


def test_memory_grows_with_the_data_and_bounds_the_clock():
    small, large = loads(100), loads(300_000)
    assert small.description["memory_bytes"] <= 8 << 10
    assert 300_000 <= large.description["memory_bytes"] < 320_000
    assert large.delay_ns > small.delay_ns and large.area.memory > 10 * small.area.memory
    # 3,001 fetches and 1,000 in vain, and 1,000 loads.
    code, data, *_ = large.pricing.memories
    by_hand = 4001 * code.access_pj(32, writes=False) + 1000 * data.access_pj(32, writes=False)
    assert (large.energy_split.memory, large.energy_split.off_chip) == (pytest.approx(by_hand), 0)


def test_what_does_not_fit_is_off_chip():
    assert loads(100, off_chip=True).energy_split.off_chip == 4000 * 160
    report = loads(256 << 10, memory_bytes=64 << 10)
    assert report.energy_split.off_chip == pytest.approx(4000 * 160)
    assert "100.0% of the data does not fit on chip" in repr(report)


def test_a_slow_clock_costs_only_leakage_and_a_fast_one_is_marked():
    usual, slow = loads(100), loads(100, clock_mhz=0.5)
    assert slow.delay_ns == slow.cycles * 2000 and slow.energy_split[:4] == usual.energy_split[:4]
    assert slow.energy_split.leakage > 100 * usual.energy_split.leakage
    assert "reaches only" in repr(loads(100, clock_mhz=900)) and "reaches" not in repr(usual)


def test_a_core_without_the_unit_is_smaller_and_cheaper():
    full, plain = loads(100), loads(100, unit=False)
    assert plain.area.unit == plain.energy_split.unit == 0 < full.energy_split.unit
    assert plain.energy_pj < full.energy_pj and plain.delay_ns < full.delay_ns


def test_an_instruction_that_the_table_lacks_is_marked(tmp_path):
    def report(costs):
        (path := tmp_path / f"mine{len(costs)}.py").write_text(
            'from rvhd.isa import Extension\nmine = Extension("Xmine")\n'
            f'@mine.instruction("op rd, rs1"{costs})\ndef op(x):\n    x.rd = x.rs1 + 1\n'
        )
        isa = load_isa(path)
        return finished(
            Machine(assemble_text("op a0, a0", isa=isa), isa=isa, costs=CostOptions("counts"))
        )

    plain, stated = report(""), report(", energy_pj=50, delay_ns=40, area_um2=2000")
    add = finished(Machine(assemble_text("add a0, a0, a0"), costs=CostOptions("counts")))
    assert plain.energy_pj == add.energy_pj and "not from gates: op" in repr(plain)
    assert stated.energy_split.core == pytest.approx(plain.energy_split.core + 50)
    assert stated.area.core == pytest.approx(plain.area.core + 0.002) and stated.delay_ns == 40


def test_options_on_the_command_line(tmp_path):
    def run(*options):
        arguments = ["run", kernel_path("matvec.s"), "--json", tmp_path / "r.json", *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    result = run(
        "--energy",
        "data",
        "--clock",
        "25",
        "--memory",
        "64 KiB",
        "--cost-table",
        SHIPPED / "sky130",
    )
    assert "25 MHz, 64 KiB SRAM for data" in result.stderr and "energy of core" in result.stderr
    assert json.loads((tmp_path / "r.json").read_text())["energy"] == "data"
    for options, message in {
        ("--memory", "101K"): "a multiple of 4 KiB",
        ("--memory", "lots"): "give a size such as",
        ("--clock", "nan"): "the clock must be",
        (
            "--lanes",
            256,
            "--cost-table",
            SHIPPED / "sky130" / "pipeline-32.toml",
        ): "lanes is 32, but this run has 256",
        ("--cost-table", SHIPPED / "sky130" / "single-256.toml"): "core is single, but",
    }.items():
        result = run(*options)
        assert result.exit_code and message in result.stderr and not result.stdout
    with pytest.raises(RvhdError, match="energy must be one of"):
        Machine(LOADS, energy="exact")


@pytest.mark.parametrize(("table", "is_marked"), [("pipeline-256.toml", True), ("", False)])
def test_a_baseline_that_pays_for_the_unit_says_so(table, is_marked):
    command = ["train", "digits", "--dim", "128", "--epochs", "0", "--baseline", "--no-check"]
    result = CliRunner().invoke(main, [*command, "--cost-table", str(SHIPPED / "sky130" / table)])
    assert result.exit_code == 0 and ("RV32IM beside the unit" in result.stdout) == is_marked
