# A million instructions in the few spellings that every assembler shares. Prints one letter.
.data
letter: .ascii "?"
.text
.globl main
main:
    li t0, 250000
    li t1, 0
again:
    add t1, t1, t0
    xori t1, t1, 5
    addi t0, t0, -1
    bne t0, zero, again
    andi t1, t1, 15
    addi t1, t1, 65
    la a1, letter
    sb t1, 0(a1)
    li a0, 1
    li a2, 1
    li a7, 64
    ecall
    li a0, 0
    li a7, 93
    ecall
