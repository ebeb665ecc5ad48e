/* A 16-bit FIR filter with saturation, and an 8-point integer cosine transform. */
#include "workload.h"

static int16_t samples[160], taps[32], filtered[128];

static void fir(void) {
    for (int i = 0; i < 128; i++) {
        int32_t sum = 0;
        for (int j = 0; j < 32; j++) sum += samples[i + j] * taps[j];
        sum >>= 12;
        filtered[i] = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
    }
}

static void transform(int16_t *v, int step) {
    int a[4], b[4];
    for (int i = 0; i < 4; i++) a[i] = v[i * step] + v[(7 - i) * step], b[i] = v[i * step] - v[(7 - i) * step];
    v[0] = (a[0] + a[3] + a[1] + a[2]) * 64 >> 7;
    v[4 * step] = (a[0] + a[3] - a[1] - a[2]) * 64 >> 7;
    v[2 * step] = (83 * (a[0] - a[3]) + 36 * (a[1] - a[2]) + 64) >> 7;
    v[6 * step] = (36 * (a[0] - a[3]) - 83 * (a[1] - a[2]) + 64) >> 7;
    v[1 * step] = (89 * b[0] + 75 * b[1] + 50 * b[2] + 18 * b[3] + 64) >> 7;
    v[3 * step] = (75 * b[0] - 18 * b[1] - 89 * b[2] - 50 * b[3] + 64) >> 7;
    v[5 * step] = (50 * b[0] - 89 * b[1] + 18 * b[2] + 75 * b[3] + 64) >> 7;
    v[7 * step] = (18 * b[0] - 50 * b[1] + 75 * b[2] - 89 * b[3] + 64) >> 7;
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < 160; i++) samples[i] = next_random(&seed), taps[i % 32] = (int32_t)seed >> 21;
    while (rounds--) {
        fir();
        for (int i = 0; i < 64; i++) transform(filtered + i % 16 * 8, 1), transform(filtered + i % 8, 8);
        sum = fold(sum, filtered[rounds % 128]), samples[rounds % 160] = sum;
    }
    return sum;
}
