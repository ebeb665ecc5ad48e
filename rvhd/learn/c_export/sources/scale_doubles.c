#define FLOATS_NEED_DOUBLES $is_needed

#if defined RVHD_DOUBLE || FLOATS_NEED_DOUBLES
/* Scaling in double precision, by the same operations as `rvhd predict`.
 *
 * Everything is volatile, so that no compiler fuses, reorders or widens those operations.
 */
#if DBL_MANT_DIG != 53 || FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0
#error "this scaling needs arithmetic in IEEE 754 double precision"
#endif

#define GAIN $gain
#define ROUNDS_DOWN $rounds_down /* or else to the nearest, and to even in a tie */
#define LEAST $least
#define MOST $most
#define WHOLE_FROM 4503599627370496.0 /* 2^52: larger doubles have no fraction */

static const FLASH struct range {
    double low, high, centre, weight, median;
} ranges[COLUMNS] = $ranges;

/* By its bits, because -ffast-math takes x != x to be false. */
static int is_missing(double x)
{
    union {
        double number;
        uint64_t bits;
    } both;

    both.number = x;
    return both.bits << 1 > UINT64_C(0x7ff) << 53;
}

static double clipped(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

static double rounded(double x)
{
    volatile double large = x < 0 ? -WHOLE_FROM : WHOLE_FROM;
    volatile double whole = x + large;

    if (x <= -WHOLE_FROM || x >= WHOLE_FROM)
        return x;
    whole = whole - large;
    return ROUNDS_DOWN && whole > x ? whole - 1 : whole;
}

static uint16_t scale_double(const volatile FLASH struct range *range, double x)
{
    volatile double span = range->high > range->low ? range->high - range->low : 1;
    volatile double value = clipped(is_missing(x) ? range->median : x, range->low, range->high);

    value = value - range->low;
    value = value / span;
    value = value - range->centre;
    value = value * range->weight;
    value = value * GAIN;
    return (uint16_t)(int64_t)clipped(rounded(value), LEAST, MOST);
}
#endif

#ifdef RVHD_DOUBLE
static void scale_doubles(const double *row)
{
    size_t i;

    for (i = 0; i < COLUMNS; i++)
        set_feature(i, scale_double(&ranges[i], row[i]));
}
#endif
