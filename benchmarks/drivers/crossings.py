"""What both simulators are timed on when control crosses between Python and the guest."""

import json
import time
from collections.abc import Callable, Mapping
from functools import partial

from rvhd.assembler import assemble_text

_CALLS = 50_000
PROGRAM = assemble_text("""
    .globl _start
_start:
kernel:
    add a0, a0, a1
    ret

    .macro calling name, number, first, trap=ecall
\\name:
    mv t0, a0
1:  li a7, \\number
    li a0, \\first
    la a1, letter
    li a2, 1
    \\trap
    addi t0, t0, -1
    bnez t0, 1b
    ret
    .endm

    .macro semihost
    slli zero, zero, 31
    ebreak
    srai zero, zero, 7
    .endm

    calling print_character, 11, 42
    calling write, 64, 1
    calling semihosted, 0, 3, semihost
letter:
    .word 42
""")


def report(call: Callable[[int, int, int], object], loops: Mapping[str, str]) -> None:
    """Print microseconds for each crossing. `call` takes an address and two arguments."""

    def microseconds(work: Callable[[], object]) -> float:
        times = []
        for _ in range(3):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
        return min(times) / _CALLS * 1e6

    kernel = PROGRAM.symbol("kernel").address
    results = {"kernel call": microseconds(lambda: [call(kernel, n, 1) for n in range(_CALLS)])}
    for name, symbol in loops.items():
        results[name] = microseconds(partial(call, PROGRAM.symbol(symbol).address, _CALLS, 0))
    print(json.dumps(results))
