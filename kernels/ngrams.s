# Text classification by n-grams: permute, bind and bundle on vectors of DIM bits.
#
#   item      a random vector for each of the 256 bytes
#   n-gram    for the bytes a b c: rotate(rotate(item[a]) xor item[b]) xor item[c]
#   profile   the majority, bit by bit, of all of a text's n-grams; a tie gives 0
#   class     the first whose profile agrees with the text's in the most bits
#
# Rotating marks a byte's place, so "the" and "eth" get unrelated vectors. Texts that share n-grams
# get similar profiles. Call ngram_reset once, ngram_profile for each class and each new text, and
# ngram_nearest to compare them. Registers follow the standard convention.
#
# Run by itself, this file learns three languages and names those of six new sentences.
# Define DIM or N to change the sizes, and SCALAR for plain RV32IM.

        .include "lib/common.inc"

        .ifndef DIM
        .equ DIM, 1024                  # a multiple of 32
        .endif
        .ifndef N
        .equ N, 3
        .endif
        .equ VECTOR_BYTES, (DIM / 8 + ALIGNMENT - 1) & -ALIGNMENT

        .bss
        .balign ALIGNMENT
items:  .space 256 * VECTOR_BYTES
counters:
        .space 16 * VECTOR_BYTES        # int16[DIM]
agreeing:
        .space 4

# An n-gram goes to and fro between the scratch memories, so no stream waits for it.
        .macro small_vector name, scratch
        .ifndef SCALAR
        .section .scratch\scratch, "aw", @nobits
        .endif
        .balign ALIGNMENT
\name:  .space VECTOR_BYTES
        .endm

        small_vector rotated, 0
        small_vector ngram, 1

        .text

# ngram_reset(a0 = seed, not zero): draw the items.
function ngram_reset
        la    a1, items
        li    a2, 256
1:      mv    t0, a1
        li    t1, DIM / 32
2:      next_random a0
        sw    a0, 0(t0)
        addi  t0, t0, 4
        addi  t1, t1, -1
        bnez  t1, 2b
        li    t0, VECTOR_BYTES
        add   a1, a1, t0
        addi  a2, a2, -1
        bnez  a2, 1b
        ret
end ngram_reset

# rd = the item of the byte at `offset` from s1. Uses t0.
        .macro item_of rd, offset
        lbu   \rd, \offset(s1)
        li    t0, VECTOR_BYTES
        mul   \rd, \rd, t0
        add   \rd, \rd, s3
        .endm

# ngram_profile(a0 = profile, a1 = text, a2 = its bytes)
# s0 = the profile, s1 = an n-gram's first byte, s2 = the last one's, s3 = items, s4 = ngram,
# s5 = rotated.
function ngram_profile
        enter 32, ra, s0, s1, s2, s3, s4, s5
        mv    s0, a0
        mv    s1, a1
        add   s2, a1, a2
        addi  s2, s2, -N
        la    s3, items
        la    s4, ngram
        la    s5, rotated
        la    a0, counters
        li    a2, DIM
        jal   vector_clear
        bgtu  s1, s2, 2f

1:      item_of a1, 0
        .set .Lplace, 1
        .rept N - 1
        mv    a0, s5
        li    a2, DIM
        jal   vector_rotate             # permute
        mv    a0, s4
        mv    a1, s5
        li    a2, DIM
        item_of a3, .Lplace
        jal   vector_xor                # bind
        mv    a1, s4
        .set .Lplace, .Lplace + 1
        .endr
        la    a0, counters
        li    a2, DIM
        jal   vector_bundle_bits        # bundle
        addi  s1, s1, 1
        bleu  s1, s2, 1b

2:      mv    a0, s0
        la    a1, counters
        li    a2, DIM
        leave 32, ra, s0, s1, s2, s3, s4, s5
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
        li    a5, VECTOR_BYTES
        mul   a1, a5, s2
        add   a1, a1, s1
        li    a2, DIM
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

        .irp part, OMIT_NARROW, OMIT_WIDE, OMIT_GAUSSIAN
        .equ \part, 1
        .endr
        .include "lib/vectors.inc"
        .include "ngrams/example.inc"
