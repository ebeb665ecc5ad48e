# The exponential and the logarithm in Q16, each right to about the last bit.

        .ifndef EXP_LIMIT
        .equ EXP_LIMIT, 12              # exp(-12) rounds to zero
        .equ LOG2_E, 0xB8AA3B29         # Q31
        .equ LN_2, 0xB17217F8           # Q32
        .equ LOG_BITS, 20

# x = exp(-x), where the unsigned x has `point` fraction bits, a register from 0 to 27.
# Uses t0 to t2.
#
# exp(-x) = 2^-(n + f) with n + f = x log2(e). The whole part n is a shift, and 2^-f is a polynomial
# fitted to 0..1, in Q30.
        .macro exp_negative x, point
        srl   t0, \x, \point
        sltiu t0, t0, EXP_LIMIT
        bnez  t0, .Lin_range\@
        li    \x, 0
        j     .Ldone\@
.Lin_range\@:
        li    t0, 27
        sub   t0, t0, \point
        sll   \x, \x, t0
        li    t0, LOG2_E
        mulhu \x, \x, t0                # Q26
        slli  t1, \x, 6                 # f, Q32
        srli  t2, \x, 26                # n
        li    \x, 7404120
        .irp coefficient, 57281792, 257193590, 744184696, 1073741824
        mulhu \x, \x, t1
        li    t0, \coefficient
        sub   \x, t0, \x
        .endr
        srli  \x, \x, 13
        srl   \x, \x, t2
        addi  \x, \x, 1
        srli  \x, \x, 1
.Ldone\@:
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
