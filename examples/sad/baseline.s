# Block matching in plain RV32IM.
        .include "main.inc"

# Four pixels a round, without branches, in an order that never waits for a load.
distance:
        add   a2, a0, a2                # the end of the block
        li    a3, 0
1:      .irp  pixel, 0, 2
        lbu   t0, \pixel(a0)
        lbu   t1, \pixel(a1)
        lbu   t2, \pixel + 1(a0)
        lbu   t3, \pixel + 1(a1)
        sub   t0, t0, t1
        sub   t2, t2, t3
        .irp  difference, t0, t2
        srai  t1, \difference, 31
        xor   \difference, \difference, t1
        sub   \difference, \difference, t1
        add   a3, a3, \difference
        .endr
        .endr
        addi  a0, a0, 4
        addi  a1, a1, 4
        bne   a0, a2, 1b
        mv    a0, a3
        ret
