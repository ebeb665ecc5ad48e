"""What is translated when. The tests run the compiler's job themselves, so nothing races."""

import sys
import threading
from types import SimpleNamespace

import pytest
from random_programs import DATA, DATA_SIZE, random_program

from rvhd import cache
from rvhd.assembler import assemble_text
from rvhd.native import compile_in_background, compile_module
from rvhd.simulator import Machine
from rvhd.simulator.engine import modules, runtime, tiering
from rvhd.simulator.engine.code_map import CodeMap

ENGINES = ("translator", "interpreter")


def calling_in_turn(functions, length):
    """An endless program with no hot spot."""
    calls = "".join(f"call f{n}\n" for n in range(functions))
    body = "".join(f"addi a0, a0, {k}\nxor a1, a1, a0\n" for k in range(length // 2))
    return assemble_text(
        f"again: {calls} j again\n" + "".join(f"f{n}: {body} ret\n" for n in range(functions))
    )


@pytest.fixture
def jobs(monkeypatch):
    """The jobs that were given to the background compiler, and have yet to be run."""
    waiting = []

    def hold(job):
        waiting.append(job)
        return SimpleNamespace(is_alive=lambda: job in waiting)

    monkeypatch.setattr(tiering, "compile_in_background", hold)
    monkeypatch.setattr(cache, "keys", lambda prefix: [])
    return waiting


@pytest.fixture
def efforts(monkeypatch):
    """With which each module was compiled."""
    seen = []

    def noting(ir, effort):
        seen.append(effort)
        return compile_module(ir, effort)

    monkeypatch.setattr(modules, "compile_module", noting)
    monkeypatch.setattr(tiering, "_QUICK_SIZE", 0)
    return seen


def assert_as_interpreted(machine, program, **options):
    interpreted = Machine(program, engine="interpreter", **options)
    interpreted.run(machine.instructions)
    assert list(machine.registers.values) == list(interpreted.registers.values)
    assert (machine.pc, machine.cycles) == (interpreted.pc, interpreted.cycles)
    assert dict(machine.report().tally) == dict(interpreted.report().tally)


def test_an_engine_that_is_interpreting_writes_the_next_module(jobs, monkeypatch):
    program, writers, is_engine = calling_in_turn(12, 100), [], False
    machine = Machine(program)
    draft_module = tiering.draft_module

    def note_writer(*arguments):
        writers.append("engine" if is_engine else "compiler")
        return draft_module(*arguments)

    def run_meanwhile(*arguments):
        nonlocal is_engine
        is_engine = True
        machine.run(2_500_000)
        is_engine = False
        return compile_module(*arguments)

    monkeypatch.setattr(tiering, "draft_module", note_writer)
    monkeypatch.setattr(modules, "compile_module", run_meanwhile)
    machine.run(3_100_000)
    jobs[0]()
    assert writers[:3] == ["compiler", "engine", "engine"]
    before = machine.translated_instructions
    machine.run(5_000_000)
    assert machine.translated_instructions - before > 3_000_000
    assert_as_interpreted(machine, program)


@pytest.mark.usefixtures("unsampled")
@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (1, {}), (2, {"core": "ibex"}), (3, {"system": "cached"})]
)
def test_quick_code_agrees_with_the_interpreter(seed, options, efforts, monkeypatch):
    monkeypatch.setattr(modules.Module, "compiled", modules.Module.compiled_quickly)
    program = random_program(seed)
    quick, interpreted = (Machine(program, engine=e, **options) for e in ENGINES)
    assert quick.run() == interpreted.run() == ("exit", 0, "")
    assert quick.translated_instructions and set(efforts) == {"quick"}
    assert quick.memory.read(DATA, DATA_SIZE) == interpreted.memory.read(DATA, DATA_SIZE)
    assert list(quick.registers.values) == list(interpreted.registers.values)
    assert dict(quick.report().tally) == dict(interpreted.report().tally)
    assert quick.cycles == interpreted.cycles


