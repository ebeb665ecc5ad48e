# The program for a chip without a host: answer each line of CSV from the UART with one line.
#
#   lines.inc       splits a line into cells, as its bytes arrive
#   cells.inc       reads a cell as a number or a word, with decimals.inc
#   scaling.inc     makes the model's sample from the cells, with doubles.inc
#   windows.inc     gathers the rows of a log into windows
#   text.inc        folds the case and the spacing of a text
#
# The line's cells lie in `work`, which the model needs only once they have been scaled. With
# KEEPS_TEXT they stay text. Otherwise each becomes a double at once, since that is shorter.
#
# A line may lack the label's column and those that give no feature, so its number of cells says
# which columns it has. `layouts` has two words for each choice: that number, and the kinds of
# column that are absent. Where two choices fit, the first that can be read is taken.
#
# All of these files share three registers:
#
#   s1 = the line's number of cells, s4 = its first error or 0, s5 = the column of that error

        .equ UART_DATA, 0
        .equ UART_LINE_STATUS, 5
        .equ UART_MODEM_STATUS, 6
        .equ DATA_READY, 0x01
        .equ OVERRUN, 0x02
        .equ TRANSMITTER_EMPTY, 0x20
        .equ CARRIER, 0x80
        .equ FINISHED, 0x5555
        .equ LAYOUT_BYTES, 8

        .macro message name, text
        .section .rodata
\name:  .asciz "\text"
        .text
        .endm

        .macro send_text text
        la    a0, \text
        jal   send_string
        .endm

        .include "doubles.inc"
        .include "decimals.inc"
        .include "lines.inc"
        .include "cells.inc"
        .include "scaling.inc"
        .ifdef WINDOW_LENGTH
        .include "windows.inc"
        .endif
        .ifdef TEXT_BYTES
        .include "text.inc"
        .endif

        .set BUFFER_BYTES, 0
        .macro buffer name, bytes
        .equ \name, work + BUFFER_BYTES
        .set BUFFER_BYTES, (BUFFER_BYTES + \bytes + 3) & -4
        .endm
        buffer limbs, LIMB_BYTES
        buffer line_text, LINE_BYTES+COLUMNS
        .if !KEEPS_TEXT
        buffer line_numbers, 8*COLUMNS
        .endif
        .if BUFFER_BYTES > WORK_BYTES
        vector zeros, work, BUFFER_BYTES
        .else
        vector zeros, work, WORK_BYTES
        .endif
        vector zeros, samples, ROW_STRIDE
        .ifdef WINDOW_LENGTH
        zeros new_row, FEATURE_COUNT
        .else
        .equ new_row, samples
        .endif
        table layouts, LAYOUTS*LAYOUT_BYTES
        table expected_cells, EXPECTED_CELLS_BYTES

        message error_opening, "error: "

# This name tells `rvhd rtl --soc` that the image has all the memory which the program will use, and
# that a reset has nothing to bring back below it.
        .section .data.rel.ro.end, "aw"
        .globl rvhd_variables
rvhd_variables:
# And this one how many bytes may have to wait, on a line that is too fast to be read as it comes.
        .globl rvhd_longest_line
        .equ rvhd_longest_line, LONGEST_LINE

        .text

# s2 = the next layout.
function _start
        la    sp, stack_top
        jal   model_prepare
.Lnext_line:
        jal   read_line
        bnez  s4, .Lerror
        la    s2, layouts
1:      lw    t0, 0(s2)
        lw    a0, 4(s2)
        addi  s2, s2, LAYOUT_BYTES
        bne   t0, s1, 2f
        jal   scale_line
        bnez  a0, .Lclassify
2:      la    t0, layouts + LAYOUTS * LAYOUT_BYTES
        bne   s2, t0, 1b

.Lerror:
        .ifdef WINDOW_LENGTH
        jal   forget_log
        .endif
        send_text error_opening
        bnez  s4, 3f
        la    s4, expected_cells
        mv    s5, s1
3:      mv    a0, s4
        jal   send_string
        mv    a0, s5
        jal   send_number
.Lend_answer:
        send_text line_end
        j     .Lnext_line

.Lclassify:
        .ifdef WINDOW_LENGTH
        jal   add_row
        beqz  a0, .Lend_answer
        li    a1, WINDOW_LENGTH
        .endif
        .ifdef TEXT_BYTES
        lw    a1, text_length
        .endif
        la    t0, work
        la    t1, work + BUFFER_BYTES
4:      sw    zero, 0(t0)
        addi  t0, t0, 4
        bne   t0, t1, 4b
        la    a0, samples
        jal   model_classify
        find_label
        jal   send_string
        j     .Lnext_line
end _start

        message line_end, "\r\n"

# Note the error a0 in the column a1, unless the line has one already. Changes no other register.
function fail
        bnez  s4, 1f
        mv    s4, a0
        mv    s5, a1
1:      ret
end fail

# Send the text at a0, up to a zero.
function send_string
        li    t0, UART
        j     2f
1:      lbu   t2, UART_LINE_STATUS(t0)
        andi  t2, t2, TRANSMITTER_EMPTY
        beqz  t2, 1b
        sb    t1, UART_DATA(t0)
        addi  a0, a0, 1
2:      lbu   t1, 0(a0)
        bnez  t1, 1b
        ret
end send_string

# Send a0 in decimal. Its digits are put together on the stack, from the last.
function send_number
        enter 16, ra
        mv    t0, a0
        addi  a0, sp, 15
        sb    zero, 0(a0)
        li    t1, 10
1:      remu  t2, t0, t1
        divu  t0, t0, t1
        addi  a0, a0, -1
        addi  t2, t2, '0'
        sb    t2, 0(a0)
        bnez  t0, 1b
        jal   send_string
        leave 16, ra
        ret
end send_number
