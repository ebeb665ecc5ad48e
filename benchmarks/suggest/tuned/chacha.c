/* The ChaCha20 stream cipher. */
#include "workload.h"

#define ROL(x, n) ((x) << (n) | (x) >> (32 - (n)))
#define QUARTER(a, b, c, d)                                                             \
    x[a] += x[b], x[d] = ROL(x[d] ^ x[a], 16), x[c] += x[d], x[b] = ROL(x[b] ^ x[c], 12), \
    x[a] += x[b], x[d] = ROL(x[d] ^ x[a], 8), x[c] += x[d], x[b] = ROL(x[b] ^ x[c], 7)

static uint32_t input[16], text[128];

static void encrypt(uint32_t *block) {
    uint32_t x[16];
    for (int i = 0; i < 16; i++) x[i] = input[i];
    for (int i = 0; i < 10; i++) {
        QUARTER(0, 4, 8, 12), QUARTER(1, 5, 9, 13), QUARTER(2, 6, 10, 14), QUARTER(3, 7, 11, 15);
        QUARTER(0, 5, 10, 15), QUARTER(1, 6, 11, 12), QUARTER(2, 7, 8, 13), QUARTER(3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++) block[i] ^= x[i] + input[i];
    input[12]++;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 16; i++) input[i] = next_random(&seed);
    while (rounds--)
        for (int i = 0; i < 128; i += 16) encrypt(text + i);
    return text[0] ^ text[127];
}