def test_quick_code_leaves_no_mark_on_the_next():
    ir = runtime.helpers(4, has_waits=False)
    before, quick, after = (compile_module(ir, effort) for effort in ("none", "quick", "none"))
    assert before == after != quick


@pytest.mark.parametrize("options", [{}, {"measure": "f1"}])
def test_better_code_takes_over_from_quick_code_and_its_counts(options, jobs, efforts):
    program = calling_in_turn(2, 20)
    machine = Machine(program, **options)
    for _ in range(2):
        machine.run(3_100_000)
        jobs[0]()
        jobs.clear()
    machine.run(3_100_000)
    assert efforts == ["quick", "none"]
    (module,) = machine._engine._installed._modules
    assert len(module.libraries) == 2
    if not options:
        assert all(any(module._counters_of(library)) for library in module.libraries)
    assert_as_interpreted(machine, program, **options)


def test_a_later_run_improves_the_quick_code_in_the_cache(jobs, efforts, monkeypatch):
    entries = {}
    monkeypatch.setattr(cache, "keys", lambda prefix: [k for k in entries if k.startswith(prefix)])
    program = calling_in_turn(2, 20)
    Machine(program).run(1000)  # the interpreter and the meter come from the real cache
    monkeypatch.setattr(cache, "save", entries.__setitem__)
    monkeypatch.setattr(cache, "load", entries.get)
    for expected in (["quick"], ["none"], []):
        efforts.clear()
        machine = Machine(program)
        machine.run(3_100_000)
        while jobs:
            jobs.pop()()
        assert efforts == expected
    assert machine.translated_instructions
    assert_as_interpreted(machine, program)


def test_hot_code_is_noticed_soon_however_long_the_run_has_been(jobs):
    source = """
                li t0, 20000000
        first:  addi t0, t0, -1; bnez t0, first
                call second
        second: addi a0, a0, 1; j second
        """
    machine = Machine(assemble_text(source))
    machine.run(3_100_000)
    jobs.pop()()
    machine.run(40_000_000 - 3_100_000)
    jobs.clear()
    machine.run(5_100_000)
    assert len(jobs) == 1


REWRITTEN = """
        again:  lw a1, -4(sp)
        target: addi a0, a0, 1
                j again
"""


def rewrite_before(monkeypatch, method, machines, instruction):
    """Have `target` change in each machine just as the compiler gets to a method of `CodeMap`."""
    usual, word = getattr(CodeMap, method), assemble_text(instruction).segments[0].data[:4]

    def rewriting(*arguments):
        for machine in machines:
            machine.memory.write(machine.address_of("target"), word)
        return usual(*arguments)

    monkeypatch.setattr(CodeMap, method, rewriting)


@pytest.mark.usefixtures("unsampled")
@pytest.mark.parametrize(
    ("method", "instruction"), [("region", "addi a0, a0, 2"), ("__init__", "j .")]
)
def test_code_may_change_while_it_is_being_translated(method, instruction, monkeypatch):
    program = assemble_text(REWRITTEN)
    machines = [Machine(program, engine=engine) for engine in ("auto", "interpreter")]
    for machine in machines:
        machine.run(3000)
    rewrite_before(monkeypatch, method, machines, instruction)
    machines[0]._engine._tiering.translate_everything()
    ends = [(m.run(30_000), m.instructions, m.cycles, m.registers["a0"]) for m in machines]
    assert ends[0] == ends[1]


def test_the_switch_interval_is_short_only_while_the_compiler_works(settle):
    settle()
    usual, seen, may_end = sys.getswitchinterval(), [], threading.Event()
    first = compile_in_background(may_end.wait)
    compile_in_background(lambda: seen.append(sys.getswitchinterval())).join()
    may_end.set()
    first.join()
    assert seen[0] < usual == sys.getswitchinterval()
