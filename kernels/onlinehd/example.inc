# An example: tell apart a centre, a ring around it and a cluster beyond, which no straight lines
# can do. Each model trains until a pass changes nothing, then predicts six points new to it.

        .equ EXAMPLE_DIM, 512
        .equ EXAMPLE_CLASSES, 3
        .equ EXAMPLE_MARGIN, 12
        .equ EXAMPLE_RATE, 4
        .equ EXAMPLE_SEED, 0x2545F491
        .equ TRAINING_POINTS, 15
        .equ TEST_POINTS, 6
        .equ ROW_FEATURES, 64
        .equ POINT_GAIN, 150            # angle units for one step of a coordinate

# A row repeats its two features to fill ROW_FEATURES.
        .macro point x, y
        .rept ROW_FEATURES / 2
        .half \x * POINT_GAIN, \y * POINT_GAIN
        .endr
        .endm

        .data
        .balign ALIGNMENT
example_rows:
        point 0, 1                      # centre
        point 10, 0                     # ring
        point 25, 20                    # cluster
        point 2, -1
        point -7, 7
        point 0, -10
        point 22, 24
        point -2, -1
        point 7, 7
        point -10, 0
        point 0, 10
        point 28, 25
        point 7, -7
        point 1, 2
        point -7, -7

        point -1, 1                     # the test points: two of each class, in order
        point 1, -2
        point 9, 4
        point -4, -9
        point 24, 22
        point 27, 21
example_labels:
        .word 0, 1, 2, 0, 1, 1, 2, 0, 1, 1, 1, 2, 1, 0, 1
example_predictions:
        .space 4 * TEST_POINTS
        .size example_labels, . - example_labels        # a test point's label is its prediction
example_order:
        .word 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20
example_set:
        .word example_rows, example_labels, 0, 0, 0, 0

        .text

function _start
        print_text "integer model\n"
        la    a0, model_8
        jal   run_example
        print_text "binary model\n"
        la    a0, model_1
        jal   run_example
        li    a0, 0
        host_call EXIT
end _start

# Train and test the model a0, with its four areas on the stack.
# s0 = the stack pointer to return to, s1 = the set.
function run_example
        enter 16, ra, s0, s1, s2
        mv    s0, sp
        la    s1, example_set
        mv    a3, a0
        li    a0, ROW_FEATURES
        li    a1, EXAMPLE_DIM
        li    a2, EXAMPLE_CLASSES
        li    a4, EXAMPLE_MARGIN
        la    a5, encoder_hadamard
        jal   hd_configure
        andi  sp, sp, -ALIGNMENT
        .irp area, a0, a1, a2, a3
        sub   sp, sp, \area
        mv    \area, sp
        .endr
        li    a4, EXAMPLE_SEED
        jal   hd_reset

        .macro on_points routine, first, count
        mv    a0, s1
        la    a1, example_order + 4 * \first
        li    a2, \count
        jal   \routine
        .endm

        on_points hd_bundle, 0, EXAMPLE_CLASSES
        print_text "  updates in each pass:"
1:      print_text " "
        li    a3, EXAMPLE_RATE
        on_points hd_train, 0, TRAINING_POINTS
        mv    s2, a0
        host_call PRINT_INT
        bnez  s2, 1b

        on_points hd_predict, TRAINING_POINTS, TEST_POINTS
        print_text "\n  predictions:"
        la    s1, example_predictions
        addi  s2, s1, 4 * TEST_POINTS
2:      print_text " "
        lw    a0, 0(s1)
        host_call PRINT_INT
        addi  s1, s1, 4
        bne   s1, s2, 2b
        print_text "\n"

        mv    sp, s0
        leave 16, ra, s0, s1, s2
        ret
end run_example
