/* SHA-1's compression function. */
#include "workload.h"

#define ROL(x, n) ((x) << (n) | (x) >> (32 - (n)))
#define ROUNDS_OF(first, f, k)                                \
    for (int i = first; i < first + 20; i++) {                \
        uint32_t t = ROL(a, 5) + (f) + e + k + w[i];          \
        e = d, d = c, c = ROL(b, 30), b = a, a = t;           \
    }

static uint32_t message[64], h[5];

static void compress(const uint32_t *block) {
    uint32_t w[80], a = h[0], b = h[1], c = h[2], d = h[3], e = h[4];
    for (int i = 0; i < 16; i++) w[i] = block[i];
    for (int i = 16; i < 80; i++) w[i] = ROL(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 1);
    ROUNDS_OF(0, (b & c) | (~b & d), 0x5A827999)
    ROUNDS_OF(20, b ^ c ^ d, 0x6ED9EBA1)
    ROUNDS_OF(40, (b & c) | (b & d) | (c & d), 0x8F1BBCDC)
    ROUNDS_OF(60, b ^ c ^ d, 0xCA62C1D6)
    h[0] += a, h[1] += b, h[2] += c, h[3] += d, h[4] += e;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 64; i++) message[i] = next_random(&seed);
    while (rounds--)
        for (int i = 0; i < 64; i += 16) compress(message + i);
    return h[0] ^ h[4];
}
