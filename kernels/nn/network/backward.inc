# The backward pass of network.s: errors, steps, and taking the steps up into the weights.

# output_errors(a0 = network, a1 = label, a2 = the highest score) returns 0 if e2 is all zero, and
# otherwise writes it.
# s0 = the next score, s1 = the next error, s2 = the scores' end, s3 = the label.
function output_errors
        enter 16, s0, s1, s2, s3
        lw    t0, NET_OUTPUT_LAYER(a0)
        lw    a3, NET_POINT(a0)
        lw    a5, NET_TARGETS(a0)
        mv    a4, a2
        lw    a2, LAYER_ROWS(t0)
        lw    s0, LAYER_SUMS(t0)
        lw    s1, LAYER_ERRORS(t0)
        mv    s3, a1
        slli  s2, a2, 2
        add   s2, s2, s0
        bnez  a5, 2f

        mv    a0, s0
        mv    a1, s0
        mv    a2, s2
        sum_powers 1
        slli  t0, s3, 2
        add   t0, t0, s0
        lw    a4, 0(t0)                 # the label's power
        li    a0, 0
        sub   t0, a5, a4
        sltiu t0, t0, ONE >> 8          # if the others' sum is less, every error rounds to zero
        bnez  t0, 4f

        invert_sum
        li    a6, 510                   # negates, and rounds to Q16 and then Q7, in one subtraction
        slli  s3, s3, 1
        add   s3, s3, s1
1:      lw    t0, 0(s0)
        addi  s0, s0, 4
        mul   t0, t0, a5
        srl   t0, t0, t1
        sub   t0, a6, t0
        srai  t0, t0, 10
        sh    t0, 0(s1)
        add   a0, a0, t0
        addi  s1, s1, 2
        bne   s0, s2, 1b
        lh    t0, 0(s3)
        sub   a0, a0, t0                # the sum of the others' errors, none of which is positive
        addi  t0, t0, 128
        sh    t0, 0(s3)
        or    a0, a0, t0
        j     4f

2:      mul   t0, s3, a2
        slli  t0, t0, 1
        add   a4, a5, t0                # the next target
        addi  a3, a3, -7
        li    t2, -128
        li    t3, 127
        li    a0, 0
3:      lw    t0, 0(s0)
        lh    t1, 0(a4)
        sra   t0, t0, a3
        sub   t0, t1, t0
        limit t0, t2, t3
        sh    t0, 0(s1)
        or    a0, a0, t0
        addi  s0, s0, 4
        addi  s1, s1, 2
        addi  a4, a4, 2
        bne   s0, s2, 3b
4:      leave 16, s0, s1, s2, s3
        ret
end output_errors

# Multiply the error at a0 by the slope of the activation whose output is at a1.
        .macro relu_slope i
        lb    t0, \i(a1)
        lh    t1, 2 * \i(a0)
        snez  t0, t0
        mul   t1, t1, t0
        sh    t1, 2 * \i(a0)
        .endm

# The slope is h (1 - h), here times 4 to keep its bits.
        .macro sigmoid_slope i
        lb    t0, \i(a1)
        lh    t1, 2 * \i(a0)
        sub   t2, a3, t0
        mul   t0, t0, t2
        mul   t1, t1, t0
        srai  t1, t1, 12
        sh    t1, 2 * \i(a0)
        .endm

        .macro next_slopes n
        addi  a0, a0, 2 * \n
        addi  a1, a1, \n
        .endm

# backward(a0 = network) propagates e2 and steps both layers.
# s0 = the network, s1 = e1, s2 = hidden neurons, s3 = the next of e2, s4 = its end,
# s5 = the row of W2, s6 = its error.
function backward
        enter 32, ra, s0, s1, s2, s3, s4, s5, s6
        mv    s0, a0
        lw    t0, NET_HIDDEN_LAYER(s0)
        lw    t1, NET_OUTPUT_LAYER(s0)
        beqz  t0, 5f
        lw    s1, LAYER_ERRORS(t0)
        lw    s2, LAYER_ROWS(t0)
        lw    s4, LAYER_ROWS(t1)
        lw    s3, LAYER_ERRORS(t1)
        slli  s4, s4, 1
        add   s4, s4, s3
        li    s5, -1

        # W2' e2 is a weighted sum of the rows of W2, so no transpose is needed.
        mv    a0, s1
        mv    a2, s2
        jal   vector_clear
1:      beq   s3, s4, 2f
        lh    s6, 0(s3)
        addi  s3, s3, 2
        addi  s5, s5, 1
        beqz  s6, 1b
        lw    a1, NET_OUTPUT_LAYER(s0)
        .ifdef IN_PAIRS
        lw    a0, NET_HIDDEN_LAYER(s0)
        mv    a2, s5
        lw    a0, LAYER_SUMS(a0)        # which are no longer needed
        jal   unpair_row
        sub   a1, a0, s2
        .else
        lw    a1, LAYER_WEIGHTS(a1)
        round_up t0, s2, ALIGNMENT
        mul   t0, t0, s5
        add   a1, a1, t0
        .endif
        mv    a0, s1
        mv    a2, s2
        mv    a3, s6
        jal   vector_update_bytes
        j     1b

