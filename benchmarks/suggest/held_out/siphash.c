/* SipHash-2-4's rounds, on 64-bit words. */
#include "workload.h"

#define ROL(x, n) ((x) << (n) | (x) >> (64 - (n)))
#define ROUND()                                                                       \
    a += b, b = ROL(b, 13) ^ a, a = ROL(a, 32), c += d, d = ROL(d, 16) ^ c, a += d,   \
    d = ROL(d, 21) ^ a, c += b, b = ROL(b, 17) ^ c, c = ROL(c, 32)

static uint64_t message[128];

static uint64_t hash(uint64_t key) {
    uint64_t a = key ^ 0x736F6D6570736575, b = 0x646F72616E646F6D, c = key, d = 0x7465646279746573;
    for (int i = 0; i < 128; i++) d ^= message[i], ROUND(), ROUND(), a ^= message[i];
    c ^= 255;
    for (int i = 0; i < 4; i++) ROUND();
    return a ^ b ^ c ^ d;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    uint64_t sum = 0;
    for (int i = 0; i < 128; i++) message[i] = next_random(&seed) * 0x100000001B3;
    while (rounds--) sum = hash(sum);
    return sum;
}
