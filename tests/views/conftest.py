import io

import pytest

from rvhd.assembler import assemble_text
from rvhd.simulator import Host, Machine

# fib is recursive, `twice` makes a tail call, and `apply` calls through a pointer.
CALLS = """
        .globl _start
_start: li    a0, 5
        call  fib
        li    s0, 3
1:      la    a1, twice
        call  apply
        la    a1, leaf
        call  apply
        addi  s0, s0, -1
        bnez  s0, 1b
        li    a0, 0
        li    a7, 93
        ecall
fib:    li    t1, 2
        blt   a0, t1, 1f
        addi  sp, sp, -16
        sw    ra, 0(sp)
        sw    a0, 4(sp)
        addi  a0, a0, -1
        jal   fib
        sw    a0, 8(sp)
        lw    a0, 4(sp)
        addi  a0, a0, -2
        jal   fib
        lw    t1, 8(sp)
        add   a0, a0, t1
        lw    ra, 0(sp)
        addi  sp, sp, 16
1:      ret
apply:  addi  sp, sp, -16
        sw    ra, 0(sp)
        jalr  a1
        lw    ra, 0(sp)
        addi  sp, sp, 16
        ret
        .globl twice, leaf
twice:  add   a0, a0, a0
        tail  leaf
leaf:   addi  a0, a0, 1
        ret
"""

# Every cause of a stall, and pairs of them next to each other.
HAZARDS = """
        .globl _start
_start: la    t0, handler
        la    a1, vector
        lw    t1, 0(a1)
        add   t2, t1, t1
        lw    t3, 3(a1)
        divu  t4, t3, t2
        lw    t5, 0(a1)
        beq   t5, zero, _start
        lw    t5, 4(a1)
        bne   t5, zero, 1f
        addi  t5, t5, 1
1:      li    a2, 64
        hv.length zero, a2
        hv.dot.b a0, a1, a1
        j     2f
2:      sw    a0, 2(a1)
        li    a7, 1
        ecall
        fence.i
        csrw  mtvec, t0
        .word 0
        csrw  mtvec, zero
        li    a0, 0
        li    a7, 93
        ecall
        .globl handler
handler: csrr t1, mepc
        addi  t1, t1, 4
        csrw  mepc, t1
        mret
        .data
        .balign 128
vector: .fill 32, 4, 0x01020304
"""


@pytest.fixture(scope="session")
def start():
    """A new machine for source text, or for `calls` or `hazards`, with its output set aside."""
    programs = {}

    def machine(text, **options):
        if text not in programs:
            source = {"calls": CALLS, "hazards": HAZARDS}.get(text, text)
            programs[text] = assemble_text(source, "test.s")
        return Machine(programs[text], host=Host(stdout=io.BytesIO()), **options)

    return machine
