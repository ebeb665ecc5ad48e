# Block matching: prints which of 16 blocks of 16 x 16 pixels is nearest to a target, and how near.
# The including file supplies distance(a0, a1 = blocks, a2 = pixels, a positive multiple of 4).
# s0 = the next block, s1 = its index, s2 = the least distance so far, s3 = that block's index.

        .include "../common.inc"
        .equ  BLOCKS, 16
        .equ  PIXELS, 256

        .data
        .balign 128                     # as every vector must be
target: random_bytes PIXELS, 1
blocks: random_bytes BLOCKS * PIXELS, 2

        .text
        .globl _start
_start: la    s0, blocks
        li    s1, 0
        li    s2, -1
        li    s4, BLOCKS
1:      mv    a0, s0
        la    a1, target
        li    a2, PIXELS
        jal   distance
        bgeu  a0, s2, 2f
        mv    s2, a0
        mv    s3, s1
2:      addi  s0, s0, PIXELS
        addi  s1, s1, 1
        bne   s1, s4, 1b
        mv    a0, s3
        print 1, 32
        mv    a0, s2
        print 1, 10
        exit
