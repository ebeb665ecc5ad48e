# Text classification by n-grams: permute, bind and bundle on vectors of DIM bits.
#
#   item      a random vector for each of the 256 bytes
#   n-gram    for the bytes a b c: rotate(rotate(item[a]) xor item[b]) xor item[c]
#   profile   the majority, bit by bit, of all of a text's n-grams; a tie gives 0
#   class     the first whose profile agrees with the text's in the most bits
#
# Rotating marks a byte's place, so "the" and "eth" get unrelated vectors. Texts that share n-grams
# get similar profiles. Call ngram_reset once, ngram_profile for each class and each new text, and
# ngram_nearest to compare them. Registers follow the standard convention. The loop over the n-grams
# is bundle_ngrams, in lib/encoders.inc.
#
# Run by itself, this file learns three languages and names those of six new sentences.
# Define DIM or N to change the sizes, and SCALAR for plain RV32IM. `rvhd train` includes it
# from onlinehd/text.inc, which defines NGRAM_DIM.

        .ifndef NGRAM_DIM
        .include "lib/common.inc"
        .irp part, OMIT_NARROW, OMIT_WIDE, OMIT_GAUSSIAN
        .equ \part, 1
        .endr
        .include "lib/vectors.inc"
        .include "lib/encoders.inc"

        .ifndef DIM
        .equ DIM, 1024
        .endif
        .equ NGRAM_DIM, DIM
        .endif
        .ifndef N
        .equ N, 3
        .endif
        .equ PROFILE_BYTES, (NGRAM_DIM + 8 * ALIGNMENT - 1) / (8 * ALIGNMENT) * ALIGNMENT

        .bss
        .balign ALIGNMENT
items:  .space 256 * PROFILE_BYTES
counters:
        .space 16 * PROFILE_BYTES       # int16[DIM]
agreeing:
        .space 4

# The addresses of the items of a piece of text.
        .equ PIECE, MOST_PENDING        # n-grams
listed: .space 4 * (PIECE + N - 1)

        encoder_workspace ngram_workspace, PROFILE_BYTES

# ngram_reset(a0 = seed, not zero): draw the items. s0 = an item, s1 = how many are left.
function ngram_reset
        enter 16, ra, s0, s1
        la    s0, items
        li    s1, 256
1:      mv    a1, a0
        mv    a0, s0
        li    a2, NGRAM_DIM
        jal   vector_random
        li    t0, PROFILE_BYTES
        add   s0, s0, t0
        addi  s1, s1, -1
        bnez  s1, 1b
        leave 16, ra, s0, s1
        ret
end ngram_reset

# ngram_profile(a0 = profile, a1 = text, a2 = its bytes)
# It leaves the sums of the n-grams' signs in `counters`.
# s0 = the profile, s1 = a piece's first byte, s2 = n-grams left, s3 = n-grams done, a5 = those in
# the piece.
function ngram_profile
        enter 32, ra, s0, s1, s2, s3
        mv    s0, a0
        mv    s1, a1
        addi  s2, a2, 1 - N
        li    s3, 0
        la    a0, counters
        li    a2, NGRAM_DIM
        jal   vector_clear
        blez  s2, 4f

1:      li    a5, PIECE
        .ifdef SCALAR
        li    t0, 32767 - PIECE         # once a counter can saturate, it must see each n-gram
        ble   s3, t0, 2f
        li    a5, 1
        .endif
2:      at_most a5, s2
        la    a1, listed
        mv    t0, a1
        addi  t1, a5, N - 1
        add   t1, t1, s1
        mv    t2, s1
        la    t3, items
        li    t4, PROFILE_BYTES
3:      lbu   t5, 0(t2)
        addi  t2, t2, 1
        mul   t5, t5, t4
        add   t5, t5, t3
        sw    t5, 0(t0)
        addi  t0, t0, 4
        bne   t2, t1, 3b

        add   s1, s1, a5
        sub   s2, s2, a5
        add   s3, s3, a5
        la    a0, counters
        li    a2, NGRAM_DIM
        li    a3, N
        la    a4, ngram_workspace
        jal   bundle_ngrams             # permute, bind and bundle
        bnez  s2, 1b

4:      mv    a0, s0
        la    a1, counters
        li    a2, NGRAM_DIM
        leave 32, ra, s0, s1, s2, s3
        j     vector_signs_of_halves
end ngram_profile

# ngram_nearest(a0 = profile, a1 = the classes' profiles, a2 = how many) returns a class.
# s0 = the profile, s1 = the first class's, s2 = classes left, s3 = the best, s4 = its agreement.
function ngram_nearest
        enter 32, ra, s0, s1, s2, s3, s4
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        li    s4, 0
1:      addi  s2, s2, -1
        la    a0, agreeing
        li    a5, PROFILE_BYTES
        mul   a1, a5, s2
        add   a1, a1, s1
        li    a2, NGRAM_DIM
        mv    a3, s0
        li    a4, 1
        jal   matrix_agree
        lw    t0, agreeing
        blt   t0, s4, 2f
        mv    s3, s2
        mv    s4, t0
2:      bnez  s2, 1b
        mv    a0, s3
        leave 32, ra, s0, s1, s2, s3, s4
        ret
end ngram_nearest

        .ifndef NO_EXAMPLE
        .include "ngrams/example.inc"
        .endif
