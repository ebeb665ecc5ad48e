/* Divides: fractions in their lowest terms, and the calendar's date for a count of seconds. */
#include "workload.h"

int periods[] = {60, 60, 24, 7};
static const uint8_t month_lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 13;
    for (unsigned round = 0; round < rounds; round++) {
        uint32_t above = next_random(&seed) >> 18, a = above, b = (seed & 255) + 1;
        while (b) {
            uint32_t rest = a % b;
            a = b, b = rest;
        }
        sum = fold(sum, above / a);
        int32_t time = next_random(&seed) >> 1;
        for (unsigned i = 0; i < COUNT(periods); i++) {
            sum = fold(sum, time % periods[i]);
            time /= periods[i];
        }
        unsigned day = time * 7u % 365, month = 0;
        while (day >= month_lengths[month]) day -= month_lengths[month++];
        sum = fold(sum, month << 5 | day);
    }
    return sum;
}
