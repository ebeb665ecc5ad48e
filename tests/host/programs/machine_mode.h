/* A bare-metal test environment. It probes for optional CSRs, enters the test with mret, and
 * reports through tohost. A trap in the test is noted in s8 (cause), s9 (mepc), s10 (mtval) and
 * s11 (mstatus), and the test goes on at the address in s7. gp counts the checks. */

.macro probe instruction:vararg
    la t0, .Lprobed\@
    csrw mtvec, t0
    \instruction
.Lprobed\@:
.endm

.macro same register, other
    addi gp, gp, 1
    bne \register, \other, fail
.endm

.macro expect register, value
    li t6, \value
    same \register, t6
.endm

.macro expect_at register, address
    la t6, \address
    same \register, t6
.endm

.macro expect_csr name, value
    csrr t5, \name
    expect t5, \value
.endm

.macro traps cause, instruction:vararg
    addi gp, gp, 1
    la s7, .Lresume\@
.Ltrap\@:
    \instruction
    j fail
.Lresume\@:
    la s7, fail
    expect s8, \cause
    expect_at s9, .Ltrap\@
.endm

    .data
    .balign 64
    .globl tohost, fromhost
tohost: .dword 0
    .size tohost, 8
    .balign 64
fromhost: .dword 0
    .size fromhost, 8
    .balign 64
scratch: .zero 64

    .text
    .globl _start
_start:
    csrr a0, mhartid
1:  bnez a0, 1b
    probe csrwi 0x744, 8
    probe csrwi satp, 0
    probe csrwi pmpaddr0, 31
    probe csrwi pmpcfg0, 0
    probe csrwi medeleg, 0
    probe csrwi mideleg, 0
    probe csrsi 0x7a5, 8
    csrwi mie, 0
    la t0, handler
    csrw mtvec, t0
    csrwi mstatus, 0
    la s7, fail
    li gp, 0
    la t0, test
    csrw mepc, t0
    mret

handler:
    csrr s8, mcause
    csrr s9, mepc
    csrr s10, mtval
    csrr s11, mstatus
    csrw mepc, s7
    mret

fail:
    addi gp, gp, 1
    slli gp, gp, 1
    j report
pass:
    li gp, 0
report:
    ori gp, gp, 1
    sw gp, tohost, t5
    sw zero, tohost + 4, t5
    j report

test:
