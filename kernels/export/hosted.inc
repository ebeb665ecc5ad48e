# The program for a host: print each sample's label on a line.
#
# The samples are the SAMPLES rows at `samples`, whose classes are also left in `predictions`. If
# there are none, they come from standard input until it ends: a text on each line, or else
# SAMPLE_BYTES at a time.
#
# Windows overlap and texts differ in length. So with SPANS, `samples` holds their bytes once, and
# `spans` has two words for each: its offset there, and its count.

        .equ READ, 63

        vector zeros, work, WORK_BYTES
        .if SAMPLES
        vector room, samples, SAMPLES_BYTES
        .if SPANS
        room  spans, 8*SAMPLES
        .endif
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
        la    s2, predictions
        la    s3, predictions + 4 * SAMPLES
        .if SPANS
        la    s1, spans
1:      la    t0, samples
        lw    a0, 0(s1)
        lw    a1, 4(s1)
        add   a0, a0, t0
        addi  s1, s1, 8
        .else
        la    s1, samples
1:      mv    a0, s1
        li    t0, ROW_STRIDE
        add   s1, s1, t0
        .endif
        jal   model_classify
        sw    a0, 0(s2)
        jal   print_label
        addi  s2, s2, 4
        bne   s2, s3, 1b
        li    a0, 0
        .else
1:      la    s1, samples
        la    s3, samples + SAMPLE_BYTES
2:      li    a0, 0
        mv    a1, s1
        .ifdef TEXT_BYTES
        beq   s1, s3, 3f
        li    a2, 1
        host_call READ
        blez  a0, 3f
        lbu   t0, 0(s1)
        addi  s1, s1, 1
        li    t1, '\n'
        bne   t0, t1, 2b
        la    a0, samples
        sub   a1, s1, a0
        addi  a1, a1, -1
        .else
        sub   a2, s3, s1
        host_call READ
        blez  a0, 3f
        add   s1, s1, a0
        bne   s1, s3, 2b
        la    a0, samples
        .ifdef WINDOW_LENGTH
        li    a1, WINDOW_LENGTH
        .endif
        .endif
        jal   model_classify
        jal   print_label
        j     1b
3:      la    t0, samples
        sltu  a0, t0, s1                # fail if it ends inside a sample, or one is too long
        .endif
        host_call EXIT
end _start

function print_label
        find_label
        host_call PRINT_STRING
        ret
end print_label
