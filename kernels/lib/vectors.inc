# All vector routines: in plain RV32IM if SCALAR is defined, or else on the hypervector unit.
# OMIT_HYPERVECTORS leaves out those that a neural network has no use for, since code is priced.
# So do OMIT_TRAINING and IN_PAIRS, which nn/network.s describes.

        .ifdef SCALAR
        .include "vectors_scalar.inc"
        .ifndef IN_PAIRS
        .include "matrices_scalar.inc"
        .endif
        .ifndef OMIT_HYPERVECTORS
        .include "widths_scalar.inc"
        .endif
        .else
        .include "vectors_xhd.inc"
        .ifndef OMIT_HYPERVECTORS
        .include "widths_xhd.inc"
        .endif
        .endif
