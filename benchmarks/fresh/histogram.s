# Counts every eighth byte of data off chip, in a table in scratch memory. Scalar code only.
        .section .scratch0, "aw", @nobits
counts: .space 4 * 256

        .text
run:    la    s0, counts
        li    t0, 32768
        add   s1, a1, t0
1:      addi  s2, a1, 3
2:      lbu   t0, 0(s2)
        slli  t0, t0, 2
        add   t0, t0, s0
        lw    t1, 0(t0)
        addi  s2, s2, 8
        addi  t1, t1, 1
        sw    t1, 0(t0)
        bltu  s2, s1, 2b
        j     1b
