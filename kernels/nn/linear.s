# The linear classifier:  scores = W x + b,  and the class is the first with the highest score.
#
#   linear(layer, x)          write the scores
#   argmax(words, count)      the index of the first largest
#   classify(layer, x)        both
#
# Memory: a layer is the five words below. W and x are int8; b and the scores are words, and wrap.
# Registers follow the standard convention.

        .include "lib/prelude.inc"
        .include "../lib/vectors.inc"

        .equ LAYER_ROWS, 0              # outputs, at least 1
        .equ LAYER_COLUMNS, 4           # inputs, at least 1
        .equ LAYER_WEIGHTS, 8           # W by rows, each a padded vector
        .equ LAYER_BIASES, 12
        .equ LAYER_SUMS, 16             # room for a word a row

        .text

# products(a0 = layer, a1 = x) writes W x.
function products
        mv    a3, a1
        lw    a4, LAYER_ROWS(a0)
        lw    a2, LAYER_COLUMNS(a0)
        lw    a1, LAYER_WEIGHTS(a0)
        lw    a0, LAYER_SUMS(a0)
        round_up a5, a2, ALIGNMENT
        j     matrix_dot
end products

# a1 = the next sum, a3 = the next bias.
        .macro biased_sum i
        lw    t0, 4 * \i(a1)
        lw    t1, 4 * \i(a3)
        add   t0, t0, t1
        .endm

        .macro add_bias i
        biased_sum \i
        sw    t0, 4 * \i(a1)
        .endm

        .macro next_sums n
        addi  a1, a1, 4 * \n
        addi  a3, a3, 4 * \n
        .endm

function linear
        enter 16, ra, a0
        jal   products
        leave 16, ra, a0
        lw    a2, LAYER_ROWS(a0)
        lw    a1, LAYER_SUMS(a0)
        lw    a3, LAYER_BIASES(a0)
        unrolled a2, add_bias, next_sums
        ret
end linear

# t0 = the next word, t1 = the largest so far, t2 = just past it, a1 = the end.
function argmax
        slli  a1, a1, 2
        add   a1, a1, a0
        lw    t3, 0(a0)
        addi  t0, a0, 4
1:      mv    t1, t3
        mv    t2, t0
2:      beq   t0, a1, 3f
        lw    t3, 0(t0)
        addi  t0, t0, 4
        ble   t3, t1, 2b
        j     1b
3:      sub   a0, t2, a0
        srli  a0, a0, 2
        addi  a0, a0, -1
        ret
end argmax

function classify
        enter 16, ra, a0
        jal   linear
        leave 16, ra, a0
        lw    a1, LAYER_ROWS(a0)
        lw    a0, LAYER_SUMS(a0)
        j     argmax
end classify

# The example: the product of matvec.s, 13 20 11, with biases that change the winner.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .data
        .balign ALIGNMENT
weights:
        byte_vector 1, 2, 3
        byte_vector 2, 3, 4
        byte_vector 1, 3, 1
input:  byte_vector 3, 2, 2
biases: .word 1, -6, 4
scores: .space 4 * 3
layer:  .word 3, 3, weights, biases, scores

        .text
function _start
        la    a0, layer
        la    a1, input
        jal   classify
        mv    s0, a0
        show  "scores", scores, 3
        mv    a0, s0
        show_result "class"
        finish
end _start
        .endif
