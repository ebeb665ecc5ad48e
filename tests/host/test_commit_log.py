"""`--trace-format spike` against Spike's own `--log-commits`."""

import io

from rvhd.simulator import Machine, load_program
from rvhd.simulator.trace import write_trace

SOURCE = """
        .globl _start, tohost, fromhost
_start: add s0, t0, a1; add s1, ra, sp; add s2, a0, gp
        la t0, handler; csrw mtvec, t0
        la s0, cell; li t1, -2
        sb t1, 0(s0); sh t1, 2(s0); sw t1, 5(s0); lb a0, 0(s0); lhu a1, 2(s0); lw zero, 4(s0)
        mulh a2, t1, s0; rem a3, s0, t1; sltu t6, t1, s0
        csrrw a4, mscratch, t1; csrrci a5, mscratch, 6; csrrs a6, mscratch, zero
        csrsi mstatus, 8; csrw mcause, t1; csrw mtval, t1; csrwi mie, 0; csrr a7, mhartid
        fence; fence.i; ecall; .word 0
        beq t1, t1, 1f; nop
1:      jal 2f
2:      li t1, 1; la t0, tohost; sw t1, 0(t0); sw zero, 4(t0)
3:      j 3b
handler:
        csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret
        .data
cell:   .zero 16
        .balign 64
tohost: .dword 0
fromhost: .dword 0
"""


def test_the_lines_are_spikes(bare, spike):
    elf = bare(SOURCE)
    ours = io.BytesIO()
    assert write_trace(Machine(load_program(elf)), ours, "spike")[:2] == ("exit", 0)
    lines = ours.getvalue().splitlines()
    theirs = spike("--triggers=0", "--log-commits", elf).stderr.splitlines()
    assert len(lines) > 35
    assert lines == theirs[5 : 5 + len(lines)]
