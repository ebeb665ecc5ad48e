# The state of OnlineHD: its sizes, and where its vectors lie in the caller's workspace.

        .set STATE_BYTES, 0

# A word of the state: `name` is its offset, and hd_state + `name` its address.
        .macro field name
        .equ \name, STATE_BYTES
        .set STATE_BYTES, STATE_BYTES + 4
        .endm

        field DIM                       # D
        field CLASSES
        field MODEL
        field ROW_BYTES                 # a sample's features
        field BLOCK                     # elements in one Hadamard transform
        field SIGN_BYTES                # a block's random signs
        field VECTOR_BYTES              # an encoding or a class vector, at the model's width
        field COUNTER_BYTES             # a class's counters
        field PERFECT_SCORE             # the score of cosine 1,
        field SCORE_UNIT                # and how far below it cosine 0 lies
        field MARGIN                    # in scores

# The workspace, in order.
        field TILE                      # int16[BLOCK]: copies of the sample, then zeros
        field ANGLES                    # int16[BLOCK]
        field SPARE                     # int16[BLOCK]
        field PHASES                    # int16[BLOCK]
        field SIGNS                     # BLOCK bits for each block
        field ENCODING                  # int8[D]
        field QUERY                     # the encoding at the model's width; at 8 bits, ENCODING
        field COUNTERS                  # int16[D] for each class: what training adds to
        field CLASS_VECTORS             # the counters at the model's width: what is compared
        field RECIPROCALS               # 2^32 / a class vector's length, a word each
        field SCORES                    # a word for each class

# A model is a table of its width and its routines; models.inc has them.
        .equ BITS, 0
        .equ SCALE, 4                   # () -> PERFECT_SCORE, SCORE_UNIT
        .equ PACK, 8                    # (query, encoding, D)
        .equ BUNDLE, 12                 # (counters, query, D)
        .equ UPDATE, 16                 # (counters, query, D, weight)
        .equ REFRESH, 20                # (class): its vector, from its counters
        .equ SCORE, 24                  # (): SCORES, from QUERY

# Blocks are at least this long, so that few features are projected as several copies under
# independent signs, whose sum is nearly Gaussian.
        .equ MIN_BLOCK, 256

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

        .bss
        .balign 4
        .globl hd_state
hd_state:
        .space STATE_BYTES

        .text

# hd_configure(a0 = features, a1 = D, a2 = classes, a3 = model, a4 = margin in 256ths of a cosine)
# returns the bytes of workspace that hd_reset needs. The model is model_8 or model_1, D is at most
# 2^20, and the features are a multiple of 64.
function hd_configure
        enter 16, ra, s0, s1
        la    s0, hd_state
        mv    s1, a4
        sw    a1, DIM(s0)
        sw    a2, CLASSES(s0)
        sw    a3, MODEL(s0)
        slli  t0, a0, 1
        sw    t0, ROW_BYTES(s0)

        li    t0, MIN_BLOCK / 2
1:      slli  t0, t0, 1
        bltu  t0, a0, 1b
        sw    t0, BLOCK(s0)
        srli  t0, t0, 3
        round_up t0, t0, ALIGNMENT
        sw    t0, SIGN_BYTES(s0)

        lw    t0, BITS(a3)
        mul   t0, t0, a1
        round_up t0, t0, 8*ALIGNMENT
        srli  t0, t0, 3
        sw    t0, VECTOR_BYTES(s0)
        slli  t0, a1, 1
        round_up t0, t0, ALIGNMENT
        sw    t0, COUNTER_BYTES(s0)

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
        enter 16, ra, s0, s1
        la    s0, hd_state
        mv    s1, a1
        jal   lay_out
        lw    t0, TILE(s0)
        sub   a2, a0, t0
        srli  a2, a2, 1
        mv    a0, t0
        jal   vector_clear
        mv    a0, s1
        jal   draw_encoder
        leave 16, ra, s0, s1
        ret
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

        lw    t2, DIM(s0)
        addi  t0, t2, -1
        divu  t0, t0, t1
        addi  t0, t0, 1                 # blocks
        lw    t1, SIGN_BYTES(s0)
        mul   t0, t0, t1
        reserve SIGNS, t0

        lw    t0, MODEL(s0)
        lw    t0, BITS(t0)
        li    t1, 8
        bne   t0, t1, 1f
        li    t2, 0                     # the query is the encoding itself
1:      reserve ENCODING, t2
        lw    t0, VECTOR_BYTES(s0)
        reserve QUERY, t0

        lw    t2, CLASSES(s0)
        reserve_per_class COUNTERS, COUNTER_BYTES
        reserve_per_class CLASS_VECTORS, VECTOR_BYTES
        slli  t0, t2, 2
        reserve RECIPROCALS, t0
        reserve SCORES, t0
        ret
end lay_out
