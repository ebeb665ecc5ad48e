# What the examples share: made-up data, and a way to end.

# COUNT bytes from a linear congruential generator, worked out by the assembler.
        .macro random_bytes count, seed
        .set  state, \seed
        .rept \count
        .set  state, (state * 1103515245 + 12345) & 0x7fffffff
        .byte (state >> 16) & 0xff
        .endr
        .endm

# Print a0 with the given host call (1 decimal, 34 hexadecimal), then a character.
        .macro print call, ending
        li    a7, \call
        ecall
        li    a0, \ending
        li    a7, 11
        ecall
        .endm

        .macro exit
        li    a0, 0
        li    a7, 93
        ecall
        .endm
