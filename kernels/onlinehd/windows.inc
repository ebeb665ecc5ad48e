# The encoder of windows of a log. Each row of a window is CHANNELS bytes, below LEVEL_COUNT.
#
#   key       a random vector for each channel
#   level     a vector for each byte; neighbours are alike, and the two ends are unrelated
#   record    for a row x: the majority, bit by bit, of key[c] xor level[x[c]]; a tie gives 0
#   n-gram    for the records a b c: rotate(rotate(a) xor b) xor c
#   sums      over a window's G n-grams, a clear bit counts 1 and a set bit -1
#   offset    what sum i starts from: G (35 + 6 (i mod 32)) / 128 - G, which covers -3G/4 to 3G/4
#
# So two windows are alike if they hold the same short movements, wherever in them those lie. Only
# the sums' signs are kept. Without offsets, those would show a signal's median but not its strength.
# Records wait in a ring until PIECE n-grams can be bundled. The unit gains nothing by waiting.

        .ifdef SCALAR
        .equ PIECE, 32
        .else
        .equ PIECE, 1
        .endif
        .equ RING, PIECE + N - 1

        .equ GRAMS, WINDOW_LENGTH - N + 1

        .section .rodata
        .balign ALIGNMENT
offsets:
        .set .Lelement, 0
        .rept ALIGNMENT / 2
        .half GRAMS * (35 + 6 * (.Lelement % 32)) / 128 - GRAMS
        .set .Lelement, .Lelement + 1
        .endr

        .macro vectors name, count
        .bss
        .balign ALIGNMENT
\name:  .space \count * VECTOR_BYTES_OF_BITS
        .endm

        vectors keys, CHANNELS
        vectors levels, LEVEL_COUNT
        vectors records, RING
        vectors sequence_sums, 16       # int16[D]
        vectors record_sums, 16
# Lists of addresses. The ring's stands twice, so that it can be read from any place on.
key_list:
        .space 4 * CHANNELS
level_list:
        .space 4 * CHANNELS
ring_list:
        .space 2 * 4 * RING

        encoder_workspace window_workspace, VECTOR_BYTES_OF_BITS, record_sums
        sequence_encoder record, draw_window_vectors, load_window

# Write the addresses of `count` vectors, from `first` on, at t0 and after.
        .macro list_vectors first, count
        la    t1, \first
        li    t2, \count
        li    t3, VECTOR_BYTES_OF_BITS
.Llist\@:
        sw    t1, 0(t0)
        addi  t0, t0, 4
        add   t1, t1, t3
        addi  t2, t2, -1
        bnez  t2, .Llist\@
        .endm

# a0 = the seed. s1 = a place in the list of keys.
function draw_window_vectors
        enter 16, ra, s1
        la    t0, ring_list
        list_vectors records, RING
        list_vectors records, RING
        la    s1, key_list
        mv    t0, s1
        list_vectors keys, CHANNELS
1:      mv    a1, a0
        lw    a0, 0(s1)
        li    a2, SEQUENCE_DIM
        jal   vector_random
        addi  s1, s1, 4
        la    t0, key_list + 4 * CHANNELS
        bne   s1, t0, 1b
        mv    a1, a0
        la    a0, levels
        li    a2, SEQUENCE_DIM
        li    a3, LEVEL_COUNT
        la    a4, window_workspace
        leave 16, ra, s1
        j     draw_levels
end draw_window_vectors

# a1 = the sample's row, which gives WINDOW_LENGTH rows of the log. s1 = the next of those, s2 =
# how many are left, s3 = the oldest record's place in ring_list, s4 = how many records wait.
function load_window
        enter 32, ra, s1, s2, s3, s4
        lw    s1, ROW_ADDRESS(a1)
        lw    s2, ROW_LENGTH(a1)
        la    s3, sequence_sums
        la    s4, sequence_sums + 2 * SEQUENCE_DIM
