/* Nested loops over arrays: matrix products, filters, dot products and an elimination. */
#include <string.h>

#include "workload.h"

#define KERNEL __attribute__((noipa)) static

enum { N = 22, SAMPLES = 160, TAPS = 40, SECTIONS = 12, ORDER = 7 };
static int32_t left[N][N], right[N][N], product[N][N], filtered[SAMPLES];
static int16_t samples[SAMPLES + TAPS], taps[TAPS], scaled[SAMPLES];
static int32_t delays[2 * SECTIONS], equations[ORDER][ORDER];

KERNEL void multiply(int32_t a[N][N], int32_t b[N][N], int32_t c[N][N]) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            c[i][j] = 0;
            for (int k = 0; k < N; k++) c[i][j] += (uint32_t)a[i][k] * b[k][j];
        }
}

KERNEL void filter(const int16_t *in, const int16_t *weights, int32_t *out, int count) {
    for (int i = 0; i < count; i++) {
        int32_t total = 0;
        for (int k = 0; k < TAPS; k++) total += in[i + k] * weights[k];
        out[i] = total >> 15;
    }
}

KERNEL void add_scaled(int16_t *y, const int16_t *x, int16_t gain, int count) {
    for (int i = 0; i < count; i++) y[i] += gain * x[i] >> 15;
}

KERNEL uint32_t dot(const int32_t *a, const int32_t *b, int count) {
    uint32_t total = 0;
    for (int i = 0; i < count; i++) total += (uint32_t)a[i] * b[i];
    return total;
}

KERNEL int32_t cascade(const int16_t *weights, int32_t *state, int32_t x) {
    for (int n = 0; n < SECTIONS; n++, weights += 3, state += 2) {
        int32_t next = x + ((weights[0] * state[0] + weights[1] * state[1]) >> 15);
        x = (int16_t)(next + (weights[2] * state[0] >> 15));
        state[1] = state[0];
        state[0] = (int16_t)next;
    }
    return x;
}

/* Its inner loops go round between one and six times. */
KERNEL void eliminate(int32_t a[ORDER][ORDER], int order) {
    for (int i = 1; i < order; i++)
        for (int j = i; j < order; j++) {
            uint32_t rest = a[i][j];
            for (int k = 0; k < i; k++) rest -= (uint32_t)a[i][k] * a[k][j];
            a[i][j] = rest;
        }
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 3;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) right[i][j] = product[i][j] = next_random(&seed);
    for (int k = 0; k < TAPS; k++) taps[k] = (int16_t)next_random(&seed) / 32;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < COUNT(samples); i++) samples[i] = next_random(&seed);
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) left[i][j] = product[j][i] >> 3;
        multiply(left, right, product);
        filter(samples, taps, filtered, SAMPLES);
        for (int k = 0; k < 8; k++) add_scaled(scaled, samples + k, taps[k], SAMPLES);
        for (int i = 0; i < N; i++) sum = fold(sum, dot(product[i], filtered + i, N));
        for (int i = 0; i < 40; i++) sum = fold(sum, cascade(taps, delays, scaled[i]));
        for (int i = 0; i < 20; i++) {
            equations[i % ORDER][0] = equations[0][i % ORDER] = sum + i;
            eliminate(equations, ORDER);
        }
        sum = fold(sum, equations[ORDER - 1][ORDER - 1]);
    }
    return sum;
}
