"""Random programs against Unicorn, and each way of running them against the others."""

import pytest
from engine_checks import accounts, assert_engines_agree_with_unicorn, state
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import random_program

from rvhd.assembler import assemble_text
from rvhd.simulator import Machine
from rvhd.simulator.engine import code_map

pytestmark = pytest.mark.usefixtures("unsampled")

seeds = st.integers(0, 1 << 32)


@settings(max_examples=60)
@given(seeds, st.sampled_from(["single", "pipeline"]))
def test_every_engine_agrees_with_unicorn_and_counts_alike(seed, core):
    assert_engines_agree_with_unicorn(random_program(seed), core=core)


@pytest.mark.parametrize("seed", range(100, 106))
def test_functions_that_are_cut_into_many_regions_count_the_same(seed, monkeypatch):
    monkeypatch.setattr(code_map, "MAX_REGION_SIZE", 16)
    assert_engines_agree_with_unicorn(random_program(seed))


@pytest.mark.parametrize("march", ["rv32im", "rv32imc"])
def test_a_long_function_with_its_arms_at_the_end_stays_translated(march):
    steps = range(300)
    tests = "".join(f"andi a1, s0, {1 << n % 3}; beqz a1, 1f; j arm{n}; 1: on{n}:\n" for n in steps)
    arms = "".join(f"arm{n}: addi a0, a0, {n}; j on{n}\n" for n in steps)
    source = f"li s0, 16\nround: {tests} addi s0, s0, -1; beqz s0, end; j round\n{arms} end: nop"
    program = assemble_text(source, march=march)
    assert_engines_agree_with_unicorn(program)
    machine = Machine(program, engine="translator")
    machine.run()
    assert machine.registers["a0"] == 8 * sum(steps)
    assert machine.translated_instructions > 0.99 * machine.instructions


@settings(max_examples=10)
@given(seeds)
def test_stepping_counts_the_same(seed):
    program = random_program(seed, rounds=3)
    whole, stepped = Machine(program, engine="translator"), Machine(program)
    whole.run()
    steps = 1
    while stepped.run(1).reason == "limit":
        steps += 1
    assert steps == whole.instructions
    assert (state(stepped), accounts(stepped)) == (state(whole), accounts(whole))


@settings(max_examples=25)
@given(seeds, st.lists(st.integers(1, 700_000), min_size=1, max_size=4))
def test_a_limit_is_exact_inside_translated_code(seed, limits):
    program = random_program(seed, rounds=400)
    interpreted, translated = (Machine(program, engine=e) for e in ("interpreter", "translator"))
    for limit in limits:
        before = translated.instructions
        outcome = translated.run(limit)
        assert outcome == interpreted.run(limit)
        assert outcome.reason == "exit" or translated.instructions == before + limit
        assert state(translated) == state(interpreted)
        assert accounts(translated) == accounts(interpreted)


@pytest.mark.parametrize("seed", range(12))
def test_code_translated_from_a_profile_counts_the_same(seed, settle):
    program = random_program(seed, rounds=2000)
    interpreted, automatic = Machine(program, engine="interpreter"), Machine(program)
    for _ in range(4):
        assert automatic.run(2_500_000) == interpreted.run(2_500_000)
        settle()
    assert (state(automatic), accounts(automatic)) == (state(interpreted), accounts(interpreted))
    assert automatic.translated_instructions or automatic.instructions < 5_000_000


@settings(max_examples=12)
@given(seeds, st.lists(st.integers(1, 3000), min_size=1, max_size=3))
def test_a_profile_may_be_taken_at_any_moment(seed, moments):
    """Callees may not have returned yet, and loops may not have ended."""
    program = random_program(seed, rounds=20)
    interpreted, automatic = Machine(program, engine="interpreter"), Machine(program)
    for limit in (*moments, 100_000):
        automatic._engine._tiering.translate_everything()
        assert automatic.run(limit) == interpreted.run(limit)
    assert (state(automatic), accounts(automatic)) == (state(interpreted), accounts(interpreted))


def test_a_jump_table_into_compressed_code_counts_the_same(settle):
    amounts = (1, 100, 100, 1, 1, 100, 1, 100)  # the large ones take four bytes
    cases = "".join(f"case{n}: addi a0, a0, {k}; j next\n" for n, k in enumerate(amounts))
    source = f"""
        la s1, table
next:   addi s0, s0, 4; andi a1, s0, 28; add a1, a1, s1; lw a1, 0(a1); jr a1
        {cases}
        .data
table:  .word {", ".join(f"case{n}" for n in range(8))}
    """
    program = assemble_text(source, march="rv32imc")
    interpreted, automatic = (Machine(program, engine=e) for e in ("interpreter", "auto"))
    for _ in range(3):
        assert automatic.run(2_500_000) == interpreted.run(2_500_000)
        settle()
    assert automatic.translated_instructions
    assert accounts(automatic) == accounts(interpreted)
