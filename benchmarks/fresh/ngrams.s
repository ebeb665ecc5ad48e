# Binary n-grams: rotates and binds four vectors of 1,024 bits, bundles three such, and compares.
        .section .scratch0, "aw", @nobits
gram:   .space 128
        .section .scratch1, "aw", @nobits
turned: .space 128
        .bss
        .balign 128
counts: .space 2048

        .text
run:    la    s0, gram
        la    s1, turned
        la    s2, counts
        li    t0, 1024
        hv.length zero, t0
1:      hv.fill.h s2, zero
        li    s3, 3
2:      hv.bind.p s0, a0, a0
        li    s4, 4
3:      addi  s5, s5, 37
        andi  t0, s5, 255
        slli  t0, t0, 7
        add   t0, t0, a0
        hv.permute.p s1, s0
        hv.bind.p s0, s1, t0
        addi  s4, s4, -1
        bnez  s4, 3b
        hv.bundle.p s2, s0
        addi  s3, s3, -1
        bnez  s3, 2b
        hv.threshold.h s1, s2, zero
        hv.sim.p s6, s1, t0
        j     1b
