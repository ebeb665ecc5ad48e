/* Filters in fixed point: a noisy triangle wave through a low-pass FIR and a resonator. */
#include "workload.h"

int16_t taps[] = {-210, -480, 310, 2650, 6020, 8094, 8094, 6020, 2650, 310, -480, -210};
static int16_t history[16];

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 11;
    int32_t last = 0, before = 0;
    for (unsigned time = 0; time < rounds; time++) {
        int32_t ramp = (int16_t)(time * 1500), smooth = 0;
        history[time % 16] = (ramp < 0 ? -ramp : ramp) / 2 - 8192 + (int8_t)next_random(&seed);
        for (unsigned tap = 0; tap < COUNT(taps); tap++) smooth += taps[tap] * history[(time - tap) % 16];
        int32_t ringing = (smooth >> 18) + ((29000 * last - 14000 * before) >> 14);
        before = last, last = ringing;
        sum += ringing;
    }
    return sum;
}
