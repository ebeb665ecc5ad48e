# Matrix times vector in plain RV32IM:  y[i] = sum over j of W[i][j] * x[j].
#
#     | 1 2 3 |   | 3 |   | 13 |
#     | 2 3 4 | * | 2 | = | 20 |
#     | 1 3 1 |   | 2 |   | 11 |
#
# Memory: 32-bit words; the matrix by rows, then the vector. Sums wrap.
# Ten instructions do it all, so a core tailored to this program is small:
# add addi auipc bne ecall jal jalr lw mul sw.

        .equ ROWS, 3
        .equ COLUMNS, 3
        .equ PRINT_INT, 1
        .equ PRINT_CHAR, 11
        .equ EXIT, 93

        .data
matrix: .word 1, 2, 3
        .word 2, 3, 4
        .word 1, 3, 1
vector: .word 3, 2, 2
result: .space 4 * ROWS

        .text
        .globl _start
_start: la    s0, result                # the next word to print
        mv    a0, s0
        la    a1, matrix
        addi  a2, a1, 4 * ROWS * COLUMNS
        li    a3, ROWS
        li    a4, COLUMNS
        jal   matvec

        addi  s1, s0, 4 * ROWS          # the end of the result
print:  lw    a0, 0(s0)
        li    a7, PRINT_INT
        ecall
        addi  s0, s0, 4
        li    a0, 32                    # a space between numbers,
        bne   s0, s1, 1f
        li    a0, 10                    # and a newline after the last
1:      li    a7, PRINT_CHAR
        ecall
        bne   s0, s1, print

        li    a0, 0
        li    a7, EXIT
        ecall

# matvec(a0 = y, a1 = W, a2 = x, a3 = rows, a4 = columns), for any size, zero included.
# t0 = the row's sum, t1 = the next word of x, t2 = columns left.
        .globl matvec
        .type matvec, @function
matvec: j     4f
1:      li    t0, 0
        mv    t1, a2
        mv    t2, a4
        j     3f
2:      lw    t3, 0(a1)
        lw    t4, 0(t1)
        addi  a1, a1, 4                 # here, so that mul does not wait for the load
        addi  t1, t1, 4
        mul   t3, t3, t4
        add   t0, t0, t3
        addi  t2, t2, -1
3:      bnez  t2, 2b
        sw    t0, 0(a0)
        addi  a0, a0, 4
        addi  a3, a3, -1
4:      bnez  a3, 1b
        ret
        .size matvec, . - matvec
