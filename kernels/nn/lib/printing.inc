# Output for the examples.

# Print a line: a title, then `count` signed elements of `size` bytes, 1 or 4, with `point` fraction
# bits, to `places` decimal places. They lie `stride` bytes apart.
        .macro show title, address, count, size=4, point=0, places=0, stride=0
        print_text "\title"
        la    a0, \address
        li    a1, \count
        li    a2, \size
        li    a3, \point
        li    a4, \places
        .if \stride
        li    a5, \stride
        .else
        li    a5, \size
        .endif
        jal   print_values
        .endm

# The same for the word in a0.
        .macro show_result title, point=0, places=0
        sw    a0, shown_result, t0
        show  "\title", shown_result, 1, 4, \point, \places
        .endm

        .macro finish
        li    a0, 0
        host_call EXIT
        .endm

        .bss
        .balign 4
shown_result:
        .space 4

        .text
# t4 = the next element, t5 = how many are left, t6 = 10^places, a6 = 10.
function print_values
        mv    t4, a0
        mv    t5, a1
        li    a6, 10
        li    t6, 1
        j     2f
1:      mul   t6, t6, a6
        addi  a4, a4, -1
2:      bnez  a4, 1b

3:      print_text " "
        lb    t1, 0(t4)
        li    t0, 4
        bne   a2, t0, 4f
        lw    t1, 0(t4)
4:      srai  t3, t1, 31
        xor   t1, t1, t3
        sub   t1, t1, t3
        mul   t1, t1, t6                # the magnitude in units of the last place, rounded
        slli  t1, t1, 1
        srl   t1, t1, a3
        addi  t1, t1, 1
        srli  t1, t1, 1
        and   t3, t3, t1
        beqz  t3, 5f
        print_text "-"
5:      mv    t2, t6
6:      divu  a0, t1, t2                # the whole part, then a digit at a time
        remu  t1, t1, t2
        host_call PRINT_INT
        divu  t3, t2, a6
        beqz  t3, 8f
        bne   t2, t6, 7f
        print_text "."
7:      mv    t2, t3
        j     6b
8:      add   t4, t4, a5
        addi  t5, t5, -1
        bnez  t5, 3b
        print_text "\n"
        ret
end print_values
