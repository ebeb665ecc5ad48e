# An exported network: its 8-bit weights, and the tables of ../nn/network.s that inference reads.

        .text
        j     _start

        .include "../nn/lib/prelude.inc"
        import network.s
        .include "main.inc"

        .macro layer name, rows, columns
        room  \name\()_weights, \rows*((\columns+ALIGNMENT-1)&-ALIGNMENT)
        room  \name\()_biases, 4*\rows
        room  \name\()_sums, 4*\rows
\name\()_layer:
        .word \rows, \columns, \name\()_weights, \name\()_biases, \name\()_sums
        .word HIDDEN_SHIFT, -128 * USES_SIGMOID
        .endm

        .if HIDDEN_NEURONS
        layer hidden, HIDDEN_NEURONS, SAMPLE_BYTES
        layer output, LABELS, HIDDEN_NEURONS
        room  hidden_values, HIDDEN_NEURONS
        room  sigmoid_values, 256
        .if USES_SIGMOID
network:
        .word hidden_layer, output_layer, 0, hidden_values, sigmoid_values
        .else
network:
        .word hidden_layer, output_layer, 0, hidden_values, 0
        .endif
        .else
        layer output, LABELS, SAMPLE_BYTES
network:
        .word 0, output_layer, 0, 0, 0
        .endif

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
        enter 16, ra
        mv    a1, a0
        la    a0, network
        jal   nn_forward
        la    a0, output_sums
        li    a1, LABELS
        leave 16, ra
        j     argmax
end model_classify
