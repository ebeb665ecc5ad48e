/* MD5's compression function as one loop over tables. The round constants are random. */
#include "workload.h"

static const uint8_t turns[16] = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
static uint32_t k[64], message[64], state[4];

static void compress(const uint32_t *w) {
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (unsigned i = 0; i < 64; i++) {
        uint32_t f, g;
        if (i < 16) f = (b & c) | (~b & d), g = i;
        else if (i < 32) f = (d & b) | (~d & c), g = (5 * i + 1) % 16;
        else if (i < 48) f = b ^ c ^ d, g = (3 * i + 5) % 16;
        else f = c ^ (b | ~d), g = 7 * i % 16;
        uint32_t sum = a + f + k[i] + w[g], turn = turns[i / 16 * 4 + i % 4];
        a = d, d = c, c = b;
        b += sum << turn | sum >> (32 - turn);
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < 64; i++) k[i] = next_random(&seed), message[i] = next_random(&seed);
    while (rounds--)
        for (int i = 0; i < 64; i += 16) compress(message + i);
    return state[0] ^ state[3];
}
