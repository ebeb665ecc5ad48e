/* Class vectors of 1 or 2 bits, which are compared with the query's signs. A set bit is -1.
 * With two planes of signs, an element is twice the first plus the second.
 */
#define PLANES $planes

typedef int32_t dot_product;

static const FLASH uint32_t vectors[CLASSES][PLANES][PADDED((DIM + 31) / 32, uint32_t)] ALIGNED =
$vectors;

static uint32_t query_signs[CHUNK / 32] ALIGNED;

#ifdef RVHD_XHD
static int8_t query[CHUNK] ALIGNED;

static void make_query(uint32_t first, size_t count)
{
    encode(first, count);
    rvhd_hv_unpack_n(query, nibbles);
    rvhd_hv_threshold_b(query_signs, query, 0);
}

static int32_t distance(const uint32_t *plane, size_t count)
{
    return (int32_t)(count - rvhd_hv_sim_p(plane, query_signs));
}
#else
static void make_query(uint32_t first, size_t count)
{
    size_t start, i;

    encode(first, count);
    for (start = 0; start < count; start += 32) {
        uint32_t word = 0;

        for (i = count - start < 32 ? count : start + 32; i > start; i--)
            word = word << 1 | (query[i - 1] < 0);
        query_signs[start / 32] = word;
    }
}

/* Hamming's. The spare bits of the last words are zero. */
static int32_t distance(const FLASH uint32_t *plane, size_t count)
{
    uint32_t total = 0;
    size_t i;

    for (i = 0; i < (count + 31) / 32; i++) {
        uint32_t ones = plane[i] ^ query_signs[i];

        ones -= ones >> 1 & 0x55555555;
        ones = (ones & 0x33333333) + (ones >> 2 & 0x33333333);
        ones = (ones + (ones >> 4)) & 0x0f0f0f0f;
        total += (uint32_t)(ones * 0x01010101) >> 24;
    }
    return (int32_t)total;
}
#endif

static dot_product dot(size_t label, uint32_t first, size_t count)
{
    int32_t sum = 0;
    size_t plane;

    for (plane = 0; plane < PLANES; plane++)
        sum = 2 * sum + (int32_t)count - 2 * distance(vectors[label][plane] + first / 32, count);
    return sum;
}
