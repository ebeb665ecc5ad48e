# Batch normalisation, for each feature over a batch:
#
#   y = gamma (x - mean) / sqrt(variance + epsilon) + beta
#
#   batch_statistics(norms, x, features, batch)       measure the means and variances
#   batch_normalise(norms, x, features, batch, y)     apply those in `norms`, as in inference
#   batch_norm(norms, x, features, batch, y)          both, as in training
#
# Memory: x and y hold a padded int8 vector for each feature, across a batch of 1 to 65535. `norms`
# has the four words below for each feature. gamma and beta are int8 in whatever format y has, and
# epsilon is the square of one step of x. Registers follow the standard convention.

        .include "lib/prelude.inc"
        .include "lib/exponential.inc"
        .include "lib/elements.inc"

        .equ NORM_GAMMA, 0
        .equ NORM_BETA, 4
        .equ NORM_MEAN, 8               # Q8
        .equ NORM_VARIANCE, 12          # Q16
        .equ NORM_BYTES, 16
        .equ EPSILON, ONE
        .equ MAX_SHIFT, 7               # with a factor up to 127, the offset still fits an int16

# Run `step` for each feature: s0 = its norm, s1 = its x, s2 = features left, s3 = the batch,
# s4 = its y.
        .macro for_each_feature step
        enter 32, ra, s0, s1, s2, s3, s4
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        mv    s3, a3
        mv    s4, a4
        j     .Ltest\@
.Lnext\@:
        \step
        addi  s0, s0, NORM_BYTES
        round_up t0, s3, ALIGNMENT
        add   s1, s1, t0
        add   s4, s4, t0
        addi  s2, s2, -1
.Ltest\@:
        bnez  s2, .Lnext\@
        leave 32, ra, s0, s1, s2, s3, s4
        ret
        .endm

# The mean of the squares less the square of the mean would lose a small variance about a large
# mean. So the squares are first taken about the mean's whole part m, which is exact.
        .macro measure
        mv    a1, s1
        mv    a2, s3
        jal   vector_moments
        div   t0, a0, s3                # m
        mul   t1, t0, s3
        sub   t1, a0, t1                # the sum of x - m
        add   a0, a0, t1
        mul   a0, a0, t0
        sub   a1, a1, a0                # the sum of (x - m)^2
        slli  t1, t1, 8
        div   t1, t1, s3                # mean - m
        slli  t0, t0, 8
        add   t0, t0, t1
        sw    t0, NORM_MEAN(s0)

        divu  t0, a1, s3                # long division, 16 bits at a time
        mul   t2, t0, s3
        sub   t2, a1, t2
        slli  t2, t2, 16
        divu  t2, t2, s3
        slli  t0, t0, 16
        add   t0, t0, t2
        mul   t1, t1, t1
        sub   t0, t0, t1
        sw    t0, NORM_VARIANCE(s0)
        .endm

# The formula folds into y = (a3 x + a4) >> a5, with the largest shift that keeps a3 a byte.
        .macro normalise
        lw    a0, NORM_VARIANCE(s0)
        li    t0, EPSILON
        add   a0, a0, t0
        jal   logarithm
        li    a1, 17                    # halves the logarithm: 1 / sqrt(v) = exp(-ln(v) / 2)
        exp_negative a0, a1
        lw    a3, NORM_GAMMA(s0)
        mul   a3, a3, a0                # Q16

        srai  t0, a3, 31
        xor   t1, a3, t0
        sub   t1, t1, t0                # its magnitude
        li    t2, 127 * ONE
        li    a5, MAX_SHIFT
1:      sll   t0, t1, a5
        ble   t0, t2, 2f
        addi  a5, a5, -1
        bnez  a5, 1b
2:      sll   a3, a3, a5
        li    t0, ONE / 2
        add   a3, a3, t0
        srai  a3, a3, 16

        lw    a4, NORM_BETA(s0)
        lw    t1, NORM_MEAN(s0)
        slli  a4, a4, 8
        addi  a4, a4, 128               # a half, so that y is rounded to nearest
        sll   a4, a4, a5
        mul   t1, t1, a3
        sub   a4, a4, t1
        srai  a4, a4, 8
        mv    a0, s4
        mv    a1, s1
        mv    a2, s3
        jal   vector_affine
        .endm

function batch_statistics
        for_each_feature measure
end batch_statistics

function batch_normalise
        for_each_feature normalise
end batch_normalise

function batch_norm
        enter 32, ra, a0, a1, a2, a3, a4
        jal   batch_statistics
        leave 32, ra, a0, a1, a2, a3, a4
        j     batch_normalise
end batch_norm

# The example: two features on different scales come out alike, in Q4. The second is then doubled
# and raised by 1.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .data
        .balign ALIGNMENT
inputs: byte_vector -90, -30, 30, 90
        byte_vector 70, 80, 90, 100
outputs:
        .space 2 * ALIGNMENT
norms:  .word 16, 0, 0, 0
        .word 32, 16, 0, 0

        .text
function _start
        la    a0, norms
        la    a1, inputs
        li    a2, 2
        li    a3, 4
        la    a4, outputs
        jal   batch_norm
        show  "means", norms+NORM_MEAN, 2, 4, 8, 1, NORM_BYTES
        show  "variances", norms+NORM_VARIANCE, 2, 4, 16, 0, NORM_BYTES
        show  "first", outputs, 4, 1, 4, 2
        show  "second", outputs+ALIGNMENT, 4, 1, 4, 2
        finish
end _start
        .endif
