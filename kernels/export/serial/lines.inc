# Lines of CSV from the UART. CR and LF each end a line, and blank lines are passed over.
#
# A cell loses its quotes and its outer spaces, and a run of spaces and tabs becomes one space.
# Backspace takes back a character of the cell, for those who type at a terminal.

        .equ BACKSPACE, 8
        .equ DELETE, 127
# UTF-8's byte order mark, with which a file may start: its first two bytes, and its last.
        .equ MARK_START, 0xBBEF
        .equ MARK_END, 0xBF
# Where a cell stands towards its quotes. A quote that follows a closing one is a character.
        .equ UNQUOTED, 0
        .equ QUOTED, 1
        .equ CLOSED, -1

        message bytes_lost, "bytes were lost in column "
        message open_quote, "no closing quote in column "
        message erased_comma, "cannot go back from column "
        message no_values, "no value up to column "
        .if KEEPS_TEXT
        message too_long, "the line gets too long in column "
        .endif

        .macro fail_here error
        la    a0, \error
        mv    a1, s1
        jal   fail
        .endm

        .macro branch_on_byte byte, label
        li    t0, \byte
        beq   s8, t0, \label
        .endm

# Read a line that is not blank, and set s1, s4 and s5.
# s2 and s3 = the start and the end of the cell's text, s6 = 0 while all cells are empty,
# s7 = the state of the quotes, s8 = the byte, s9 = the UART, s10 = line_text.
function read_line
        enter 16, ra
        li    s9, UART
        la    s10, line_text
.Lline: li    s1, 0
        li    s4, 0
        li    s6, 0
        mv    s3, s10
.Lcell: addi  s1, s1, 1
        mv    s2, s3
.Lunquoted:
        li    s7, UNQUOTED
.Lbyte: lbu   t0, UART_LINE_STATUS(s9)
        andi  t1, t0, DATA_READY
        bnez  t1, 1f
        lbu   t0, UART_MODEM_STATUS(s9)
        andi  t0, t0, CARRIER
        bnez  t0, .Lbyte
        li    s8, '\n'                  # the simulator's input has ended
        j     .Lend_cell
1:      lbu   s8, UART_DATA(s9)
        andi  t0, t0, OVERRUN
        beqz  t0, 2f
        fail_here bytes_lost
2:      branch_on_byte '\n', .Lend_cell
        branch_on_byte '\r', .Lend_cell
        branch_on_byte 0x22, .Lquote
        bgtz  s7, 3f
        li    s7, UNQUOTED
        branch_on_byte 0x2C, .Lend_cell # a comma
3:      branch_on_byte BACKSPACE, .Lerase
        branch_on_byte DELETE, .Lerase
        branch_on_byte '\t', .Lspace
        branch_on_byte 0x20, .Lspace
        beqz  s8, .Lbyte
        li    t0, MARK_END
        bne   s8, t0, .Lkeep
        lhu   t1, 0(s10)
        li    t0, MARK_START
        bne   t1, t0, .Lkeep
        addi  t0, s10, 2
        bne   s3, t0, .Lkeep
        mv    s3, s2
        j     .Lbyte

.Lquote:
        neg   s7, s7
        bltz  s7, .Lbyte
        bgtz  s7, .Lkeep
        bne   s3, s2, .Lkeep
        li    s7, QUOTED
        j     .Lbyte

.Lerase:
        bne   s3, s2, 4f
        li    t0, 1
        beq   s1, t0, .Lunquoted
        fail_here erased_comma
        j     .Lbyte
4:      addi  s3, s3, -1
        lb    t0, 0(s3)
        slti  t0, t0, -64               # a later byte of a character
        bnez  t0, .Lerase
        j     .Lbyte

.Lspace:
        li    s8, 0x20
        beq   s3, s2, .Lbyte
        lbu   t0, -1(s3)
        beq   t0, s8, .Lbyte
.Lkeep: sub   t1, s3, s10
        li    t0, LINE_BYTES
        bgeu  t1, t0, 5f
        sb    s8, 0(s3)
        addi  s3, s3, 1
        j     .Lbyte
5:      .if KEEPS_TEXT
        fail_here too_long
        .else
        li    t0, '?'                   # no number is so long, but a column that is not used may be
        sb    t0, -1(s3)
        .endif
        j     .Lbyte

.Lend_cell:
        blez  s7, 6f
        fail_here open_quote
6:      beq   s3, s2, 7f
        li    s6, 1
        lbu   t1, -1(s3)
        li    t0, 0x20
        bne   t1, t0, 7f
        addi  s3, s3, -1
7:      li    t0, COLUMNS
        bgtu  s1, t0, 8f
        sb    zero, 0(s3)
        .if KEEPS_TEXT
        addi  s2, s3, 1
        .else
        mv    a0, s2
        jal   read_number
        la    t0, line_numbers - 8
        slli  t1, s1, 3
        add   t0, t0, t1
        sw    a0, 0(t0)
        sw    a1, 4(t0)
        .endif
8:      mv    s3, s2
        branch_on_byte 0x2C, .Lcell
        or    t0, s4, s6
        bnez  t0, 9f
        li    t0, 1
        beq   s1, t0, .Lblank
        fail_here no_values
9:      leave 16, ra
        ret

.Lblank:
        .ifdef FINISHER
        lbu   t0, UART_MODEM_STATUS(s9)
        andi  t0, t0, CARRIER
        bnez  t0, .Lline
        li    t0, FINISHER
        li    t1, FINISHED
        sw    t1, 0(t0)
        .endif
        j     .Lline
end read_line
