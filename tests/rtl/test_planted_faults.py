"""The comparison must be able to fail."""

from dataclasses import dataclass, replace

import pytest
from amaranth.hdl import Mux, Signal
from rtl.helpers import design, machine_for

from rvhd.rtl_model import Cosimulation, Design, Mismatch, cosimulate, tailor
from rvhd.rtl_model.modules import controls
from rvhd.rtl_model.modules.pipeline import PipelinedCore
from rvhd.simulator import Machine

SOURCE = """\
        .data
value:  .word 7
        .text
_start: la   s0, value
        lw   t0, 0(s0)
        li   t1, 1
        add  t2, t0, t1
        sw   t2, 0(s0)
"""


class ForgetsMemoryStage(PipelinedCore):
    def forward(self, number, stored, newest_first):
        execute, _, write_back = newest_first
        return super().forward(number, stored, [execute, write_back])


class StallsAfterEveryLoad(PipelinedCore):
    def load_use(self, loading, destination, needed):
        return loading


class StallsForever(PipelinedCore):
    def halt_and_resume(self, m, execute, draining):
        super().halt_and_resume(m, execute, draining)
        with m.If(self.ports["data_read"]):
            m.d.sync += self.ports["running"].eq(0)


def compare_with(core_class, backend, source=SOURCE):
    @dataclass(frozen=True)
    class Faulty(Design):
        pass

    Faulty.core_class = core_class
    machine = machine_for(source)
    return cosimulate(machine, Faulty(isa=tailor(machine.program)), backend=backend)


def test_without_a_fault_it_matches():
    assert compare_with(PipelinedCore, "amaranth").matches


def test_a_forwarding_fault(backend):
    comparison = compare_with(ForgetsMemoryStage, backend)
    assert not comparison.matches
    assert comparison.summary().splitlines()[:2] == [
        "test.s:7: the simulator and the RTL differ at instruction 5",
        "    add  t2, t0, t1",
    ]
    assert ("value written", "0x00000008", "0x00000001") in comparison.mismatch.differences


def test_one_cycle_too_many(backend):
    comparison = compare_with(StallsAfterEveryLoad, backend)
    assert comparison.mismatch.differences == [("cycles", "1", "2")]
    assert comparison.summary().startswith("test.s:5:")
    assert comparison.cycles_rtl == comparison.cycles_simulator + 1


def test_a_core_that_stops():
    assert compare_with(StallsForever, "amaranth").summary().endswith("starts another instruction")


def test_a_timing_table_that_is_one_cycle_out(backend):
    machine = machine_for("li t0, 9\ndiv t0, t0, t0")
    timing = replace(machine.timing, cycles=machine.timing.cycles | {"div": 33})
    comparison = cosimulate(
        Machine(machine.program, core=replace(machine.system.core, timing=timing), lanes=32),
        design(),
        backend=backend,
    )
    assert comparison.mismatch.differences == [("cycles", "33", "34")]
    assert comparison.to_json()["matches"] is False


def test_a_register_write_that_is_reported_but_lost_and_only_the_host_would_read(backend):
    class LosesA7(PipelinedCore):
        def write_register(self, m, registers, number, value):
            super().write_register(m, registers, Mux(number == 17, 0, number), value)

    mismatch = compare_with(LosesA7, backend, "li a7, 10; ecall").mismatch
    assert mismatch.differences == [("register a7", "0x0000000a", "0x00000000")]


def test_the_fault_that_ends_a_run_must_be_the_same_trap():
    machine = machine_for("li t0, 8; sw t0, 0(t0)")
    without_stores = Design(isa=tailor(machine_for("li t0, 8").program))
    mismatch = cosimulate(machine, without_stores, backend="amaranth").mismatch
    assert mismatch.differences[0] == ("mcause", "7", "2")


def test_one_wrong_byte_of_a_vector(monkeypatch):
    wraps = controls.HYPERVECTOR_CONTROLS["hv.bundle.h"].replace("saturated", "wrapped")
    monkeypatch.setitem(controls.HYPERVECTOR_CONTROLS, "hv.bundle.h", wraps)
    machine = machine_for("add: hv.length zero, a1\nhv.bundle.h a0, a0\nret")
    vector = machine.allocate(b"\1\0" * 9 + b"\xff\x7f")
    faulty = Design(lanes=32, isa=tailor(machine.program))
    with Cosimulation(machine, faulty, backend="amaranth"):
        machine.call("add", vector, 9)
        with pytest.raises(Mismatch, match=f"byte at {vector + 18:#x}: simulator 0xff, RTL 0xfe"):
            machine.call("add", vector, 10)


def test_a_store_that_is_reported_but_never_reaches_memory():
    class DropsStores(PipelinedCore):
        def elaborate(self, platform):
            outside = self.ports
            self.ports = outside | {"data_write_mask": Signal(4)}
            module = super().elaborate(platform)
            self.ports = outside
            return module

    differences = compare_with(DropsStores, "amaranth").mismatch.differences
    assert ("bytes written", "4", "0") in differences
