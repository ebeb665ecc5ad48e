# The fast encoder: a Hadamard transform as the random projection.
#
# For each block of BLOCK dimensions:
#
#   a = Hadamard(signs * tile)                      the block's own random signs; wraps at 16 bits
#   h[i] = SINE[(a[i] + PHASE_STEP * i) >> 12]      i counts from the block's start

        .equ PHASE_STEP, 40503          # a turn over the golden ratio, which spreads phases evenly

# A block has at least 256 dimensions, so that few features are projected as several copies
# under independent signs, whose sum is nearly Gaussian.
        .equ MIN_BLOCK_BITS, 8

        .section .rodata
        .balign 4
        .globl encoder_hadamard
encoder_hadamard:
        .word hadamard_size
        training_words hadamard_draw
        .word tile_row, hadamard_project

        .text

function hadamard_size
        lw    t0, FEATURES(s0)
        li    t1, MIN_BLOCK_BITS - 1
1:      addi  t1, t1, 1
        li    a0, 1
        sll   a0, a0, t1
        bltu  a0, t0, 1b
        sw    t1, BLOCK_BITS(s0)
        srli  a1, a0, 3
        round_up a1, a1, ALIGNMENT
        lw    a2, DIM(s0)
        addi  a2, a2, -1
        divu  a2, a2, a0
        addi  a2, a2, 1                 # blocks
        mul   a2, a2, a1
        mv    a3, a0
        ret
end hadamard_size

function hadamard_draw
        lw    t0, BASES(s0)
        lw    t1, CLASS_VECTORS(s0)     # follows the bases
1:      next_random a0
        sw    a0, 0(t0)
        addi  t0, t0, 4
        bne   t0, t1, 1b

        lw    t0, PHASES(s0)
        lw    t1, BASES(s0)             # follows the phases
        li    t2, 0
        li    t3, PHASE_STEP
2:      sh    t2, 0(t0)
        add   t2, t2, t3
        addi  t0, t0, 2
        bne   t0, t1, 2b
        ret
end hadamard_draw

# Fill TILE with as many whole copies of the row at a1 as fit. Only the first copy reads the row.
# a0 = where a copy goes, a2 = its bytes.
function tile_row
        lw    a0, TILE(s0)
        lw    a2, ROW_BYTES(s0)
1:      lw    t1, SPARE(s0)             # follows the tile
        add   t0, a0, a2
        sub   t1, t1, a2
        bgtu  t0, t1, 2f
        enter 16, ra, t0, a2
        jal   vector_copy
        leave 16, ra, a0, a2
        lw    a1, TILE(s0)
        j     1b
2:      j     vector_copy               # the last that fits
end tile_row

# s1 = the block's signs, s2 = where its sines go, s3 = dimensions left, s4 = BLOCK, s5 = the model.
function hadamard_project
        enter 32, ra, s1, s2, s3, s4, s5
        lw    s1, BASES(s0)
        lw    s4, BLOCK(s0)
        lw    s5, MODEL(s0)
        lw    t0, BLOCK_BITS(s0)
        lw    t1, BASE_BYTES(s0)
        mv    s2, a0
        mv    s3, a2
        srl   a1, a1, t0
        mul   a1, a1, t1
        add   s1, s1, a1

1:      lw    a0, ANGLES(s0)
        lw    a1, TILE(s0)
        mv    a2, s4
        mv    a3, s1
        lw    a4, SPARE(s0)
        jal   vector_hadamard
        mv    a1, a0
        lw    t2, LOOK_UP_WAVE(s5)
        lw    a3, PHASES(s0)
        mv    a0, s2
        bgt   s3, s4, 2f
        mv    a2, s3                    # the last block, which may be cut short
        leave 32, ra, s1, s2, s3, s4, s5
        jr    t2
2:      mv    a2, s4
        jalr  t2
        lw    t0, SINE_BITS(s5)
        lw    t1, BASE_BYTES(s0)
        mul   t0, t0, s4
        srli  t0, t0, 3
        add   s2, s2, t0
        add   s1, s1, t1
        sub   s3, s3, s4
        j     1b
end hadamard_project
