"""Measured functions and chains of calls, against a walk of the call stack over a full trace."""

import io
import json
import re
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import pytest
from call_oracle import FUNCTIONS, SOURCE, inclusive_costs, program_with_calls
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import TEXT, random_program

from rvhd.assembler import assemble_text
from rvhd.cli import main
from rvhd.costs.sampling import Sampling
from rvhd.errors import RvhdError
from rvhd.program import Symbol
from rvhd.simulator import CostOptions, Host, Machine
from rvhd.simulator.calls import contexts

ROUNDS = 400
#: Windows start early and are short, so that translated code runs between them.
SPARSE = CostOptions(Sampling(whole=50, window=20, density=1))


@cache
def truth(max_instructions=None):
    program = program_with_calls(ROUNDS)
    addresses = {name: program.symbol(name).address for name in FUNCTIONS}
    costs = inclusive_costs(program, set(addresses.values()), max_instructions)
    return {name: costs[address] for name, address in addresses.items()}


def figures(report):
    by_address = {pc: (cost.count, cost.cycles) for pc, cost in report.by_address.items()}
    return report.measurement.calls, by_address


def run(program, max_instructions=None, **options):
    machine = Machine(program, host=Host(stdout=io.BytesIO()), **options)
    machine.run(max_instructions)
    return machine


def inclusive(report, address):
    costs = [cost for chain, cost in report.by_chain.items() if address in chain]
    return sum(cost.cycles for cost in costs), sum(cost.energy_pj for cost in costs)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_interpreter_counts_a_function_as_a_trace_does(function):
    machine = run(program_with_calls(ROUNDS), measure=function, engine="interpreter")
    assert figures(machine.report()) == truth()[function]


@pytest.mark.parametrize("function", ["body", "odd", "leaf", "deep", "choose", "vectors", "patch"])
def test_translated_code_gives_the_same_report_and_the_same_run(function):
    program = program_with_calls(ROUNDS)
    plain = run(program)
    translated = run(program, measure=function, engine="translator", costs=SPARSE)
    assert translated.translated_instructions > 0
    assert figures(translated.report()) == truth()[function]
    assert translated.cycles == plain.cycles
    assert translated.registers.values == plain.registers.values

    sliced = Machine(program, measure=function, engine="interpreter", costs=SPARSE)
    while sliced.run(977).reason == "limit":
        pass
    assert sliced.report().to_json() == translated.report().to_json()


@pytest.mark.parametrize(("engine", "room"), [("interpreter", 0), ("translator", 1000)])
def test_a_chain_holds_a_function_for_as_long_as_it_is_under_way(engine, room, monkeypatch):
    monkeypatch.setattr(contexts, "MAX_CHAINS_FOR_RECURSION", room)
    program = program_with_calls(ROUNDS)
    machine = Machine(program, engine=engine, costs=SPARSE)
    machine.profile_calls()
    machine.run()
    report = machine.report()
    assert report.to_json() == run(program, costs=SPARSE).report().to_json()
    for name, (_, by_address) in truth().items():
        cycles, _ = inclusive(report, program.symbol(name).address)
        assert cycles == sum(spent for _, spent in by_address.values()), name


def test_a_chain_costs_the_energy_that_counting_every_toggle_gives():
    program = program_with_calls(10 * ROUNDS)
    machine = Machine(program)
    machine.profile_calls()
    machine.run()
    report, whole = machine.report(), run(program, costs=CostOptions("data")).report().energy_pj
    for name in ("warm", "bench", "body", "even", "catch"):
        exact = run(program, measure=name, costs=CostOptions("data")).report().energy_pj
        _, energy = inclusive(report, program.symbol(name).address)
        assert energy / report.energy_pj == pytest.approx(exact / whole, abs=0.003), name


def test_chains_can_be_profiled_inside_a_measured_function():
    program = program_with_calls(ROUNDS)
    machine = Machine(program, measure="bench", engine="translator", costs=SPARSE)
    machine.profile_calls()
    machine.run()
    report = machine.report()
    assert figures(report) == truth()["bench"]
    names = {tuple(map(program.label_at, chain)) for chain in report.by_chain}
    assert names == {("bench",), ("bench", "body"), ("bench", "leaf")}


def test_calls_through_pointers_are_told_apart_without_symbols():
    program = program_with_calls(ROUNDS)
    machine = Machine(replace(program, symbols=()), engine="translator", costs=SPARSE)
    machine.profile_calls()
    machine.run()
    for name in ("twice", "bench", "handler", "catch"):
        cycles, _ = inclusive(machine.report(), program.symbol(name).address)
        assert cycles == sum(spent for _, spent in truth()[name][1].values()), name


@settings(max_examples=12)
@given(st.integers(0, 1 << 32))
def test_random_programs(seed):
    program = random_program(seed)
    start = TEXT + 4  # the first function if there is one, and else the main loop
    expected = inclusive_costs(program, {start})[start]
    machine = run(program, measure=start, engine="translator", costs=CostOptions("counts"))
    assert figures(machine.report()) == expected


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_latencies_and_off_chip_accesses_go_to_the_call_that_had_them(engine, tmp_path):
    shipped = (files("rvhd.system") / "cores" / "pipeline.toml").read_text()
    core = tmp_path / "early.toml"
    core.write_text(re.sub(r"(?m)^div = .*", 'div = "3 + leading_zeros(rs2)"', shipped))
    program = assemble_text("""
        _start: li   a1, 1
                jal  shared
                jal  mine
                j    end
        mine:   li   a1, 255
        shared: lw   t1, 2(a0)
                divu t1, t1, a1
                ret
        end:
    """)
    whole, part = (
        Machine(program, core=core, engine=engine, energy="counts", measure=function)
        for function in (None, "mine")
    )
    for machine in (whole, part):
        machine.registers["a0"] = machine.allocate(8, off_chip=True)
        machine.run()
    report = part.report()
    assert report.cycles == 1 + (1 + 1 + 1 + 10) + (3 + 24) + 3
    assert 2 * report.energy_split.off_chip == whole.report().energy_split.off_chip > 0


