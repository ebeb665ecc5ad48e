# CRC-32 with crc32.b, which needs no table.
        .include "main.inc"

crc32:  add   a1, a0, a1                # the end of the bytes
        li    a2, -1
1:      lbu   t0, 0(a0)
        addi  a0, a0, 1
        crc32.b a2, a2, t0
        bne   a0, a1, 1b
        not   a0, a2
        ret
