# The example: exclusive or, which no linear classifier can learn, with four hidden neurons.

        .include "../lib/printing.inc"

        .equ UNITS, 4
        .equ POINTS, 4
        .equ PASSES, 60

# A row of masters, given as weights.
        .macro master_row values:vararg
        .irp value, \values
        .half 256 * \value
        .endr
        .balign 2 * ALIGNMENT
        .endm

        .macro room name, bytes
        .balign ALIGNMENT
\name:  .space \bytes
        .endm

# A layer and its room. Its masters are at `name`_masters.
        .macro example_layer name, rows, columns, shift, rate
        room  \name\()_weights, \rows*ALIGNMENT
        .irp part, biases, sums, errors, pending
        room  \name\()_\part, ALIGNMENT
        .endr
\name:  .word \rows, \columns, \name\()_weights, \name\()_biases, \name\()_sums, \shift, 0
        .word \name\()_masters, \name\()_errors, \name\()_pending, \rate, 16
        .endm

        .data
        .balign 2 * ALIGNMENT
hidden_layer_masters:
        master_row 14, 5
        master_row -9, 17
        master_row 6, -12
        master_row -15, -4
output_layer_masters:
        master_row 9, 4, -7, -12
        master_row -5, -11, 8, 6
points: byte_vector -64, -64
        byte_vector -64, 64
        byte_vector 64, -64
        byte_vector 64, 64
        example_layer hidden_layer, UNITS, 2, 6, 2048
        example_layer output_layer, 2, UNITS, 0, 1<<18
network:
        .word hidden_layer, output_layer, input, hidden, 0, 0, 10, POINTS, 0
labels: .word 0, 1, 1, 0
predictions:
        .space 4 * POINTS
training_set:
        .word points, labels
test_set:
        .word points, predictions
order:  .word 0, 1, 2, 3

        .ifndef SCALAR
        .section .scratch0, "aw", @nobits
        .endif
        room  input, ALIGNMENT
        room  hidden, ALIGNMENT

        .macro on_points routine, set
        la    a0, network
        la    a1, \set
        la    a2, order
        li    a3, POINTS
        jal   \routine
        .endm

        .text
function _start
        la    a0, network
        jal   nn_prepare
        show  "labels", labels, POINTS
        on_points nn_predict, test_set
        show  "before", predictions, POINTS
        li    s1, PASSES
1:      on_points nn_train, training_set
        addi  s1, s1, -1
        bnez  s1, 1b
        on_points nn_predict, test_set
        show  "after ", predictions, POINTS
        finish
end _start
