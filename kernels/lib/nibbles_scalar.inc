# The routines of nibbles_xhd.inc, which describes them, in plain RV32IM. They follow
# vectors_scalar.inc and matrices_scalar.inc, and need no spare vector.

        .text

        .equ vector_wave_nibbles, vector_lookup_nibbles
function vector_lookup_nibbles
        addi  t3, a2, 1
        srli  t3, t3, 1
        add   t3, t3, a0
        la    a4, lookup_table
1:      load_angles 0
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        find_entries 2*\i
        lbu   t1, HIGH_NIBBLES(t1)
        lbu   t0, LOW_NIBBLES(t0)
        .if \i == 15
        addi  a1, a1, 64                # while the load arrives
        .else
        load_angles 2*\i+2
        .endif
        or    t0, t0, t1
        sb    t0, \i(a0)
        .endr
        addi  a3, a3, 64
        addi  a0, a0, 16
        bltu  a0, t3, 1b
        andi  a2, a2, 1
        beqz  a2, 2f
        lbu   t0, -1(t3)
        andi  t0, t0, 15
        sb    t0, -1(t3)
2:      clear_overshoot
end vector_lookup_nibbles

function vector_update_nibbles
        find_end a0, 2
        clamp_to 32767
1:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .if \i % 8 == 0
        lw    a4, \i / 2(a1)
        .endif
        lh    t0, 2 * \i(a0)
        .if \i % 8 == 7
        srai  t1, a4, 28
        .else
        slli  t1, a4, 28 - 4 * (\i % 8)
        srai  t1, t1, 28
        .endif
        mul   t1, t1, a3
        add   t0, t0, t1
        store_clamped sh, t0, 2*\i, counter\i
        .endr
        addi  a1, a1, 8
        addi  a0, a0, 32
        bltu  a0, t3, 1b
        ret
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        clamp t0, counter\i
        .endr
end vector_update_nibbles

        .macro clamp_nibble value, label
        sra   \value, \value, a3
        add   t2, \value, t5
        bgeu  t2, t6, .Lclamp_\label
.Lstore_\label:
        mul   t2, \value, \value
        add   a4, a4, t2
        .endm

function vector_narrow_to_nibbles
        find_end a1, 2
        clamp_to 7
        li    a4, 0
1:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        lh    t0, 4 * \i(a1)
        lh    t1, 4 * \i + 2(a1)
        clamp_nibble t0, low_nibble\i
        clamp_nibble t1, high_nibble\i
        andi  t0, t0, 15
        slli  t1, t1, 4
        or    t0, t0, t1
        sb    t0, \i(a0)
        .endr
        addi  a1, a1, 32
        addi  a0, a0, 8
        bltu  a1, t3, 1b
        mv    a0, a4
        ret
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        clamp t0, low_nibble\i
        clamp t1, high_nibble\i
        .endr
end vector_narrow_to_nibbles

# A dot product of int4 takes three products from each multiplication. With 12 bits between the
# unsigned nibbles of two words, the upper word of their product begins with a sum:
#
#   mulhu(a << 4 | b << 16 | c << 28,  z << 4 | y << 16 | x << 28) mod 4096  =  a x + b y + c z
#
# So the vector's elements give their magnitudes m, and the rows' elements r take over the signs.
# One exclusive or turns r into 8 + r where the vector is positive, and into 7 - r elsewhere. What
# the 8s and 7s add is the same for every row, and is taken off at the end.
#
# The vector is spread once for all rows, a piece at a time. Each of its words becomes four: that
# mask, and the magnitudes for a row's nibbles 1, 4 and 7, for 0, 3 and 6, and for 2 and 5.
        .equ PIECE, 1024
        .equ THREE_NIBBLES, 0xF00F00F0
        .equ TWO_NIBBLES, 0x00F00F00

# It is read most of all, and a small memory takes less energy.
        .ifndef USES_SCRATCH
        .equ USES_SCRATCH, 1
        .endif
        .if USES_SCRATCH
        .section .scratch1, "aw", @nobits
        .else
        .bss
        .endif
        .balign 4
spread_piece:
        .space 2 * PIECE

        .text

# `sum` += the products of the row's word in t0 and the spread word in t3 to t6, with rubbish above
# 12 bits. a3 and a7 hold the two masks. `next` is a word to load into t0 on the way.
        .macro add_products sum, is_first, next
        and   t1, t0, a3
        .if \is_first
        mulhu \sum, t1, t4
        .else
        mulhu t1, t1, t4
        add   \sum, \sum, t1
        .endif
        slli  t1, t0, 4
        and   t1, t1, a3
        mulhu t1, t1, t5
        add   \sum, \sum, t1
        and   t1, t0, a7
        .ifnb \next
        lw    t0, \next
        .endif
        mulhu t1, t1, t6
        add   \sum, \sum, t1
        .endm

# rd = the three nibbles of rs that a3 selects, in reverse order.
        .macro reverse_three rd, rs
        and   t1, \rs, a3
        and   \rd, \rs, s3
        srli  s5, t1, 24
        slli  t1, t1, 24
        or    \rd, \rd, s5
        or    \rd, \rd, t1
        .endm

