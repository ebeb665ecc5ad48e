# What compiler output relies on without asking for it. A routine is assembled only if the program
# needs it and does not define it, and then NEED_name is defined. They are short, not fast.

    .macro routine name
    .globl \name
    .type \name, @function
\name:
    .endm

    .text

.ifdef NEED__start              # Set up thread-local data and run the constructors, then main.
    routine _start
    addi sp, sp, -16
    sw   a0, 0(sp)
    sw   a1, 4(sp)
    la   tp, __tls_base
    la   s0, __init_array_start
    la   s1, __init_array_end
1:  beq  s0, s1, 2f
    lw   t1, 0(s0)
    addi s0, s0, 4
    jalr t1
    j    1b
2:  lw   a0, 0(sp)
    lw   a1, 4(sp)
    call main
    mv   s2, a0
    la   s0, __fini_array_start
    la   s1, __fini_array_end
3:  beq  s0, s1, 4f
    addi s1, s1, -4
    lw   t1, 0(s1)
    jalr t1
    j    3b
4:  mv   a0, s2
    li   a7, 93
    ecall
.endif

.ifdef NEED_memcpy              # (to, from, size) -> to
    routine memcpy
    mv   t1, a0
    add  a2, a1, a2
    beq  a1, a2, 2f
1:  lbu  t2, 0(a1)
    addi a1, a1, 1
    sb   t2, 0(t1)
    addi t1, t1, 1
    bne  a1, a2, 1b
2:  ret
.endif

.ifdef NEED_memmove             # (to, from, size) -> to
    routine memmove
    li   t0, 1                  # the step: forwards, unless that would overwrite the source
    mv   t1, a0
    bgeu a1, a0, 2f
    li   t0, -1
    addi t2, a2, -1
    add  t1, t1, t2
    add  a1, a1, t2
    j    2f
1:  lbu  t2, 0(a1)
    add  a1, a1, t0
    sb   t2, 0(t1)
    add  t1, t1, t0
    addi a2, a2, -1
2:  bnez a2, 1b
    ret
.endif

.ifdef NEED_memset              # (to, byte, size) -> to
    routine memset
    add  a2, a0, a2
    beq  a0, a2, 2f
1:  addi a2, a2, -1
    sb   a1, 0(a2)
    bne  a0, a2, 1b
2:  ret
.endif

.ifdef NEED_memcmp              # (first, second, size) -> the first difference
    routine memcmp
    mv   t0, a0
    add  a2, a1, a2
    li   a0, 0
1:  beq  a1, a2, 2f
    lbu  a0, 0(t0)
    lbu  t1, 0(a1)
    addi t0, t0, 1
    addi a1, a1, 1
    sub  a0, a0, t1
    beqz a0, 1b
2:  ret
.endif

.ifdef NEED_strlen              # (string) -> its length
    routine strlen
    addi t0, a0, 1
1:  lbu  t1, 0(a0)
    addi a0, a0, 1
    bnez t1, 1b
    sub  a0, a0, t0
    ret
.endif

# At -Os, a 64-bit shift is a call: (low, high, count) -> (low, high). Bits move out of `from` and
# into `to`. `within` shifts a word in that direction, and `across` in the other.
    .macro shift64 name, from, to, within, across, signed=0
    .ifdef NEED_\name
    routine \name
    andi t0, a2, 32
    bnez t0, 1f
    not  t0, a2
    \across t1, \from, 1        # in two steps, so that a count of zero carries nothing
    \across t1, t1, t0
    \within \to, \to, a2
    or   \to, \to, t1
    .if \signed
    sra  \from, \from, a2
    ret
1:  sra  \to, \from, a2
    srai \from, \from, 31
    .else
    \within \from, \from, a2
    ret
1:  \within \to, \from, a2
    li   \from, 0
    .endif
    ret
    .endif
    .endm

    shift64 __ashldi3, a0, a1, sll, srl
    shift64 __lshrdi3, a1, a0, srl, sll
    shift64 __ashrdi3, a1, a0, srl, sll, signed=1

