# An exported OnlineHD model. `workspace` holds it as ../onlinehd.s laid it out, encoder included,
# so nothing has to be drawn at the start. The counters, which only training needs, are left out.
# The random vectors of windows and texts are the exception: they are large, and quick to draw.

        .text
        j     _start

        .equ ONLY_PREDICTS, 1
        .include "../onlinehd.s"

# A small area lies in its scratch memory, or else in `work`.
        .set WORK_BYTES, 0
        .macro small_area number, bytes, fits
        .if USES_SCRATCH && \fits
        .section .scratch\number, "aw", @nobits
        .balign ALIGNMENT
small_area_\number:
        .space \bytes
        .else
        .equ small_area_\number, work + WORK_BYTES
        .set WORK_BYTES, WORK_BYTES + \bytes
        .endif
        .endm

        small_area 0, AREA_0_BYTES, AREA_0_FITS
        small_area 1, AREA_1_BYTES, AREA_1_FITS

        .include "main.inc"

        zeros one_class, 4
        zeros one_index, 4
        .data
        .balign 4
one_set:
        .word 0, one_class, 0, 0, 0, 0
        vector room, workspace, WORKSPACE_BYTES

        .text

function model_prepare
        enter 16, ra, s0
        li    a0, MODEL_FEATURES
        li    a1, MODEL_DIM
        li    a2, MODEL_CLASSES
        la    a3, MODEL_TABLE
        li    a4, MODEL_MARGIN
        la    a5, MODEL_ENCODER
        jal   hd_configure
        la    s0, hd_state
        la    a0, workspace
        li    a1, 0
        la    a2, small_area_0
        la    a3, small_area_1
        jal   lay_out
        .if USES_SCRATCH && AREA_1_FITS # no loader clears a scratch memory
        la    a0, small_area_1 + AREA_1_BYTES
        lw    a1, TILE(s0)
        jal   clear_down
        .endif
        .ifdef SEQUENCE_DIM
        li    a0, ENCODER_SEED
        jal   draw_encoder
        leave 16, ra, s0
        ret
        .else
        la    a0, sine
        leave 16, ra, s0
        j     vector_set_table
        .endif
end model_prepare

function model_classify
        enter 16, ra
        .ifdef SEQUENCE_DIM
        addi  t0, sp, 8
        sw    a0, ROW_ADDRESS(t0)
        sw    a1, ROW_LENGTH(t0)
        .else
        mv    t0, a0
        .endif
        la    a0, one_set
        sw    t0, SET_ROWS(a0)
        la    a1, one_index
        li    a2, 1
        jal   hd_predict
        lw    a0, one_class
        leave 16, ra
        ret
end model_classify
