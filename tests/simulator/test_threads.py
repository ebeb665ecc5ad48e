"""Machines on threads. Each test has a process of its own, since a failure would be a crash."""

import os
import subprocess
import sys

import pytest

RACE = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import rvhd

SOURCE = '''
f:  li t0, 64; hv.length zero, t0; addi t1, sp, -2048; andi t1, t1, -1024
    sh a0, 0(t1); hv.dot.h a0, t1, t1
    li t0, 3000000
1:  addi t0, t0, -1; bnez t0, 1b
    ret
'''
together = threading.Barrier(6)

def square(n):
    together.wait()
    machine = rvhd.Machine(rvhd.assemble_text(SOURCE))
    return machine.call("f", n), machine.report().cycles

sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(6) as pool:
    squares, cycles = zip(*pool.map(square, range(12)))
assert squares == tuple(n * n for n in range(12)) and len(set(cycles)) == 1
"""
SMALL_STACK = """
import threading
from concurrent.futures import ThreadPoolExecutor
import rvhd

SOURCE = '''
depth:  beqz a0, 1f
        addi sp, sp, -16; sw ra, 0(sp); addi a0, a0, -1
        call depth
        addi a0, a0, 1; lw ra, 0(sp); addi sp, sp, 16
1:      ret
'''

def recurse(engine):
    machine = rvhd.Machine(rvhd.assemble_text(SOURCE), engine=engine)
    return machine.call("depth", 1_000_000), machine.translated_instructions

threading.stack_size(64 << 10)
with ThreadPoolExecutor(1) as pool:
    depth, translated = pool.submit(recurse, "translator").result()
    assert depth == pool.submit(recurse, "auto").result()[0] == 1_000_000 and translated
assert threading.stack_size() == 64 << 10
"""
ADDRESS_SPACE = """
import resource
import rvhd

resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
for step in range(4):  # each is discarded while its loop is being compiled
    rvhd.Machine(rvhd.assemble_text(f"1: addi a0, a0, {step}; j 1b")).run(4_100_000)
"""


@pytest.mark.parametrize("script", ["RACE", "SMALL_STACK", "ADDRESS_SPACE"])
def test_from_an_empty_cache_and_a_full_one(script, tmp_path):
    command = [sys.executable, "-X", "faulthandler", "-c", globals()[script]]
    environment = os.environ | {"RVHD_CACHE_DIR": str(tmp_path)}
    for _ in range(2):
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
