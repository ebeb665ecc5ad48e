# Estimates pi: of 1,024 random points in a square, prints how many fall in the quarter circle.
# The including file supplies count_hits(a0 = seed, a1 = how many points, at least one).

        .include "../common.inc"

        .text
        .globl _start
_start: li    a0, 2463534242
        li    a1, 1024
        jal   count_hits
        print 1, 10
        exit
