# The six activation functions, on int8 vectors in Q4 (-8 to 7.94). y may be x; the length is n.
#
#   ReLU        max(0, x)                     vector_relu(y, x, n)
#   leaky ReLU  max(slope x, x)               vector_leaky_relu(y, x, n, slope in 256ths)
#   maxout      max(W1 x + b1, W2 x + b2)     vector_max(y, first, n, second), after the two layers
#   sigmoid     1 / (1 + exp(-x)), in Q7      tabulate(table, sigmoid) once, then
#   tanh        2 sigmoid(2 x) - 1, in Q7         vector_map(y, x, n, table)
#   ELU         x, or exp(x) - 1 below 0
#
# The first three are in lib/elements.inc, for the hypervector unit and without it. The smooth three
# have only 256 possible inputs, so they are computed once into a table, which the unit's own table
# of 16 entries cannot hold. Registers follow the standard convention.

        .include "lib/prelude.inc"
        .include "lib/exponential.inc"
        .if IMPORTED == 0               # a kernel that wants only the tables is spared its memory
        .include "lib/elements.inc"
        .endif

        .equ TABLE_BYTES, 256

# logistic(a0 = x, a1 = its fraction bits) returns sigmoid x in Q16.
# sigmoid(-x) = 1 - sigmoid(x), so the exponential never exceeds 1.
function logistic
        mv    a2, a0
        bgez  a0, 1f
        neg   a2, a0
1:      exp_negative a2, a1
        li    t1, ONE
        add   a2, a2, t1
        li    t0, -1
        divu  a2, t0, a2
        bgez  a0, 2f
        sub   a2, t1, a2
2:      mv    a0, a2
        ret
end logistic

# Round a0 from Q16 to Q7, where 1 has to become 127 / 128, and return.
        .macro return_q7
        addi  a0, a0, 256
        srai  a0, a0, 9
        slti  t0, a0, 128
        add   a0, a0, t0
        addi  a0, a0, -1
        ret
        .endm

function sigmoid
        enter 16, ra
        li    a1, 4
        jal   logistic
        leave 16, ra
        return_q7
end sigmoid

function tanh
        enter 16, ra
        li    a1, 3                     # read as Q3, x is doubled
        jal   logistic
        leave 16, ra
        slli  a0, a0, 1
        li    t0, ONE
        sub   a0, a0, t0
        return_q7
end tanh

function elu
        bgez  a0, 1f
        neg   a0, a0
        li    a1, 4
        exp_negative a0, a1
        li    t0, ONE - (1 << 11)       # less a half, for rounding
        sub   a0, a0, t0
        srai  a0, a0, 12
1:      ret
end elu

# tabulate(a0 = table, a1 = function) lists the function's values from -128 to 127.
# s0 = the next entry, s1 = the function, s2 = its argument.
function tabulate
        enter 16, ra, s0, s1, s2
        mv    s0, a0
        mv    s1, a1
        li    s2, -128
1:      mv    a0, s2
        jalr  s1
        sb    a0, 0(s0)
        addi  s0, s0, 1
        addi  s2, s2, 1
        slti  t0, s2, 128
        bnez  t0, 1b
        leave 16, ra, s0, s1, s2
        ret
end tabulate

# Two elements at a time, so that nothing waits for a load.
        .macro map_pair i
        lb    t0, 2 * \i(a1)
        lb    t1, 2 * \i + 1(a1)
        add   t0, t0, a3
        add   t1, t1, a3
        lb    t0, 128(t0)
        lb    t1, 128(t1)
        sb    t0, 2 * \i(a0)
        sb    t1, 2 * \i + 1(a0)
        .endm

        .macro next_pairs n
        addi  a0, a0, 2 * \n
        addi  a1, a1, 2 * \n
        .endm

function vector_map
        andi  a4, a2, 1
        addi  a2, a2, 1
        srli  a2, a2, 1
        unrolled a2, map_pair, next_pairs
        beqz  a4, 1f
        sb    zero, -1(a0)              # an odd length ran into the padding
1:      ret
end vector_map

# The example: each function of seven inputs.
        .if IMPORTED == 0
        .include "lib/printing.inc"

        .equ COUNT, 7
        .equ SLOPE, 26                  # about 0.1

        .data
        .balign ALIGNMENT
inputs: byte_vector -80, -32, -16, 0, 16, 32, 80
rivals: byte_vector 40, 16, 8, 0, -8, -16, -40
outputs:
        byte_vector 0
table:  .space TABLE_BYTES

        .macro show_activation title, routine, point
        la    a0, outputs
        la    a1, inputs
        li    a2, COUNT
        jal   \routine
        show  "\title", outputs, COUNT, 1, \point, 2
        .endm

        .macro show_tabulated title, routine, point
        la    a0, table
        la    a1, \routine
        jal   tabulate
        la    a3, table
        show_activation "\title", vector_map, \point
        .endm

        .text
function _start
        show  "x", inputs, COUNT, 1, 4, 2
        show_tabulated "sigmoid", sigmoid, 7
        show_tabulated "tanh", tanh, 7
        show_activation "ReLU", vector_relu, 4
        li    a3, SLOPE
        show_activation "leaky ReLU", vector_leaky_relu, 4
        show_tabulated "ELU", elu, 4
        la    a3, rivals
        show_activation "maxout of x and -x/2", vector_max, 4
        finish
end _start
        .endif
