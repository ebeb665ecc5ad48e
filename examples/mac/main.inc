# A layer of a neural network: prints y[i] = sum over j of W[i][j] * x[j], with int8 W and x.
# The including file supplies dot(a0 = row, a1 = x, a2 = length, a positive multiple of 4).

        .include "../common.inc"
        .equ  ROWS, 8
        .equ  COLUMNS, 256

        .data
        .balign 4
weights: random_bytes ROWS * COLUMNS, 1
input:  random_bytes COLUMNS, 2

        .text
        .globl _start
_start: la    s0, weights
        li    s1, ROWS
1:      mv    a0, s0
        la    a1, input
        li    a2, COLUMNS
        jal   dot
        print 1, 10
        addi  s0, s0, COLUMNS
        addi  s1, s1, -1
        bnez  s1, 1b
        exit
