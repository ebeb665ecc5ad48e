# The state of OnlineHD: its sizes, and where its vectors lie in the caller's workspace.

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
        field BASE_BYTES                # a block's random signs, or a dimension's dense base
        field ALL_BASE_BYTES
        field QUERY_BYTES
        field KEPT_BYTES                # an encoding that is kept
        field PLANE_BYTES               # a class vector is one plane, or two in a row
        field VECTOR_BYTES
        field COUNTER_BYTES             # a class's counters
        field PERFECT_SCORE             # the score of cosine 1,
        field SCORE_UNIT                # and how far below it cosine 0 lies
        field MARGIN                    # in scores

# The workspace, in order.
        field TILE                      # int16[BLOCK]: copies of the sample, then zeros
        field ANGLES                    # int16[BLOCK]
        field SPARE                     # int16[BLOCK]
        field PHASES                    # int16[BLOCK]
        field BASES                     # the random projection
        field ENCODING                  # int8[D]
        field QUERY                     # its signs, for the 1- and 2-bit models; else ENCODING
        field SCRATCH                   # D bytes
        field COUNTERS                  # for each class, what training adds to
        field CLASS_VECTORS             # what is compared; from 16 bits up, the counters themselves
        field RECIPROCALS               # 2^32 / a class vector's length, a word each
        field SHIFTS                    # what brings a wide class vector into a byte, a word each
        field SCORES                    # two words for each class
        field SUMS                      # two words for each class

# A model is a table of its sizes and its routines; models.inc has them.
        .equ PLANE_BITS, 0
        .equ PLANES, 4
        .equ QUERY_BITS, 8
        .equ SCALE, 12                  # () -> PERFECT_SCORE, SCORE_UNIT
        .equ BUNDLE, 16                 # (counters, query, D)
        .equ UPDATE, 20                 # (counters, query, D, weight)
        .equ REFRESH, 24                # (class): its vector, from its counters
        .equ SCORE, 28                  # (): SCORES, from QUERY
        .equ CONTEST, 32                # (true class): as contest_by_scores

# So is an encoder.
        .equ SIZE, 0                    # () -> BLOCK, BASE_BYTES, ALL_BASE_BYTES
        .equ DRAW, 4                    # (seed)
        .equ PROJECT, 8                 # (any, row): ENCODING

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
# a5 = encoder) returns the bytes of workspace that hd_reset needs. D is at most 2^20. The features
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
        li    t2, 1
        beq   t1, t2, 1f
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
        model_call SCALE
        sw    a0, PERFECT_SCORE(s0)
        sw    a1, SCORE_UNIT(s0)
        mul   a1, a1, s1
        srli  a1, a1, 8
        sw    a1, MARGIN(s0)

        li    a0, 0
        jal   lay_out
        leave 16, ra, s0, s1
        ret
end hd_configure

# hd_reset(a0 = aligned workspace, a1 = seed, not zero): draw the encoder and empty the model.
function hd_reset
        enter 16, ra, s0, s1, s2
        la    s0, hd_state
        mv    s1, a1
        jal   lay_out
        mv    s2, a0
1:      lw    t0, TILE(s0)              # clear from the end down, within the unit's longest vector
        sub   a2, s2, t0
        li    t0, 1 << 24
        bltu  a2, t0, 2f
        mv    a2, t0
2:      sub   s2, s2, a2
        mv    a0, s2
        srli  a2, a2, 1
        jal   vector_clear
        lw    t0, TILE(s0)
        bne   s2, t0, 1b
        mv    a0, s1
        jal   draw_encoder
        leave 16, ra, s0, s1, s2
        j     hd_refresh
end hd_reset

        .macro reserve field, bytes
        sw    a0, \field(s0)
        add   a0, a0, \bytes
        round_up a0, a0, ALIGNMENT
        .endm

        .macro reserve_per_class field, size
        lw    t0, \size(s0)
        mul   t0, t0, t2
        reserve \field, t0
        .endm

# Place the vectors from the address a0 on, and return their end.
function lay_out
        lw    t1, BLOCK(s0)
        slli  t0, t1, 1
        .irp vector, TILE, ANGLES, SPARE, PHASES
        reserve \vector, t0
        .endr

        lw    t0, ALL_BASE_BYTES(s0)
        reserve BASES, t0

        lw    t2, DIM(s0)
        lw    t3, MODEL(s0)
        lw    t0, QUERY_BITS(t3)
        li    t1, 8
        bne   t0, t1, 1f
        li    t2, 0                     # the query is the encoding itself
1:      reserve ENCODING, t2
        lw    t0, QUERY_BYTES(s0)
        reserve QUERY, t0
        lw    t0, DIM(s0)
        reserve SCRATCH, t0

        lw    t2, CLASSES(s0)
        sw    a0, COUNTERS(s0)
        lw    t0, PLANE_BITS(t3)
        li    t1, 16
        beq   t0, t1, 2f                # the class vectors are the counters
        reserve_per_class COUNTERS, COUNTER_BYTES
2:      reserve_per_class CLASS_VECTORS, VECTOR_BYTES
        slli  t0, t2, 2
        reserve RECIPROCALS, t0
        reserve SHIFTS, t0
        slli  t0, t2, 3
        reserve SCORES, t0
        reserve SUMS, t0
        ret
end lay_out
