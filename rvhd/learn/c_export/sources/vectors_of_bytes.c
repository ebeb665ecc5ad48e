/* Class vectors of 8 bits. */
typedef int32_t dot_product;

static const FLASH int8_t vectors[CLASSES][PADDED(DIM, int8_t)] ALIGNED = $vectors;

#ifdef RVHD_XHD
static int8_t query[CHUNK] ALIGNED;
#endif

static void make_query(uint32_t first, size_t count)
{
    encode(first, count);
#ifdef RVHD_XHD
    rvhd_hv_unpack_n(query, nibbles);
#endif
}

static dot_product dot(size_t label, uint32_t first, size_t count)
{
    const FLASH int8_t *elements = vectors[label] + first;
#ifdef RVHD_XHD
    (void)count;
    return rvhd_hv_dot_b(elements, query);
#else
    int32_t sum = 0;
    size_t i;

    for (i = 0; i < count; i++)
        sum += elements[i] * query[i];
    return sum;
#endif
}
