# The model of 1 bit; see models.inc.

        model 1, 1, 1, 1, ONE_PART, scale_of_agreement, vector_update_bits, refresh_1, contest_1

function scale_of_agreement
        lw    a0, DIM(s0)
        addi  a1, a0, 1
        srli  a1, a1, 1
        ret
end scale_of_agreement

function refresh_1
        refresh_arguments a0
        j     vector_signs_of_halves
end refresh_1

        .macro define_score_1
function score_1
        score_arguments
        j     matrix_agree
end score_1
        .endm

        .ifdef SCALAR
        contest contest_1, score_1
        define_score_1
        .else
# On the unit, storing and searching the scores would take half as long as finding them. So each is
# only compared with the best so far. s1 = the true class, a4 = a row, a5 = bytes between rows,
# t2 = the first row, t3 and t4 = the rows after the true class's and the best, t5 = the rows' end.
function contest_1
        enter 16, ra, s1
        mv    s1, a0
        jal   bring_query
        lw    t0, DIM(s0)
        lw    a5, VECTOR_BYTES(s0)
        lw    t2, CLASS_VECTORS(s0)
        lw    a3, QUERY(s0)
        lw    t5, CLASSES(s0)
        hv.length zero, t0
        mul   t3, s1, a5
        add   t3, t3, t2
        bltz  s1, 1f
        hv.sim.p a2, t3, a3
1:      add   t3, t3, a5
        mul   t5, t5, a5
        add   t5, t5, t2
        li    a1, NO_SCORE
        mv    t4, t3
        mv    a4, t2
2:      .rept 5
        hv.sim.p t0, a4, a3
        add   a4, a4, a5
        bgt   t0, a1, 3f
        beq   a4, t5, 5f
        .endr
        j     2b
3:      beq   a4, t3, 4f
        mv    a1, t0
        mv    t4, a4
4:      bne   a4, t5, 2b
5:      sub   t4, t4, t2
        divu  a0, t4, a5
        addi  a0, a0, -1
        li    a3, WHOLE
        leave 16, ra, s1
        ret
end contest_1

        .ifdef WITH_SCORES
        define_score_1
        .endif
        .endif
