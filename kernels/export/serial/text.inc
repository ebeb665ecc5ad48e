# A text as the sample: in small letters and with plain spacing, as training had it.
#
# `foldings` takes capitals to small letters, and every kind of space to the usual one. It lists
# runs of characters in order, and ends with one beyond them all.
        .equ RUN_LAST, 0
        .equ RUN_FIRST, 4
        .equ RUN_STEP_MASK, 8           # 1 if only every second character belongs to it
        .equ RUN_DISTANCE, 12
        .equ RUN_BYTES, 16
# The one capital whose small form is two characters.
        .equ DOTTED_I, 0x130
        .equ DOT_ABOVE, 0x307
        .equ SPACE, 0x20

        room  foldings, FOLDINGS_BYTES
        zeros text_length, 4
        message not_utf8, "not UTF-8 in column "

# Make the cell s2 the sample: its words in small letters, each between spaces, and then more
# spaces up to N bytes. Returns 0 after an error. a2 = the next byte, a0 = its character.
function put_text
        enter 16, ra
        mv    a2, s2
        li    a0, SPACE
        jal   put_character
.Lcharacter:
        lbu   a0, 0(a2)
        addi  a2, a2, 1
        beqz  a0, .Ltext_ends
        li    t1, 0x80
        bltu  a0, t1, 2f
        li    t0, 0xC2
        bltu  a0, t0, .Lnot_utf8
        li    t0, 0xF5
        bgeu  a0, t0, .Lnot_utf8
        addi  a0, a0, -0xC0
        li    t2, 0x20                  # the bit that says whether yet another byte follows
1:      lbu   t0, 0(a2)
        addi  a2, a2, 1
        addi  t0, t0, -0x80
        li    t1, 0x40
        bgeu  t0, t1, .Lnot_utf8
        and   t1, a0, t2
        sub   a0, a0, t1
        slli  a0, a0, 6
        or    a0, a0, t0
        slli  t2, t2, 5
        bnez  t1, 1b

2:      li    t0, DOTTED_I
        bne   a0, t0, 3f
        li    a0, 'i'
        jal   put_character
        li    a0, DOT_ABOVE
3:      la    t0, foldings - RUN_BYTES
4:      addi  t0, t0, RUN_BYTES
        lw    t1, RUN_LAST(t0)
        bgtu  a0, t1, 4b
        lw    t1, RUN_FIRST(t0)
        lw    t2, RUN_STEP_MASK(t0)
        bltu  a0, t1, 5f
        sub   t1, a0, t1
        and   t1, t1, t2
        bnez  t1, 5f
        lw    t1, RUN_DISTANCE(t0)
        add   a0, a0, t1
5:      jal   put_word_character
        j     .Lcharacter

.Ltext_ends:
        li    a0, SPACE
        jal   put_word_character
        la    a2, samples
        li    a3, N
        li    t0, 2                     # even an empty text has a space on either side
        at_least a3, t0
6:      sub   t0, s3, a2
        bge   t0, a3, 7f
        jal   put_character
        j     6b
7:      sw    t0, text_length, t1
        leave 16, ra
        ret

.Lnot_utf8:
        la    a0, not_utf8
        mv    a1, s6
        jal   fail
        li    a0, 0
        leave 16, ra
        ret
end put_text

# As put_character, unless both a0 and the character before it are spaces.
function put_word_character
        lbu   t0, -1(s3)
        li    t1, SPACE
        bne   a0, t1, put_character
        bne   t0, t1, put_character
        ret
end put_word_character

# Put the character a0 at s3 in UTF-8, and keep a0. t0 = the first byte's marks, t1 = its shift.
function put_character
        li    t0, 0
        li    t1, 0
        li    t2, 0x80
        bltu  a0, t2, 2f
        li    t0, -0x80
        li    t2, 0x40
1:      srai  t0, t0, 1
        addi  t1, t1, 6
        slli  t2, t2, 5
        bgeu  a0, t2, 1b
2:      srl   t2, a0, t1
        or    t2, t2, t0
3:      sb    t2, 0(s3)
        addi  s3, s3, 1
        addi  t1, t1, -6
        srl   t2, a0, t1
        andi  t2, t2, 0x3F
        ori   t2, t2, 0x80
        bgez  t1, 3b
        ret
end put_character
