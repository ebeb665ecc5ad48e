/* Class vectors of 4 bits, two elements to a byte, the first in its low half. */
typedef int32_t dot_product;

static const FLASH uint8_t vectors[CLASSES][PADDED((DIM + 1) / 2, uint8_t)] ALIGNED = $vectors;

static void make_query(uint32_t first, size_t count)
{
    encode(first, count);
}

static dot_product dot(size_t label, uint32_t first, size_t count)
{
    const FLASH uint8_t *pairs = vectors[label] + first / 2;
#ifdef RVHD_XHD
    (void)count;
    return rvhd_hv_dot_n(pairs, nibbles);
#else
    int32_t sum = 0;
    size_t i;

    /* After an odd count, the spare element is zero. */
    for (i = 0; i < (count + 1) / 2; i++)
        sum += (((pairs[i] & 15) ^ 8) - 8) * query[2 * i]
               + (((pairs[i] >> 4) ^ 8) - 8) * query[2 * i + 1];
    return sum;
#endif
}
