# What every kernel in nn/ starts with.
#
# Qn means that n bits follow the binary point. Vectors start on a multiple of ALIGNMENT bytes and
# are padded with zeros to the next. Define SCALAR to use RV32IM alone.

        .ifndef IMPORTED
        .set IMPORTED, 0
        .include "../../lib/common.inc"

        .equ ONE, 1 << 16               # in Q16

# Include another kernel for its routines. Its example stands under `.if IMPORTED == 0`.
        .macro import file
        .set IMPORTED, IMPORTED + 1
        .include "../\file"
        .set IMPORTED, IMPORTED - 1
        .endm

# Run `step i` for `count` elements, eight at a time and then singly; `advance n` moves the pointers
# on by n elements. Uses up `count` and t6.
        .macro unrolled count, step, advance
        andi  t6, \count, 7
        srli  \count, \count, 3
        beqz  \count, .Lrest\@
.Leight\@:
        .irp i, 0, 1, 2, 3, 4, 5, 6, 7
        \step \i
        .endr
        \advance 8
        addi  \count, \count, -1
        bnez  \count, .Leight\@
.Lrest\@:
        beqz  t6, .Ldone\@
.Lsingle\@:
        \step 0
        \advance 1
        addi  t6, t6, -1
        bnez  t6, .Lsingle\@
.Ldone\@:
        .endm

# Bring `value` into the range from the register `low` to the register `high`.
        .macro limit value, low, high
        bge   \value, \low, .Labove\@
        mv    \value, \low
.Labove\@:
        ble   \value, \high, .Lbelow\@
        mv    \value, \high
.Lbelow\@:
        .endm

# sum += addend, unsigned, stopping at the largest word. Uses t0.
        .macro add_saturating sum, addend
        add   \sum, \sum, \addend
        sltu  t0, \sum, \addend
        neg   t0, t0
        or    \sum, \sum, t0
        .endm

# Data: an int8 vector with its padding.
        .macro byte_vector values:vararg
        .balign ALIGNMENT
        .byte \values
        .balign ALIGNMENT
        .endm

        .text
        .endif
