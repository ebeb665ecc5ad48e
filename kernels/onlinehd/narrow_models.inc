# The models of 1, 2 and 4 bits; see models.inc.

# Their vectors are short, so a length needs fraction bits for classes to compete fairly.
        .equ ROOT_FRACTION, 3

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
1:      .rept 8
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

# The first plane is the sign. The second is the opposite sign where a counter is smaller than
# their RMS, which is about the best place to cut a normal distribution.
# s1 = the class, s2 = the cut, s3 = the first plane, s4 = the second.
function refresh_2
        enter 32, ra, s1, s2, s3, s4
        mv    s1, a0
        li    a1, BYTE_LOG_SQUARE
        jal   measure_counters
        lw    t0, DIM(s0)
        mv    s2, a1
        divu  a0, a0, t0
        jal   square_root
        sll   s2, a0, s2
        srli  t0, s2, 15
        sub   s2, s2, t0                # 32768 is no int16

        refresh_arguments s1
        lw    s4, PLANE_BYTES(s0)
        mv    s3, a0
        add   s4, s4, a0
        jal   vector_signs_of_halves
        refresh_arguments s1
        mv    a0, s4
        mv    a3, s2
        lw    a4, SCRATCH(s0)
        jal   vector_within
        mv    a0, s4
        mv    a1, s4
        lw    a2, DIM(s0)
        mv    a3, s3
        jal   vector_xor

        lw    a0, SUMS(s0)
        mv    a1, s4
        lw    a2, DIM(s0)
        mv    a3, s3
        li    a4, 1
        jal   matrix_agree
        lw    a0, SUMS(s0)
        lw    t0, DIM(s0)
        lw    a0, 0(a0)
        mv    a1, s1
        slli  a0, a0, 3                 # a square is 9 where the planes agree, and 1 elsewhere
        add   a0, a0, t0
        li    a2, ROOT_FRACTION
        leave 32, ra, s1, s2, s3, s4
        j     set_reciprocal
end refresh_2

# The arguments of score_arguments, with a row for each plane.
        .macro plane_arguments
        score_arguments
        lw    t0, MODEL(s0)
        lw    a5, PLANE_BYTES(s0)
        lw    t0, PLANES(t0)
        mul   a4, a4, t0
        .endm

# With p and q bits agreeing in the two planes, the dot product is 2 (2 p - D) + 2 q - D.
function score_2
        enter 16, ra
        plane_arguments
        jal   matrix_agree
        lw    t2, DIM(s0)
        lw    a0, SCORES(s0)
        lw    a2, CLASSES(s0)
        slli  t0, t2, 1
        add   t2, t2, t0
        mv    a1, a0
1:      lw    t0, 0(a1)
        lw    t1, 4(a1)
        slli  t0, t0, 1
        add   t0, t0, t1
        slli  t0, t0, 1
        sub   t0, t0, t2
        sw    t0, 0(a0)
        addi  a1, a1, 8
        addi  a0, a0, 4
        addi  a2, a2, -1
        bnez  a2, 1b
        leave 16, ra
        j     divide_by_lengths
end score_2

function refresh_4
        enter 16, ra, s1
        mv    s1, a0
        li    a1, NIBBLE_LOG_SQUARE
        jal   measure_counters
        mv    a3, a1
        refresh_arguments s1
        lw    a4, SCRATCH(s0)
        jal   vector_narrow_to_nibbles
        mv    a1, s1
        li    a2, ROOT_FRACTION
        leave 16, ra, s1
        j     set_reciprocal
end refresh_4

function score_4
        enter 16, ra
        score_arguments
        lw    a6, SCRATCH(s0)
        jal   matrix_dot_nibbles
        leave 16, ra
        j     divide_by_lengths
end score_4
