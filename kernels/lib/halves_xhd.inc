# Routines for vectors of int16 on the hypervector unit. halves_scalar.inc has them in plain RV32IM.

        .text

# The int16 values at a1, negated where the bits at a3 are set. -32768 stays as it is.
        stream vector_bind_halves, hv.bind.h a0, a1, a3

# int16 counters += a3 * int16 values, saturating. Each product must fit an int16.
# The unit cannot multiply them, so it doubles them in t0, and adds them for each bit of a3.
function vector_update_halves
        hv.length zero, a2
        li    t1, 1
        beq   a3, t1, 5f
        beqz  a3, 6f
        lw    t0, SPARE_HALVES(a4)
        srai  t2, a3, 31
        xor   a3, a3, t2
        sub   a3, a3, t2
        lw    t3, SPARE_A(a4)           # the weight's sign, for every element
        addi  t4, a2, 15
        srli  t4, t4, 4
        hv.length zero, t4
        hv.fill.h t3, t2
        hv.length zero, a2
        hv.bind.h t0, a1, t3
        j     2f
1:      hv.bundle.h t0, t0
2:      andi  t1, a3, 1
        srli  a3, a3, 1
        beqz  t1, 3f
        hv.bundle.h a0, t0
3:      bnez  a3, 1b
        ret
5:      hv.bundle.h a0, a1
6:      ret
end vector_update_halves

# Return the spare vector of int16, with the signs at a1 in it.
function vector_spread_signs
        hv.length zero, a2
        lw    a0, SPARE_HALVES(a4)
        hv.fill.h a0, zero
        hv.bundle.p a0, a1
        ret
end vector_spread_signs

# Return in a1:a0 the dot product of the int16 values at a1 and the signs at a3.
function vector_dot_signs
        enter 16, ra, a1, a2
        mv    a1, a3
        jal   vector_spread_signs
        leave 16, ra, a1, a2
        mv    a3, a0
        j     vector_dot_halves
end vector_dot_signs
