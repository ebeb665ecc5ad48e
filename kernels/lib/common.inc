# Constants and macros that the kernels share.

        .equ PRINT_INT, 1
        .equ PRINT_STRING, 4
        .equ PRINT_CHAR, 11
        .equ EXIT, 93

# Every vector starts on a multiple of this many bytes.
        .equ ALIGNMENT, 128

# A wide counter keeps this many bits in its low half.
        .equ LOW_BITS, 14
# matrix_project drops this many bits of each sum.
        .equ PROJECTION_SHIFT, 2

        .macro function name
        .globl \name
        .type \name, @function
\name:
        .endm

        .macro end name
        .size \name, . - \name
        .endm

        .macro frame_slots operation, registers:vararg
        .set .Lslot, 0
        .irp register, \registers
        \operation \register, .Lslot(sp)
        .set .Lslot, .Lslot + 4
        .endr
        .endm

# Open a stack frame of `size` bytes, a multiple of 16, and save registers in it.
        .macro enter size, registers:vararg
        addi  sp, sp, -\size
        frame_slots sw, \registers
        .endm

# Undo `enter`, given the same arguments.
        .macro leave size, registers:vararg
        frame_slots lw, \registers
        addi  sp, sp, \size
        .endm

# rd = rs rounded up to a multiple of `step`, a power of two.
        .macro round_up rd, rs, step
        addi  \rd, \rs, \step - 1
        andi  \rd, \rd, -\step
        .endm

# rd = the greater or the lesser of rd and rs, with signs.
        .macro at_least rd, rs
        bge   \rd, \rs, .Lenough\@
        mv    \rd, \rs
.Lenough\@:
        .endm

        .macro at_most rd, rs
        ble   \rd, \rs, .Lwithin\@
        mv    \rd, \rs
.Lwithin\@:
        .endm

# Step Marsaglia's xorshift32, whose state is never zero. Uses t2.
        .macro next_random state
        slli  t2, \state, 13
        xor   \state, \state, t2
        srli  t2, \state, 17
        xor   \state, \state, t2
        slli  t2, \state, 5
        xor   \state, \state, t2
        .endm

        .macro host_call number
        li    a7, \number
        ecall
        .endm

        .macro print_text text
        .section .rodata
.Ltext\@:
        .asciz "\text"
        .text
        la    a0, .Ltext\@
        host_call PRINT_STRING
        .endm
