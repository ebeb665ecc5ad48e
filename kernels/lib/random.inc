# Random bits, in plain RV32IM with the hypervector unit or without.

        .text

# Fill the vector at a0 with a2 bits from the xorshift32 state a1, and return the new state.
function vector_random
        find_end_of_bits
1:      next_random a1
        sw    a1, 0(a0)
        addi  a0, a0, 4
        bne   a0, t3, 1b
        clear_spare_bits
        mv    a0, a1
        ret
end vector_random
