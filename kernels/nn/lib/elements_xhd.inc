# The routines of elements.inc on the hypervector unit.
#
# The unit has no maximum, but its counters saturate: taking 32768 off a counter and adding it back
# leaves max(counter, 0). And max(a, b) = max(a - b, 0) + b. So each routine widens a chunk of x
# into counters, works there, and narrows the result. The counters lie in scratch 1, so that they
# never wait for the other vector of an instruction.
#
# t1 = the counters, t2 and t3 = signs that are all plus and all minus, t4 = -32768, t5 = -1.

        .equ CHUNK, 1024

        .section .rodata
        .balign ALIGNMENT
all_plus:
        .fill CHUNK / 8, 1, 0
all_minus:
        .fill CHUNK / 8, 1, 0xFF
all_twos:
        .fill CHUNK, 1, 2

        .section .scratch1, "aw", @nobits
        .balign ALIGNMENT
chunk_counters:
        .space 2 * CHUNK

# Run `step` on each chunk of the a2 elements, moving `pointers` along.
        .macro by_chunks step, pointers:vararg
        la    t1, chunk_counters
        la    t2, all_plus
        addi  t3, t2, all_minus - all_plus
        li    t4, -32768
        li    t5, -1
        li    t0, CHUNK
        ble   a2, t0, 2f
        hv.length zero, t0
1:      \step
        .irp pointer, \pointers
        addi  \pointer, \pointer, CHUNK
        .endr
        addi  a2, a2, -CHUNK
        bgt   a2, t0, 1b
2:      hv.length zero, a2
        \step
        .endm

        .macro relu_chunk
        hv.fill.h t1, t4
        hv.bundle.b t1, a1
        hv.update.p t1, t3, t4
        hv.narrow.h a0, t1, zero
        .endm

# 256 y = (256 - slope) max(x, 0) + slope x.
        .macro leaky_chunk
        hv.fill.h t1, t4
        hv.update.b t1, a1, a4
        hv.update.b t1, a7, a5
        hv.update.b t1, a1, a3
        hv.narrow.h a0, t1, a6
        .endm

        .macro max_of others:vararg
        hv.fill.h t1, zero
        hv.bundle.b t1, a1
        .irp other, \others
        hv.update.b t1, \other, t5
        hv.update.p t1, t2, t4
        hv.update.p t1, t3, t4
        hv.bundle.b t1, \other
        .endr
        hv.narrow.h a0, t1, zero
        .endm

        .macro max_chunk
        max_of a3
        .endm

        .macro max4_chunk
        max_of a3, a4, a5
        .endm

        .macro mean4_chunk
        hv.fill.h t1, a6
        .irp source, a1, a3, a4, a5
        hv.bundle.b t1, \source
        .endr
        hv.narrow.h a0, t1, a6
        .endm

        .macro affine_chunk
        hv.fill.h t1, a4
        hv.update.b t1, a1, a3
        hv.narrow.h a0, t1, a5
        .endm

        .macro sum_chunk
        hv.dot.b t6, a3, a4
        add   a0, a0, t6
        .endm

        .text
function vector_relu
        by_chunks relu_chunk, a0, a1
        ret
end vector_relu

function vector_leaky_relu
        li    a4, 256
        sub   a4, a4, a3
        li    a5, (32768 + 128) / 2     # twice this undoes the fill, and adds a half for rounding
        la    a7, all_twos
        li    a6, 8
        by_chunks leaky_chunk, a0, a1
        ret
end vector_leaky_relu

function vector_max
        by_chunks max_chunk, a0, a1, a3
        ret
end vector_max

function vector_max4
        by_chunks max4_chunk, a0, a1, a3, a4, a5
        ret
end vector_max4

function vector_mean4
        li    a6, 2                     # both the half that rounds and the shift that divides
        by_chunks mean4_chunk, a0, a1, a3, a4, a5
        ret
end vector_mean4

function vector_affine
        by_chunks affine_chunk, a0, a1
        ret
end vector_affine

function vector_moments
        mv    a3, a1
        hv.length zero, a2
        hv.dot.b a1, a3, a3
        la    a4, all_twos
        li    a0, 0
        by_chunks sum_chunk, a3
        srai  a0, a0, 1
        ret
end vector_moments

function vector_dot_mixed
        hv.length zero, a2
        hv.dot.hb a0, a0, a1
        ret
end vector_dot_mixed
