# The routines of elements.inc in plain RV32IM: the baseline.
#
# Loops are unrolled. ReLU and the maxima work on the four bytes of a word at once, and so run on
# into the padding, which they leave zero.

        .macro advance_all bytes, pointers:vararg
        .irp pointer, \pointers
        addi  \pointer, \pointer, \bytes
        .endr
        .endm

        .macro next_bytes n
        advance_all \n, a0, a1
        .endm

        .macro next_bytes_of_four n
        advance_all \n, a0, a1, a3, a4, a5
        .endm

        .macro next_words n
        advance_all 4*\n, a0, a1
        .endm

        .macro next_words_of_two n
        advance_all 4*\n, a0, a1, a3
        .endm

        .macro next_words_of_four n
        advance_all 4*\n, a0, a1, a3, a4, a5
        .endm

# a2 = the length in words, a6 = each byte's sign bit, a7 = its other bits, t5 = 255.
        .macro work_by_words
        addi  a2, a2, 3
        srli  a2, a2, 2
        li    a6, 0x80808080
        not   a7, a6
        li    t5, 255
        .endm

# Fill each byte of `signs` with its top bit.
        .macro spread_signs signs
        and   \signs, \signs, a6
        srli  \signs, \signs, 7
        mul   \signs, \signs, t5
        .endm

        .macro relu_step i
        lw    t0, 4 * \i(a1)
        not   t1, t0
        spread_signs t1
        and   t0, t0, t1
        sw    t0, 4 * \i(a0)
        .endm

        .macro leaky_step i
        lb    t0, \i(a1)
        bgez  t0, .Lpositive\@
        mul   t0, t0, a3
        addi  t0, t0, 128
        srai  t0, t0, 8
.Lpositive\@:
        sb    t0, \i(a0)
        .endm

# Each byte of t0 = the larger of itself and that of t1. Where the signs agree, subtracting the low
# seven bits decides; where they differ, t1's sign does.
        .macro larger_bytes
        or    t2, t0, a6
        and   t3, t1, a7
        sub   t2, t2, t3
        xor   t0, t0, t1
        xor   t3, t2, t1
        and   t3, t3, t0
        xor   t2, t2, t3
        spread_signs t2
        and   t0, t0, t2
        xor   t0, t0, t1
        .endm

        .macro max_of i, others:vararg
        lw    t0, 4 * \i(a1)
        .irp other, \others
        lw    t1, 4 * \i(\other)
        larger_bytes
        .endr
        sw    t0, 4 * \i(a0)
        .endm

        .macro max_step i
        max_of \i, a3
        .endm

        .macro max4_step i
        max_of \i, a3, a4, a5
        .endm

        .macro mean4_step i
        lb    t0, \i(a1)
        lb    t1, \i(a3)
        lb    t2, \i(a4)
        lb    t3, \i(a5)
        add   t0, t0, t1
        add   t2, t2, t3
        add   t0, t0, t2
        addi  t0, t0, 2
        srai  t0, t0, 2
        sb    t0, \i(a0)
        .endm

        .macro affine_step i
        lb    t0, \i(a1)
        mul   t0, t0, a3
        add   t0, t0, a4
        sra   t0, t0, a5
        addi  t1, t0, 128
        bltu  t1, a6, .Lfits\@
        srai  t0, t0, 31
        xori  t0, t0, 127
.Lfits\@:
        sb    t0, \i(a0)
        .endm

# Each step adds in the product of the step before, while its own load is under way.
        .macro moments_step i
        lb    t0, \i(a3)
        add   a1, a1, t2
        add   a0, a0, t0
        mul   t2, t0, t0
        .endm

        .macro next_moments n
        addi  a3, a3, \n
        .endm

        .macro dot_step i
        lh    t0, 2 * \i(a0)
        lb    t1, \i(a1)
        add   t3, t3, t2
        mul   t2, t0, t1
        .endm

        .macro next_products n
        addi  a0, a0, 2 * \n
        addi  a1, a1, \n
        .endm

        .text
function vector_relu
        work_by_words
        unrolled a2, relu_step, next_words
        ret
end vector_relu

function vector_leaky_relu
        unrolled a2, leaky_step, next_bytes
        ret
end vector_leaky_relu

function vector_max
        work_by_words
        unrolled a2, max_step, next_words_of_two
        ret
end vector_max

function vector_max4
        work_by_words
        unrolled a2, max4_step, next_words_of_four
        ret
end vector_max4

function vector_mean4
        unrolled a2, mean4_step, next_bytes_of_four
        ret
end vector_mean4

function vector_affine
        li    a6, 256
        unrolled a2, affine_step, next_bytes
        ret
end vector_affine

function vector_moments
        mv    a3, a1
        .irp sum, a0, a1, t2
        li    \sum, 0
        .endr
        unrolled a2, moments_step, next_moments
        add   a1, a1, t2
        ret
end vector_moments

function vector_dot_mixed
        li    t2, 0
        li    t3, 0
        unrolled a2, dot_step, next_products
        add   a0, t3, t2
        ret
end vector_dot_mixed
