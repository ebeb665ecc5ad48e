# The routines for vectors of int4, in the version that vectors.inc chose. They follow that file.

        .ifdef SCALAR
        .include "nibbles_scalar.inc"
        .else
        .include "nibbles_xhd.inc"
        .endif
