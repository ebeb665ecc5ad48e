"""Call counts and flame charts, against figures worked out by hand."""

import pytest

from rvhd.learn import Settings, load_dataset, train
from rvhd.learn.neural import NetworkSettings
from rvhd.views.call_graph import OUTSIDE, calls_of
from rvhd.views.flame import flame_of


def counted(machine):
    machine.run()
    return calls_of(machine.report(), machine.indirect_jumps())


def measured(machine):
    machine.profile_calls()
    machine.run()
    return flame_of(machine.report(), "all")


def paths(flame, above=()):
    for child in flame.children:
        yield (*above, child.name), child
        yield from paths(child, (*above, child.name))


def test_calls_tail_calls_and_pointers_are_counted_exactly(start):
    assert set(counted(start("calls"))) == {
        (OUTSIDE, "_start", 1, True),
        ("_start", "fib", 1, True),
        ("fib", "fib", 14, True),
        ("_start", "apply", 6, True),
        ("apply", "twice", 3, True),
        ("apply", "leaf", 3, True),
        ("twice", "leaf", 3, True),
    }


def test_a_measured_flame_has_every_chain_of_calls(start):
    machine = start("calls")
    flame = measured(machine)
    cycles = {path: node.cycles for path, node in paths(flame)}
    assert flame.cycles == machine.cycles
    assert flame.energy_pj == pytest.approx(machine.report().energy_pj)
    assert cycles["_start", "apply", "leaf"] == cycles["_start", "apply", "twice", "leaf"] == 3 * 4
    assert [path for path in cycles if "fib" in path] == [("_start", "fib")]


def test_callers_that_differ_in_cost_are_told_apart_in_a_long_run(start):
    machine = start("""
        _start: jal  warm
                jal  bench
                j    end
        warm:   li   a0, 10
                j    body
        bench:  li   a0, 30000000
                j    body
                .globl body
        body:   addi a0, a0, -1
                bnez a0, body
                ret
        end:
    """)
    flame = measured(machine)
    nodes = dict(paths(flame))
    assert set(nodes) == {("_start",), ("_start", "bench"), ("_start", "bench", "body")}
    assert nodes["_start", "bench", "body"].cycles == 4 * 30_000_000 - 2 + 3
    assert nodes["_start", "bench"].energy_pj == pytest.approx(flame.energy_pj, rel=1e-5)


def test_a_jump_back_into_a_function_resumes_it(start):
    machine = start("""
        _start: j    aside
        back:   div  a0, a0, a1
                j    end
                .globl aside, end
        aside:  j    back
        end:
    """)
    assert dict(paths(measured(machine)))["_start", "aside"].cycles == 3


def test_a_run_whose_calls_were_not_followed_shows_only_own_costs(start):
    machine = start("calls")
    machine.run(20)
    nodes = {path: node.cycles for path, node in paths(measured(machine))}
    assert nodes == {(name,): cost.cycles for name, cost in machine.report().by_function.items()}


def test_pointers_that_the_counts_cannot_settle_are_marked(start):
    machine = start("""
        _start: la s0, one
                la s1, two
                jal first
                jal second
                mv s0, s1
                jal first
                la s1, one
                jal second
                j end
        first:  jr s0
        second: jr s1
                .globl one, two
        one:    ret
        two:    ret
        end:
    """)
    estimates = {call[:3] for call in counted(machine) if not call.is_exact}
    assert estimates == {(a, b, 1) for a in ("first", "second") for b in ("one", "two")}


def test_a_chain_of_thousands_of_functions(start):
    chain = "".join(f".globl f{n}\nf{n}: j f{n + 1}\n" for n in range(1500))
    source = f".globl _start\n_start: nop\n{chain}f1500:"
    assert len(counted(start(source))) == 1501
    assert len(list(paths(measured(start(source))))) == 60


@pytest.mark.parametrize("settings", [Settings(128, 1), NetworkSettings(epochs=1)])
def test_each_phase_of_training_has_its_own_chains(settings):
    result = train(load_dataset("digits"), settings, check=False, on_machine=lambda machine: None)
    for name, phase in result.run.phases.items():
        flame = flame_of(phase, name)
        assert phase.by_chain is not None
        assert (flame.cycles, flame.energy_pj) == (phase.cycles, pytest.approx(phase.energy_pj))
