# More routines for vectors of int16. Include this after vectors.inc, without OMIT_WIDE, and
# encoders.inc, which describes the workspace a4. The unit has no instruction for the routines in
# this file, so they are always plain RV32IM.

        .ifdef SCALAR
        .include "halves_scalar.inc"
        .else
        .include "halves_xhd.inc"
        .endif

# The products of the int16 values at a1 and a3, saturating.
function vector_multiply
        slli  t3, a2, 1
        add   t3, t3, a0
        clamp_to 32767
1:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        lh    t0, 2 * \i(a1)
        lh    t1, 2 * \i(a3)
        addi  a0, a0, 2
        mul   t0, t0, t1
        store_clamped sh, t0, -2, product\i
        .endr
        addi  a1, a1, 16
        addi  a3, a3, 16
        bltu  a0, t3, 1b
        ret
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        clamp t0, product\i
        .endr
end vector_multiply

# Return in a1:a0 how many of the int16 values at a1 and a3 are equal.
function vector_agree_halves
        slli  t3, a2, 1
        add   t3, t3, a1
        mv    a0, a2
1:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        lw    t0, 0(a1)
        lw    t1, \offset(a3)
        addi  a1, a1, 4
        xor   t0, t0, t1
        slli  t1, t0, 16
        srli  t0, t0, 16
        .irp difference, t0, t1
        snez  \difference, \difference
        sub   a0, a0, \difference
        .endr
        .endr
        addi  a3, a3, 32
        bltu  a1, t3, 1b
        li    a1, 0
        ret
end vector_agree_halves

# t2 = the top t5 bits of the word t0, for t6 = 31 - t5.
        .macro carry_out
        srli  t2, t0, 1
        srl   t2, t2, t6
        .endm

# Move the words from a6 up to a7 to a0 on, t5 places up, with t2 as the carry in and out.
        .macro shift_words
.Lshift\@:
        .rept 4
        beq   a6, a7, .Lshifted\@
        lw    t0, 0(a6)
        addi  a6, a6, 4
        sll   t1, t0, t5
        or    t1, t1, t2
        sw    t1, 0(a0)
        addi  a0, a0, 4
        carry_out
        .endr
        j     .Lshift\@
.Lshifted\@:
        .endm

# Rotate a2 bits up by a3 places, for 0 < a3 < a2. a0 is not a1. That also rotates int16 values,
# given 16 times their length and places. t3 = the end of a0, t4 = its start.
function vector_rotate_far
        find_end_of_bits
        mv    t4, a0
        sub   a7, t3, a0
        add   a7, a7, a1
        sub   t5, a3, a2                # first the top a3 bits, which come round to the bottom
        not   a6, t5
        srli  a6, a6, 5
        slli  a6, a6, 2
        add   a6, a6, a1
        not   t6, t5
        lw    t0, 0(a6)
        addi  a6, a6, 4
        carry_out
        shift_words
        sw    t2, 0(a0)

        srli  a0, a3, 5                 # then the others, from the word that the two parts share
        slli  a0, a0, 2
        add   a0, a0, t4
        lw    t2, 0(a0)
        mv    t5, a3
        not   t6, t5
        mv    a6, a1
        sub   a7, t3, a0
        add   a7, a7, a1
        shift_words
        clear_spare_bits
        ret
end vector_rotate_far
