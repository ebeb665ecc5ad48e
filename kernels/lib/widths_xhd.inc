# More vector routines, for elements narrower or wider than a byte, on the hypervector unit.
# They follow vectors_xhd.inc and its conventions; widths_scalar.inc has them in plain RV32IM.

        .text

# Encodings, whose values fit 4 bits, are kept off chip at this width. The length is in elements.
        .equ KEPT_BITS, 4
        stream vector_keep, hv.pack.b a0, a1
        stream vector_fetch, hv.unpack.n a0, a1

# Bits: the exclusive or of a1 and a3.
        stream vector_xor, hv.bind.p a0, a1, a3
# Bits: each moves up one place, and the last comes first.
        stream vector_rotate, hv.permute.p a0, a1

        .ifndef OMIT_NARROW
# Set a bit where the int16 value v has -a3 <= v < a3. a4 is a spare vector of bits.
function vector_within
        hv.length zero, a2
        neg   t0, a3
        hv.threshold.h a0, a1, a3
        hv.threshold.h a4, a1, t0
        hv.bind.p a0, a0, a4
        ret
end vector_within
        .endif

        .ifndef OMIT_WIDE
# A wide counter is two int16, (high << LOW_BITS) + low, with low from 0 up. The high halves are at
# a0 and saturate, and the low ones are at a4. Add a3 times the int8 values, at most 2^LOW_BITS
# either way. a5 is a spare vector of bytes.
function vector_update_wide
        hv.length zero, a2
        hv.update.b a4, a1, a3
        li    t0, LOW_BITS
        hv.narrow.h a5, a4, t0          # the carries
        hv.bundle.b a0, a5
        li    t0, -(1 << LOW_BITS)
        hv.update.b a4, a5, t0
        ret
end vector_update_wide

# Return in a1:a0 the dot product of the int16 values at a1 and a3.
function vector_dot_halves
        hv.length zero, a2
        hv.dot.h a0, a1, a3
        hv.high a1
        ret
end vector_dot_halves

# As matrix_dot, for rows of int16.
        compare_rows matrix_dot_halves, hv.dot.hb
        .endif

        .ifndef OMIT_GAUSSIAN
# As matrix_dot, for a vector of int16. Each result is an int16, the sum >> PROJECTION_SHIFT.
function matrix_project
        hv.length zero, a2
        slli  a4, a4, 1
        add   a4, a4, a0
1:      hv.dot.hb t0, a3, a1
        add   a1, a1, a5
        srai  t0, t0, PROJECTION_SHIFT
        sh    t0, 0(a0)
        addi  a0, a0, 2
        bne   a0, a4, 1b
        ret
end matrix_project
        .endif
