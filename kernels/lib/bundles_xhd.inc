# What the encoders of encoders.inc need, on the hypervector unit. bundles_scalar.inc has the same
# in plain RV32IM.

        .text

# Set a bit where the int16 value is below a3.
        stream vector_below, hv.threshold.h a0, a1, a3

# Add the signs at a1 to the int16 counters at a0, saturating. They may wait in the workspace at a4
# until bundle_finish is called with the same a0, a2 and a4.
        stream bundle_add, hv.bundle.p a0, a1

function bundle_finish
        ret
end bundle_finish
