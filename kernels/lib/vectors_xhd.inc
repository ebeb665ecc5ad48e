# Vector routines on the hypervector unit. The *_scalar.inc files have them in plain RV32IM.
#
# Arguments: a0 = destination, a1 = source, a2 = length in elements (at least 1), then any others.
# Vectors are aligned, and padded with zeros, to ALIGNMENT bytes. As a sign, a set bit is -1.

        .macro stream name, instruction:vararg
        function \name
        hv.length zero, a2
        \instruction
        ret
        end \name
        .endm

        .text

# Bytes.
        stream vector_copy, hv.copy.b a0, a1
# int16 zeros; no source.
        stream vector_clear, hv.fill.h a0, zero
# The int8 table entries named by the top four bits of the int16 sums of a1 and a3.
        stream vector_lookup, hv.lookup.h a0, a1, a3
# int16 counters += signs, saturating.
        stream vector_bundle_bits, hv.bundle.p a0, a1
# int16 counters += a3 * int8 values or signs, saturating.
        stream vector_update_bytes, hv.update.b a0, a1, a3
        stream vector_update_bits, hv.update.p a0, a1, a3
# int8 = int16 >> a3, saturating.
        stream vector_narrow, hv.narrow.h a0, a1, a3
# The sign bits of int8 or int16 values.
        stream vector_signs_of_bytes, hv.threshold.b a0, a1, zero
        stream vector_signs_of_halves, hv.threshold.h a0, a1, zero

# Make the 16 bytes at a0 the table of vector_lookup.
function vector_set_table
        .irp quarter, 0, 1, 2, 3
        lw    t0, 4 * \quarter(a0)
        li    t1, \quarter
        hv.table t0, t1
        .endr
        ret
end vector_set_table

# Return in a1:a0 the sum of the squares of the int16 values at a1.
function vector_sum_squares
        hv.length zero, a2
        hv.dot.h a0, a1, a1
        hv.high a1
        ret
end vector_sum_squares

# The wrapping Hadamard transform of the int16 values at a1, negated where the bits at a3 are set.
# a2 is a power of two, 256 or more. The passes alternate between a0 and the spare vector at a4.
# Returns the one with the result.
function vector_hadamard
        hv.length zero, a2
        hv.hadamard.h a0, a1, a3        # transforms of 128 values, which the next passes join
        li    t0, 8 * 128               # t0 = the length of what joining eight would give
        bltu  t0, a2, 2f
1:      bne   t0, a2, 4f
        hv.radix8.h a4, a0
        mv    a0, a4
        ret

2:      slli  t1, a2, 1                 # join each eight, and go on with the other vector
        slli  t2, t0, 1
        hv.length zero, t0
3:      sub   t1, t1, t2
        add   t3, a4, t1
        add   t4, a0, t1
        hv.radix8.h t3, t4
        bnez  t1, 3b
        mv    a4, a0
        mv    a0, t3
        slli  t0, t0, 3
        bltu  t0, a2, 2b
        hv.length zero, a2
        j     1b

4:      srli  t0, t0, 1                 # only four or two are left
        bne   t0, a2, 5f
        hv.radix4.h a4, a0
        mv    a0, a4
        ret
5:      hv.radix2.h a4, a0
        mv    a0, a4
        ret
end vector_hadamard

# Compare the vector at a3 with a4 rows (at least 1), a5 bytes apart from a1 on: a word each to a0.
        .macro each_row_with instruction
        slli  a4, a4, 2
        add   a4, a4, a0
1:      \instruction t0, a1, a3
        add   a1, a1, a5
        addi  a0, a0, 4
        sw    t0, -4(a0)
        bne   a0, a4, 1b
        ret
        .endm

        .macro compare_rows name, instruction
        function \name
        hv.length zero, a2
        each_row_with \instruction
        end \name
        .endm

# Dot products of int8 vectors, wrapping at 32 bits.
        compare_rows matrix_dot, hv.dot.b
# How many bits agree.
        compare_rows matrix_agree, hv.sim.p
