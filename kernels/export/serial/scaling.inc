# From a line's cells to the sample that the model reads. A number x becomes
#
#   round(((min(max(x, low), high) - low) / (high - low) - centre) * weight * gain)
#
# in double precision and in that order, as in NumPy. Four tables are read from start to end:
#
#   column_kinds    a byte for each column, and a zero
#   coefficients    for each number, as doubles: its low and its high, each only if it is not the
#                   usual one, and then its centre and its weight
#   fixed_values    int16: what a missing number becomes; for a column of categories, how many it
#                   has, and what each becomes when it is absent and when it is named
#   spellings       lists of words: one for each number's unit, and two for a column's categories

        .equ NUMBER, 1
        .equ OWN_LOW, 2
        .equ OWN_HIGH, 4
        .equ CATEGORY, 8
        .equ TEXT, 16
        .equ TIME, 16                   # only a log has it, and a log has no text
        .equ GROUP, 32                  # it names a subject or a recording

        .equ USUAL_LOW, 0
        .equ USUAL_HIGH, 8
        .equ GAIN, 16

        room  common_coefficients, 24
        room  coefficients, COEFFICIENTS_BYTES
        table fixed_values, FIXED_VALUES_BYTES
        table column_kinds, COLUMNS+1
        room  spellings, SPELLINGS_BYTES

        message not_a_number, "not a number in column "
        message too_large, "too large a number in column "

# Put a0 in the sample.
        .macro put_element
        .if ELEMENT_BYTES == 1
        sb    a0, 0(s3)
        .else
        sh    a0, 0(s3)
        .endif
        addi  s3, s3, ELEMENT_BYTES
        .endm

# Fill `new_row` from a line that lacks the kinds of column in a0. Returns 0 after an error.
# s0 = the column's kind, s2 = its cell, s3 = its place in the sample, s6 = its number,
# s7 = the absent kinds, s8 to s11 = the cursors of the four tables.
function scale_line
        enter 16, ra, s2
        mv    s7, a0
        .if KEEPS_TEXT
        la    s2, line_text
        la    s11, spellings
        .else
        la    s2, line_numbers
        .endif
        la    s3, new_row
        li    s6, 0
        la    s8, column_kinds
        la    s9, coefficients
        la    s10, fixed_values
.Lnext_column:
        lbu   s0, 0(s8)
        addi  s8, s8, 1
        beqz  s0, .Lscaled
        and   t0, s0, s7
        bnez  t0, .Lnext_column
        addi  s6, s6, 1
        .ifdef TEXT_BYTES
        andi  t0, s0, TEXT
        beqz  t0, 1f
        jal   put_text
        .else
        andi  t0, s0, NUMBER
        beqz  t0, 4f
        jal   scale_cell
        .endif
        beqz  a0, .Lline_done
4:
        .if KEEPS_TEXT
        .ifdef WINDOW_LENGTH
        andi  t0, s0, GROUP
        beqz  t0, 3f
        jal   note_group
3:      andi  t0, s0, TIME
        beqz  t0, 5f
        jal   note_time
5:      .endif
        .if HAS_CATEGORIES
        andi  t0, s0, CATEGORY
        beqz  t0, 1f
        jal   put_categories
        .endif
1:      lbu   t0, 0(s2)
        addi  s2, s2, 1
        bnez  t0, 1b
        .else
        addi  s2, s2, 8
        .endif
        j     .Lnext_column

.Lscaled:
        .if REPEATS > 1
        la    t0, samples
        la    t1, samples + REPEATS * FEATURE_COUNT * ELEMENT_BYTES
2:      lh    a0, 0(t0)
        addi  t0, t0, ELEMENT_BYTES
        put_element
        bne   s3, t1, 2b
        .endif
        li    a0, 1
.Lline_done:
        leave 16, ra, s2
        ret
end scale_line

# A column of numbers. Returns 0 after an error. s1 and s7 point at its low and its high.
function scale_cell
        enter 32, ra, s1, s7
        .equ OFFSET_SLOT, 16
        la    s1, common_coefficients + USUAL_LOW
        addi  s7, s1, USUAL_HIGH - USUAL_LOW
        .macro take_own flag, pointer
        andi  t0, s0, \flag
        beqz  t0, .Lusual\@
        mv    \pointer, s9
        addi  s9, s9, 8
.Lusual\@:
        .endm
        take_own OWN_LOW, s1
        take_own OWN_HIGH, s7
        .if KEEPS_TEXT
        mv    a0, s2
        mv    a1, s11
        li    t1, END_OF_WORDS
1:      lbu   t0, 0(s11)
        addi  s11, s11, 1
        bne   t0, t1, 1b
        jal   read_number
        .else
        load_double a1, a0, s2
        .endif
        li    t0, TOO_LARGE
        bgeu  a1, t0, .Lno_value

        load_double a3, a2, s1
        jal   double_subtract
        sw    a0, OFFSET_SLOT(sp)
        sw    a1, OFFSET_SLOT + 4(sp)
        load_double a1, a0, s7
        load_double a3, a2, s1
        jal   double_subtract
        mv    a2, a0
        mv    a3, a1
        lw    t1, OFFSET_SLOT(sp)
        lw    t2, OFFSET_SLOT + 4(sp)
        or    t0, a0, a1
        beqz  t0, 4f                    # a constant column
        li    a0, 0
        li    a1, 0
        bltz  t2, 4f
        mv    a0, t1
        mv    a1, t2
        branch_if_less a1, a0, a3, a2, 3f
        mv    a0, a2
        mv    a1, a3
3:      jal   double_divide
4:      load_double a3, a2, s9
        jal   double_subtract
        addi  t0, s9, 8
        load_double a3, a2, t0
        jal   double_multiply
        la    t0, common_coefficients + GAIN
        load_double a3, a2, t0
        jal   double_multiply
        jal   double_to_integer
        .if ROUNDS_DOWN
        mv    a0, a1
        .endif
        .ifdef MOST
        li    t0, LEAST
        at_least a0, t0
        li    t0, MOST
        at_most a0, t0
        .endif
.Lput:  put_element
        addi  s9, s9, 16
        addi  s10, s10, 2
        li    a0, 1
5:      leave 32, ra, s1, s7
        ret

.Lno_value:
        lh    a0, 0(s10)
        addi  t1, a1, -MISSING
        beqz  t1, .Lput
        la    a0, too_large
        beq   a1, t0, 6f
        la    a0, not_a_number
6:      mv    a1, s6
        jal   fail
        li    a0, 0
        j     5b
end scale_cell

        .if KEEPS_TEXT
# A column of categories: one that the model does not know leaves them all absent.
function put_categories
        enter 16, ra
        mv    a0, s2
        mv    a1, s11
        lhu   a2, 0(s10)
        jal   find_category
        mv    s11, a1
        mv    t2, a0
        lhu   t1, 0(s10)
        addi  s10, s10, 2
1:      lh    a0, 0(s10)
        bnez  t2, 2f
        lh    a0, 2(s10)
2:      put_element
        addi  s10, s10, 4
        addi  t2, t2, -1
        addi  t1, t1, -1
        bnez  t1, 1b
        leave 16, ra
        ret
end put_categories
        .endif
