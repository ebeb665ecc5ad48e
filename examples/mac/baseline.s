# An int8 matrix times a vector, in plain RV32IM.
        .include "main.inc"

# Four products a round, in an order that never waits for a load.
dot:    add   a2, a0, a2                # the end of the row
        li    a3, 0
1:      .irp  byte, 0, 2
        lb    t0, \byte(a0)
        lb    t1, \byte(a1)
        lb    t2, \byte + 1(a0)
        lb    t3, \byte + 1(a1)
        mul   t0, t0, t1
        mul   t2, t2, t3
        add   a3, a3, t0
        add   a3, a3, t2
        .endr
        addi  a0, a0, 4
        addi  a1, a1, 4
        bne   a0, a2, 1b
        mv    a0, a3
        ret
