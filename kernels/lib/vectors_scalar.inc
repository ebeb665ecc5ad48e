# The routines of vectors_xhd.inc, which describes them, in plain RV32IM: the baseline. These work
# element by element, and matrices_scalar.inc has the rest.
#
# Loops are unrolled, and ordered so that nothing waits for a load. They run on into the padding,
# which they leave zero.

# t3 = the end of the a2 elements, of `size` bytes each, at `pointer`.
        .macro find_end pointer, size
        li    t3, \size
        mul   t3, t3, a2
        add   t3, t3, \pointer
        .endm

# Zero the bytes from t3 up to a0, where an unrolled loop overshot, and return.
        .macro clear_overshoot
8:      bgeu  t3, a0, 9f
        sb    zero, 0(t3)
        addi  t3, t3, 1
        j     8b
9:      ret
        .endm

        .bss
        .balign 4
# The top five bits of a sum of two uint16 name an entry, so the 16 entries stand twice. Then they
# stand again as low nibbles, and as high ones.
lookup_table:
        .space 3 * 32
        .equ LOW_NIBBLES, 32
        .equ HIGH_NIBBLES, 64

        .text

        .ifndef COMPACT
function vector_copy
        add   t3, a0, a2
1:      .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
        lw    t0, \offset(a1)
        lw    t1, \offset + 4(a1)
        sw    t0, \offset(a0)
        sw    t1, \offset + 4(a0)
        .endr
        addi  a1, a1, 64
        addi  a0, a0, 64
        bltu  a0, t3, 1b
        ret
end vector_copy
        .endif

function vector_clear
        find_end a0, 2
1:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        sw    zero, \offset(a0)
        .endr
        addi  a0, a0, 32
        bltu  a0, t3, 1b
        ret
end vector_clear

        .ifndef OMIT_HYPERVECTORS
function vector_set_table
        la    t1, lookup_table
        addi  t2, a0, 16
1:      lbu   t0, 0(a0)
        addi  a0, a0, 1
        andi  t3, t0, 15
        slli  t4, t0, 4
        .irp copy, 0, 16
        sb    t0, \copy(t1)
        sb    t3, LOW_NIBBLES + \copy(t1)
        sb    t4, HIGH_NIBBLES + \copy(t1)
        .endr
        addi  t1, t1, 1
        bne   a0, t2, 1b
        ret
end vector_set_table

# Load the angles i and i + 1.
        .macro load_angles i
        lhu   t2, 2 * (\i)(a1)
        lhu   t6, 2 * (\i) + 2(a1)
        .endm

# t0 and t1 = the addresses of those angles' entries in the table at a4.
        .macro find_entries i
        lhu   t0, 2 * (\i)(a3)
        lhu   t1, 2 * (\i) + 2(a3)
        add   t0, t0, t2
        add   t1, t1, t6
        .irp angle, t0, t1
        srli  \angle, \angle, 12
        add   \angle, \angle, a4
        .endr
        .endm

        .ifndef COMPACT
function vector_lookup
        add   t3, a0, a2
        la    a4, lookup_table
1:      .irp i, 0, 2, 4, 6, 8, 10, 12, 14
        load_angles \i
        find_entries \i
        lb    t0, 0(t0)
        lb    t1, 0(t1)
        sb    t0, \i(a0)
        sb    t1, \i + 1(a0)
        .endr
        addi  a1, a1, 32
        addi  a3, a3, 32
        addi  a0, a0, 16
        bltu  a0, t3, 1b
        clear_overshoot
end vector_lookup
        .endif
        .endif

        .ifndef OMIT_TRAINING
function vector_update_bytes
        find_end a0, 2
        clamp_to 32767
1:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        lb    t1, \i(a1)
        lh    t0, 2 * \i(a0)
        mul   t1, t1, a3
        add   t0, t0, t1
        store_clamped sh, t0, 2*\i, byte\i
        .endr
        addi  a1, a1, 16
        addi  a0, a0, 32
        bltu  a0, t3, 1b
        ret
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        clamp t0, byte\i
        .endr
