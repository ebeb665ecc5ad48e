# The program for a host: print each sample's label on a line.
#
# The samples are the SAMPLES rows at `samples`, whose classes are also left in `predictions`. If
# there are none, rows come from standard input until it ends.

        .equ READ, 63

        vector zeros, work, WORK_BYTES
        .if SAMPLES
        vector room, samples, SAMPLES*ROW_STRIDE
        zeros predictions, 4*SAMPLES
        .else
        vector zeros, samples, ROW_STRIDE
        .endif

        .text

# s1 = the next row, s2 = where its class goes, s3 = the end of those places.
function _start
        la    sp, stack_top
        jal   model_prepare
        .if SAMPLES
        la    s1, samples
        la    s2, predictions
        la    s3, predictions + 4 * SAMPLES
1:      mv    a0, s1
        jal   model_classify
        sw    a0, 0(s2)
        jal   print_label
        li    t0, ROW_STRIDE
        add   s1, s1, t0
        addi  s2, s2, 4
        bne   s2, s3, 1b
        li    a0, 0
        .else
1:      la    s1, samples
        la    s3, samples + SAMPLE_BYTES
2:      li    a0, 0
        mv    a1, s1
        sub   a2, s3, s1
        host_call READ
        blez  a0, 3f
        add   s1, s1, a0
        bne   s1, s3, 2b
        la    a0, samples
        jal   model_classify
        jal   print_label
        j     1b
3:      la    t0, samples
        sltu  a0, t0, s1                # fail if the input ends inside a row
        .endif
        host_call EXIT
end _start

function print_label
        find_label
        host_call PRINT_STRING
        ret
end print_label
