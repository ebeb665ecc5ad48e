"""Stepping, breaking, watching and unwinding, from Python and from the real GDB."""

import io
import json
import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_programs import DATA, TEXT, random_program

from rvhd.assembler import assemble_text
from rvhd.platforms import platform
from rvhd.simulator import Host, Machine, load_program
from rvhd.simulator.debug import gdb_packets

pytestmark = pytest.mark.usefixtures("unsampled")

SOURCE = """\
        .data
total:  .word 0
        .text
        .globl main
main:   addi sp, sp, -16
        sw ra, 12(sp)
        li a0, 3
        call sum
        lw ra, 12(sp)
        addi sp, sp, 16
        ret
sum:    beqz a0, done
        addi sp, sp, -16
        sw ra, 12(sp)
        la t0, total
        lw t1, 0(t0)
        add t1, t1, a0
        sw t1, 0(t0)
        addi a0, a0, -1
        call sum
        lw ra, 12(sp)
        addi sp, sp, 16
done:   lw a0, total
        ret
"""
READER = """\
        .data
buffer: .space 8
        .text
main:   la a1, buffer
        li a0, 0; li a2, 8; li a7, 63
        ecall
after:  li t0, 5
        hv.length zero, t0
        ebreak
        ebreak
        li a0, 7
        ret
"""
C_SOURCE = """\
static int (*volatile hook)(int *);
__attribute__((noinline)) static int leaf(int *p) { return *p + 1; }
__attribute__((noinline)) static int sized(int n, int *p) {
    volatile char room[n];
    room[0] = hook(p);
    return room[0];
}
__attribute__((noinline)) static int large(int depth) {
    volatile int room[2000];
    room[depth] = depth ? large(depth - 1) : sized(depth + 40, (int *)8);
    return room[depth] + 1;
}
void _start(void) {
    hook = leaf;
    for (;;) large(2);
}
"""


def compile_c(tool, folder, *flags):
    (folder / "deep.c").write_text(C_SOURCE)
    command = [tool("riscv64-unknown-elf-gcc"), "-march=rv32im", "-mabi=ilp32", "-nostdlib"]
    subprocess.run([*command, *flags, "deep.c", "-o", "deep.elf"], cwd=folder, check=True)
    return folder / "deep.elf"


@pytest.mark.parametrize("engine", ["interpreter", "translator"])
def test_break_step_watch_and_unwind(engine):
    machine = Machine(assemble_text(SOURCE, "sum.s"), engine=engine)
    machine.breakpoints |= {"main", "sum.s:23"}
    assert (machine.run().reason, machine.instructions) == ("breakpoint", 0)
    assert (machine.step().reason, machine.instructions) == ("limit", 1)

    machine.watchpoints.add("total")
    seen = []
    while machine.run().reason == "watchpoint":
        seen.append(machine.read("total")[0])
    assert seen == [0, 3, 5]
    lines = [machine.program.line_at(pc).number for pc in machine.call_stack()]
    assert lines == [23, 20, 20, 20, 8]
    machine.breakpoints.clear()
    assert machine.run()[:2] == ("exit", 6)


def test_a_watchpoint_is_exact_to_the_byte_and_sees_streams():
    source = "li t0, 5; hv.length zero, t0; lb t0, 11(a0); lh t0, 8(a0); here: hv.dot.h t0, a0, a0"
    machine = Machine(assemble_text(source))
    machine.registers["a0"] = vector = machine.allocate(16)
    machine.watchpoints.add(vector + 9, 1, "read")
    stops = [(machine.run().reason, machine.pc) for _ in range(3)]
    here = machine.address_of("here")
    assert stops == [("watchpoint", here - 4), ("watchpoint", here), ("exit", here + 4)]


@pytest.mark.parametrize(
    ("offset", "kind", "stops"), [(1, "write", 1), (2, "write", 0), (1, "read", 0)]
)
def test_a_watchpoint_sees_what_a_host_call_writes(offset, kind, stops):
    machine = Machine(assemble_text(READER), host=Host(stdin=io.BytesIO(b"hi")))
    machine.watchpoints.add(machine.address_of("buffer") + offset, 1, kind)
    machine.write("buffer", b"user")
    if stops:
        assert (machine.run().reason, machine.pc) == ("watchpoint", machine.address_of("after"))
    assert machine.run().reason == "fault"


def test_a_step_that_traps_ends_at_the_start_of_the_handler():
    source = "la t0, handler; csrw mtvec, t0; ecall; nop; handler: li a0, 4; ret"
    plain, machine = (Machine(assemble_text(source)) for _ in range(2))
    machine.run(3)
    assert (machine.step().reason, machine.pc) == ("limit", machine.address_of("handler"))
    assert [machine.step().reason for _ in range(2)] == ["limit", "exit"]
    assert plain.run() == machine.outcome
    assert plain.report().total == machine.report().total