end vector_update_bytes
        .endif

        .ifndef OMIT_HYPERVECTORS
function vector_bundle_bits
        li    a3, 1
        j     vector_update_bits
end vector_bundle_bits

function vector_update_bits
        find_end a0, 2
        clamp_to 32767
1:      lhu   a4, 0(a1)
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        lh    t0, 2 * \i(a0)
        slli  t1, a4, 31 - \i
        srai  t1, t1, 31
        sub   t0, t0, t1
        xor   t1, t1, a3                # -w is ~w + 1, and the 1 went in above
        add   t0, t0, t1
        store_clamped sh, t0, 2*\i, bit\i
        .endr
        addi  a1, a1, 2
        addi  a0, a0, 32
        bltu  a0, t3, 1b
        clear_overshoot
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        clamp t0, bit\i
        .endr
end vector_update_bits
        .endif

        .ifndef OMIT_TRAINING
function vector_narrow
        add   t3, a0, a2
        clamp_to 127
1:      .irp i, 0, 2, 4, 6, 8, 10, 12, 14
        lh    t0, 2 * \i(a1)
        lh    t1, 2 * \i + 2(a1)
        sra   t0, t0, a3
        sra   t1, t1, a3
        store_clamped sb, t0, \i, even\i
        store_clamped sb, t1, \i+1, odd\i
        .endr
        addi  a1, a1, 32
        addi  a0, a0, 16
        bltu  a0, t3, 1b
        ret
        .irp i, 0, 2, 4, 6, 8, 10, 12, 14
        clamp t0, even\i
        clamp t1, odd\i
        .endr
end vector_narrow
        .endif

        .ifndef OMIT_HYPERVECTORS
function vector_signs_of_bytes
        add   t3, a1, a2
        li    t4, 0x80808080
        li    t5, 0x00204081            # multiplying gathers a word's four signs at its top
1:      .irp i, 0, 1, 2, 3
        lw    t0, 8 * \i(a1)
        lw    t1, 8 * \i + 4(a1)
        .irp word, t0, t1
        and   \word, \word, t4
        mul   \word, \word, t5
        srli  \word, \word, 28
        .endr
        slli  t1, t1, 4
        or    t0, t0, t1
        sb    t0, \i(a0)
        .endr
        addi  a0, a0, 4
        addi  a1, a1, 32
        bltu  a1, t3, 1b
        ret
end vector_signs_of_bytes

function vector_signs_of_halves
        find_end a1, 2
        li    t4, 0x80008000
1:      li    t2, 0                     # even elements gather in its low half, odd in its high
        .irp i, 0, 4, 8, 12
        lw    t0, 2 * \i(a1)
        lw    t1, 2 * \i + 4(a1)
        and   t0, t0, t4
        and   t1, t1, t4
        srli  t0, t0, 15 - \i
        srli  t1, t1, 13 - \i
        or    t2, t2, t0
        or    t2, t2, t1
        .endr
        srli  t0, t2, 15
        or    t2, t2, t0
        sh    t2, 0(a0)
        addi  a0, a0, 2
        addi  a1, a1, 32
        bltu  a1, t3, 1b
        ret
end vector_signs_of_halves

function vector_sum_squares
        find_end a1, 2
        li    a0, 0
        li    a2, 0
1:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        lh    t0, \offset(a1)
        lh    t1, \offset + 2(a1)
        mul   t0, t0, t0
        mul   t1, t1, t1
        add   t0, t0, t1                # two squares fit a word, so they share a carry
        add   a0, a0, t0
        sltu  t0, a0, t0
        add   a2, a2, t0
        .endr
        addi  a1, a1, 32
        bltu  a1, t3, 1b
        mv    a1, a2
        ret
end vector_sum_squares
        .endif
