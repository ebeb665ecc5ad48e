# Encoders for vectors of bits: random and level vectors, records and n-grams. Include this after
# vectors.inc. Its conventions hold, and SCALAR chooses plain RV32IM.
#
# A list is an array of vectors' addresses. a4 is always a workspace, which has these words:

        .equ SPARE_A, 0                 # a spare vector of bits, best in scratch 0
        .equ SPARE_B, 4                 # another, best in scratch 1
        .equ SPARE_HALVES, 8            # a spare vector of int16, best in scratch 1
        .equ PENDING_PLANES, 12         # with SCALAR, 2 * LEVELS vectors of bits in a row
        .equ PENDING, 16                # how many vectors those planes count; zero at first
        .equ ENCODER_WORKSPACE_BYTES, 20
        .equ LEVELS, 7
        .equ MOST_PENDING, (2 << LEVELS) - 2

# rd = the bytes from one vector of `length` bits to the next.
        .macro stride_of_bits rd, length
        addi  \rd, \length, 8 * ALIGNMENT - 1
        andi  \rd, \rd, -8 * ALIGNMENT
        srli  \rd, \rd, 3
        .endm

# Define a workspace for vectors of `bytes`. An n-gram goes to and fro between the scratch
# memories, so no stream waits for it. A program that must do without them sets USES_SCRATCH to 0.
        .macro encoder_workspace name, bytes, halves=0
        .irp scratch, 0, 1
        .bss
        .ifndef SCALAR
        .ifndef USES_SCRATCH
        .equ USES_SCRATCH, 1
        .endif
        .if USES_SCRATCH
        .section .scratch\scratch, "aw", @nobits
        .endif
        .endif
        .balign ALIGNMENT
spare_\scratch:
        .space \bytes
        .endr

        .ifdef SCALAR
        .balign ALIGNMENT
planes: .space 2 * LEVELS * \bytes
        .else
        .equ planes, 0
        .endif

        .data
        .balign 4
\name:  .word spare_0, spare_1, \halves, planes, 0
        .text
        .endm

        .include "random.inc"
        .ifdef SCALAR
        .include "bundles_scalar.inc"
        .else
        .include "bundles_xhd.inc"
        .endif

# Draw a3 level vectors (1 to 65,536) in a row at a0, from the state a1, and return the new state.
# Each element has a random int16 u. Level i is a random vector with the bits flipped where
# u < 32768 i / (a3 - 1) - 32768, so neighbours are alike and the two ends are unrelated.
# s0 = level 0, s1 = level i, s2 = the length, s3 = a3 - 1, s4 = the workspace, s5 = the state,
# s6 = i.
function draw_levels
        enter 32, ra, s0, s1, s2, s3, s4, s5, s6
        mv    s0, a0
        mv    s1, a0
        mv    s2, a2
        addi  s3, a3, -1
        mv    s4, a4
        jal   vector_random
        mv    a1, a0
        lw    a0, SPARE_HALVES(s4)
        slli  a2, s2, 4
        jal   vector_random
        mv    s5, a0
        li    s6, 0
        j     2f
1:      addi  s6, s6, 1
        stride_of_bits t0, s2
        add   s1, s1, t0
        slli  a3, s6, 15
        divu  a3, a3, s3
        li    t0, -32768
        add   a3, a3, t0
        lw    a0, SPARE_A(s4)
        lw    a1, SPARE_HALVES(s4)
        mv    a2, s2
        jal   vector_below
        mv    a0, s1
        lw    a1, SPARE_A(s4)
        mv    a2, s2
        mv    a3, s0
        jal   vector_xor
2:      bne   s6, s3, 1b
        mv    a0, s5
        leave 32, ra, s0, s1, s2, s3, s4, s5, s6
        ret
end draw_levels

# A routine that adds a5 terms (at least 1) to the int16 counters at a0. `term` puts the address of
# the next in a1. s0 = the counters, s1 = the place in the list a1, s2 = the length, s3 = a3,
# s4 = the workspace, s5 = the last place.
        .macro bundle_terms name, term
        function \name
        enter 32, ra, s0, s1, s2, s3, s4, s5, s6
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        mv    s3, a3
        mv    s4, a4
        slli  s5, a5, 2
        add   s5, s5, a1
1:      \term
        mv    a0, s0
        mv    a2, s2
        mv    a4, s4
        jal   bundle_add
        addi  s1, s1, 4
        bne   s1, s5, 1b
        mv    a0, s0
        mv    a2, s2
        mv    a4, s4
        leave 32, ra, s0, s1, s2, s3, s4, s5, s6
        j     bundle_finish
        end \name
        .endm

        .macro listed_term
        lw    a1, 0(s1)
        .endm

        .macro record_term
        lw    a0, SPARE_A(s4)
        lw    a1, 0(s1)
        lw    a3, 0(s3)
        mv    a2, s2
        addi  s3, s3, 4
        jal   vector_xor
        lw    a1, SPARE_A(s4)
        .endm

# s6 = the place in the n-gram, which goes to and fro between the spare vectors.
        .macro ngram_term
        lw    a1, 0(s1)
        li    s6, 1
        beq   s6, s3, 3f
2:      lw    a0, SPARE_A(s4)
        mv    a2, s2
        jal   vector_rotate
        slli  t0, s6, 2
        add   t0, t0, s1
        lw    a3, 0(t0)
        lw    a0, SPARE_B(s4)
        lw    a1, SPARE_A(s4)
        mv    a2, s2
        jal   vector_xor
        lw    a1, SPARE_B(s4)
        addi  s6, s6, 1
        bne   s6, s3, 2b
3:
        .endm

# The vectors in the list a1.
        bundle_terms bundle_list, listed_term
# A record: each value in the list a1, bound to its key in the list a3.
        bundle_terms bundle_record, record_term
# The n-grams of the list a1, for n = a3. That of a b c is rotate(rotate(a) xor b) xor c.
# The list has a5 + n - 1 vectors.
        bundle_terms bundle_ngrams, ngram_term
