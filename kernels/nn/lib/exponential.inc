# The exponential and the logarithm in Q16, each right to about the last bit.

        .ifndef EXP_LIMIT
        .equ EXP_LIMIT, 12              # exp(-12) rounds to zero
        .equ LOG2_E, 0xB8AA3B29         # Q31
        .equ LN_2, 0xB17217F8           # Q32
        .equ LOG_BITS, 20

# exp(-x) = 2^-(n + f) with n + f = x log2(e). The whole part n is a shift, and 2^-f is a polynomial
# fitted to 0..1, in Q30.
#
# A loop loads the constants once, for arguments with `point` fraction bits, a register from 0 to
# 27. t2 = the least argument that gives zero; t3 to t6, a6 and a7 hold the rest.
        .macro exp_constants point
        li    t2, EXP_LIMIT
        sll   t2, t2, \point
        li    t3, 27
        sub   t3, t3, \point
        li    t4, LOG2_E
        li    t5, 7404120
        li    t6, 57281792
        li    a6, 257193590
        li    a7, 744184696
        .endm

# x = exp(-x), for x from 0 to t2. Uses t0 and t1.
        .macro exp_in_range x
        sll   t1, \x, t3
        mulhu t1, t1, t4                # Q26
        slli  t0, t1, 6                 # f, Q32
        srli  t1, t1, 26                # n
        mulhu \x, t5, t0
        .irp coefficient, t6, a6, a7
        sub   \x, \coefficient, \x
        mulhu \x, \x, t0
        .endr
        li    t0, 1 << 30
        sub   \x, t0, \x
        srli  \x, \x, 13
        srl   \x, \x, t1
        addi  \x, \x, 1
        srli  \x, \x, 1
        .endm

# The same for one unsigned x of any size. Uses all of those registers.
        .macro exp_negative x, point
        exp_constants \point
        bltu  \x, t2, .Lin_range\@
        mv    \x, t2
.Lin_range\@:
        exp_in_range \x
        .endm

        .text
# logarithm(a0 = x) returns ln x, for an unsigned x of at least ONE.
# Squaring a mantissa doubles its log2, which moves the next bit of that in front of the point.
# a0 = the mantissa, Q31, t1 = the bits of log2 x so far, t2 = bits to go.
function logarithm
        li    t1, 15
        bltz  a0, 2f
1:      addi  t1, t1, -1
        slli  a0, a0, 1
        bgtz  a0, 1b
2:      li    t2, LOG_BITS
3:      mulhu a0, a0, a0                # Q30
        srli  t0, a0, 31
        slli  t1, t1, 1
        or    t1, t1, t0
        xori  t0, t0, 1
        sll   a0, a0, t0
        addi  t2, t2, -1
        bnez  t2, 3b
        li    t0, LN_2
        mulhu a0, t1, t0
        addi  a0, a0, 1 << (LOG_BITS - 17)
        srli  a0, a0, LOG_BITS - 16
        ret
end logarithm
        .endif
