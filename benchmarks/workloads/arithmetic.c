/* Tight arithmetic: a matrix product, add-rotate-xor mixing, modular powers and divisions. */
#include "workload.h"

enum { N = 48 };
static int16_t left[N][N], right[N][N];
static uint32_t product[N][N];

static void multiply(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            uint32_t total = 0;
            for (int k = 0; k < N; k++) total += left[i][k] * right[k][j];
            product[i][j] = total;
        }
}

#define ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))

static uint32_t mix(uint32_t a) {
    uint32_t b = 0x243F6A88, c = 0x85A308D3, d = 0x13198A2E;
    for (int i = 0; i < 20000; i++) {
        a += b, d = ROTATE(d ^ a, 15);
        c += d, b = ROTATE(b ^ c, 11);
        a += b + i, d = ROTATE(d ^ a, 9);
        c += d, b = ROTATE(b ^ c, 6);
    }
    return a ^ b ^ c ^ d;
}

static uint32_t power(uint32_t base, uint32_t exponent) {
    const uint32_t prime = 0x7FFFFFFF;
    uint32_t result = 1;
    for (; exponent; exponent >>= 1) {
        uint64_t wide = (uint64_t)result * base, square = (uint64_t)base * base;
        if (exponent & 1) result = ((wide & prime) + (uint32_t)(wide >> 31)) % prime;
        base = (uint32_t)((square & prime) + (square >> 31)) % prime;
    }
    return result;
}

static uint32_t common_divisor(uint32_t a, uint32_t b) {
    while (b) {
        uint32_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 17;
    for (unsigned round = 0; round < rounds; round++) {
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) left[i][j] = next_random(&seed), right[i][j] = seed >> 16;
        multiply();
        for (int i = 0; i < N; i++) sum = fold(sum, product[i][(i + round) % N]);
        sum = mix(sum);
        for (int i = 0; i < 200; i++) sum = fold(sum, power(sum >> 2, next_random(&seed)));
        for (int i = 0; i < 600; i++) sum = fold(sum, common_divisor(sum, next_random(&seed)));
    }
    return sum;
}
