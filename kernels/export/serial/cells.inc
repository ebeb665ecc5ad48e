# What a cell says: a number, no number, or one of a list of words.
#
# Each word of a list ends in a zero, and the list ends in END_OF_WORDS, which UTF-8 does not use.

        .equ END_OF_WORDS, 0xFF
        .equ CASE_BIT, 'a' - 'A'
# In place of a double's high word. No number has these.
        .equ MISSING, -1
        .equ NOT_A_NUMBER, -2
        .equ TOO_LARGE, -3
        .equ HUNDRED, 0x40590000

        table missing_words, MISSING_WORDS_BYTES

        .text

# The cell at a0 as a double in a1:a0. With KEEPS_TEXT, a1 is a list that holds the column's unit,
# and any symbol that may stand before the number comes next. s2 = the cell, s3 = that list.
function read_number
        enter 16, ra, s2, s3
        mv    s2, a0
        .if KEEPS_TEXT
        mv    s3, a1
        mv    t0, a0
1:      lbu   t1, 0(t0)
        lbu   t2, 0(a1)
        addi  t0, t0, 1
        addi  a1, a1, 1
        beqz  t2, 2f
        beq   t1, t2, 1b
        j     3f
2:      addi  a0, t0, -1                # it starts with its unit, as money does
        li    t2, 0x20
        bne   t1, t2, 3f
        mv    a0, t0
3:      .endif
        jal   read_decimal
        beqz  a6, .Lword
        lbu   t0, 0(a6)
        beqz  t0, .Lnumber
        li    t1, 0x20
        bne   t0, t1, 4f
        addi  a6, a6, 1
4:      lbu   t0, 0(a6)
        lbu   t2, 1(a6)
        addi  t0, t0, -'%'
        or    t0, t0, t2
        bnez  t0, .Lunit
        li    a2, 0
        li    a3, HUNDRED
        jal   double_divide
.Lnumber:
        slli  t1, a1, 1
        srli  t1, t1, 1
        li    t3, LARGEST_HIGH
        li    t2, LARGEST_LOW + 1
        branch_if_less t1, a0, t3, t2, .Lcell_read
        li    a1, TOO_LARGE
        j     .Lcell_read

.Lunit: .if KEEPS_TEXT
        enter 16, a0, a1
        mv    a0, a6
        mv    a1, s3
        li    a2, 0
        jal   find_word
        mv    t0, a0
        leave 16, a0, a1
        beqz  t0, .Lnumber
        .endif
.Lword: lbu   t0, 0(s2)
        li    a1, MISSING
        beqz  t0, .Lcell_read           # a line of empty cells leaves no time to look
        mv    a0, s2
        la    a1, missing_words
        li    a2, CASE_BIT
        jal   find_word
        srai  a1, a0, 31
        addi  a1, a1, MISSING
.Lcell_read:
        leave 16, ra, s2, s3
        ret
end read_number

# Return the place of the text a0 in the list a1, or -1, and in a1 what follows the list. a2 is
# added to the text's capitals. t0 = the text's cursor, or 0 after a difference; t3 = the place.
function find_word
        mv    a3, a0
        li    a0, -1
        li    t3, 0
1:      mv    t0, a3
2:      lbu   t1, 0(a1)
        addi  a1, a1, 1
        li    t2, END_OF_WORDS
        beq   t1, t2, 6f
        beqz  t0, 4f
        lbu   t2, 0(t0)
        addi  t0, t0, 1
        addi  t4, t2, -'A'
        sltiu t4, t4, 26
        mul   t4, t4, a2
        add   t2, t2, t4
        beq   t1, t2, 4f
        li    t0, 0
4:      bnez  t1, 2b
        beqz  t0, 5f
        mv    a0, t3
5:      addi  t3, t3, 1
        j     1b
6:      ret
end find_word

        .if KEEPS_TEXT
        zeros key, KEY_BYTES + 1, 1

        .text

# Return in a0 which of a2 categories the cell at a0 names, or -1, and in a1 what follows their two
# lists. The first list spells them exactly. The second has their keys, in rounds of a2 words.
function find_category
        enter 16, ra, s2, s3, s4
        mv    s2, a0
        mv    s3, a2
        li    a2, 0
        jal   find_word
        mv    s4, a0
        mv    a0, s2
        jal   make_key
        li    a2, CASE_BIT
        jal   find_word
        bltz  a0, 1f
        remu  a0, a0, s3
1:      bltz  s4, 2f
        mv    a0, s4
2:      leave 16, ra, s2, s3, s4
        ret
end find_category

# Return what the spellings of the text a0 share, but for their case: a whole number without a plus,
# leading zeros and a fraction of zeros, and anything else without its last full stops. Keeps a1.
# t3 and t4 = the part that stays, t5 = where it goes.
function make_key
        la    t5, key
        li    t6, '0'
        li    a2, '.'
        mv    t3, a0
        lbu   t0, 0(t3)
        addi  t0, t0, -'+'
        seqz  t0, t0
        add   t3, t3, t0
        lbu   t0, 0(t3)
        li    t1, '-'
        bne   t0, t1, 1f
        sb    t0, 0(t5)
        addi  t5, t5, 1
        addi  t3, t3, 1
1:      mv    t4, t3
2:      lbu   t0, 0(t4)
        sub   t1, t0, t6
        sltiu t1, t1, 10
        add   t4, t4, t1
        bnez  t1, 2b
        beq   t4, t3, .Lother_key
        mv    t1, t4
        bne   t0, a2, 4f
3:      addi  t1, t1, 1
        lbu   t0, 0(t1)
        beq   t0, t6, 3b
4:      bnez  t0, .Lother_key
5:      lbu   t0, 0(t3)
        addi  t1, t3, 1
        bne   t0, t6, .Lcopy_key
        beq   t1, t4, .Lcopy_key
        mv    t3, t1
        j     5b

.Lother_key:
        la    t5, key
        mv    t3, a0
        mv    t4, a0
        mv    t1, a0
6:      lbu   t0, 0(t1)
        addi  t1, t1, 1
        beq   t0, a2, 6b
        beqz  t0, .Lcopy_key
        mv    t4, t1
        j     6b

.Lcopy_key:
        sub   t0, t4, t3
        li    t1, KEY_BYTES
        bgeu  t0, t1, 8f                # longer than any key, so the text itself will do
        beqz  t0, 8f
7:      lbu   t0, 0(t3)
        addi  t3, t3, 1
        sb    t0, 0(t5)
        addi  t5, t5, 1
        bne   t3, t4, 7b
        sb    zero, 0(t5)
        la    a0, key
8:      ret
end make_key
        .endif
