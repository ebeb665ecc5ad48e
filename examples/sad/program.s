# Block matching with sad.b.
        .include "main.inc"

distance:
        hv.length zero, a2
        sad.b a0, a0, a1
        ret
