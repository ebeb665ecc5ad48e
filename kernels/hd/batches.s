# The guest's side of rvhd.hd: it runs a vector routine on a whole batch in one call.
#
# A batch is a table with three words for each call: the routine's a0, a1 and a3. Registers follow
# the standard convention. Define SCALAR for plain RV32IM.

        .include "../lib/common.inc"

        .equ SCRAMBLED, 1
        .equ OMIT_NARROW, 1
        .equ OMIT_GAUSSIAN, 1
        .include "../lib/vectors.inc"
        .include "../lib/encoders.inc"
        .include "../lib/halves.inc"
        .include "search.inc"

        .bss
        .balign 4
workspace:
        .space ENCODER_WORKSPACE_BYTES
random_state:
        .space 4

        .text

function _start
        li    a0, 0
        host_call EXIT
end _start

# for_each(a0 = routine, a1 = table, a2 = length, a3 = the table's end, a4 = the routine's a5)
# s0 to s3 and s5 keep those, and s4 = the workspace.
function for_each
        enter 32, ra, s0, s1, s2, s3, s4, s5
        mv    s0, a0
        mv    s1, a1
        mv    s2, a2
        mv    s3, a3
        mv    s5, a4
        la    s4, workspace
1:      lw    a0, 0(s1)
        lw    a1, 4(s1)
        lw    a3, 8(s1)
        mv    a2, s2
        mv    a4, s4
        mv    a5, s5
        addi  s1, s1, 12
        jalr  s0
        bne   s1, s3, 1b
        leave 32, ra, s0, s1, s2, s3, s4, s5
        ret
end for_each

# A routine that runs `drawing` from the state that the last one left.
        .macro with_random_state name, drawing
        function \name
        enter 16, ra
        lw    a1, random_state
        jal   \drawing
        sw    a0, random_state, t0
        leave 16, ra
        ret
        end \name
        .endm

        with_random_state next_vector, vector_random
        with_random_state next_levels, draw_levels

# Rotate bits up by a3 places, for 0 < a3 < a2. The unit moves them one place in a pass, which
# beats the core for a few places.
function permute_bits
        .ifdef SCALAR
        li    t0, 1
        bne   a3, t0, vector_rotate_far
        j     vector_rotate
        .else
        .equ MOST_PASSES, 16
        li    t0, MOST_PASSES
        bgtu  a3, t0, vector_rotate_far
        hv.length zero, a2
        lw    t0, SPARE_A(a4)
        lw    t1, SPARE_B(a4)
        j     2f
1:      hv.permute.p t0, a1
        mv    a1, t0
        mv    t0, t1
        mv    t1, a1
2:      addi  a3, a3, -1
        bnez  a3, 1b
        hv.permute.p a0, a1
        ret
        .endif
end permute_bits
