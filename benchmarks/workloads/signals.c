/* Embedded work: a filter and a Walsh transform, a median of pixels, and shortest paths. */
#include <string.h>

#include "workload.h"

enum { SAMPLES = 2048, TAPS = 24, SIDE = 48, CELLS = SIDE * SIDE };
static int16_t samples[SAMPLES + TAPS], taps[TAPS];
static int32_t spectrum[SAMPLES];
static uint8_t image[CELLS], smooth[CELLS];

static void filter(void) {
    for (int i = 0; i < SAMPLES; i++) {
        int64_t total = 0;
        for (int k = 0; k < TAPS; k++) total += samples[i + k] * taps[k];
        total >>= 15;
        spectrum[i] = total > 32767 ? 32767 : total < -32768 ? -32768 : total;
    }
}

static void transform(void) {
    for (int span = 1; span < SAMPLES; span *= 2)
        for (int start = 0; start < SAMPLES; start += 2 * span)
            for (int32_t *x = spectrum + start; x < spectrum + start + span; x++) {
                int32_t a = x[0], b = x[span];
                x[0] = a + b, x[span] = a - b;
            }
}

static void take_medians(void) {
    for (int cell = SIDE + 1; cell < CELLS - SIDE - 1; cell++) {
        uint8_t sorted[9];
        for (int n = 0; n < 9; n++) {
            int value = image[cell + (n / 3 - 1) * SIDE + n % 3 - 1], at = n;
            for (; at && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
            sorted[at] = value;
        }
        smooth[cell] = sorted[4];
    }
}

/* A binary heap of distance << 12 | cell. */
static uint32_t heap[4 * CELLS + 2];
static unsigned heap_size;

static void push(uint32_t item) {
    unsigned at = ++heap_size;
    for (; at > 1 && heap[at / 2] > item; at /= 2) heap[at] = heap[at / 2];
    heap[at] = item;
}

static uint32_t pop(void) {
    uint32_t least = heap[1], item = heap[heap_size--];
    unsigned at = 1;
    for (unsigned child; (child = 2 * at) <= heap_size; at = child) {
        child += child < heap_size && heap[child + 1] < heap[child];
        if (heap[child] >= item) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
    return least;
}

static uint32_t total_distance(void) {
    static uint8_t done[CELLS];
    static const int steps[] = {1, -1, SIDE, -SIDE};
    uint32_t total = 0;
    memset(done, 0, sizeof done);
    for (push(CELLS / 2); heap_size;) {
        uint32_t item = pop(), cell = item & 4095, distance = item >> 12;
        if (done[cell]) continue;
        done[cell] = 1, total += distance;
        for (unsigned i = 0; i < COUNT(steps); i++) {
            uint32_t next = cell + steps[i];
            if (next < CELLS && !done[next]) push((distance + smooth[next] + 1) << 12 | next);
        }
    }
    return total;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 29;
    for (int k = 0; k < TAPS; k++) taps[k] = (int16_t)next_random(&seed) / 4;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < COUNT(samples); i++) samples[i] = next_random(&seed);
        filter();
        transform();
        for (int cell = 0; cell < CELLS; cell++) image[cell] = spectrum[cell % SAMPLES] >> 6;
        take_medians();
        sum = fold(sum, total_distance());
    }
    return sum;
}
