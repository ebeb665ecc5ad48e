"""A machine inside someone else's process: a grader's, a notebook's or a pool's."""

import gc
import io
import multiprocessing
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rvhd.assembler import assemble_text
from rvhd.errors import RvhdError
from rvhd.native.threads import llvm_lock
from rvhd.simulator import Host, Machine
from rvhd.simulator.engine import tiering
from rvhd.simulator.trace_writer import write_trace
from rvhd.views.page import profile

FUNCTIONS = "same: ret\nfetch: lw a0, 0(a0)\nret"
ECHO = "li a7, 12; ecall; li a7, 11; ecall; li a7, 12; ecall; li a7, 11; ecall"


class Interrupting(io.BytesIO):
    """Ctrl-C comes just after each write, and during the first wait for input."""

    has_waited = False

    def write(self, data):
        super().write(data)
        signal.raise_signal(signal.SIGINT)

    def read1(self, size):
        if not self.has_waited:
            self.has_waited = True
            signal.raise_signal(signal.SIGINT)
            pytest.fail("the wait for input went on")
        return super().read1(size)

    def isatty(self):
        return True


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize("go_on", [Machine.run, lambda machine: list(machine.trace())])
def test_a_run_resumed_after_ctrl_c_repeats_nothing(ctrl_c, go_on):
    output, reasons = Interrupting(), []
    machine = Machine(assemble_text(ECHO), host=Host(Interrupting(b"ab"), output))
    for _ in range(4):
        go_on(machine)
        reasons.append(machine.outcome.reason)
    assert (reasons, output.getvalue()) == (["interrupt"] * 3 + ["exit"], b"ab")
    assert machine.instructions == machine.report().instructions == 8


def test_a_process_forked_while_the_compiler_works_can_compile(monkeypatch):
    is_compiling, draft_module = threading.Event(), tiering.draft_module

    def compile_slowly(*arguments):
        if not is_compiling.is_set():
            with llvm_lock:
                is_compiling.set()
                threading.Event().wait(0.3)
        return draft_module(*arguments)

    monkeypatch.setattr(tiering, "draft_module", compile_slowly)
    monkeypatch.setattr(tiering.Tiering, "_install_cached", lambda self: False)
    Machine(assemble_text("1: addi a0, a0, 1\nj 1b")).run(4_100_000)
    assert is_compiling.wait(60)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: Machine(assemble_text(FUNCTIONS), engine="translator").call("same")
    )
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("go", [Machine.run, lambda machine: list(machine.trace())])
def test_a_machine_runs_on_one_thread_at_a_time(go):
    class Input(io.BytesIO):
        def read1(self, size):
            with ThreadPoolExecutor() as pool:
                errors.append(pool.submit(go, machine).exception())
            return b"ab"

    errors, machine = [], Machine(assemble_text(ECHO), host=Host(Input(), io.BytesIO()))
    go(machine)
    assert (machine.outcome.reason, machine.instructions) == ("exit", 8)
    assert "already running" in str(*errors)


def test_a_page_does_not_keep_its_machine():
    machine = Machine(assemble_text(FUNCTIONS))
    reservation = weakref.ref(machine.memory.raw.obj)
    assert profile(machine).html
    del machine
    assert reservation() is None


def traced(machine):
    return list(machine.trace())


def reported(machine):
    machine.run(100)
    return machine.report()


def debugged(machine):
    machine.breakpoints.add(machine.pc + 4)
    machine.watchpoints.add(machine.allocate(4))
    return machine.run(), machine.step(), machine.call_stack()


def written(machine):
    return write_trace(machine, io.BytesIO())


def half_traced(machine):
    return next(machine.trace())


ENDINGS = {
    "exit": "li a7, 10; ecall",
    "fault": "nop; lw a0, 0(zero)",
    "bad call": "li a7, 999; ecall",
    "stream": "li t0, 8; hv.length zero, t0; andi sp, sp, -1024; hv.dot.h t0, sp, sp",
    "tohost": "li t0, 1; sw t0, tohost, t1; .data; .balign 8; tohost: .dword 0",
}


@pytest.mark.parametrize("use", [Machine.run, traced, written, half_traced, reported, debugged])
@pytest.mark.parametrize("ending", ENDINGS)
def test_memory_goes_with_the_last_reference_to_its_machine(ending, use):
    program, host = assemble_text(ENDINGS[ending]), Host()
    gc.disable()
    try:
        machine = Machine(program, host=host)
        reservation = weakref.ref(machine.memory.raw.obj)
        kept = use(machine)
        del machine
        assert kept and reservation() is None
    finally:
        gc.enable()


def test_memory_outlives_its_machine_for_a_view_or_a_compile(settle):
    machine = Machine(assemble_text(f"1: addi a0, a0, {os.getpid() % 2048}\nj 1b"))
    reservation = weakref.ref(machine.memory.raw.obj)
    view = machine.memory.view(machine.allocate([7]), 4)
    machine.run(4_100_000)
    del machine
    settle()
    assert view[0] == 7
    del view
    assert reservation() is None


@pytest.mark.parametrize("foreign", [False, True])
def test_every_off_chip_array_is_priced_so(foreign):
    machine, energies = Machine(replace(assemble_text(FUNCTIONS), foreign=foreign)), []
    for off_chip in (False, True, True):
        array, before = machine.allocate(np.ones(4096, np.int32), off_chip), machine.report()
        assert machine.call("fetch", array + 8192) == 1
        energies.append((machine.report() - before).energy_pj)
    assert 2 * energies[0] < energies[1] == pytest.approx(energies[2], rel=0.05)


def test_allocating_never_overwrites_the_program():
    program = assemble_text(FUNCTIONS)
    moved = [segment._replace(address=0xA0000000) for segment in program.segments[:1]]
    with pytest.raises(RvhdError, match="the program itself is there"):
        Machine(replace(program, segments=moved, foreign=True)).allocate(4, off_chip=True)


def test_a_returned_pointer_can_be_read():
    machine = Machine(assemble_text(FUNCTIONS))
    pointer = machine.call("same", machine.allocate([7], off_chip=True), max_instructions=1e6)
    assert machine.read(pointer).tolist() == [7]
    assert machine.registers["A0"] == 0xA0000000


@pytest.mark.parametrize("argument", [1.5, [1, 2], np.array([1, 2]), 1 << 32, None])
def test_an_argument_that_is_no_word_is_refused(argument):
    with pytest.raises(RvhdError, match=r"expected an integer|does not fit"):
        Machine(assemble_text(FUNCTIONS)).call("same", argument)


@pytest.mark.parametrize("register", ["a8", 32, -1])
def test_an_unknown_register_is_refused(register):
    with pytest.raises(RvhdError, match="there is no register"):
        Machine(assemble_text(FUNCTIONS)).registers[register] = 1
