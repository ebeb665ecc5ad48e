# The model of 4 bits; see models.inc.

        .equ NIBBLE_LOG_SQUARE, 4

        model 4, 4, 1, 4, ONE_PART, scale_of_sines, vector_update_nibbles, refresh_4, contest_4
        contest contest_4, score_4

function refresh_4
        enter 16, ra, s1
        mv    s1, a0
        li    a1, NIBBLE_LOG_SQUARE
        jal   measure_counters
        mv    a3, a1
        refresh_arguments s1
        jal   vector_narrow_to_nibbles
        mv    a1, s1
        li    a2, ROOT_FRACTION
        leave 16, ra, s1
        j     set_reciprocal
end refresh_4

function score_4
        enter 16, ra
        score_arguments
        jal   matrix_dot_nibbles
        leave 16, ra
        j     divide_by_lengths
end score_4
