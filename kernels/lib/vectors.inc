# All vector routines: in plain RV32IM if SCALAR is defined, or else on the hypervector unit.

        .ifdef SCALAR
        .include "vectors_scalar.inc"
        .include "matrices_scalar.inc"
        .include "widths_scalar.inc"
        .else
        .include "vectors_xhd.inc"
        .include "widths_xhd.inc"
        .endif
