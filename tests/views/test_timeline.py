import io
import json
from collections import Counter

import pytest

from rvhd.simulator import CostOptions
from rvhd.simulator.trace.following import EVERY_CYCLE, Follower
from rvhd.simulator.trace.frames import MAX_FRAMES
from rvhd.views import timeline
from rvhd.views.timeline import Timeline


def events(machine, window=EVERY_CYCLE, functions=()):
    """The calls, the other slices and the counters, checked against the Trace Event Format."""
    viewer, stream = Timeline(machine, window), io.BytesIO()
    Follower(machine, viewer, functions=functions).run()
    viewer.write(stream)
    found = json.loads(stream.getvalue())["traceEvents"]
    tracks = [[e for e in found if e["ph"] == "X" and e["tid"] == tid] for tid in (1, 2)]
    for track in tracks:
        ends = []
        for event in track:
            start, length = round(1000 * event["ts"]), round(1000 * event["dur"])
            ends = [end for end in ends if end > start]
            assert length > 0 and (not ends or start + length <= ends[-1])
            ends.append(start + length)
    return *tracks, [event for event in found if event["ph"] == "C"]


def test_every_call_has_a_slice(start):
    machine = start("calls", costs=CostOptions("counts"))
    calls, others, _ = events(machine)
    report = machine.report()
    names = Counter(call["name"] for call in calls)
    assert names == {"_start": 1, "fib": 15, "apply": 6, "twice": 3, "leaf": 6}
    whole = calls[0]
    assert 1000 * whole["dur"] == pytest.approx(report.delay_ns, abs=1)
    assert whole["args"]["instructions"] == report.instructions
    assert whole["args"]["energy_pj"] == pytest.approx(report.energy_pj, abs=0.1)
    assert calls[1]["args"]["cycles"] == report.by_function["fib"].cycles
    assert [event["name"] for event in others] == ["host call"]


def test_streams_traps_and_power(start):
    machine = start("hazards", costs=CostOptions("counts"))
    calls, others, counters = events(machine)
    assert [call["name"] for call in calls] == ["_start", "handler"]
    names = [event["name"] for event in others]
    assert names == ["hv.dot.b", "host call", "trap: illegal instruction", "host call"]
    power = [(event["ts"], event["args"]["mW"]) for event in counters if event["name"] == "power"]
    nanojoules = sum((end - at) * mw for (at, mw), (end, _) in zip(power, power[1:], strict=False))  # noqa: RUF007
    assert 1000 * nanojoules == pytest.approx(machine.report().energy_pj, rel=0.01)


def test_a_window_shows_the_calls_under_way(start):
    whole, narrowed = start("calls"), start("calls")
    for machine in (whole, narrowed):
        machine.step()
        machine.registers["a0"] = 13
    spans = [(c["name"], c["args"]["cycle"], c["args"]["cycles"]) for c in events(whole)[0]]
    calls = events(narrowed, range(9000, 9100))[0]
    first = calls[0]["args"]["cycle"]
    last = first + calls[0]["args"]["cycles"]
    assert 9000 <= first < 9003 and 9100 <= last < 9103
    assert [(c["name"], c["args"]["cycle"], c["args"]["cycles"]) for c in calls] == [
        (name, max(at, first), min(at + cycles, last) - max(at, first))
        for name, at, cycles in spans
        if at < last and at + cycles > first
    ]


def test_a_function_alone(start):
    calls = events(start("calls"), functions=["twice"])[0]
    assert [call["name"] for call in calls] == ["twice", "leaf"] * 3


def test_it_ends_when_full_and_the_run_goes_on(start, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_EVENTS", 10)
    machine = start("calls")
    viewer = Timeline(machine)
    assert Follower(machine, viewer).run().reason == "exit"
    assert "full" in viewer.remark


def test_calls_beyond_the_deepest_frame_take_no_memory_and_still_return(start):
    machine = start("""
        _start: li   a0, 5000
                jal  down
                jal  after
                j    end
        down:   addi sp, sp, -16
                sw   ra, 0(sp)
                addi a0, a0, -1
                beqz a0, 1f
                jal  down
        1:      lw   ra, 0(sp)
                addi sp, sp, 16
                ret
                .globl after
        after:  ret
        end:
    """)
    timeline = Timeline(machine)
    follower = Follower(machine, timeline, functions=["down"])
    follower.run(5 * 4000)
    assert len(follower._frames.stack) == len(timeline._open) == MAX_FRAMES
    follower.run()
    stream = io.BytesIO()
    timeline.write(stream)
    slices = [e for e in json.loads(stream.getvalue())["traceEvents"] if e["ph"] == "X"]
    assert {event["name"] for event in slices} == {"down"}
    assert slices[0]["args"]["instructions"] == 8 * 5000 - 1
