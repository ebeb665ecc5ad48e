# Decimal text to the nearest double, exactly, as Python's `float` reads it.
#
# The digits become a long whole number of 16-bit limbs, least significant first, from a3 up to a2.
# A positive exponent multiplies it by ten again and again. For a negative one it gets limbs after
# the binary point, and is divided. Its top 64 bits are then rounded.

        .equ MAX_DIGITS, 64
# Beyond these exponents, every number of so many digits is zero or too large.
        .equ LEAST_POWER, -400
        .equ GREATEST_POWER, 310
# Limbs after the point: these, which keep 64 bits, and one for each four decimal places.
        .equ GUARD_LIMBS, 5
        .equ FRACTION_BYTES, 2 * (GUARD_LIMBS - LEAST_POWER / 4)
        .equ LIMB_BYTES, FRACTION_BYTES + MAX_DIGITS + GREATEST_POWER / 2 + 3
        .equ GREATEST_DIVISOR, 10000

# t1 = the digit at a6; or go to `otherwise`. Leaves 10 in t0.
        .macro digit otherwise
        lbu   t1, 0(a6)
        li    t0, 10
        addi  t1, t1, -'0'
        bgeu  t1, t0, \otherwise
        .endm

        .text

# Read the number at a0 into a1:a0, and return in a6 where it ends, or 0 if there is none.
# a4 = the power of ten, a5 = the sign, a7 = the digits so far, t5 = 1 after the point.
function read_decimal
        enter 16, ra
        mv    a6, a0
        jal   read_sign
        mv    a5, a0
        la    a3, limbs + FRACTION_BYTES
        mv    a2, a3
        li    a4, 0
        li    a7, 0
        li    t5, 0
1:      digit 2f
        li    t2, MAX_DIGITS
        beq   a7, t2, .Lno_number
        addi  a7, a7, 1
        sub   a4, a4, t5
        jal   multiply_limbs
3:      addi  a6, a6, 1
        j     1b
2:      bnez  t5, 4f
        li    t5, 1
        li    t0, '.' - '0'
        beq   t1, t0, 3b
4:      beqz  a7, .Lno_number

# An e without digits is no exponent. It may be the start of a unit.
        ori   t1, t1, 'e' - 'E'
        li    t0, 'e' - '0'
        bne   t1, t0, .Lread
        mv    a7, a6
        addi  a6, a6, 1
        jal   read_sign
        li    t2, 0
5:      digit 6f
        addi  a6, a6, 1
        mv    a7, a6
        srli  t3, t2, 16
        bnez  t3, 5b                    # it is far out of range already
        mul   t2, t2, t0
        add   t2, t2, t1
        j     5b
6:      mv    a6, a7
        xor   t2, t2, a0
        sub   t2, t2, a0
        add   a4, a4, t2
        li    t0, LEAST_POWER
        at_least a4, t0
        li    t0, GREATEST_POWER
        at_most a4, t0

.Lread: li    a0, 0
        li    a1, 0
        beq   a2, a3, .Lreturn
        jal   apply_power
        jal   top_of_limbs
        jal   round_double
        j     .Lreturn
.Lno_number:
        li    a6, 0
.Lreturn:
        leave 16, ra
        ret
end read_decimal

# Pass any sign at a6, and return -1 for a minus, or else 0.
function read_sign
        lbu   t1, 0(a6)
        li    a0, 0
        li    t0, '+'
        beq   t1, t0, 1f
        li    t0, '-'
        bne   t1, t0, 2f
        li    a0, -1
1:      addi  a6, a6, 1
2:      ret
end read_sign

# The limbs times t0, plus t1. Both are below 2^16.
function multiply_limbs
        mv    t2, a3
        j     2f
1:      lhu   t3, 0(t2)
        addi  t2, t2, 2
        mul   t3, t3, t0
        add   t3, t3, t1
        sh    t3, -2(t2)
        srli  t1, t3, 16
2:      bne   t2, a2, 1b
        beqz  t1, 3f
        sh    t1, 0(a2)
        addi  a2, a2, 2
3:      ret
end multiply_limbs

# Add the limbs after the point, and multiply by 10^a4. A remainder leaves a7 other than zero.
function apply_power
        enter 16, ra
1:      blez  a4, 2f
        li    t0, 10
        li    t1, 0
        jal   multiply_limbs
        addi  a4, a4, -1
        j     1b
2:      srai  t0, a4, 2
        addi  t0, t0, -GUARD_LIMBS
3:      addi  a3, a3, -2
        addi  t0, t0, 1
        sh    zero, 0(a3)
        bnez  t0, 3b

        li    a7, 0
        li    t4, 10
        li    t5, GREATEST_DIVISOR
        j     7f
4:      li    t0, 1                     # the divisor
5:      mul   t0, t0, t4
        addi  a4, a4, 1
        beq   t0, t5, 8f
        bnez  a4, 5b
8:      li    t1, 0                     # the remainder
        mv    t2, a2
6:      lhu   t3, -2(t2)
        slli  t1, t1, 16
        addi  t2, t2, -2
        or    t1, t1, t3
        divu  t3, t1, t0
        sh    t3, 0(t2)
        mul   t3, t3, t0
        sub   t1, t1, t3
        bne   t2, a3, 6b
        or    a7, a7, t1
        lhu   t3, -2(a2)
        bnez  t3, 7f
        addi  a2, a2, -2
7:      bnez  a4, 4b
        leave 16, ra
        ret
end apply_power

# Unpack the limbs into the significand a1:a0 and the exponent a4.
function top_of_limbs
        enter 16, ra
        la    t0, limbs + FRACTION_BYTES
        sub   a4, a2, t0
        slli  a4, a4, 3
        addi  a4, a4, DOUBLE_BIAS - 1
        lh    t2, -2(a2)
        slli  t2, t2, 16
        li    t0, 1
        j     2f
1:      slli  t2, t2, 1                 # find the factor that sets the top bit
        slli  t0, t0, 1
        addi  a4, a4, -1
2:      bgez  t2, 1b
        li    t1, 0
        jal   multiply_limbs
        .macro two_limbs rd, offset
        lhu   \rd, \offset + 2(a2)
        lhu   t0, \offset(a2)
        slli  \rd, \rd, 16
        or    \rd, \rd, t0
        .endm
        addi  a2, a2, -8
        two_limbs a1, 4
        two_limbs a0, 0
        j     4f
3:      lhu   t0, 0(a3)
        addi  a3, a3, 2
        or    a7, a7, t0
4:      bne   a3, a2, 3b
        snez  a7, a7
        or    a0, a0, a7
        leave 16, ra
        ret
end top_of_limbs