# Spread the vector at s0 into spread_piece, up to a2. Returns in s6 what a row of zeros sums to.
        .macro spread_vector
        la    t2, spread_piece
        li    s1, 0x88888888
        li    s2, 15
        li    s3, 0x000F0000
        li    s6, 0
1:      .irp i, 0, 1, 2, 3
        .if \i == 0
        lw    t0, 0(s0)
        .endif
        and   t1, t0, s1
        srli  t1, t1, 3
        mul   t3, t1, s2                # all ones in each negative nibble
        xor   t0, t0, t3
        add   s4, t0, t1                # the magnitudes
        xor   t0, t3, s1
        sw    t0, 16 * \i(t2)
        reverse_three t4, s4
        slli  t6, s4, 4
        reverse_three t5, t6
        and   t1, s4, a7
        slli  t6, t1, 16
        srli  t1, t1, 8
        or    t6, t6, t1
        sw    t4, 16 * \i + 4(t2)
        sw    t5, 16 * \i + 8(t2)
        sw    t6, 16 * \i + 12(t2)
        .if \i < 3
        add_products s7, \i==0, 4*\i+4(s0)
        .else
        add_products s7, 0
        .endif
        .endr
        and   s7, s7, ra
        add   s6, s6, s7
        addi  s0, s0, 16
        addi  t2, t2, 64
        bltu  t2, a2, 1b
        .endm

# Each row of a group has a pointer, a sum, and a sum of four words that 12 bits hold: s0, s4 and s8
# for the first, and so on.
        .macro each_nibble_row rows, step, word=0
        .if \rows == 1
        \step s0, s4, s8, \word
        .elseif \rows == 2
        \step s0, s4, s8, \word, s1
        \step s1, s5, s9, \word
        .else
        \step s0, s4, s8, \word, s1
        \step s1, s5, s9, \word, s2
        \step s2, s6, s10, \word, s3
        \step s3, s7, s11, \word
        .endif
        .endm

        .macro nibble_row_begin pointer, sum, small_sum, word, next
        lw    \sum, 0(sp)
        mv    \pointer, a1
        beqz  a6, .Lnext_row\@
        lw    t0, 0(a6)
        addi  a6, a6, 8
        mul   t0, t0, a5
        add   \pointer, a1, t0
        sub   a1, a1, a5
.Lnext_row\@:
        add   a1, a1, a5
        .endm

        .macro nibble_row_add pointer, sum, small_sum, word, next
        xor   t0, t0, t3
        .ifb \next
        add_products \small_sum, \word==0
        .else
        add_products \small_sum, \word==0, 4*\word(\next)
        .endif
        .endm

        .macro nibble_row_advance pointer, sum, small_sum, word, next
        and   \small_sum, \small_sum, ra
        add   \sum, \sum, \small_sum
        addi  \pointer, \pointer, 16
        .endm

        .macro nibble_row_finish pointer, sum, small_sum, word, next
        lw    t0, 0(a0)
        addi  a0, a0, 4
        add   t0, t0, \sum
        sw    t0, -4(a0)
        .endm

# Take `rows` rows at a time, while there are as many left.
        .macro nibble_groups rows
1:      li    t0, \rows
        blt   a4, t0, 3f
        sub   a4, a4, t0
        each_nibble_row \rows, nibble_row_begin
        la    t2, spread_piece
2:      .irp word, 0, 1, 2, 3
        lw    t0, 4 * \word(s0)
        lw    t3, 16 * \word(t2)
        lw    t4, 16 * \word + 4(t2)
        lw    t5, 16 * \word + 8(t2)
        lw    t6, 16 * \word + 12(t2)
        each_nibble_row \rows, nibble_row_add, \word
        .endr
        each_nibble_row \rows, nibble_row_advance
        addi  t2, t2, 64
        bltu  t2, a2, 2b
        each_nibble_row \rows, nibble_row_finish
        j     1b
3:
        .endm

function matrix_dot_nibbles
        li    a6, 0                     # no list
        j     matrix_dot_listed_nibbles
end matrix_dot_nibbles

function matrix_dot_listed_nibbles
        enter 64, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        mv    t0, a0
        mv    t1, a4
4:      sw    zero, 0(t0)
        addi  t0, t0, 4
        addi  t1, t1, -1
        bnez  t1, 4b
        li    a7, TWO_NIBBLES
        li    ra, 4095

5:      enter 32, zero, a0, a1, a2, a3, a4, a6      # the first slot takes where a sum starts
        mv    s0, a3
        li    a3, THREE_NIBBLES
        li    t0, PIECE
        at_most a2, t0
        slli  a2, a2, 1
        la    t0, spread_piece
        add   a2, a2, t0
        spread_vector
        neg   s6, s6
        sw    s6, 0(sp)
        nibble_groups 4
        nibble_groups 2
        nibble_groups 1
        leave 32, zero, a0, a1, a2, a3, a4, a6
        addi  a1, a1, PIECE / 2
        addi  a3, a3, PIECE / 2
        addi  a2, a2, -PIECE
        bgtz  a2, 5b
        leave 64, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        ret
end matrix_dot_listed_nibbles
