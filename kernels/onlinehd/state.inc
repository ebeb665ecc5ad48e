# The state of OnlineHD: its sizes, and where its vectors lie in the caller's memory.

        .set STATE_BYTES, 0

# A word of the state: `name` is its offset, and hd_state + `name` its address.
        .macro field name
        .equ \name, STATE_BYTES
        .set STATE_BYTES, STATE_BYTES + 4
        .endm

        field DIM                       # D
        field CLASSES
        field FEATURES
        field MODEL
        field ENCODER
        field ROW_BYTES                 # a sample's features
        field BLOCK                     # dimensions that are projected together
        field BLOCK_BITS                # its logarithm, in the Hadamard encoder
        field BASE_BYTES                # a block's random signs, or a dimension's dense base
        field ALL_BASE_BYTES
        field PART                      # dimensions that are encoded, kept and scored together
        field QUERY_BYTES
        field KEPT_BYTES                # an encoding that is kept
        field PLANE_BYTES               # a class vector is one plane, or two in a row
        field VECTOR_BYTES
        field COUNTER_BYTES             # a class's counters
        field PERFECT_SCORE             # the score of cosine 1,
        field SCORE_UNIT                # and how far below it cosine 0 lies
        field MARGIN                    # in scores

# The current sample.
        field ROW                       # its features; 0 once they are in TILE
        field KEPT                      # its kept encoding, or 0
        field NOTES

# The vectors lie in four areas. A memory serves one access a cycle, so the two small areas belong
# in the two scratch memories: then the vectors of an instruction seldom share a memory.
# 1. The workspace, which is all that inference needs to keep.
        field PHASES                    # int16[BLOCK]
        field BASES                     # the random projection
        field CLASS_VECTORS             # what is compared; from 16 bits up, the counters themselves
        field RECIPROCALS               # 2^32 / a class vector's length, a word each
        field SHIFTS                    # what brings a wide class vector into a byte, a word each
        field SCORES                    # two words for each class
        field SUMS                      # two words for each class
        field CHECKPOINTS               # a word for each part; see race.inc
# 2. The counters, which only training needs.
        field COUNTER_AREA              # which is empty from 16 bits up
        field COUNTERS                  # for each class, what training adds to
# 3. The first small area.
        field ANGLES                    # int16[BLOCK]
        field QUERY                     # the sample's encoding, as the model compares it
# 4. The second.
        field TILE                      # int16[BLOCK]: copies of the sample, then zeros
        field SPARE                     # int16[BLOCK]
        field STAGING                   # int8[D]: sines before their signs, or carries; not at 4 bits

# A model is a table of its sizes and its routines; models.inc has them.
        .equ PLANE_BITS, 0
        .equ PLANES, 4
        .equ SHORTEST_PART, 8
        .equ QUERY_BITS, 12
        .equ SINE_BITS, 16              # the width that LOOK_UP writes
        .equ LOOK_UP, 20                # (sines, angles, length, phases, spare bytes)
        .equ LOOK_UP_WAVE, 24           # (sines, angles, length, phases that rise evenly from zero)
        .equ KEEP, 28                   # (kept, query, the query's bytes)
        .equ FETCH, 32                  # (query, kept, the query's bytes)
        .equ SCALE, 36                  # () -> PERFECT_SCORE, SCORE_UNIT
        .equ UPDATE, 40                 # (counters, query, D, weight)
        .equ REFRESH, 44                # (class): its vector, from its counters
        .equ CONTEST, 48                # (true class): see models.inc

# So is an encoder.
        .equ SIZE, 0                    # () -> BLOCK, BASE_BYTES, ALL_BASE_BYTES, its shortest part
        .equ DRAW, 4                    # (seed)
        .equ LOAD, 8                    # (any, row): TILE
        .equ PROJECT, 12                # (sines, first dimension, length)

# rd = the address of the counters of a class. Uses t0.
        .macro counters_of rd, class
        lw    t0, COUNTER_BYTES(s0)
        mul   t0, t0, \class
        lw    \rd, COUNTERS(s0)
        add   \rd, \rd, t0
        .endm

# rd = the address of a class's word in the array `field`. Uses t1.
        .macro word_of rd, field, class
        lw    \rd, \field(s0)
        slli  t1, \class, 2
        add   \rd, \rd, t1
        .endm

# Call one of the model's routines.
        .macro model_call routine
        lw    t1, MODEL(s0)
        lw    t1, \routine(t1)
        jalr  t1
        .endm

        .macro encoder_call routine
        lw    t1, ENCODER(s0)
        lw    t1, \routine(t1)
        jalr  t1
        .endm

# rd = the aligned bytes that hold D elements of `bits` bits. a1 is D.
        .macro vector_bytes rd, bits
        mul   \rd, \bits, a1
        round_up \rd, \rd, 8*ALIGNMENT
        srli  \rd, \rd, 3
        .endm

        .bss
        .balign 4
        .globl hd_state
hd_state:
        .space STATE_BYTES

        .text