@settings(max_examples=12)
@given(st.integers(0, 1 << 32), st.sampled_from(["interpreter", "translator"]), st.data())
def test_debugging_changes_no_count(seed, engine, data):
    program = random_program(seed, rounds=3)
    plain, debugged = Machine(program), Machine(program, engine=engine)
    plain.run()
    debugged.run(20)
    addresses = st.sampled_from(range(TEXT, program.code_ends[0], 4))
    debugged.breakpoints |= data.draw(st.sets(addresses, max_size=6))
    debugged.watchpoints.add(DATA + 0xFE0, 16, "access")
    while debugged.run().reason != "exit":
        debugged.call_stack()
    assert list(debugged.registers.values) == list(plain.registers.values)
    assert debugged.report().tally == plain.report().tally
    assert debugged.report().total == plain.report().total


@pytest.mark.parametrize("flags", [["-O0", "-g"], ["-O2", "-g"], ["-O2", "-s"]])
def test_a_fault_in_compiled_c_shows_its_callers(tool, tmp_path, flags):
    machine = Machine(load_program(compile_c(tool, tmp_path, *flags)))
    message = machine.run().message
    assert len(machine.call_stack()) == 6
    if "-g" in flags:
        callers = re.findall(r"called from \S+ <(\w+).*deep.c:(\d+)(.*)", message)
        assert "deep.c:2: fault: load from 0x00000008" in message
        assert callers[0] == ("sized", "5", "")
        assert callers[-2:] == [("large", "10", " (2 times)"), ("_start", "15", "")]


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(program, *options, stdout=subprocess.DEVNULL):
        command = [sys.executable, "-m", "rvhd", "run", str(program), "--gdb", "0", *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
        servers.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        waiting = next(line for line in servers[-1].stderr if "target remote" in line)
        return servers[-1], int(re.search(r":(\d+)'", waiting)[1])

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def start_gdb(tool, port, *commands):
    script = [word for c in (f"target remote 127.0.0.1:{port}", *commands) for word in ("-ex", c)]
    return subprocess.Popen(
        [tool("gdb-multiarch"), "-nx", "-batch", *script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def assert_in_order(output, *patterns):
    assert re.search(".*".join(patterns), output, re.DOTALL), output


def test_gdb_debugs_assembly_source(tool, tmp_path, serve):
    (tmp_path / "sum.s").write_text(SOURCE)
    server, port = serve("sum.s", "--json", "costs.json", "--energy", "counts")
    commands = ["next", "stepi", "break sum", "continue", "print $a0", "delete"]
    commands += ["watch *(int *)&total", "continue", "continue", "delete", "monitor cycles"]
    commands += ["monitor energy", "print $instret", "set $t5 = 9", "print $t5", "x/wx 0"]
    commands += ["set *(int *)&total = 41", "continue"]
    output = start_gdb(tool, port, *commands).communicate(timeout=60)[0]
    assert_in_order(
        output,
        *("6\t +sw ra", "7\t +li a0", "Breakpoint 1, sum", r"\$1 = 3", "New value = 3"),
        *("New value = 5", r"24 instructions, \d+ cycles", "J ", r"\$2 = 24", r"\$3 = 9"),
        *("Cannot access memory at address 0x0", "exited with code 052"),
    )
    assert server.wait() == 42
    plain = Machine(load_program(tmp_path / "sum.s"))
    plain.run()
    costs = json.loads((tmp_path / "costs.json").read_text())
    assert (costs["cycles"], costs["energy_pj"]) == (plain.cycles, plain.report().energy_pj)


def test_gdb_sees_a_fault_in_c(tool, tmp_path, serve):
    server, port = serve(compile_c(tool, tmp_path, "-O0", "-g"))
    commands = [
        "break sized",
        "continue",
        "next",
        "next",
        "step",
        "continue",
        "backtrace",
        "continue",
    ]
    output = start_gdb(tool, port, *commands).communicate(timeout=60)[0]
    assert_in_order(
        output, r"sized \(n=40", r"leaf \(p=0x8\)", "SIGSEGV", r"large \(depth=2\)", "terminated"
    )
    assert server.wait() == 125


def test_gdb_watches_input_and_passes_an_ebreak(tool, tmp_path, serve):
    (tmp_path / "reader.s").write_text(READER)
    server, port = serve("reader.s")
    print("hi", file=server.stdin, flush=True)
    commands = ["watch *(char *)&buffer", "continue", "print $pc", "continue", "print $x_length"]
    commands += ["set $x_high = 3", "print $x_high", "stepi", "continue", "continue"]
    output = start_gdb(tool, port, *commands).communicate(timeout=60)[0]
    assert_in_order(
        output,
        *("New value = 104", r"\$1 = [^\n]*<after>", "SIGTRAP", "\n9\t", r"\$2 = 5", r"\$3 = 3"),
        *("\n10\t", "SIGTRAP", "exited with code 07"),
    )
    assert server.wait() == 7


def test_gdb_stops_at_an_endless_loop(tool, tmp_path, serve):
    (tmp_path / "stuck.s").write_text("li t0, 5\n1: bnez t0, 1b\n")
    server, port = serve("stuck.s")
    output = start_gdb(tool, port, "continue", "continue").communicate(timeout=60)[0]
    assert_in_order(output, "endless loop", "SIGXCPU", "terminated")
    assert server.wait() == 125


LOOPS = {
    "plain": "1: addi t0, t0, 1",
    "host calls": "li a7, 41; 1: ecall",
    "streams": "li t0, 1 << 22; hv.length zero, t0; li t1, 0x7e000000; 1: hv.dot.h t0, t1, t1",
}


@pytest.mark.parametrize("loop", LOOPS)
def test_gdb_interrupts_a_loop_and_detaches(tool, tmp_path, serve, loop):
    prompt = "li a0, 10; li a7, 11; ecall; li a7, 12; ecall"  # shows that GDB has let it go
    (tmp_path / "spin.s").write_text(f"{prompt}\n{LOOPS[loop]}\nbeqz s0, 1b\nmv a0, s0\nret\n")
    server, port = serve("spin.s", stdout=subprocess.PIPE)
    gdb = start_gdb(tool, port, "continue", "set $s0 = 7", "detach")
    server.stdout.readline()
    print(file=server.stdin, flush=True)
    time.sleep(0.3)
    gdb.send_signal(signal.SIGINT)
    assert "SIGINT" in gdb.communicate(timeout=60)[0]
    assert server.wait() == 7


def test_the_server_hands_out_no_other_file_and_survives_nonsense(tmp_path, serve):
    (tmp_path / "sum.s").write_text(SOURCE)
    server, port = serve("sum.s")
    name = str(tmp_path / "sum.s").encode().hex()
    with socket.create_connection(("127.0.0.1", port)) as client:
        exchanges = {f"vFile:open:{name},0,0": "F-1,2", "mzz,4": "E01", "p999": "E01", "~": ""}
        exchanges |= {"m7fffeffe,4": "0000", "M7fffe000,4:00": "E01", "p2fff": "E01"}
        for question, answer in exchanges.items():
            client.sendall(f"junk${question}#{sum(question.encode()) % 256:02x}".encode())
            reply = b""
            while b"#" not in reply[:-2]:
                reply += client.recv(100)
            assert reply[:-3] == f"+${answer}".encode()
    assert server.wait() == 130


def test_the_server_closes_another_users_connection(monkeypatch):
    is_own, answers = platform.is_own_connection, []

    def first_is_a_stranger(*ends):
        answers.append(is_own(*ends))
        return answers[-1] and len(answers) > 1

    monkeypatch.setattr(platform, "is_own_connection", first_is_a_stranger)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as stranger,
        socket.create_connection(listener.getsockname()) as own,
        gdb_packets.accept_own_user(listener) as accepted,
    ):
        assert (stranger.recv(1), accepted.getpeername()) == (b"", own.getsockname())
    assert answers == [True, True]


TICKING = """\
static volatile int ticks, steps;
#define MTIMECMP (*(volatile int *)0x2004000)
__attribute__((interrupt)) void tick(void) { ticks++; MTIMECMP += 100; }
int main(void) {
    __asm__ volatile("csrw mtvec, %0; csrs mie, %1; csrsi mstatus, 8" : : "r"(tick), "r"(0x80));
    while (ticks < 9)
        steps++;
    return ticks;
}
"""


@pytest.mark.slow
def test_gdb_steps_over_interrupts_in_c_source(tool, tmp_path, serve):
    tool("riscv64-unknown-elf-gcc")
    (tmp_path / "ticking.c").write_text(TICKING)
    server, port = serve("ticking.c", "--system", "virt")
    commands = ["break ticking.c:7", "continue", "delete", "set $before = ticks", *["next"] * 40]
    commands += ["print ticks > $before", "print/x $mie", "print $mip & 8", "x/bx 0x10000005"]
    commands += ["print *(int *)0x200bff8 == $cycle", "break tick", "next 100", "detach"]
    output = start_gdb(tool, port, *commands).communicate(timeout=60)[0]
    assert "tick (" not in output.partition("$1")[0]
    assert_in_order(output, r"\$1 = 1", r"\$2 = 0x80", r"\$3 = 0", "0x60", r"\$4 = 1", "2, tick")
    assert server.wait(timeout=60) == 9
