/* An image pipeline: a convolution, a block transform with quantising, and packing codes into bits. */
#include "workload.h"

enum { SIDE = 32, CHANNELS = 4 };
static int8_t input[SIDE + 2][SIDE + 2][CHANNELS], weights[3][3][CHANNELS];
static uint8_t plane[SIDE][SIDE], stream[4 * SIDE * SIDE], order[64], steps[64];
static int16_t basis[8][8];
static uint32_t waiting, waiting_bits, written;

__attribute__((noipa)) static uint8_t clamp(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

__attribute__((noipa)) static void convolve(int side, int channels) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            int total = 0;
            for (int dy = 0; dy < 3; dy++)
                for (int dx = 0; dx < 3; dx++)
                    for (int c = 0; c < channels; c++) total += input[y + dy][x + dx][c] * weights[dy][dx][c];
            plane[y][x] = clamp(128 + total / 256);
        }
}

__attribute__((noipa)) static void put_bits(uint32_t bits, int count) {
    waiting = waiting << count | bits;
    for (waiting_bits += count; waiting_bits >= 8; waiting_bits -= 8) stream[written++] = waiting >> (waiting_bits - 8);
}

static void transform_rows(const int16_t *in, int16_t *out) {
    for (int row = 0; row < 8; row++)
        for (int k = 0; k < 8; k++) {
            int total = 0;
            for (int i = 0; i < 8; i++) total += in[8 * row + i] * basis[k][i];
            out[8 * k + row] = total >> 8;
        }
}

static void encode_block(int top, int left) {
    int16_t block[64], turned[64];
    for (int i = 0; i < 64; i++) block[i] = plane[top + i / 8][left + i % 8] - 128;
    transform_rows(block, turned);
    transform_rows(turned, block);
    for (int i = 0, zeros = 0; i < 64; i++) {
        int level = block[order[i]] / steps[i], size = 0;
        if (!level && zeros++ < 15) continue;
        for (int rest = level < 0 ? -level : level; rest; rest >>= 1) size++;
        put_bits((zeros & 15) << 4 | size, 8);
        put_bits(level & ((1 << size) - 1), size);
        zeros = 0;
    }
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 11;
    for (int i = 0; i < 64; i++) {
        order[i] = i * 37 % 64, steps[i] = 8 + 2 * i;
        basis[i / 8][i % 8] = __builtin_parity(i / 8 & i) ? -90 : 90;
    }
    for (unsigned i = 0; i < sizeof weights; i++) ((int8_t *)weights)[i] = next_random(&seed);
    for (unsigned i = 0; i < sizeof input; i++) ((int8_t *)input)[i] = next_random(&seed);
    for (unsigned round = 0; round < rounds; round++) {
        input[round % SIDE][round / SIDE % SIDE][0] = sum;
        convolve(SIDE, CHANNELS);
        written = 0;
        for (int block = 0; block < SIDE * SIDE / 64; block++) encode_block(block / (SIDE / 8) * 8, block % (SIDE / 8) * 8);
        for (unsigned i = 0; i < written; i++) sum = fold(sum, stream[i]);
    }
    return sum;
}
