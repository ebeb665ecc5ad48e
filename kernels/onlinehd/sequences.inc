# What the encoders of sequences share. Each adds up the n-grams of a sample in int16 sums, and
#
#   h[i] = -5 where sums[i] < 0, and 5 elsewhere
#
# which is about as long as an encoding of sines, so every model takes it as it takes those.
# ENCODE_WINDOWS chooses windows.inc and ENCODE_TEXT text.inc. SEQUENCE_DIM is D, and N the n.
#
# Samples may overlap or differ in length. So a sample's row only says where it lies:

        .equ ROW_ADDRESS, 0
        .equ ROW_LENGTH, 4              # in rows of a log, or in bytes of a text
        .equ SEQUENCE_ROW_BYTES, 8

        .equ SIGNS_AT_ONCE, 1024
        .equ VECTOR_BYTES_OF_BITS, (SEQUENCE_DIM + 8 * ALIGNMENT - 1) / (8 * ALIGNMENT) * ALIGNMENT

        .include "../lib/encoders.inc"

        .macro sequence_encoder name, draw, load
        .section .rodata
        .balign 4
        .globl encoder_\name
encoder_\name:
        .word sequence_size, \draw, \load, sequence_project
        .text
        .endm

        .ifdef ENCODE_WINDOWS
        .include "windows.inc"
        .else
        .include "text.inc"
        .endif

        .text

# The random vectors lie in .bss, so that no exported image has to hold them.
function sequence_size
        li    t0, SEQUENCE_ROW_BYTES
        sw    t0, ROW_BYTES(s0)
        li    a0, SIGNS_AT_ONCE
        li    a1, 0
        li    a2, 0
        mv    a3, a0
        ret
end sequence_size

# A sum is looked up as an angle would be, in a table of signs and with phases of zero.
# s1 = the next sums, s2 = where their signs go, s3 = dimensions left, s4 = the model.
function sequence_project
        enter 32, ra, s1, s2, s3, s4
        la    s1, sequence_sums
        slli  a1, a1, 1
        add   s1, s1, a1
        mv    s2, a0
        mv    s3, a2
        lw    s4, MODEL(s0)
1:      li    a2, SIGNS_AT_ONCE
        at_most a2, s3
        lw    t2, LOOK_UP_WAVE(s4)
        lw    a3, PHASES(s0)
        mv    a0, s2
        mv    a1, s1
        jalr  t2
        lw    t0, SINE_BITS(s4)
        li    t1, SIGNS_AT_ONCE / 8
        mul   t0, t0, t1
        add   s2, s2, t0
        li    t0, 2 * SIGNS_AT_ONCE
        add   s1, s1, t0
        addi  s3, s3, -SIGNS_AT_ONCE
        bgtz  s3, 1b
        leave 32, ra, s1, s2, s3, s4
        ret
end sequence_project
