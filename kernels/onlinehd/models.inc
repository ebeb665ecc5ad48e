# The models. Training adds to counters. Samples are compared with the class vectors, which hold the
# counters at the model's width, and are made again whenever a class's counters change.
#
#   model_1    the counters' signs                                   h is reduced to its signs
#   model_2    -3, -1, 1 or 3, as twice one sign plus another        likewise
#   model_4    counters >> shift, saturated to int4; RMS below 4
#   model_race the same, but scored in parts until the winner is clear; see race.inc
#   model_8    counters >> shift, saturated to int8; RMS below 32
#   model_16   the int16 counters themselves
#   model_32   wide counters, which are two planes of int16
#
# model_1 scores the bits that agree, which is D (1 + cosine) / 2. The others score
# dot(vector, h) * reciprocal >> 24, which is 256 |h| cosine.
#
# A model's CONTEST compares the current sample with the classes. It takes the true class in a0, or
# NO_CLASS, and returns
#
#   a0, a1    the first of the other classes with the highest score, and that score
#   a2        the true class's score
#   a3        the share of the dimensions that those scores cover

        .equ NO_CLASS, -1
        .equ NO_SCORE, -(1 << 30)
        .equ SHARE_BITS, 11             # a share has this many fraction bits
        .equ WHOLE, 1 << SHARE_BITS

# Narrow vectors are short, so a length needs fraction bits for classes to compete fairly.
        .equ ROOT_FRACTION, 3
        .equ BYTE_LOG_SQUARE, 10        # an RMS of 32 leaves four deviations before int8 saturates

# SHORTEST_PART of a model that takes all dimensions at once.
        .equ ONE_PART, 1 << 20

        .macro model name, plane_bits, planes, query_bits, part, scale, update, refresh, contest
        .section .rodata
        .balign 4
        .globl model_\name
model_\name:
        .word \plane_bits, \planes, \part, \query_bits
        .if \query_bits == 8
        .word 8, vector_lookup, vector_lookup
        training_words vector_keep, vector_fetch
        .elseif \query_bits == 4
        .word 4, vector_lookup_nibbles, vector_wave_nibbles
        training_words vector_copy, vector_copy
        .else
        .word 8, vector_lookup, vector_lookup
        training_words vector_copy, vector_copy
        .endif
        .word \scale
        training_words \update, \refresh
        .word \contest
        .text
        .endm

# Define the CONTEST of a model whose routine `score` fills SCORES from all of QUERY.
        .macro contest name, score
        function \name
        la    a1, \score
        j     contest_by_scores
        end \name
        .endm

# rd = a true class's score, less the margin for that share of the dimensions. Uses t0.
        .macro less_margin rd, score, share
        lw    t0, MARGIN(s0)
        mul   t0, t0, \share
        srli  t0, t0, SHARE_BITS
        sub   \rd, \score, t0
        .endm

# The arguments that turn a class's counters into its vector.
        .macro refresh_arguments class
        counters_of a1, \class
        lw    t0, VECTOR_BYTES(s0)
        lw    a2, DIM(s0)
        mul   t0, t0, \class
        lw    a0, CLASS_VECTORS(s0)
        add   a0, a0, t0
        .endm

# The arguments that compare the query with every class vector, over `length` dimensions or all.
        .macro score_arguments length
        .ifb \length
        lw    a2, DIM(s0)
        .else
        mv    a2, \length
        .endif
        lw    a0, SCORES(s0)
        lw    a1, CLASS_VECTORS(s0)
        lw    a3, QUERY(s0)
        lw    a4, CLASSES(s0)
        lw    a5, VECTOR_BYTES(s0)
        .endm

# The arguments of score_arguments, with a row for each plane.
        .macro plane_arguments
        score_arguments
        lw    t0, MODEL(s0)
        lw    a5, PLANE_BYTES(s0)
        lw    t0, PLANES(t0)
        mul   a4, a4, t0
        .endm

        .text

        .include "binary_model.inc"
        .ifndef OMIT_NARROW
        .include "two_bit_model.inc"
        .endif
        .ifndef OMIT_NIBBLES
        .include "nibble_model.inc"
        .include "race.inc"
        .endif
        .ifndef OMIT_WIDE
        .include "wide_models.inc"
        .endif

        model 8, 8, 1, 8, ONE_PART, scale_of_sines, vector_update_bytes, refresh_8, contest_8
        contest contest_8, score_8

