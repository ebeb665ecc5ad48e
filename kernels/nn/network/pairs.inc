# A layer's products in plain RV32IM, two to a multiplication.
#
# W is stored by columns, with a word for each pair of rows: W[2 p][j] + 65536 W[2 p + 1][j].
# The word times x[j] holds both rows' products, and a sum of such words holds both rows' sums, as
# long as each fits 16 bits. No weight exceeds 128 in size, so they do while the sizes of the x[j]
# add up to BUDGET at most. Before that is spent, the odd row's gain is moved to a word of its own.
# The register runs on and wraps, and ends as the even row's sum plus 65536 times the odd row's.
#
# A column whose x[j] is zero is skipped.

        .equ BUDGET, 255
        .equ GROUP_PAIRS, 16            # whose sums lie in registers
        .equ MULTIPLY_BYTES, 12         # of code for a pair
        .equ SETTLE_BYTES, 32

# Turn a number of rows into the bytes of a column.
        .macro column_bytes rows
        round_up \rows, \rows, 2
        slli  \rows, \rows, 1
        .endm

# Run `step` with each pair's register, and its place counted back from the group's end.
# The code is entered by its size, so it is never compressed.
        .macro each_pair step
        .option push
        .option norvc
        .set .Lpair, -GROUP_PAIRS
        .irp sum, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, t3, t4, t5, t6
        \step \sum, .Lpair
        .set .Lpair, .Lpair + 1
        .endr
        .option pop
        .endm

        .macro clear_pair sum, pair
        li    \sum, 0
        .endm

# A product is added while the next pair's word is loaded, so nothing waits. Whoever enters at a
# pair's load adds a stale product to the pair before, which is not in use.
        .macro multiply_pair sum, pair
        .if \pair == -GROUP_PAIRS
        lw    t0, 4 * \pair(a3)
        nop
        .endif
        mul   t1, t0, a7
        .if \pair < -1
        lw    t0, 4 * \pair + 4(a3)
        .endif
        add   \sum, \sum, t1
        .endm

# The even row's word of the sums keeps what the register held last time.
        .macro settle_pair sum, pair
        lw    t0, 8 * \pair(a0)
        lw    t1, 8 * \pair + 4(a0)
        sub   t0, \sum, t0
        add   t0, t0, ra
        srai  t0, t0, 16
        add   t1, t1, t0
        sw    \sum, 8 * \pair(a0)
        sw    t1, 8 * \pair + 4(a0)
        .endm

        .macro frame operation
        \operation 80, a0, a1, a5, a6, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        .endm
        .equ FRAME_LAYER, 0
        .equ FRAME_X, 4
        .equ FRAME_LEFT, 8              # the bytes of a column that are still to do
        .equ FRAME_SETTLE, 12           # where this group enters the code that settles

# products(a0 = layer, a1 = x) writes W x to the layer's sums.
#
# Groups are taken from the last row back. One with fewer pairs enters the unrolled code further on.
# a0 = the end of the group's sums, a1 = the next of x, a2 = its end, a3 = the group's end in a
# column, a4 = bytes in a column, a5 = the budget left, a6 = where the group enters the code that
# multiplies, a7 = x[j], ra = 32768, which rounds.
function products
        lw    a5, LAYER_ROWS(a0)
        column_bytes a5
        frame enter
        lw    a0, LAYER_SUMS(a0)
        mv    a2, a5
        jal   vector_clear
        lw    a5, FRAME_LEFT(sp)
        li    ra, 32768
        mv    a4, a5

.Lgroup:
        lw    t2, FRAME_LAYER(sp)
        lw    a1, FRAME_X(sp)
        lw    a0, LAYER_SUMS(t2)
        lw    a2, LAYER_COLUMNS(t2)
        lw    a3, LAYER_WEIGHTS(t2)
        add   a0, a0, a5
        add   a0, a0, a5
        add   a2, a2, a1
        add   a3, a3, a5
        sub   a3, a3, a4
        addi  a5, a5, -4 * GROUP_PAIRS
        sw    a5, FRAME_LEFT(sp)
        at_most a5, zero
        srai  a5, a5, 2                 # minus the pairs that it lacks
        li    t0, -MULTIPLY_BYTES
        mul   t0, t0, a5
        la    a6, .Lmultiply
        add   a6, a6, t0
        li    t0, -SETTLE_BYTES
        mul   t0, t0, a5
        la    t1, .Lsettle
        add   t0, t0, t1
        sw    t0, FRAME_SETTLE(sp)
        each_pair clear_pair
        li    a5, BUDGET
        j     .Lcolumn

