/* A workload does the same amount of work in each round, and folds its results into a checksum. */
#include <stdint.h>

uint32_t workload(unsigned rounds);

static inline uint32_t fold(uint32_t sum, uint32_t value) {
    return (sum << 5 | sum >> 27) + value * 0x9E3779B1u;
}

static inline uint32_t next_random(uint32_t *state) {
    uint32_t x = *state;
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    return *state = x;
}

#define COUNT(array) (sizeof(array) / sizeof *(array))
