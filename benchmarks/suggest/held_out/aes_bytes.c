/* AES's rounds a byte at a time. The S-box and the round keys are random. */
#include "workload.h"

static uint8_t box[256], keys[160], state[16];

static uint8_t doubled(uint8_t x) { return x << 1 ^ (x >> 7) * 0x1B; }

static void encrypt(void) {
    for (int round = 0; round < 10; round++) {
        uint8_t t[16];
        for (int i = 0; i < 16; i++) t[i] = box[state[i * 5 % 16] ^ keys[16 * round + i]];
        for (int i = 0; i < 16; i += 4) {
            uint8_t a = t[i], b = t[i + 1], c = t[i + 2], d = t[i + 3], all = a ^ b ^ c ^ d;
            state[i] = a ^ all ^ doubled(a ^ b), state[i + 1] = b ^ all ^ doubled(b ^ c);
            state[i + 2] = c ^ all ^ doubled(c ^ d), state[i + 3] = d ^ all ^ doubled(d ^ a);
        }
    }
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < 256; i++) box[i] = next_random(&seed), keys[i % 160] = seed >> 8;
    for (unsigned i = 0; i < 4 * rounds; i++) encrypt(), sum = fold(sum, state[i % 16]);
    return sum;
}
