# Each point is one rand, whose state takes no register.
        .include "main.inc"

count_hits:
        rand.seed a0
        li    a0, 0
        li    t2, 0x7fff
        li    t3, 1 << 30               # the radius, squared
1:      rand  t0
        srli  t1, t0, 17                # x and y have 15 bits each
        and   t0, t0, t2
        mul   t1, t1, t1
        mul   t0, t0, t0
        addi  a1, a1, -1
        add   t0, t0, t1
        sltu  t0, t0, t3
        add   a0, a0, t0
        bnez  a1, 1b
        ret
