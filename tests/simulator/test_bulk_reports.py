"""Reports are priced in bulk. Here each site is priced by itself, from `Report.tally`."""

import json
from collections import Counter
from random import Random

import pytest

from rvhd.assembler import assemble_text
from rvhd.costs.breakdowns import ROWS_IN_A_PIECE
from rvhd.costs.json_text import json_pieces
from rvhd.costs.sampling import Sampling
from rvhd.costs.summary import summarise
from rvhd.simulator import Machine

#: So sparse that most sites are never sampled.
SPARSE = Sampling(whole=40, window=20, density=4)


def long_source(functions, lines):
    random, text = Random(5), [".data", ".balign 64", "data: .fill 64, 4, 0x1234567", ".text"]
    text += ["_start:", "la s0, data", "li t0, 40", "hv.length zero, t0", "li s1, 3", "again:"]
    text += [f"call f{n}" for n in range(functions)]
    text += ["addi s1, s1, -1", "bnez s1, again", "li a7, 93", "ecall"]
    for function in range(functions):
        text += [f"f{function}:", "hv.dot.b a0, s0, s0"]
        for _ in range(lines):
            a, b, number = random.randrange(10, 16), random.randrange(10, 16), random.randrange(99)
            choices = [
                f"addi x{a}, x{b}, {number}",
                f"mul x{a}, x{a}, x{b}",
                f"lw x{a}, {number}(s0)",
                f"li x{a}, {number * 99_999}",
                f"blt x{a}, x{b}, 1f; xor x{a}, x{a}, x{b}; 1:",
            ]
            text.append(random.choice(choices))
        text.append("ret")
    return "\n".join(text)


def close_to(cost):
    return pytest.approx(tuple(cost), rel=1e-11)


@pytest.mark.parametrize("march", ["rv32im", "rv32imc"])
def test_every_breakdown_is_the_sum_of_its_sites(march):
    program = assemble_text(long_source(8, 60), dialect="gnu", march=march)
    machine = Machine(program, energy=SPARSE)
    machine.run()
    report = machine.report()
    assert (report.instructions, report.cycles) == (machine.instructions, machine.cycles)
    keys = {
        "address": lambda pc, _: pc,
        "instruction": lambda _, instruction: instruction.mnemonic,
        "function": lambda pc, _: program.label_at(pc).partition("+")[0].replace("again", "_start"),
        "line": lambda pc, _: f"{program.line_at(pc).file}:{program.line_at(pc).number}",
    }
    for kind, key_of in keys.items():
        expected = {}
        for site, events in report.tally.items():
            cost = report.pricing.cost(site[1], events)._asdict()
            expected.setdefault(key_of(*site), Counter()).update(cost)
        found = getattr(report, f"by_{kind}")
        assert list(found) == sorted(expected, key=lambda key: (-expected[key]["cycles"], key))
        for key, cost in found.items():
            assert tuple(cost) == close_to(expected[key].values()), key


@pytest.mark.parametrize("after", [{}, {"registers": {"a0": 1}}])
def test_the_json_text_is_that_of_to_json(after):
    machine = Machine(assemble_text(long_source(2, 20), name='a "b" é.s', dialect="gnu"))
    for _ in range(2):  # before anything has run, the breakdowns are empty
        report, before = machine.report(), {"stop": "exit"}
        whole = json.dumps(before | report.to_json() | after, indent=1) + "\n"
        assert "".join(json_pieces(before, report, after)) == whole
        machine.run()


def test_a_breakdown_longer_than_one_piece():
    count = ROWS_IN_A_PIECE + 7
    machine = Machine(assemble_text("addi a0, a0, 1\n" * count), energy="counts")
    machine.run()
    report = machine.report()
    assert len(json.loads("".join(json_pieces({}, report, {})))["by_line"]) == count
    table, _ = summarise(report, ["line"]).split("\n\n")
    assert [row.split()[1] for row in table.split("\n")] == ["count", *["1"] * count]
