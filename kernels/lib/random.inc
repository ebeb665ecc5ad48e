# Random bits, in plain RV32IM with the hypervector unit or without.

        .text

# Fill the vector at a0 with a2 bits from the xorshift32 state a1, and return the new state.
#
# That generator is linear, so among any 33 of its vectors, some bind to another. Define SCRAMBLED
# if vectors are to be bound freely. Each word is then multiplied, as in xorshift*.
function vector_random
        find_end_of_bits
        .ifdef SCRAMBLED
        li    t1, 0x9E3779BB
        .endif
1:      next_random a1
        .ifdef SCRAMBLED
        mul   t0, a1, t1
        sw    t0, 0(a0)
        .else
        sw    a1, 0(a0)
        .endif
        addi  a0, a0, 4
        bne   a0, t3, 1b
        clear_spare_bits
        mv    a0, a1
        ret
end vector_random
