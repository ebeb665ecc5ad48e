# Plain loops in place of the baseline's longest unrolled routines; see vectors_xhd.inc.
#
# A program that answers over a serial line defines COMPACT. It spends most of its time reading
# numbers, so it gains more from small routines than from fast ones.

        .text

# Like the unrolled routine, it copies whole groups of 64 bytes.
function vector_copy
        addi  t3, a2, 63
        andi  t3, t3, -64
        add   t3, t3, a0
1:      lw    t0, 0(a1)
        addi  a1, a1, 4
        sw    t0, 0(a0)
        addi  a0, a0, 4
        bltu  a0, t3, 1b
        ret
end vector_copy

# a2 = the end of the values at a0, a3 = bytes between the two that a butterfly combines.
function vector_hadamard
        slli  a2, a2, 1
        add   a2, a2, a0
        mv    a4, a0
1:      lhu   t2, 0(a3)                 # the signs of the next 16 values
        addi  a3, a3, 2
        addi  a5, a4, 32
2:      lh    t0, 0(a1)
        andi  t1, t2, 1
        beqz  t1, 3f
        neg   t0, t0
3:      sh    t0, 0(a4)
        srli  t2, t2, 1
        addi  a1, a1, 2
        addi  a4, a4, 2
        bne   a4, a5, 2b
        bne   a4, a2, 1b

        li    a3, 2
4:      mv    a5, a0
5:      mv    a4, a5
        add   a5, a4, a3
        mv    a6, a5
6:      lh    t0, 0(a4)
        lh    t1, 0(a5)
        addi  a4, a4, 2
        add   t2, t0, t1
        sub   t0, t0, t1
        sh    t2, -2(a4)
        sh    t0, 0(a5)
        addi  a5, a5, 2
        bne   a4, a6, 6b
        bne   a5, a2, 5b
        slli  a3, a3, 1
        add   t0, a0, a3
        bne   t0, a2, 4b
        ret
end vector_hadamard

# It works in whole groups of 16, and clears what lies past the end.
function vector_lookup
        add   t3, a0, a2
        addi  t4, a2, 15
        andi  t4, t4, -16
        add   t4, t4, a0
        la    a4, lookup_table
1:      lhu   t0, 0(a1)
        lhu   t1, 0(a3)
        addi  a1, a1, 2
        add   t0, t0, t1
        srli  t0, t0, 12
        add   t0, t0, a4
        lb    t0, 0(t0)
        addi  a3, a3, 2
        sb    t0, 0(a0)
        addi  a0, a0, 1
        bltu  a0, t4, 1b
        clear_overshoot
end vector_lookup

function matrix_agree
        enter 32, s3, s4, s5, s6, s7
        load_count_masks
1:      li    s3, 0
        mv    a6, a1
        mv    a7, a3
        mv    t4, a2                    # the bits that are left
2:      lw    t2, 0(a6)
        lw    t3, 0(a7)
        addi  a6, a6, 4
        xor   t2, t2, t3
        count_ones t2
        addi  a7, a7, 4
        addi  t4, t4, -32
        bgtz  t4, 2b
        sub   s3, a2, s3
        sw    s3, 0(a0)
        addi  a0, a0, 4
        add   a1, a1, a5
        addi  a4, a4, -1
        bnez  a4, 1b
        leave 32, s3, s4, s5, s6, s7
        ret
end matrix_agree
