# An exported network: its 8-bit weights, and the tables of ../nn/network.s that inference reads.

        .text
        j     _start

        .equ OMIT_TRAINING, 1
        .include "../nn/lib/prelude.inc"
        import network.s
        .equ WORK_BYTES, 0
        .include "main.inc"

        .macro layer name, rows, columns, bytes
        vector zeros, \name\()_sums, 4*\rows
        vector room, \name\()_weights, \bytes
        vector room, \name\()_biases, 4*\rows
\name\()_layer:
        .word \rows, \columns, \name\()_weights, \name\()_biases, \name\()_sums
        .word HIDDEN_SHIFT, -128 * USES_SIGMOID
        .endm

        .if HIDDEN_NEURONS
        layer hidden, HIDDEN_NEURONS, SAMPLE_BYTES, HIDDEN_BYTES
        layer output, LABELS, HIDDEN_NEURONS, OUTPUT_BYTES
        .if USES_SIGMOID
        vector zeros, sigmoid_values, 256
        .data
network:
        .word hidden_layer, output_layer, 0, hidden_values, sigmoid_values
        .else
network:
        .word hidden_layer, output_layer, 0, hidden_values, 0
        .endif
        .else
        layer output, LABELS, SAMPLE_BYTES, OUTPUT_BYTES
network:
        .word 0, output_layer, 0, 0, 0
        .endif

        .equ IN_SCRATCH, USES_SCRATCH && OPERANDS_FIT
        .bss
        .balign ALIGNMENT
        .if IN_SCRATCH
        .section .scratch0, "aw", @nobits
        .balign ALIGNMENT
input_values:
        .space ROW_STRIDE
        .endif
hidden_values:
        .space (HIDDEN_NEURONS + ALIGNMENT - 1) & -ALIGNMENT

        .text

function model_prepare
        .if USES_SIGMOID
        la    a0, sigmoid_values
        la    a1, sigmoid
        j     tabulate
        .else
        ret
        .endif
end model_prepare

function model_classify
        mv    a1, a0
        .if IN_SCRATCH
        la    a0, input_values
        li    t0, SAMPLE_BYTES
        hv.length zero, t0
        hv.copy.b a0, a1
        mv    a1, a0
        .endif
        la    a0, network
        j     nn_forward
end model_classify
