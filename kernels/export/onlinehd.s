# An exported OnlineHD model. `workspace` holds it as ../onlinehd.s laid it out, encoder included,
# so nothing has to be drawn at the start, and hd_train can go on learning.

        .text
        j     _start

        .set  NO_EXAMPLE, 1
        .include "../onlinehd.s"
        .include "main.inc"

        room  workspace, WORKSPACE_BYTES
one_set:
        .word 0, one_class, 0
one_class:
        .word 0
one_index:
        .word 0

        .text

function model_prepare
        enter 16, ra, s0
        li    a0, MODEL_FEATURES
        li    a1, MODEL_DIM
        li    a2, LABELS
        la    a3, MODEL_TABLE
        li    a4, MODEL_MARGIN
        la    a5, ENCODER_TABLE
        jal   hd_configure
        la    s0, hd_state
        la    a0, workspace
        jal   lay_out
        la    a0, sine
        leave 16, ra, s0
        j     vector_set_table
end model_prepare

function model_classify
        enter 16, ra
        mv    t0, a0
        la    a0, one_set
        sw    t0, SET_ROWS(a0)
        la    a1, one_index
        li    a2, 1
        jal   hd_predict
        lw    a0, one_class
        leave 16, ra
        ret
end model_classify
