# IEEE double precision, rounded to nearest even, so that scaling gives the very bits that NumPy does.
#
# Operands are in a1:a0 and a3:a2, and the result is in a1:a0. All numbers are finite: a result that
# is too large stays just below infinity, and a zero may lose its sign.
#
# Unpacked, a number is a 64-bit significand times 2^(exponent - UNPACKED_BIAS). Its lowest bit is
# sticky: it is set if any bit below it was.

        .equ DOUBLE_BIAS, 1023
        .equ UNPACKED_BIAS, DOUBLE_BIAS + 63
        .equ MAX_EXPONENT, 2046
        .equ ZERO_EXPONENT, -2000       # below that of every other number
        .equ SIGN_BIT, 1 << 31

        .macro load_double high, low, base
        lw    \low, 0(\base)
        lw    \high, 4(\base)
        .endm

# Uses t0.
        .macro shift_left high, low, bits
        srli  t0, \low, 32 - \bits
        slli  \high, \high, \bits
        slli  \low, \low, \bits
        or    \high, \high, t0
        .endm

# Go to `label` if the first pair is less than the second, without signs.
        .macro branch_if_less high, low, other_high, other_low, label
        bltu  \high, \other_high, \label
        bne   \high, \other_high, .Lnot_less\@
        bltu  \low, \other_low, \label
.Lnot_less\@:
        .endm

        .text

# Unpack a1:a0 into a significand whose top bit is set, with the exponent in a4, and then exchange
# those three with a3:a2 and a6. Two calls unpack both operands. The return address is in t0.
function unpack_and_swap
        slli  a4, a1, 1
        srli  a4, a4, 21
        srli  t1, a0, 21
        slli  a1, a1, 11
        slli  a0, a0, 11
        or    a1, a1, t1
        li    t1, SIGN_BIT
        beqz  a4, 1f
        or    a1, a1, t1                # the hidden bit
        j     3f
1:      li    a4, ZERO_EXPONENT
        or    t1, a0, a1
        beqz  t1, 3f
        li    a4, 1
2:      srli  t1, a0, 31                # a subnormal number
        slli  a1, a1, 1
        slli  a0, a0, 1
        or    a1, a1, t1
        addi  a4, a4, -1
        bgez  a1, 2b
3:      j     swap_operands
end unpack_and_swap

function swap_operands
        .macro swap first, second
        mv    t1, \first
        mv    \first, \second
        mv    \second, t1
        .endm
        swap  a0, a2
        swap  a1, a3
        swap  a4, a6
        jr    t0
end swap_operands

# Shift the significand a1:a0 right until its exponent a4 is at least t1. Returns through t0.
function raise_exponent
1:      sub   t2, t1, a4
        blez  t2, 2f
        li    t3, 31
        at_most t2, t3
        add   a4, a4, t2
        neg   t3, t2
        sll   t4, a0, t3
        srl   a0, a0, t2
        snez  t4, t4
        sll   t3, a1, t3
        srl   a1, a1, t2
        or    a0, a0, t4
        or    a0, a0, t3
        bnez  a1, 1b
        sltiu t2, a0, 2
        beqz  t2, 1b
        at_least a4, t1                 # only the sticky bit is left
2:      jr    t0
end raise_exponent

# Pack the significand a1:a0, the exponent a4 and the sign bit in a5.
function round_double
        or    t0, a0, a1
        beqz  t0, 3f
        bltz  a1, 2f
1:      shift_left a1, a0, 1
        addi  a4, a4, -1
        bgez  a1, 1b
2:      li    t1, 1
        jal   t0, raise_exponent
        andi  t1, a0, 0x7FF
        slli  t0, a1, 21
        srli  a0, a0, 11
        srli  a1, a1, 11
        or    a0, a0, t0
        andi  t0, a0, 1
        add   t1, t1, t0
        addi  t1, t1, 0x3FF
        srli  t1, t1, 11                # 1 above a half, and at a half if the result is odd
        add   a0, a0, t1
        sltu  t1, a0, t1
        add   a1, a1, t1
        li    t0, MAX_EXPONENT
        at_most a4, t0
        addi  a4, a4, -1                # the hidden bit adds one
        slli  a4, a4, 20
        add   a1, a1, a4
        srli  a5, a5, 31
        slli  a5, a5, 31
        or    a1, a1, a5
