# Correlates 256 int16 of a recording off chip with a template, and mixes the two in main memory.
        .bss
        .balign 128
mixed:  .space 512

        .text
run:    la    s0, mixed
        li    t0, 256
        hv.length zero, t0
1:      addi  s1, s1, 1
        andi  t0, s1, 63
        slli  t0, t0, 9
        add   t0, t0, a1
        hv.dot.h s2, t0, a0
        hv.high s3
        hv.fill.h s0, zero
        hv.bundle.h s0, t0
        hv.bundle.h s0, a0
        hv.dot.h s4, s0, s0
        j     1b
