/* 64-bit arithmetic: Montgomery multiplication, long division by bits, and many-word products. */
#include "workload.h"

typedef struct {
    uint64_t high, low;
} pair;

static pair full_product(uint64_t a, uint64_t b) {
    uint64_t low = (a & UINT32_MAX) * (b & UINT32_MAX);
    uint64_t middle = (a >> 32) * (b & UINT32_MAX) + (low >> 32);
    uint64_t other = (a & UINT32_MAX) * (b >> 32) + (middle & UINT32_MAX);
    return (pair){(a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32), other << 32 | (uint32_t)low};
}

/* The high half must be below the modulus. */
__attribute__((noipa)) static uint64_t remainder_of(pair n, uint64_t modulus) {
    for (int bit = 0; bit < 64; bit++) {
        int overflows = n.high >> 63;
        n.high = n.high << 1 | n.low >> 63;
        n.low <<= 1;
        if (overflows || n.high >= modulus) n.high -= modulus;
    }
    return n.high;
}

/* The inverse of an odd number modulo 2^64, a bit at a time. */
__attribute__((noipa)) static uint64_t inverse_of(uint64_t odd) {
    uint64_t inverse = 0, rest = 1;
    for (uint64_t bit = 1; bit; bit <<= 1) {
        if (rest & 1) inverse |= bit, rest -= odd;
        rest >>= 1;
    }
    return inverse;
}

__attribute__((noipa)) static uint64_t montgomery(uint64_t a, uint64_t b, uint64_t modulus, uint64_t inverse) {
    pair whole = full_product(a, b);
    uint64_t excess = full_product(whole.low * inverse, modulus).high;
    return whole.high - excess + (whole.high < excess ? modulus : 0);
}

enum { WORDS = 8 };

__attribute__((noipa)) static void long_product(uint32_t *out, const uint32_t *a, const uint32_t *b) {
    for (int i = 0; i < WORDS; i++) out[i] = 0;
    for (int i = 0; i < WORDS; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < WORDS; j++) {
            carry += (uint64_t)a[i] * b[j] + out[i + j];
            out[i + j] = carry;
            carry >>= 32;
        }
        out[i + WORDS] = carry;
    }
}

static uint64_t split_mix(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, factors[2 * WORDS], product[2 * WORDS];
    for (unsigned round = 0; round < rounds; round++) {
        uint64_t state = round % 4; /* the same few keys come round again */
        uint64_t modulus = split_mix(&state) | 1 | 1ull << 63, inverse = inverse_of(modulus);
        uint64_t base = remainder_of((pair){split_mix(&state) >> 1, 0}, modulus);
        uint64_t power = remainder_of((pair){1, 0}, modulus);
        for (unsigned exponent = 65537; exponent; exponent >>= 1) {
            if (exponent & 1) power = montgomery(power, base, modulus, inverse);
            base = montgomery(base, base, modulus, inverse);
        }
        state += power + round;
        for (unsigned i = 0; i < COUNT(factors); i++) factors[i] = split_mix(&state);
        long_product(product, factors, factors + WORDS);
        sum = fold(sum, product[WORDS] ^ power);
    }
    return sum;
}
