# Nearest neighbours: fetches a query of 512 int8 from off chip, and finds the best of 7 rows.
        .section .scratch0, "aw", @nobits
query:  .space 512

        .text
run:    la    s0, query
        li    t0, 512
        hv.length zero, t0
1:      addi  s1, s1, 1
        andi  t0, s1, 63
        slli  t0, t0, 9
        add   t0, t0, a1
        hv.copy.b s0, t0
        mv    s2, a0
        li    s3, 7
        li    s4, 0                     # the best score
2:      hv.dot.b t0, s2, s0
        bge   s4, t0, 3f
        mv    s4, t0
        mv    s5, s3
3:      addi  s2, s2, 512
        addi  s3, s3, -1
        bnez  s3, 2b
        j     1b
