# The encoders: random Fourier features, h = sin(B x + phase), with values from -7 to 7.
#
# An angle is an int16, 65536 to the turn, so wrapping loses nothing. The dot product of two
# encodings then falls with the distance between their samples, as a Gaussian does.
#
# A sample is brought into QUERY a part at a time. A part is encoded when it is first needed, and
# from then on it is fetched, if the sample's set keeps encodings.

        .ifdef SEQUENCE_DIM
# The encoders of sequences.inc look up signs instead.
        .section .rodata
        .balign 4
sine:   .fill 8, 1, 5
        .fill 8, 1, -5
        .else
        .include "hadamard.inc"
        .ifndef OMIT_GAUSSIAN
        .include "gaussian.inc"
        .endif

        .section .rodata
        .balign 4
sine:   .byte 1, 4, 6, 7, 7, 6, 4, 1, -1, -4, -6, -7, -7, -6, -4, -1
        .endif
        .equ SINE_SQUARES, 408          # the sum of the squares of those 16 sines

        .text

# Draw the bases and the phases from the seed a0, and set the table.
function draw_encoder
        enter 16, ra
        encoder_call DRAW
        la    a0, sine
        leave 16, ra
        j     vector_set_table
end draw_encoder

# rd = where the part that starts at the dimension `first` ends. Uses t0.
        .macro end_of_part rd, first
        lw    \rd, PART(s0)
        lw    t0, DIM(s0)
        add   \rd, \rd, \first
        at_most \rd, t0
        .endm

# Bring all of the current sample into QUERY. s1 = the dimensions done.
function bring_query
        enter 16, ra, s1
        li    s1, 0
1:      mv    a0, s1
        end_of_part s1, a0
        mv    a1, s1
        jal   bring_part
        lw    t0, DIM(s0)
        bne   s1, t0, 1b
        leave 16, ra, s1
        ret
end bring_query

# Bring the part from dimension a0 up to a1. Parts come in order.
function bring_part
        lw    a2, KEPT(s0)
        lw    t0, NOTES(s0)
        beqz  a2, encode_part
        lw    t1, NOTE_KEPT_DIM(t0)
        lw    t2, MODEL(s0)
        bgeu  a0, t1, 2f
        lw    a3, QUERY(s0)
        lw    a4, FETCH(t2)

1:      lw    t0, QUERY_BITS(t2)        # move the part from a2 to a3, with the routine a4
        sub   a1, a1, a0
        mul   t1, a0, t0
        srli  t1, t1, 3                 # its offset
        mul   t0, a1, t0
        add   a0, a3, t1
        add   a1, a2, t1
        round_up a2, t0, 8*ALIGNMENT
        srli  a2, a2, 3
        jr    a4

2:      sw    a1, NOTE_KEPT_DIM(t0)
        enter 16, ra, a0, a1, t2
        jal   encode_part
        leave 16, ra, a0, a1, t2
        lw    a2, QUERY(s0)
        lw    a3, KEPT(s0)
        lw    a4, KEEP(t2)
        j     1b
end bring_part

# Encode the dimensions from a0 up to a1 into QUERY.
function encode_part
        lw    t2, ROW(s0)
        lw    t0, MODEL(s0)
        beqz  t2, 1f
        enter 16, ra, a0, a1, t0
        mv    a1, t2
        sw    zero, ROW(s0)
        encoder_call LOAD
        leave 16, ra, a0, a1, t0
1:      lw    t1, QUERY_BITS(t0)
        lw    t0, SINE_BITS(t0)
        sub   a2, a1, a0
        mv    a1, a0
        bne   t0, t1, 2f
        lw    t2, ENCODER(s0)
        lw    a0, QUERY(s0)
        lw    t2, PROJECT(t2)
        mul   t0, t0, a1
        srli  t0, t0, 3
        add   a0, a0, t0
        jr    t2

# The query is only the signs, and has one part.
2:      .ifdef SHORT_STAGING
# STAGING has only so many bytes, so the signs are taken in stretches: s2 dimensions from s1 on.
        enter 16, ra, s1, s2
        li    s1, 0
3:      lw    s2, DIM(s0)
        li    t0, SHORT_STAGING
        sub   s2, s2, s1
        at_most s2, t0
        lw    a0, STAGING(s0)
        mv    a1, s1
        mv    a2, s2
        encoder_call PROJECT
        lw    a0, QUERY(s0)
        srli  t0, s1, 3
        add   a0, a0, t0
        lw    a1, STAGING(s0)
        mv    a2, s2
        jal   vector_signs_of_bytes
        lw    t0, DIM(s0)
        add   s1, s1, s2
        bne   s1, t0, 3b
        leave 16, ra, s1, s2
        ret
        .else
        enter 16, ra
        lw    a0, STAGING(s0)
        encoder_call PROJECT
        leave 16, ra
        lw    a0, QUERY(s0)
        lw    a1, STAGING(s0)
        lw    a2, DIM(s0)
        j     vector_signs_of_bytes
        .endif
end encode_part
