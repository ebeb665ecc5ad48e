# CRC-32 in plain RV32IM, by the usual table of 256 words.
        .include "main.inc"

crc32:  add   a1, a0, a1                # the end of the bytes
        li    a2, -1
        la    a3, table
1:      lbu   t0, 0(a0)
        andi  t1, a2, 0xff
        xor   t0, t0, t1
        slli  t0, t0, 2
        add   t0, t0, a3
        lw    t0, 0(t0)
        srli  a2, a2, 8
        xor   a2, a2, t0
        addi  a0, a0, 1
        bne   a0, a1, 1b
        not   a0, a2
        ret

        .data
        .balign 4
        .set  byte, 0
table:  .rept 256
        .set  entry, byte
        .rept 8
        .set  entry, (entry >> 1) ^ ((entry & 1) * 0xedb88320)
        .endr
        .word entry
        .set  byte, byte + 1
        .endr
