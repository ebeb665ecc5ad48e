/* AES's rounds by four tables of words. The tables and the round keys are random. */
#include "workload.h"

static uint32_t table[4][256], keys[44], blocks[64];

#define COLUMN(a, b, c, d, key) \
    (table[0][a & 255] ^ table[1][b >> 8 & 255] ^ table[2][c >> 16 & 255] ^ table[3][d >> 24] ^ key)

static void encrypt(uint32_t *block) {
    uint32_t a = block[0] ^ keys[0], b = block[1] ^ keys[1], c = block[2] ^ keys[2], d = block[3] ^ keys[3];
    for (const uint32_t *key = keys + 4; key < keys + 44; key += 4) {
        uint32_t e = COLUMN(a, b, c, d, key[0]), f = COLUMN(b, c, d, a, key[1]);
        uint32_t g = COLUMN(c, d, a, b, key[2]), h = COLUMN(d, a, b, c, key[3]);
        a = e, b = f, c = g, d = h;
    }
    block[0] = a, block[1] = b, block[2] = c, block[3] = d;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 1024; i++) table[i / 256][i % 256] = next_random(&seed);
    for (int i = 0; i < 44; i++) keys[i] = blocks[i] = next_random(&seed);
    while (rounds--)
        for (int i = 0; i < 64; i += 4) encrypt(blocks + i);
    return blocks[0] ^ blocks[63];
}
