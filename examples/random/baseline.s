# The same generator, inline, with its state in t4.
        .include "main.inc"

count_hits:
        mv    t4, a0
        li    a0, 0
        li    t2, 0x7fff
        li    t3, 1 << 30               # the radius, squared
1:      slli  t0, t4, 13
        xor   t4, t4, t0
        srli  t0, t4, 17
        xor   t4, t4, t0
        slli  t0, t4, 5
        xor   t4, t4, t0
        srli  t1, t4, 17                # x and y have 15 bits each
        and   t0, t4, t2
        mul   t1, t1, t1
        mul   t0, t0, t0
        addi  a1, a1, -1
        add   t0, t0, t1
        sltu  t0, t0, t3
        add   a0, a0, t0
        bnez  a1, 1b
        ret
