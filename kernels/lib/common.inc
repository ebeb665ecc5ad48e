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

# `rvhd export` defines UNUSED_name for each function that it finds no way to, which then goes to a
# section that is not loaded.
        .macro function name
        .ifdef UNUSED_\name
        .equ \name, 0
        .pushsection .comment.unused
        .else
        .globl \name
        .type \name, @function
\name:
        .endif
        .endm

        .macro end name
        .ifdef UNUSED_\name
        .popsection
        .else
        .size \name, . - \name
        .endif
        .endm

# The words of a table that name routines which only training calls.
        .macro training_words routines:vararg
        .irp routine, \routines
        .ifdef ONLY_PREDICTS
        .word 0
        .else
        .word \routine
        .endif
        .endr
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

# Prepare `store_clamped` for the range -max - 1 to max.
        .macro clamp_to max
        li    t4, \max
        addi  t5, t4, 1
        slli  t6, t5, 1
        .endm

# Saturation is rare, so it is a branch that is not taken, to the `clamp` of the same label.
        .macro store_clamped store, value, offset, label
        add   t2, \value, t5
        bgeu  t2, t6, .Lclamp_\label
.Lstore_\label:
        \store \value, \offset(a0)
        .endm

        .macro clamp value, label
.Lclamp_\label:
        srai  \value, \value, 31
        xor   \value, \value, t4
        j     .Lstore_\label
        .endm

# t3 = the end of the words that hold the a2 bits at a0.
        .macro find_end_of_bits
        addi  t3, a2, 31
        srli  t3, t3, 5
        slli  t3, t3, 2
        add   t3, t3, a0
        .endm

# Clear the bits past the a2nd in the word before t3.
        .macro clear_spare_bits
        lw    t0, -4(t3)
        neg   t1, a2
        sll   t0, t0, t1
        srl   t0, t0, t1
        sw    t0, -4(t3)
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
