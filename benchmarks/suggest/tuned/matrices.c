/* Products of 20 by 20 matrices of words. */
#include "workload.h"

enum { N = 20 };
static uint32_t a[N][N], b[N][N], c[N][N];

__attribute__((noinline)) static void multiply(uint32_t x[N][N], uint32_t y[N][N], uint32_t product[N][N]) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            product[i][j] = 0;
            for (int k = 0; k < N; k++) product[i][j] += x[i][k] * y[k][j];
        }
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds;
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = next_random(&seed), b[i % N][i / N] = seed >> 7;
    for (unsigned i = 0; i < rounds; i += 2) multiply(a, b, c), multiply(c, b, a);
    return a[3][5] ^ c[0][0];
}
