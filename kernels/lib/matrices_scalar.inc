# The baseline's matrix products, which take nearly all of its time; see vectors_xhd.inc.
#
# The Hadamard transform does four stages in registers, a dot product shares each load of the vector
# among four rows, and bits are counted by carry-save adders.

        .text

        .macro transform_4 p, q, r, s
        sub   t0, \p, \q
        add   t1, \p, \q
        add   \p, \r, \s
        sub   \q, \r, \s
        sub   \r, t1, \p
        add   \p, t1, \p
        sub   \s, t0, \q
        add   \q, t0, \q
        .endm

        .macro transform_16 e0, e1, e2, e3, e4, e5, e6, e7, e8, e9, ea, eb, ec, ed, ee, ef
        transform_4 \e0, \e1, \e2, \e3
        transform_4 \e4, \e5, \e6, \e7
        transform_4 \e8, \e9, \ea, \eb
        transform_4 \ec, \ed, \ee, \ef
        transform_4 \e0, \e4, \e8, \ec
        transform_4 \e1, \e5, \e9, \ed
        transform_4 \e2, \e6, \ea, \ee
        transform_4 \e3, \e7, \eb, \ef
        .endm

# Load or store `registers` at `pointer`, `step` bytes apart.
        .macro each_half operation, pointer, step, registers:vararg
        .set .Loffset, 0
        .irp register, \registers
        \operation \register, .Loffset(\pointer)
        .set .Loffset, .Loffset + \step
        .endr
        .endm

        .macro sixteen_halves operation, pointer, step
        each_half \operation, \pointer, \step, s0,s1,s2,s3,s4,s5,s6,s7,s8,s9,s10,s11,t3,t4,t5,t6
        .endm

# Give four values the signs in t2's bits from `bit` on, by the table at a7.
        .macro four_signs bit, p, q, r, s
        .if \bit
        srli  t0, t2, \bit - 2
        .else
        slli  t0, t2, 2
        .endif
        andi  t0, t0, 60
        add   t0, t0, a7
        lb    t1, 0(t0)
        lb    a4, 1(t0)
        mul   \p, \p, t1
        lb    t1, 2(t0)
        lb    t0, 3(t0)
        mul   \q, \q, a4
        mul   \r, \r, t1
        mul   \s, \s, t0
        .endm

        .ifndef OMIT_HYPERVECTORS
        .ifndef COMPACT
        .section .rodata
signs_of_nibbles:
        .irp bits, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .byte 1 - (\bits << 1 & 2), 1 - (\bits & 2), 1 - (\bits >> 1 & 2), 1 - (\bits >> 2 & 2)
        .endr
        .text

# Works in place at a0: four stages on neighbours, four on values 16 apart, then two or one at a
# time. a2 = the end, a3 = bytes between the values that those last stages combine.
function vector_hadamard
        enter 48, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        slli  a2, a2, 1
        add   a2, a2, a0
        la    a7, signs_of_nibbles
        mv    a5, a0
1:      lhu   t2, 0(a3)
        sixteen_halves lh, a1, 2
        four_signs 0, s0, s1, s2, s3
        four_signs 4, s4, s5, s6, s7
        four_signs 8, s8, s9, s10, s11
        four_signs 12, t3, t4, t5, t6
        transform_16 s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, t3, t4, t5, t6
        sixteen_halves sh, a5, 2
        addi  a3, a3, 2
        addi  a1, a1, 32
        addi  a5, a5, 32
        bne   a5, a2, 1b

        mv    a5, a0
2:      addi  a6, a5, 32
3:      sixteen_halves lh, a5, 32
        transform_16 s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, t3, t4, t5, t6
        sixteen_halves sh, a5, 32
        addi  a5, a5, 2
        bne   a5, a6, 3b
        addi  a5, a5, 512 - 32
        bne   a5, a2, 2b

        li    a3, 512
4:      sub   t0, a2, a0
        beq   a3, t0, 9f
        mv    a4, a0
        srli  t0, t0, 1
        beq   a3, t0, 7f
5:      add   a5, a4, a3
        add   a6, a5, a3
        add   a7, a6, a3
        mv    a1, a5
6:      .irp offset, 0, 2, 4, 6, 8, 10, 12, 14
        lh    s0, \offset(a4)
        lh    s1, \offset(a5)
        lh    s2, \offset(a6)
        lh    s3, \offset(a7)
        transform_4 s0, s1, s2, s3
        sh    s0, \offset(a4)
        sh    s1, \offset(a5)
        sh    s2, \offset(a6)
        sh    s3, \offset(a7)
        .endr
        .irp pointer, a4, a5, a6, a7
        addi  \pointer, \pointer, 16
        .endr
        bne   a4, a1, 6b
        mv    a4, a7
        bne   a4, a2, 5b
        slli  a3, a3, 2
        j     4b

7:      add   a5, a4, a3
8:      each_half lh, a4, 2, s0, s1, s2, s3
        each_half lh, a5, 2, s4, s5, s6, s7
        .macro store_pair offset, p, q
        add   t0, \p, \q
        sub   t1, \p, \q
        sh    t0, \offset(a4)
        sh    t1, \offset(a5)
        .endm
        store_pair 0, s0, s4
        store_pair 2, s1, s5
        store_pair 4, s2, s6
        store_pair 6, s3, s7
        addi  a4, a4, 8
        addi  a5, a5, 8
        bne   a5, a2, 8b
