# The routines of halves_xhd.inc, which describes them, in plain RV32IM.

        .text

# t0 = element i at a1, negated if bit i of a4 is set.
        .macro load_with_sign i
        lh    t0, 2 * \i(a1)
        slli  t1, a4, 31 - \i
        srai  t1, t1, 31
        xor   t0, t0, t1
        sub   t0, t0, t1
        .endm

function vector_bind_halves
        find_end a0, 2
1:      lhu   a4, 0(a3)
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        load_with_sign \i
        sh    t0, 2 * \i(a0)
        .endr
        addi  a3, a3, 2
        addi  a1, a1, 32
        addi  a0, a0, 32
        bltu  a0, t3, 1b
        ret
end vector_bind_halves

        .macro add_halves label, is_weighted
.Ladd_\label:
        .irp i, 0, 2, 4, 6, 8, 10, 12, 14
        lh    t0, 2 * \i(a1)
        lh    t1, 2 * \i + 2(a1)
        lh    a4, 2 * \i(a0)
        lh    a5, 2 * \i + 2(a0)
        .if \is_weighted
        mul   t0, t0, a3
        mul   t1, t1, a3
        .endif
        add   t0, t0, a4
        add   t1, t1, a5
        store_clamped sh, t0, 2*\i, even_\label\i
        store_clamped sh, t1, 2*\i+2, odd_\label\i
        .endr
        addi  a1, a1, 32
        addi  a0, a0, 32
        bltu  a0, t3, .Ladd_\label
        ret
        .irp i, 0, 2, 4, 6, 8, 10, 12, 14
        clamp t0, even_\label\i
        clamp t1, odd_\label\i
        .endr
        .endm

function vector_update_halves
        find_end a0, 2
        clamp_to 32767
        li    t0, 1
        bne   a3, t0, .Ladd_weighted
        add_halves plain, 0
        add_halves weighted, 1
end vector_update_halves

# t2 = the sum of 16 elements, which then goes into a2:a0.
function vector_dot_signs
        find_end a1, 2
        li    a0, 0
        li    a2, 0
1:      lhu   a4, 0(a3)
        li    t2, 0
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        load_with_sign \i
        add   t2, t2, t0
        .endr
        add   a0, a0, t2
        sltu  t0, a0, t2
        srai  t2, t2, 31
        add   a2, a2, t0
        add   a2, a2, t2
        addi  a3, a3, 2
        addi  a1, a1, 32
        bltu  a1, t3, 1b
        mv    a1, a2
        ret
end vector_dot_signs
