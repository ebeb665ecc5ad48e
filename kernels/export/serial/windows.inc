# Gathers the rows of a log into windows, none of which reaches over the end of a stretch.
#
# `samples` holds the rows of the next window, oldest first. Their count is negative between two
# windows that lie apart, and goes back to zero where a stretch ends.

        zeros rows_held, 4
# For each column that names a subject or a recording, a hash of its latest name.
        zeros group_hashes, 4*COLUMNS
# Doubles: the latest time, and the longest step within a stretch. Then a word that counts steps.
        zeros clock, 20
        .equ LAST_TIME, 0
        .equ LONGEST_STEP, 8
        .equ STEPS, 16
# Doubles: the longest step that is no gap, or 0; and else that as a multiple of the longest so
# far, at first and from SETTLING_STEPS on.
        room  gap_limits, GAP_LIMITS_BYTES
        .equ MAX_GAP, 0
        .equ FIRST_FACTOR, 8
        .equ SETTLED_FACTOR, 16
        .equ SETTLING_STEPS, 64

        .equ HASH_FACTOR, 16777619

        .text

function forget_log
        la    t0, clock
        sw    zero, LONGEST_STEP + 4(t0)
        sw    zero, STEPS(t0)
        sw    zero, rows_held, t0
        ret
end forget_log

# The cell s2 names a subject or a recording, or repeats the one above if it is empty.
function note_group
        la    t2, column_kinds + 1
        sub   t2, s8, t2
        slli  t2, t2, 2
        la    t0, group_hashes
        add   t2, t2, t0
        li    t1, 0
        li    t3, HASH_FACTOR
        mv    a0, s2
        lbu   t0, 0(a0)
        beqz  t0, 2f
1:      add   t1, t1, t0
        mul   t1, t1, t3
        addi  a0, a0, 1
        lbu   t0, 0(a0)
        bnez  t0, 1b
        lw    t0, 0(t2)
        sw    t1, 0(t2)
        beq   t0, t1, 2f
        sw    zero, rows_held, t0
2:      ret
end note_group

# The cell s2 is the time. One that is not a number says nothing. s3 = clock, s5:s4 = the step.
function note_time
        enter 16, ra, s3, s4, s5
        la    s3, clock
        mv    a0, s2
        la    a1, missing_words         # which starts with the empty word, so there is no unit
        jal   read_number
        load_double a3, a2, s3
        sw    a0, LAST_TIME(s3)
        sw    a1, LAST_TIME + 4(s3)
        li    t0, MISSING
        beq   a1, t0, .Lgap
        beq   a3, t0, .Lgap
        li    t0, TOO_LARGE
        bgeu  a1, t0, .Ltime_noted
        bgeu  a3, t0, .Ltime_noted
        lw    t0, rows_held
        lw    t1, STEPS(s3)
        or    t0, t0, t1
        beqz  t0, .Ltime_noted          # the first row of all, or of a stretch
        jal   double_subtract
        bltz  a1, .Lgap
        beqz  a1, .Ltime_noted
        mv    s4, a0
        mv    s5, a1

        la    t2, gap_limits
        load_double a1, a0, t2
        bnez  a1, 2f
        lw    t0, STEPS(s3)
        beqz  t0, 3f
        sltiu t0, t0, SETTLING_STEPS
        addi  t2, t2, FIRST_FACTOR
        bnez  t0, 1f
        addi  t2, t2, SETTLED_FACTOR - FIRST_FACTOR
1:      load_double a1, a0, t2
        addi  t2, s3, LONGEST_STEP
        load_double a3, a2, t2
        jal   double_multiply
2:      branch_if_less a1, a0, s5, s4, .Lgap
3:      lw    t0, STEPS(s3)
        sltiu t1, t0, SETTLING_STEPS
        add   t0, t0, t1
        sw    t0, STEPS(s3)
        addi  t2, s3, LONGEST_STEP
        load_double a3, a2, t2
        branch_if_less s5, s4, a3, a2, .Ltime_noted
        sw    s4, 0(t2)
        sw    s5, 4(t2)
        j     .Ltime_noted
.Lgap:  lw    t1, rows_held
        sw    zero, rows_held, t0
        addi  t1, t1, -1
        bnez  t1, .Ltime_noted
        jal   forget_log                # two gaps in a row: the rate may have changed
.Ltime_noted:
        leave 16, ra, s3, s4, s5
        ret
end note_time

# Add the row at `new_row` to the window. Returns 1 if that is whole.
function add_row
        la    a1, rows_held
        lw    a2, 0(a1)
        li    t0, WINDOW_LENGTH
        bne   a2, t0, 2f
        li    a2, WINDOW_LENGTH - WINDOW_STEP
        .if WINDOW_STEP < WINDOW_LENGTH
        la    t0, samples
        la    t1, samples + WINDOW_STEP * FEATURE_COUNT
        la    t2, samples + WINDOW_LENGTH * FEATURE_COUNT
        jal   t4, copy_bytes
        .endif
2:      bltz  a2, 3f
        li    t0, FEATURE_COUNT
        mul   t0, t0, a2
        la    t1, samples
        add   t0, t0, t1
        la    t1, new_row
        la    t2, new_row + FEATURE_COUNT
        jal   t4, copy_bytes
3:      addi  a2, a2, 1
        sw    a2, 0(a1)
        li    t0, WINDOW_LENGTH
        sub   a0, a2, t0
        seqz  a0, a0
        ret
end add_row

# To t0, those from t1 up to t2. Returns through t4.
function copy_bytes
1:      lbu   t3, 0(t1)
        addi  t1, t1, 1
        sb    t3, 0(t0)
        addi  t0, t0, 1
        bne   t1, t2, 1b
        jr    t4
end copy_bytes
