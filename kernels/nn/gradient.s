# Gradient descent on the mean cross-entropy L of a linear classifier over N samples.
#
#   analytic    dL/dW[k][j] = (1 / N) sum over i of (p[i][k] - (1 if k is i's label)) x[i][j]
#   numerical   dL/dW[k][j] = (L(W[k][j] + h) - L(W[k][j] - h)) / 2h
#   descent     W = W - rate dL/dW
#
#   mean_loss(problem)                      returns L
#   analytic_gradient(problem, gradient)    one pass over the samples
#   numerical_gradient(problem, gradient)   two passes for every weight: only good as a check
#   gradient_gap(problem, gradient, other)  returns the largest difference between two gradients
#   descend(problem, gradient, rate)        one step; the rate is Q8, up to 8
#
# Memory: a problem is the seven words below. Features are int8 in Q4, and a constant one makes a
# bias. Weights are int16 in Q12, so scores and L are Q16; the sum of the losses saturates. A
# gradient has a Q16 word for each weight, by rows without padding.
# Registers follow the standard convention. Throughout, s0 points at the problem.

        .include "lib/prelude.inc"
        .include "lib/elements.inc"
        import softmax.s

        .equ MAX_SAMPLES, 512
        .equ MAX_FEATURES, 128
        .equ MAX_CLASSES, 32
        .equ NUDGE, 64                  # h = 1 / 64

        .equ SAMPLES, 0
        .equ FEATURES, 4
        .equ CLASSES, 8
        .equ BY_SAMPLE, 12              # x by rows, MAX_FEATURES bytes apart,
        .equ BY_FEATURE, 16             # and by columns, MAX_SAMPLES bytes apart
        .equ LABELS, 20                 # a word a sample
        .equ WEIGHTS, 24                # a row for each class, MAX_FEATURES elements apart

        .bss
        .balign ALIGNMENT
errors: .space 2 * MAX_SAMPLES * MAX_CLASSES    # Q14: a row for each class, across the samples
scores: .space 4 * MAX_CLASSES

# rd = the address of row `index` of the problem's array `field`. Uses t0.
        .macro row_of rd, field, index, bytes
        lw    \rd, \field(s0)
        li    t0, \bytes
        mul   t0, t0, \index
        add   \rd, \rd, t0
        .endm

# Close a loop that `index` counts up to the problem's `field`. Uses t0.
        .macro repeat_over field, index, start
        lw    t0, \field(s0)
        addi  \index, \index, 1
        bne   \index, t0, \start
        .endm

# Run `step` for each weight: s1 = its class, s2 = its feature, s3 = its address,
# s4 = its word of the gradient at a1, and s5 = what a2 was. s6 and s7 are free, and s6 is returned.
        .macro for_each_weight step
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7
        mv    s0, a0
        mv    s4, a1
        mv    s5, a2
        li    s6, 0
        li    s1, 0
.Lclass\@:
        row_of s3, WEIGHTS, s1, 2*MAX_FEATURES
        li    s2, 0
.Lfeature\@:
        \step
        addi  s3, s3, 2
        addi  s4, s4, 4
        repeat_over FEATURES, s2, .Lfeature\@
        repeat_over CLASSES, s1, .Lclass\@
        mv    a0, s6
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7
        ret
        .endm

        .text
# score_sample(a0 = problem, a1 = index) writes the sample's scores and returns its label.
# s1 = the label, s2 = x, s3 = the row of W, s4 = the next score, s5 = classes left.
function score_sample
        enter 32, ra, s0, s1, s2, s3, s4, s5
        mv    s0, a0
        row_of s1, LABELS, a1, 4
        lw    s1, 0(s1)
        row_of s2, BY_SAMPLE, a1, MAX_FEATURES
        lw    s3, WEIGHTS(s0)
        la    s4, scores
        lw    s5, CLASSES(s0)
1:      lw    a2, FEATURES(s0)
        mv    a0, s3
        mv    a1, s2
        jal   vector_dot_mixed
        sw    a0, 0(s4)
        addi  s3, s3, 2 * MAX_FEATURES
        addi  s4, s4, 4
        addi  s5, s5, -1
        bnez  s5, 1b
        mv    a0, s1
        leave 32, ra, s0, s1, s2, s3, s4, s5
        ret
end score_sample

# s1 = the sample, s2 = the sum.
function mean_loss
        enter 16, ra, s0, s1, s2
        mv    s0, a0
        li    s1, 0
        li    s2, 0
1:      mv    a0, s0
        mv    a1, s1
        jal   score_sample
        mv    a2, a0
        lw    a1, CLASSES(s0)
        la    a0, scores
        jal   cross_entropy
        add_saturating s2, a0
        repeat_over SAMPLES, s1, 1b
        divu  a0, s2, s1
        leave 16, ra, s0, s1, s2
        ret
end mean_loss

# find_errors(a0 = problem) fills `errors` with p, less 1 at the label.
# s1 = the sample, s2 = its label.
function find_errors
        enter 16, ra, s0, s1, s2
        mv    s0, a0
        li    s1, 0
