# What every exported program starts with. `rvhd export` defines the sizes and fills in the data.
# The file that includes this one gives
#
#   model_prepare()                 once, before the first sample
#   model_classify(sample, count)   the class, from 0, of the sample at an aligned address. Only
#                                   a window or a text has a count: its rows, or its bytes
#   WORK_BYTES                      how much of `work` it uses. That holds zeros at the start, and
#                                   may hold zeros again before any sample
#
# The image needs no loader: it starts at its first word and brings its own stack.

        .equ STACK_BYTES, 512

        .macro object name, bytes, alignment
        .balign \alignment
        .globl \name
        .type \name, @object
\name:  .space \bytes
        .size \name, \bytes
        .endm

# Room that `rvhd export` fills. It lies ahead of all variables.
        .macro room name, bytes, alignment=4
        .section .data.rel.ro, "aw"
        object \name, \bytes, \alignment
        .endm

# Likewise, for a small table. It follows the code, whose last page would otherwise go to waste.
        .macro table name, bytes
        .text
        object \name, \bytes, 4
        .balign 4
        .endm

# Room that starts as zeros.
        .macro zeros name, bytes, alignment=4
        .bss
        object \name, \bytes, \alignment
        .endm

# A vector is padded with zeros.
        .macro vector kind, name, bytes
        \kind \name, \bytes, ALIGNMENT
        .balign ALIGNMENT
        .endm

# a0 = the label of the class a0, which ends its line and then has a zero. Uses t0.
        .macro find_label
        la    t0, label_offsets
        slli  a0, a0, 2
        add   t0, t0, a0
        lw    t0, 0(t0)
        la    a0, labels
        add   a0, a0, t0
        .endm

        .ifdef UART
        .include "serial/server.inc"
        .else
        .include "hosted.inc"
        .endif

        table label_offsets, 4*LABELS
        table labels, LABEL_BYTES
        zeros stack, STACK_BYTES, 16
stack_top:
