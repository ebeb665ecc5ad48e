/* The XTEA and Speck block ciphers. */
#include "workload.h"

static uint32_t key[27], blocks[64];

static void xtea(uint32_t *v) {
    uint32_t a = v[0], b = v[1], sum = 0;
    for (int i = 0; i < 32; i++) {
        a += ((b << 4 ^ b >> 5) + b) ^ (sum + key[sum & 3]);
        sum += 0x9E3779B9;
        b += ((a << 4 ^ a >> 5) + a) ^ (sum + key[sum >> 11 & 3]);
    }
    v[0] = a, v[1] = b;
}

static void speck(uint32_t *v) {
    uint32_t x = v[0], y = v[1];
    for (int i = 0; i < 27; i++) x = ((x >> 8 | x << 24) + y) ^ key[i], y = (y << 3 | y >> 29) ^ x;
    v[0] = x, v[1] = y;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 27; i++) key[i] = blocks[i] = next_random(&seed);
    while (rounds--)
        for (int i = 0; i < 64; i += 2) xtea(blocks + i), speck(blocks + i);
    return blocks[0] ^ blocks[63];
}