1:      mv    a0, s0
        mv    a1, s1
        jal   score_sample
        mv    s2, a0
        la    a0, scores
        mv    a1, a0
        lw    a2, CLASSES(s0)
        li    a3, 16
        jal   softmax
        la    t1, scores
        slli  t0, s2, 2
        add   t0, t0, t1
        lw    t2, 0(t0)
        li    t3, ONE
        sub   t2, t2, t3
        sw    t2, 0(t0)

        la    t2, errors
        slli  t0, s1, 1
        add   t2, t2, t0
        lw    t3, CLASSES(s0)
2:      lw    t0, 0(t1)
        addi  t1, t1, 4
        addi  t0, t0, 2
        srai  t0, t0, 2
        sh    t0, 0(t2)
        addi  t2, t2, 2 * MAX_SAMPLES
        addi  t3, t3, -1
        bnez  t3, 2b
        repeat_over SAMPLES, s1, 1b
        leave 16, ra, s0, s1, s2
        ret
end find_errors

        .macro analytic_step
        la    a0, errors
        li    t0, 2 * MAX_SAMPLES
        mul   t0, t0, s1
        add   a0, a0, t0
        row_of a1, BY_FEATURE, s2, MAX_SAMPLES
        lw    a2, SAMPLES(s0)
        slli  s7, a2, 2                 # the sum is Q18
        jal   vector_dot_mixed
        div   a0, a0, s7
        sw    a0, 0(s4)
        .endm

function analytic_gradient
        enter 16, ra, a0, a1
        jal   find_errors
        leave 16, ra, a0, a1
        for_each_weight analytic_step
end analytic_gradient

# Store t0, saturated, as the weight at s3.
        .macro store_weight
        li    t1, -32768
        not   t2, t1
        limit t0, t1, t2
        sh    t0, 0(s3)
        .endm

# s5 = the weight, s6 = the rise in L, s7 = the run, which is 2h but at the ends of the range.
        .macro numerical_step
        lh    s5, 0(s3)
        addi  t0, s5, NUDGE
        store_weight
        mv    s7, t0
        mv    a0, s0
        jal   mean_loss
        mv    s6, a0
        addi  t0, s5, -NUDGE
        store_weight
        sub   s7, s7, t0
        mv    a0, s0
        jal   mean_loss
        sub   s6, s6, a0
        sh    s5, 0(s3)
        slli  s6, s6, 12
        div   s6, s6, s7
        sw    s6, 0(s4)
        .endm

function numerical_gradient
        for_each_weight numerical_step
end numerical_gradient

        .macro gap_step
        lw    t0, 0(s4)
        lw    t1, 0(s5)
        addi  s5, s5, 4
        sub   t0, t0, t1
        bgez  t0, 1f
        neg   t0, t0
1:      ble   t0, s6, 2f
        mv    s6, t0
2:
        .endm

function gradient_gap
        for_each_weight gap_step
end gradient_gap

        .macro descent_step
        lw    t1, 0(s4)
        lh    t0, 0(s3)
        mul   t1, t1, s5                # Q24
        srai  t1, t1, 11
        addi  t1, t1, 1
        srai  t1, t1, 1
        sub   t0, t0, t1
        store_weight
        .endm

function descend
        for_each_weight descent_step
end descend

# The example: six points of three classes in the plane, from zero weights, where L is ln 3.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .equ EXAMPLE_STEPS, 40
        .equ EXAMPLE_RATE, 256

        .data
        .balign ALIGNMENT
by_sample:
        byte_vector 24, 4, 16
        byte_vector 32, -8, 16
        byte_vector -12, 20, 16
        byte_vector -4, 28, 16
        byte_vector -16, -16, 16
        byte_vector -8, -28, 16
        .balign MAX_SAMPLES
by_feature:
        .byte 24, 32, -12, -4, -16, -8
        .balign MAX_SAMPLES
        .byte 4, -8, 20, 28, -16, -28
        .balign MAX_SAMPLES
        .byte 16, 16, 16, 16, 16, 16
        .balign MAX_SAMPLES
weights:
        .space 3 * 2 * MAX_FEATURES
labels: .word 0, 0, 1, 1, 2, 2
problem:
        .word 6, 3, 3, by_sample, by_feature, labels, weights
analytic:
        .space 4 * 9
numerical:
        .space 4 * 9

        .macro on_problem routine, gradient=analytic
        la    a0, problem
        la    a1, \gradient
        jal   \routine
        .endm

        .text
function _start
        on_problem analytic_gradient
        on_problem numerical_gradient, numerical
        show  "analytic ", analytic, 9, 4, 16, 2
        show  "numerical", numerical, 9, 4, 16, 2
        la    a2, numerical
        on_problem gradient_gap
        show_result "largest gap", 16, 4
        on_problem mean_loss
        show_result "loss before", 16, 3

        li    s1, EXAMPLE_STEPS
1:      on_problem analytic_gradient
        li    a2, EXAMPLE_RATE
        on_problem descend
        addi  s1, s1, -1
        bnez  s1, 1b
        on_problem mean_loss
        show_result "loss after", 16, 3
        finish
end _start
        .endif
