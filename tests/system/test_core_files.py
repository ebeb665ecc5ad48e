"""A new rule is an edit to a core's file, and every part of rvhd follows it."""

import io
import json
from pathlib import Path

import pytest

import rvhd
from rvhd import Machine, RvhdError, assemble_text
from rvhd.simulator.following import Follower
from rvhd.simulator.trace_writer import write_trace
from rvhd.system.core import load_core
from rvhd.views.breakdowns import stalls
from rvhd.views.pipeline import PipelineDiagram

PIPELINE = (Path(rvhd.__file__).parent / "system/cores/pipeline.toml").read_text()
RULES = """
[stalls.product-use]
when = "this.cost == 'mul' and this.writes & next.reads"
cycles = 3
effect = "bubble"

[stalls.not-taken]
when = "this.mnemonic in ('beq', 'bne') and not taken"
cycles = 5

[stalls.split-store]
when = "crosses and this.stores"
cycles = 7
"""
DIVIDER = 'div = "2 if rs2 == 0 else 3 + leading_zeros(rs2)"'
ROUNDS = 3000
LOOP = f"""
        li   s0, {ROUNDS}
        addi s1, sp, -64
again:  mul  t0, s0, s0
        add  t1, t1, t0     # waits for the product
        mul  t2, s0, s0
        andi t3, s0, 7      # does not
        divu t4, t1, t3
        andi t5, s0, 3
        add  t5, t5, s1
        sw   t4, 0(t5)      # spans two words three times in four
        lw   t6, 0(t5)
        andi t5, s0, 1
        beqz t5, even
        addi t6, t6, 1
even:   addi s0, s0, -1
        bnez s0, again
        rdcycle s2
"""


def core_file(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return tmp_path / "mine.toml"


def by_hand():
    """Cycles beyond one an instruction, by cause."""
    rounds = range(ROUNDS, 0, -1)
    odd, spanning = sum(n % 2 for n in rounds), sum(n % 4 > 0 for n in rounds)
    return {
        "product-use": 3 * ROUNDS,
        "not-taken": 5 * (odd + 1),
        "taken": 2 * (ROUNDS - odd + ROUNDS - 1),
        "split-store": 7 * spanning,
        "crossing": 2 * spanning,
        "div": sum(2 + 32 - (n % 8).bit_length() if n % 8 else 1 for n in rounds),
    }


@pytest.fixture
def core(tmp_path):
    return core_file(tmp_path, PIPELINE.replace("div = 34", DIVIDER) + RULES)


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_engines_and_reports_follow_new_rules(core, engine):
    machine = Machine(assemble_text(LOOP), core=core, engine=engine, energy="counts")
    machine.run()
    report = machine.report()
    assert stalls(report) == by_hand()
    assert machine.cycles == report.cycles == report.instructions + sum(by_hand().values())
    assert machine.registers["s2"] == machine.cycles - 1
    assert bool(machine.translated_instructions) == (engine == "translator")


def test_traces_and_diagrams_follow_new_rules(core):
    lines, causes = io.BytesIO(), dict.fromkeys(by_hand(), 0)
    write_trace(Machine(assemble_text(LOOP), core=core), lines, "jsonl")
    for line in map(json.loads, lines.getvalue().splitlines()):
        assert line["cycles"] == 1 + sum(line["stalls"].values())
        for cause, cycles in line["stalls"].items():
            causes[cause] += cycles
    assert causes == by_hand()

    machine = Machine(assemble_text("mul a0, a0, a0\nadd a1, a0, a0"), core=core)
    with Follower(machine, diagram := PipelineDiagram(machine)):
        machine.run()
    product, user = diagram.rows
    assert (product.stages["EX"], user.stages["ID"]) == (range(1), range(4))


def test_a_store_to_the_next_word_changes_a_stall(core):
    machine = Machine(assemble_text("f: mul a0, a0, a0\nuse: add a1, a0, a0\nret"), core=core)
    machine.call("f")
    first = machine.cycles
    machine.write("use", [0x00000013])  # nop
    machine.call("f")
    assert (first, machine.cycles - first, machine.report().cycles) == (8, 5, 13)


def test_a_run_is_not_repriced_for_stalls_that_it_never_counted(core):
    machine = Machine(assemble_text("nop"))
    machine.run()
    with pytest.raises(RvhdError, match="other kinds of stall"):
        machine.report().repriced(timing=core)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"taken"', "\"__import__('os')\"", "stalls.taken.when: .* is not understood"),
        ('"taken"', '"this.instruction.place"', "is not understood"),
        ('"taken"', '"9 ** 9 ** 9"', "is not understood"),
        ('"taken"', '"taken and"', "stalls.taken.when: invalid syntax"),
        ('"taken"', "\"next.cost == 'lod'\"", "'lod' is not a cost class"),
        ('"taken"', "\"next.cost in 'load'\"", "write cost == "),
        ('"taken"', f'"{"not " * 600}taken"', "longer than 2000"),
        ('"flush"', '"drain"', "stalls.taken.effect is 'drain'"),
        ("stalls.taken", "stalls.div", "cannot name a stall"),
        ("div = 34", 'div = "rs3"', "cycles.div: 'rs3' is not understood"),
        ("load = 1", 'load = "rs1"', "cycles.load is 'rs1'; it must be a whole number"),
        ("format = 2", "format = 3", "reads format = 1 or 2"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, complaint):
    with pytest.raises(RvhdError, match=complaint):
        load_core(core_file(tmp_path, PIPELINE.replace(old, new)))
