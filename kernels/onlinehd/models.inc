# The models. Training adds to int16 counters; samples are compared with a narrower copy of them,
# the class vectors, which is made again whenever a class's counters change.
#
#   model_8   vector = counters >> shift, saturated to int8; the shift keeps its RMS below 32
#             score  = dot(vector, h) * reciprocal >> 24, which is 256 |h| cosine
#   model_1   vector = the counters' signs, and h is reduced to its own
#             score  = the bits that agree, which is D (1 + cosine) / 2

        .equ LOG_MEAN_SQUARE, 10        # an RMS of 32 leaves four deviations before int8 saturates

        .section .rodata
        .balign 4
        .globl model_8, model_1
model_8:
        .word 8, integer_scale, integer_pack, vector_bundle_bytes, vector_update_bytes
        .word integer_refresh, integer_score
model_1:
        .word 1, binary_scale, vector_signs_of_bytes, vector_bundle_bits, vector_update_bits
        .word binary_refresh, binary_score

# The arguments that turn a class's counters into its vector.
        .macro refresh_arguments class
        counters_of a1, \class
        lw    t0, VECTOR_BYTES(s0)
        lw    a2, DIM(s0)
        mul   t0, t0, \class
        lw    a0, CLASS_VECTORS(s0)
        add   a0, a0, t0
        .endm

# The arguments that compare the query with every class vector.
        .macro score_arguments
        lw    a0, SCORES(s0)
        lw    a1, CLASS_VECTORS(s0)
        lw    a2, DIM(s0)
        lw    a3, QUERY(s0)
        lw    a4, CLASSES(s0)
        lw    a5, VECTOR_BYTES(s0)
        .endm

        .text

# The phases spread every encoding evenly over the sine table, so all are taken to be equally long.
function integer_scale
        enter 16, ra
        lw    a0, DIM(s0)
        li    t0, SINE_SQUARES
        mul   a0, a0, t0
        srli  a0, a0, 4
        jal   square_root
        slli  a0, a0, 8
        mv    a1, a0
        leave 16, ra
        ret
end integer_scale

function integer_pack
        ret
end integer_pack

# s1 = the class, s2 = the shift.
function integer_refresh
        enter 16, ra, s1, s2
        mv    s1, a0
        counters_of a1, s1
        lw    a2, DIM(s0)
        jal   vector_sum_squares
        lw    t2, DIM(s0)
        li    s2, 0
        slli  t2, t2, LOG_MEAN_SQUARE
        j     2f
1:      slli  t0, a1, 30                # halving the elements quarters their squares, in a1:a0
        srli  a1, a1, 2
        srli  a0, a0, 2
        or    a0, a0, t0
        addi  s2, s2, 1
2:      bnez  a1, 1b
        bgeu  a0, t2, 1b

        jal   square_root
        li    t0, -1
        divu  a0, t0, a0                # all ones for an empty class, whose dot products are 0
        word_of t0, RECIPROCALS, s1
        sw    a0, 0(t0)

        refresh_arguments s1
        mv    a3, s2
        leave 16, ra, s1, s2
        j     vector_narrow
end integer_refresh

function integer_score
        enter 16, ra
        score_arguments
        jal   matrix_dot
        lw    a2, CLASSES(s0)
        lw    a0, SCORES(s0)
        lw    a1, RECIPROCALS(s0)
        slli  a2, a2, 2
        add   a2, a2, a0
1:      lw    t0, 0(a0)
        lw    t1, 0(a1)
        addi  a1, a1, 4
        mulhsu t2, t0, t1
        mul   t0, t0, t1
        slli  t2, t2, 8
        srli  t0, t0, 24
        or    t0, t0, t2
        sw    t0, 0(a0)
        addi  a0, a0, 4
        bne   a0, a2, 1b
        leave 16, ra
        ret
end integer_score

function binary_scale
        lw    a0, DIM(s0)
        addi  a1, a0, 1
        srli  a1, a1, 1
        ret
end binary_scale

function binary_refresh
        refresh_arguments a0
        j     vector_signs_of_halves
end binary_refresh

function binary_score
        score_arguments
        j     matrix_agree
end binary_score

# Return the square root of a0, rounded down, trying one bit at a time.
function square_root
        li    t0, 0
        li    t1, 1 << 15
1:      or    t2, t0, t1
        mul   t3, t2, t2
        srli  t1, t1, 1
        bgtu  t3, a0, 2f
        mv    t0, t2
2:      bnez  t1, 1b
        mv    a0, t0
        ret
end square_root
