# The routines of widths_xhd.inc, which describes them, in plain RV32IM. They follow
# vectors_scalar.inc and matrices_scalar.inc, and need none of the spare vectors.

        .text

# Unpacking nibbles would cost a scalar core more than fetching whole bytes does.
        .equ KEPT_BITS, 8
function vector_keep
        j     vector_copy
end vector_keep

function vector_fetch
        j     vector_copy
end vector_fetch

function vector_xor
        find_end_of_bits
1:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        lw    t0, \offset(a1)
        lw    t1, \offset(a3)
        addi  a0, a0, 4
        xor   t0, t0, t1
        sw    t0, -4(a0)
        .endr
        addi  a1, a1, 32
        addi  a3, a3, 32
        bltu  a0, t3, 1b
        ret
end vector_xor

function vector_rotate
        find_end_of_bits
        sub   t0, t3, a0
        add   t0, t0, a1
        lw    t2, -4(t0)
        addi  t0, a2, -1
        srl   t2, t2, t0                # the last bit, carried into the first word
1:      lw    t0, 0(a1)
        addi  a1, a1, 4
        slli  t1, t0, 1
        or    t1, t1, t2
        srli  t2, t0, 31
        sw    t1, 0(a0)
        addi  a0, a0, 4
        bne   a0, t3, 1b
        clear_spare_bits
        ret
end vector_rotate

        .ifndef OMIT_NARROW
function vector_within
        find_end_of_bits
        slli  t4, a3, 1
1:      li    t2, 0
        .irp i, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
        lh    t0, 2 * \i(a1)
        lh    t1, 2 * \i + 2(a1)
        add   t0, t0, a3
        add   t1, t1, a3
        sltu  t0, t0, t4
        sltu  t1, t1, t4
        slli  t0, t0, \i
        slli  t1, t1, \i + 1
        or    t2, t2, t0
        or    t2, t2, t1
        .endr
        sw    t2, 0(a0)
        addi  a1, a1, 64
        addi  a0, a0, 4
        bne   a0, t3, 1b
        clear_spare_bits
        ret
end vector_within
        .endif

        .ifndef OMIT_WIDE
function vector_update_wide
        find_end a0, 2
        clamp_to 32767
        li    a5, (1 << LOW_BITS) - 1
1:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        lb    t1, \i(a1)
        lh    t0, 2 * \i(a4)
        mul   t1, t1, a3
        add   t0, t0, t1
        bgtu  t0, a5, .Lcarry\i
.Llow\i:
        sh    t0, 2 * \i(a4)
        .endr
        addi  a1, a1, 8
        addi  a4, a4, 16
        addi  a0, a0, 16
        bltu  a0, t3, 1b
        ret
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7
.Lcarry\i:
        lh    t1, 2 * \i(a0)
        srai  t2, t0, LOW_BITS
        and   t0, t0, a5
        add   t1, t1, t2
        store_clamped sh, t1, 2*\i, wide\i
        j     .Llow\i
        clamp t1, wide\i
        .endr
end vector_update_wide

function vector_dot_halves
        find_end a1, 2
        li    a0, 0
        li    a2, 0
1:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        lh    t0, \offset(a1)
        lh    t4, \offset(a3)
        lh    t1, \offset + 2(a1)
        lh    t5, \offset + 2(a3)
        mul   t0, t0, t4
        mul   t1, t1, t5
        .irp product, t0, t1
        add   a0, a0, \product
        sltu  t2, a0, \product
        srai  \product, \product, 31
        add   a2, a2, t2
        add   a2, a2, \product
        .endr
        .endr
        addi  a1, a1, 32
        addi  a3, a3, 32
        bltu  a1, t3, 1b
        mv    a1, a2
        ret
end vector_dot_halves

        .macro half_row_load pointer, sum, product, element
        lh    \product, 2 * \element(\pointer)
        .endm

        dot_rows matrix_dot_halves, lb, 1, 16, half_row_load, row_add, row_finish
        .endif

        .ifndef OMIT_GAUSSIAN
        .macro row_finish_angle pointer, sum, product, out
        srai  \sum, \sum, PROJECTION_SHIFT
        sh    \sum, 0(\out)
        addi  \out, \out, 2
        .endm

        dot_rows matrix_project, lh, 2, 8, row_load, row_add, row_finish_angle
        .endif
