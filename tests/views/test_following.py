"""A narrowed trace is the same as that part of the whole one, and changes no count."""

import io
import json
import subprocess

import pytest

from rvhd.errors import RvhdError
from rvhd.simulator import Machine, load_program
from rvhd.simulator.trace import EVERY_CYCLE, Follower, Viewer, write_trace

pytestmark = pytest.mark.usefixtures("unsampled")

# Short streams, and then suddenly one of 8,192 beats.
UNEVEN = """
        li    s0, 4
        la    a1, vector
1:      li    t0, 8
        hv.length zero, t0
        li    t1, 300
2:      hv.dot.b a0, a1, a1
        div   t2, t1, t0
        addi  t1, t1, -1
        bnez  t1, 2b
        li    t0, 1 << 18
        hv.length zero, t0
        hv.dot.b a0, a1, a1
        addi  s0, s0, -1
        bnez  s0, 1b
        .bss
        .balign 128
vector: .space 1 << 18
"""
RARE = """
_start: li    s0, 3
1:      li    t1, 200000
2:      addi  t1, t1, -1
        bnez  t1, 2b
        jal   rare
        addi  s0, s0, -1
        bnez  s0, 1b
        j     end
rare:   addi  a0, a0, 1
        ret
end:
"""


class Counter(Viewer):
    traced = 0

    def take(self, records, next_pc):
        self.traced += len(records)
        self.in_window(records)


def lines(machine, limit=None, **narrowing):
    stream = io.BytesIO()
    write_trace(machine, stream, "jsonl", limit, **narrowing)
    return [json.loads(line) for line in stream.getvalue().splitlines()]


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_a_window(start, engine):
    plain = start(UNEVEN)
    whole = lines(plain)
    for first in (0, 1, 5000, 12_000, 13_000, 20_700, 20_900, 41_000, 70_000, 82_000, 10**6):
        window, machine = range(first, first + 300), start(UNEVEN, engine=engine)
        assert lines(machine, window=window) == [x for x in whole if x["cycle"] in window]
        assert machine.report().to_json() == plain.report().to_json()


def calls_of(machine, function):
    """By the stack pointer and return address, which the follower does not look at."""
    registers, leaving, inside = dict(machine.registers.items()), None, []
    entry = machine.address_of(function)
    for line in lines(machine):
        if leaving == (line["pc"], registers["sp"]):
            leaving = None
        if leaving is None and line["pc"] == entry:
            leaving = registers["ra"], registers["sp"]
        if leaving:
            inside.append(line)
        registers |= line["registers"]
    return inside


@pytest.mark.parametrize("function", ["fib", "apply", "twice", "leaf"])
@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_a_function_with_all_that_it_calls(start, function, engine):
    machine = start("calls", engine=engine)
    expected = calls_of(start("calls"), function)
    assert expected and lines(machine, functions=[function]) == expected
    assert machine.outcome == ("exit", 0, "") and not machine.breakpoints


def test_a_window_that_opens_inside_the_function(start):
    whole, narrowed, window = start("calls"), start("calls"), range(9000, 30_000)
    for machine in (whole, narrowed):
        machine.step()
        machine.registers["a0"] = 13
    inside = calls_of(whole, "fib")
    expected = [line for line in inside if line["cycle"] in window]
    assert len(expected) > 1000
    assert lines(narrowed, window=window, functions=["fib"]) == expected


@pytest.mark.parametrize(
    ("window", "functions"), [(range(10**6, 10**6 + 10), []), (EVERY_CYCLE, ["rare"])]
)
def test_the_rest_is_not_traced(start, window, functions):
    machine, counter = start(RARE), Counter(window)
    Follower(machine, counter, functions=functions).run()
    assert machine.instructions > 10**6 and 0 < counter.traced < 5000


def test_a_limit_a_breakpoint_and_a_fault_stop_it_as_usual(start):
    machine = start(RARE)
    assert lines(machine, 1000, functions=["rare"]) == []
    assert (machine.outcome.reason, machine.instructions) == ("limit", 1000)
    machine.breakpoints.add("rare")
    lines(machine, functions=["rare"])
    assert machine.outcome.reason == "breakpoint" and "rare" in machine.breakpoints
    machine = start("nop\nlw a0, 0(zero)")
    assert len(lines(machine, window=range(50))) == 1 and machine.outcome.reason == "fault"


def test_calls_from_python_are_followed_inside_the_block(start):
    machine, counter = start("calls"), Counter()
    with Follower(machine, counter, functions=["leaf"]):
        assert machine.call("twice", 4) == 9
        assert machine.call("leaf", 1) == 2
    machine.call("leaf", 1)
    assert counter.traced == 4


def test_what_is_not_code_is_refused(start):
    with pytest.raises(RvhdError, match="did you mean 'leaf'"):
        Follower(start("calls"), functions=["laef"])
    with pytest.raises(RvhdError, match="0x4 is not the address of an instruction"):
        Follower(start("calls"), functions=[4])


def test_a_window_deep_in_code_that_saves_registers_through_helpers(tool, tmp_path):
    (tmp_path / "a.c").write_text("""
        __attribute__((noipa)) int inner(int n) { return n < 2 ? n : inner(n - 1) ^ inner(n - 2); }
        __attribute__((noipa)) int outer(int n) { return inner(n) * inner(n + 1) + n; }
        int _start(void) { return outer(14) & 1; }
    """)
    flags = "-march=rv32im -mabi=ilp32 -Os -msave-restore -nostdlib a.c -lgcc -o a.elf"
    subprocess.run([tool("riscv64-unknown-elf-gcc"), *flags.split()], cwd=tmp_path, check=True)
    program = load_program(tmp_path / "a.elf")
    inside = calls_of(Machine(program), "outer")
    for first in range(5000, 25_000, 997):
        window = range(first, first + 20)
        expected = [line for line in inside if line["cycle"] in window]
        assert expected and lines(Machine(program), window=window, functions=["outer"]) == expected
