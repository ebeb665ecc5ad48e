# Routines for vectors of int4 on the hypervector unit, with the conventions of vectors_xhd.inc.
# nibbles_scalar.inc has them in plain RV32IM. Where one takes a4, that is a spare vector of bytes.

        .text

# As vector_lookup, for a table whose entries fit 4 bits.
function vector_lookup_nibbles
        hv.length zero, a2
        hv.lookup.h a4, a1, a3
        hv.pack.b a0, a4
        ret
end vector_lookup_nibbles

# The same, where the phases at a3 start at zero and rise in equal steps.
function vector_wave_nibbles
        lh    a3, 2(a3)
        hv.length zero, a2
        hv.wave.h a0, a1, a3
        ret
end vector_wave_nibbles

# int16 counters += a3 * int4 values, saturating.
        stream vector_update_nibbles, hv.update.n a0, a1, a3

# int4 = int16 >> a3, saturating. Returns the sum of their squares.
function vector_narrow_to_nibbles
        hv.length zero, a2
        hv.narrow4.h a0, a1, a3
        hv.dot.n a0, a0, a0
        ret
end vector_narrow_to_nibbles

# As matrix_dot, for a vector and rows of int4. Eight rows at a time share each line of the vector.
function matrix_dot_nibbles
        round_up a2, a2, 256            # into the padding
        hv.length zero, a2
        slli  t2, a5, 3
        li    t1, 8
        bltu  a4, t1, 2f
1:      hv.dot8.n a5, a1, a3
        .irp row, 0, 1, 2, 3, 4, 5, 6, 7
        hv.sum t0, \row
        sw    t0, 4 * \row(a0)
        .endr
        add   a1, a1, t2
        addi  a0, a0, 32
        addi  a4, a4, -8
        bgeu  a4, t1, 1b
        beqz  a4, 3f
2:      each_row_with hv.dot.n
3:      ret
end matrix_dot_nibbles

# The same for the a4 rows whose numbers are listed at a6, in every second word.
function matrix_dot_listed_nibbles
        hv.length zero, a2
1:      lw    t0, 0(a6)
        addi  a6, a6, 8
        mul   t0, t0, a5
        add   t0, t0, a1
        hv.dot.n t0, t0, a3
        addi  a4, a4, -1
        sw    t0, 0(a0)
        addi  a0, a0, 4
        bnez  a4, 1b
        ret
end matrix_dot_listed_nibbles