# 64-bit division: (low, high, divisor's low, divisor's high) -> (low, high).
    .macro negate_if sign, low, high    # `sign` is 0 or -1
    xor  \low, \low, \sign
    xor  \high, \high, \sign
    sub  \low, \low, \sign
    seqz t2, \low
    and  t2, t2, \sign
    add  \high, \high, t2
    .endm

    .macro shift_in to, from
    slli \to, \to, 1
    srli t2, \from, 31
    or   \to, \to, t2
    .endm

    .macro divide64 name, signed, remainder
    .ifdef NEED_\name
    routine \name
    .if \signed
    srai t3, a1, 31
    srai t4, a3, 31
    negate_if t3, a0, a1
    negate_if t4, a2, a3
    .endif
    li   a5, 0                  # a4 and a5 collect the remainder
    or   t1, a1, a3
    bnez t1, 1f
    remu a4, a0, a2
    divu a0, a0, a2
    j    5f
1:  li   a4, 0
    li   t1, 64                 # long division: the quotient's bits replace the dividend's
2:  shift_in a5, a4
    shift_in a4, a1
    shift_in a1, a0
    slli a0, a0, 1
    bltu a5, a3, 4f
    sltu t2, a4, a2
    bne  a5, a3, 3f
    bnez t2, 4f
3:  sub  a4, a4, a2
    sub  a5, a5, a3
    sub  a5, a5, t2
    ori  a0, a0, 1
4:  addi t1, t1, -1
    bnez t1, 2b
5:
    .if \remainder
    mv   a0, a4
    mv   a1, a5
    .elseif \signed
    xor  t3, t3, t4
    .endif
    .if \signed
    negate_if t3, a0, a1
    .endif
    ret
    .endif
    .endm

    divide64 __udivdi3, signed=0, remainder=0
    divide64 __umoddi3, signed=0, remainder=1
    divide64 __divdi3, signed=1, remainder=0
    divide64 __moddi3, signed=1, remainder=1

# GCC's built-in functions on bits. Each is a macro on a0, and if `wide`, on a1 too.
    .macro ones word
    srli t0, \word, 1
    li   t1, 0x55555555
    and  t0, t0, t1
    sub  \word, \word, t0       # a sum in each pair of bits,
    srli t0, \word, 2
    li   t1, 0x33333333
    and  t0, t0, t1
    and  \word, \word, t1
    add  \word, \word, t0       # in each four,
    srli t0, \word, 4
    add  \word, \word, t0
    li   t1, 0x0f0f0f0f
    and  \word, \word, t1       # in each byte,
    li   t1, 0x01010101
    mul  \word, \word, t1       # and of all four in the top one
    srli \word, \word, 24
    .endm

    .macro popcount wide
    ones a0
    .if \wide
    ones a1
    add  a0, a0, a1
    .endif
    .endm

    .macro parity wide
    popcount \wide
    andi a0, a0, 1
    .endm

    .macro ctz wide             # count the bits of ~x & (x - 1)
    .if \wide
    seqz t0, a0
    sub  t0, a1, t0
    not  a1, a1
    and  a1, a1, t0
    .endif
    addi t0, a0, -1
    not  a0, a0
    and  a0, a0, t0
    popcount \wide
    .endm

    .macro ffs wide
    mv   t2, a0
    .if \wide
    or   t2, t2, a1
    .endif
    ctz  \wide
    snez t2, t2
    addi a0, a0, 1
    mul  a0, a0, t2
    .endm

    .macro zeros_above word     # fill in below the highest one, and invert
    .irp distance, 1, 2, 4, 8, 16
    srli t0, \word, \distance
    or   \word, \word, t0
    .endr
    not  \word, \word
    .endm

    .macro clz wide
    .if \wide
    snez t0, a1
    neg  t0, t0
    or   a0, a0, t0
    zeros_above a1
    .endif
    zeros_above a0
    popcount \wide
    .endm

    .macro swap_bytes to, from
    li   \to, 0
    .rept 4
    slli \to, \to, 8
    andi t0, \from, 0xff
    or   \to, \to, t0
    srli \from, \from, 8
    .endr
    .endm

    .macro bswap wide
    mv   t1, a0
    .if \wide
    swap_bytes a0, a1
    swap_bytes a1, t1
    .else
    swap_bytes a0, t1
    .endif
    .endm

    .macro built_in name, body, wide
    .ifdef NEED_\name
    routine \name
    \body \wide
    ret
    .endif
    .endm

    .irp body, popcount, parity, ctz, ffs, clz, bswap
    built_in __\body\()si2, \body, 0
    built_in __\body\()di2, \body, 1
    .endr
