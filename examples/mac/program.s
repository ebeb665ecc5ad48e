# An int8 matrix times a vector, with mac4.
        .include "main.inc"

dot:    add   a2, a0, a2                # the end of the row
        li    a3, 0
1:      lw    t0, 0(a0)
        lw    t1, 0(a1)
        addi  a0, a0, 4
        addi  a1, a1, 4
        mac4  a3, t0, t1
        bne   a0, a2, 1b
        mv    a0, a3
        ret
