# The encoder: random Fourier features, with a Hadamard transform as the random projection.
#
# For each block of BLOCK dimensions:
#
#   a = Hadamard(signs * tile)                      the block's own random signs; wraps at 16 bits
#   h[i] = SINE[(a[i] + PHASE_STEP * i) >> 12]      i counts from the block's start
#
# An angle is an int16, 65536 to the turn, so wrapping loses nothing. The dot product of two
# encodings then falls with the distance between their samples, as a Gaussian does.

        .equ PHASE_STEP, 40503          # a turn over the golden ratio, which spreads phases evenly

        .section .rodata
        .balign 4
sine:   .byte 1, 4, 6, 7, 7, 6, 4, 1, -1, -4, -6, -7, -7, -6, -4, -1
        .equ SINE_SQUARES, 408          # the sum of the squares of those 16

        .text

# Set the phases and the table, and draw the signs by xorshift32 from the seed a0.
function draw_encoder
        lw    t0, SIGNS(s0)
        lw    t1, ENCODING(s0)          # follows the signs
1:      slli  t2, a0, 13
        xor   a0, a0, t2
        srli  t2, a0, 17
        xor   a0, a0, t2
        slli  t2, a0, 5
        xor   a0, a0, t2
        sw    a0, 0(t0)
        addi  t0, t0, 4
        bne   t0, t1, 1b

        lw    t0, PHASES(s0)
        lw    t1, SIGNS(s0)             # follows the phases
        li    t2, 0
        li    t3, PHASE_STEP
2:      sh    t2, 0(t0)
        add   t2, t2, t3
        addi  t0, t0, 2
        bne   t0, t1, 2b

        la    a0, sine
        j     vector_set_table
end draw_encoder

# Fill TILE with as many whole copies of the row at a1 as fit. Only the first copy reads the row.
# s1 = where the next copy goes, s2 = the last place where one fits.
function tile_row
        enter 16, ra, s1, s2
        lw    s2, ANGLES(s0)            # follows the tile
        lw    a2, ROW_BYTES(s0)
        lw    s1, TILE(s0)
        sub   s2, s2, a2
1:      mv    a0, s1
        add   s1, s1, a2
        jal   vector_copy
        lw    a1, TILE(s0)
        lw    a2, ROW_BYTES(s0)
        bleu  s1, s2, 1b
        leave 16, ra, s1, s2
        ret
end tile_row

# Encode sample a1 of set a0 into QUERY.
# s1 = the block's signs, s2 = its place in ENCODING, s3 = dimensions left, s4 = BLOCK.
function encode_sample
        enter 32, ra, s1, s2, s3, s4
        lw    t0, ROW_BYTES(s0)
        lw    t1, SET_ROWS(a0)
        mul   a1, a1, t0
        add   a1, a1, t1
        jal   tile_row
        lw    s1, SIGNS(s0)
        lw    s2, ENCODING(s0)
        lw    s3, DIM(s0)
        lw    s4, BLOCK(s0)

1:      lw    a0, ANGLES(s0)
        lw    a1, TILE(s0)
        mv    a2, s4
        mv    a3, s1
        jal   vector_bind
        lw    a0, SPARE(s0)
        lw    a1, ANGLES(s0)
        mv    a2, s4
        jal   vector_hadamard
        mv    a1, a0
        mv    a0, s2
        mv    a2, s3
        bleu  s3, s4, 2f                # the last block may be cut short
        mv    a2, s4
2:      lw    a3, PHASES(s0)
        jal   vector_lookup
        lw    t0, SIGN_BYTES(s0)
        add   s2, s2, s4
        sub   s3, s3, s4
        add   s1, s1, t0
        bgtz  s3, 1b

        lw    a0, QUERY(s0)
        lw    a1, ENCODING(s0)
        lw    a2, DIM(s0)
        model_call PACK
        leave 32, ra, s1, s2, s3, s4
        ret
end encode_sample