2:      lw    t0, NET_SIGMOID(s0)
        lw    a1, NET_HIDDEN(s0)
        mv    a0, s1
        bnez  t0, 3f
        unrolled s2, relu_slope, next_slopes
        j     4f
3:      li    a3, 128
        unrolled s2, sigmoid_slope, next_slopes
4:      lw    a0, NET_HIDDEN_LAYER(s0)
        lw    a1, NET_INPUT(s0)
        lw    a2, NET_DITHER(s0)
        jal   step_layer

5:      lw    a0, NET_OUTPUT_LAYER(s0)
        lw    a1, NET_HIDDEN(s0)
        lw    a2, NET_DITHER(s0)
        leave 32, ra, s0, s1, s2, s3, s4, s5, s6
        j     step_layer
end backward

# step_layer(a0 = layer, a1 = its input, a2 = dither) moves the masters.
# s0 = the layer, s1 = the input, s2 = the dither, s3 = the next error, s4 = their end,
# s5 = the rate, s6 = DITHER_PER_ROW, t6 = a multiple of 1. Most rows stay, so four share a loop.
function step_layer
        enter 32, ra, s0, s1, s2, s3, s4, s5, s6
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        lw    s4, LAYER_ROWS(s0)
        lw    s3, LAYER_ERRORS(s0)
        lw    s5, LAYER_RATE(s0)
        slli  s4, s4, 1
        add   s4, s4, s3
        li    s6, DITHER_PER_ROW
1:      li    t6, 1 << RATE_BITS
3:      .irp i, 0, 1, 2, 3
        lh    a3, 2 * \i(s3)
        add   s2, s2, s6
        srli  t0, s2, 32 - RATE_BITS
        mul   a3, a3, s5
        add   a3, a3, t0
        bgeu  a3, t6, .Lmoves\i
        .endr
        addi  s3, s3, 8
        bltu  s3, s4, 3b
        j     2f

        .irp i, 3, 2, 1, 0
.Lmoves\i:
        addi  s3, s3, 2
        .endr
        bgtu  s3, s4, 2f                # it was no row's error
        srai  a3, a3, RATE_BITS
        lw    t0, LAYER_ERRORS(s0)
        lw    t1, LAYER_PENDING(s0)
        lw    t2, LAYER_BIAS_GAIN(s0)
        lw    a2, LAYER_COLUMNS(s0)
        lw    a0, LAYER_MASTERS(s0)
        sub   t0, s3, t0
        addi  t0, t0, -2                # twice the row's index
        slli  t3, t0, 1
        add   t1, t1, t3
        lw    t3, 0(t1)
        mul   t2, t2, a3
        add   t3, t3, t2
        ori   t3, t3, 1
        sw    t3, 0(t1)
        round_up t1, a2, ALIGNMENT
        mul   t1, t1, t0
        add   a0, a0, t1
        mv    a1, s1
        jal   vector_update_bytes
        bne   s3, s4, 1b
2:      leave 32, ra, s0, s1, s2, s3, s4, s5, s6
        ret
end step_layer

# refresh_all(a0 = layer) marks every row as moved, and refreshes.
function refresh_all
        lw    t0, LAYER_PENDING(a0)
        lw    t1, LAYER_ROWS(a0)
        li    t2, 1
1:      sw    t2, 0(t0)
        addi  t0, t0, 4
        addi  t1, t1, -1
        bnez  t1, 1b
        j     refresh
end refresh_all

# refresh(a0 = layer) ends a batch: each row that moved takes its masters' top bytes.
# s0 = the layer, s1 = the next pending word, s2 = their end.
function refresh
        enter 16, ra, s0, s1, s2
        mv    s0, a0
        lw    s2, LAYER_ROWS(s0)
        lw    s1, LAYER_PENDING(s0)
        slli  s2, s2, 2
        add   s2, s2, s1
1:      beq   s1, s2, 2f
        lw    t2, 0(s1)
        addi  s1, s1, 4
        beqz  t2, 1b

        lw    t0, LAYER_PENDING(s0)
        lw    t1, LAYER_BIASES(s0)
        sw    zero, -4(s1)
        sub   t0, s1, t0
        addi  t0, t0, -4                # four times the row's index
        add   t1, t1, t0
        lw    t3, 0(t1)
        addi  t2, t2, -1
        add   t3, t3, t2
        sw    t3, 0(t1)
        .ifdef IN_PAIRS
        mv    a0, s0
        srli  a1, t0, 2
        jal   refresh_pair
        .else
        lw    a2, LAYER_COLUMNS(s0)
        lw    a0, LAYER_WEIGHTS(s0)
        lw    a1, LAYER_MASTERS(s0)
        round_up t1, a2, ALIGNMENT
        srli  t1, t1, 2
        mul   t1, t1, t0
        add   a0, a0, t1
        add   a1, a1, t1
        add   a1, a1, t1
        li    a3, 8
        jal   vector_narrow
        .endif
        j     1b
2:      leave 16, ra, s0, s1, s2
        ret
end refresh
