# The model of 2 bits; see models.inc.

        model 2, 1, 2, 1, ONE_PART, scale_of_signs, vector_update_bits, refresh_2, contest_2
        contest contest_2, score_2

function scale_of_signs
        lw    a0, DIM(s0)
        j     scale_of_squares
end scale_of_signs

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
        lw    a4, STAGING(s0)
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
        li    a5, 0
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