def test_a_run_that_ends_inside_the_function_is_counted_up_to_there():
    machine = run(program_with_calls(ROUNDS), 40, measure="bench")
    assert figures(machine.report()) == truth(40)["bench"]
    assert 0 < machine.report().instructions < 40


def test_a_rare_function_is_sampled_on_its_own_data():
    """Its callee spends nearly all of the run multiplying zeros for another caller."""
    program = assemble_text("""
        _start: li   s0, 3000
        1:      li   a0, 300
                li   a1, 0
                jal  work
                jal  rare
                addi s0, s0, -1
                bnez s0, 1b
                li   a7, 10
                ecall
        rare:   li   a0, 8
                li   a1, 0x5DEECE6D
                mul  a1, a1, s0
        work:   ori  a2, a1, 4
                mul  a1, a1, a2
                addi a0, a0, -1
                bnez a0, work
                ret
    """)
    sampled, exact, typical = (
        run(program, measure="rare", costs=CostOptions(level)).report().energy_split.core
        for level in ("sampled", "data", "counts")
    )
    assert sampled == pytest.approx(exact, rel=0.01)
    assert typical != pytest.approx(exact, rel=0.01)


def test_each_call_from_python_is_a_call_and_reports_subtract():
    machine = Machine(program_with_calls(1), measure="leaf")
    machine.call("twice", 1)
    before = machine.report()
    machine.call("slow")
    machine.call("leaf", 1)
    machine.call("leaf", 1)
    since = machine.report() - before
    assert (since.measurement.calls, since.instructions) == (2, 4)
    assert list(since.by_function) == ["leaf"]
    assert "measured: 2 calls of leaf" in repr(since)


def test_a_jal_that_never_returns_does_not_hide_the_end_of_the_call():
    program = assemble_text("""
        _start: jal  spin
                nop
                li   a7, 10
                ecall
        spin:   mv   s1, ra
                li   s0, 5000000
        1:      addi s0, s0, -1
                beqz s0, 2f
                jal  1b
        2:      mv   ra, s1
                ret
    """)
    machine = run(program, measure="spin")
    assert machine.report().instructions == machine.instructions - 4


def test_beyond_the_limit_of_chains_those_that_are_kept_stay_exact(monkeypatch):
    monkeypatch.setattr(contexts, "MAX_CHAINS", 6)
    program = program_with_calls(ROUNDS)
    machine = Machine(program)
    machine.profile_calls()
    machine.run()
    cycles, _ = inclusive(machine.report(), program.symbol("bench").address)
    assert cycles == sum(spent for _, spent in truth()["bench"][1].values())
    assert len(machine.report().by_chain) <= 12


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bnech", r"no symbol 'bnech'; did you mean 'bench'\?\nIf the compiler inlined it"),
        ("vector", "not a function"),
        ("0x10002", "not a function"),
        ("sort", "replaced it with sort.constprop.0"),
        ("helper", "several functions have that name; say helper@0x10004 or helper@0x10008"),
    ],
)
def test_what_cannot_be_measured_is_refused(name, message):
    program = program_with_calls(1)
    more = [
        Symbol("sort.constprop.0", 0x10000),
        Symbol("helper", 0x10004),
        Symbol("helper", 0x10008),
    ]
    with pytest.raises(RvhdError, match=message):
        Machine(replace(program, symbols=[*program.symbols, *more]), measure=name)


@pytest.fixture
def rvhd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("calls.s").write_text(SOURCE.replace("ROUNDS", str(ROUNDS)) + ".text\nunused: ret")
    return lambda *arguments: CliRunner().invoke(main, arguments)


def test_every_output_of_run_covers_only_the_function(rvhd):
    calls, by_address = truth()["bench"]
    cycles = sum(spent for _, spent in by_address.values())
    outputs = "--json", "r.json", "--html", "r.html", "--timeline", "t.json"
    result = rvhd("run", "calls.s", "--measure", "bench", *outputs)
    assert result.exit_code == 0 and f"measured: {calls} calls of bench" in result.stderr
    report = json.loads(Path("r.json").read_text())
    assert (report["measured"], report["cycles"]) == ({"function": "bench", "calls": calls}, cycles)
    assert set(report["by_function"]) == {"bench", "body", "leaf"}
    assert f"measured calls&#10;{cycles:,} cycles (100.0%)" in Path("r.html").read_text()
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert {event["name"] for event in events if event["ph"] == "X"} == {"bench", "body", "leaf"}


def test_compare_measures_a_function_on_each_side(rvhd):
    result = rvhd(
        "compare", "calls.s", "--measure", "bench", "--measure", "warm", "--json", "c.json"
    )
    sides = json.loads(Path("c.json").read_text())
    for side, name in (("a", "bench"), ("b", "warm")):
        assert f"calls of {name}" in result.stdout
        assert sides[side]["cycles"] == sum(spent for _, spent in truth()[name][1].values())


@pytest.mark.parametrize(
    "command",
    [("run", "-q"), ("compare", "calls.s"), ("cosim", "--backend=amaranth", "--lanes=32")],
)
def test_a_function_that_is_never_called_is_no_silent_zero(rvhd, command):
    result = rvhd(*command, "calls.s", "--measure", "unused")
    assert result.exit_code == 1 and "unused was never called" in result.stderr