5:      mv    a0, s3
        la    a1, offsets
        li    a2, ALIGNMENT
        jal   vector_copy
        addi  s3, s3, ALIGNMENT
        bltu  s3, s4, 5b

        la    s3, ring_list
        li    s4, 0
1:      la    t0, level_list
        la    t1, levels
        li    t2, VECTOR_BYTES_OF_BITS
        addi  t3, s1, CHANNELS
2:      lbu   t4, 0(s1)
        addi  s1, s1, 1
        mul   t4, t4, t2
        add   t4, t4, t1
        sw    t4, 0(t0)
        addi  t0, t0, 4
        bne   s1, t3, 2b
        slli  t0, s4, 2
        add   t0, t0, s3
        lw    a0, 0(t0)
        jal   make_record
        addi  s4, s4, 1
        addi  s2, s2, -1
        li    t0, RING
        beqz  s2, 3f
        bne   s4, t0, 1b

3:      la    a0, sequence_sums
        mv    a1, s3
        li    a2, SEQUENCE_DIM
        li    a3, N
        la    a4, window_workspace
        addi  a5, s4, 1 - N
        jal   bundle_ngrams
        li    s4, N - 1                 # the next n-gram starts with these
        addi  s3, s3, 4 * PIECE
        la    t0, ring_list + 4 * RING
        bltu  s3, t0, 4f
        addi  s3, s3, -4 * RING
4:      bnez  s2, 1b
        leave 32, ra, s1, s2, s3, s4
        ret
end load_window

# make_record(a0): write there the record of the levels in level_list.
        .ifndef SCALAR
function make_record
        enter 16, ra, s1
        mv    s1, a0
        la    a0, record_sums
        li    a2, SEQUENCE_DIM
        jal   vector_clear
        la    a0, record_sums
        la    a1, level_list
        li    a2, SEQUENCE_DIM
        la    a3, key_list
        la    a4, window_workspace
        li    a5, CHANNELS
        jal   bundle_record
        mv    a0, s1
        la    a1, record_sums
        li    a2, SEQUENCE_DIM
        leave 16, ra, s1
        j     vector_signs_of_halves
end make_record
        .else
# Sums of int16 would be slow on a scalar core. So this counts 32 elements at once,
# with a register for each binary digit. The count starts so that it overflows at a majority.
        .equ MAJORITY, CHANNELS / 2 + 1

        .macro each_digit step
        .set .Lweight, 1
        .irp digit, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10
        .if .Lweight < MAJORITY
        \step \digit
        .endif
        .set .Lweight, 2 * .Lweight
        .endr
        .endm

        .macro start_digit digit
        .if -MAJORITY & .Lweight
        li    \digit, -1
        .else
        li    \digit, 0
        .endif
        .endm

# A half adder, with the carry in t0.
        .macro add_carry digit
        and   t1, \digit, t0
        xor   \digit, \digit, t0
        mv    t0, t1
        .endm

# a1 = a word's offset, a3 = a place in level_list, a4 = its end, a5 = the key's word, a6 = bytes
# between keys, a7 = where the count has overflowed.
function make_record
        enter 48, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10
        li    a2, SEQUENCE_DIM
        find_end_of_bits
        li    a1, 0
        la    t4, level_list
        la    t5, keys
        la    a4, level_list + 4 * CHANNELS
        li    a6, VECTOR_BYTES_OF_BITS
1:      each_digit start_digit
        li    a7, 0
        mv    a3, t4
        add   a5, t5, a1
2:      lw    t0, 0(a3)
        lw    t1, 0(a5)
        add   t0, t0, a1
        lw    t0, 0(t0)
        addi  a3, a3, 4
        add   a5, a5, a6
        xor   t0, t0, t1
        each_digit add_carry
        or    a7, a7, t0
        bne   a3, a4, 2b
        sw    a7, 0(a0)
        addi  a0, a0, 4
        addi  a1, a1, 4
        bne   a0, t3, 1b
        leave 48, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10
        ret
end make_record
        .endif
