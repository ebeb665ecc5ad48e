/* A chunk of the query: the `count` dimensions from `first` on. */
#ifdef RVHD_XHD
static uint8_t nibbles[CHUNK / 2] ALIGNED;

static void load_wave(void)
{
    const uint8_t *entry = (const uint8_t *)wave;
    unsigned quarter;

    for (quarter = 0; quarter < 4; quarter++, entry += 4)
        rvhd_hv_table(entry[0] | entry[1] << 8 | entry[2] << 16 | (uint32_t)entry[3] << 24,
                      quarter);
}

/* This leaves the unit's length at `count`, for the instructions that compare the chunk. */
static void encode(uint32_t first, size_t count)
{
    size_t at;

    if (first == 0)
        load_wave();
    for (at = 0; at < count; at += BLOCK) {
        const uint16_t *block = project(first + at);

        rvhd_hv_length(smaller(BLOCK, count - at));
        rvhd_hv_wave_h(nibbles + at / 2, block, PHASE_STEP);
    }
    rvhd_hv_length(count);
}
#else
static int8_t query[CHUNK];

static void encode(uint32_t first, size_t count)
{
    const uint16_t *block = project(first);
    uint16_t phase = 0;
    size_t i;

    for (i = 0; i < count; i++) {
        query[i] = wave[(uint16_t)(block[i] + phase) >> 12];
        phase = (uint16_t)(phase + PHASE_STEP);
    }
}
#endif
