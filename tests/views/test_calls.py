"""Call counts and flame charts, against figures worked out by hand and against each other."""

import pytest

from rvhd.learn.guest import kernel_path
from rvhd.simulator.trace.following import Follower
from rvhd.views import recording
from rvhd.views.call_graph import OUTSIDE, calls_of
from rvhd.views.flame import apportioned_flame
from rvhd.views.recording import Recording


def counted(machine):
    machine.run()
    return calls_of(machine.report(), machine.indirect_jumps())


def measured(machine):
    recorded = Recording()
    Follower(machine, recorded).run()
    return recorded.flame(machine, machine.report())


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
    assert max(map(len, cycles)) == 1 + 5


def test_a_long_run_is_not_kept(start, monkeypatch):
    monkeypatch.setattr(recording, "MAX_RECORDS", 100)
    assert measured(start("calls")) is None


@pytest.mark.parametrize("source", ["calls", "hazards", f'.include "{kernel_path("onlinehd.s")}"'])
def test_what_is_called_exact_is_what_a_trace_measures(start, source):
    truth, machine = dict(paths(measured(start(source)))), start(source)
    calls = counted(machine)
    flame = apportioned_flame(machine.report(), calls)
    assert sum(root.cycles for root in flame.children) == pytest.approx(machine.cycles)
    for path, node in paths(flame):
        assert sum(child.cycles for child in node.children) <= node.cycles * (1 + 1e-9)
        if node.is_exact and source != "hazards":  # a trace puts a handler under what trapped
            assert node.cycles == pytest.approx(truth[path].cycles)
            assert node.energy_pj == pytest.approx(truth[path].energy_pj)


def test_a_shared_function_is_apportioned_and_a_circle_is_drawn_once(start):
    machine = start("""
        _start: li a0, 6
                jal even
                jal leaf
                j   end
        even:   beqz a0, leaf
                addi a0, a0, -1
                .globl odd
        odd:    addi a0, a0, -1
                j   even
        leaf:   ret
        end:
    """)
    calls = counted(machine)
    nodes = dict(paths(apportioned_flame(machine.report(), calls)))
    assert set(nodes) == {
        ("_start",),
        ("_start", "leaf"),
        ("_start", "even"),
        ("_start", "even", "odd"),
        ("_start", "even", "leaf"),
    }
    shared = nodes["_start", "leaf"]
    assert (shared.cycles, shared.is_exact) == (3, False)
    assert nodes["_start", "even"].is_recursive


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
    machine = start(f".globl _start\n_start: nop\n{chain}f1500:")
    calls = counted(machine)
    assert len(calls) == 1501
    assert len(list(paths(apportioned_flame(machine.report(), calls)))) == 60
