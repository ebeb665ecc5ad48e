# The encoders: random Fourier features, h = sin(B x + phase), with values from -7 to 7.
#
# An angle is an int16, 65536 to the turn, so wrapping loses nothing. The dot product of two
# encodings then falls with the distance between their samples, as a Gaussian does.

        .include "hadamard.inc"
        .ifndef OMIT_GAUSSIAN
        .include "gaussian.inc"
        .endif

        .section .rodata
        .balign 4
sine:   .byte 1, 4, 6, 7, 7, 6, 4, 1, -1, -4, -6, -7, -7, -6, -4, -1
        .equ SINE_SQUARES, 408          # the sum of the squares of those 16

        .text

# Draw the bases and the phases from the seed a0, and set the table.
function draw_encoder
        enter 16, ra
        encoder_call DRAW
        la    a0, sine
        leave 16, ra
        j     vector_set_table
end draw_encoder

# Encode the row at a1 into QUERY.
function encode_row
        enter 16, ra
        encoder_call PROJECT
        leave 16, ra
        lw    a0, QUERY(s0)
        lw    a1, ENCODING(s0)
        lw    a2, DIM(s0)
        beq   a0, a1, 1f
        j     vector_signs_of_bytes
1:      ret
end encode_row
