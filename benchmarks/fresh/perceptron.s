# A perceptron with 512 int16 weights, on int8 samples in main memory. Every third one is positive.
        .section .scratch0, "aw", @nobits
weights: .space 1024

        .text
run:    la    s0, weights
        li    t0, 512
        hv.length zero, t0
1:      li    s2, 3
        li    s3, 2                     # the step, whose sign is the label
2:      addi  s1, s1, 1
        andi  t0, s1, 63
        slli  t0, t0, 9
        add   t0, t0, a0
        hv.dot.hb t1, s0, t0
        xor   t1, t1, s3
        bgez  t1, 3f
        hv.update.b s0, t0, s3
3:      li    s3, -1
        addi  s2, s2, -1
        bnez  s2, 2b
        j     1b