# s1 = the true class, s2 = the routine that scores.
function contest_by_scores
        enter 16, ra, s1, s2
        mv    s1, a0
        mv    s2, a1
        jal   bring_query
        jalr  s2
        bltz  s1, 1f
        word_of t0, SCORES, s1
        lw    a2, 0(t0)
        li    t1, NO_SCORE
        sw    t1, 0(t0)
1:      li    a3, WHOLE
        leave 16, ra, s1, s2
        j     best_class                # which leaves a2 and a3 alone
end contest_by_scores

# Return in a0 the first class with the highest score, and in a1 that score.
function best_class
        lw    t0, CLASSES(s0)
        lw    t1, SCORES(s0)
        slli  t0, t0, 2
        add   t2, t0, t1                # the end of the scores
        mv    t0, t1
        lw    t3, 0(t0)
        addi  t0, t0, 4
1:      mv    a0, t0
        mv    a1, t3
2:      beq   t0, t2, 3f
        lw    t3, 0(t0)
        addi  t0, t0, 4
        ble   t3, a1, 2b
        j     1b
3:      sub   a0, a0, t1
        srli  a0, a0, 2
        addi  a0, a0, -1
        ret
end best_class

# The phases spread every encoding evenly over the sine table, so all are taken to be equally long.
function scale_of_sines
        lw    a0, DIM(s0)
        li    t0, SINE_SQUARES
        mul   a0, a0, t0
        srli  a0, a0, 4
        j     scale_of_squares
end scale_of_sines

# For queries whose squares add up to a0.
function scale_of_squares
        enter 16, ra
        jal   square_root
        slli  a0, a0, 8
        mv    a1, a0
        leave 16, ra
        ret
end scale_of_squares

# s1 = the class, s2 = the shift.
function refresh_8
        enter 16, ra, s1, s2
        mv    s1, a0
        li    a1, BYTE_LOG_SQUARE
        jal   measure_counters
        mv    s2, a1
        mv    a1, s1
        li    a2, 0
        jal   set_reciprocal
        refresh_arguments s1
        mv    a3, s2
        leave 16, ra, s1, s2
        j     vector_narrow
end refresh_8

function score_8
        enter 16, ra
        score_arguments
        jal   matrix_dot
        leave 16, ra
        j     divide_by_lengths
end score_8

# As shift_squares, for the first part of class a0's int16 counters, with the limit in a1.
function measure_counters
        enter 16, ra, s1
        mv    s1, a1
        counters_of a1, a0
        lw    a2, PART(s0)
        jal   vector_sum_squares
        mv    a2, s1
        leave 16, ra, s1
        j     shift_squares
end measure_counters

# Given a part's sum of squares in a1:a0, find the least shift of the elements that brings their
# mean square below 2^a2. Return it in a1, and in a0 the sum that it leaves.
function shift_squares
        lw    t2, PART(s0)
        li    t1, 0
        sll   t2, t2, a2
        j     2f
1:      slli  t0, a1, 30                # halving the elements quarters their squares
        srli  a1, a1, 2
        srli  a0, a0, 2
        or    a0, a0, t0
        addi  t1, t1, 1
2:      bnez  a1, 1b
        bgeu  a0, t2, 1b
        mv    a1, t1
        ret
end shift_squares

# Set the reciprocal of class a1 from the sum of squares a0, with a root that has a2 fraction bits.
function set_reciprocal
        enter 16, ra, s1, s2
        word_of s1, RECIPROCALS, a1
        mv    s2, a2
        sll   a0, a0, a2
        sll   a0, a0, a2
        jal   square_root
        beqz  a0, 1f                    # an empty class scores 0
        li    t0, -1
        divu  a0, t0, a0
        sll   a0, a0, s2
1:      sw    a0, 0(s1)
        leave 16, ra, s1, s2
        ret
end set_reciprocal

# Turn the dot products in SCORES into scores.
function divide_by_lengths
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
        ret
end divide_by_lengths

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
