# 2 x 2 pooling with a stride of 2: each output pixel is the maximum, or the rounded mean, of four.
#
#   max_pool(y, x, height, width, channels)
#   average_pool(y, x, height, width, channels)
#
# Memory: pixels by rows, each a padded int8 vector of its channels, so that the hypervector unit
# pools all channels at once. An odd last row or column is left out.
# Registers follow the standard convention.

        .include "lib/prelude.inc"
        .include "lib/elements.inc"

function max_pool
        la    a5, vector_max4
        j     pool
end max_pool

function average_pool
        la    a5, vector_mean4
        j     pool
end average_pool

# s0 = the output pixel, s1 = the upper input row, s2 = output rows left, s3 = bytes in an input
# row, s4 = channels, s5 = the routine, s6 = bytes in a pixel, s7 = the window's first pixel,
# s8 = the row's last.
function pool
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        mv    s0, a0
        mv    s1, a1
        srli  s2, a2, 1
        mv    s4, a4
        mv    s5, a5
        round_up s6, a4, ALIGNMENT
        mul   s3, a3, s6
        j     4f
1:      mv    s7, s1
        add   s8, s1, s3
        sub   s8, s8, s6
        j     3f
2:      mv    a0, s0
        mv    a1, s7
        mv    a2, s4
        add   a3, s7, s6
        add   a4, s7, s3
        add   a5, a3, s3
        add   s7, a3, s6
        add   s0, s0, s6
        jalr  s5
3:      bltu  s7, s8, 2b
        add   s1, s1, s3
        add   s1, s1, s3
        addi  s2, s2, -1
4:      bnez  s2, 1b
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8
        ret
end pool

# The example: a 4 x 4 image of one channel, in Q2 so that the means are exact.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .macro pixels values:vararg
        .irp value, \values
        byte_vector 4*\value
        .endr
        .endm

        .data
        .balign ALIGNMENT
image:  pixels 1, 3, 0, 2
        pixels 4, 2, 9, 6
        pixels -1, -5, 7, 7
        pixels -2, -4, 8, 1
pooled: .space 4 * ALIGNMENT

        .macro show_pooled title, routine
        la    a0, pooled
        la    a1, image
        li    a2, 4
        li    a3, 4
        li    a4, 1
        jal   \routine
        show  "\title", pooled, 4, 1, 2, 2, ALIGNMENT
        .endm

        .text
function _start
        show_pooled "max", max_pool
        show_pooled "average", average_pool
        finish
end _start
        .endif
