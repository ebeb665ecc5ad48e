/* The encoder: the bundle of a sequence's n-grams. Each step of the sequence is a vector of DIM
 * bits, in which a set bit is -1. For N = 3, and the steps a, b and c:
 *
 *   n-gram = rotate(rotate(a) ^ b) ^ c      rotating moves bit d to d + 1, and the last bit to 0
 *   sums  += the n-gram's signs             from `offsets` on, and saturating at 16 bits
 *
 * The query depends only on the signs of the sums, so a sum serves as an angle.
 */
#define N $n
#define WORDS ((DIM + 31) / 32)
#define BLOCK 256ul
#define PHASE_STEP 0u

/* The next step, which the caller of `add_step` fills in. */
static uint32_t step[WORDS] ALIGNED;
/* grams[k] is the gram of the last k + 1 steps. */
static uint32_t grams[N][PADDED(WORDS, uint32_t)] ALIGNED;
/* The steps so far, up to N. */
static unsigned steps;

#ifdef RVHD_XHD
static const int16_t offsets[64] ALIGNED = $offsets;
static uint16_t sums[PADDED(DIM, uint16_t)] ALIGNED;

static void begin_sequence(void)
{
    size_t first;

    steps = 0;
    rvhd_hv_length(sizeof offsets);
    for (first = 0; first < DIM; first += 64)
        rvhd_hv_copy_b(sums + first, offsets);
}

static void add_step(void)
{
    size_t k;

    rvhd_hv_length(DIM);
    for (k = N - 1; k > 0; k--) {
        rvhd_hv_permute_p(grams[k], grams[k - 1]);
        rvhd_hv_bind_p(grams[k], grams[k], step);
    }
    steps += steps < N;
    rvhd_hv_length(4 * WORDS);
    rvhd_hv_copy_b(grams[0], step);
    rvhd_hv_length(DIM);
    if (steps == N)
        rvhd_hv_bundle_p(sums, grams[N - 1]);
}

static const uint16_t *project(uint32_t first)
{
    return sums + first;
}
#else
/* The sums are bit-sliced: sums[w][b] has bit b of 32 of them, so one operation serves them all. */
#define SUM_BITS $sum_bits

static const FLASH uint32_t offsets[SUM_BITS] = $offset_slices;
static uint32_t sums[WORDS][SUM_BITS];
static uint16_t angles[BLOCK];

static void begin_sequence(void)
{
    size_t word, bit;

    steps = 0;
    for (word = 0; word < WORDS; word++)
        for (bit = 0; bit < SUM_BITS; bit++)
            *(volatile uint32_t *)&sums[word][bit] = offsets[bit]; /* or this may become memcpy */
}

/* Counts down where `negative` has a set bit, and up elsewhere. */
static void add_signs(uint32_t *slices, uint32_t negative)
{
    uint32_t carry = UINT32_MAX;
    uint32_t overflow;
    size_t bit;

    for (bit = 0; bit < SUM_BITS - 1; bit++) {
        uint32_t before = slices[bit];

        slices[bit] = before ^ carry;
        carry &= before ^ negative;
    }
    overflow = carry & ~(slices[bit] ^ negative);
    slices[bit] ^= carry;
    if (overflow) /* those sums have had every bit flipped */
        for (bit = 0; bit < SUM_BITS; bit++)
            slices[bit] ^= overflow;
}

static void add_step(void)
{
    size_t k, word;

    for (k = N - 1; k > 0; k--) {
        const uint32_t *shorter = grams[k - 1];
        uint32_t carry = shorter[WORDS - 1] >> (DIM - 1) % 32 & 1;

        for (word = 0; word < WORDS; word++) {
            grams[k][word] = (shorter[word] << 1 | carry) ^ step[word];
            carry = shorter[word] >> 31;
        }
    }
    steps += steps < N;
    for (word = 0; word < WORDS; word++) {
        *(volatile uint32_t *)&grams[0][word] = step[word]; /* or this may become memcpy */
        if (steps == N)
            add_signs(sums[word], grams[N - 1][word]);
    }
}

static const uint16_t *project(uint32_t first)
{
    size_t count = (size_t)smaller(BLOCK, DIM - first);
    size_t i;

    for (i = 0; i < count; i++)
        angles[i] = (uint16_t)(sums[first / 32 + i / 32][SUM_BITS - 1] >> i % 32 << 15);
    return angles;
}
#endif
