# Routines on the elements of int8 vectors, with a0 = y, a1 = x and a2 = the length, at least 1.
# y may be x.
#
#   vector_relu                               y = max(x, 0)
#   vector_leaky_relu(a3 = slope)             y = x, or round(x slope / 256) below 0; slope 0 to 256
#   vector_max(a3 = b)                        y = max(x, b)
#   vector_max4(a3 = b, a4 = c, a5 = d)       y = max(x, b, c, d)
#   vector_mean4(a3 = b, a4 = c, a5 = d)      y = round((x + b + c + d) / 4)
#   vector_affine(a3 = w, a4 = b, a5 = s)     y = (w x + b) >> s, saturating; int16 w and b, s <= 8
#   vector_moments                            returns the sums of x in a0 and of x^2 in a1
#   vector_dot_mixed(a0 = int16 w)            returns the sum of w x

        .ifndef vector_relu
        .ifdef SCALAR
        .include "elements_scalar.inc"
        .else
        .include "elements_xhd.inc"
        .endif
        .endif