# hd_configure(a0 = features, a1 = D, a2 = classes, a3 = model, a4 = margin in 256ths of a cosine,
# a5 = encoder) returns in a0 to a3 the bytes of the four areas. D is at most 2^20. The features
# are a multiple of 64 for encoder_hadamard, and of 16 for encoder_gaussian.
function hd_configure
        enter 16, ra, s0, s1
        la    s0, hd_state
        mv    s1, a4
        sw    a0, FEATURES(s0)
        sw    a1, DIM(s0)
        sw    a2, CLASSES(s0)
        sw    a3, MODEL(s0)
        sw    a5, ENCODER(s0)
        slli  t0, a0, 1
        round_up t0, t0, ALIGNMENT
        sw    t0, ROW_BYTES(s0)

        lw    t1, QUERY_BITS(a3)
        vector_bytes t0, t1
        sw    t0, QUERY_BYTES(s0)
        li    t2, 8
        bne   t1, t2, 1f
        li    t1, KEPT_BITS
        vector_bytes t0, t1
1:      sw    t0, KEPT_BYTES(s0)

        lw    t1, PLANE_BITS(a3)
        lw    t2, PLANES(a3)
        vector_bytes t0, t1
        sw    t0, PLANE_BYTES(s0)
        mul   t0, t0, t2
        sw    t0, VECTOR_BYTES(s0)
        li    t2, 16
        beq   t1, t2, 2f
        vector_bytes t0, t2
2:      sw    t0, COUNTER_BYTES(s0)

        encoder_call SIZE
        sw    a0, BLOCK(s0)
        sw    a1, BASE_BYTES(s0)
        sw    a2, ALL_BASE_BYTES(s0)
        lw    t0, MODEL(s0)
        lw    t0, SHORTEST_PART(t0)
        at_least a3, t0
        lw    t0, DIM(s0)
        at_most a3, t0
        sw    a3, PART(s0)
        model_call SCALE
        sw    a0, PERFECT_SCORE(s0)
        sw    a1, SCORE_UNIT(s0)
        mul   a1, a1, s1
        srli  a1, a1, 8
        sw    a1, MARGIN(s0)

        .irp area, a0, a1, a2, a3
        li    \area, 0
        .endr
        jal   lay_out
        leave 16, ra, s0, s1
        ret
end hd_configure

# hd_reset(a0 to a3 = the four areas, aligned, a4 = a seed that is not zero): draw the encoder and
# empty the model.
function hd_reset
        enter 32, ra, s0, s1, s2, s3, s4
        la    s0, hd_state
        mv    s4, a4
        jal   lay_out
        mv    s1, a1
        mv    s2, a2
        mv    s3, a3
        lw    a1, PHASES(s0)
        jal   clear_down
        .macro clear_area start, end
        mv    a0, \end
        lw    a1, \start(s0)
        jal   clear_down
        .endm
        clear_area COUNTER_AREA, s1
        clear_area ANGLES, s2
        clear_area TILE, s3
        mv    a0, s4
        jal   draw_encoder
        .ifndef OMIT_NIBBLES
        jal   set_checkpoints
        .endif
        leave 32, ra, s0, s1, s2, s3, s4
        j     hd_refresh
end hd_reset

# Clear from the address a0 down to a1, in pieces that the unit's longest vector covers.
function clear_down
        enter 16, ra, s1, s2
        mv    s1, a0
        mv    s2, a1
        j     2f
1:      sub   a2, s1, s2
        li    t0, 1 << 24
        at_most a2, t0
        sub   s1, s1, a2
        mv    a0, s1
        srli  a2, a2, 1
        jal   vector_clear
2:      bne   s1, s2, 1b
        leave 16, ra, s1, s2
        ret
end clear_down

        .macro reserve area, field, bytes, step=ALIGNMENT
        sw    \area, \field(s0)
        add   \area, \area, \bytes
        round_up \area, \area, \step
        .endm

# Place the vectors in the areas that start at a0 to a3, and return where those end.
function lay_out
        lw    t0, BLOCK(s0)
        slli  t0, t0, 1
        reserve a0, PHASES, t0
        reserve a2, ANGLES, t0
        reserve a3, TILE, t0
        reserve a3, SPARE, t0
        lw    t0, QUERY_BYTES(s0)
        reserve a2, QUERY, t0
        lw    t0, ALL_BASE_BYTES(s0)
        reserve a0, BASES, t0
        lw    t0, MODEL(s0)
        lw    t0, PLANE_BITS(t0)
        li    t1, 4
        beq   t0, t1, 1f
        lw    t1, DIM(s0)
        reserve a3, STAGING, t1

1:      lw    t2, CLASSES(s0)
        sw    a1, COUNTER_AREA(s0)
        sw    a0, COUNTERS(s0)
        li    t1, 16
        beq   t0, t1, 2f                # the class vectors are the counters
        lw    t0, COUNTER_BYTES(s0)
        mul   t0, t0, t2
        reserve a1, COUNTERS, t0
2:      lw    t0, VECTOR_BYTES(s0)
        mul   t0, t0, t2
        reserve a0, CLASS_VECTORS, t0
        slli  t0, t2, 2                 # no vectors follow, but race.inc takes four words at a time
        reserve a0, RECIPROCALS, t0, 16
        reserve a0, SHIFTS, t0, 16
        slli  t0, t2, 3
        reserve a0, SCORES, t0, 16
        reserve a0, SUMS, t0, 16
        lw    t0, DIM(s0)
        lw    t1, PART(s0)
        divu  t0, t0, t1
        addi  t0, t0, 1
        slli  t0, t0, 2
        reserve a0, CHECKPOINTS, t0
        ret
end lay_out
