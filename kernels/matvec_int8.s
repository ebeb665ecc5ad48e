# Matrix times vector on the hypervector unit:  y[i] = sum over j of W[i][j] * x[j].
#
# One hv.dot.b does a whole row, 32 products a cycle at 256 lanes; matrix_dot is the loop around it.
# Memory: W and x are int8, and y is int32. x and each row of W start on a multiple of ALIGNMENT.
# A memory gives one line a cycle, so that rate needs x in a scratch memory, apart from W.

        .include "lib/common.inc"

        .equ ROWS, 3
        .equ COLUMNS, 3

        .macro row values:vararg
        .byte \values
        .balign ALIGNMENT
        .endm

        .data
        .balign ALIGNMENT
matrix: row   1, 2, 3
        row   2, 3, 4
        row   1, 3, 1
result: .space 4 * ROWS

        .section .scratch0, "aw"
        .balign ALIGNMENT
vector: row   3, 2, 2

        .text
function _start
        la    a0, result
        la    a1, matrix
        la    a2, vector
        li    a3, ROWS
        li    a4, COLUMNS
        jal   matvec_int8

        la    s0, result                # the next word to print
        addi  s1, s0, 4 * ROWS
        j     2f
1:      print_text " "
2:      lw    a0, 0(s0)
        host_call PRINT_INT
        addi  s0, s0, 4
        bne   s0, s1, 1b
        print_text "\n"
        li    a0, 0
        host_call EXIT
end _start

# matvec_int8(a0 = y, a1 = W, a2 = x, a3 = rows, a4 = columns), for any size, zero included.
function matvec_int8
        beqz  a3, 1f
        mv    t0, a3
        mv    a3, a2
        mv    a2, a4
        round_up a5, a4, ALIGNMENT
        mv    a4, t0
        j     matrix_dot
1:      ret
end matvec_int8

        .include "lib/vectors_xhd.inc"
