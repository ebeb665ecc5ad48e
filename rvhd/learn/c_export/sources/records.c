/* A row of the window is a step: the majority, over its channels, of key[channel] ^ level vector.
 * A tie gives a clear bit.
 */
#define COLUMNS $columns

static const FLASH uint32_t keys[COLUMNS][PADDED(WORDS, uint32_t)] ALIGNED = $keys;
static const FLASH uint32_t level_vectors[][PADDED(WORDS, uint32_t)] ALIGNED = $level_vectors;

static uint8_t levels[COLUMNS];

static void set_feature(size_t column, uint16_t value)
{
    levels[column] = (uint8_t)value;
}

#ifdef RVHD_XHD
static uint16_t votes[DIM] ALIGNED;

static void add_row(void)
{
    size_t column;

    rvhd_hv_length(DIM);
    rvhd_hv_fill_h(votes, 0);
    for (column = 0; column < COLUMNS; column++) {
        rvhd_hv_bind_p(step, keys[column], level_vectors[levels[column]]);
        rvhd_hv_bundle_p(votes, step);
    }
    rvhd_hv_threshold_h(step, votes, 0);
    add_step();
}
#else
/* The votes are bit-sliced too. They start so high that a majority carries out of their top bit. */
#define VOTE_BITS $vote_bits
#define VOTES_START ((1u << VOTE_BITS) - 1 - COLUMNS / 2)

static uint32_t majority(size_t word)
{
    uint32_t votes[VOTE_BITS];
    uint32_t carried = 0;
    size_t column, bit;

    for (bit = 0; bit < VOTE_BITS; bit++)
        *(volatile uint32_t *)&votes[bit] = VOTES_START >> bit & 1 ? UINT32_MAX : 0;
    for (column = 0; column < COLUMNS; column++) {
        uint32_t carry = keys[column][word] ^ level_vectors[levels[column]][word];

        for (bit = 0; bit < VOTE_BITS; bit++) {
            uint32_t before = votes[bit];

            votes[bit] = before ^ carry;
            carry &= before;
        }
        carried |= carry;
    }
    return carried;
}

static void add_row(void)
{
    size_t word;

    for (word = 0; word < WORDS; word++)
        step[word] = majority(word);
    add_step();
}
#endif
