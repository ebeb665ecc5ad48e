# A fully connected layer from int8 to int8:  y = clip((W x + b) >> shift, lowest, 127).
#
#   fully_connected(layer, x, y)
#
# The shift brings the sums back to the outputs' format, and rounds down; to round to nearest, add
# 2^(shift - 1) to the biases. `lowest` is -128, or 0 for a ReLU that costs nothing more.
#
# Memory: the layer of linear.s, and two more words. Registers follow the standard convention.

        .include "lib/prelude.inc"
        import linear.s

        .equ LAYER_SHIFT, 20
        .equ LAYER_LOWEST, 24

# a4 = the next output, a5 = the shift, a6 and a7 = the limits.
        .macro store_output i
        biased_sum \i
        sra   t0, t0, a5
        sb    a6, \i(a4)                # storing again costs less than a second taken branch
        ble   t0, a6, .Lstored\@
        sb    t0, \i(a4)
        ble   t0, a7, .Lstored\@
        sb    a7, \i(a4)
.Lstored\@:
        .endm

        .macro next_outputs n
        next_sums \n
        addi  a4, a4, \n
        .endm

function fully_connected
        begin_rows
        lw    a5, LAYER_SHIFT(a0)
        lw    a6, LAYER_LOWEST(a0)
        li    a7, 127
        unrolled a2, store_output, next_outputs
        ret
end fully_connected

# The example, in Q4: x = 1 2 -1, and four rows, of which the ReLU cuts one and one saturates.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .data
        .balign ALIGNMENT
weights:
        byte_vector 16, 8, 4            #  1    0.5   0.25
        byte_vector -16, 0, 16          # -1    0     1
        byte_vector 0, 24, -8           #  0    1.5  -0.5
        byte_vector 64, 64, 0           #  4    4     0
input:  byte_vector 16, 32, -16
output: byte_vector 0
biases: .word 0, 0, -256, 0             # Q8
sums:   .space 4 * 4
layer:  .word 4, 3, weights, biases, sums, 4, 0

        .text
function _start
        la    a0, layer
        la    a1, input
        la    a2, output
        jal   fully_connected
        show  "outputs", output, 4, 1, 4, 2
        finish
end _start
        .endif