.Lmultiply:
        each_pair multiply_pair
.Lcolumn:
        beq   a1, a2, .Lgroup_done
        lb    a7, 0(a1)
        addi  a1, a1, 1
        add   a3, a3, a4
        beqz  a7, .Lcolumn
        srai  t0, a7, 31
        xor   t2, a7, t0
        sub   t2, t2, t0
        sub   a5, a5, t2
        bltz  a5, .Lspent
        jr    a6

.Lspent:
        lw    t0, FRAME_SETTLE(sp)
        li    a5, BUDGET
        sub   a5, a5, t2
        mv    t2, a6
        jr    t0

.Lsettle:
        each_pair settle_pair
        jr    t2                        # to the column that did not fit, or past the group

.Lgroup_done:
        lw    t0, FRAME_SETTLE(sp)
        lw    a5, FRAME_LEFT(sp)
        la    t2, 2f
        jr    t0
2:      bgtz  a5, .Lgroup

        lw    t0, FRAME_LAYER(sp)
        lw    a0, LAYER_SUMS(t0)
        slli  a4, a4, 1
        add   a4, a4, a0
1:      lw    t1, 4(a0)
        lw    t0, 0(a0)
        slli  t1, t1, 16
        sub   t0, t0, t1
        sw    t0, 0(a0)
        addi  a0, a0, 8
        bne   a0, a4, 1b
        frame leave
        ret
end products

        .ifndef OMIT_TRAINING
# a1 and a3 = the next masters of the even and the odd row, a4 = their word, a5 = bytes in a column.
        .macro pair_step i
        lb    t1, 2 * \i + 1(a3)
        lb    t0, 2 * \i + 1(a1)
        slli  t1, t1, 16
        add   t0, t0, t1
        sw    t0, 0(a4)
        add   a4, a4, a5
        .endm

        .macro next_masters n
        addi  a1, a1, 2 * \n
        addi  a3, a3, 2 * \n
        .endm

# refresh_pair(a0 = layer, a1 = row) writes the weights of that row and its partner.
function refresh_pair
        lw    a5, LAYER_ROWS(a0)
        lw    a2, LAYER_COLUMNS(a0)
        lw    a4, LAYER_WEIGHTS(a0)
        lw    t2, LAYER_PENDING(a0)
        ori   t1, a1, 1                 # the odd row,
        bne   t1, a5, 1f
        mv    t1, a1                    # for which a last even row stands in itself
1:      slli  t0, t1, 2
        add   t0, t0, t2
        lw    t0, 0(t0)
        bnez  t0, 2f                    # its own turn is still to come
        lw    t2, LAYER_MASTERS(a0)
        andi  a1, a1, -2
        slli  a1, a1, 1
        add   a4, a4, a1
        round_up t0, a2, ALIGNMENT
        mul   a1, a1, t0
        add   a1, a1, t2
        slli  t1, t1, 1
        mul   a3, t1, t0
        add   a3, a3, t2
        column_bytes a5
        unrolled a2, pair_step, next_masters
2:      ret
end refresh_pair

# a0 = the next byte, a3 = its pair's word, a4 = the shift to the row's half,
# a5 = bytes in a column, a6 = 32768, which returns what a negative low half has borrowed.
        .macro unpair_step i
        lw    t0, 0(a3)
        add   a3, a3, a5
        add   t0, t0, a6
        sra   t0, t0, a4
        sb    t0, \i(a0)
        .endm

        .macro next_weights n
        addi  a0, a0, \n
        .endm

# unpair_row(a0 = room for an int8 vector, a1 = layer, a2 = row) writes that row's weights, and
# returns their end.
function unpair_row
        lw    a3, LAYER_WEIGHTS(a1)
        lw    a5, LAYER_ROWS(a1)
        lw    a1, LAYER_COLUMNS(a1)
        andi  t0, a2, -2
        slli  t0, t0, 1
        add   a3, a3, t0
        andi  a4, a2, 1
        slli  a4, a4, 4
        column_bytes a5
        li    a6, 32768
        unrolled a1, unpair_step, next_weights
        ret
end unpair_row
        .endif
