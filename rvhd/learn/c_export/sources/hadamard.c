/* The encoder: a Hadamard transform as the random projection. For each block of dimensions,
 *
 *   angles = Hadamard(the block's signs * tile)      wrapping at 16 bits, which is one turn
 *
 * The tile holds as many copies of the scaled row as fit, WIDTH apart. Within one, the features
 * are repeated REPEATS times. The gaps are never written, and stay zero.
 */
#define COLUMNS $columns
#define REPEATS $repeats
#define WIDTH $width
#define BLOCK $block
#define PHASE_STEP 40503u

/* A set bit negates. */
static const FLASH uint8_t signs[][PADDED(BLOCK / 8, uint8_t)] ALIGNED = $signs;

static uint16_t tile[BLOCK] ALIGNED;
static uint16_t angles[BLOCK] ALIGNED;

static void set_feature(size_t column, uint16_t value)
{
    size_t copy, repeat;

    for (copy = 0; copy < BLOCK / WIDTH; copy++)
        for (repeat = 0; repeat < REPEATS; repeat++)
            tile[copy * WIDTH + repeat * COLUMNS + column] = value;
}

#ifdef RVHD_XHD
static const uint16_t *project(uint32_t first)
{
    size_t size, at;

    rvhd_hv_length(BLOCK);
    rvhd_hv_hadamard_h(angles, tile, signs[first / BLOCK]);
    /* That gave transforms of 128 values. Join them by eights, and then the four or two left. */
    for (size = 128; 8 * size <= BLOCK; size *= 8) {
        rvhd_hv_length(8 * size);
        for (at = 0; at < BLOCK; at += 8 * size)
            rvhd_hv_radix8_h(angles + at, angles + at);
    }
    rvhd_hv_length(BLOCK);
    if (4 * size == BLOCK)
        rvhd_hv_radix4_h(angles, angles);
    if (2 * size == BLOCK)
        rvhd_hv_radix2_h(angles, angles);
    return angles;
}
#else
/* Two stages of the transform. The results lie `apart` from each other. */
static inline void butterfly(uint16_t *out, size_t apart, unsigned a, unsigned b, unsigned c,
                             unsigned d)
{
    out[0] = (uint16_t)((a + b) + (c + d));
    out[apart] = (uint16_t)((a - b) + (c - d));
    out[2 * apart] = (uint16_t)((a + b) - (c + d));
    out[3 * apart] = (uint16_t)((a - b) - (c - d));
}

static inline unsigned negated_if(unsigned condition, unsigned value)
{
    return condition ? 0u - value : value;
}

static const uint16_t *project(uint32_t first)
{
    const FLASH uint8_t *block_signs = signs[first / BLOCK];
    uint16_t *group, *at;
    size_t i, apart;

    for (i = 0; i < BLOCK; i += 4) {
        unsigned bits = (unsigned)block_signs[i / 8] >> i % 8;

        butterfly(angles + i, 1, negated_if(bits & 1, tile[i]), negated_if(bits & 2, tile[i + 1]),
                  negated_if(bits & 4, tile[i + 2]), negated_if(bits & 8, tile[i + 3]));
    }
    for (apart = 4; apart <= BLOCK / 4; apart *= 4)
        for (group = angles; group != angles + BLOCK; group += 4 * apart)
            for (at = group; at != group + apart; at++)
                butterfly(at, apart, at[0], at[apart], at[2 * apart], at[3 * apart]);
    if (apart < BLOCK) /* one stage is left */
        for (i = 0; i < BLOCK / 2; i++) {
            unsigned a = angles[i];
            unsigned b = angles[BLOCK / 2 + i];

            angles[i] = (uint16_t)(a + b);
            angles[BLOCK / 2 + i] = (uint16_t)(a - b);
        }
    return angles;
}
#endif