9:      leave 48, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        ret
end vector_hadamard
        .endif
        .endif

# Each row of a group has a pointer, a sum and a product: s0, s4 and t3 for the first, and so on.
        .macro each_row rows, step, argument
        \step s0, s4, t3, \argument
        .if \rows > 1
        \step s1, s5, t4, \argument
        .endif
        .if \rows > 2
        \step s2, s6, t5, \argument
        \step s3, s7, t6, \argument
        .endif
        .endm

        .macro row_begin pointer, sum, product, stride
        mv    \pointer, a1
        li    \sum, 0
        add   a1, a1, \stride
        .endm

        .macro row_load pointer, sum, product, offset
        lb    \product, \offset(\pointer)
        .endm

        .macro row_add pointer, sum, product, element
        mul   \product, \product, t0
        add   \sum, \sum, \product
        .endm

        .macro row_advance pointer, sum, product, bytes
        addi  \pointer, \pointer, \bytes
        .endm

        .macro row_finish pointer, sum, product, out
        sw    \sum, 0(\out)
        addi  \out, \out, 4
        .endm

# Take `rows` rows at a time, while there are as many left. The vector's elements have `size` bytes
# and the rows' have `bits` bits.
        .macro dot_groups rows, load_vector, size, bits, load, add, finish
1:      li    t0, \rows
        blt   a4, t0, 3f
        sub   a4, a4, t0
        each_row \rows, row_begin, a5
        mv    t1, a3
2:      .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \load_vector t0, \size * \i(t1)
        each_row \rows, \load, \i
        each_row \rows, \add, \i
        .endr
        each_row \rows, row_advance, 2*\bits
        addi  t1, t1, 16 * \size
        bltu  t1, a2, 2b
        each_row \rows, \finish, a0
        j     1b
3:
        .endm

        .macro dot_rows name, load_vector, size, steps:vararg
        function \name
        enter 32, s0, s1, s2, s3, s4, s5, s6, s7
        .if \size == 2
        slli  a2, a2, 1
        .endif
        add   a2, a3, a2
        dot_groups 4, \load_vector, \size, \steps
        dot_groups 2, \load_vector, \size, \steps
        dot_groups 1, \load_vector, \size, \steps
        leave 32, s0, s1, s2, s3, s4, s5, s6, s7
        ret
        end \name
        .endm

        dot_rows matrix_dot, lb, 1, 8, row_load, row_add, row_finish

# 32 full adders at once: `sum` += p + q, overflowing into `carry`, which may be p or q.
        .macro carry_save carry, sum, p, q
        xor   t0, \p, \q
        and   \carry, \p, \q
        and   t1, \sum, t0
        xor   \sum, \sum, t0
        or    \carry, \carry, t1
        .endm

# Add the differing bits of two words into the ones, s0.
        .macro differing_pair carry, offset
        lw    t0, \offset(a6)
        lw    t2, \offset(a7)
        lw    t1, \offset + 4(a6)
        lw    t3, \offset + 4(a7)
        xor   t2, t2, t0
        xor   t3, t3, t1
        carry_save \carry, s0, t2, t3
        .endm

        .macro load_count_masks
        li    s4, 0x55555555
        li    s5, 0x33333333
        li    s6, 0x0F0F0F0F
        li    s7, 0x01010101
        .endm

# s3 += the bits set in `word`. s4 to s7 hold the masks.
        .macro count_ones word
        srli  t0, \word, 1
        and   t0, t0, s4
        sub   t0, \word, t0
        srli  t1, t0, 2
        and   t0, t0, s5
        and   t1, t1, s5
        add   t0, t0, t1
        srli  t1, t0, 4
        add   t0, t0, t1
        and   t0, t0, s6
        mul   t0, t0, s7
        srli  t0, t0, 24
        add   s3, s3, t0
        .endm

        .ifndef OMIT_HYPERVECTORS
        .ifdef COMPACT
        .include "compact_scalar.inc"
        .else
# The Harley-Seal count: s0, s1 and s2 hold the ones, twos and fours of 32 counters, and only the
# eights that overflow are counted in the loop.
function matrix_agree
        enter 48, s0, s1, s2, s3, s4, s5, s6, s7, s8
        load_count_masks
        addi  s8, a2, 7
        srli  s8, s8, 3
        add   s8, s8, a3                # the vector's end
1:      mv    a6, a1
        mv    a7, a3
        .irp count, s0, s1, s2, s3
        li    \count, 0
        .endr
2:      differing_pair t4, 0
        differing_pair t5, 8
        carry_save t6, s1, t4, t5
        differing_pair t4, 16
        differing_pair t5, 24
        carry_save t5, s1, t4, t5
        carry_save t6, s2, t5, t6
        count_ones t6
        addi  a6, a6, 32
        addi  a7, a7, 32
        bltu  a7, s8, 2b
        .irp count, s2, s1, s0
        slli  s3, s3, 1
        count_ones \count
        .endr
        sub   s3, a2, s3
        sw    s3, 0(a0)
        addi  a0, a0, 4
        add   a1, a1, a5
        addi  a4, a4, -1
        bnez  a4, 1b
        leave 48, s0, s1, s2, s3, s4, s5, s6, s7, s8
        ret
end matrix_agree
        .endif
        .endif
