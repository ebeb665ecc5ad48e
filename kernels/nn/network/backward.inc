# The backward pass of network.s: errors, steps, and taking the steps up into the weights.

# output_errors(a0 = network, a1 = label) writes e2 from the scores; returns 0 if it is all zero.
# s0 = the next score, s1 = the next error, s2 = the scores' end, s3 = the label.
function output_errors
        enter 32, ra, s0, s1, s2, s3
        lw    t0, NET_OUTPUT_LAYER(a0)
        lw    a3, NET_POINT(a0)
        lw    a4, NET_TARGETS(a0)
        lw    a2, LAYER_ROWS(t0)
        lw    s0, LAYER_SUMS(t0)
        lw    s1, LAYER_ERRORS(t0)
        mv    s3, a1
        slli  s2, a2, 2
        add   s2, s2, s0
        bnez  a4, 2f

        mv    a0, s0
        mv    a1, s0
        jal   softmax
        slli  s3, s3, 2
        add   s3, s3, s0
        lw    t0, 0(s3)
        li    t1, ONE
        sub   t0, t0, t1
        sw    t0, 0(s3)
        li    a0, 0
        li    t1, 255                   # negates and rounds in one subtraction
1:      lw    t0, 0(s0)
        addi  s0, s0, 4
        sub   t0, t1, t0
        srai  t0, t0, 9
        sh    t0, 0(s1)
        or    a0, a0, t0
        addi  s1, s1, 2
        bne   s0, s2, 1b
        j     4f

2:      mul   t0, s3, a2
        slli  t0, t0, 1
        add   a4, a4, t0                # the next target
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
4:      leave 32, ra, s0, s1, s2, s3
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
# s0 = the network, s1 = e1, s2 = hidden neurons, s3 = the next of e2, s4 = its end, s5 = a row of W2,
# s6 = bytes in a row.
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
        lw    s5, LAYER_WEIGHTS(t1)
        slli  s4, s4, 1
        add   s4, s4, s3
        round_up s6, s2, ALIGNMENT

        # W2' e2 is a weighted sum of the rows of W2, so no transpose is needed.
        mv    a0, s1
        mv    a2, s2
        jal   vector_clear
1:      lh    a3, 0(s3)
        addi  s3, s3, 2
        beqz  a3, 2f
        mv    a0, s1
        mv    a1, s5
        mv    a2, s2
        jal   vector_update_bytes
2:      add   s5, s5, s6
        bne   s3, s4, 1b

        lw    t0, NET_SIGMOID(s0)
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
# s5 = the rate, s6 = DITHER_PER_ROW.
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
1:      beq   s3, s4, 2f
        lh    a3, 0(s3)
        addi  s3, s3, 2
        add   s2, s2, s6
        srli  t0, s2, 32 - RATE_BITS
        mul   a3, a3, s5
        add   a3, a3, t0
        srai  a3, a3, RATE_BITS
        beqz  a3, 1b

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
        j     1b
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
        lw    a2, LAYER_COLUMNS(s0)
        lw    a0, LAYER_WEIGHTS(s0)
        lw    a1, LAYER_MASTERS(s0)
        sw    zero, -4(s1)
        sub   t0, s1, t0
        addi  t0, t0, -4                # four times the row's index
        add   t1, t1, t0
        lw    t3, 0(t1)
        addi  t2, t2, -1
        add   t3, t3, t2
        sw    t3, 0(t1)
        round_up t1, a2, ALIGNMENT
        srli  t1, t1, 2
        mul   t1, t1, t0
        add   a0, a0, t1
        add   a1, a1, t1
        add   a1, a1, t1
        li    a3, 8
        jal   vector_narrow
        j     1b
2:      leave 16, ra, s0, s1, s2
        ret
end refresh
