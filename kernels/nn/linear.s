# The linear classifier:  scores = W x + b,  and the class is the first with the highest score.
#
#   classify(layer, x)        writes the scores; returns the class in a0 and its score in a1
#
# Memory: a layer is the five words below. W and x are int8; b and the scores are words, and wrap.
# With W in main memory and x in a scratch memory, the unit reads a line of each in every cycle.
# Registers follow the standard convention.

        .include "lib/prelude.inc"
        .equ OMIT_HYPERVECTORS, 1
        .include "../lib/vectors.inc"

        .equ LAYER_ROWS, 0              # outputs, at least 1
        .equ LAYER_COLUMNS, 4           # inputs, at least 1
        .equ LAYER_WEIGHTS, 8           # W by rows, each a padded vector
        .equ LAYER_BIASES, 12
        .equ LAYER_SUMS, 16             # room for a word a row

        .text

# The unit gives a row's product when it is wanted. RV32IM is faster on several rows at once, so it
# first writes them all to the sums. With IN_PAIRS, network/pairs.inc does that.
        .ifdef SCALAR
        .ifndef IN_PAIRS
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
        .endif
        .endif

# a1 = the next sum, a2 = the rows, a3 = the next bias, a4 = what a2 was, t2 = the next row,
# t3 = its bytes, t4 = x.
        .macro begin_rows
        .ifdef SCALAR
        enter 16, ra, a0, a2
        jal   products
        leave 16, ra, a0, a2
        .else
        lw    t3, LAYER_COLUMNS(a0)
        lw    t2, LAYER_WEIGHTS(a0)
        mv    t4, a1
        hv.length zero, t3
        round_up t3, t3, ALIGNMENT
        .endif
        mv    a4, a2
        lw    a2, LAYER_ROWS(a0)
        lw    a1, LAYER_SUMS(a0)
        lw    a3, LAYER_BIASES(a0)
        .endm

# t0 = W x + b for row i.
        .macro biased_sum i
        lw    t1, 4 * \i(a3)
        .ifdef SCALAR
        lw    t0, 4 * \i(a1)
        .else
        hv.dot.b t0, t2, t4
        add   t2, t2, t3
        .endif
        add   t0, t0, t1
        .endm

        .macro next_sums n
        addi  a1, a1, 4 * \n
        addi  a3, a3, 4 * \n
        .endm

# a4 = the highest score so far, a5 = its address, a6 = the first score's.
        .macro store_score i
        biased_sum \i
        sw    t0, 4 * \i(a1)
        ble   t0, a4, .Lbehind\@
        mv    a4, t0
        addi  a5, a1, 4 * \i
.Lbehind\@:
        .endm

function classify
        begin_rows
        li    a4, -1 << 31
        mv    a5, a1
        mv    a6, a1
        unrolled a2, store_score, next_sums
        sub   a0, a5, a6
        srli  a0, a0, 2
        mv    a1, a4
        ret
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
