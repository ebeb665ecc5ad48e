/* A 16-bit fast Fourier transform of 256 points. The twiddle factors are random. */
#include "workload.h"

enum { N = 256 };
static int16_t re[N], im[N], cosine[N / 2], sine[N / 2];

static void transform(void) {
    for (int half = N / 2, step = 1; half; half /= 2, step *= 2)
        for (int start = 0; start < N; start += 2 * half)
            for (int k = 0; k < half; k++) {
                int i = start + k, j = i + half, x = (re[i] - re[j]) >> 1, y = (im[i] - im[j]) >> 1;
                re[i] = (re[i] + re[j]) >> 1, im[i] = (im[i] + im[j]) >> 1;
                re[j] = (x * cosine[k * step] >> 15) + (y * sine[k * step] >> 15);
                im[j] = (y * cosine[k * step] >> 15) - (x * sine[k * step] >> 15);
            }
}

uint32_t workload(unsigned rounds) {
    uint32_t seed = rounds, sum = 0;
    for (int i = 0; i < N / 2; i++) cosine[i] = next_random(&seed), sine[i] = seed >> 16;
    while (rounds--) {
        for (int i = 0; i < N; i++) re[i] = next_random(&seed);
        transform();
        sum = fold(sum, re[3] + im[200]);
    }
    return sum;
}
