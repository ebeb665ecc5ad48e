/* Scaling, without floating-point arithmetic.
 *
 * Between the ends of its range, a feature x becomes the whole part of slope * x + offset, which
 * is worked out from the float's bits. `rvhd predict` scales with doubles, and so rounds otherwise.
 * The corrections list every float for which that gives another integer, so the two always agree.
 *
 * Floats are compared by their ranks: the bits of the magnitude, negated for a negative number.
 */
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || FLT_MAX_EXP != 128
#error "float must be IEEE 754 single precision"
#endif

#define POINT $point /* the fraction bits of an offset */
#define CORRECTIONS $correction_count
#define SIGN_BIT UINT32_C(0x80000000)
#define INFINITE_RANK INT32_C(0x7f800000)

static const FLASH struct line {
    int32_t low, high;              /* the ranks at which the range ends */
    uint64_t slope, offset;
    uint16_t below, above, missing; /* the results at those ends, and for NaN */
    uint16_t exponent;              /* of the floats whose products need no shift */
} lines[COLUMNS] = $lines;

#if CORRECTIONS
static const FLASH struct correction {
    uint32_t column;
    int32_t first, last; /* ranks */
    uint16_t result;
} corrections[CORRECTIONS] = $corrections;
#endif

static uint32_t bits_of(const float *x)
{
    union {
        float number;
        uint32_t bits;
    } both;

    both.number = *x;
    return both.bits;
}

static int32_t rank_of(uint32_t bits)
{
    int32_t magnitude = (int32_t)(bits & ~SIGN_BIT);

    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t scale_float(const FLASH struct line *line, uint32_t bits)
{
    int32_t rank = rank_of(bits);
    uint32_t significand = bits << 8 | SIGN_BIT;
    uint64_t product;

    if (rank <= line->low)
        return rank < -INFINITE_RANK ? line->missing : line->below;
    if (rank >= line->high)
        return rank > INFINITE_RANK ? line->missing : line->above;
    product = (uint64_t)significand * (uint32_t)(line->slope >> 32);
    product += (uint64_t)significand * (uint32_t)line->slope >> 32;
    product = shifted_right(product, line->exponent - (unsigned)(bits << 1 >> 24));
    return (uint16_t)((rank < 0 ? line->offset - product : line->offset + product) >> POINT);
}

static void scale_floats(const float *row)
{
    size_t i;

    for (i = 0; i < COLUMNS; i++)
        set_feature(i, scale_float(&lines[i], bits_of(&row[i])));
#if CORRECTIONS
    for (i = 0; i < CORRECTIONS; i++) {
        size_t column = (size_t)corrections[i].column;
        int32_t rank = rank_of(bits_of(&row[column]));

        if (corrections[i].first <= rank && rank <= corrections[i].last)
            set_feature(column, corrections[i].result);
    }
#endif
}
