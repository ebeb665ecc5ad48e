/* Sorting: a heap sort of signed 20-bit keys. */
#include "workload.h"

static int32_t keys[48];

static void sift(unsigned parent, unsigned count) {
    int32_t key = keys[parent];
    for (unsigned child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && keys[child + 1] > keys[child]) child++;
        if (keys[child] <= key) break;
        keys[parent] = keys[child];
    }
    keys[parent] = key;
}

uint32_t workload(unsigned rounds) {
    uint32_t sum = 1, seed = 7;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < COUNT(keys); i++) keys[i] = (int32_t)next_random(&seed) >> 12;
        for (unsigned i = COUNT(keys) / 2; i--;) sift(i, COUNT(keys));
        for (unsigned count = COUNT(keys); --count;) {
            int32_t largest = keys[0];
            keys[0] = keys[count];
            keys[count] = largest;
            sift(0, count);
        }
        sum = fold(sum, keys[COUNT(keys) / 2]);
    }
    return sum;
}
