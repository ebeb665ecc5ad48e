# The routines of bundles_xhd.inc, which describes them, in plain RV32IM.
#
# Adding a bit to each int16 counter would take nine instructions. So pending vectors are counted
# 32 elements at a time by carry-save adders: three vectors of weight w become their parity, of
# weight w, and their majority, of weight 2 w. Level k holds one or two planes of weight 2^k.
# With m = PENDING + 1, the levels in use are those below m's top bit, and level k has its second
# plane if bit k of m is set. Counters saturate only when the pending vectors go into them.

        .text

function vector_below
        find_end_of_bits
1:      li    t2, 0
        .irp i, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
        lh    t0, 2 * \i(a1)
        lh    t1, 2 * \i + 2(a1)
        slt   t0, t0, a3
        slt   t1, t1, a3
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
end vector_below

# a1 = what arrives at a level, a3 = m >> k, a5 = the stride, a6 = the level's planes, a7 = the
# bytes of a vector.
function bundle_add
        lw    a3, PENDING(a4)
        li    t0, MOST_PENDING
        beq   a3, t0, 5f
        addi  a3, a3, 1
        sw    a3, PENDING(a4)
        stride_of_bits a5, a2
        lw    a6, PENDING_PLANES(a4)
        addi  a7, a2, 7
        srli  a7, a7, 3
1:      mv    a0, a6
        li    t0, 1
        beq   a3, t0, 3f
        add   a0, a6, a5
        andi  t0, a3, 1
        beqz  t0, 3f

        mv    t5, a6                    # the level is full, so its second plane takes the carry
        add   t6, a6, a7
2:      .irp offset, 0, 4, 8, 12, 16, 20, 24, 28
        lw    t2, \offset(a1)
        lw    t3, \offset(a0)
        lw    t4, \offset(t5)
        carry_save t2, t4, t2, t3
        sw    t4, \offset(t5)
        sw    t2, \offset(a0)
        .endr
        .irp pointer, a0, a1, t5
        addi  \pointer, \pointer, 32
        .endr
        bltu  t5, t6, 2b
        add   a1, a6, a5
        add   a6, a1, a5
        srli  a3, a3, 1
        j     1b

3:      mv    a2, a7
        j     vector_copy

5:      enter 32, ra, a0, a1, a2, a4
        jal   bundle_finish
        leave 32, ra, a0, a1, a2, a4
        j     bundle_add
end bundle_add

        .macro each_sum step
        .irp j, 0, 1, 2, 3, 4, 5, 6, 7
        \step s\j, \j
        .endr
        .endm

        .macro clear_sum sum, j
        li    \sum, 0
        .endm

# Byte b of sum j counts the set bits of element 8 b + j. t1 = a plane's word, t2 = its level.
        .macro add_plane sum, j
        srli  t0, t1, \j
        and   t0, t0, s8
        sll   t0, t0, t2
        add   \sum, \sum, t0
        .endm

        .macro add_to_counters sum, j
        .irp b, 0, 1, 2, 3
        lh    t0, 16 * \b + 2 * \j(a0)
        .if \b
        srli  t1, \sum, 8 * \b - 1
        .else
        slli  t1, \sum, 1
        .endif
        andi  t1, t1, 2 * 255
        add   t0, t0, a3
        sub   t0, t0, t1
        store_clamped sh, t0, 16*\b+2*\j, sum\j\b
        .endr
        .endm

        .macro clamp_counters sum, j
        .irp b, 0, 1, 2, 3
        clamp t0, sum\j\b
        .endr
        .endm

# a1 = a word of the first plane, a2 = m >> k, a3 = PENDING, a5 = the stride, a6 = that word of
# level k, a7 = 1.
function bundle_finish
        lw    a3, PENDING(a4)
        bnez  a3, 1f
        ret
1:      enter 48, s0, s1, s2, s3, s4, s5, s6, s7, s8
        sw    zero, PENDING(a4)
        lw    a1, PENDING_PLANES(a4)
        stride_of_bits a5, a2
        find_end a0, 2
        clamp_to 32767
        li    s8, 0x01010101
        li    a7, 1
2:      each_sum clear_sum
        addi  a2, a3, 1
        mv    a6, a1
        li    t2, 0
3:      lw    t1, 0(a6)
        add   a6, a6, a5
        each_sum add_plane
        andi  t0, a2, 1
        beqz  t0, 4f
        lw    t1, 0(a6)
        each_sum add_plane
4:      add   a6, a6, a5
        addi  t2, t2, 1
        srli  a2, a2, 1
        bne   a2, a7, 3b
        each_sum add_to_counters
        addi  a1, a1, 4
        addi  a0, a0, 64
        bltu  a0, t3, 2b
        leave 48, s0, s1, s2, s3, s4, s5, s6, s7, s8
        clear_overshoot
        each_sum clamp_counters
end bundle_finish
