# The paper's encoder: a dense random projection.
#
#   h[i] = SINE[(dot(BASES[i], x) / 4 + PHASES[i]) >> 12]
#
# A base's elements are 32 times standard normal numbers, as int8, and the phases are uniform. The
# paper writes cos(a + b) sin(a), which is (sin(2 a + b) - sin b) / 2. The second term is the same
# for every sample, so it is left out. All D dimensions are one block.

        .section .rodata
        .balign 4
        .globl encoder_gaussian
encoder_gaussian:
        .word gaussian_size
        training_words gaussian_draw
        .word gaussian_load, gaussian_project
# The middle of each 256th of the normal distribution, times 32.
normal:
        .byte -92, -81, -75, -71, -67, -65, -63, -61, -59, -57, -56, -54, -53, -52, -51, -50
        .byte -49, -48, -47, -46, -45, -44, -43, -43, -42, -41, -40, -40, -39, -38, -38, -37
        .byte -37, -36, -35, -35, -34, -34, -33, -33, -32, -32, -31, -31, -30, -30, -29, -29
        .byte -28, -28, -27, -27, -26, -26, -25, -25, -25, -24, -24, -23, -23, -23, -22, -22
        .byte -21, -21, -21, -20, -20, -19, -19, -19, -18, -18, -18, -17, -17, -17, -16, -16
        .byte -15, -15, -15, -14, -14, -14, -13, -13, -13, -12, -12, -12, -11, -11, -11, -10
        .byte -10, -10, -9, -9, -9, -8, -8, -8, -7, -7, -7, -6, -6, -6, -6, -5
        .byte -5, -5, -4, -4, -4, -3, -3, -3, -2, -2, -2, -1, -1, -1, 0, 0
        .byte 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5
        .byte 5, 6, 6, 6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 10
        .byte 10, 11, 11, 11, 12, 12, 12, 13, 13, 13, 14, 14, 14, 15, 15, 15
        .byte 16, 16, 17, 17, 17, 18, 18, 18, 19, 19, 19, 20, 20, 21, 21, 21
        .byte 22, 22, 23, 23, 23, 24, 24, 25, 25, 25, 26, 26, 27, 27, 28, 28
        .byte 29, 29, 30, 30, 31, 31, 32, 32, 33, 33, 34, 34, 35, 35, 36, 37
        .byte 37, 38, 38, 39, 40, 40, 41, 42, 43, 43, 44, 45, 46, 47, 48, 49
        .byte 50, 51, 52, 53, 54, 56, 57, 59, 61, 63, 65, 67, 71, 75, 81, 92

        .text

function gaussian_size
        lw    t0, FEATURES(s0)
        lw    a0, DIM(s0)
        round_up a1, t0, ALIGNMENT
        mul   a2, a0, a1
        at_least a0, t0                 # TILE must hold a row
        li    a3, 1
        ret
end gaussian_size

# Each random word gives two phases, or four elements of a base.
function gaussian_draw
        lw    t0, PHASES(s0)
        lw    t3, DIM(s0)
        slli  t1, t3, 1
        add   t1, t1, t0
1:      next_random a0
        sw    a0, 0(t0)
        addi  t0, t0, 4
        bltu  t0, t1, 1b

        la    a1, normal
        lw    a2, BASES(s0)
        lw    a3, BASE_BYTES(s0)
        lw    a4, FEATURES(s0)
2:      mv    t0, a2
        add   t1, a2, a4
3:      next_random a0
        .irp i, 0, 1, 2, 3
        srli  t2, a0, 8 * \i
        andi  t2, t2, 255
        add   t2, t2, a1
        lb    t2, 0(t2)
        addi  t0, t0, 1
        sb    t2, -1(t0)
        .endr
        bne   t0, t1, 3b
        add   a2, a2, a3
        addi  t3, t3, -1
        bnez  t3, 2b
        ret
end gaussian_draw

function gaussian_load
        lw    a0, TILE(s0)
        lw    a2, ROW_BYTES(s0)
        j     vector_copy
end gaussian_load

# s1 to s3 = the arguments.
function gaussian_project
        enter 16, ra, s1, s2, s3
        mv    s1, a0
        mv    s2, a1
        mv    s3, a2
        lw    a5, BASE_BYTES(s0)
        lw    a1, BASES(s0)
        mul   t0, a5, s2
        add   a1, a1, t0
        lw    a0, ANGLES(s0)
        lw    a2, FEATURES(s0)
        lw    a3, TILE(s0)
        mv    a4, s3
        jal   matrix_project
        mv    a0, s1
        lw    a1, ANGLES(s0)
        mv    a2, s3
        lw    a3, PHASES(s0)
        slli  t0, s2, 1
        add   a3, a3, t0
        lw    a4, SPARE(s0)
        model_call LOOK_UP
        leave 16, ra, s1, s2, s3
        ret
end gaussian_project
