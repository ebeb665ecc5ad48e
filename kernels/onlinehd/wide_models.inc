# The models of 16 and 32 bits; see models.inc. Their dot products are exact, in 64 bits. Each is
# then shifted as model_8 would shift the class's counters, which brings it back into a word.

# This many products of an int16 and a sine add up within a word.
        .equ STRETCH, 8192

        model 16, 16, 1, 8, ONE_PART, scale_of_sines, vector_update_bytes, refresh_16, contest_wide
        model 32, 16, 2, 8, ONE_PART, scale_of_sines, update_32, refresh_32, contest_wide
        contest contest_wide, score_wide

function refresh_16
        enter 16, ra, s1
        mv    s1, a0
        li    a1, BYTE_LOG_SQUARE
        jal   measure_counters
        mv    a2, s1
        leave 16, ra, s1
        j     set_wide_length
end refresh_16

# Record for class a2 what shift_squares returned.
function set_wide_length
        word_of t0, SHIFTS, a2
        sw    a1, 0(t0)
        mv    a1, a2
        li    a2, 0
        j     set_reciprocal
end set_wide_length

# high:low = (high:low << shift) + add_high:add_low. Uses t0.
        .macro shift_and_add high, low, shift, add_high, add_low
        srli  t0, \low, 32 - (\shift)
        slli  \high, \high, \shift
        slli  \low, \low, \shift
        or    \high, \high, t0
        add   \low, \low, \add_low
        sltu  t0, \low, \add_low
        add   \high, \high, \add_high
        add   \high, \high, t0
        .endm

# The square of (p << LOW_BITS) + q, by Horner's rule.
# s1 = the class, s2 and s3 = the high and low planes, s5:s4 = the sum.
function refresh_32
        enter 32, ra, s1, s2, s3, s4, s5
        mv    s1, a0
        counters_of s2, s1
        lw    s3, PLANE_BYTES(s0)
        lw    a2, DIM(s0)
        add   s3, s3, s2
        mv    a1, s2
        jal   vector_sum_squares
        mv    s4, a0
        mv    s5, a1
        mv    a1, s2
        lw    a2, DIM(s0)
        mv    a3, s3
        jal   vector_dot_halves
        shift_and_add s5, s4, LOW_BITS-1, a1, a0
        mv    a1, s3
        lw    a2, DIM(s0)
        jal   vector_sum_squares
        shift_and_add s5, s4, LOW_BITS+1, a1, a0
        mv    a0, s4
        mv    a1, s5
        li    a2, BYTE_LOG_SQUARE
        jal   shift_squares
        mv    a2, s1
        leave 32, ra, s1, s2, s3, s4, s5
        j     set_wide_length
end refresh_32

function update_32
        lw    a4, PLANE_BYTES(s0)
        lw    a5, STAGING(s0)
        add   a4, a4, a0
        j     vector_update_wide
end update_32

# s1 = the dimensions done.
function score_wide
        enter 16, ra, s1
        li    s1, 0
1:      plane_arguments
        sub   a2, a2, s1
        li    t0, STRETCH
        at_most a2, t0
        add   a3, a3, s1
        add   a1, a1, s1
        add   a1, a1, s1
        jal   matrix_dot_halves
        mv    a0, s1
        jal   add_stretch
        lw    t1, DIM(s0)
        li    t0, STRETCH
        add   s1, s1, t0
        bltu  s1, t1, 1b

        lw    a0, SCORES(s0)
        lw    a1, SUMS(s0)
        lw    a2, SHIFTS(s0)
        lw    a3, CLASSES(s0)
3:      lw    t2, 0(a2)
        lw    t0, 0(a1)
        lw    t1, 4(a1)
        srl   t0, t0, t2
        slli  t1, t1, 1                 # by 32 - shift, in two steps since that may be 32
        not   t2, t2
        sll   t1, t1, t2
        or    t0, t0, t1
        sw    t0, 0(a0)
        addi  a0, a0, 4
        addi  a1, a1, 8
        addi  a2, a2, 4
        addi  a3, a3, -1
        bnez  a3, 3b
        leave 16, ra, s1
        j     divide_by_lengths
end score_wide

# Add each class's dot products, a word for each plane in SCORES, to SUMS; or set those, if a0 is 0.
function add_stretch
        lw    t0, MODEL(s0)
        lw    a1, SCORES(s0)
        lw    a4, PLANES(t0)
        lw    a2, SUMS(s0)
        lw    a3, CLASSES(s0)
        addi  a4, a4, -1
1:      lw    t1, 0(a1)
        addi  a1, a1, 4
        srai  t2, t1, 31
        beqz  a4, 2f
        lw    t3, 0(a1)
        addi  a1, a1, 4
        srai  t4, t3, 31
        shift_and_add t2, t1, LOW_BITS, t4, t3
2:      beqz  a0, 3f
        lw    t3, 0(a2)
        lw    t4, 4(a2)
        add   t1, t1, t3
        sltu  t0, t1, t3
        add   t2, t2, t4
        add   t2, t2, t0
3:      sw    t1, 0(a2)
        sw    t2, 4(a2)
        addi  a2, a2, 8
        addi  a3, a3, -1
        bnez  a3, 1b
        ret
end add_stretch
