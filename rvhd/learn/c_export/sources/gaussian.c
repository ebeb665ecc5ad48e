/* The encoder: a dense random projection.
 *
 *   angles[i] = dot(bases[i], row) / 4 + phases[i]      wrapping at 16 bits, which is one turn
 *
 * The bases and phases are not stored, but drawn as training drew them. A random word gives two
 * phases, or four elements of a base. So the blocks must be projected in order.
 */
#define COLUMNS $columns
#define WIDTH $width
#define BLOCK 256ul
#define PHASE_STEP 0u
#define PHASES_SEED $seed
#define BASES_SEED $bases_seed

/* The middle of each 256th of the normal distribution, times 32. */
static const FLASH int8_t normal[256] = $normal;

/* Its padding is never written, and stays zero. */
static int16_t scaled[WIDTH] ALIGNED;
static uint16_t angles[BLOCK] ALIGNED;
static uint32_t phases_state;

static void set_feature(size_t column, uint16_t value)
{
    scaled[column] = (int16_t)((int32_t)(value ^ 0x8000u) - INT32_C(0x8000));
}

#ifdef RVHD_XHD
/* Drawing a base takes far longer than the unit's product, so the first call keeps them all. */
static int8_t bases[DIM][PADDED(WIDTH, int8_t)] ALIGNED;
static uint32_t bases_drawn;
static uint32_t bases_state = BASES_SEED;

static uint32_t dot_with_base(uint32_t dimension)
{
    size_t i;

    if (dimension == bases_drawn) {
        for (i = 0; i < WIDTH; i++) {
            if (i % 4 == 0)
                bases_state = next_random(bases_state);
            bases[dimension][i] = normal[bases_state >> i % 4 * 8 & 255];
        }
        bases_drawn++;
    }
    rvhd_hv_length(WIDTH);
    return (uint32_t)rvhd_hv_dot_hb(scaled, bases[dimension]);
}
#else
static uint32_t bases_state;

static uint32_t dot_with_base(uint32_t dimension)
{
    uint32_t state = dimension ? bases_state : BASES_SEED;
    uint32_t sum = 0;
    size_t i;

    for (i = 0; i < WIDTH; i += 4) {
        state = next_random(state);
        sum += (uint32_t)((int32_t)scaled[i] * normal[state & 255]
                          + (int32_t)scaled[i + 1] * normal[state >> 8 & 255]
                          + (int32_t)scaled[i + 2] * normal[state >> 16 & 255]
                          + (int32_t)scaled[i + 3] * normal[state >> 24]);
    }
    bases_state = state;
    return sum;
}
#endif

static const uint16_t *project(uint32_t first)
{
    size_t count = (size_t)smaller(BLOCK, DIM - first);
    size_t i;

    if (first == 0)
        phases_state = PHASES_SEED;
    for (i = 0; i < count; i++) {
        if (i % 2 == 0)
            phases_state = next_random(phases_state);
        angles[i] = (uint16_t)((dot_with_base(first + (uint32_t)i) >> 2)
                               + (i % 2 ? phases_state >> 16 : phases_state));
    }
    return angles;
}
