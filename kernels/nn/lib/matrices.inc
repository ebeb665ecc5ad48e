# The vector and matrix routines that all kernels share.

        .ifndef matrix_dot
        .ifdef SCALAR
        .include "../../lib/vectors_scalar.inc"
        .include "../../lib/matrices_scalar.inc"
        .else
        .include "../../lib/vectors_xhd.inc"
        .endif
        .text
        .endif
