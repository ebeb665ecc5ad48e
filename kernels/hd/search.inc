# Compares a query with the rows of an item memory, and keeps every score or only the best row.
#
# A score has 64 bits. A cosine is a dot product times the two vectors' inverse norms, in Q26.
# For a sum of squares S = m / 4^j with 2^28 <= m < 2^30, the inverse norm is the words
# r = 2^45 / sqrt(m) and j. So the cosine is (dot << j1 + j2) r1 r2 >> 64, and needs no division.

# A row of the memory:
        .equ ROW_VECTOR, 0
        .equ ROW_NORM, 4                # r and j, for cosines
        .equ ROW_BYTES, 12

# What `search` does, as these words:
        .equ STAGE, 0                   # a routine that returns the query, perhaps in a better place
        .equ MEASURE, 4                 # one that returns the score of the row a1 and the query a3
        .equ QUERY_NORM, 8              # one that finds the query's inverse norm, or 0 for no cosine
        .equ KEEPS_BEST, 12

        .bss
        .balign 4
comparison:
        .space 16
query_norm:
        .space 8

        .text

# search(a0 = out, a1 = rows, a2 = length, a3 = query, a4 = workspace, a5 = how many rows)
# Writes each row's score or, with KEEPS_BEST, the number of the first row with the highest.
# s0 = out, s1 = the row, s2 = the length, s3 = the query, s4 = the workspace, s5 = a5,
# s6 = the row's number, s7 = comparison, s9:s8 = the best score.
function search
        enter 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        mv    s3, a3
        mv    s4, a4
        mv    s5, a5
        li    s6, 0
        li    s9, 0x80000000
        la    s7, comparison
        lw    t1, QUERY_NORM(s7)
        beqz  t1, 1f
        la    a0, query_norm
        mv    a1, s3
        jalr  t1
1:      lw    t1, STAGE(s7)
        mv    a1, s3
        mv    a2, s2
        mv    a4, s4
        jalr  t1
        mv    s3, a0

2:      lw    t1, MEASURE(s7)
        lw    a1, ROW_VECTOR(s1)
        mv    a2, s2
        mv    a3, s3
        mv    a4, s4
        jalr  t1
        lw    t0, QUERY_NORM(s7)
        beqz  t0, 3f
        addi  a2, s1, ROW_NORM
        la    a3, query_norm
        jal   cosine_of_dot
3:      lw    t0, KEEPS_BEST(s7)
        bnez  t0, 4f
        sw    a0, 0(s0)
        sw    a1, 4(s0)
        addi  s0, s0, 8
        j     6f
4:      blt   a1, s9, 6f
        bne   a1, s9, 5f
        bleu  a0, s8, 6f
5:      mv    s8, a0
        mv    s9, a1
        sw    s6, 0(s0)
6:      addi  s1, s1, ROW_BYTES
        addi  s6, s6, 1
        bne   s6, s5, 2b
        leave 48, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
        ret
end search

# Return in a1:a0 the cosine for the dot product a1:a0 and the inverse norms at a2 and a3.
function cosine_of_dot
        lw    t0, 4(a2)
        lw    t1, 4(a3)
        lw    a2, 0(a2)
        lw    a3, 0(a3)
        add   t0, t0, t1
        bltz  t0, 1f
        sll   a0, a0, t0
        j     2f
1:      neg   t1, t0
        srl   a0, a0, t1
        sll   a1, a1, t0
        or    a0, a0, a1
2:      mulh  a0, a0, a2
        mulh  a0, a0, a3
        srai  a1, a0, 31
        ret
end cosine_of_dot

# Write to a0 the inverse norm of the vector at a1.
function inverse_norm_of_halves
        enter 16, ra, a0
        jal   vector_sum_squares
        mv    a2, a0
        leave 16, ra, a0
        j     inverse_root
end inverse_norm_of_halves

function inverse_norm_of_bits
        li    a1, 0
        j     inverse_root
end inverse_norm_of_bits

# Write to a0 the r and j of the sum of squares a1:a2. A sum of zero has only dot products of zero,
# so any will do for it. t0 = r, t1 = j, t2 = the bit of r that is tried.
function inverse_root
        li    t1, 0
        li    t3, 1 << 30
        j     2f
1:      slli  t0, a1, 30
        srli  a2, a2, 2
        or    a2, a2, t0
        srli  a1, a1, 2
        addi  t1, t1, -1
2:      bnez  a1, 1b
        bgeu  a2, t3, 1b
        beqz  a2, 5f
        li    t3, 1 << 28
        j     4f
3:      slli  a2, a2, 2
        addi  t1, t1, 1
4:      bltu  a2, t3, 3b

5:      li    t0, 0
        li    t2, 1 << 30
        li    t3, 1 << 26
6:      or    t4, t0, t2
        mulhu t5, t4, t4
        mulhu t5, t5, a2
        bgeu  t5, t3, 7f
        mv    t0, t4
7:      srli  t2, t2, 1
        bnez  t2, 6b
        sw    t0, 0(a0)
        sw    t1, 4(a0)
        ret
end inverse_root

# More measures.

function agree_bits
        enter 16, ra
        addi  a0, sp, 4
        li    a4, 1
        li    a5, 0                     # one row has no next
        jal   matrix_agree
        lw    a0, 4(sp)
        li    a1, 0
        leave 16, ra
        ret
end agree_bits

function dot_bits
        enter 16, ra, a2
        jal   agree_bits
        leave 16, ra, a2
        slli  a0, a0, 1
        sub   a0, a0, a2
        srai  a1, a0, 31
        ret
end dot_bits

# For a row of bits and a query of int16.
function dot_bits_halves
        mv    t0, a1
        mv    a1, a3
        mv    a3, t0
        j     vector_dot_signs
end dot_bits_halves

# Stages. The unit gets the query in a scratch memory, where it does not wait for the rows, and as
# int16 if they are.

function stage_nothing
        mv    a0, a1
        ret
end stage_nothing

        .ifndef SCALAR
function stage_bits
        lw    a0, SPARE_A(a4)
        addi  a2, a2, 7
        srli  a2, a2, 3
        j     vector_copy               # which leaves a0 as it is
end stage_bits

function stage_halves
        lw    a0, SPARE_HALVES(a4)
        slli  a2, a2, 1
        j     vector_copy
end stage_halves
        .endif
