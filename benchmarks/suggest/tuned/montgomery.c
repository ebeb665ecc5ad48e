/* Montgomery multiplication of 256-bit numbers, and a 64-bit remainder by shifting. */
#include "workload.h"

enum { LIMBS = 8 };
static uint32_t modulus[LIMBS], x[LIMBS], y[LIMBS];

static void multiply(uint32_t *result, const uint32_t *a, const uint32_t *b, uint32_t inverse) {
    uint32_t t[LIMBS + 1] = {0};
    for (int i = 0; i < LIMBS; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < LIMBS; j++) carry += (uint64_t)a[j] * b[i] + t[j], t[j] = carry, carry >>= 32;
        uint64_t top = t[LIMBS] + carry;
        uint32_t m = t[0] * inverse;
        carry = ((uint64_t)m * modulus[0] + t[0]) >> 32;
        for (int j = 1; j < LIMBS; j++)
            carry += (uint64_t)m * modulus[j] + t[j], t[j - 1] = carry, carry >>= 32;
        top += carry, t[LIMBS - 1] = top, t[LIMBS] = top >> 32;
    }
    for (int i = 0; i < LIMBS; i++) result[i] = t[i];
}

static uint64_t remainder64(uint64_t high, uint64_t low, uint64_t divisor) {
    for (int i = 0; i < 64; i++) {
        uint64_t sign = (int64_t)high >> 63;
        high = high << 1 | low >> 63, low <<= 1;
        if ((high | sign) >= divisor) high -= divisor, low++;
    }
    return high;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, inverse = 1, sum = 0;
    for (int i = 0; i < LIMBS; i++) modulus[i] = next_random(&seed) | 1, x[i] = y[i] = seed >> 1;
    for (int i = 0; i < 5; i++) inverse *= 2 - modulus[0] * inverse;
    for (unsigned i = 0; i < 4 * rounds; i++) {
        multiply(x, x, y, -inverse);
        sum += remainder64(x[0], (uint64_t)x[1] << 32 | x[2], (uint64_t)x[3] << 32 | x[4]);
    }
    return sum;
}