3:      ret
end round_double

# a7 is negative if the operands' signs differ, so that their magnitudes add up.
function double_subtract
        xor   a7, a1, a3
        not   a5, a3
        jal   t0, unpack_and_swap
        jal   t0, unpack_and_swap
        blt   a4, a6, 2f
        bne   a4, a6, 1f
        branch_if_less a1, a0, a3, a2, 2f
1:      not   a5, a5                    # the first is the larger, and gives the sign
        xor   a5, a5, a7
        jal   t0, swap_operands
2:      addi  t1, a6, 1                 # leaves room for a carry
        jal   t0, raise_exponent
        slli  t0, a3, 31
        srli  a2, a2, 1
        srli  a3, a3, 1
        or    a2, a2, t0
        bltz  a7, 3f
        snez  t0, a0
        neg   a0, a0
        neg   a1, a1
        sub   a1, a1, t0
3:      add   a0, a0, a2
        sltu  t0, a0, a2
        add   a1, a1, a3
        add   a1, a1, t0
        j     round_double
end double_subtract

# The product's four words are a1, a0, t1 and t2.
function double_multiply
        xor   a5, a1, a3
        jal   t0, unpack_and_swap
        jal   t0, unpack_and_swap
        add   a4, a4, a6
        addi  a4, a4, 64 - UNPACKED_BIAS
        mul   t2, a0, a2
        mulhu t1, a0, a2
        mul   t3, a0, a3
        mulhu t4, a0, a3
        mul   t5, a1, a2
        mulhu t6, a1, a2
        mul   a0, a1, a3
        mulhu a1, a1, a3
        .macro add_cross_term high, low
        add   t1, t1, \low
        sltu  t0, t1, \low
        add   \high, \high, t0
        add   a0, a0, \high
        sltu  t0, a0, \high
        add   a1, a1, t0
        .endm
        add_cross_term t4, t3
        add_cross_term t6, t5
        or    t1, t1, t2
        snez  t1, t1
        or    a0, a0, t1
        j     round_double
end double_multiply

# Long division, until the quotient t2:t1 has 56 bits. The divisor is not zero.
function double_divide
        xor   a5, a1, a3
        jal   t0, unpack_and_swap
        jal   t0, unpack_and_swap
        beqz  a1, 3f
        sub   a4, a4, a6
        addi  a4, a4, UNPACKED_BIAS + 1
        li    t1, 0
        li    t2, 0
        li    t3, 1 << 23
        li    t4, 0                     # the bit that was shifted out of the remainder
1:      shift_left t2, t1, 1
        bnez  t4, 4f
        branch_if_less a1, a0, a3, a2, 2f
4:      sltu  t0, a0, a2
        sub   a0, a0, a2
        sub   a1, a1, a3
        sub   a1, a1, t0
        addi  t1, t1, 1
2:      srli  t4, a1, 31
        shift_left a1, a0, 1
        addi  a4, a4, -1
        bltu  t2, t3, 1b
        or    a0, a0, a1
        or    a0, a0, t4
        snez  a0, a0
        or    a0, a0, t1
        mv    a1, t2
        j     round_double
3:      ret
end double_divide

# For a number below 2^30 in size: a0 = the nearest whole number, and a1 = its size, rounded down.
function double_to_integer
        srai  a5, a1, 31
        jal   t0, unpack_and_swap
        jal   t0, swap_operands
        li    t1, UNPACKED_BIAS - 32
        jal   t0, raise_exponent
        andi  t0, a1, 1
        or    a0, a0, t0
        li    t0, SIGN_BIT
        sltu  a0, t0, a0
        add   a0, a0, a1
        xor   a0, a0, a5
        sub   a0, a0, a5
        ret
end double_to_integer
