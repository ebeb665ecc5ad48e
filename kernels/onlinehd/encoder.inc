# The encoders: random Fourier features, h = sin(B x + phase), with values from -7 to 7.
#
# An angle is an int16, 65536 to the turn, so wrapping loses nothing. The dot product of two
# encodings then falls with the distance between their samples, as a Gaussian does.
#
# A sample is brought into QUERY a part at a time. A part is encoded when it is first needed, and
# from then on it is fetched, if the sample's set keeps encodings.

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

# Bring all of the current sample into QUERY.
function bring_query
        enter 16, ra
        li    a0, 0
1:      jal   bring_part
        lw    t0, DIM(s0)
        bne   a0, t0, 1b
        leave 16, ra
        ret
end bring_query

# Bring the part that starts at dimension a0, and return where it ends. Parts come in order.
# s1 = its first dimension, s2 = its end, s3 = its offset in bytes, s4 = the model.
function bring_part
        enter 32, ra, s1, s2, s3, s4
        lw    s4, MODEL(s0)
        lw    s2, PART(s0)
        lw    t0, DIM(s0)
        lw    s3, QUERY_BITS(s4)
        mv    s1, a0
        add   s2, s2, s1
        at_most s2, t0
        mul   s3, s3, s1
        lw    a1, KEPT(s0)
        srli  s3, s3, 3
        beqz  a1, 1f
        lw    t0, NOTES(s0)
        lw    a0, QUERY(s0)
        lw    t0, NOTE_KEPT_DIM(t0)
        lw    t2, FETCH(s4)
        bltu  s1, t0, 4f

1:      lw    a1, ROW(s0)
        beqz  a1, 2f
        sw    zero, ROW(s0)
        encoder_call LOAD
2:      lw    t0, QUERY_BITS(s4)
        lw    t1, SINE_BITS(s4)
        lw    a0, QUERY(s0)
        mv    a1, s1
        sub   a2, s2, s1
        bne   t0, t1, 6f
        add   a0, a0, s3
        encoder_call PROJECT
3:      lw    a0, KEPT(s0)
        lw    t0, NOTES(s0)
        beqz  a0, 5f
        sw    s2, NOTE_KEPT_DIM(t0)
        lw    a1, QUERY(s0)
        lw    t2, KEEP(s4)

4:      lw    t0, QUERY_BITS(s4)        # call t2 on this part of a0 and a1
        sub   a2, s2, s1
        mul   a2, a2, t0
        round_up a2, a2, 8*ALIGNMENT
        srli  a2, a2, 3
        add   a0, a0, s3
        add   a1, a1, s3
        jalr  t2
5:      mv    a0, s2
        leave 32, ra, s1, s2, s3, s4
        ret

6:      lw    a0, STAGING(s0)           # the query is only the signs, and has one part
        encoder_call PROJECT
        lw    a0, QUERY(s0)
        lw    a1, STAGING(s0)
        mv    a2, s2
        jal   vector_signs_of_bytes
        j     3b
end bring_part
