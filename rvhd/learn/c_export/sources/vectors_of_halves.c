/* Class vectors of 16 or 32 bits. With two planes, an element is the first times RADIX, plus the
 * second.
 */
#define PLANES $planes
#define RADIX $radix

typedef int64_t dot_product;

static const FLASH int16_t vectors[CLASSES][PLANES][PADDED(DIM, int16_t)] ALIGNED = $vectors;

#ifdef RVHD_XHD
static int8_t query[CHUNK] ALIGNED;

static void make_query(uint32_t first, size_t count)
{
    encode(first, count);
    rvhd_hv_unpack_n(query, nibbles);
}

static int64_t dot_with_plane(const int16_t *elements, size_t count)
{
    uint32_t low = (uint32_t)rvhd_hv_dot_hb(elements, query);

    (void)count;
    return as_signed(rvhd_hv_high()) * (INT64_C(1) << 32) + low;
}
#else
static void make_query(uint32_t first, size_t count)
{
    encode(first, count);
}

static int64_t dot_with_plane(const FLASH int16_t *elements, size_t count)
{
    int64_t sum = 0;
    size_t i;

    for (i = 0; i < count; i++)
        sum += (int32_t)elements[i] * query[i];
    return sum;
}
#endif

static dot_product dot(size_t label, uint32_t first, size_t count)
{
    int64_t sum = 0;
    size_t plane;

    for (plane = 0; plane < PLANES; plane++)
        sum = sum * RADIX + dot_with_plane(vectors[label][plane] + first, count);
    return sum;
}
