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
