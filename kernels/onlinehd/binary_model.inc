# The model of 1 bit; see models.inc.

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

function score_1
        score_arguments
        j     matrix_agree
end score_1

        .ifdef SCALAR
function contest_1
        j     contest_by_scores
end contest_1
        .else
# On the unit, storing and searching the scores would take half as long as finding them. So the
# true class is scored first, and each of the others is only compared with the best so far.
# a1 = the score to beat, a3 = the query, a4 = a row, a5 = bytes between rows, t2 = the first row,
# t3 = the true class's row, t4 = the row after the leader's.
        .macro challenge_until end
        beq   a4, \end, 3f
1:      .rept 5
        hv.sim.p t0, a4, a3
        add   a4, a4, a5
        bgt   t0, a1, 2f
        beq   a4, \end, 3f
        .endr
        j     1b
2:      mv    a1, t0
        mv    t4, a4
        bne   a4, \end, 1b
3:
        .endm

function contest_1
        lw    t0, DIM(s0)
        lw    a5, VECTOR_BYTES(s0)
        lw    t2, CLASS_VECTORS(s0)
        lw    a3, QUERY(s0)
        lw    t5, CLASSES(s0)
        lw    t6, MARGIN(s0)
        hv.length zero, t0
        mul   t3, a0, a5
        add   t3, t3, t2
        hv.sim.p a2, t3, a3
        sub   t6, a2, t6
        addi  a1, t6, -1                # an earlier class wins a tie
        li    t4, 0
        mv    a4, t2
        challenge_until t3
        bnez  t4, 4f
        mv    a1, t6
4:      mul   t5, t5, a5
        add   t5, t5, t2
        add   a4, t3, a5
        challenge_until t5
        bnez  t4, 5f
        ret
5:      sub   t4, t4, t2
        divu  a0, t4, a5
        addi  a0, a0, -1
        ret
end contest_1
        .endif
