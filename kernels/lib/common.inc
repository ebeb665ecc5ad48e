# Constants and macros that the kernels share.

        .equ PRINT_INT, 1
        .equ PRINT_STRING, 4
        .equ PRINT_CHAR, 11
        .equ EXIT, 93

# Every vector starts on a multiple of this many bytes.
        .equ ALIGNMENT, 128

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
