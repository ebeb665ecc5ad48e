# Prints the CRC-32 of "123456789", which is 0xcbf43926, and then that of a longer message.
# The including file supplies crc32(a0 = bytes, a1 = how many, at least one).

        .include "../common.inc"
        .equ  LENGTH, 2048

        .data
check:  .ascii "123456789"
message: random_bytes LENGTH, 1

        .text
        .globl _start
_start: la    a0, check
        li    a1, 9
        jal   crc32
        print 34, 10
        la    a0, message
        li    a1, LENGTH
        jal   crc32
        print 34, 10
        exit
