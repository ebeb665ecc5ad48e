# OnlineHD in plain RV32IM: the algorithm of onlinehd.s on the scalar vector routines.

        .equ SCALAR, 1
        .include "onlinehd.s"
