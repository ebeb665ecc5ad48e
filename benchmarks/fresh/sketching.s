# A sketch of 256 int8: widens them, flips signs, takes four Hadamard stages, narrows the result to
# int4, and compares it with the sketch before.
        .section .scratch0, "aw", @nobits
even:   .space 512
sketch: .space 128
        .section .scratch1, "aw", @nobits
odd:    .space 512
former: .space 128
        .data
        .balign 128
signs:  .word 0x3A94C1D7, 0xE2586B0F, 0x71CD9A24, 0x8F03E6B9
        .word 0x5B27D48C, 0xC6F1305E, 0x149EAB63, 0xAD687F12

        .text
run:    la    s0, even
        la    s1, odd
        addi  s2, s0, 256
        addi  s3, s1, 256
        la    s4, sketch
        la    s5, former
        la    s6, signs
        li    s7, 256
        li    s8, 128
        li    s9, 6
1:      addi  s10, s10, 1
        andi  t0, s10, 127
        slli  t0, t0, 8
        add   t0, t0, a0
        hv.length zero, s7
        hv.fill.h s1, zero
        hv.bundle.b s1, t0
        hv.bind.h s0, s1, s6
        hv.length zero, s8
        .rept 2
        hv.butterfly.h s1, s0, s2
        hv.butterfly.h s0, s1, s3
        .endr
        hv.length zero, s7
        hv.narrow.h s1, s0, s9
        hv.pack.b s4, s1
        hv.dot.n s11, s4, s5
        mv    t0, s4
        mv    s4, s5
        mv    s5, t0
        j     1b
